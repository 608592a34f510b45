"""Says what a session would try."""

import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _native
from ._host import Host
from ._long_call import long_call
from ._model import ModelSource
from ._options import Options, model_and_options
from ._providers import ProviderOptions, Providers
from ._record import Record, read
from ._report import Skipped

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Step(Record):
    provider: str
    options: dict[str, str]
    reason: str
    threads: int
    #: The library that would serve; empty for another host.
    runtime: str


@dataclass(frozen=True)
class Explanation(Record):
    source: str
    chain: list[Step]
    skipped: list[Skipped]
    #: Why the model's plan is not used, if it has one.
    notes: list[str]


def explain(
    model: ModelSource,
    sess_options: Any = None,
    providers: Providers = None,
    provider_options: ProviderOptions = None,
    *,
    host: Host | str | os.PathLike[str] | None = None,
    **options: "Unpack[Options]",
) -> Explanation:
    """What InferenceSession would try with these arguments, here or on `host`. Runs nothing."""
    opened, native = model_and_options(model, options, sess_options, providers, provider_options)
    if host is not None and not isinstance(host, Host):
        host = Host.from_file(host)
    host_json = json.dumps(host.to_dict()) if host else ""
    answer = long_call(lambda: _native.explain(opened, native, host_json), native)
    return read(Explanation, json.loads(answer))
