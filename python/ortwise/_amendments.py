"""The session options that change the model itself, which ortwise writes into a copy of it."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._error import error


@dataclass
class Amendments:
    """Holds the program's own objects. As in onnxruntime, they are read when a session opens."""

    initializers: dict[str, Any] = field(default_factory=dict)
    external_initializers: dict[str, Any] = field(default_factory=dict)
    # Each a buffer and its length in bytes.
    files: dict[str, tuple[Any, int]] = field(default_factory=dict)
    denotations: dict[str, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def copy(self) -> "Amendments":
        return Amendments(**{name: dict(values) for name, values in vars(self).items()})

    def apply(
        self,
        source: str | os.PathLike[str] | bytes,
        data_folder: str,
        named_dimensions: dict[str, int],
        cache_weights: bool,
    ) -> _native.Model | None:
        """None if they change nothing in this model."""
        return _native.Model.amended(
            source,
            _arrays(self.initializers),
            _arrays(self.external_initializers),
            {name: _contents(name, *file) for name, file in self.files.items()},
            data_folder,
            self.denotations,
            named_dimensions,
            cache_weights,
        )


def _arrays(values: dict[str, Any]) -> dict[str, NDArray[Any]]:
    arrays = {}
    for name, value in values.items():
        try:
            arrays[name] = np.asarray(value.numpy() if hasattr(value, "numpy") else value)
        except Exception as cause:
            # The type of onnxruntime's exception depends on its release.
            message = f"cannot read the initializer '{name}'"
            raise error("bad-option", message, str(cause), "give what numpy can hold") from cause
    return arrays


def _contents(name: str, buffer: Any, length: int) -> NDArray[np.uint8]:
    try:
        return np.frombuffer(buffer, np.uint8, length)
    except (BufferError, ValueError) as cause:
        message = f"cannot read {length} bytes of the file '{name}' in memory"
        remedy = "give a contiguous buffer, and its length in bytes"
        raise error("bad-option", message, str(cause), remedy) from cause
