import os
import subprocess
import sys
import textwrap

import pytest
from support import BUILD, Ortwise, save_model

PACKAGE_FOLDER = BUILD / "python"
sys.path.insert(0, str(PACKAGE_FOLDER))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    for name in [*(name for name in os.environ if name.startswith("ORTWISE_")), "ORT_DYLIB_PATH"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ORTWISE_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def relu(tmp_path):
    return save_model(tmp_path / "relu.onnx", "g (float[n] x) => (float[n] y) { y = Relu(x) }")


@pytest.fixture
def endless(tmp_path):
    """Takes about a microsecond for each of its `turns`, in nodes between which it can stop."""
    graph = """g (int64 turns, float x) => (float y) {
        y = Loop(turns, , x) <body = b (int64 i, bool go, float a) => (bool on, float sum) {
            on = Identity(go)
            one = Constant<value = float {1}>()
            sum = Add(a, one)
        }>
    }"""
    return save_model(tmp_path / "endless.onnx", graph)


class Interpreter(Ortwise):
    """Runs scripts in a new Python, for tests of what belongs to a whole process."""

    def script(self, text, status=0):
        header = "import os, signal, sys, threading, time\nimport numpy as np\nimport ortwise\n"
        done = subprocess.run(
            [sys.executable, "-c", header + textwrap.dedent(text)],
            cwd=self.folder,
            env={**self.env, "PYTHONPATH": str(PACKAGE_FOLDER)},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
        return done


@pytest.fixture
def interpreter(tmp_path):
    return Interpreter(tmp_path)
