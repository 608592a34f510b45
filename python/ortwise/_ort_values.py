"""Memory that a program names by its address or holds in one of onnxruntime's OrtValues."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._error import error

# An address there is good in every runtime of the process. Any other device's memory belongs to
# onnxruntime's own copy of the runtime, and is reached through main memory.
_MEMORY_OF = {"cuda": "Cuda"}
_FIRST_TYPE_BEYOND_NUMPY = 16

#: An array, or a tensor on a device.
Tensor = Any
#: Gives the session that serves now.
Owner = Callable[[], _native.Session]


@dataclass(frozen=True)
class Place:
    device_type: str = "cpu"
    device_id: int = 0

    @property
    def memory(self) -> str | None:
        return _MEMORY_OF.get(self.device_type)

    @classmethod
    def of(cls, value: Any) -> "Place":
        kind = value.device_name() if value.is_tensor() else "cpu"
        if kind not in _MEMORY_OF:
            return cls(kind)
        # Older releases do not tell the device's number.
        tell = getattr(value._ortvalue, "__dlpack_device__", lambda: (0, 0))
        return cls(kind, tell()[1])


def at_address(owner: Owner, place: Place, kind: Any, shape: Sequence[int], address: int) -> Tensor:
    """`kind` is numpy's type, or ONNX's number for it."""
    number = kind if isinstance(kind, int) else _native.element_type(np.empty(0, kind))
    sizes = [int(size) for size in shape]
    if place.memory is not None:
        return owner().borrow(place.memory, place.device_id, number, sizes, address)
    if place.device_type == "cpu":
        return _native.array_at(number, sizes, address)
    raise error(
        "bad-input",
        f"cannot bind an address on '{place.device_type}'",
        "only addresses on cpu and cuda mean the same to every runtime",
        "bind an OrtValue instead",
    )


def is_addressable(value: Any) -> bool:
    return value.device_name() in ("cpu", *_MEMORY_OF) and value.data_type() != "tensor(string)"


def tensor_in(owner: Owner, value: Any) -> Tensor:
    """The OrtValue's own memory, where that can be reached; otherwise a copy."""
    if not value.is_tensor():
        remedy = "pass it to run() as a list or a dict"
        raise error("bad-input", "cannot read an OrtValue", f"it holds {value.data_type()}", remedy)
    if not is_addressable(value):
        return value.numpy()
    return at_address(owner, Place.of(value), value.element_type(), value.shape(), value.data_ptr())


def fill(owner: Owner, name: str, value: Any, output: Tensor) -> None:
    if is_addressable(value):
        _native.write_output(name, output, tensor_in(owner, value))
    else:
        value.update_inplace(to_array(output))


def to_ort_value(owner: Owner, name: str, output: Tensor, place: Place) -> Any:
    """With memory of its own: the arrays that an OrtValue gives out would not keep ours alive."""
    from onnxruntime import OrtValue

    number = _native.element_type(output)
    kind = _native.array_at(number, [0], 0).dtype if number < _FIRST_TYPE_BEYOND_NUMPY else number
    where = place if place.memory else Place()
    shape = list(output.shape)
    value = OrtValue.ortvalue_from_shape_and_type(shape, kind, where.device_type, where.device_id)
    fill(owner, name, value, output)
    return value


def to_array(tensor: Tensor) -> Any:
    """A copy, in main memory."""
    return tensor.copy() if isinstance(tensor, np.ndarray) else tensor.numpy()
