"""Nothing here imports Ray. cluster_cases.py does, in a process cut off from the network."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import BUILD, ROOT, save_model

import ortwise
from ortwise.ray import Predictor, node_options, placement

HERE = Path(__file__).parent
SCRIPT = ROOT / "scripts/with-local-ray"
CASES = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "cluster_cases.py"]


def run(command, **env):
    env = {**os.environ, **env}
    return subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=900)


def test_a_cluster_of_two_nodes():
    done = run([SCRIPT, *CASES], PYTHONPATH=str(BUILD / "python"))
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr[-5000:]


def test_the_cases_refuse_to_import_ray_outside_the_script(tmp_path):
    # Should the guard be broken, it is this that gets imported.
    (tmp_path / "ray.py").write_text("raise RuntimeError('Ray was imported')")
    done = run([*CASES, "--collect-only"], PYTHONPATH=f"{tmp_path}:{BUILD / 'python'}")
    assert done.returncode != 0
    assert "RuntimeError: run this under scripts/with-local-ray" in done.stdout


def test_the_script_isolates_its_command_and_passes_on_its_status():
    code = "import isolation, os, sys; print(isolation.breaches(), os.getenv('https_proxy'))"
    command = [SCRIPT, sys.executable, "-c", code + "; sys.exit(7)"]
    done = run(command, PYTHONPATH=str(HERE), RAY_ADDRESS="local", https_proxy="unused")
    assert (done.returncode, done.stdout) == (7, "[] None\n"), done.stderr


@pytest.mark.parametrize("tool", ["unshare", "ip", "mount"])
def test_the_script_runs_nothing_if_it_cannot_isolate(tmp_path, tool):
    (tmp_path / tool).write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / tool).chmod(0o755)
    done = run([SCRIPT, "touch", tmp_path / "ran"], PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert done.returncode == 1 and not (tmp_path / "ran").exists()


def test_a_node_offers_its_usable_devices():
    card = {"family": "gpu", "vendor": "nvidia", "name": "Tesla T4", "memory_bytes": 16 << 30}
    cards = [card, card, {**card, "usable": False}]
    host = ortwise.Host.from_dict(
        {"platform": "linux", "available_providers": [], "devices": cards}
    )
    options = node_options(host)
    assert (options["num_gpus"], options["resources"]) == (2, {"TPU": 0})
    assert options["labels"]["ortwise/nvidia-gpu.product"] == "tesla-t4"
    assert options["labels"]["ortwise/gpu.memory-mib"] == "16384"
    assert "ortwise/any-accelerator" in node_options()["labels"]


def test_placement_does_not_start_ray():
    with pytest.raises(ortwise.Error, match="ray.init"):
        placement("gpu")
    assert "ray" not in sys.modules


def objects(*rows):
    column = np.empty(len(rows), object)
    column[:] = [np.float32(row) for row in rows]
    return column


def test_a_predictor_adds_the_outputs_as_columns(tmp_path):
    path = save_model(tmp_path / "m.onnx", "g (float[n,k] x) => (float[n,k] y) { y = Neg(x) }")
    predictor = Predictor(path.read_bytes(), cache=False)
    batch = predictor({"id": np.arange(2), "x": objects([1, 2, 3], [4, 5, 6])})
    assert list(batch) == ["id", "x", "y"]
    assert batch["y"].tolist() == [[-1, -2, -3], [-4, -5, -6]]
    with pytest.raises(ortwise.Error, match=r"rows of \[1\] and of \[2\]"):
        predictor({"x": objects([1, 2], [3])})
    with pytest.raises(ortwise.Error, match="'x'"):
        predictor({"id": np.arange(2)})


def test_an_output_without_a_row_for_each_input_is_refused(tmp_path):
    path = save_model(tmp_path / "m.onnx", "g (float[n] x) => (float[1] y) { y = ReduceSum(x) }")
    with pytest.raises(ortwise.Error, match="the batch has 3 rows"):
        Predictor(path, cache=False)({"x": np.ones(3, np.float32)})


@pytest.mark.parametrize(("asked", "threads"), [(0, 3), (1, 1), (8, 3)])
def test_a_lower_limit_in_the_session_options_is_kept(relu, monkeypatch, asked, threads):
    monkeypatch.setattr("ortwise.ray._assigned_cpus", lambda: 3)
    options = ortwise.SessionOptions()
    options.intra_op_num_threads = asked
    assert Predictor(relu, sess_options=options).session.report().threads == threads
