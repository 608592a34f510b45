"""What runs where, what else was tried, and why it lost. Providers are named by token."""

import json
from dataclasses import dataclass, field
from typing import Any

from ._record import Record, read


@dataclass(frozen=True)
class Runtime(Record):
    path: str
    version: str
    found_by: str


@dataclass(frozen=True)
class Verification(Record):
    #: "reference" for the CPU, "verified" or "unverified".
    status: str
    #: The inputs that the answers were compared on: "generated" or "real".
    basis: str | None
    error: float | None
    note: str
    #: Real calls that were compared before they returned, and the kinds of call among them.
    calls: int = 0
    kinds: int = 0
    #: This session's calls that were compared afterwards, and that a guard sent to the CPU.
    sampled: int = 0
    guarded: int = 0


@dataclass(frozen=True)
class Attempt(Record):
    provider: str
    outcome: str
    reason: str
    remedy: str


@dataclass(frozen=True)
class Skipped(Record):
    provider: str
    reason: str


@dataclass(frozen=True)
class Report(Record):
    """Print it for the text that the command shows."""

    provider: str
    #: Who chose: "explicit", "fallback", "plan" or "policy".
    source: str
    options: dict[str, str]
    #: How the model was changed, as the `recipe` keyword takes it.
    recipe: dict[str, Any]
    runtime: Runtime
    threads: int
    verification: Verification
    attempts: list[Attempt]
    skipped: list[Skipped]
    #: Nodes by provider.
    placement: dict[str, int]
    notes: list[str]
    warm_start: bool
    _text: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._text.rstrip()


def read_report(forms: tuple[str, str]) -> Report:
    return read(Report, json.loads(forms[0]), _text=forms[1])
