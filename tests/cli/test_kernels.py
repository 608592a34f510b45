"""The tuner's choice of kernels, on real runtimes. No test depends on how much they gain."""

import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import model, reference, relative_error, save_model

HELD = ["--threads", "1", "--session-option", "optimization=all", "--budget", "20"]
SIZE = 384


def noise(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def matrix(seed):
    return noise(seed, SIZE, SIZE) / np.float32(SIZE**0.5)


def save(ortwise, graph, **weights):
    path = save_model(ortwise.folder / "m.onnx", graph.replace("SIZE", str(SIZE)))
    proto = onnx.load(path)
    proto.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(proto, path)
    return path


def tune(ortwise, path, samples, *flags):
    (ortwise.folder / "samples").mkdir(exist_ok=True)
    for number, sample in enumerate(samples):
        np.savez(ortwise.folder / f"samples/{number}.npz", **sample)
    return ortwise.json("tune", path, *HELD, "--input", "samples", *flags)


def forms(result):
    return {layer["name"]: layer["arithmetic"] for layer in result["layers"]}


def served_error(ortwise, path, inputs):
    report, outputs = ortwise.run(path, inputs)
    assert report["source"] == "plan"
    return max(
        relative_error(outputs[name], want) for name, want in reference(path, inputs).items()
    )


def tokens(seed, *shape):
    ids = np.random.default_rng(seed).integers(1000, 20000, shape)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}


@pytest.mark.parametrize("runtime", ["cpu", "oldest"])
def test_a_real_model_is_tuned_and_then_served_within_the_tolerance(ortwise, runtime):
    path = model("minilm")
    result = tune(ortwise.use(runtime), path, [tokens(0, 1, 24), tokens(1, 1, 24)])
    weights = {weight.name for weight in onnx.load(path).graph.initializer}
    products = [layer["name"] for layer in result["layers"] if layer["op"] == "MatMul"]
    assert len(products) == 36 and set(products) <= weights
    assert [layer["op"] for layer in result["layers"]].count("Attention") == 6
    assert all(0 < layer["after_ms"] <= layer["before_ms"] for layer in result["layers"])
    ours = [item for item in result["candidates"] if "kernels" in item["description"]]
    assert ours and all(item["error"] < 1e-3 for item in ours if item["speedup"])
    for inputs in tokens(2, 1, 24), tokens(3, 3, 70), tokens(4, 1, 1):
        assert served_error(ortwise, path, inputs) < 1e-3


def test_layers_are_named_by_their_weights_after_a_pass_has_rebuilt_them(ortwise):
    graph = """g (float[1, 32, n] x) => (float[1, 32, n] y)
        { a = Conv<pads = [1, 1]>(x, first)  b = Relu(a)  y = Conv<pads = [1, 1]>(b, second) }"""
    path = save(ortwise, graph, first=noise(1, 32, 32, 3), second=noise(2, 32, 32, 3))
    assert list(forms(tune(ortwise, path, [{"x": noise(0, 1, 32, 500)}]))) == ["first", "second"]


def test_a_layer_whose_error_is_amplified_keeps_fp32(ortwise):
    graph = """g (float[n, SIZE] x) => (float[n, SIZE] y) <float k = {40}>
        { a = MatMul(x, touchy)  b = Mul(a, k)  c = Sin(b)  y = MatMul(c, plain) }"""
    path = save(ortwise, graph, touchy=matrix(1), plain=matrix(2))
    assert "int16" not in forms(tune(ortwise, path, [{"x": noise(0, 64, SIZE)}]))["touchy"]
    assert served_error(ortwise, path, {"x": noise(5, 9, SIZE)}) < 1e-3


def test_what_is_rounded_later_keeps_fp32_though_no_sample_shows_it(ortwise):
    graph = """g (float[n, SIZE] x) => (float[n, SIZE] y) <float k = {1000}>
        { a = MatMul(x, early)  b = Div(a, k)  c = Round(b)  y = Add(c, x) }"""
    path = save(ortwise, graph, early=matrix(1))
    assert "int16" not in forms(tune(ortwise, path, [{"x": noise(0, 64, SIZE)}]))["early"]


def test_a_quantised_model_keeps_the_runtimes_arithmetic(ortwise):
    result = tune(ortwise, model("minilm-int8"), [tokens(0, 1, 24)])
    assert not result["layers"] and "kernels" not in json.dumps(result["candidates"])


def test_a_saturated_output_does_not_hide_the_error_before_it(ortwise):
    """The output is 1 for any input, and the values before it are far off in int16."""
    graph = """g (float[n, SIZE] x) => (float[n, SIZE] y) <float k = {400}, float far = {30}>
        { a = MatMul(x, touchy)  b = Mul(a, k)  c = Sin(b)  d = Add(c, far)  y = Sigmoid(d) }"""
    path = save(ortwise, graph, touchy=matrix(1))
    assert "int16" not in forms(tune(ortwise, path, [{"x": noise(0, 64, SIZE)}]))["touchy"]


def test_state_is_judged_over_a_sequence(ortwise):
    """The state turns a little in each step and never fades, so the steps' errors add up."""
    graph = """g (float[n, 1] x, float[n, SIZE] state) => (float[n, 1] y, float[n, SIZE] next)
        { next = MatMul(state, turn)  y = Neg(x) }"""
    path = save(ortwise, graph, turn=np.linalg.qr(matrix(1))[0])
    inputs = {"x": noise(0, 64, 1), "state": noise(1, 64, SIZE)}
    assert "int16" not in forms(tune(ortwise, path, [inputs]))["turn"]


@pytest.mark.parametrize(
    ("flags", "variables", "words"),
    [
        (["--tolerance", "9e-5"], {}, "the tolerance is below 1e-4"),
        ([], {"ORTWISE_KERNELS": "none"}, "they need an x86-64 CPU with AVX2"),
    ],
)
def test_the_tuner_says_why_it_offers_no_kernels(ortwise, flags, variables, words):
    graph = "g (float[n, SIZE] x) => (float[n, SIZE] y) { y = MatMul(x, w) }"
    path = save(ortwise, graph, w=matrix(1))
    ortwise.env.update(variables)
    result = tune(ortwise, path, [{"x": noise(0, 64, SIZE)}], *flags)
    assert any(words in note for note in result["notes"])
    assert "kernels" not in json.dumps(result["candidates"]) and not result["layers"]


def test_a_failure_on_generated_inputs_does_not_undo_a_plan_from_real_ones(ortwise):
    # Generated inputs are near zero, where the shift swamps them and the columns cancel it.
    weights = noise(0, SIZE, SIZE)
    graph = """g (float[64, SIZE] x) => (float[64, SIZE] y) <float c = {-10}>
               { shifted = Add(x, c)  y = MatMul(shifted, w) }"""
    path = save(ortwise, graph, w=weights - weights.mean(0))
    kernels = {"name": "kernels", "parameters": {"*": "int16"}}
    (ortwise.folder / "recipe.json").write_text(json.dumps({"after": [kernels]}))
    recipe = ("--recipe", "recipe.json")
    real = {"x": 10 + 30 * noise(1, 64, SIZE)}
    tune(ortwise, path, [real], *recipe, "--tolerance", 0.001)
    shutil.rmtree(ortwise.folder / "cache/verdicts")
    named = ortwise.json("run", path, *HELD[:4], *recipe, "--policy", "default")
    assert named["attempts"][0]["outcome"] == "wrong-answer"
    report = ortwise.json("run", path)
    assert report["source"] == "plan" and report["recipe"]["after"]
