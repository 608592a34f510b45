"""`ortwise doctor` on real installs, the scripted runtime, and bad settings."""

import ctypes
import os
import re
import shlex
import shutil
import subprocess

import pytest
from doctoring import about, examine, expect_same_story, only, troubles
from support import ROOT, fetched, library, model, runtime, save_model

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
    assert findings.index(cuda) < findings.index(tensorrt)


@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_exactly_the_libraries_that_ldd_misses_are_named(ortwise, provider):
    file = library("gpu").with_name(f"libonnxruntime_providers_{provider}.so")
    listing = subprocess.run(["ldd", file], capture_output=True, text=True).stdout
    missing = set(re.findall(r"(\S+) => not found", listing))
    summaries = " ".join(f["summary"] for f in about(examine(ortwise.use("gpu")), provider))
    assert missing and set(re.findall(r"lib\w+\.so\.\d+", summaries)) == missing


def test_run_and_providers_give_the_doctors_cause_and_remedy(ortwise):
    for token in ("cuda", "tensorrt"):
        expect_same_story(ortwise.use("gpu"), token)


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
    assert finding["severity"] == "warning"
    assert finding["summary"].endswith(f"and {owner} owns the files now")


@pytest.mark.parametrize("kind", ["active", "inactive", "target"])
def test_the_remedy_for_two_wheels_acts_on_their_folder(ortwise, tmp_path, kind):
    prefix = tmp_path / "it's $(an) env"
    site = prefix / "lib/python3.11/site-packages"
    ortwise.env["ORTWISE_RUNTIME_PATH"] = install_over(site, "openvino", "cpu")
    python = prefix / "bin/python3.11"
    if kind != "target":
        python.parent.mkdir()
        python.touch()
    if kind == "active":
        ortwise.env["VIRTUAL_ENV"] = str(prefix)
    command = only(examine(ortwise), "wheels-overlap")["remedy"].split(": ", 1)[1]
    typed = ["sh", "-c", 'pip() { printf "%s|" "$@"; echo; }; ' + command]
    calls = subprocess.run(typed, capture_output=True, text=True, check=True).stdout.splitlines()
    wanted = "onnxruntime-openvino==1.24.1|"
    if kind == "target":
        assert calls == [f"install|--no-deps|--target|{site}|{wanted}"]
        assert not list(site.glob("onnxruntime*"))
    else:
        pip = f"--python|{python}|" if kind == "inactive" else ""
        both = "onnxruntime|onnxruntime-openvino|"
        assert calls == [f"{pip}uninstall|-y|{both}", f"{pip}install|{wanted}"]


def test_a_file_of_neither_wheel_makes_a_mixture(ortwise, tmp_path):
    ortwise.env["ORTWISE_RUNTIME_PATH"] = install_over(tmp_path / "site", "gpu", "cpu")
    file = tmp_path / "site/onnxruntime/capi/build_and_package_info.py"
    edited = file.read_text() + "# edited\n" * 9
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
    folder = fetched("runtimes/conda-forge/lib")
    try:
        ctypes.CDLL(str(folder / "libonnxruntime.so"))
    except OSError:
        finding = only(examine(ortwise, "--runtime", folder, status=1), "library-too-old")
        assert finding["summary"].endswith("libstdc++.so.6 is too old: it lacks CXXABI_1.3.15")
        assert re.search(r"ends at CXXABI_1\.3\.1[0-4]$", finding["evidence"][-1])
        error = ortwise.error("run", model("magika"), "--runtime", folder, status=3)
        assert "lacks CXXABI_1.3.15" in error["cause"] and finding["remedy"] in error["remedy"]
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
    expect_same_story(ortwise, "webgpu")


def test_a_plugin_without_a_device_or_a_new_enough_runtime(ortwise):
    ortwise.use("cpu", "webgpu-plugin").env.pop("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER")
    assert troubles(examine(ortwise)) == ["warning plugin-without-device"]
    findings = examine(ortwise, "--provider", "webgpu", status=1)
    assert troubles(findings) == ["error plugin-without-device"]
    for older in ("oldest", "openvino"):
        findings = examine(ortwise.use(older, "webgpu-plugin"))
        assert troubles(findings) == ["warning plugin-needs-newer-runtime"]
    expect_same_story(ortwise, "webgpu")


def test_a_card_that_only_its_driver_shows_is_explained_by_run_too(ortwise, tmp_path):
    stub = ROOT / "tests/cli/machines/nvidia_stub.c"
    command = ["cc", "-shared", "-fPIC", "-o", tmp_path / "libnvidia-ml.so.1", stub]
    subprocess.run(command, check=True)
    ortwise.env.update(LD_LIBRARY_PATH=str(tmp_path), CUDA_VISIBLE_DEVICES="-1")
    ortwise.use_fake(
        providers=[CUDA], behaviour={CUDA: [{"fault": "append-fails", "message": "no"}]}
    )
    assert expect_same_story(ortwise, "cuda") == ["device-hidden"]


def test_a_runtime_that_crashes_on_loading_is_named(ortwise, tmp_path):
    source = """char bulk[2 << 20] = {1};
        __attribute__((constructor)) static void start(void) { __builtin_trap(); }"""
    file = tmp_path / "libonnxruntime.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", file]
    subprocess.run(command, input=source, text=True, check=True)
    ortwise.env["ORTWISE_RUNTIME_PATH"] = f"{file}{os.pathsep}{runtime('cpu')}"
    findings = examine(ortwise, model("magika"), status=1)
    assert troubles(findings) == ["error runtime-crashes"] and only(findings, "provider-works")
    assert str(file) in findings[0]["summary"] and "signal" in findings[0]["evidence"][0]


def test_a_cpu_that_cannot_start_is_an_error_and_not_the_models_fault(ortwise):
    flags = ("--threads", 2, "--session-option", "session.intra_op_thread_affinities=x")
    findings = examine(ortwise, model("magika"), *flags, status=1)
    assert troubles(findings) == ["error provider-failed"]


def test_a_named_place_without_a_runtime(ortwise, tmp_path):
    ortwise.env["ORT_DYLIB_PATH"] = str(tmp_path)
    finding = only(examine(ortwise), "runtime-rejected")
    assert finding["summary"].endswith("(ORT_DYLIB_PATH) is not used: it holds no runtime")
    ortwise.env["ORT_DYLIB_PATH"] = str(library("cpu"))
    assert troubles(examine(ortwise)) == []


def test_an_added_runtime_that_is_gone_can_be_removed_as_told(ortwise, tmp_path):
    # The one name begins with the other.
    listed, added = tmp_path / "it's", tmp_path / "it's gone"
    listed.symlink_to(runtime("cpu"))
    ortwise.env["ORTWISE_RUNTIME_PATH"] = str(listed)
    ortwise("runtimes", "add", install_over(added, "oldest"))
    shutil.rmtree(added)
    finding = only(examine(ortwise), "runtime-rejected")
    assert "(runtimes add)" in finding["summary"]
    ortwise(*shlex.split(finding["remedy"].split("run: ortwise ")[1]))
    assert troubles(examine(ortwise)) == []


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
    for path in ([], [save_model(tmp_path / "relu.onnx", RELU)]):
        findings = examine(ortwise, *path, status=1)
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


@pytest.mark.parametrize(
    ("part", "code"),
    [
        ("verdicts/", "store-exposed"),
        ("compiled/", "store-exposed"),
        ("data/runtimes.json", "store-exposed"),
        ("data/plans/a.json", "store-exposed"),
        ("data/runtimes/cpu/", "runtime-rejected"),
        ("the-users-own/", None),
    ],
)
def test_a_part_of_the_store_that_is_not_trusted(ortwise, tmp_path, part, code):
    path = tmp_path / "cache" / part
    (path if part.endswith("/") else path.parent).mkdir(parents=True)
    path.touch()
    path.chmod(0o777)
    findings = examine(ortwise)
    assert troubles(findings) == ([f"warning {code}"] if code else [])
    assert findings[0]["summary"].endswith(f"anyone can write to {path}") == bool(code)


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
    return "".join(path.read_text() for path in (ROOT / folder).rglob("*.?pp"))


def test_the_docs_have_every_code_and_no_other():
    checks, causes = source_text("src/doctor"), source_text("src/machine/diagnose")
    codes = set(re.findall(r'\.code =\s+"([a-z-]+)"', checks + causes))
    codes |= set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', checks)) - {"site-packages"}
    pages = "".join(path.read_text() for path in (ROOT / "docs").glob("doctor*.md"))
    entries = re.findall(r"^### `([a-z][a-z-]+)`|^\| `([a-z][a-z-]+)` \|", pages, re.MULTILINE)
    assert codes == {"".join(entry) for entry in entries}


def test_the_doctor_knows_every_variable_that_the_code_reads():
    read = set(re.findall(r'"ORTWISE_([A-Z_]+)"', source_text("src") + source_text("apps")))
    table = (ROOT / "src/doctor/variables.cpp").read_text()
    assert read == set(re.findall(r'\{"([A-Z_]+)", ', table))
