"""Runs the suite's products and convolutions on ortwise's own kernels, with every check off.

The suite feeds weights as inputs, and the kernels take only constant ones. So each case has its
float inputs after the first made constant.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from .judge import TIME_LIMIT_S, judge
from .runs import BUILD, environment, saved_outputs
from .suite import Arrays, Case, case_names

OPERATORS = {"Conv", "ConvTranspose", "MatMul", "Gemm"}
ARITHMETICS = ["fp32", "int16", "fp32+winograd", "int16+winograd"]
BEFORE = ["freeze-weights", "conv-transpose-as-conv", "conv1d-as-2d"]
TOLERANCE = 1e-3


def freeze(case: Case, folder: Path) -> None:
    model, inputs = onnx.load(case.model), case.inputs()
    for name in list(inputs)[1:]:
        if inputs[name].dtype == np.float32:
            model.graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", **inputs)


def run(folder: Path, recipe: dict[str, object]) -> tuple[Arrays | None, bool]:
    """The outputs, and whether a kernel was among the nodes."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        (scratch / "recipe.json").write_text(json.dumps(recipe))
        command: list[str | Path] = [BUILD / "bin/ortwise", "run", folder / "model.onnx", "--json"]
        command += ["--input", folder / "inputs.npz", "--output", scratch / "outputs.npz"]
        command += ["--provider", "cpu", "--no-verify", "--recipe", scratch / "recipe.json"]
        variables = environment("cpu", scratch)
        done = subprocess.run(command, env=variables, capture_output=True, timeout=TIME_LIMIT_S)
        if done.returncode != 0:
            return None, False
        stored = (scratch / "cache").rglob("model.onnx")
        taken = any(b"Convolution" in file.read_bytes() for file in stored)
        return saved_outputs(scratch / "outputs.npz", json.loads(done.stdout)), taken


def is_right(answer: Arrays, expected: Arrays, arithmetic: str) -> bool:
    """Rounding to 16 bits follows a row's largest values, so it is judged as a whole."""
    if "int16" not in arithmetic:
        return judge(answer, expected)[0] != "wrong"
    return all(
        answer[name].shape == right.shape
        and np.linalg.norm(answer[name] - right) <= TOLERANCE * np.linalg.norm(right)
        for name, right in expected.items()
    )


def main() -> None:
    counts: dict[str, Counter[str]] = {arithmetic: Counter() for arithmetic in ARITHMETICS}
    faults = []
    for name in case_names():
        case = Case(name)
        if not OPERATORS & {node.op_type for node in case.graph.node}:
            continue
        with tempfile.TemporaryDirectory() as folder:
            freeze(case, Path(folder))
            plain, _ = run(Path(folder), {})
            if plain is None or not is_right(plain, case.expected(), "fp32"):
                continue
            for arithmetic in ARITHMETICS:
                after = ["keep-blocked", {"name": "kernels", "parameters": {"*": arithmetic}}]
                answer, taken = run(Path(folder), {"before": BEFORE, "after": after})
                right = answer is not None and is_right(answer, case.expected(), arithmetic)
                counts[arithmetic].update(cases=1, taken=taken, right=right)
                if not right:
                    faults.append(f"{name} is wrong or fails with {arithmetic}")
    for arithmetic, count in counts.items():
        print(f"{arithmetic:<16}", ", ".join(f"{number} {word}" for word, number in count.items()))
        if count["taken"] == 0:
            faults.append(f"no case ran on the kernels with {arithmetic}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
