"""The command line itself: help, mistakes, and where text goes."""

import os
import pty
import subprocess

import pytest
from support import save_model

COMMANDS = ["run", "explain", "inspect", "bench", "providers", "runtimes"]


def test_help_and_version(ortwise):
    overview = ortwise("--help").stdout
    for command in COMMANDS:
        assert command in overview
        assert "--json" in ortwise(command, "--help").stdout
    assert "--json" not in ortwise("exec", "--help").stdout
    assert ortwise("--version").stdout.startswith("ortwise ")


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("", "the commands are run"),
        ("rnu m.onnx", "did you mean 'run'"),
        ("m.onnx", "ortwise run m.onnx"),
        ("run", "MODEL"),
        ("run n.onnx", "did you mean 'm.onnx'"),
        ("run m.onnx other.onnx", "'other.onnx'"),
        ("run m.onnx --provder cpu", "did you mean '--provider'"),
        ("run --provder=cpu m.onnx", "did you mean '--provider'"),
        ("run --provder cpu m.onnx", "did you mean '--provider'"),
        ("run m.onnx --policy defualt", "did you mean 'default'"),
        ("run m.onnx --policy default --policy platform", "--policy"),
        ("run m.onnx --threads", "--threads"),
        ("run m.onnx --provider", "--provider"),
        ("run m.onnx --output", "--output"),
        ("run m.onnx --threads two", "'two'"),
        ("run m.onnx --threads -1", "from 0 to"),
        ("run m.onnx --tolerance nan", "'nan'"),
        ("run m.onnx --tolerance 0,01", "'0,01'"),
        ("run m.onnx --shape 1x2", "NAME=1x3"),
        ("run m.onnx --shape x=1xx2", "missing"),
        ("run m.onnx --shape x=-1", "'-1' is not a size"),
        ("run m.onnx --option cuda", "PROVIDER.KEY=VALUE"),
        ("run m.onnx --option cdua.device_id=0", "did you mean 'cuda'"),
        ("run m.onnx --option cuda.device_id=one", "one"),
        ("run m.onnx --session-option spining=never", "did you mean 'spinning'"),
        ("run m.onnx --config absent.json", "absent.json"),
        ("explain m.onnx --host absent.json", "absent.json"),
        ("bench m.onnx --callers 0", "from 1 to"),
        ("providers cdua", "did you mean 'cuda'"),
        ("runtimes instal cpu", "did you mean 'install'"),
        ("runtimes add", "PATH"),
    ],
)
def test_a_mistake_exits_2_with_a_hint_as_text_and_as_json(ortwise, words, hint):
    save_model(ortwise.folder / "m.onnx", "g (float[2] x) => (float[2] y) { y = Neg(x) }")
    done = ortwise(*words.split(), status=2)
    assert done.stdout == "" and hint in done.stderr
    assert all(part in done.stderr for part in ("error: ", "cause: ", "remedy: "))
    error = ortwise.error(*words.split(), status=2)
    assert hint in error["message"] + error["remedy"]


def test_json_may_come_before_the_command(ortwise):
    assert ortwise("--json", "runtimes").stdout == ortwise("runtimes", "--json").stdout


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_is_for_terminals_that_want_it(ortwise, no_color):
    assert "\x1b" not in ortwise("rnu", status=2).stderr
    ours, theirs = pty.openpty()
    env = {**ortwise.env, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([ortwise.executable, "rnu"], env=env, stderr=theirs)
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[" in shown) == (not no_color)


def test_a_name_cannot_drive_the_terminal(ortwise):
    assert "\x1b" not in ortwise("inspect", "\x1b[2J.onnx", status=2).stderr


def test_output_that_cannot_be_written_is_an_error(ortwise):
    (ortwise.folder / "read-only").touch()
    with open(ortwise.folder / "read-only") as stdout:
        command = [ortwise.executable, "runtimes"]
        done = subprocess.run(command, env=ortwise.env, stdout=stdout, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"cannot write the output" in done.stderr
