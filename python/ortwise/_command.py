"""The `ortwise` command that the package holds."""

import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn


def path() -> Path:
    return Path(__file__).with_name("ortwise")


def environment() -> dict[str, str]:
    """Makes the command find this interpreter's wheels, whichever environment is activated."""
    variables = dict(os.environ)
    if sys.prefix != sys.base_prefix:
        variables["VIRTUAL_ENV"] = sys.prefix
    elif sys.executable:
        variables.pop("VIRTUAL_ENV", None)
        folders = [os.path.dirname(sys.executable), variables.get("PATH", os.defpath)]
        variables["PATH"] = os.pathsep.join(folders)
    return variables


def run(arguments: list[str], variables: Mapping[str, str]) -> NoReturn:
    """Replaces this process by the command."""
    sys.stdout.flush()
    sys.stderr.flush()
    # Python ignores these, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execve(path(), ["ortwise", *arguments], variables)
