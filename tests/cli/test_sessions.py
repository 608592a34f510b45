"""What every session gets: its threads' spinning, and the requirement."""

import json

import pytest
from support import save_model


@pytest.fixture
def relu(tmp_path):
    return save_model(tmp_path / "m.onnx", "g (float[4] x) => (float[4] y) { y = Relu(x) }")


@pytest.mark.parametrize(
    ("version", "flags", "expected"),
    [
        ("1.32.0", (), {"intra_op.spin_duration_us": "500", "inter_op.spin_duration_us": "500"}),
        ("1.24.2", (), {"force_spinning_stop": "1"}),
        ("1.32.0", ("--session-option", "spinning=always"), {}),
    ],
)
def test_threads_stop_spinning_soon_after_a_call(ortwise, relu, version, flags, expected):
    fake = ortwise.use_fake(version=version, providers=[])
    ortwise("run", relu, "--no-cache", "--no-verify", *flags)
    calls = map(json.loads, (fake / "calls.jsonl").read_text().splitlines())
    (config,) = [call["config"] for call in calls if call["call"] == "CreateSession"]
    assert {k.removeprefix("session."): v for k, v in config.items() if "spin" in k} == expected


def test_a_job_refuses_to_start_without_its_device(ortwise, relu):
    error = ortwise.error("run", relu, "--require", "tpu:4096", "--output", "out.npz", status=1)
    assert error["code"] == "requirement-unmet" and not (ortwise.folder / "out.npz").exists()
    assert ortwise.json("run", relu, "--require", "none")["provider"] == "cpu"


def test_a_requirement_leaves_only_providers_on_such_a_device(ortwise, relu):
    def explain(vendor, provider, *flags, status=0):
        host = {
            "platform": "linux",
            "available_providers": [provider, "cpu"],
            "devices": [{"family": "gpu", "vendor": vendor}],
        }
        (ortwise.folder / "host.json").write_text(json.dumps(host))
        flags = ("--host", "host.json", "--require", "gpu", *flags)
        return ortwise.json("explain", relu, *flags, status=status)

    assert [step["provider"] for step in explain("nvidia", "cuda")["chain"]] == ["cuda"]
    assert [step["provider"] for step in explain("intel", "openvino")["chain"]] == ["openvino"]
    explain("nvidia", "cpu", status=3)
    explain("intel", "openvino", "--option", "openvino.device_type=CPU", status=3)


def test_a_runtime_that_is_too_old_for_the_model_gives_way(ortwise, tmp_path):
    path = save_model(tmp_path / "new.onnx", "g (float[4] x) => (float[4] y) { y = Relu(x) }", 23)
    ortwise.use("oldest", "cpu")
    for flags in ((), ("--provider", "cpu")):
        assert ortwise.json("run", path, *flags)["runtime"]["version"] == "1.32.0"
