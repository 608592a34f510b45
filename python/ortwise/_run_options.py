"""Options for one run: ours, and a bridge for onnxruntime's."""

from typing import Any

from . import _native, _watch
from ._error import error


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


def obstacle_in(options: Any) -> str | None:
    """Why only onnxruntime can make a run with these options, if that is so."""
    record = _watch.run_options.get(options)
    if record is None:
        if isinstance(options, _native.RunOptions):
            return None
        if not hasattr(options, "get_run_config_entry"):
            raise TypeError(f"run_options takes RunOptions, and a {type(options).__name__} came")
        return "its RunOptions were made before ortwise was imported, and cannot be read back"
    for reason in record.obstacles.values():
        return reason
    for adapter in record.adapters:
        if _watch.adapters.get(adapter) is None:
            return "a LoRA adapter is older than ortwise's import, or has a type that numpy lacks"
    return None


def run_with_foreign(session: Any, output_names: Any, input_feed: Any, theirs: Any) -> Any:
    reason = obstacle_in(theirs)
    record = _watch.run_options.get(theirs)
    if reason or record is None:
        return session._stand_in(reason).run(output_names, input_feed, theirs)
    # An adapter's parameters are inputs. In onnxruntime they outrank the feed and later adapters.
    for adapter in reversed(record.adapters):
        input_feed = {**input_feed, **(_watch.adapters.get(adapter) or {})}
    return _native.run(session, output_names, input_feed, record.twin)
