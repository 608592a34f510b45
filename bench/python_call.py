"""The cost of one call from Python: a one-Relu model, through ortwise and through onnxruntime.

The contestants take turns in short rounds, in a changing order. Each figure is the median over the
rounds; the ratio is the median of the rounds' own ratios, with its quartiles.
"""

import os
import random
import statistics
import tempfile
import time
from typing import Any

import numpy as np
import onnx.parser

ROUNDS = 201
CALLS = 2000
TARGET = 0.5
MODEL = """
<ir_version: 9, opset_import: ["" : 17]>
relu (float[1, 16] x) => (float[1, 16] y) { y = Relu(x) }
"""


def microseconds(session: Any, names: list[str] | None, inputs: list[Any]) -> float:
    start = time.perf_counter()
    for x in inputs:
        session.run(names, {"x": x})
    return (time.perf_counter() - start) / len(inputs) * 1e6


def compare(title: str, sessions: list[Any], names: list[str] | None, inputs: list[Any]) -> None:
    for session in sessions:
        (answer,) = session.run(names, {"x": inputs[0]})
        if not np.array_equal(answer, np.maximum(inputs[0], 0)):
            raise SystemExit(f"{type(session).__module__} gave a wrong answer")
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for turn in random.sample([0, 1], 2):
            times[turn].append(microseconds(sessions[turn], names, inputs))
    low, ratio, high = statistics.quantiles(a / b for a, b in zip(*times, strict=True))
    ours, theirs = map(statistics.median, times)
    verdict = "met" if ratio <= TARGET else "MISSED"
    print(
        f"{title:<28}{ours:>8.2f}{theirs:>13.2f}{ratio:>8.2f} ({low:.2f} to {high:.2f}) {verdict}"
    )


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    import ortwise

    model = onnx.parser.parse_model(MODEL).SerializeToString()
    cpu = ["CPUExecutionProvider"]
    sessions: list[Any] = [
        ortwise.InferenceSession(model, providers=cpu),
        onnxruntime.InferenceSession(model, providers=cpu),
    ]
    fresh = list(np.random.default_rng(0).standard_normal((CALLS, 1, 16), np.float32))
    print(f"One Relu on ONNX Runtime {onnxruntime.__version__}; the target is {TARGET} at most")
    print(f"{'microseconds a call':<28}{'ortwise':>8}{'onnxruntime':>13}{'ratio':>8}")
    compare("the same array", sessions, None, [fresh[0]] * CALLS)
    compare("another array each call", sessions, None, fresh)
    compare("the same, outputs by name", sessions, ["y"], fresh)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ORTWISE_CACHE_DIR"] = cache
        main()
