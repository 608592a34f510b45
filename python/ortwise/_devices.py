"""Looks at this machine."""

import json

from . import _native
from ._host import Host
from ._long_call import long_call
from ._options import native_options
from ._record import read


def devices() -> Host:
    """This machine's CPU budget, accelerators and providers."""
    native = native_options({})
    return read(Host, json.loads(long_call(lambda: _native.this_machine(native), native)))
