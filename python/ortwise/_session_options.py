"""Session options under onnxruntime's names, for programs that do not import it."""

import contextlib
import copy
import enum
import os
from typing import Any

from ._error import error


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


# From the layout level on, ortwise leaves the choice to the plan, and otherwise takes all.
_OPTIMIZATION = {0: "none", 1: "basic", 2: "extended"}

_HONOURED: dict[str, Any] = {
    "intra_op_num_threads": 0,
    "inter_op_num_threads": 0,
    "execution_mode": ExecutionMode.ORT_SEQUENTIAL,
    "graph_optimization_level": GraphOptimizationLevel.ORT_ENABLE_ALL,
    "enable_cpu_mem_arena": True,
    "enable_mem_pattern": True,
}
# These change no result and write no file. The log follows `logging` instead.
_IGNORED: dict[str, Any] = {
    "log_severity_level": -1,
    "log_verbosity_level": 0,
    "logid": "",
    "enable_mem_reuse": True,
    "execution_order": 0,
    "use_per_session_threads": True,
    "profile_file_prefix": "onnxruntime_profile_",
}
_REFUSED: dict[str, Any] = {
    "enable_profiling": False,
    "optimized_model_filepath": "",
    "use_deterministic_compute": False,
}
_DEFAULTS = {**_HONOURED, **_IGNORED, **_REFUSED}

# onnxruntime's options give an entry back only to somebody who knows its key.
_KNOWN_ENTRIES = [
    "ep.context_embed_mode",
    "ep.context_enable",
    "ep.context_file_path",
    "mlas.enable_gemm_fastmath_arm64_bfloat16",
    "optimization.disable_specified_optimizers",
    "optimization.enable_gelu_approximation",
    "session.disable_cpu_ep_fallback",
    "session.disable_double_qdq_remover",
    "session.disable_prepacking",
    "session.disable_quant_qdq",
    "session.dynamic_block_base",
    "session.enable_quant_qdq_cleanup",
    "session.force_spinning_stop",
    "session.inter_op.allow_spinning",
    "session.intra_op.allow_spinning",
    "session.intra_op_thread_affinities",
    "session.model_external_initializers_file_folder_path",
    "session.qdq_matmulnbits_accuracy_level",
    "session.qdqisint8allowed",
    "session.set_denormal_as_zero",
    "session.strict_shape_type_inference",
    "session.use_device_allocator_for_initializers",
    "session.x64quantprecision",
]


class SessionOptions:
    """What is left at its default is chosen by ortwise, or by the model's plan."""

    __slots__ = (*_DEFAULTS, "_dimensions", "_entries", "_has_providers", "_libraries")

    intra_op_num_threads: int
    inter_op_num_threads: int
    execution_mode: int
    graph_optimization_level: int
    enable_cpu_mem_arena: bool
    enable_mem_pattern: bool
    log_severity_level: int
    log_verbosity_level: int
    logid: str
    enable_mem_reuse: bool
    execution_order: int
    use_per_session_threads: bool
    profile_file_prefix: str
    enable_profiling: bool
    optimized_model_filepath: str
    use_deterministic_compute: bool

    def __init__(self) -> None:
        for name, default in _DEFAULTS.items():
            setattr(self, name, default)
        self._entries: dict[str, str] = {}
        self._dimensions: dict[str, int] = {}
        self._libraries: list[str] = []
        self._has_providers = False

    @classmethod
    def _copy_of(cls, other: Any) -> "SessionOptions":
        """A copy of ours, or of as much of onnxruntime's as can be read back."""
        if isinstance(other, cls):
            return copy.deepcopy(other)
        if not hasattr(other, "get_session_config_entry"):
            raise TypeError(f"sess_options takes SessionOptions, and a {type(other).__name__} came")
        options = cls()
        for name, default in _DEFAULTS.items():
            setattr(options, name, type(default)(getattr(other, name, default)))
        for key in _KNOWN_ENTRIES:
            with contextlib.suppress(RuntimeError):
                options._entries[key] = other.get_session_config_entry(key)
        options._has_providers = hasattr(other, "has_providers") and other.has_providers()
        return options

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise error("usage", f"there is no entry '{key}'", "it was not added", "add it first")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dimensions[name] = int(size)

    def register_custom_ops_library(self, file: str | os.PathLike[str]) -> None:
        self._libraries.append(os.fspath(file))

    def _unsupported(self) -> list[str]:
        """What is set here that ortwise cannot honour, and so refuses."""
        names = [name for name, default in _REFUSED.items() if getattr(self, name) != default]
        return [*names, "add_provider"] if self._has_providers else names

    def _settings(self) -> dict[str, Any]:
        """As a config file's "session" has them."""
        if names := self._unsupported():
            raise error(
                "bad-option",
                f"cannot honour the session option {', '.join(names)}",
                "ortwise may build several sessions for one model, and chooses their providers",
                "leave it unset, or use onnxruntime for this session",
            )
        parallel = int(self.execution_mode) == ExecutionMode.ORT_PARALLEL
        # To onnxruntime, a negative count means its default too.
        inter_threads = max(int(self.inter_op_num_threads), 0) or os.cpu_count()
        settings = {
            "intra_op_threads": max(int(self.intra_op_num_threads), 0) or None,
            "inter_op_threads": inter_threads if parallel else None,
            "optimization": _OPTIMIZATION.get(int(self.graph_optimization_level)),
            "enable_cpu_mem_arena": None if self.enable_cpu_mem_arena else False,
            "memory_pattern": None if self.enable_mem_pattern else False,
            "fixed_dimensions": self._dimensions or None,
            "custom_op_libraries": self._libraries or None,
            "entries": dict(self._entries) or None,
        }
        return {key: value for key, value in settings.items() if value is not None}
