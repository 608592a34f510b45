"""One of onnxruntime's SessionOptions as data, and whether ortwise can honour it."""

import os
from dataclasses import dataclass, field
from typing import Any

from . import _watch
from ._watch import Call, Cancellation

_PROPERTIES = {
    "enable_cpu_mem_arena",
    "enable_mem_pattern",
    "execution_mode",
    "graph_optimization_level",
    "inter_op_num_threads",
    "intra_op_num_threads",
}
# These change neither the answers nor the speed.
_LABELS = {"log_severity_level", "log_verbosity_level", "logid", "profile_file_prefix"}
_DIMENSIONS = {"add_free_dimension_override_by_denotation", "add_free_dimension_override_by_name"}
_SETTERS = {
    *_DIMENSIONS,
    "add_external_initializers",
    "add_external_initializers_from_files_in_memory",
    "add_initializer",
    "add_session_config_entry",
    "register_custom_ops_library",
}
# These share the state of the imported onnxruntime, and ortwise loads a copy of its own.
_SHARING_ENTRIES = ("ep.share_", "ep.stop_share_", "session.use_env_allocators")
_LAYOUT_LEVEL = 3


@dataclass(frozen=True)
class Snapshot:
    """A SessionOptions as it was when a session was made. Programs change and reuse them."""

    # Those that differ from the defaults.
    properties: dict[str, Any]
    # None if the object was not watched.
    calls: list[Call] | None
    cancellation: Cancellation = field(default_factory=Cancellation)

    @classmethod
    def of(cls, options: Any) -> "Snapshot":
        if options is None:
            return cls({}, [])
        if not hasattr(options, "get_session_config_entry"):
            came = type(options).__name__
            raise TypeError(f"sess_options takes SessionOptions, and a {came} came")
        defaults = _defaults(type(options))
        properties = {name: getattr(options, name) for name in defaults}
        changed = {name: value for name, value in properties.items() if value != defaults[name]}
        record = _watch.session_options.get(options)
        if record is None:
            return cls(changed, None)
        return cls(changed, list(record.calls), record.cancellation)

    def obstacle(self) -> str | None:
        """Why ortwise cannot open a session like this, if it cannot."""
        if self.calls is None:
            return (
                "its SessionOptions were made before ortwise was imported, or by onnxruntime "
                "itself, and cannot be read back in full"
            )
        for name in sorted(self.properties.keys() - _PROPERTIES - _LABELS):
            return f"SessionOptions.{name} is set"
        if _watch.is_verbose(self.properties.get("log_severity_level", -1)):
            return "SessionOptions.log_severity_level asks for onnxruntime's own log"
        if int(self.properties.get("graph_optimization_level", 0)) == _LAYOUT_LEVEL:
            return "SessionOptions.graph_optimization_level is ORT_ENABLE_LAYOUT"
        for name, arguments in self.calls:
            if name not in _SETTERS:
                return f"SessionOptions.{name}() was called"
            if name in _DIMENSIONS and (not arguments[0] or arguments[1] < 1):
                return f"SessionOptions.{name}() was called with {arguments}"
            if name == "register_custom_ops_library" and not os.path.dirname(arguments[0]):
                return f"the custom-op library {arguments[0]} is for the system's loader to find"
        return self.entry_among(_SHARING_ENTRIES)

    def entry_among(self, prefixes: tuple[str, ...]) -> str | None:
        """Names a config entry with one of these beginnings, unless all such are switched off."""
        calls = self.calls or []
        entries = {
            given[0]: given[1] for name, given in calls if name == "add_session_config_entry"
        }
        found = (key for key, value in entries.items() if key.startswith(prefixes) and value != "0")
        return next((f"the config entry {key} is set" for key in found), None)

    def replay(self, options: Any) -> Any:
        """Repeats it on a new SessionOptions, which may be onnxruntime's or ortwise's."""
        for name, value in self.properties.items():
            # Each has enumerations of its own.
            setattr(options, name, type(getattr(options, name))(value))
        for name, arguments in self.calls or []:
            getattr(options, name)(*arguments)
        return options


def _defaults(kind: type) -> dict[str, Any]:
    # A subclass's constructor may set some of them.
    base = next(parent for parent in reversed(kind.__mro__) if hasattr(parent, "logid"))
    fresh = base()
    return {name: getattr(fresh, name) for name, v in vars(base).items() if isinstance(v, property)}
