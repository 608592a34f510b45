"""Tuned ortwise, with only the CPU runtime, beside plain ONNX Runtime and native OpenVINO.

Usage: speed.py [CASE...]. docs/benchmarks.md has the method.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
DEPS = ROOT / ".deps"
COMMAND = ROOT / "build/bin/ortwise"
IN_THE_MEAN = ["minilm-1x16", "minilm-8x128", "magika", "ocr-cls", "ocr-rec", "ocr-det", "piper"]
IN_THE_MEAN += ["resnet-50", "whisper"]
# Each batch has another shape and share of padding, so the rounds take the unseen ones in turn.
PADDED = {"minilm-padded": ["--ignore-padding"], "cross-encoder": []}
GENERATIONS = 3
ROUNDS = 6
OPENINGS = 7
# A child starts with its parent's peak, so a small process stands between.
MEASURE_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""

Sample = dict[str, NDArray[Any]]
Run = Callable[[Sample], list[NDArray[Any]]]


def on_onnxruntime(model: Path, optimise: bool = True) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return partial(onnxruntime.InferenceSession(model, options).run, None)


def on_ortwise(model: Path) -> Run:
    import ortwise

    session = ortwise.InferenceSession(model)
    if session.report().source != "plan":
        raise SystemExit(f"the plan for {model} is not used")
    return partial(session.run, None)


def on_openvino(model: Path, sample: Sample, precision: str) -> Run | None:
    """With fixed shapes, as it is fastest. None if this CPU or the model rules it out."""
    import openvino

    core = openvino.Core()
    if precision == "bf16" and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        return None
    try:
        graph = core.read_model(model)
        graph.reshape({name: list(array.shape) for name, array in sample.items()})
        settings = {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "LATENCY"}
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        request.infer(sample)
    except RuntimeError as error:
        print(f"OpenVINO {precision}: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
        return None
    return lambda inputs: list(
        request.infer(inputs, share_inputs=True, share_outputs=True).values()
    )


def error_of(got: list[NDArray[Any]], want: list[NDArray[Any]]) -> float:
    """The worst output's relative L2 error."""
    errors = [
        np.linalg.norm(a.astype(float) - b) / np.linalg.norm(b) if a.shape == b.shape else np.inf
        for a, b in zip(got, want, strict=True)
    ]
    return float(np.max(np.array(errors, float)))


def without_padding(outputs: list[NDArray[Any]], sample: Sample) -> list[NDArray[Any]]:
    mask = sample.get("attention_mask", np.ones(0))
    return [array[mask == 1] if array.shape[:2] == mask.shape else array for array in outputs]


def wait_until_idle() -> None:
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def latency_ms(run: Run, sample: Sample) -> float:
    """The median over about 60 ms of calls."""
    wait_until_idle()
    times: list[float] = []
    while sum(times) < 60:
        start = time.perf_counter()
        run(sample)
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def paired_ratio(a: list[float], b: list[float]) -> float:
    return statistics.median(x / y for x, y in zip(a, b, strict=True))


def opening_costs(model: Path, sample: Path) -> tuple[float, float]:
    """The plan's second open and peak memory, over those of an untuned session."""
    figures: dict[bool, list[tuple[float, float]]] = {True: [], False: []}
    for turn in range(2 * (OPENINGS + 1)):
        tuned = turn % 4 in (0, 3)
        command = [COMMAND, "run", model, "--input", sample, "--json"]
        command += [] if tuned else ["--policy", "default"]
        measured = [sys.executable, "-S", "-c", MEASURE_PEAK, *map(str, command)]
        done = subprocess.run(measured, check=True, capture_output=True, text=True)
        open_ms = json.loads(done.stdout)["timing_ms"]["open"]
        figures[tuned].append((open_ms, float(done.stderr.split()[-1])))
    opens, peaks = (
        paired_ratio(*([row[i] for row in figures[tuned][1:]] for tuned in (True, False)))
        for i in (0, 1)
    )
    return opens, peaks


@dataclass
class Figures:
    ms: dict[str, list[float]] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)

    def speedup(self, side: str) -> float:
        return paired_ratio(self.ms["plain"], self.ms[side])

    def cells(self, side: str) -> str:
        if side not in self.ms:
            return f"{'-':>9}{'':>7}"
        return f"{self.speedup(side):>9.2f}{self.errors[side]:>7.0e}"


def race(model: Path, unseen: list[Sample], other: Sample, is_padded: bool) -> Figures:
    reference = on_onnxruntime(model, optimise=False)
    wanted = [reference(sample) for sample in [*unseen, other]]
    del reference
    precisions = () if is_padded else ("f32", "bf16")
    peers = {name: on_openvino(model, unseen[0], name) for name in precisions}
    timed = unseen if is_padded else unseen[:1]
    figures = Figures()
    for generation in range(GENERATIONS):
        sides = {name: on_onnxruntime(model) for name in ("plain", "control")}
        sides |= {"ortwise": on_ortwise(model)} | {n: run for n, run in peers.items() if run}
        for name, run in sides.items():
            checked = unseen if name in peers else [*unseen, other]
            for sample, want in zip(checked[: 1 if generation else None], wanted, strict=False):
                error = error_of(*(without_padding(a, sample) for a in (run(sample), want)))
                figures.errors[name] = max(error, figures.errors.get(name, 0))
            for sample in timed:
                run(sample)
        order = list(sides)
        for turn in range(len(timed) if is_padded else ROUNDS):
            order.append(order.pop(0))
            for name in order:
                ms = latency_ms(sides[name], timed[turn % len(timed)])
                figures.ms.setdefault(name, []).append(ms)
    return figures


def measure(case: str) -> Figures:
    folder = DEPS / ("padded-samples" if case in PADDED else "samples") / case
    model = DEPS / (folder / "model.txt").read_text()
    tune = [COMMAND, "tune", model, "--input", folder, "--json"]
    tune += PADDED.get(case, ["--budget", 60])
    done = subprocess.run(list(map(str, tune)), check=True, capture_output=True, text=True)
    (ROOT / f"build/speed-{case}.json").write_text(done.stdout)
    tuned = json.loads(done.stdout)
    unseen = [dict(np.load(file)) for file in sorted(folder.glob("unseen/*.npz"))]
    figures = race(model, unseen, dict(np.load(folder / "other/0.npz")), case in PADDED)
    second_open, memory = opening_costs(model, folder / "0.npz")
    cells = "".join(map(figures.cells, ("ortwise", "f32", "bf16")))
    print(
        f"{case:<14}{statistics.median(figures.ms['plain']):>9.4g}"
        f"{figures.speedup('control'):>6.2f}{cells}"
        f"{second_open:>7.2f}{memory:>8.2f}{tuned['seconds']:>6.0f} s"
        f"\n    {tuned['best']['description']}",
        flush=True,
    )
    return figures


def main() -> None:
    sys.path += [str(ROOT / "build/python"), str(DEPS / "peers/openvino")]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["ORTWISE_RUNTIME_PATH"] = str(DEPS / "runtimes/cpu")
    print(
        f"{'':<14}{'plain ms':>9}{'A/A':>6}{'ortwise':>9}{'error':>7}{'OV fp32':>9}{'error':>7}"
        f"{'OV bf16':>9}{'error':>7}{'open':>7}{'memory':>8}{'tuning':>8}"
    )
    results = {}
    for case in sys.argv[1:] or [*IN_THE_MEAN, "kokoro", *PADDED]:
        with tempfile.TemporaryDirectory(dir=DEPS) as cache:
            os.environ["ORTWISE_CACHE_DIR"] = cache
            results[case] = measure(case)
    for side in ("ortwise", "f32", "bf16"):
        counted = [row for case, row in results.items() if case in IN_THE_MEAN and side in row.ms]
        if counted:
            mean = statistics.geometric_mean(row.speedup(side) for row in counted)
            print(f"{side}: {mean:.2f} in geometric mean over {len(counted)} cases")


if __name__ == "__main__":
    main()
