"""Typed, read-only views of the JSON that the library writes."""

import copy
import dataclasses
import types
import typing
from typing import Any, TypeVar

R = TypeVar("R", bound="Record")

_hints: dict[type, dict[str, Any]] = {}


@dataclasses.dataclass(frozen=True)
class Record:
    _json: dict[str, Any] = dataclasses.field(
        default_factory=dict, repr=False, compare=False, kw_only=True
    )

    def to_dict(self) -> dict[str, Any]:
        """All that the command's --json gives, which may be more than the attributes."""
        return copy.deepcopy(self._json)


def read(kind: type[R], json: dict[str, Any], **more: Any) -> R:
    if kind not in _hints:
        _hints[kind] = typing.get_type_hints(kind)
    fields = {name: _read(hint, json[name]) for name, hint in _hints[kind].items() if name in json}
    return kind(**{**fields, **more}, _json=json)


def _read(hint: Any, value: Any) -> Any:
    origin = typing.get_origin(hint)
    if value is None:
        return None
    if origin in (types.UnionType, typing.Union):
        return _read(typing.get_args(hint)[0], value)
    if origin is list:
        return [_read(typing.get_args(hint)[0], item) for item in value]
    if origin is None and issubclass(hint, Record):
        return read(hint, value)
    return copy.deepcopy(value)
