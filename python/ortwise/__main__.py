"""`python -m ortwise`: the `ortwise` command."""

import sys
from typing import NoReturn

from . import _command, _exec


def main() -> NoReturn:
    words = sys.argv[1:]
    if words[:1] == ["exec"]:
        _exec.main(words[1:])
    _command.run(words, _command.environment())


if __name__ == "__main__":
    main()
