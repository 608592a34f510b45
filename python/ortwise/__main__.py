"""`python -m ortwise`: the `ortwise` command, and `exec` besides."""

import sys
from typing import NoReturn

from . import _command, _exec


def main() -> NoReturn:
    words = sys.argv[1:]
    if words[:1] == ["exec"]:
        _exec.main(words[1:])
    if words in (["-h"], ["--help"]):
        print("With Python, 'ortwise exec app.py' also runs an onnxruntime program, unedited.\n")
    _command.run(words)


if __name__ == "__main__":
    main()
