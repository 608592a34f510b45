"""Runs any ONNX model on the fastest provider of this machine that gives the right answer."""

from . import _watch
from ._binding import IOBinding
from ._devices import devices
from ._doctor import Finding, doctor
from ._error import Error
from ._explain import Explanation, explain
from ._host import Device, Host
from ._model import ModelMetadata, NodeArg
from ._module import (
    disable_telemetry_events,
    from_onnxruntime,
    get_available_providers,
    get_device,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ._native import __version__
from ._options import Options
from ._patch import patch, unpatch
from ._policy import Choice, ModelInfo, Policy
from ._report import Report, Skipped
from ._requirement import Requirement
from ._run_options import RunOptions
from ._session import InferenceSession, sessions
from ._session_options import ExecutionMode, GraphOptimizationLevel, SessionOptions
from ._tune import TuneResult, tune
from ._vocoder import Vocoder, VocoderStream

__all__ = [
    "Choice",
    "Device",
    "Error",
    "ExecutionMode",
    "Explanation",
    "Finding",
    "GraphOptimizationLevel",
    "Host",
    "IOBinding",
    "InferenceSession",
    "ModelInfo",
    "ModelMetadata",
    "NodeArg",
    "Options",
    "Policy",
    "Report",
    "Requirement",
    "RunOptions",
    "SessionOptions",
    "Skipped",
    "TuneResult",
    "Vocoder",
    "VocoderStream",
    "__version__",
    "devices",
    "disable_telemetry_events",
    "doctor",
    "explain",
    "get_available_providers",
    "get_device",
    "patch",
    "sessions",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "tune",
    "unpatch",
]

__getattr__ = from_onnxruntime

_watch.start()
