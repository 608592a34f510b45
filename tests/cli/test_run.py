"""ortwise run and bench on the CPU: answers, types, input files, output files and threads."""

import os
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from support import model, reference, relative_error, save_model

TYPES = {
    "float": "float32",
    "double": "float64",
    "float16": "float16",
    "bool": "bool",
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


def real_inputs(name):
    random = np.random.default_rng(1)

    def floats(*shape):
        return random.uniform(-1, 1, shape).astype(np.float32)

    if name.startswith("minilm"):
        ids = random.integers(1000, 20000, (2, 9))
        return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return {
        "magika": {"bytes": random.integers(0, 256, (1, 2048), dtype=np.int32)},
        "silero": {"input": floats(1, 512), "state": floats(2, 1, 128), "sr": np.array(16000)},
        "ocr/cls": {"x": floats(1, 3, 48, 192)},
        "ocr/det": {"x": floats(1, 3, 64, 96)},
        "ocr/rec": {"x": floats(1, 3, 48, 96)},
    }[name]


def echo(ortwise, kind, shape="[a, b]"):
    """A model that gives its input x back as y."""
    graph = f"g ({kind}{shape} x) => ({kind}{shape} y) {{ y = Identity(x) }}"
    return save_model(ortwise.folder / "echo.onnx", graph)


def adder(ortwise):
    graph = "g (float[n, 3] left, float[n, 3] right) => (float[n, 3] sum) {sum = Add(left, right)}"
    return save_model(ortwise.folder / "add.onnx", graph)


def echoed(ortwise, path, flag):
    ortwise("run", path, "--input", flag, "--output", "y.npy")
    return np.load(ortwise.folder / "y.npy")


@pytest.mark.parametrize(
    "name", ["minilm", "minilm-int8", "magika", "silero", "ocr/cls", "ocr/det", "ocr/rec"]
)
def test_real_models_equal_python_cold_and_warm(ortwise, name):
    inputs = real_inputs(name)
    expected = reference(model(name), inputs)
    for warm in (False, True):
        report, outputs = ortwise.run(model(name), inputs)
        assert report["warm_start"] == warm
        assert list(outputs) == list(expected)
        for key, value in expected.items():
            assert outputs[key].dtype == value.dtype
            assert relative_error(outputs[key], value) < 1e-6


@pytest.mark.parametrize("name", ["minilm", "magika", "silero", "ocr/rec"])
def test_real_models_run_on_the_oldest_runtime(ortwise, name):
    inputs = real_inputs(name)
    expected = reference(model(name), inputs)
    for _ in ("cold", "warm"):
        report, outputs = ortwise.use("oldest").run(model(name), inputs)
        assert report["runtime"]["version"] == "1.19.2"
        for key, value in expected.items():
            assert relative_error(outputs[key], value) < 1e-3


def test_the_report_has_the_fixed_fields(ortwise):
    report = ortwise.json("run", adder(ortwise), "--threads", 1)
    assert (report["provider"], report["source"], report["threads"]) == ("cpu", "policy", 1)
    assert Path(report["runtime"]["path"]).is_file()
    assert report["verification"].keys() >= {"status", "basis", "error"}
    assert report["verification"]["status"] == "reference"
    assert [(a["provider"], a["outcome"]) for a in report["attempts"]] == [("cpu", "used")]
    assert report["placement"] == {"cpu": 1}
    assert report["outputs"] == [{"name": "sum", "dtype": "float32", "shape": [1, 3]}]
    assert report["timing_ms"].keys() == {"open", "run"}


@pytest.mark.parametrize("runtime", ["cpu", "oldest"])
def test_every_type_comes_back_unchanged(ortwise, runtime):
    kinds = {**TYPES, "string": "U"}
    inputs = {"x_string": np.array([["", "a\0b", "naïve 🙂"]])}
    for kind, dtype in TYPES.items():
        limits = np.iinfo(dtype) if "int" in dtype else None
        values = [limits.min, limits.max, 1] if limits else [-np.inf, 0, 0.1]
        inputs[f"x_{kind}"] = np.array([values], dtype)
    path = save_model(
        ortwise.folder / "all.onnx",
        "g ({}) => ({}) {{ {} }}".format(
            ", ".join(f"{kind}[a, b] x_{kind}" for kind in kinds),
            ", ".join(f"{kind}[a, b] y_{kind}" for kind in kinds),
            " ".join(f"y_{kind} = Identity(x_{kind})" for kind in kinds),
        ),
    )
    for given in (inputs, {name: value[:0] for name, value in inputs.items()}):
        _, outputs = ortwise.use(runtime).run(path, given)
        for kind in kinds:
            np.testing.assert_array_equal(
                outputs[f"y_{kind}"], given[f"x_{kind}"], strict=kind != "string"
            )
    np.savez(ortwise.folder / "in.npz", **inputs)
    text = ortwise("run", path, "--input", "in.npz").stdout
    assert "uint64[1,3] = [0, 18446744073709551615, 1]" in text
    assert "bool[1,3] = [true, false, true]" in text
    assert '["", "a\\u0000b", "naïve 🙂"]' in text
    assert len(ortwise.json("run", path)["generated_inputs"]) == len(kinds)


@pytest.mark.parametrize(("kind", "value"), [("int64", -7), ("string", "word"), ("string", "")])
def test_scalars(ortwise, kind, value):
    report, outputs = ortwise.run(echo(ortwise, kind, ""), {"x": np.array(value)})
    assert report["outputs"][0]["shape"] == []
    assert outputs["y"].shape == () and outputs["y"] == value


def test_a_weight_that_is_listed_as_an_input_can_be_given(ortwise):
    graph = "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 1}> { y = Add(x, w) }"
    path = save_model(ortwise.folder / "m.onnx", graph)
    x = np.float32([1, 2])
    assert list(ortwise.run(path, {"x": x})[1]["y"]) == [2, 3]
    assert list(ortwise.run(path, {"x": x, "w": 10 * x})[1]["y"]) == [11, 22]


def test_an_input_or_a_weight_can_be_an_output_even_twice(ortwise):
    graph = "g (float[2] x) => (float[2] x, float[2] w, float[2] x) <float[2] w = {3, 4}> {}"
    path = save_model(ortwise.folder / "m.onnx", graph)
    for _ in ("cold", "warm"):
        _, outputs = ortwise.run(path, {"x": np.float32([1, 2])})
        assert {name: list(value) for name, value in outputs.items()} == {"x": [1, 2], "w": [3, 4]}


@pytest.mark.parametrize("runtime", ["cpu", "oldest"])
@pytest.mark.parametrize(
    ("kind", "labels", "keys"),
    [("string", 'strings = ["cat", "dog"]', ["cat", "dog"]), ("int64", "int64s = [3, 8]", [3, 8])],
)
def test_zipmap(ortwise, runtime, kind, labels, keys):
    path = save_model(
        ortwise.folder / "m.onnx",
        f"g (float[n, 2] x) => (seq(map({kind}, float)) p)"
        f"{{ p = ai.onnx.ml.ZipMap <classlabels_{labels}> (x) }}",
    )
    x = np.float32([[0.25, 0.75], [1, 0]])
    report, outputs = ortwise.use(runtime).run(path, {"x": x})
    assert report["outputs"][0]["shape"] == [2]
    assert list(outputs["p/1/keys"]) == keys
    np.testing.assert_array_equal([outputs["p/0/values"], outputs["p/1/values"]], x)
    assert ": 0.25, " in ortwise("run", path, "--input", "in.npz").stdout
    assert ortwise.run(path, {"x": x[:0]})[1] == {}


@pytest.mark.parametrize("runtime", ["cpu", "oldest"])
@pytest.mark.parametrize(("kind", "values"), [("int64", [1, 2, 3]), ("string", ["a", "", "c"])])
def test_sequence_outputs(ortwise, runtime, kind, values):
    graph = f"g ({kind}[n] x) => (seq({kind}[1]) s) {{ s = SplitToSequence(x) }}"
    path = save_model(ortwise.folder / "m.onnx", graph)
    _, outputs = ortwise.use(runtime).run(path, {"x": np.array(values)})
    assert [outputs[f"s/{i}"].item() for i in range(3)] == values


@pytest.mark.parametrize(
    ("graph", "shown"),
    [
        ("g (seq(float[2]) x) => (int64 y) { y = SequenceLength(x) }", "y int64[] = [1]"),
        ("g (optional(float[2]) x) => (bool y) { y = OptionalHasElement(x) }", "[false]"),
        ("g () => (optional(float[2]) y) { y = Optional <type = float[2]> () }", "absent"),
        ("g () => (seq(float[2]) y) { y = SequenceEmpty() }", "= []"),
        ("g (bfloat16[2] x) => (bfloat16[2] y) { y = Identity(x) }", "y bfloat16[2] = ["),
        (
            "g (map(string, float) x) => (float[1, 1] y)"
            '{ y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["zzz"]> (x) }',
            "y float32[1,1] = [0]",
        ),
    ],
)
def test_values_that_numpy_cannot_give(ortwise, graph, shown):
    assert shown in ortwise("run", save_model(ortwise.folder / "m.onnx", graph, 18)).stdout


def test_npy_and_npz_as_numpy_writes_them(ortwise):
    path = echo(ortwise, "float")
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    for version, form in [((1, 0), np.asfortranarray(x)), ((2, 0), x.astype(">f4")), ((3, 0), x)]:
        with open(ortwise.folder / "x.npy", "wb") as file:
            np.lib.format.write_array(file, form, version)
        np.testing.assert_array_equal(echoed(ortwise, path, "x.npy"), x, strict=True)
    np.savez_compressed(ortwise.folder / "named.npz", x=np.asfortranarray(x).astype(">f4"))
    np.savez(ortwise.folder / "nameless.npz", x)
    np.savez(ortwise.folder / "other.npz", pixels=x)
    np.save(ortwise.folder / "lr=0.1 é.npy", x)
    for flag in ("named.npz", "nameless.npz", "x=other.npz", "lr=0.1 é.npy", "x=lr=0.1 é.npy"):
        np.testing.assert_array_equal(echoed(ortwise, path, flag), x, strict=True)


def test_unusable_input_files(ortwise):
    path = echo(ortwise, "float")
    np.save(ortwise.folder / "pickle.npy", np.array([{}], dtype=object))
    np.save(ortwise.folder / "whole.npy", np.zeros((9, 9), np.float32))
    (ortwise.folder / "cut.npy").write_bytes((ortwise.folder / "whole.npy").read_bytes()[:-4])
    (ortwise.folder / "x.csv").write_text("1,2,3\n")
    np.savez(ortwise.folder / "none.npz")
    np.savez(ortwise.folder / "two.npz", a=[1], b=[2])
    for flag, word in [
        ("pickle.npy", "pickle"),
        ("cut.npy", "cut.npy"),
        ("x.csv", "x.csv"),
        ("absent.npy", "absent.npy"),
        ("runs/lr=0.1/absent.npy", "runs/lr=0.1/absent.npy"),
        ("none.npz", "0 arrays"),
        ("x=two.npz", "2 arrays"),
        ("x=", "--input"),
        ("", "--input"),
    ]:
        assert word in ortwise.error("run", path, "--input", flag, status=2)["message"], flag


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("float", np.array([[0.1, np.inf, np.nan]])),
        ("int32", np.array([[-(2**31), 2**31 - 1]])),
        ("int64", np.int8([[-128, 127]])),
        ("int64", np.uint64([[2**63 - 1]])),
        ("uint8", np.array([[0, 255]])),
    ],
)
def test_values_that_fit_are_converted_and_it_says_so(ortwise, kind, values):
    path = echo(ortwise, kind)
    report, outputs = ortwise.run(path, {"x": values})
    np.testing.assert_array_equal(outputs["y"], values.astype(TYPES[kind]), strict=True)
    said = f"converted 'x' from {values.dtype} to {TYPES[kind]}"
    assert report["conversions"] == [said]
    assert said in ortwise("run", path, "--input", "in.npz").stderr


@pytest.mark.parametrize(
    ("kind", "values", "cause"),
    [
        ("float", np.array([[0, 1e300]]), "element 1 is 1e+300"),
        ("int32", np.array([[2**31]]), "is 2147483648,"),
        ("uint64", np.array([[-1]]), "is -1,"),
        ("int64", np.uint64([[2**63 + 1]]), "is 9223372036854775809,"),
        ("int64", np.float32([[1]]), "expected int64[a,b], and float32[1,1] came"),
        ("float", np.array([[1]]), "expected float32[a,b], and int64[1,1] came"),
    ],
)
def test_other_values_are_refused(ortwise, kind, values, cause):
    np.save(ortwise.folder / "x.npy", values)
    error = ortwise.error("run", echo(ortwise, kind), "--input", "x.npy", status=2)
    assert cause in error["cause"]


def test_a_wrong_input_gives_what_was_expected_and_what_came(ortwise):
    path = adder(ortwise)
    for name, shape in {"good": (2, 3), "more": (4, 3), "flat": (3,), "wide": (2, 4)}.items():
        np.save(ortwise.folder / name, np.zeros(shape, np.float32))

    def refusal(*flags):
        error = ortwise.error("run", path, *flags, status=2)
        return f"{error['message']} {error['remedy']}"

    assert "left, right did you mean 'left'" in refusal("--input", "lfet=good.npy")
    assert "2 inputs: left, right" in refusal("--input", "good.npy")
    assert "expected float32[n,3], and float32[3] came" in refusal("--input", "left=flat.npy")
    assert "expected float32[n,3], and float32[2,4] came" in refusal("--input", "left=wide.npy")
    assert "twice" in refusal("--input", "left=good.npy", "--input", "left=good.npy")
    assert "[4,3]" in refusal("--input", "left=good.npy", "--input", "right=more.npy")
    assert "did you mean 'left'" in refusal("--shape", "lft=1x3")
    assert "[1,4]" in refusal("--shape", "left=1x4")
    assert "GiB" in refusal("--shape", "left=99999999999x3")


def test_missing_inputs_are_generated_from_the_seed(ortwise):
    path = adder(ortwise)
    given = {"left": np.zeros((5, 3), np.float32)}
    report, first = ortwise.run(path, given)
    assert report["generated_inputs"] == ["right"]
    assert first["sum"].shape == (5, 3) and first["sum"].any()
    np.testing.assert_array_equal(ortwise.run(path, given)[1]["sum"], first["sum"])
    assert (ortwise.run(path, given, "--seed", 1)[1]["sum"] != first["sum"]).all()
    text = ortwise("run", path, "--shape", "left=7x3").stdout
    assert "generated with seed 0" in text and "sum float32[7,3]" in text


@pytest.mark.parametrize("name", ["minilm-int8", "magika", "silero", "ocr/det", "ocr/rec"])
def test_real_models_run_with_no_input(ortwise, name):
    report = ortwise.json("run", model(name), "--no-cache")
    assert report["generated_inputs"] == list(real_inputs(name))
    assert not (ortwise.folder / "cache").exists()


@pytest.mark.parametrize("name", ["y.npz", "y.npy"])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(ortwise, name):
    folder = ortwise.folder / "results"
    folder.mkdir()
    (folder / name).write_text("old")
    command = [ortwise.executable, "run", echo(ortwise, "float"), "--no-cache"]
    done = subprocess.run(
        [*command, "--shape", "x=500x500", "--output", folder / name],
        env=ortwise.env,
        capture_output=True,
        text=True,
        restore_signals=False,  # Python ignores SIGXFSZ, so the limit acts as a full disk does.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000)),
    )
    assert done.returncode == 2 and name in done.stderr
    assert {file.name: file.read_text() for file in folder.iterdir()} == {name: "old"}


def test_outputs_that_cannot_be_written(ortwise):
    graph = "g (float[2] x) => (float[2] a, float[2] b) { a = Neg(x) b = Abs(x) }"
    path = save_model(ortwise.folder / "m.onnx", graph)
    (ortwise.folder / "folder.npz").mkdir()
    before = path.read_bytes()
    for name in ("absent/y.npz", "folder.npz", "two.npy", "m.onnx"):
        assert name in ortwise.error("run", path, "--output", name, status=2)["message"]
    assert set(os.listdir(ortwise.folder)) <= {"m.onnx", "folder.npz", "cache"}
    assert path.read_bytes() == before
    assert "y.csv is an .npz archive" in ortwise("run", path, "--output", "y.csv").stderr


@pytest.mark.parametrize("runtime", ["cpu", "oldest"])
@pytest.mark.parametrize("threads", [0, 3])
def test_no_thread_leaves_the_affinity_mask(ortwise, runtime, threads):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        process = ortwise.use(runtime).start(
            "bench", adder(ortwise), "--seconds", 0.3, "--threads", threads, "--json"
        )
    finally:
        os.sched_setaffinity(0, allowed)
    masks = {}
    while process.poll() is None:
        try:
            for thread in os.listdir(f"/proc/{process.pid}/task"):
                masks[thread] = os.sched_getaffinity(int(thread))
        except OSError:
            continue
        time.sleep(0.01)
    assert f'"threads": {threads or 1},' in process.communicate()[0]
    assert len(masks) >= (threads or 1)
    assert all(mask == {min(allowed)} for mask in masks.values())


def test_bench_shares_one_session_between_callers(ortwise):
    result = ortwise.json("bench", adder(ortwise), "--seconds", 0.1, "--callers", 4)
    assert (result["provider"], result["source"], result["callers"]) == ("cpu", "policy", 4)
    assert 0 < result["latency_ms"]["p50"] <= result["latency_ms"]["p90"]
    assert result["latency_ms"]["p90"] <= result["latency_ms"]["p99"]
