"""Sessions, the tuner and the doctor share one judge, and one idea of what has changed."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from support import ROOT, library, runtime, save_model

XNNPACK = "XnnpackExecutionProvider"
SLOW_CPU = {"CPUExecutionProvider": [{"fault": "slow", "ms": 3}]}
WRONG_ON_SEVEN = {XNNPACK: [{"fault": "wrong", "if_first_value": 7}]}
DOUBLING = "g (float[n] x) => (float[n] y) { y = Add(x, x) }"
RELEASED = ROOT / "tests/cli/released"


@pytest.fixture
def doubling(ortwise):
    return save_model(ortwise.folder / "m.onnx", DOUBLING)


def doubled(ortwise, value, *flags):
    report, outputs = ortwise.run("m.onnx", {"x": np.full(4, value, np.float32)}, *flags)
    assert outputs["y"].tolist() == [2 * value] * 4
    return report


def findings(ortwise, *flags):
    listed = ortwise.json("doctor", "m.onnx", *flags)["findings"]
    return {finding["code"]: finding for finding in listed}


def overwrite(file, content):
    """Keeps the file's time, as copying from an archive does."""
    before = file.stat()
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def with_its_code_zeroed(file):
    sections = subprocess.check_output(["readelf", "-SW", file], text=True)
    offset, size = (int(word, 16) for word in sections.split(" .text ")[1].split()[2:4])
    content = file.read_bytes()
    return content[:offset] + bytes(size) + content[offset + size :]


def test_a_vendors_library_that_is_broken_or_repaired_gets_a_new_trial(ortwise, doubling):
    copy = shutil.copytree(runtime("openvino") / "onnxruntime/capi", ortwise.folder / "capi")
    ortwise.env["ORTWISE_RUNTIME_PATH"] = str(copy)
    plugin = copy / "libopenvino_intel_cpu_plugin.so"
    whole, broken = plugin.read_bytes(), with_its_code_zeroed(plugin)
    for content, outcome in [(broken, "crashed"), (whole, "used"), (broken, "crashed")]:
        overwrite(plugin, content)
        assert (
            doubled(ortwise, 1, "--fallback", "openvino,cpu")["attempts"][0]["outcome"] == outcome
        )


def test_a_damaged_runtime_after_the_first_is_rejected(ortwise, doubling):
    damaged = ortwise.folder / "libonnxruntime.so"
    damaged.write_bytes(with_its_code_zeroed(library("oldest")))
    ortwise.env["ORTWISE_RUNTIME_PATH"] += os.pathsep + str(damaged)
    assert doubled(ortwise, 1)["provider"] == "cpu"
    ortwise("explain", doubling)
    ortwise("providers")
    (rejected,) = ortwise.json("runtimes")["rejected"]
    assert rejected["path"] == str(damaged) and "signal 11" in rejected["reason"]
    ortwise.env["ORTWISE_WORKER"] = "absent"
    assert ortwise.json("runtimes")["rejected"] == [rejected], "it should be remembered"
    del ortwise.env["ORTWISE_WORKER"]
    assert findings(ortwise)["runtime-crashes"]["severity"] == "warning"
    assert "does not survive" in ortwise.error("runtimes", "add", damaged, status=2)["cause"]


@pytest.mark.parametrize("settings", [(), ("--threads", 1)])
def test_a_session_does_not_serve_what_the_doctor_has_found_wrong(ortwise, doubling, settings):
    ortwise.use_fake(providers=[XNNPACK], behaviour=WRONG_ON_SEVEN)
    listed = ("--fallback", "xnnpack,cpu")
    assert doubled(ortwise, 1, *listed)["provider"] == "xnnpack"
    np.savez(ortwise.folder / "bad.npz", x=np.full(4, 7, np.float32))
    assert "wrong-answer" in findings(ortwise, "--input", "bad.npz", *listed, *settings)
    assert doubled(ortwise, 7, *listed)["attempts"][0]["outcome"] == "wrong-answer"
    assert "wrong-answer" in findings(ortwise, *listed)


def test_the_doctor_examines_the_plan(ortwise, doubling):
    ortwise.use_fake(providers=[XNNPACK], behaviour={**SLOW_CPU, **WRONG_ON_SEVEN})
    plan = ortwise.json("tune", doubling, "--threads", 1, "--budget", 10)["plan"]
    assert doubled(ortwise, 1)["source"] == "plan"
    found = findings(ortwise)
    assert plan in found["plan-used"]["summary"] and "not-chosen" not in found
    assert "the plan's xnnpack" in found["answers-right"]["evidence"][-1]

    np.savez(ortwise.folder / "bad.npz", x=np.full(4, 7, np.float32))
    assert {"wrong-answer", "plan-not-used"} <= set(findings(ortwise, "--input", "bad.npz"))
    assert doubled(ortwise, 7)["source"] == "policy"

    save_model(doubling, DOUBLING.replace("Add", "Mul"))
    assert "weights have changed" in findings(ortwise)["plan-not-used"]["evidence"][0]


def test_what_the_first_release_stored_opens_whole(ortwise):
    """The files in released/ were written by its command, and the config by its `to_json`."""
    shutil.copytree(RELEASED / "data", ortwise.folder / "cache/data")
    stored = ortwise.json("plans", "export")
    assert stored == json.loads((RELEASED / "plans.json").read_text())
    assert "forgot" in ortwise("runtimes", "remove", "/opt/onnxruntime").stderr
    model = save_model(ortwise.folder / "m.onnx", DOUBLING)
    shutil.copy(RELEASED / "config.json", ortwise.folder)
    files = ("--config", "config.json", "--host", RELEASED / "host.json")
    assert ortwise.json("explain", model, *files) == json.loads(
        (RELEASED / "explained.json").read_text()
    )


def test_a_plan_of_the_first_release_is_judged_once_and_then_serves(ortwise, doubling):
    ortwise.use("openvino")
    ortwise("tune", doubling, "--provider", "cpu", "--budget", 0.1)
    (here,) = ortwise.json("plans", "export")["plans"]
    released = json.loads((RELEASED / "plans.json").read_text())
    released["plans"][0]["host"] = here["host"]
    (ortwise.folder / "released.json").write_text(json.dumps(released))
    shutil.rmtree(ortwise.folder / "cache")
    ortwise("plans", "import", "released.json")

    ortwise.env["ORTWISE_LOG"] = "debug"
    for is_judged in True, False:
        done = ortwise("run", doubling, "--json")
        report = json.loads(done.stdout)
        assert (report["source"], report["provider"]) == ("plan", "openvino")
        assert ("worker: " in done.stderr) == is_judged
