"""No command writes over a file that it depends on, however the path is spelt."""

import os

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import save_model

GRAPH = "g (float[n] x) => (float[n] y) { y = Mul(x, w) }"
READS = ("--config", "config.json", "--recipe", "recipe.json", "--input", "x=x.npy")
COMMANDS = {
    "run": ("run", "model", *READS, "--output"),
    "vocode": ("vocode", "model", "codes.npy", *READS, "--output"),
    "tune": ("tune", "model", *READS, "--input", "samples", "--variant", "variant", "--report"),
}
SHARED = {
    "model": "the model",
    "model.data": "external data of the model",
    "model.metadata.json": "the metadata file of the model",
    "config.json": "the config file",
    "recipe.json": "the recipe",
    "x.npy": "an input",
}
CASES = [
    *((command, *file) for command in COMMANDS for file in SHARED.items()),
    ("vocode", "codes.npy", "an input"),
    ("tune", "variant", "a variant"),
    ("tune", "variant.data", "external data of a variant"),
    ("tune", "samples/one.npz", "an input"),
    ("tune", "samples/test_data_set_0/input_0.pb", "an input"),
]


@pytest.fixture
def folder(tmp_path):
    """The models have no extension, so that nothing is told by its name."""
    x = np.ones(4, np.float32)
    for name in "model", "variant":
        proto = onnx.load(save_model(tmp_path / name, GRAPH))
        proto.graph.initializer.append(numpy_helper.from_array(np.float32([2]), "w"))
        outside = {"location": f"{name}.data", "size_threshold": 0}
        onnx.save(proto, tmp_path / name, save_as_external_data=True, **outside)
    for name in "config.json", "recipe.json", "model.metadata.json":
        (tmp_path / name).write_text("{}")
    for name in "x.npy", "codes.npy":
        np.save(tmp_path / name, x)
    (tmp_path / "samples/test_data_set_0").mkdir(parents=True)
    np.savez(tmp_path / "samples/one.npz", x=x)
    onnx.save_tensor(numpy_helper.from_array(x), tmp_path / "samples/test_data_set_0/input_0.pb")
    return tmp_path


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(("command", "victim", "what"), CASES)
def test_what_is_read_is_refused_before_any_work(ortwise, folder, command, victim, what):
    (folder / "soft.npy").symlink_to(victim)
    os.link(folder / victim, folder / "hard.npy")
    spellings = ["soft.npy", "hard.npy"]
    if command != "vocode" or victim.endswith(".npy"):
        spellings += [victim, folder / "samples/.." / victim]
    before = contents(folder)
    for spelling in spellings:
        assert ortwise.error(*COMMANDS[command], spelling, status=2)["cause"] == f"it is {what}"
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("flags", "victim", "what"),
    [
        (("--option", "qnn.backend_path=backend"), "backend", "named by backend_path"),
        (("--session-option", "my.table=table"), "table", "named by my.table"),
        ((), "libonnxruntime.so.1", "a library"),
    ],
)
def test_what_a_runtime_may_read_is_refused(ortwise, folder, flags, victim, what):
    (folder / victim).write_text("old")
    error = ortwise.error("tune", "model", *flags, "--report", victim, status=2)
    assert (error["cause"], (folder / victim).read_text()) == (f"it is {what}", "old")


def test_an_earlier_output_is_replaced(ortwise, folder):
    (folder / "y.npy").write_text("old")
    ortwise(*COMMANDS["run"], "y.npy")
    assert np.load(folder / "y.npy").tolist() == [2] * 4

    (folder / "samples/report.html").write_text("old")
    ortwise(
        "tune", "model", "--input", "samples", "--budget", 0.1, "--report", "samples/report.html"
    )
    assert "<html" in (folder / "samples/report.html").read_text()


def test_an_export_spares_the_plans_and_their_models(ortwise, folder):
    ortwise("tune", "model", "--budget", 0.1)
    (plan,) = folder.glob("cache/data/plans/*")
    other = save_model(folder / "other.onnx", GRAPH)
    (folder / "link.json").symlink_to("model")
    victims = [folder / name for name in ("model", "model.data", "model.metadata.json")]
    victims += [folder / "link.json", plan, other]
    before = [file.read_bytes() for file in victims]
    for victim in victims:
        for which in [], ["model"], [plan.name[:6]]:
            error = ortwise.error("plans", "export", *which, "--output", victim, status=2)
            assert error["cause"].startswith("it is ")
    ortwise.error("plans", "export", "model.metadata.json", status=2)
    assert [file.read_bytes() for file in victims] == before
    for _ in range(2):
        ortwise("plans", "export", "--output", "plans.json")


def test_a_capture_spares_the_recording_that_it_reads(ortwise):
    file = ortwise.folder / "root/proc/cpuinfo"
    file.parent.mkdir(parents=True)
    file.write_text("model name: old")
    assert (
        "recording"
        in ortwise.error("devices", "--sysroot", "root", "--capture", file, status=2)["cause"]
    )
    assert file.read_text() == "model name: old"
