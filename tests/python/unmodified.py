"""Runs one of the benchmark's programs with and without ortwise."""

import json
import subprocess

from bench.applications.catalogue import BUILD, PROGRAMS, environment, error_of


def assert_served_alike(name, folder):
    program = PROGRAMS[name]
    command, requests = program.command(folder), program.requests(folder, range(2))
    how = {"input": "\n".join(requests) + "\n", "capture_output": True, "text": True}
    variables = environment(folder / "cache", command) | {"ORTWISE_LOG": "info"}
    answers = []
    for launcher in [], [BUILD / "bin/ortwise", "exec", "--"]:
        done = subprocess.run([*launcher, *command], env=variables, timeout=600, **how)
        assert done.returncode == 0, done.stderr
        answers.append([json.loads(line) for line in done.stdout.splitlines()])
    assert "served no session" not in done.stderr and "is left to" not in done.stderr
    for plain, served in zip(*answers, strict=True):
        assert plain["exact"] and error_of(served, plain) < 1e-5
    assert len(answers[0]) == len(requests)
