"""The command for 64-bit Arm, under qemu, on the real ONNX Runtime for it."""

import shlex

import pytest
from emulated import Emulated, used_the_worker
from support import fetched, library, model


@pytest.fixture
def ortwise(tmp_path):
    launcher = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", str(fetched("aarch64/root"))]
    command = Emulated(tmp_path, "aarch64", launcher)
    command.env["ORTWISE_RUNTIME_PATH"] = str(fetched("aarch64/runtimes/cpu"))
    # Without a rule in the kernel, an emulated program cannot start another.
    worker = tmp_path / "worker"
    line = shlex.join([*launcher, str(command.programs / "ortwise-worker")])
    worker.write_text(f"#!/bin/sh\nexec {line}\n")
    worker.chmod(0o755)
    command.env["ORTWISE_WORKER"] = str(worker)
    return command


def test_the_example_gives_the_known_similarities(ortwise):
    ortwise.expect_known_similarities()


def test_minilm_answers_as_on_x86_both_cold_and_warm(ortwise):
    assert [ortwise.run_minilm()["warm_start"] for _ in range(2)] == [False, True]


def test_the_host_is_an_arm_machine(ortwise):
    host = ortwise.json("devices")
    assert host["arch"] == "aarch64"
    assert "asimd" in host["cpu"]["features"]


def test_a_runtime_for_x86_is_refused(ortwise):
    error = ortwise.error("run", model("minilm"), "--runtime", library("cpu"), status=3)
    assert "built for the x86_64 architecture, and this process is aarch64" in error["cause"]


def test_the_worker_judges_a_provider(ortwise):
    report = ortwise.run_minilm("--fallback", "azure,cpu")
    assert report["provider"] == "cpu"
    assert report["attempts"][0]["outcome"] == "no-nodes"
    assert used_the_worker(report)
