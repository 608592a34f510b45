"""Recipes from Python."""

import numpy as np
import pytest
from support import reference, relative_error
from test_recipes import KERNELS, is_ours, names, rows, save_layers

import ortwise


@pytest.fixture
def layers(tmp_path):
    return save_layers(tmp_path / "layers.onnx")


def error_of(session, path, inputs):
    return relative_error(session.run(None, inputs)[0], reference(path, inputs)["y"])


def test_a_recipe_serves_and_a_weight_can_be_overridden_between_calls(layers):
    session = ortwise.InferenceSession(layers, recipe=KERNELS)
    assert [item.name for item in session.get_overridable_initializers()] == ["W1", "W2"]
    # Past the calls that are compared with the CPU.
    for seed in range(10):
        assert is_ours(error_of(session, layers, rows(3, seed)))
        assert error_of(session, layers, {**rows(3), "W1": np.eye(256, dtype=np.float32)}) < 1e-6
    assert session.report().verification.basis == "real"
    again = ortwise.InferenceSession(layers, recipe=session.report().recipe)
    assert again.report().warm_start and "kernels (all int16)" in str(again.report())
    with pytest.raises(ortwise.Error, match="hard-swish"):
        ortwise.InferenceSession(layers, recipe={"before": ["hardswish"]})


def test_a_model_from_bytes_takes_a_recipe_without_a_disk(layers, tmp_path, monkeypatch):
    # Nothing can be written below a file.
    monkeypatch.setenv("TMPDIR", str(layers / "nowhere"))
    session = ortwise.InferenceSession(layers.read_bytes(), recipe=KERNELS)
    assert is_ours(error_of(session, layers, rows(3)))
    files = [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) < 50_000


def test_the_tuner_holds_a_recipe_and_its_plan_serves(layers):
    result = ortwise.tune(layers, recipe=KERNELS, threads=1, budget=3)
    assert "kernels" in names(result.best.recipe) and result.layers == []
    session = ortwise.InferenceSession(layers)
    assert (session.report().source, session.report().recipe) == ("plan", result.best.recipe)
    assert is_ours(error_of(session, layers, rows(9)))
