"""`ortwise doctor` on stub libraries, which the real onnxruntime-gpu and the real loader refuse."""

import os
import shutil
import subprocess

import pytest
from doctoring import about, examine, expect_same_story, only, troubles
from support import library

PROVIDER = "libonnxruntime_providers_cuda.so"


def stub(path, *arguments, source="int nothing;"):
    """Compiles a library that needs the libraries among the arguments."""
    path.parent.mkdir(parents=True, exist_ok=True)
    link = ["-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{path.name},--no-as-needed"]
    command = ["cc", *link, "-o", path, "-xc", "-", "-xnone", *arguments]
    subprocess.run(command, input=source, text=True, check=True, capture_output=True)
    return path


def versioned(path, *versions):
    """A library with one function in each version."""
    script = path.parent.with_suffix(".map")
    script.write_text("".join(f"{name} {{ f{i}; }};" for i, name in enumerate(versions)))
    source = "".join(f"void f{i}() {{}}" for i in range(len(versions)))
    return stub(path, f"-Wl,--version-script={script}", source=source)


@pytest.fixture
def capi(ortwise, tmp_path):
    """The folder of a GPU wheel that lacks its providers. `path` is on the loader's path."""
    folder = tmp_path / "site/onnxruntime/capi"
    folder.mkdir(parents=True)
    shutil.copy(library("gpu"), folder)
    shutil.copy(library("gpu").with_name("libonnxruntime_providers_shared.so"), folder)
    ortwise.env["ORTWISE_RUNTIME_PATH"] = str(tmp_path / "site")
    ortwise.env["LD_LIBRARY_PATH"] = str(tmp_path / "path")
    return folder


def cuda_finding(ortwise, code):
    (finding,) = about(examine(ortwise), "cuda")
    assert (finding["code"], finding["severity"]) == (code, "warning"), finding
    finding["summary"] = finding["summary"].removeprefix("cuda cannot start: ")
    return finding


def test_the_providers_own_library_is_missing(ortwise, capi):
    assert cuda_finding(ortwise, "library-missing")["summary"] == f"{PROVIDER} is missing"


def test_every_missing_library_is_named_however_deep(ortwise, capi, tmp_path):
    deep, shallow = (stub(tmp_path / f"gone/lib{name}.so.1") for name in ("deep", "shallow"))
    middle = stub(tmp_path / "path/libmiddle.so.1", deep)
    stub(capi / PROVIDER, middle, shallow)
    finding = cuda_finding(ortwise, "library-missing")
    assert finding["summary"] == "libshallow.so.1 and libdeep.so.1 are missing"
    assert f"{middle} needs libdeep.so.1" in finding["evidence"]


@pytest.mark.parametrize(
    ("tags", "missing"), [("--disable-new-dtags", "libgone.so"), ("--enable-new-dtags", "libb.so")]
)
def test_rpath_is_inherited_and_runpath_is_not(ortwise, capi, tmp_path, tags, missing):
    folder = capi.parent / "private"
    first = stub(folder / "liba.so", stub(folder / "libb.so", stub(tmp_path / "gone/libgone.so")))
    stub(capi / PROVIDER, first, f"-Wl,{tags},-rpath,$ORIGIN/../private")
    finding = cuda_finding(ortwise, "library-missing")
    assert finding["summary"] == f"{missing} is missing"
    # The loader's own word is added only where it differs.
    assert not any(line.startswith("starting it gave") for line in finding["evidence"])


@pytest.mark.parametrize(
    ("tags", "missing"), [("--disable-new-dtags", "libx.so"), ("--enable-new-dtags", "liby.so")]
)
def test_the_variable_comes_between_rpath_and_runpath(ortwise, capi, tmp_path, tags, missing):
    own = stub(capi / "liba.so", stub(tmp_path / "gone/libx.so"))
    stub(tmp_path / "path/liba.so", stub(tmp_path / "gone/liby.so"))
    stub(capi / PROVIDER, own, f"-Wl,{tags},-rpath,${{ORIGIN}}")
    finding = cuda_finding(ortwise, "library-missing")
    assert finding["summary"] == f"{missing} is missing"
    assert not any(line.startswith("starting it gave") for line in finding["evidence"])


@pytest.mark.parametrize(
    ("name", "product", "package"),
    [("cudart", "CUDA", "nvidia-cuda-runtime"), ("cudnn", "cuDNN", "nvidia-cudnn-cu99")],
)
def test_the_wrong_major_version(ortwise, capi, tmp_path, name, product, package):
    stub(tmp_path / f"path/lib{name}.so.98")
    cublas = stub(tmp_path / "path/libcublas.so.99")
    stub(capi / PROVIDER, cublas, stub(tmp_path / f"gone/lib{name}.so.99"))
    finding = cuda_finding(ortwise, "library-wrong-version")
    assert finding["summary"].startswith(f"lib{name}.so.99 is missing, and {product} 98 ")
    assert finding["remedy"].startswith(f"pip install '{package}==99.*'")


def test_the_remedy_for_a_library_off_the_path_works_when_typed(ortwise, capi, tmp_path):
    site = (tmp_path / "site").rename(tmp_path / "it's $(a) site")
    ortwise.env["ORTWISE_RUNTIME_PATH"] = str(site)
    stub(site / "onnxruntime/capi" / PROVIDER, stub(site / "torch/lib/libcudnn.so.99"))
    command = cuda_finding(ortwise, "library-off-path")["remedy"]
    typed = ["sh", "-c", f'{command}; printf %s "$LD_LIBRARY_PATH"']
    value = subprocess.run(typed, env=ortwise.env, capture_output=True, text=True).stdout
    assert value == f"{site}/torch/lib:{tmp_path}/path"
    ortwise.env["LD_LIBRARY_PATH"] = value
    assert "GetProvider" in cuda_finding(ortwise, "provider-failed")["summary"]


def test_what_pip_installed_and_ortwise_preloads_is_not_missing(ortwise, capi, tmp_path):
    preloaded = stub(tmp_path / "site/nvidia/cudnn/lib/libcudnn.so.99")
    stub(capi / PROVIDER, preloaded, stub(tmp_path / "gone/libother.so"))
    assert cuda_finding(ortwise, "library-missing")["summary"] == "libother.so is missing"


@pytest.mark.parametrize("copied", [False, True])
def test_the_toolkits_stub_is_not_a_driver(ortwise, capi, tmp_path, copied):
    link = tmp_path / "path/libcuda.so.1"
    if copied:
        (tmp_path / "stub.c").write_text("int cuInit(unsigned flags) { return 34; }")
        stub(link, tmp_path / "stub.c")
    else:
        link.parent.mkdir()
        link.symlink_to(stub(tmp_path / "stubs/libcuda.so.1"))
    stub(capi / PROVIDER, link)
    assert f"remove {link} " in cuda_finding(ortwise, "driver-stub")["remedy"]


@pytest.mark.parametrize(
    ("release", "code"),
    [(None, "driver-missing"), ("470.82.01", "driver-too-old"), ("525.60.13", "provider-failed")],
)
def test_no_driver_against_an_old_one(ortwise, capi, tmp_path, release, code):
    stub(capi / PROVIDER, stub(tmp_path / "path/libcudart.so.12"))
    if release:
        (tmp_path / "path/libcuda.so.1").symlink_to(stub(tmp_path / f"path/libcuda.so.{release}"))
    finding = cuda_finding(ortwise, code)
    assert ("driver 525 or newer" in finding["remedy"]) == code.startswith("driver")


def test_too_old_a_glibc(ortwise, capi, tmp_path):
    newer = versioned(tmp_path / "newer/libc.so.6", "GLIBC_2.99")
    stub(capi / PROVIDER, newer, source="void f0(); void g() { f0(); }")
    finding = cuda_finding(ortwise, "library-too-old")
    assert finding["summary"] == "libc.so.6 is too old: it lacks GLIBC_2.99"
    release = os.confstr("CS_GNU_LIBC_VERSION").split()[1]
    newest = finding["evidence"][1].split(" ends at GLIBC_")[1]
    assert 17 < int(newest.split(".")[1]) <= int(release.split(".")[1])
    assert "newer distribution" in finding["remedy"]


def test_a_loaded_libstdcxx_shadows_the_newer_one_beside_the_provider(ortwise, capi):
    newer = versioned(capi / "libstdc++.so.6", "GLIBCXX_3.4.99")
    stub(capi / PROVIDER, newer, "-Wl,-rpath,$ORIGIN", source="void f0(); void g() { f0(); }")
    assert cuda_finding(ortwise, "library-too-old")["remedy"].endswith(f"LD_PRELOAD={newer}")


def make_foreign(path):
    data = bytearray(path.read_bytes())
    data[18:20] = (243).to_bytes(2, "little")
    path.write_bytes(data)


def test_the_wrong_architecture(ortwise, capi, tmp_path):
    needed = stub(tmp_path / "path/libneeded.so")
    stub(capi / PROVIDER, needed)
    make_foreign(needed)
    assert "Linux on riscv64" in cuda_finding(ortwise, "wrong-architecture")["evidence"][1]
    make_foreign(capi / PROVIDER)
    assert "riscv64" in cuda_finding(ortwise, "wrong-architecture")["summary"]
    make_foreign(capi / library("gpu").name)
    assert troubles(examine(ortwise, status=1)) == [
        "error no-runtime",
        "warning wrong-architecture",
    ]


@pytest.mark.parametrize("size", [0, 2000])
def test_a_damaged_library(ortwise, capi, tmp_path, size):
    needed = stub(tmp_path / "path/libneeded.so")
    stub(capi / PROVIDER, needed)
    os.truncate(needed, size)
    assert cuda_finding(ortwise, "library-damaged")["summary"].startswith("libneeded.so is damaged")
    expect_same_story(ortwise, "cuda")


def test_a_plugin_is_blamed_on_its_library(ortwise, tmp_path):
    plugin = tmp_path / "plugin/libonnxruntime_providers_qnn.so"
    stub(plugin, stub(tmp_path / "gone/libcdsprpc.so"), source="void CreateEpFactories() {}")
    ortwise.env["ORTWISE_RUNTIME_PATH"] += f"{os.pathsep}{plugin.parent}"
    (finding,) = about(examine(ortwise), "qnn")
    assert finding["summary"].endswith("does not load: libcdsprpc.so is missing")
    stub(plugin, source="void CreateEpFactories() { __builtin_trap(); }")
    assert troubles(examine(ortwise)) == ["warning plugin-failed"]


def test_a_plugin_for_tensorrt_rtx_does_not_stand_for_tensorrt(ortwise, tmp_path):
    plugin = tmp_path / "plugin/libonnxruntime_providers_nv_tensorrt_rtx.so"
    stub(plugin, stub(tmp_path / "gone/libother.so"), source="void CreateEpFactories() {}")
    ortwise.env["ORTWISE_RUNTIME_PATH"] += f"{os.pathsep}{plugin.parent}"
    findings = examine(ortwise, "--provider", "tensorrt", status=1)
    assert troubles(findings) == ["error provider-not-installed", "warning library-missing"]
    expect_same_story(ortwise, "nvrtx")


# In these the scripted runtime stands in for a provider that starts, or for a newer glibc.


def test_an_executable_stack(ortwise):
    name = "CUDAExecutionProvider"
    provider = stub(ortwise.use_fake(providers=[name]) / PROVIDER, "-Wl,-z,execstack")
    assert only(examine(ortwise), "executable-stack")["severity"] == "info"
    refusal = f"{PROVIDER}: cannot enable executable stack as shared object requires"
    rule = {"fault": "append-fails", "message": refusal}
    ortwise.use_fake(providers=[name], behaviour={name: [rule]})
    remedy = cuda_finding(ortwise, "executable-stack")["remedy"]
    assert remedy == f"patchelf --clear-execstack {provider}"


def test_a_provider_that_starts_thanks_to_preloading(ortwise):
    folder = ortwise.use_fake(providers=["CUDAExecutionProvider"])
    stub(folder / PROVIDER, stub(folder / "nvidia/cudnn/lib/libcudnn.so.99"))
    findings = examine(ortwise)
    assert troubles(findings) == []
    assert f"{folder}/nvidia/cudnn/lib" in only(findings, "library-preloaded")["remedy"]


def test_cudnn_is_checked_though_the_provider_starts_without_it(ortwise, tmp_path):
    folder = ortwise.use_fake(providers=["CUDAExecutionProvider"])
    stub(folder / PROVIDER, stub(tmp_path / "path/libcudart.so.13"))
    (tmp_path / "path/libcudnn.so.9").write_text("an interrupted download")
    ortwise.env["LD_LIBRARY_PATH"] = str(tmp_path / "path")
    finding = only(examine(ortwise), "library-damaged")
    assert finding["summary"].startswith("cuda will fail on operators such as Conv: libcudnn.so.9")
