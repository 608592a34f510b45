"""Looks at this machine."""

import json
import os

from . import _native
from ._host import Host
from ._long_call import long_call
from ._options import native_options
from ._record import read


def devices(host_file: str | os.PathLike[str] | None = None) -> Host:
    """This machine's CPU budget, accelerators and providers, or those in a host file."""
    if host_file is not None:
        return Host.from_file(host_file)
    native = native_options({})
    return read(Host, json.loads(long_call(lambda: _native.this_machine(native), native)))
