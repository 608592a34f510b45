"""The names at the top of the onnxruntime module, for `import ortwise as ort`."""

import importlib
import logging
import sys
from typing import Any

from . import _bridge, _native
from ._log import logger
from ._long_call import long_call
from ._options import native_options

_CPU = "CPUExecutionProvider"
# It calls remote endpoints, and runs no model.
_AZURE = "AzureExecutionProvider"
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)
# These mean the same whoever runs the model.
_ONNXRUNTIMES_OWN = {
    "ExecutionOrder",
    "OrtAllocatorType",
    "OrtDevice",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "get_all_providers",
    "get_build_info",
    "get_version_string",
    "preload_dlls",
    "print_debug_info",
}


def get_available_providers() -> list[str]:
    """Those of all the runtimes and plugins that ortwise finds, with the CPU last."""
    native = native_options({})
    names = long_call(lambda: _native.available_providers(native), native)
    return [*(name for name in names if name not in (_CPU, _AZURE)), _CPU]


def get_device() -> str:
    """Says GPU if a provider with device memory is installed, and otherwise CPU."""
    return "GPU" if any(map(_native.has_device_memory, get_available_providers())) else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """From 0, verbose, to 4, fatal. It sets the level of the logger "ortwise"."""
    if severity not in range(len(_LEVELS)):
        raise ValueError(f"a severity is from 0 to 4, and {severity} came")
    logger.setLevel(_LEVELS[severity])
    if onnxruntime := sys.modules.get("onnxruntime"):
        onnxruntime.set_default_logger_severity(severity)


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing, as in every released onnxruntime."""


def disable_telemetry_events() -> None:
    """Does nothing: ortwise starts every runtime with telemetry off."""


def from_onnxruntime(name: str) -> Any:
    if name not in _ONNXRUNTIMES_OWN:
        raise AttributeError(f"module 'ortwise' has no attribute '{name}'")
    _bridge.reserve()
    try:
        return getattr(importlib.import_module("onnxruntime"), name)
    except ImportError as cause:
        raise AttributeError(f"ortwise.{name} needs the onnxruntime package: {cause}") from None
