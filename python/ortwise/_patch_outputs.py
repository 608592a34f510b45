"""A patched session's outputs, with the shapes that onnxruntime would infer for them."""

import functools
import logging
from collections.abc import Callable

from ._model import NodeArg
from ._patch_edits import Function
from ._patch_request import CPU, Request

Shape = list[int | str | None]

_log = logging.getLogger("ortwise")


class Output:
    """Inferring means loading the model again, so it waits until an open shape is asked for."""

    def __init__(self, declared: NodeArg, inferred: Callable[[], dict[str, Shape]]) -> None:
        self.name = declared.name
        self.type = declared.type
        self._declared = declared.shape
        self._inferred = inferred

    @property
    def shape(self) -> Shape:
        settled = self._declared and all(isinstance(size, int) for size in self._declared)
        if settled or not self.type.startswith("tensor"):
            return list(self._declared)
        return list(self._inferred().get(self.name, self._declared))

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


def outputs_of(declared: list[NodeArg], request: Request, construct: Function) -> list[Output]:
    """`construct` is onnxruntime's own constructor."""
    inferred = functools.cache(functools.partial(_inferred_shapes, request, construct))
    return [Output(output, inferred) for output in declared]


def _inferred_shapes(request: Request, construct: Function) -> dict[str, Shape]:
    import onnxruntime

    real = onnxruntime.InferenceSession.__new__(onnxruntime.InferenceSession)
    try:
        options = request.options.replay(onnxruntime.SessionOptions())
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.log_severity_level = 4
        construct(real, request.model, options, [CPU], enable_fallback=False)
    except Exception as error:
        _log.warning("%s gives the output shapes that it declares: %s", request.name(), error)
        return {}
    return {output.name: output.shape for output in real.get_outputs()}
