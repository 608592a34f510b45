#pragma once

#include <string_view>

namespace ortwise::doctor_checks::with_model {

/// reproduce.py. It reads everything from the files beside it, so no name from a model is code.
inline constexpr std::string_view reproducing_script =
    R"py("""Runs model.onnx on the unoptimised CPU and on the provider in case.json, and compares them."""

import json
import sys
import traceback
from pathlib import Path

import numpy as np
import onnxruntime as ort

HERE = Path(__file__).resolve().parent
CASE = json.loads((HERE / "case.json").read_text(encoding="utf-8"))
LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"]


def session_options(level: str) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.intra_op_num_threads = CASE["threads"]
    for key, value in CASE["entries"].items():
        if key != "session.disable_cpu_ep_fallback":
            options.add_session_config_entry(key, value)
    for name, size in CASE["dimensions"].items():
        options.add_free_dimension_override_by_name(name, size)
    return options


def open_on_provider(model: str) -> ort.InferenceSession:
    options, first = session_options(LEVELS[CASE["optimization"]]), CASE["providers"][0]
    if "plugin" in CASE:
        if len(sys.argv) != 2:
            raise RuntimeError(f"give the path of {CASE['plugin']} as the argument")
        ort.register_execution_provider_library("plugin", sys.argv[1])
        devices = [d for d in ort.get_ep_devices() if d.ep_name == first["name"]]
        options.add_provider_for_devices(devices[:1], first["options"])
        session = ort.InferenceSession(model, options)
    else:
        chain = [(provider["name"], provider["options"]) for provider in CASE["providers"]]
        session = ort.InferenceSession(model, options, providers=chain)
    if first["name"] not in session.get_providers():
        raise RuntimeError(f"{first['name']} did not start")
    session.disable_fallback()
    return session


def difference(expected: np.ndarray, actual: np.ndarray) -> str:
    if expected.shape != actual.shape:
        return f"its shape is {actual.shape}, and {expected.shape} on the CPU"
    if expected.dtype.kind != "f":
        count = np.count_nonzero(expected != actual)
        return f"{count} of {expected.size} elements differ" if count else ""
    finite = np.isfinite(expected) & np.isfinite(actual)
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
        return "its NaNs and infinities are not the CPU's"
    masks = finite & (abs(expected) >= 65504)
    if not np.allclose(actual[masks], expected[masks], CASE["tolerance"], 0):
        return "a large value differs"
    finite &= ~masks
    right = expected[finite].astype(np.float64)
    scale = np.linalg.norm(right) or max(right.size, 1) ** 0.5
    error = np.linalg.norm(actual[finite] - right) / scale
    if error > CASE["tolerance"] or not right.any():
        return f"the relative L2 error is {error:.2g}" if error > CASE["tolerance"] else ""
    typical = min(scale / right.size**0.5, max(1, np.median(abs(right))))
    worst = np.max(abs(actual[finite] - right) / (abs(right) + typical))
    return f"an element is off by {worst:.2g}" if worst > min(0.3, 100 * CASE["tolerance"]) else ""


def main() -> int:
    model, inputs = str(HERE / "model.onnx"), dict(np.load(HERE / "inputs.npz"))
    names = list(np.load(HERE / "expected.npz"))
    cpu = ort.InferenceSession(model, session_options(LEVELS[0]), ["CPUExecutionProvider"])
    expected = cpu.run(names, inputs)
    try:
        actual = open_on_provider(model).run(names, inputs)
    except Exception as error:
        if not CASE["fails"]:
            raise
        print(f"it fails where the unoptimised CPU does not: {error}")
        return 1
    status = 0
    for name, right, given in zip(names, expected, actual):
        why = difference(right, given)
        print(f"{name!a}: {why or 'the same as on the CPU'}")
        if why:
            print(f"  CPU       {right.ravel()[:8]}\n  provider  {given.ravel()[:8]}")
            status = 1
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:
        traceback.print_exc()
        sys.exit(2)
)py";

}  // namespace ortwise::doctor_checks::with_model
