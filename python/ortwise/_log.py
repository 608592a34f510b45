"""Passes the library's messages to the logger "ortwise"."""

import atexit
import logging
import os

from . import _native

logger = logging.getLogger("ortwise")

_LEVELS = {
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "off": logging.CRITICAL + 1,
}
_named_level = _LEVELS.get(os.environ.get("ORTWISE_LOG", "").strip().lower())


class _UnlessConfigured(logging.StreamHandler):  # type: ignore[type-arg]
    """Lets ORTWISE_LOG work in a program that has not set up logging, and keeps out of the rest."""

    def emit(self, record: logging.LogRecord) -> None:
        if logger.handlers == [self] and not logging.root.handlers:
            super().emit(record)


if _named_level is not None:
    logger.setLevel(_named_level)
    _handler = _UnlessConfigured()
    _handler.setFormatter(logging.Formatter("ortwise: %(message)s"))
    logger.addHandler(_handler)


def follow_level() -> None:
    """Spares the library the writing of messages that the logger would drop."""
    wanted = (name for name, level in _LEVELS.items() if logger.isEnabledFor(level))
    _native.set_log_level(next(wanted, "off"))


def emit(level: str, message: str) -> None:
    logger.log(_LEVELS[level], "%s", message)


atexit.register(_native.flush_log)
