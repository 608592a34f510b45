"""Keeps a fair sample of a session's real inputs, for `python -m ortwise exec --tune`.

The launcher names a folder. In it, each model and set of options has a folder of its own, which
all processes share: `session.json` and the samples. A model from bytes is never among them.
They are written at once, because workers are often killed or end by os._exit().
"""

import contextlib
import hashlib
import json
import logging
import os
import random
import threading
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from . import _exec_models
from ._patch_request import Request
from ._session import InferenceSession

FOLDER_VARIABLE = "ORTWISE_EXEC_INPUTS"
FORMAT_VERSION = 2
MOST_SAMPLES = 32
MODEL_BYTES = 256 << 20
TOTAL_BYTES = 2 << 30

_ONNX_TO_NUMPY = {"float": "float32", "double": "float64", "string": "str"}

_log = logging.getLogger("ortwise")


def _size(folder: Path) -> int:
    total = 0
    for file in folder.glob("*/*"):
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


@contextlib.contextmanager
def _publishing(file: Path) -> Iterator[IO[bytes]]:
    unfinished = file.with_name(f"{uuid.uuid4().hex}.part")
    try:
        with unfinished.open("wb") as stream:
            yield stream
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)


class Recorder:
    """A reservoir: every call so far is equally likely to be in it, so shapes keep their shares."""

    def __init__(self, folder: Path, types: Mapping[str, str]) -> None:
        self._folder = folder
        self._types = types
        self._begin()

    def _begin(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        # Its own, so that a seeded program draws the same numbers as without it.
        self._random = random.Random()
        self._calls = 0
        self._room = MOST_SAMPLES
        self._kept: dict[Path, int] = {}

    def offer(self, feed: Mapping[str, Any]) -> None:
        if self._process != os.getpid():
            self._begin()
        with self._lock:
            self._calls += 1
            if self._random.randrange(self._calls) >= self._room:
                return
            try:
                self._keep(feed)
            except (OSError, TypeError, ValueError) as error:
                self._room = 0
                _log.warning("no more inputs of a session are recorded: %s", error)

    def _keep(self, feed: Mapping[str, Any]) -> None:
        arrays = [self._array(name, value) for name, value in feed.items()]
        size = sum(array.nbytes for array in arrays)
        if size > MODEL_BYTES:
            return
        while len(self._kept) >= self._room or sum(self._kept.values()) + size > MODEL_BYTES:
            dropped = self._random.choice(list(self._kept))
            del self._kept[dropped]
            dropped.unlink()
            self._room = min(self._room, len(self._kept) + 1)
        if _size(self._folder.parent) + size > TOTAL_BYTES:
            raise OSError(f"the recordings have reached their limit of {TOTAL_BYTES >> 20} MiB")
        file = self._folder / f"{uuid.uuid4().hex}.npz"
        with _publishing(file) as stream:
            # By position, since an input may be called anything, "file" included.
            np.savez(stream, *arrays, names=np.array(list(feed), str))
        self._kept[file] = size

    def _array(self, name: str, value: Any) -> Any:
        kind, _, element = self._types[name].rstrip(")").partition("(")
        if kind != "tensor":
            raise TypeError(f"the input {name} is not a tensor")
        value = value.numpy() if hasattr(value, "numpy") else value
        return np.asarray(value, _ONNX_TO_NUMPY.get(element, element))


# By folder, so that a program that opens a model again and again still fills one reservoir.
_recorders: dict[Path, Recorder] = {}


def start(request: Request, session: InferenceSession) -> Recorder | None:
    """None unless this process runs under `exec --tune`."""
    root = os.environ.get(FOLDER_VARIABLE)
    if not root:
        return None
    # Weights from memory thus travel as a model from bytes does, and the plan is for that model.
    settled = request.settled(session)
    model, options = settled.model, settled.options.plain()
    description = {
        "version": FORMAT_VERSION,
        "path": model if isinstance(model, str) else None,
        "properties": options.properties,
        "calls": options.calls,
        "providers": [name for name, _ in request.fallback()],
    }
    text = json.dumps(description, sort_keys=True).encode()
    digest = hashlib.sha256(model if isinstance(model, bytes) else model.encode(errors="replace"))
    folder = Path(root, f"{digest.hexdigest()[:16]}-{hashlib.sha256(text).hexdigest()[:16]}")
    try:
        if not (folder / "session.json").exists():
            folder.mkdir(exist_ok=True)
            if isinstance(model, bytes):
                _exec_models.send(folder.parent, digest.hexdigest()[:16], model)
            with _publishing(folder / "session.json") as stream:
                stream.write(text)
    except OSError as error:
        _log.warning("cannot record the inputs of %s: %s", request.name(), error)
        return None
    inputs = [*session.get_inputs(), *session.get_overridable_initializers()]
    return _recorders.setdefault(folder, Recorder(folder, {arg.name: arg.type for arg in inputs}))
