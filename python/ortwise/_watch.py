"""Records what a program sets on onnxruntime's options, most of which cannot be read back.

It starts with `import ortwise`. An object that is older has no record, and may hold anything.
"""

import contextlib
import functools
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Generic, TypeVar

import numpy as np

from . import _native
from ._error import ORT_MODULE
from ._import_hook import when_imported

T = TypeVar("T")
Call = tuple[str, tuple[Any, ...]]

# The lowest log_severity_level that asks for no more than warnings.
_WARNINGS = 2

seeded = False


class Records(Generic[T]):
    """By identity, since a subclass may not be hashable. Each goes when its object does."""

    def __init__(self) -> None:
        self._records: dict[int, tuple[T, object]] = {}

    def get(self, owner: object) -> T | None:
        found = self._records.get(id(owner))
        return None if found is None else found[0]

    def set(self, owner: object, record: T) -> None:
        records, key = self._records, id(owner)
        records[key] = record, weakref.ref(owner, lambda _: records.pop(key, None))


class Cancellation:
    """What `set_load_cancellation_flag` sets, often while another thread opens a session."""

    def __init__(self) -> None:
        self._requested = False
        self._loads: set[_native.Options] = set()

    def set(self, requested: bool) -> None:
        self._requested = requested
        if requested:
            for load in self._loads.copy():
                load.stop()

    @contextlib.contextmanager
    def covering(self, load: _native.Options) -> Iterator[None]:
        self._loads.add(load)
        try:
            if self._requested:
                load.stop()
            yield
        finally:
            self._loads.discard(load)


@dataclass
class SessionRecord:
    calls: list[Call] = field(default_factory=list)
    cancellation: Cancellation = field(default_factory=Cancellation)


@dataclass
class RunRecord:
    # Has the same entries and `terminate` at all times.
    twin: _native.RunOptions = field(default_factory=_native.RunOptions)
    adapters: list[object] = field(default_factory=list)
    # What only onnxruntime can honour, by the name that it was set through.
    obstacles: dict[str, str] = field(default_factory=dict)


session_options: Records[SessionRecord] = Records()
run_options: Records[RunRecord] = Records()
# The parameters of each LoraAdapter, or None if numpy cannot hold them.
adapters: Records[dict[str, Any] | None] = Records()


def is_verbose(log_severity_level: int) -> bool:
    return 0 <= log_severity_level < _WARNINGS


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else bytes(value).decode(errors="surrogateescape")


def _settled(name: str, values: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments in plain types, and safe from what the program does to its lists later."""
    match name:
        case "add_session_config_entry":
            return tuple(map(_text, values))
        case "add_free_dimension_override_by_name" | "add_free_dimension_override_by_denotation":
            return _text(values[0]), int(values[1])
        case "add_initializer":
            return _text(values[0]), values[1]
        case "add_external_initializers" | "add_external_initializers_from_files_in_memory":
            return [*map(_text, values[0])], *map(list, values[1:])
        case "register_custom_ops_library":
            # A bare name is for the loader to find. A path must survive a change of folder.
            file = _text(values[0])
            return (os.path.abspath(file) if os.path.dirname(file) else file,)
    return values


def _session_options_changed(options: object, name: str, values: tuple[Any, ...]) -> None:
    if (record := session_options.get(options)) is None:
        return
    if name == "set_load_cancellation_flag":
        record.cancellation.set(bool(values[0]))
    else:
        record.calls.append((name, _settled(name, values)))


def _run_options_changed(options: object, name: str, values: tuple[Any, ...]) -> None:
    if (record := run_options.get(options)) is None:
        return
    match name:
        case "terminate":
            record.twin.terminate = bool(values[0])
        case "add_run_config_entry":
            record.twin._entries = {**record.twin._entries, _text(values[0]): _text(values[1])}
        case "add_active_adapter":
            record.adapters.append(values[0])
        case "logid" | "log_verbosity_level":
            pass
        case "log_severity_level" if not is_verbose(int(values[0])):
            record.obstacles.pop(name, None)
        case "only_execute_path_to_fetches" | "training_mode" if not values[0]:
            record.obstacles.pop(name, None)
        case _:
            record.obstacles[name] = f"RunOptions.{name} is set"


def _adapter_changed(adapter: object, name: str, values: tuple[Any, ...]) -> None:
    adapters.set(adapter, None)
    # Read at once, as the file may be gone by the first run. Whatever goes wrong here, the program
    # must not notice: the adapter is then left to onnxruntime.
    with contextlib.suppress(Exception):
        if name == "Load":
            contents = sys.modules[ORT_MODULE].AdapterFormat.read_adapter(values[0])
            parameters = contents.parameters.items()
            adapters.set(adapter, {key: np.array(value.numpy()) for key, value in parameters})


Listener = Callable[[object, str, tuple[Any, ...]], None]


def _telling(listener: Listener, name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def method(self: object, *arguments: Any, **keywords: Any) -> Any:
        result = original(self, *arguments, **keywords)
        listener(self, name, (*arguments, *keywords.values()))
        return result

    return method


def _watch_class(
    kind: Any, records: Records[T], new: Callable[[], T], listener: Listener, *, properties: bool
) -> None:
    """All that may change an instance, so that the setters of later releases are noticed too."""

    def made(instance: object, name: str, values: tuple[Any, ...]) -> None:
        if records.get(instance) is None:
            records.set(instance, new())

    for name, member in list(vars(kind).items()):
        if isinstance(member, property):
            if properties and member.fset is not None:
                setter = _telling(listener, name, member.fset)
                setattr(kind, name, property(member.fget, setter, doc=member.__doc__))
        elif not name.startswith(("_", "get_", "has_")) and callable(member):
            setattr(kind, name, _telling(listener, name, getattr(kind, name)))
    # Last, so that an instance which another thread makes meanwhile has no incomplete record.
    kind.__init__ = _telling(made, "__init__", kind.__init__)


def _watch_seed(native: Any) -> None:
    original = native.set_seed

    @functools.wraps(original)
    def set_seed(value: int) -> None:
        global seeded
        original(value)
        seeded = True

    native.set_seed = set_seed
    package: Any = sys.modules.get("onnxruntime")
    if package is not None and vars(package).get("set_seed") is original:
        package.set_seed = set_seed


def _watch(native: ModuleType) -> None:
    watched: list[tuple[str, Records[Any], Callable[[], Any], Listener]] = [
        ("SessionOptions", session_options, SessionRecord, _session_options_changed),
        ("RunOptions", run_options, RunRecord, _run_options_changed),
        ("LoraAdapter", adapters, dict, _adapter_changed),
    ]
    for name, records, new, listener in watched:
        if isinstance(kind := vars(native).get(name), type):
            # A session reads its options' properties once, which each run has no time for.
            _watch_class(kind, records, new, listener, properties=name == "RunOptions")
    if "set_seed" in vars(native):
        _watch_seed(native)


def start() -> None:
    # The classes' own module, as the package may be half imported when ortwise is.
    when_imported(ORT_MODULE, _watch)
