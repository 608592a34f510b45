"""The cases of Debian's libonnx-testdata: a model, its inputs and its expected outputs."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

SUITE = Path("/usr/share/libonnx-testdata/data")
BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)

# Outputs under the names that `ortwise run --output` gives them.
Arrays = dict[str, NDArray[Any]]


def case_names() -> list[str]:
    return sorted(f"{f.parent.parent.name}/{f.parent.name}" for f in SUITE.glob("*/*/model.onnx"))


def read_value(file: Path, declared: onnx.TypeProto) -> Any:
    content = file.read_bytes()
    if declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(content))
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(content))
    array = numpy_helper.to_array(onnx.TensorProto.FromString(content))
    # The suite keeps bfloat16 as uint16.
    is_bfloat16 = declared.tensor_type.elem_type == onnx.TensorProto.BFLOAT16
    return array.view(BFLOAT16) if is_bfloat16 else array


def flatten(values: dict[str, Any]) -> Arrays:
    arrays: Arrays = {}
    for name, value in values.items():
        if isinstance(value, list):
            arrays |= flatten({f"{name}/{i}": item for i, item in enumerate(value)})
        elif value is not None:
            arrays[name] = value.astype(np.str_) if value.dtype == object else value
    return arrays


class Case:
    def __init__(self, name: str) -> None:
        self.model = SUITE / name / "model.onnx"
        (self.data,) = (SUITE / name).glob("test_data_set_*")
        self.graph = onnx.load(self.model).graph

    def inputs(self) -> dict[str, Any]:
        weights = {tensor.name for tensor in self.graph.initializer}
        return self._read("input", [v for v in self.graph.input if v.name not in weights])

    def expected(self) -> Arrays:
        return flatten(self._read("output", list(self.graph.output)))

    def _read(self, kind: str, declared: list[onnx.ValueInfoProto]) -> dict[str, Any]:
        return {
            value.name: read_value(self.data / f"{kind}_{i}.pb", value.type)
            for i, value in enumerate(declared)
        }
