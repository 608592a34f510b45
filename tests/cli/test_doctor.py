"""`ortwise doctor` on real installs, the scripted runtime, and bad settings."""

import ctypes
import os
import re
import shutil
import subprocess

import pytest
from doctoring import about, examine, only, troubles
from support import ROOT, fetched, library, runtime, save_model

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
CUDA = "CUDAExecutionProvider"


def test_a_healthy_cpu_machine_has_no_error_and_no_warning(ortwise):
    findings = examine(ortwise)
    assert troubles(findings) == []
    assert only(findings, "provider-works")["summary"] == "cpu works on ONNX Runtime 1.32.0"
    result = ortwise("doctor")
    assert result.stdout.endswith("\nno errors, no warnings\n") and result.stderr == ""


def test_the_gpu_wheel_is_blamed_on_the_driver_and_on_tensorrt(ortwise):
    findings = examine(ortwise.use("gpu"))
    cuda = only(about(findings, "cuda"), "driver-missing")
    assert cuda["severity"] == "warning"
    assert cuda["summary"] == "cuda cannot start: libcuda.so.1 is missing"
    assert cuda["remedy"] == "install NVIDIA driver 580 or newer, or in Docker add --gpus all"
    tensorrt = only(about(findings, "tensorrt"), "library-missing")
    assert "libnvinfer.so.10" in tensorrt["summary"]
    assert "'tensorrt-cu13==10.*'" in tensorrt["remedy"]


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_exactly_the_libraries_that_ldd_misses_are_named(ortwise, provider):
    file = library("gpu").with_name(f"libonnxruntime_providers_{provider}.so")
    listing = subprocess.run(["ldd", file], capture_output=True, text=True).stdout
    missing = set(re.findall(r"(\S+) => not found", listing))
    summaries = " ".join(f["summary"] for f in about(examine(ortwise.use("gpu")), provider))
    assert missing and set(re.findall(r"lib\w+\.so\.\d+", summaries)) == missing


def test_run_and_providers_give_the_doctors_cause_and_remedy(ortwise, tmp_path):
    findings = examine(ortwise.use("gpu"))
    path = save_model(tmp_path / "relu.onnx", RELU)
    for token in ("cuda", "tensorrt"):
        error = ortwise.error("run", path, "--provider", token, status=3)
        (listed,) = ortwise.json("providers", token)["providers"]
        assert (listed["reason"], listed["remedy"]) == (error["cause"], error["remedy"])
        for finding in about(findings, token):
            assert finding["summary"].removeprefix(f"{token} cannot start: ") in error["cause"]
            assert finding["remedy"] in error["remedy"]


@pytest.mark.parametrize(
    ("flags", "errors"),
    [
        ("--provider cuda", {"cuda"}),
        ("--provider cuda,cpu", {"cuda"}),
        ("--provider cpu", set()),
        ("--provider openvino", {"openvino"}),
        ("--provider coreml", {"coreml"}),
        ("--fallback cuda,cpu", set()),
        ("--fallback cuda,openvino", {"cuda", "openvino"}),
        ("--require gpu", {"cuda", "tensorrt", ""}),
    ],
)
def test_what_was_asked_for_is_an_error(ortwise, flags, errors):
    findings = examine(ortwise.use("gpu"), *flags.split(), status=int(bool(errors)))
    assert {f["provider"] for f in findings if f["severity"] == "error"} == errors


def test_a_chain_of_working_providers_must_share_a_runtime(ortwise):
    findings = examine(ortwise.use("openvino", "webgpu"), "--provider", "openvino,webgpu", status=1)
    assert findings[0]["summary"] == "openvino,webgpu cannot share a session"


def install_over(site, *names):
    """What pip leaves in site-packages: each wheel's files replace the last one's."""

    def place(source, target):
        if os.path.exists(target):
            os.unlink(target)
        try:
            os.link(source, target)
        except OSError:
            shutil.copy(source, target)

    for name in names:
        shutil.copytree(runtime(name), site, dirs_exist_ok=True, copy_function=place)
    return str(site)


@pytest.mark.parametrize(
    ("order", "owner"),
    [
        (("cpu", "gpu"), "onnxruntime-gpu 1.32.0"),
        (("gpu", "cpu"), "onnxruntime 1.32.0"),
        (("cpu", "openvino"), "onnxruntime-openvino 1.24.1"),
    ],
)
def test_two_wheels_in_one_folder_are_found_with_their_owner(ortwise, tmp_path, order, owner):
    ortwise.env["ORTWISE_RUNTIME_PATH"] = install_over(tmp_path / "site", *order)
    finding = only(examine(ortwise), "wheels-overlap")
    (flavour,) = set(order) - {"cpu"}
    assert finding["severity"] == "warning"
    assert finding["summary"].endswith(f"and {owner} owns the files now")
    assert finding["remedy"].endswith(
        f"pip uninstall -y onnxruntime onnxruntime-{flavour} && pip install onnxruntime-{flavour}"
    )


def test_a_file_of_the_right_size_is_told_by_its_hash(ortwise, tmp_path):
    ortwise.env["ORTWISE_RUNTIME_PATH"] = install_over(tmp_path / "site", "gpu", "cpu")
    file = tmp_path / "site/onnxruntime/capi/build_and_package_info.py"
    edited = file.read_text().swapcase()
    file.unlink()
    file.write_text(edited)
    assert only(examine(ortwise), "wheels-overlap")["summary"].endswith("the files are a mixture")


def test_an_upgrade_is_no_overlap_and_a_half_removed_wheel_is_damaged(ortwise, tmp_path):
    site = tmp_path / "site"
    ortwise.env["ORTWISE_RUNTIME_PATH"] = install_over(site, "oldest", "cpu")
    (site / "onnxruntime/capi" / library("oldest").name).unlink()
    assert troubles(examine(ortwise)) == []
    shutil.rmtree(site / "onnxruntime-1.19.2.dist-info")
    shutil.rmtree(site / "onnxruntime")
    findings = examine(ortwise, status=1)
    assert troubles(findings) == ["error no-runtime", "warning wheel-damaged"]
    assert findings[1]["remedy"].endswith("'onnxruntime==1.32.0'")


def test_conda_forges_library_is_loaded_or_blamed_on_libstdcxx(ortwise):
    folder = fetched("headers/onnxruntime-1.24.2/lib")
    try:
        ctypes.CDLL(str(folder / "libonnxruntime.so"))
    except OSError:
        finding = only(examine(ortwise, "--runtime", folder, status=1), "library-too-old")
        assert finding["summary"].endswith("libstdc++.so.6 is too old: it lacks CXXABI_1.3.15")
        assert re.search(r"ends at CXXABI_1\.3\.1[0-4]$", finding["evidence"][-1])
    else:
        finding = only(examine(ortwise, "--runtime", folder), "provider-works")
        assert finding["summary"].endswith("1.24.2")


def test_every_runtime_at_once(ortwise):
    names = ["cpu", "oldest", "gpu", "openvino", "webgpu", "webgpu-plugin", "openvino-plugin"]
    findings = examine(ortwise.use(*names))
    works = {f["provider"] for f in findings if f["code"] == "provider-works"}
    assert works == {"cpu", "openvino", "webgpu"}
    assert not any(f["code"].startswith("wheel") for f in findings)
    assert "llvmpipe" in only(findings, "software-vulkan")["evidence"][0]
    lines = only(findings, "several-runtimes")["evidence"]
    assert [line.split(") ")[-1] for line in lines] == [
        "wins for azure, cpu",
        "is not used",
        "wins for tensorrt, cuda",
        "wins for openvino",
        "wins for webgpu",
    ]


def test_webgpu_without_a_vulkan_driver(ortwise, tmp_path):
    ortwise.use("webgpu").env["VK_ICD_FILENAMES"] = str(tmp_path / "none.json")
    assert troubles(examine(ortwise)) == ["warning vulkan-missing"]


def test_a_plugin_without_a_device_or_a_new_enough_runtime(ortwise):
    ortwise.use("cpu", "webgpu-plugin").env.pop("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER")
    assert troubles(examine(ortwise)) == ["warning plugin-without-device"]
    findings = examine(ortwise, "--provider", "webgpu", status=1)
    assert troubles(findings) == ["error plugin-without-device"]
    for older in ("oldest", "openvino"):
        findings = examine(ortwise.use(older, "webgpu-plugin"))
        assert troubles(findings) == ["warning plugin-needs-newer-runtime"]


@pytest.mark.parametrize(
    ("rule", "code", "words"),
    [
        ({"fault": "append-fails", "message": "out of memory"}, "provider-failed", "out of memory"),
        ({"fault": "crash-on-create"}, "provider-failed", "signal 11"),
        ({"fault": "hang-on-run"}, "provider-failed", "stopped after"),
        ({"fault": "wrong"}, "provider-miscomputes", "wrong answer"),
        ({"fault": "no-nodes"}, "provider-takes-nothing", "to the CPU"),
    ],
)
def test_the_later_links_of_the_chain(ortwise, rule, code, words):
    ortwise.use_fake(providers=[CUDA], behaviour={CUDA: [rule]})
    (finding,) = about(
        examine(ortwise, "--run-limit", 1 if "hang" in rule["fault"] else 60), "cuda"
    )
    assert finding["code"] == code and words in finding["summary"]


def test_without_a_runtime_it_says_where_it_looked_and_checks_the_rest(ortwise, tmp_path):
    ortwise.env["ORTWISE_RUNTIME_PATH"] = str(tmp_path / "nowhere")
    for model in ([], [save_model(tmp_path / "relu.onnx", RELU)]):
        findings = examine(ortwise, *model, status=1)
        assert troubles(findings) == ["error no-runtime", "warning runtime-rejected"]
        assert "ortwise runtimes install cpu" in findings[0]["remedy"]
        assert "(ORTWISE_RUNTIME_PATH) is not used: it does not exist" in findings[1]["summary"]
        assert only(findings, "machine")


@pytest.mark.parametrize(
    ("name", "value", "severity"),
    [
        ("PROVIDER", "cdua", "error"),
        ("FALLBACK", ",", "error"),
        ("LOG", "loud", "warning"),
        ("CACHE_LIMIT_MB", "4G", "warning"),
        ("DRIVER_TIMEOUT", "0", "warning"),
        ("WORKER", "/nowhere/worker", "warning"),
        ("PYTHON", "/nowhere/python", "warning"),
    ],
)
def test_a_bad_variable_is_a_finding_and_the_rest_goes_on(ortwise, name, value, severity):
    ortwise.env[f"ORTWISE_{name}"] = value
    findings = examine(ortwise, status=int(severity == "error"))
    assert troubles(findings) == [f"{severity} variable-invalid"]
    assert f"ORTWISE_{name}" in findings[0]["summary"] and only(findings, "provider-works")
    assert troubles(examine(ortwise, "--provider", "cpu")) == ["warning variable-invalid"]


def test_accelerators_without_a_worker(ortwise):
    ortwise.use_fake(providers=[CUDA])
    ortwise.env["ORTWISE_WORKER"] = shutil.which("true")
    assert troubles(examine(ortwise)) == ["warning worker-unavailable"]


def test_the_json_holds_no_secret(ortwise):
    ortwise.use_fake(providers=[CUDA])
    names = ["HF_TOKEN", "ORTWISE_API_KEY", "ORTWISE_PROVIDERS", "HTTPS_PROXY", "USER", "HOSTNAME"]
    ortwise.env.update(dict.fromkeys(names, "hunter2"))
    text = ortwise("doctor", "--json", "--session-option", "app.key=hunter2").stdout
    assert "hunter2" not in text and "HF_TOKEN" not in text and "API_KEY" not in text
    assert (
        "did you mean 'ORTWISE_PROVIDER'?" in only(examine(ortwise), "variable-unknown")["remedy"]
    )


def test_a_store_that_cannot_be_used(ortwise, tmp_path):
    cache = tmp_path / "cache"
    cache.write_text("a file, where even root cannot make a folder")
    assert troubles(examine(ortwise)) == ["warning store-unwritable"]
    cache.unlink()
    (cache / "data").mkdir(parents=True)
    cache.chmod(0o777)
    assert troubles(examine(ortwise)) == ["warning store-exposed"]
    cache.chmod(0o700)
    (cache / "data/runtimes.json").write_text("{")
    assert troubles(examine(ortwise)) == ["warning store-damaged"]
    assert [path.name for path in (cache / "data").iterdir()] == ["runtimes.json"]


def test_a_full_store(ortwise, tmp_path):
    source = """#include <sys/statvfs.h>
        int statvfs(const char* path, struct statvfs* disk) {
          *disk = (struct statvfs){.f_frsize = 1 << 20, .f_blocks = 1000, .f_bavail = 3};
          return 0;
        }"""
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "full.so"]
    subprocess.run(command, input=source, text=True, check=True)
    ortwise.env["LD_PRELOAD"] = str(tmp_path / "full.so")
    assert only(examine(ortwise), "store-full")["summary"].endswith("3 MiB are free")


@pytest.mark.parametrize(
    "flags",
    ["--reduce out", "--sysroot nowhere", "m.onnx --sysroot .", "--provider cdua", "absent.onnx"],
)
def test_bad_usage_is_not_a_finding(ortwise, flags):
    ortwise.error("doctor", *flags.split(), status=2)


def source_text(folder):
    return "".join(path.read_text() for path in (ROOT / folder).rglob("*.cpp"))


def test_the_docs_have_every_code_and_no_other():
    checks, causes = source_text("src/doctor"), source_text("src/diagnose")
    codes = set(re.findall(r'\.code =\s+"([a-z-]+)"', checks + causes))
    codes |= set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', checks))
    pages = "".join(path.read_text() for path in (ROOT / "docs").glob("doctor*.md"))
    entries = re.findall(r"^### `([a-z][a-z-]+)`|^\| `([a-z][a-z-]+)` \|", pages, re.MULTILINE)
    assert codes == {"".join(entry) for entry in entries}


def test_the_doctor_knows_every_variable_that_the_code_reads():
    read = set(re.findall(r'"ORTWISE_([A-Z_]+)"', source_text("src") + source_text("apps")))
    table = (ROOT / "src/doctor/variables.cpp").read_text()
    assert read == set(re.findall(r'\{"([A-Z_]+)", ', table))
