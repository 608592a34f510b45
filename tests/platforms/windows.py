"""The command for Windows, under wine, on the real onnxruntime.dll.

Every check works in a folder whose name has spaces and letters outside any one code page.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from emulated import Emulated, used_the_worker
from support import fetched, library, model, save_model
from test_tune import HELD, SLOW_CPU

DRIVE = Path(os.environ["WINEPREFIX"]) / "drive_c"
CUDA = "CUDAExecutionProvider"


def dos(path):
    """The name by which Windows knows a file."""
    inside = path.is_relative_to(DRIVE)
    return (f"C:/{path.relative_to(DRIVE)}" if inside else f"Z:{path}").replace("/", "\\")


def wheel(name):
    return fetched(f"windows/runtimes/{name}")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def has_worker():
    """Wine's own tasklist is a stub, but its programs are processes of this machine."""
    search = ["pgrep", "--full", r"ortwise-worker\.exe --channel"]
    return subprocess.run(search, stdout=subprocess.DEVNULL).returncode == 0


@pytest.fixture
def ortwise():
    with tempfile.TemporaryDirectory(prefix="mes modèles 模型 ", dir=DRIVE) as folder:
        command = Emulated(Path(folder), "windows", ["wine"], ".exe")
        command.env["ORTWISE_CACHE_DIR"] = dos(command.folder / "cache")
        command.env["ORTWISE_RUNTIME_PATH"] = dos(wheel("cpu"))
        yield command


@pytest.fixture
def negate(ortwise):
    graph = "g (float[n] x) => (float[n] y) { y = Neg(x) }"
    return dos(save_model(ortwise.folder / "négation 🙂.onnx", graph))


def use_fake(ortwise, *cuda_rules, others=None):
    """No provider but the CPU works under wine, so faults come from the scripted runtime."""
    folder = ortwise.folder / "fake"
    folder.mkdir()
    shutil.copy(ortwise.programs.parent / "fake_ort/onnxruntime.dll", folder)
    real = dos(wheel("cpu") / "onnxruntime/capi/onnxruntime.dll")
    script = {"real": real, "providers": [CUDA], "behaviour": {**(others or {}), CUDA: cuda_rules}}
    (folder / "script.json").write_text(json.dumps(script))
    ortwise.env["ORTWISE_RUNTIME_PATH"] = dos(folder)
    return folder / "calls.jsonl"


def test_the_example_gives_the_known_similarities(ortwise):
    ortwise.expect_known_similarities()


def test_minilm_answers_as_on_linux_both_cold_and_warm(ortwise):
    path = dos(shutil.copy(model("minilm"), ortwise.folder / "modèle 一.onnx"))
    assert [ortwise.run_minilm(path=path)["warm_start"] for _ in range(2)] == [False, True]


def test_a_model_with_such_a_name_finds_its_external_data(ortwise):
    weights = np.arange(1024, dtype=np.float32)
    graph = "g (float[1024] x) => (float[1024] y) { y = Add(x, w) }"
    path = save_model(ortwise.folder / "模型.onnx", graph)
    proto = onnx.load(path)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(proto, path, save_as_external_data=True, location="w.bin")
    _, outputs = ortwise.run(dos(path), {"x": weights})
    assert np.array_equal(outputs["y"], 2 * weights)


def test_directml_fails_for_real_and_the_cpu_serves(ortwise):
    ortwise.env["ORTWISE_RUNTIME_PATH"] = dos(wheel("directml"))
    report = ortwise.run_minilm("--fallback", "directml,cpu")
    failure = report["attempts"][0]
    assert (report["provider"], failure["provider"]) == ("cpu", "directml")
    assert failure["outcome"] == "unavailable"
    assert "DirectX 12" in failure["remedy"]
    assert ortwise.run_minilm("--policy", "platform")["provider"] == "cpu"
    ortwise.error("run", model("minilm"), "--provider", "directml", status=3)


def test_the_doctor_finds_that_directml_cannot_start(ortwise):
    ortwise.env["ORTWISE_RUNTIME_PATH"] = dos(wheel("directml"))
    findings = {finding["code"]: finding for finding in ortwise.json("doctor")["findings"]}
    assert "DirectX 12" in findings["provider-failed"]["remedy"]
    assert findings["provider-works"]["summary"].startswith("cpu")


def test_programs_and_runtime_work_from_such_a_folder_with_no_variable(ortwise, negate):
    for name in ("ortwise.exe", "ortwise-worker.exe"):
        shutil.copy(ortwise.programs / name, ortwise.folder)
    ortwise.programs = ortwise.folder
    bundled = ortwise.folder / "libs/onnxruntime"
    shutil.copytree(wheel("directml") / "onnxruntime/capi", bundled)
    del ortwise.env["ORTWISE_RUNTIME_PATH"]
    report = ortwise.json("run", negate, "--fallback", "directml,cpu")
    assert report["runtime"]["path"] == dos(bundled / "onnxruntime.dll")
    assert used_the_worker(report)


def test_the_wheel_of_the_python_on_path_is_found(ortwise):
    venv = ortwise.folder / "venv"
    shutil.copytree(wheel("oldest"), venv / "Lib/site-packages")
    (venv / "Scripts").mkdir()
    (venv / "Scripts/python.exe").touch()
    (venv / "pyvenv.cfg").touch()
    for name in ("ORTWISE_RUNTIME_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"):
        ortwise.env.pop(name, None)
    ortwise.env["WINEPATH"] = dos(venv / "Scripts")
    assert [found["version"] for found in ortwise.json("runtimes")["runtimes"]] == ["1.19.2"]


def test_an_added_runtime_is_kept_in_the_users_folder(ortwise):
    del ortwise.env["ORTWISE_CACHE_DIR"]
    ortwise("runtimes", "add", dos(wheel("oldest")))
    assert list(DRIVE.glob("users/*/AppData/Local/ortwise/runtimes.json"))
    versions = [found["version"] for found in ortwise.json("runtimes")["runtimes"]]
    ortwise("runtimes", "remove", dos(wheel("oldest")))
    assert versions == ["1.24.4", "1.19.2"]


def test_errors_name_files_in_utf8(ortwise, negate):
    assert "'négation 🙂.onnx'" in ortwise("inspect", "negation 🙂.onnx", status=2).stderr
    error = ortwise.error("run", negate, "--runtime", library("cpu"), status=3)
    assert "it is built for Linux" in error["cause"]


def test_devices_describes_windows_and_not_the_machine_below(ortwise):
    host = ortwise.json("devices")
    assert (host["platform"], host["arch"]) == ("windows", "x86_64")
    assert host["cpu"]["allowed"] == len(os.sched_getaffinity(0))
    assert host["cpu"]["quota"] is None
    ortwise("devices", "--capture", "récolte 一.zip")
    assert zipfile.ZipFile(ortwise.folder / "récolte 一.zip").testzip() is None


def test_every_byte_passes_through_the_worker(ortwise, negate):
    use_fake(ortwise)
    x = np.random.default_rng(1).standard_normal(2_000_000, np.float32)
    report, outputs = ortwise.run(negate, {"x": x}, "--provider", "cuda")
    assert report["verification"]["status"] == "verified"
    assert report["verification"]["error"] == 0
    assert used_the_worker(report)
    assert np.array_equal(outputs["y"], -x)


def test_a_crash_ends_only_the_worker(ortwise, negate):
    use_fake(ortwise, {"fault": "crash-on-create", "message": "last words"})
    report = ortwise.json("run", negate, "--fallback", "cuda,cpu")
    assert (report["provider"], report["attempts"][0]["outcome"]) == ("cpu", "crashed")
    assert "access violation" in report["attempts"][0]["reason"]
    assert "last words" in report["attempts"][0]["reason"]


def test_a_hang_is_ended_at_its_limit(ortwise, negate):
    use_fake(ortwise, {"fault": "hang-on-create"})
    report = ortwise.json("run", negate, "--fallback", "cuda,cpu", "--compile-limit", 2)
    assert (report["provider"], report["attempts"][0]["outcome"]) == ("cpu", "timed-out")
    assert not has_worker()


def test_a_hung_worker_dies_with_its_parent(ortwise, negate):
    calls = use_fake(ortwise, {"fault": "hang-on-create"})
    with ortwise.start("run", negate, "--provider", "cuda") as process:
        wait_until(lambda: calls.exists() and f'"providers":["{CUDA}"]' in calls.read_text())
        was_there = has_worker()
        process.kill()
    assert was_there
    wait_until(lambda: not has_worker())


def test_a_tuned_plan_serves(ortwise):
    path = model("ocr/cls")
    shape = ["--shape", "x=1x3x48x192"]
    ortwise("tune", path, *shape, "--budget", 20, "--report", "rapport é.html")
    assert (ortwise.folder / "rapport é.html").read_text().startswith("<!")
    assert ortwise.json("run", path, *shape)["source"] == "plan"


def test_ctrl_c_ends_tuning_in_order(ortwise, negate):
    hang = {"fault": "hang-on-create", "if_option": {"cudnn_conv_algo_search": "HEURISTIC"}}
    calls = use_fake(ortwise, hang, others=SLOW_CPU)
    flags = [*HELD, "--fallback", "cpu,cuda", "--budget", 500, "--json"]
    with ortwise.start("tune", negate, *flags) as process:
        try:
            wait_until(lambda: calls.exists() and "HEURISTIC" in calls.read_text())
            # Wine turns this into the console's event.
            process.send_signal(signal.SIGINT)
            stdout, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    assert any("stopped early" in note for note in json.loads(stdout)["notes"]), stderr
    assert not has_worker()
