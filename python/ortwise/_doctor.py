"""Says why an accelerator is not usable."""

import json
import os
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from . import _native
from ._long_call import long_call
from ._model import ModelSource, open_model
from ._options import Options, native_options
from ._providers import Providers
from ._record import Record, read

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Finding(Record):
    #: "error", "warning" or "info".
    severity: str
    #: Stable, such as "library-missing".
    code: str
    summary: str
    evidence: list[str]
    remedy: str
    #: By token; empty when it concerns no one provider.
    provider: str


def doctor(
    model: ModelSource | None = None,
    *,
    providers: Providers = None,
    reduce_to: str | os.PathLike[str] | None = None,
    **options: "Unpack[Options]",
) -> list[Finding]:
    """The findings about this machine, worst first, and what each provider makes of `model`.

    The smallest model that shows each wrong answer is written under `reduce_to`, if given.
    """
    opened = None if model is None else open_model(model, None, options.get("cache_weights", False))
    native = native_options(options, opened, providers=providers)
    examine = (
        partial(_native.doctor, native)
        if opened is None
        else partial(_native.doctor_model, opened, native, reduce_to or "")
    )
    return [read(Finding, item) for item in json.loads(long_call(examine, native))["findings"]]
