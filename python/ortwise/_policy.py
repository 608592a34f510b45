"""Policies written in Python."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ._host import Host
from ._providers import Provider, provider_list
from ._record import Record, read
from ._report import Skipped
from ._session_options import SessionOptions


@dataclass(frozen=True)
class ValueInfo(Record):
    name: str
    #: Such as "float32" or "sequence(map(int64,float32))".
    dtype: str
    #: None when even the rank is unknown.
    shape: list[int | str | None] | None


@dataclass(frozen=True)
class ModelInfo(Record):
    """What the model's file says."""

    #: "fp32", "fp16", "bf16" or "int8".
    precision: str
    static_shapes: bool
    opset: int
    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    #: Node counts by operator.
    operators: dict[str, int]
    metadata: dict[str, str]


@dataclass(frozen=True)
class Choice:
    """One thing to try: a provider, or a list of them for one session."""

    provider: Provider | list[Provider]
    reason: str = "the application's policy names it"
    sess_options: SessionOptions | None = None


#: Gives what to try, in order, and what it passes over. The CPU is added at the end.
Policy = Callable[[ModelInfo, Host], Iterable[Provider | Choice | Skipped]]


def native_policy(policy: str | Policy) -> str | Callable[[str, str], str]:
    if isinstance(policy, str):
        return policy

    def propose(model: str, host: str) -> str:
        items = policy(read(ModelInfo, json.loads(model)), read(Host, json.loads(host)))
        if isinstance(items, str) or not isinstance(items, Iterable):
            raise TypeError(f"a policy gives a list of providers, and {items!r} came")
        chain, skipped = [], []
        for item in items:
            if isinstance(item, Skipped):
                skipped.append({"provider": str(item.provider), "reason": str(item.reason)})
            else:
                chain.append(_choice_json(item if isinstance(item, Choice) else Choice(item)))
        return json.dumps({"chain": chain, "skipped": skipped})

    return propose


def _choice_json(choice: Choice) -> dict[str, object]:
    providers: Sequence[Provider]
    providers = choice.provider if isinstance(choice.provider, list) else [choice.provider]
    given = choice.sess_options
    return {
        "providers": provider_list(providers),
        "reason": str(choice.reason),
        "session": SessionOptions._copy_of(given)._settings() if given else None,
    }
