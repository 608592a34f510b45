"""Keeps the main thread responsive while the library opens, tunes or examines a model."""

import contextvars
import threading
from collections.abc import Callable
from typing import TypeVar

from . import _log, _native

T = TypeVar("T")


def long_call(work: Callable[[], T], options: _native.Options, grace: float | None = 0.5) -> T:
    """Gives `work()`. On Ctrl-C it stops `options`, waits `grace` seconds at most, and raises.

    Python runs signal handlers only on the main thread, between its own instructions. So the work
    goes to another thread, and this one waits and passes on the log.
    """
    _log.follow_level()
    results: list[T] = []
    failures: list[BaseException] = []
    done = threading.Event()
    # Taken by the work, or by a Ctrl-C that comes first and then has nothing to wait for.
    turn = threading.Lock()

    def attempt() -> None:
        try:
            if turn.acquire(blocking=False):
                results.append(work())
        except BaseException as failure:
            failures.append(failure)
        finally:
            done.set()

    try:
        if not _start_beside_main(attempt):
            attempt()
        while not done.wait(0.05):
            _native.flush_log()
    except BaseException:
        options.stop()
        if not turn.acquire(blocking=False):
            done.wait(grace)
        raise
    _native.flush_log()
    if failures:
        raise failures.pop()
    return results.pop()


def _start_beside_main(function: Callable[[], None]) -> bool:
    if threading.current_thread() is not threading.main_thread():
        return False
    # No daemon: exit must not pull ONNX Runtime away from under a load that is still going on.
    thread = threading.Thread(
        target=contextvars.copy_context().run, args=[function], name="ortwise", daemon=False
    )
    try:
        thread.start()
    except RuntimeError:
        # The interpreter is exiting, or there are no threads to be had.
        return False
    return True
