"""The changes to onnxruntime.IOBinding. One for a session that ortwise serves holds one of ours."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ._binding import IOBinding
from ._patch_edits import Edits, Function
from ._session import InferenceSession

_KEY = "_ortwise"


def ours_in(binding: Any) -> IOBinding | None:
    return binding if isinstance(binding, IOBinding) else getattr(binding, _KEY, None)


def _passing_on(name: str, original: Function) -> Function:
    def method(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if (ours := vars(self).get(_KEY)) is None:
            return original(self, *arguments, **keywords)
        return getattr(ours, name)(*arguments, **keywords)

    return method


def wrap(kind: Any, serving: Callable[[Any], InferenceSession | None], edits: Edits) -> None:
    """`serving` gives the session of ours that can bind for the program's, if there is one."""
    original = kind.__init__

    @functools.wraps(original)
    def construct(self: Any, session: Any) -> None:
        if serving(session) is None:
            original(self, session)
            return
        # The session may change its providers, or be left to onnxruntime, while this lives.
        vars(self)[_KEY] = ours = IOBinding._following(lambda: serving(session))
        # Hugging Face's helpers read this.
        self._iobinding = SimpleNamespace(get_outputs=ours.get_outputs_as_ortvaluevector)

    edits.set(kind, "__init__", construct)
    for name, method in list(vars(kind).items()):
        if not name.startswith("_") and callable(method):
            edits.set(kind, name, functools.wraps(method)(_passing_on(name, method)))
