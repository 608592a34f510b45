"""`make test-wheel-from-git` names this file; it compiles too much for every run of the tests."""

from installing import as_in_the_main_build, expect_it_works, install
from support import ROOT


def test_pip_installs_the_last_commit(tmp_path):
    # Older pips refuse "NAME[extra] @ git+file:///...".
    sources = [f"git+{ROOT.as_uri()}", "onnxruntime"]
    expect_it_works(install(tmp_path / "venv", *as_in_the_main_build(), *sources))
