"""`ortwise doctor --sysroot`, on the made-up machines in machines/."""

import re
import zipfile

import pytest
from doctoring import about, examine, only, troubles
from test_devices import NAMES, put, unpack

CUDA = "CUDAExecutionProvider"


def recorded(ortwise, root, *flags, status=0):
    return examine(ortwise, "--sysroot", root, *flags, status=status)


def without_nodes(root):
    for node in (root / "dev").iterdir():
        node.unlink()
    return root


@pytest.mark.parametrize("name", NAMES)
def test_no_machine_is_an_error_until_something_is_required(ortwise, name):
    findings = recorded(ortwise, unpack(ortwise, name))
    assert "a recording of linux" in only(findings, "machine")["summary"]


@pytest.mark.parametrize(
    ("name", "runtime"), [("nvidia", "gpu"), ("amd", "migraphx"), ("intel", "openvino")]
)
def test_a_gpu_with_only_a_cpu_runtime_gets_the_install_command(ortwise, name, runtime):
    findings = recorded(ortwise, unpack(ortwise, name))
    assert troubles(findings) == ["warning device-without-provider"]
    assert f"ortwise runtimes install {runtime}" in findings[0]["remedy"]


def test_devices_that_nobody_would_expect_to_run_on_are_no_warning(ortwise):
    assert only(recorded(ortwise, unpack(ortwise, "tpu-v3")), "device-unsupported")
    for name in ("xdna", "lookalikes", "gaudi"):
        assert troubles(recorded(ortwise, unpack(ortwise, name))) == []


def test_each_obstacle_has_its_code(ortwise):
    findings = about(recorded(ortwise, unpack(ortwise, "obstacles")), "cuda")
    cards = {f["code"]: re.findall(r"at 0000:(..)", str(f["evidence"])) for f in findings}
    assert {f["severity"] for f in findings} == {"warning"}
    assert cards == {
        "driver-missing": ["01", "02"],
        "device-unusable": ["03", "06"],
        "device-node-missing": ["04"],
        "device-permission": ["05"],
    }
    assert "/dev/nvidia1" in only(findings, "device-permission")["remedy"]


def test_a_container_without_its_gpu_is_blamed_before_libcuda(ortwise):
    root = without_nodes(unpack(ortwise, "nvidia"))
    put(root / ".dockerenv")
    finding = only(recorded(ortwise, root), "container-without-device")
    assert "--gpus all" in finding["remedy"] and len(finding["evidence"]) == 3
    findings = recorded(ortwise.use("gpu"), root, "--provider", "cuda", status=1)
    first = findings[0]
    assert (first["provider"], first["code"]) == ("cuda", "container-without-device")
    assert not any(f["code"] == "driver-missing" for f in findings)


@pytest.mark.parametrize(
    ("value", "severity"), [("", "warning"), ("-1", "warning"), ("7", "warning"), ("1", "info")]
)
def test_a_variable_that_hides_every_card_is_a_warning(ortwise, value, severity):
    ortwise.use_fake(providers=[CUDA])
    root = unpack(ortwise, "nvidia", f"CUDA_VISIBLE_DEVICES={value}")
    finding = only(recorded(ortwise, root), "device-hidden")
    assert finding["severity"] == severity
    assert finding["remedy"].startswith("unset CUDA_VISIBLE_DEVICES")


def test_the_kernels_driver_is_too_old_for_the_gpu_wheel(ortwise):
    root = unpack(ortwise, "nvidia")
    line = (
        "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19 01:15:15 UTC 2023"
    )
    put(root / "proc/driver/nvidia/version", line)
    finding = about(recorded(ortwise.use("gpu"), root), "cuda")[0]
    assert finding["code"] == "driver-too-old"
    assert finding["summary"].endswith("NVIDIA driver 535.104.05 is too old for CUDA 13")
    assert "580 or newer" in finding["remedy"]


def test_a_capture_keeps_what_the_doctor_needs(ortwise, tmp_path):
    root = without_nodes(unpack(ortwise, "nvidia"))
    put(root / "run/.containerenv", "image=secret-host/app")
    put(root / "proc/driver/nvidia/version", "NVRM version: Module 535.104.05 (me@secret-host)")
    ortwise("devices", "--sysroot", root, "--capture", "machine.zip")
    with zipfile.ZipFile(tmp_path / "machine.zip") as archive:
        assert not any(b"secret-host" in archive.read(name) for name in archive.namelist())
        archive.extractall(tmp_path / "copy")
    assert recorded(ortwise, tmp_path / "copy") == recorded(ortwise, root)


def test_a_requirement_needs_a_device_and_a_provider_that_works(ortwise):
    root = unpack(ortwise, "nvidia")
    findings = recorded(ortwise, root, "--require", "gpu", status=1)
    assert troubles(findings) == ["error device-without-provider", "error requirement-unmet"]
    tensorrt = "TensorrtExecutionProvider"
    rule = {"fault": "append-fails", "message": "no"}
    ortwise.use_fake(providers=[tensorrt, CUDA], behaviour={tensorrt: [rule]})
    assert troubles(recorded(ortwise, root, "--require", "gpu")) == ["warning provider-failed"]
    assert only(recorded(ortwise, root, "--require", "gpu:4", status=1), "requirement-unmet")


def test_a_quota_and_a_mask_are_told(ortwise):
    findings = recorded(ortwise, unpack(ortwise, "nvidia"))
    assert "2.5 CPUs" in only(findings, "cpu-quota")["summary"]
    assert "4 of 8 CPUs" in only(findings, "cpu-mask")["summary"]
    codes = [f["code"] for f in recorded(ortwise, unpack(ortwise, "amd"))]
    assert "cpu-quota" not in codes and "cpu-mask" not in codes
