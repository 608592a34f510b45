"""The three ways to run a case on a provider's runtime: its CPU, the bare provider, and ortwise."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .judge import TIME_LIMIT_S, Result, judge
from .suite import BFLOAT16, Arrays, Case

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
BUILD = Path(os.environ.get("ORTWISE_BUILD_DIR", ROOT / "build"))
PARTS = [
    "cpu.plain",
    "cpu.ortwise",
    *(f"{name}.{way}" for name in ("openvino", "webgpu") for way in ("plain", "bare", "ortwise")),
]


def environment(provider: str, scratch: Path) -> dict[str, str]:
    runtime = DEPS / "runtimes" / provider
    if not runtime.exists():
        sys.exit(f"{runtime} is missing; run make conformance")
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("ORTWISE_", "ORT_"))}
    variables |= {
        "ORT_DISABLE_TELEMETRY": "1",
        "ORTWISE_RUNTIME_PATH": str(runtime),
        "ORTWISE_CACHE_DIR": str(scratch / "cache"),
        "PYTHONPATH": str(runtime),
        # The server forks, so it must have no threads.
        "OPENBLAS_NUM_THREADS": "1",
    }
    if provider == "webgpu":
        variables |= {
            "VK_ICD_FILENAMES": str(DEPS / "vulkan/icd.json"),
            "LD_LIBRARY_PATH": str(DEPS / "vulkan"),
            "XDG_RUNTIME_DIR": str(scratch),
            "XDG_CACHE_HOME": str(scratch),
        }
    return variables


def run_bare(provider: str, names: list[str], variables: dict[str, str]) -> Iterator[Result]:
    command = [sys.executable, "-m", f"{__package__}.bare", provider, *names]
    with subprocess.Popen(command, cwd=ROOT, env=variables, stdout=subprocess.PIPE) as server:
        for line in server.stdout or []:
            yield Result(**json.loads(line))
    if server.returncode != 0:
        raise subprocess.CalledProcessError(server.returncode, command[:4])


def saved_outputs(file: Path, report: dict[str, Any]) -> Arrays:
    with np.load(file) as saved:
        arrays = dict(saved)
    # The file has them widened to float32.
    for output in report["outputs"]:
        if output["dtype"] == "bfloat16":
            arrays[output["name"]] = arrays[output["name"]].astype(BFLOAT16)
    return arrays


def run_ortwise(provider: str, case: Case, variables: dict[str, str], scratch: Path) -> Result:
    file = scratch / "outputs.npz"
    file.unlink(missing_ok=True)
    command: list[str | Path] = [BUILD / "bin/ortwise", "run", case.model, "--json"]
    command += ["--input", case.data, "--output", file, "--threads", "1"]
    command += ["--fallback", "cpu" if provider == "cpu" else f"{provider},cpu"]
    try:
        # Long enough for a provider to hang in its trial, and again in its safer form.
        done = subprocess.run(command, env=variables, capture_output=True, timeout=3 * TIME_LIMIT_S)
    except subprocess.TimeoutExpired:
        return Result("hung")
    if done.returncode < 0:
        return Result("crashed", signal.Signals(-done.returncode).name)
    report = json.loads(done.stdout)
    if done.returncode != 0:
        return Result("failed", "{message}: {cause}".format(**report["error"]))
    result = Result(*judge(saved_outputs(file, report), case.expected()))
    reasons = [f"{a['outcome']}: {a['reason']}" for a in report["attempts"][:-1]]
    if report["verification"]["status"] == "unverified":
        reasons = [f"unverified: {report['verification']['note']}"]
    # The session may keep its provider, and still give this call to the CPU.
    diverted = [note for note in report["notes"] if "on the CPU" in note]
    served = report["provider"] == provider and not diverted
    return replace(result, on_provider=served, reason="; ".join(diverted or reasons))


def run_part(part: str, names: list[str]) -> Iterator[Result]:
    """With an empty cache, so that every case gets its trial."""
    provider, way = part.split(".")
    with tempfile.TemporaryDirectory() as folder:
        variables = environment(provider, Path(folder))
        if way == "ortwise":
            for name in names:
                yield run_ortwise(provider, Case(name), variables, Path(folder))
        else:
            yield from run_bare("cpu" if way == "plain" else provider, names, variables)
