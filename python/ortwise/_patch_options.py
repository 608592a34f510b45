"""What a program has set on onnxruntime's options, most of which cannot be read back."""

import functools
import os
from dataclasses import dataclass
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from ._patch_edits import Edits, Function
from ._run_options import twin_of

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
_SETTERS = {
    "add_free_dimension_override_by_name",
    "add_session_config_entry",
    "register_custom_ops_library",
}
# These write files, forbid the CPU that ortwise compares with, or share onnxruntime's own state.
_FOREIGN_ENTRIES = (
    "ep.context_",
    "ep.share_",
    "session.disable_cpu_ep_fallback",
    "session.use_env_allocators",
)

Call = tuple[str, tuple[Any, ...]]

_calls: WeakKeyDictionary[Any, list[Call]] = WeakKeyDictionary()
_with_adapters: WeakSet[Any] = WeakSet()
_seeded = False


@dataclass(frozen=True)
class Snapshot:
    """A SessionOptions as it was when a session was made. Programs change and reuse them."""

    # Those that differ from the defaults.
    properties: dict[str, Any]
    # None if the object is older than the patch.
    calls: list[Call] | None

    @classmethod
    def of(cls, options: Any) -> "Snapshot":
        if options is None:
            return cls({}, [])
        kind = type(options)
        defaults = _defaults(kind)
        properties = {name: getattr(options, name) for name in defaults}
        changed = {name: value for name, value in properties.items() if value != defaults[name]}
        calls = _calls.get(options)
        return cls(changed, None if calls is None else list(calls))

    def obstacle(self) -> str | None:
        """Why ortwise cannot open a session like this, if it cannot."""
        if self.calls is None:
            return "its SessionOptions were made before patch(), and cannot be read back in full"
        for name in sorted(self.properties.keys() - _PROPERTIES - _LABELS):
            return f"SessionOptions.{name} is set"
        for name, arguments in self.calls:
            if name not in _SETTERS:
                return f"SessionOptions.{name}() was called"
            if name == "add_session_config_entry" and arguments[0].startswith(_FOREIGN_ENTRIES):
                return f"the config entry {arguments[0]} is set"
        return "onnxruntime.set_seed() was called" if _seeded else None

    def plain(self) -> "Snapshot":
        """What matters to ortwise, as numbers and text."""
        numbers = {
            name: value if isinstance(value, bool) else int(value)
            for name, value in self.properties.items()
            if name in _PROPERTIES
        }
        return Snapshot(numbers, self.calls)

    def replay(self, options: Any) -> Any:
        """Repeats it on a new SessionOptions, which may be onnxruntime's or ortwise's."""
        for name, value in self.properties.items():
            setattr(options, name, value)
        for name, arguments in self.calls or []:
            getattr(options, name)(*arguments)
        return options


def _defaults(kind: type) -> dict[str, Any]:
    # A subclass's constructor may set some of them.
    base = next(parent for parent in reversed(kind.__mro__) if hasattr(parent, "logid"))
    fresh = base()
    return {name: getattr(fresh, name) for name, v in vars(base).items() if isinstance(v, property)}


def has_adapters(run_options: object) -> bool:
    return run_options in _with_adapters


def _recording(name: str, original: Function) -> Function:
    @functools.wraps(original)
    def setter(self: Any, *arguments: Any, **keywords: Any) -> Any:
        result = original(self, *arguments, **keywords)
        if name == "__init__":
            _calls[self] = []
        elif self in _calls:
            values = (*arguments, *keywords.values())
            # A bare name is for the loader to find. A path must survive a change of folder.
            if name == "register_custom_ops_library" and os.path.dirname(values[0]):
                values = (os.path.abspath(values[0]),)
            _calls[self].append((name, values))
        return result

    return setter


def record_setters(onnxruntime: ModuleType, edits: Edits) -> None:
    options = onnxruntime.SessionOptions
    for name in list(vars(options)):
        changes = name == "__init__" or not name.startswith(("_", "get_", "has_"))
        if changes and callable(getattr(options, name)):
            edits.set(options, name, _recording(name, getattr(options, name)))

    set_seed = onnxruntime.set_seed
    add_entry = onnxruntime.RunOptions.add_run_config_entry
    add_adapter = getattr(onnxruntime.RunOptions, "add_active_adapter", None)

    def seed(value: int) -> None:
        global _seeded
        set_seed(value)
        _seeded = True

    def enter(self: Any, key: str, value: str) -> None:
        add_entry(self, key, value)
        twin_of(self).add_run_config_entry(key, value)

    edits.set(onnxruntime, "set_seed", seed)
    edits.set(onnxruntime.RunOptions, "add_run_config_entry", enter)
    if add_adapter is not None:

        def adapt(self: Any, adapter: Any) -> None:
            add_adapter(self, adapter)
            _with_adapters.add(self)

        edits.set(onnxruntime.RunOptions, "add_active_adapter", adapt)


def forget() -> None:
    """What is set from now on goes unseen, so the records can no longer be trusted."""
    _calls.clear()
