"""Makes programs that were written for onnxruntime use ortwise."""

import os
import threading

from . import _bridge, _patch_session
from ._patch_edits import Edits

_lock = threading.Lock()
# What decides how new sessions are opened, and what lets the open ones work.
_opening = Edits()
_serving = Edits()


def patch(*, keep_cpu: bool = False) -> None:
    """Makes each new `onnxruntime.InferenceSession` run through ortwise.

    The class is changed in place, so names that were imported earlier, subclasses and
    `isinstance` all work. What ortwise cannot reproduce is left to onnxruntime, and the reason is
    logged. Call it before onnxruntime is imported if you can: providers from other wheels can be
    used only then.

    A list of providers that names only the CPU means "no preference", unless `keep_cpu` is set.
    """
    _bridge.reserve()
    # Outside the lock, since under `ortwise exec` this import calls patch() too.
    import onnxruntime

    with _lock:
        if not _serving:
            _patch_session.wrap_methods(
                onnxruntime.InferenceSession, onnxruntime.IOBinding, _serving
            )
        _patch_session.keep_cpu = keep_cpu
        if not _opening:
            _patch_session.wrap_constructor(onnxruntime.InferenceSession, _opening)


def unpatch() -> None:
    """Undoes `patch()`. Sessions that are open go on running through ortwise."""
    with _lock:
        _opening.undo()
        if not _patch_session.any_served():
            _serving.undo()


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
