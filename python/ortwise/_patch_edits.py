"""Changes to other people's classes and modules, which can be taken back."""

from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]

_ABSENT = object()


class Edits:
    def __init__(self) -> None:
        self._made: list[tuple[object, str, object]] = []

    def __bool__(self) -> bool:
        return bool(self._made)

    def set(self, owner: object, name: str, value: object) -> None:
        self._made.append((owner, name, vars(owner).get(name, _ABSENT)))
        setattr(owner, name, value)

    def undo(self) -> None:
        while self._made:
            owner, name, original = self._made.pop()
            if original is not _ABSENT:
                setattr(owner, name, original)
            elif name in vars(owner):
                delattr(owner, name)
