"""Options for one run: ours, and a bridge for onnxruntime's."""

import contextlib
import os
import threading
import time
import weakref
from typing import Any

from . import _native
from ._error import error

# onnxruntime's options give an entry back only to somebody who knows its key.
_KNOWN_ENTRIES = ["memory.enable_memory_arena_shrinkage", "disable_synchronize_execution_providers"]


class RunOptions(_native.RunOptions):
    """Set `terminate`, from any thread, to end the runs that use these options.

    `timeout` is the seconds that each run may take.
    """

    # Accepted as onnxruntime accepts them. The log follows `logging`, and every output is computed.
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    only_execute_path_to_fetches = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries = {**self._entries, key: value}

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise error("usage", f"there is no entry '{key}'", "it was not added", "add it first")
        return self._entries[key]


class _Mirror:
    """Copies `terminate` from onnxruntime's options to ours, as they tell nobody of a change."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.runs: dict[int, tuple[RunOptions, Any]] = {}
        self._lock = threading.Lock()
        self._looking = False

    def add(self, ours: RunOptions, theirs: Any) -> None:
        with self._lock:
            self.runs[threading.get_ident()] = ours, theirs
            if not self._looking:
                thread = threading.Thread(target=self._look, name="ortwise-terminate", daemon=True)
                # While the interpreter exits, no thread can start. The run goes on without it.
                with contextlib.suppress(RuntimeError):
                    thread.start()
                    self._looking = True

    def _look(self) -> None:
        while True:
            time.sleep(0.025)
            with self._lock:
                runs = self.runs.copy()
                self._looking = bool(runs)
            if not runs:
                return
            for ours, theirs in runs.values():
                if theirs.terminate:
                    ours.terminate = True


_mirror = _Mirror()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_mirror.reset)


# To ask for an entry that is not there costs as much as twenty small runs, so it is done once.
_twins: "weakref.WeakKeyDictionary[Any, RunOptions]" = weakref.WeakKeyDictionary()


def twin_of(theirs: Any) -> RunOptions:
    if not hasattr(theirs, "get_run_config_entry"):
        raise TypeError(f"run_options takes RunOptions, and a {type(theirs).__name__} came")
    ours = _twins.get(theirs)
    if ours is None:
        ours = RunOptions()
        for key in _KNOWN_ENTRIES:
            with contextlib.suppress(RuntimeError):
                ours.add_run_config_entry(key, theirs.get_run_config_entry(key))
        _twins[theirs] = ours
    return ours


def run_with_foreign(session: Any, output_names: Any, input_feed: Any, theirs: Any) -> list[Any]:
    ours = twin_of(theirs)
    ours.terminate = theirs.terminate
    try:
        _mirror.add(ours, theirs)
        return _native.run(session, output_names, input_feed, ours)
    finally:
        _mirror.runs.pop(threading.get_ident(), None)
