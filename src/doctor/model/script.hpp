#pragma once

#include <string_view>

namespace ortwise::doctor_checks::with_model {

/// reproduce.py. It reads everything from the files beside it, so no name from a model is code.
inline constexpr std::string_view reproducing_script =
    R"py("""Runs model.onnx on the CPU and on the provider in case.json, and compares the answers."""

import json
import sys
import traceback
from pathlib import Path

import numpy as np
import onnxruntime as ort

HERE = Path(__file__).resolve().parent
CASE = json.loads((HERE / "case.json").read_text(encoding="utf-8"))
LEVELS = ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"]


def session_options() -> ort.SessionOptions:
    options = ort.SessionOptions()
    level = LEVELS[CASE["optimization"]]
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    options.intra_op_num_threads = CASE["threads"]
    for key, value in CASE["entries"].items():
        if key != "session.disable_cpu_ep_fallback":
            options.add_session_config_entry(key, value)
    for name, size in CASE["dimensions"].items():
        options.add_free_dimension_override_by_name(name, size)
    return options


def open_on_provider(model: str) -> ort.InferenceSession:
    options, first = session_options(), CASE["providers"][0]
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
    if np.any(~np.isfinite(actual) & ~np.isnan(expected) & (actual != expected)):
        return "it has a NaN or an infinity that the CPU has not"
    finite = np.isfinite(expected)
    right = expected[finite].astype(np.float64)
    scale = np.linalg.norm(right) or max(right.size, 1) ** 0.5
    error = np.linalg.norm(actual[finite] - right) / scale
    return f"the relative L2 error is {error:.2g}" if error > CASE["tolerance"] else ""


def main() -> int:
    model, inputs = str(HERE / "model.onnx"), dict(np.load(HERE / "inputs.npz"))
    names = list(np.load(HERE / "expected.npz"))
    actual = open_on_provider(model).run(names, inputs)
    cpu = ort.InferenceSession(model, session_options(), providers=["CPUExecutionProvider"])
    status = 0
    for name, right, given in zip(names, cpu.run(names, inputs), actual):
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
