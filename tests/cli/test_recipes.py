"""Recipes, given by hand and found by the tuner, on real runtimes."""

import json
import re
import resource
import subprocess
from string import Template

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import ROOT, model, reference, relative_error, save_model

EXACT = {"before": ["freeze-weights", "hard-swish"]}
KERNELS = {**EXACT, "after": [{"name": "kernels", "parameters": {"*": "int16"}}]}
HELD = ["--threads", "1", "--session-option", "optimization=all"]


def rows(count, seed=0):
    return {"x": np.random.default_rng(seed).standard_normal((count, 256), np.float32)}


def save_layers(path, external=False):
    """Two dense layers around a spelt-out hard swish, with the weights listed as inputs too."""
    graph = """g (float[n, 256] x) => (float[n, 256] y)
        <float a = {3}, float z = {0}, float s = {6}>
        { h = MatMul(x, W1)  p = Add(h, a)  c = Clip(p, z, s)  m = Mul(h, c)  d = Div(m, s)
          y = MatMul(d, W2) }"""
    proto = onnx.load(save_model(path, graph))
    for seed, name in enumerate(["W1", "W2"]):
        weights = np.random.default_rng(10 + seed).standard_normal((256, 256), np.float32) / 16
        proto.graph.initializer.append(numpy_helper.from_array(weights, name))
        proto.graph.input.append(helper.make_tensor_value_info(name, 1, [256, 256]))
    onnx.save(proto, path, save_as_external_data=external, location="weights.bin")
    return path


@pytest.fixture
def layers(tmp_path):
    return save_layers(tmp_path / "layers.onnx")


def given(ortwise, recipe):
    (ortwise.folder / "recipe.json").write_text(json.dumps(recipe))
    return "--recipe", "recipe.json"


def names(recipe):
    return [item["name"] for item in recipe["before"] + recipe["after"]]


def run(ortwise, path, inputs, *flags):
    """The report, and the error against onnxruntime."""
    report, outputs = ortwise.run(path, inputs, *flags)
    expected = reference(path, inputs)
    return report, max(relative_error(outputs[name], expected[name]) for name in expected)


def is_ours(error):
    """fp32 rounding is smaller than that of 16 bits."""
    return 3e-6 < error < 1e-3


@pytest.mark.parametrize("runtime", ["cpu", "oldest"])
@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("recipe", [EXACT, KERNELS], ids=["exact", "kernels"])
def test_a_recipe_gives_the_same_answer_stored_or_not(ortwise, runtime, external, recipe):
    path = save_layers(ortwise.folder / "m.onnx", external)
    flags = given(ortwise.use(runtime), recipe)
    report, error = run(ortwise, path, rows(5), *flags, "--no-cache")
    assert report["verification"]["status"] == "verified"
    assert names(report["recipe"])[:2] == EXACT["before"]
    assert is_ours(error) if recipe is KERNELS else error < 3e-6
    assert not list(ortwise.folder.glob("cache/optimised/*"))
    for _ in range(2):
        report, again = run(ortwise, path, rows(5), *flags)
        assert again == error
    assert report["warm_start"]
    assert run(ortwise, path, rows(1), *flags)[1] < 1e-3
    for entry in ortwise.folder.glob("cache/optimised/*/model.onnx"):
        assert not any(item.is_dir() for item in entry.parent.iterdir())


def stored_operators(ortwise):
    files = ortwise.folder.glob("cache/optimised/*/model.onnx")
    graphs = [onnx.load(file, load_external_data=False).graph for file in files]
    return [{node.domain or node.op_type for node in graph.node} for graph in graphs]


def test_each_recipe_has_an_entry_of_its_own(ortwise, layers):
    for recipe in EXACT, KERNELS:
        run(ortwise, layers, rows(3), *given(ortwise, recipe))
    report, error = run(ortwise, layers, rows(3))
    assert (names(report["recipe"]), error) == ([], 0)
    kinds = [("Clip" in found, "ai.ortwise" in found) for found in stored_operators(ortwise)]
    assert sorted(kinds) == [(False, False), (False, True), (True, False)]


@pytest.mark.parametrize("trouble", ["full", "unwritable", "damaged"])
def test_trouble_with_the_cache_costs_only_time(ortwise, layers, trouble):
    flags = given(ortwise, KERNELS)
    if trouble == "full":
        ortwise.env["ORTWISE_CACHE_LIMIT_MB"] = "0"
    elif trouble == "unwritable":
        (ortwise.folder / "cache").mkdir()
        (ortwise.folder / "cache/optimised").touch()
    else:
        run(ortwise, layers, rows(3), *flags)
        for file in ortwise.folder.glob("cache/optimised/*/weights"):
            file.write_bytes(bytes(file.stat().st_size))
    report, error = run(ortwise, layers, rows(3), *flags)
    assert "kernels" in names(report["recipe"]) and is_ours(error)


def test_a_file_size_limit_loses_the_recipe_and_not_the_process(ortwise, layers):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = [ortwise.executable, "run", layers, *given(ortwise, KERNELS), "--json"]
    options = {"cwd": ortwise.folder, "env": ortwise.env, "capture_output": True, "check": True}
    report = json.loads(subprocess.run(command, preexec_fn=limit, **options).stdout)
    assert names(report["recipe"]) == [] and "ulimit" in report["attempts"][0]["remedy"]


def test_a_frozen_weight_can_still_be_overridden(ortwise, layers):
    inputs = {**rows(3), "W2": np.eye(256, dtype=np.float32)}
    for chooser in [(), ("--provider", "cpu")]:
        report, error = run(ortwise, layers, inputs, *given(ortwise, KERNELS), *chooser)
        assert "kernels" in names(report["recipe"]) and error < 1e-6
        assert any("override a weight" in note for note in report["notes"])


def test_the_first_stage_is_for_any_provider_and_the_second_for_the_cpu(ortwise, layers):
    ortwise.use("openvino")
    openvino = ["--option", "openvino.device_type=CPU", "--option", "openvino.precision=FP32"]
    flags = [*openvino, *given(ortwise, EXACT)]
    report, error = run(ortwise, layers, rows(3), "--provider", "openvino", *flags)
    assert (report["provider"], names(report["recipe"])) == ("openvino", EXACT["before"])
    assert error < 1e-3
    given(ortwise, KERNELS)
    for chooser in "--provider", "--fallback":
        error = ortwise.error("run", layers, chooser, "openvino", *flags, status=2)
        assert "CPU alone" in error["cause"]
    report, _ = run(ortwise, layers, rows(3), "--fallback", "openvino,cpu", *flags)
    assert (report["provider"], report["skipped"][0]["provider"]) == ("cpu", "openvino")


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ({"before": ["hard-swich"]}, "did you mean 'hard-swish'"),
        ({"befor": []}, "did you mean 'before'"),
        ({"before": ["kernels"]}, "'after' list"),
        ({"before": "hard-swish"}, "a list"),
        ({"before": [{"name": "hard-swish", "options": {}}]}, "'options' is not a known key"),
        ({"before": [{"name": "hard-swish", "parameters": {"Speed": "high"}}]}, "Speed"),
        ({"after": [{"name": "kernels", "parameters": {"*": "int3"}}]}, "int3"),
        ({"after": [{"name": "kernels", "parameters": {"W11": "fp32"}}]}, "unknown layer 'W11'"),
        ({"after": ["kernels"]}, "names no layer"),
        ([], "'before' and 'after'"),
    ],
)
def test_a_bad_recipe_is_an_error(ortwise, layers, recipe, words):
    error = ortwise.error("run", layers, *given(ortwise, recipe), status=2)
    assert words in " ".join(error.values())


def test_an_ort_file_takes_no_recipe_but_can_be_tuned(ortwise, layers):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(ortwise.folder / "m.ort")
    onnxruntime.InferenceSession(layers, options, providers=["CPUExecutionProvider"])
    assert ".ort file" in ortwise.error("run", "m.ort", *given(ortwise, EXACT), status=2)["cause"]
    result = ortwise.json("tune", "m.ort", *HELD, "--budget", "5")
    assert not any(names(item["recipe"]) for item in result["candidates"])


def test_a_config_file_gives_a_recipe_and_the_flag_outranks_it(ortwise, layers):
    mixed = {"name": "kernels", "parameters": {"W1": "int16", "W2": "fp32", "*": "runtime"}}
    (ortwise.folder / "c.json").write_text(json.dumps({"recipe": {**EXACT, "after": [mixed]}}))
    assert ortwise.json("run", layers, "--config", "c.json")["recipe"]["after"] == [mixed]
    text = ortwise("run", layers, "--config", "c.json").stdout
    assert "freeze-weights, hard-swish, kernels (1 fp32, 1 int16, the rest runtime)" in text
    report = ortwise.json("run", layers, "--config", "c.json", *given(ortwise, {}))
    assert report["verification"]["status"] == "reference"


def test_a_recipe_over_the_tolerance_does_not_serve(ortwise, layers):
    flags = [*given(ortwise, KERNELS), "--tolerance", "3e-6"]
    report, error = run(ortwise, layers, rows(3), *flags)
    assert [attempt["outcome"] for attempt in report["attempts"]] == ["wrong-answer", "used"]
    assert (names(report["recipe"]), error) == ([], 0)
    error = ortwise.error("run", layers, *flags, "--provider", "cpu", status=3)
    assert "wrong answers" in error["message"] and "kernels" in error["cause"]


def import_edited(ortwise, exported, **fields):
    exported["plans"][0]["general"].update(fields)
    (ortwise.folder / "edited.json").write_text(json.dumps(exported))
    ortwise("plans", "import", "edited.json")


def why_no_plan(ortwise, path, *flags):
    report = ortwise.json("run", path, *flags)
    assert report["source"] == "policy"
    (note,) = [note for note in report["notes"] if "plan" in note]
    return note


def test_a_plan_keeps_its_recipe_and_says_what_voids_it(ortwise, layers):
    result = ortwise.json("tune", layers, *HELD, *given(ortwise, KERNELS), "--budget", "5")
    assert all("kernels" in names(item["recipe"]) for item in result["candidates"])
    assert result["tolerance"] == 1e-3
    report, error = run(ortwise, layers, rows(7))
    assert report["source"] == "plan" and is_ours(error)
    assert "hard-swish, kernels (all int16)" in ortwise("plans", "show").stdout
    exported = ortwise.json("plans", "export")
    assert (exported["version"], exported["plans"][0]["version"]) == (2, 2)
    assert exported["plans"][0]["general"]["recipe"] == report["recipe"]

    assert "tolerance" in why_no_plan(ortwise, layers, "--tolerance", "9e-5")
    assert "recipe given" in why_no_plan(ortwise, layers, *given(ortwise, {}))
    import_edited(ortwise, exported, recipe={"before": ["from-the-future"]})
    assert "from-the-future" in why_no_plan(ortwise, layers)


def test_a_plan_sets_only_the_entries_that_the_tuner_may(ortwise, layers):
    flags = [*given(ortwise, {}), "--threads", "2", "--session-option", "optimization=all"]
    result = ortwise.json("tune", layers, *flags)
    tried = " ".join(item["description"] for item in result["candidates"])
    assert "dynamic_block_base" in tried and "spin_backoff_max" in tried
    assert "nchwc" not in tried and "prepack" not in tried and "denormal" not in tried
    exported = ortwise.json("plans", "export")
    assert exported["version"] == 1

    def with_entry(key, value):
        import_edited(ortwise, exported, session={"intra_op_threads": 2, "entries": {key: value}})

    with_entry("session.dynamic_block_base", "4")
    assert ortwise.json("run", layers)["source"] == "plan"
    other = ["--session-option", "session.dynamic_block_base=2"]
    assert "does not agree" in why_no_plan(ortwise, layers, *other)
    with_entry("optimization.disable_specified_optimizers", "ConstantFolding")
    assert "must be given again" in why_no_plan(ortwise, layers)


# As the first release wrote it, apart from what names this machine and these files.
FIRST_RELEASE = """{"version": 1, "plans": [{
  "version": 1, "id": "$id", "model": $model, "host": $host, "custom_ops_hash": "",
  "objective": "latency", "speedup": 1.25, "tuned_at": "2026-01-02T03:04:05Z",
  "general": {
    "providers": [{"kind": "cpu"}], "session": {"intra_op_threads": 1, "memory_pattern": false},
    "runtime": $runtime, "variant": "$variant", "variant_fingerprint": "$fingerprint",
    "verification": {"verified": true, "on_real_inputs": false, "error": 0.0, "note": "",
                     "tolerance": 0.001, "real_calls_to_check": 1},
    "placement": {"nodes": {}, "partitions": 0, "cpu_operators": {}}},
  "hot": []}]}"""


def test_a_plan_of_the_first_release_still_serves_and_stays_version_1(ortwise, layers):
    ortwise("tune", layers, *HELD, *given(ortwise, {}), "--budget", "1")
    (own,) = ortwise.json("plans", "export")["plans"]
    variant = ortwise.folder / "copy.onnx"
    variant.write_bytes(layers.read_bytes())
    parts = {"model": own["model"], "host": own["host"], "runtime": own["general"]["runtime"]}
    text = Template(FIRST_RELEASE).substitute(
        {key: json.dumps(value) for key, value in parts.items()},
        id=own["id"],
        variant=variant,
        fingerprint=own["model"]["fingerprint"],
    )
    (ortwise.folder / "old.json").write_text(text)
    ortwise("plans", "import", "old.json")
    report, error = run(ortwise, layers, rows(2))
    assert (report["source"], report["verification"]["status"]) == ("plan", "verified")
    assert error < 1e-6 and ortwise.json("plans", "export") == json.loads(text)
    (file,) = ortwise.folder.glob("cache/data/plans/*.json")
    assert file.name.endswith(".v1.json")


@pytest.mark.parametrize("runtime", ["cpu", "oldest"])
def test_the_tuner_finds_the_passes_that_a_real_model_needs(ortwise, runtime):
    path = model("ocr/cls")
    random = np.random.default_rng(1)
    seen, other = (random.uniform(-1, 1, (1, 3, 48, w)).astype(np.float32) for w in (192, 320))
    np.save(ortwise.folder / "x.npy", seen)
    flags = [*HELD, "--input", "x.npy", "--budget", "30", "--report", "page.html"]
    result = ortwise.use(runtime).json("tune", path, *flags)
    assert "hard-swish" in names(result["best"]["recipe"]) and result["speedup"] > 1
    assert not any("one-hot-gather" in names(item["recipe"]) for item in result["candidates"])
    assert re.search(
        "<dt>Recipe</dt><dd>[^<]*hard-swish", (ortwise.folder / "page.html").read_text()
    )
    for x in seen, other:
        report, error = run(ortwise, path, {"x": x})
        assert report["source"] == "plan" and "hard-swish" in names(report["recipe"])
        assert error < 1e-3


def test_the_tuner_does_not_freeze_weights_that_the_samples_override(ortwise, layers):
    np.savez(ortwise.folder / "x.npz", **rows(2), W2=np.eye(256, dtype=np.float32))
    result = ortwise.json("tune", layers, *HELD, "--input", "x.npz", "--budget", "10")
    tried = {name for item in result["candidates"] for name in names(item["recipe"])}
    assert "hard-swish" in tried and "freeze-weights" not in tried


def test_the_page_on_recipes_has_every_pass(ortwise, layers):
    remedy = ortwise.error("run", layers, *given(ortwise, {"before": ["?"]}), status=2)["remedy"]
    passes = remedy.split("the passes are ")[1].split(", ")
    page = (ROOT / "docs/recipes.md").read_text()
    assert re.findall(r"^\| `([\w-]+)` \| (?:before|after) \|", page, re.MULTILINE) == passes
