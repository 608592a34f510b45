import json

import numpy as np
import pytest
from support import save_model


@pytest.fixture
def relu(tmp_path):
    return save_model(tmp_path / "relu.onnx", "g (float[n] x) => (float[n] y) { y = Relu(x) }")


def bench(ortwise, *arguments):
    return ortwise.json("bench", *arguments, "--seconds", 0.05)


def recorded(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_gives_every_figure(ortwise, relu):
    report = bench(ortwise, relu)
    latency = report["latency_ms"]
    assert (report["provider"], report["source"], report["callers"]) == ("cpu", "policy", 1)
    assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"]
    assert report["timing_ms"]["open"] > 0 and report["timing_ms"]["first_run"] > 0
    assert report["runs"] >= 3 and report["throughput_per_s"] > 0
    assert report["cpu_ms_per_run"] > 0 and report["peak_memory_bytes"] > 2**20
    assert report["generated_inputs"] == ["x"]


def test_prints_a_table_for_the_given_input(ortwise, relu):
    np.save(ortwise.folder / "x.npy", np.ones(5, np.float32))
    text = ortwise("bench", relu, "--input", "x=x.npy", "--seconds", 0.01).stdout
    assert "p99 ms" in text and "1 caller on x[5]" in text and "speed-up" not in text


def test_callers_overlap(ortwise, relu):
    fake = ortwise.use_fake(behaviour={"CPUExecutionProvider": [{"fault": "slow", "ms": 30}]})
    report = bench(ortwise, relu, "--callers", 3)
    assert report["callers"] == 3 and report["runs"] >= 9
    assert max(run["in_flight"] for run in recorded(fake / "cpu_runs.jsonl")) == 2


def test_providers_take_turns(ortwise, relu):
    names = ["CUDAExecutionProvider", "DnnlExecutionProvider"]
    fake = ortwise.use_fake(providers=names)
    report = bench(ortwise, relu, "--provider", "cuda", "--provider", "onednn,cpu")
    assert [result["provider"] for result in report["results"]] == ["cuda", "onednn"]
    assert (report["provider"], report["source"]) == ("cuda", "explicit")
    assert report["results"][0]["speedup"] == 1 and report["results"][1]["speedup"] > 0

    calls = recorded(fake / "calls.jsonl")
    runs = [c["provider"] for c in calls if c["call"] == "Run" and c["pid"] == calls[-1]["pid"]]
    assert sum(a != b for a, b in zip(runs, runs[1:], strict=False)) >= 4


@pytest.mark.parametrize(
    ("flags", "status"),
    [(["--callers", 0], 2), (["--provider", "cpu", "--provider", "cuda"], 3)],
)
def test_refusals(ortwise, relu, flags, status):
    ortwise.error("bench", relu, *flags, status=status)
