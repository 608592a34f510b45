"""Builds and checks programs that use ortwise from outside its build."""

import json
import os
import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
from support import BUILD, Ortwise, model, reference, relative_error

HERE = Path(__file__).parent
TOKENS = [101, 7592, 102]


def call(*command, env=None, cwd=None):
    env = {**os.environ, **(env or {})}
    done = subprocess.run(list(map(str, command)), env=env, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def setting(name):
    """From the cache of the build under test."""
    return re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


@cache
def expected_embedding():
    ids = np.int64([TOKENS])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return reference(model("minilm"), inputs)["last_hidden_state"][0].mean(axis=0)


def check_program(program, folder, *arguments):
    """It must embed the tokens rightly, on a provider that was tried in the worker first."""
    command = Ortwise(folder)
    calls = command.use_fake(providers=["CUDAExecutionProvider"]) / "calls.jsonl"
    command.executable = program
    command.env["ORTWISE_PROVIDER"] = "cuda"
    numbers, report = command(model("minilm"), *arguments).stdout.split("\n", 1)
    assert relative_error(np.float32(numbers.split()), expected_embedding()) < 1e-4
    report = json.loads(report)
    assert (report["provider"], report["verification"]["status"]) == ("cuda", "verified")
    runs = [item for line in calls.open() if (item := json.loads(line))["call"].startswith("Run")]
    assert len({item["pid"] for item in runs}) > 1, report["notes"]
