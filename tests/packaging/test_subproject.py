"""add_subdirectory and FetchContent."""

import json
import re
import tempfile
from pathlib import Path

import pytest
from applications import HERE, call, check_program, setting
from support import BUILD, ROOT

# Without a build type, nothing is optimised, which builds quicker.
SHARED = ["CMAKE_CXX_COMPILER", "ORTWISE_ORT_INCLUDE_DIR", "ORTWISE_WARNINGS_AS_ERRORS"]


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="build-", dir=BUILD.parent) as name:
        yield Path(name)


def configure(folder, *flags):
    flags += tuple(f"-D{key}={setting(key)}" for key in SHARED)
    flags += ("-DCMAKE_CXX_COMPILER_LAUNCHER=ccache", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    call("cmake", "-GNinja", "-S", HERE / "subproject", "-B", folder, *flags)


def test_add_subdirectory_runs_from_the_build_and_once_installed(folder, tmp_path):
    configure(folder)
    call("cmake", "--build", folder, "-j2", env={"CCACHE_BASEDIR": str(ROOT)})
    check_program(folder / "application", folder)
    call("cmake", "--install", folder, "--prefix", tmp_path)
    check_program(tmp_path / "bin/application", tmp_path)


def test_fetch_content_imposes_nothing(folder, tmp_path):
    configure(folder, "-DFETCH=ON")
    entries = json.loads((folder / "compile_commands.json").read_text())
    (own,) = [entry["command"] for entry in entries if entry["file"].endswith("main.cc")]
    assert (
        " -W" not in own
        and "--param" not in own
        and "ORTWISE" not in own
        and f"{ROOT}/src" not in own
    )
    targets = {re.search(r"CMakeFiles/([\w-]+)\.dir", entry["command"])[1] for entry in entries}
    layers = re.findall(r"^(?:\w+/)?(\w+) ", (ROOT / "src/layers.txt").read_text(), re.M)
    joined = re.search(r"set\(joined_layers ([^)]*)", (ROOT / "src/CMakeLists.txt").read_text())[1]
    parts = set(layers) - set(joined.split())
    assert targets == {"application", "ortwise-worker", *(f"ortwise_{name}" for name in parts)}
    assert "Total Tests: 0" in call("ctest", "--test-dir", folder, "--show-only")
    call("cmake", "--install", folder, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()
