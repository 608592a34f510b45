"""The accelerator that a job needs."""

import json
from dataclasses import dataclass, field

from . import _native
from ._host import Host


@dataclass(frozen=True, init=False, repr=False)
class Requirement:
    """Written like "gpu", "tpu:4" or "gpu:2,16GiB". An unusable device satisfies nothing."""

    #: Such as "gpu", "gpu-or-tpu" or "none".
    kind: str
    min_count: int
    min_memory_bytes: int
    _text: str = field(compare=False)

    def __init__(self, text: str = "none") -> None:
        names = ["_text", "kind", "min_count", "min_memory_bytes"]
        vars(self).update(zip(names, _native.parse_requirement(text), strict=True))

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Requirement({self._text!r})"

    def why_not(self, host: Host) -> str:
        """Why the host falls short; empty if it does not."""
        return _native.why_unmet(self._text, json.dumps(host.to_dict()))

    def satisfied_by(self, host: Host) -> bool:
        return not self.why_not(host)
