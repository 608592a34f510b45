import subprocess
import sys

import pytest
from support import ROOT


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("src/serve/a.cpp", '#include "support/base/a.hpp"', None),
        ("src/decide/tune/a.cpp", '#include "serve/a.hpp"', "tune/ may not include serve/"),
        ("src/support/base/a.cpp", '#include "support/os/a.hpp"', "may not include support/os/"),
        ("src/api/vocoder/a.cpp", '#include "model/a.hpp"', "vocoder/ may not include model/"),
        ("src/api/c/a.cpp", '#include "model/a.hpp"', "c/ may not include model/"),
        ("include/ortwise/a.h", "#include <vector>", "neither a public nor a standard"),
        ("src/new/a.cpp", "", "not in src/layers.txt"),
        ("src/serve/a.cpp", "// Only for CUDA.", "may not name the provider cuda"),
        ("include/ortwise/a.hpp", "#include <fmt/core.h>", "neither a public nor a standard"),
    ],
)
def test_the_layer_check(tmp_path, name, text, complaint):
    layers = (ROOT / "src/layers.txt").read_text()
    files = {"src/layers.txt": layers, name: text}
    files["src/machine/providers/catalogue/cuda.cpp"] = ""
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content)
    command = [sys.executable, ROOT / "scripts/check_layers.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == (complaint is not None)
    assert (complaint or "in order") in done.stdout
