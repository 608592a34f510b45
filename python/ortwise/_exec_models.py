"""Carries models that a program opened from bytes to the launcher of `exec --tune`.

Such a model may have been decrypted, so it goes from memory to memory, over a local socket in the
launcher's private folder.
"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

MOST_BYTES = 2 << 30


def _address(root: Path) -> str:
    return rf"\\.\pipe\{root.name}" if sys.platform == "win32" else str(root / "models")


def send(root: Path, name: str, model: bytes) -> None:
    """Returns once the launcher has it. Raises OSError."""
    # Few programs get here, and every patched one would pay for the import.
    from multiprocessing.connection import Client

    try:
        with Client(_address(root)) as launcher:
            launcher.send_bytes(name.encode())
            launcher.send_bytes(model)
            refusal = launcher.recv_bytes()
    except EOFError:
        raise OSError("the launcher has gone") from None
    if refusal:
        raise OSError(refusal.decode())


@contextlib.contextmanager
def receiving(root: Path) -> Iterator[dict[str, bytes]]:
    """Gives the models by name, which fill in as they are sent."""
    from multiprocessing.connection import Listener

    models: dict[str, bytes] = {}
    try:
        listener = Listener(_address(root), backlog=128)
    except OSError:
        # The folder's name is too long for a socket. A program that sends a model will warn.
        listener = None
    if listener is None:
        yield models
        return
    finished = threading.Event()

    def keep(name: str, model: bytes) -> str:
        if name not in models and sum(map(len, models.values())) + len(model) > MOST_BYTES:
            return f"the models in memory would pass the limit of {MOST_BYTES >> 20} MiB"
        models[name] = model
        return ""

    def serve() -> None:
        while not finished.is_set():
            # A program may be killed while it sends.
            with contextlib.suppress(EOFError, OSError), listener.accept() as program:
                name = program.recv_bytes().decode()
                program.send_bytes(keep(name, program.recv_bytes()).encode())

    with listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield models
        finally:
            finished.set()
