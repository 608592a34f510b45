"""`python -m ortwise exec`: the command's `exec`, where the program may also be Python's."""

import os
import re
import shutil
import sys
from typing import NoReturn

from . import _command

_FLAGS_WITH_VALUES = ("--budget", "--tolerance")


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


def _is_for_python(word: str, follows_mark: bool) -> bool:
    if word.startswith("-") or word.endswith(".py") or not shutil.which(word):
        return True
    if follows_mark or not os.path.isfile(word):
        return False
    with open(word, "rb") as file:
        return file.read(2) == b"#!"


def main(words: list[str]) -> NoReturn:
    ours = 0
    while ours < len(words) and words[ours].startswith(("--", "-h")) and words[ours] != "--":
        ours += 2 if words[ours] in _FLAGS_WITH_VALUES else 1
    has_mark = words[ours : ours + 1] == ["--"]
    program = words[ours + has_mark :]
    if program and _is_for_python(program[0], has_mark):
        if flag := _isolating_flag(program):
            print(f"error: Python cannot be patched under {flag}; leave it out", file=sys.stderr)
            sys.exit(2)
        program.insert(0, sys.executable)
    _command.run(["exec", *words[:ours], *(["--", *program] if program else [])], os.environ)
