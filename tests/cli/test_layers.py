import subprocess
import sys

import pytest
from support import ROOT


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("src/session/a.cpp", '#include "base/a.hpp"', None),
        ("src/base/a.cpp", '#include "session/a.hpp"', "base/ may not include session/"),
        ("src/vocoder/a.cpp", '#include "base/a.hpp"', "vocoder/ may not include base/"),
        ("src/c/a.cpp", '#include "base/a.hpp"', "c/ may not include base/"),
        ("include/ortwise/a.h", "#include <vector>", "neither a public nor a standard"),
        ("src/new/a.cpp", "", "not in src/layers.txt"),
        ("src/session/a.cpp", "// Only for CUDA.", "may not name the provider cuda"),
        ("include/ortwise/a.hpp", "#include <fmt/core.h>", "neither a public nor a standard"),
    ],
)
def test_the_layer_check(tmp_path, name, text, complaint):
    layers = (ROOT / "src/layers.txt").read_text()
    files = {"src/layers.txt": layers, "src/providers/catalogue/cuda.cpp": "", name: text}
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content)
    command = [sys.executable, ROOT / "scripts/check_layers.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == (complaint is not None)
    assert (complaint or "in order") in done.stdout
