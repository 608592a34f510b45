"""Running a program so that the launcher makes no difference to its signals and exit status."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NoReturn

_PREFIX = "ortwise-inputs-"
_FORWARDED = [
    getattr(signal, name)
    for name in ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")
    if hasattr(signal, name)
]


class Terminated(BaseException):
    """The launcher was told to end, by the signal `args[0]`."""


def _terminal_reaches_child() -> bool:
    """Then Ctrl-C has gone to the child too, which must not get it twice."""
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _heeded() -> list[int]:
    # One that is ignored, as under nohup, stays so for the child too.
    return [number for number in _FORWARDED if signal.getsignal(number) != signal.SIG_IGN]


def run(command: list[str], environment: Mapping[str, str]) -> tuple[int, bool]:
    """Gives the status, negative for a signal, and whether the launcher was told to end too."""
    received: list[int] = []
    child = None

    def forward(number: int, _frame: object) -> None:
        received.append(number)
        from_keyboard = signal.Signals(number).name in ("SIGINT", "SIGQUIT")
        if child is not None and not (from_keyboard and _terminal_reaches_child()):
            child.send_signal(number)

    def end(number: int, _frame: object) -> None:
        raise Terminated(number)

    for number in _heeded():
        signal.signal(number, forward)
    # Descriptors that the launcher was given, such as a listening socket, are the program's.
    child = subprocess.Popen(command, env=environment, close_fds=False)
    for number in list(received):
        child.send_signal(number)
    status = child.wait()
    for number in _heeded():
        signal.signal(number, signal.default_int_handler if number == signal.SIGINT else end)
    return status, signal.SIGTERM in received or -status in set(received) - {signal.SIGINT}


def exit_like(status: int) -> NoReturn:
    """Ends by the same signal, if one ended the program."""
    if status < 0 and sys.platform != "win32":
        import resource

        # The program's core file is the one that is wanted.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status)


def become(command: list[str], environment: Mapping[str, str]) -> NoReturn:
    if sys.platform == "win32":
        exit_like(run(command, environment)[0])
    os.execve(command[0], command, environment)


@contextlib.contextmanager
def _in_use(folder: Path) -> Iterator[None]:
    """Raises OSError if a live launcher has the folder."""
    if sys.platform == "win32":
        # A file that is open cannot be deleted.
        (folder / "lock").unlink(missing_ok=True)
        with (folder / "lock").open("w"):
            yield
    else:
        import fcntl

        with (folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            status = folder.lstat()
            ours = sys.platform == "win32" or status.st_uid == os.getuid()
            # A new one may be waiting for its lock.
            if ours and not folder.is_symlink() and time.time() - status.st_mtime > 60:
                with _in_use(folder):
                    pass
                shutil.rmtree(folder)


@contextlib.contextmanager
def private_folder() -> Iterator[Path]:
    """Only the user can read it. If the launcher is killed, a later one removes it."""
    _remove_abandoned()
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        _in_use(Path(folder)),
    ):
        yield Path(folder)
