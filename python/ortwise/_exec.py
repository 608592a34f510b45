"""`python -m ortwise exec`: runs a Python program, and its children, under `patch()`."""

import argparse
import math
import os
import re
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _exec_models, _exec_process
from ._exec_child import KEEP_CPU_VARIABLE
from ._exec_record import FOLDER_VARIABLE
from ._exec_tune import say, tune_recordings

_DEFAULT_BUDGET = 60


def _positive(text: str) -> float:
    try:
        if 0 < (number := float(text)) < math.inf:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _isolating_flag(program: list[str]) -> str | None:
    """Python's own flag that would keep our sitecustomize from running."""
    words = iter(program)
    for word in words:
        # Switches may be joined, and the last may be one that takes a value.
        flags = re.fullmatch(r"-([^-cmWX]*)([cmWX]?)(.*)", word, re.DOTALL)
        if flags is None:
            break
        if isolating := re.search("[EIS]", flags[1]):
            return f"-{isolating[0]}"
        if flags[2] in ("c", "m") or word in ("-", "--"):
            break
        if flags[2] and not flags[3]:
            next(words, None)
    return None


def _parse(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Gives our flags, and what is for Python."""
    parser = argparse.ArgumentParser(
        prog="python -m ortwise exec",
        usage="%(prog)s [options] (SCRIPT | -m MODULE | -c CODE) [ARGUMENT...]",
        description="Runs a Python program so that its onnxruntime sessions go through ortwise.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--keep-cpu", action="store_true", help="take a CPU-only provider list at its word")
    add("--tune", action="store_true", help="record inputs, then leave plans for the next start")
    add("--budget", type=_positive, metavar="SECONDS", help="for tuning each model; 60 by default")
    add("--tolerance", type=_positive, metavar="E", help="the relative error that a plan may have")
    ours = 0
    while ours < len(words) and words[ours].startswith(("--", "-h")) and words[ours] != "--":
        ours += 2 if words[ours] in ("--budget", "--tolerance") else 1
    flags = parser.parse_args(words[:ours])
    program = words[ours + 1 :] if words[ours : ours + 1] == ["--"] else words[ours:]
    if not program:
        parser.error("name a script, or a module after -m")
    if flag := _isolating_flag(program):
        parser.error(f"Python cannot be patched under {flag}; leave it out")
    if not flags.tune and (flags.budget or flags.tolerance):
        parser.error("--budget and --tolerance need --tune")
    return flags, program


def main(words: list[str]) -> NoReturn:
    flags, program = _parse(words)
    command = [sys.executable, *program]
    paths = [os.fspath(Path(__file__).parent / "_exec_site"), os.environ.get("PYTHONPATH")]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        KEEP_CPU_VARIABLE: str(int(flags.keep_cpu)),
    }
    if not flags.tune:
        _exec_process.become(command, environment)
    try:
        with _exec_process.private_folder() as folder, _exec_models.receiving(folder) as models:
            environment[FOLDER_VARIABLE] = os.fspath(folder)
            status, must_end = _exec_process.run(command, environment)
            if not must_end:
                tune_recordings(folder, models, flags.budget or _DEFAULT_BUDGET, flags.tolerance)
    except KeyboardInterrupt:
        say("tuning was interrupted; the plans that were finished are kept")
        status = -signal.SIGINT
    except _exec_process.Terminated as ending:
        status = -ending.args[0]
    _exec_process.exit_like(status)
