"""What a process under `ortwise exec` does when it imports onnxruntime."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from . import _bridge
from ._patch import patch

KEEP_CPU_VARIABLE = "ORTWISE_EXEC_KEEP_CPU"


@contextmanager
def patched_import(onnxruntime: ModuleType) -> Iterator[None]:
    _bridge.reserve(Path(onnxruntime.__path__[0]))
    yield
    patch(keep_cpu=os.environ.get(KEEP_CPU_VARIABLE) == "1")
