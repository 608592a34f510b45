"""Patches every Python process under `ortwise exec`, which puts this folder on its path.

Nothing is loaded until onnxruntime is. So other processes pay nothing, and a program can still set
variables such as OMP_NUM_THREADS before numpy reads them.
"""

import os
import sys


class _PatchOnImport:
    """A finder that only adds to what the others find."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "onnxruntime":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, found), None)
        if spec is not None and spec.origin is not None:
            spec.loader = _Loader(spec.loader)
        return spec


class _Loader:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        try:
            _import_ortwise()
            from ortwise._exec_child import patched_import
        except ImportError as error:
            # A child may run in another environment.
            sys.stderr.write(f"ortwise: {sys.executable} runs unpatched: {error}\n")
            self._loader.exec_module(module)
        else:
            with patched_import(module):
                self._loader.exec_module(module)


def _import_ortwise() -> None:
    """The interpreter's own, or else the one that this file is part of, as under pipx."""
    import importlib.machinery
    import importlib.util

    if "ortwise" in sys.modules or importlib.util.find_spec("ortwise") is not None:
        return
    above = os.path.dirname(os.path.dirname(os.path.realpath(os.path.dirname(__file__))))
    spec = importlib.machinery.PathFinder.find_spec("ortwise", [above])
    if spec is None or spec.origin is None or spec.loader is None:
        raise ImportError("it has no ortwise; install the package there with pip")
    sys.modules["ortwise"] = package = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(package)
    except ImportError:
        del sys.modules["ortwise"]
        raise


def _run_hidden_sitecustomize() -> None:
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


# Importing typing would slow the start of every process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
sys.meta_path.insert(0, _PatchOnImport())
_run_hidden_sitecustomize()
