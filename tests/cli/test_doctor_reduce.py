"""Narrowing real wrong answers down: OpenVINO's int64 Clip and WebGPU's 129-channel Conv."""

import os
import subprocess
import sys

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser
import pytest
from doctoring import examine
from support import reference, runtime, save_model

LOOKUP = "i = Abs(ids)  j = Add(i, one)  k = Clip(j, low)  f = Cast<to = 1>(k)"
CONSTANTS = "<int64 low = {0}, int64 one = {1}>"


def clip_model(body=LOOKUP, inputs="", constants=CONSTANTS):
    """Twenty healthy nodes on each side of `body`, which turns `ids` into `f`."""
    before = " ".join(f"a{i + 1} = {('Sin', 'Tanh')[i % 2]}(a{i})" for i in range(20))
    after = " ".join(f"b{i + 1} = {('Neg', 'Abs')[i % 2]}(b{i})" for i in range(20))
    return f"""g (float[n] a0, int64[n] ids{inputs}) => (float[n] b20, float[n] a20) {constants}
               {{ {before} {body} b0 = Add(f, a20) {after} }}"""


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def diagnose(ortwise, path, provider, *flags):
    found = examine(ortwise, path, "--provider", provider, *flags, status=1)
    return {finding["code"]: finding for finding in found}


def reduce(ortwise, path, provider="openvino", *flags):
    """The finding, and the operators of the reduced model, which must be valid."""
    found = diagnose(ortwise, path, provider, "--reduce", "bugs", *flags)
    assert "not-reduced" not in found
    folder = ortwise.folder / "bugs" / provider
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    expected = dict(np.load(folder / "expected.npz"))
    answers = reference(folder / "model.onnx", dict(np.load(folder / "inputs.npz")))
    for name, values in np.load(folder / "actual.npz").items():
        np.testing.assert_allclose(answers[name], expected[name], atol=1e-3)
        assert not np.allclose(values, expected[name], atol=1e-2)
    return found["wrong-answer"], [n.op_type for n in onnx.load(folder / "model.onnx").graph.node]


def reproduce(ortwise, provider, package, *arguments):
    """Runs the report's script on that wheel's own Python module."""
    script = ortwise.folder / "bugs" / provider / "reproduce.py"
    env = {**ortwise.env, "PYTHONPATH": os.fspath(runtime(package)), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, script, *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


@pytest.fixture
def openvino(ortwise):
    return ortwise.use("openvino")


def test_the_clip_is_named_and_reproduces_in_plain_python(openvino, tmp_path):
    path = save_model(tmp_path / "m.onnx", clip_model())
    proto = onnx.load(path)
    (clip,) = (node for node in proto.graph.node if node.op_type == "Clip")
    clip.name, clip.doc_string = '/embed/Clip"""', "File /home/someone/secret.py"
    onnx.save(proto, path)
    ids = np.array([-1, 0, 5, 2047])
    np.savez(tmp_path / "in.npz", ids=ids, a0=noise(4))

    finding, operators = reduce(openvino, path, "openvino", "--input", "in.npz")
    assert f"the Clip node '{clip.name}'" in finding["summary"]
    assert operators == ["Clip"]
    folder = tmp_path / "bugs/openvino"
    assert np.load(folder / "inputs.npz")["j"].tolist() == (abs(ids) + 1).tolist()
    for file in folder.iterdir():
        assert b"secret" not in file.read_bytes() and bytes(tmp_path) not in file.read_bytes()

    result = reproduce(openvino, "openvino", "openvino")
    assert result.returncode == 1 and "4 of 4 elements differ" in result.stdout, result.stderr
    assert reproduce(openvino, "openvino", "cpu").returncode == 2
    np.savez(folder / "inputs.npz", j=ids * 0)
    assert reproduce(openvino, "openvino", "openvino").returncode == 0


def test_unsorted_nodes_and_external_weights(openvino, tmp_path):
    proto = onnx.load(save_model(tmp_path / "m.onnx", clip_model()))
    proto.graph.node.reverse()
    for tensor in proto.graph.initializer:
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
        )
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    finding, operators = reduce(openvino, tmp_path / "m.onnx")
    assert "the Clip node that gives 'k'" in finding["summary"] and operators == ["Clip"]


def test_random_operators_and_sequences_are_passed(openvino, tmp_path):
    lookup = LOOKUP.replace("f =", "e =")
    body = f"""r = RandomNormalLike(a20)  s = SequenceConstruct(r, a20)  {lookup}
               count = SequenceLength(s)  t = Cast<to = 1>(count)  f = Sum(e, t, r)"""
    finding, operators = reduce(openvino, save_model(tmp_path / "m.onnx", clip_model(body)))
    assert "Clip" in finding["summary"] and operators == ["Clip"]


def test_a_function_is_named_and_comes_along(openvino, tmp_path):
    header = '<domain: "mine", opset_import: ["" : 17, "mine" : 1]>'
    graph = clip_model(LOOKUP.replace("Clip", "mine.Outer"))
    text = f"""<ir_version: 9, opset_import: ["" : 17, "mine" : 1]> {graph}
        {header} Inner (x, m) => (y) {{ y = Clip(x, m) }}
        {header} Unused (x) => (y) {{ y = Neg(x) }}
        {header} Outer (x, m) => (y) {{ y = mine.Inner(x, m) }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    finding, operators = reduce(openvino, tmp_path / "m.onnx")
    assert operators == ["Outer"] and "calls a function" in " ".join(finding["evidence"])
    reduced = onnx.load(tmp_path / "bugs/openvino/model.onnx")
    assert [function.name for function in reduced.functions] == ["Inner", "Outer"]


def test_without_the_flag_the_node_is_named_and_nothing_is_written(openvino, tmp_path):
    path = save_model(tmp_path / "m.onnx", clip_model())
    finding = diagnose(openvino, path, "openvino")["wrong-answer"]
    assert "Clip" in finding["summary"] and "--reduce" in finding["remedy"]
    assert {file.name for file in tmp_path.iterdir()} <= {"m.onnx", "cache"}


def test_an_earlier_report_is_kept_and_a_bad_folder_is_named(openvino, tmp_path):
    path = save_model(tmp_path / "m.onnx", clip_model())
    earlier = tmp_path / "bugs/openvino/model.onnx"
    earlier.parent.mkdir(parents=True)
    earlier.write_text("mine")
    diagnose(openvino, path, "openvino", "--reduce", "bugs")
    assert earlier.read_text() == "mine" and (tmp_path / "bugs/openvino-2/model.onnx").exists()

    found = diagnose(openvino, path, "openvino", "--reduce", earlier / "below")
    assert "Clip" in found["wrong-answer"]["summary"]
    assert "cannot make a folder" in found["not-reduced"]["evidence"][0]


def test_an_ort_file_cannot_be_reduced(openvino, tmp_path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "m.ort")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    path = save_model(tmp_path / "m.onnx", "g (float[4] x) => (float[4] y) { y = Abs(x) }")
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    name = "DnnlExecutionProvider"
    openvino.use_fake(providers=[name], behaviour={name: [{"fault": "wrong"}]})
    found = diagnose(openvino, "m.ort", "onednn", "--reduce", "bugs")
    assert "wrong-answer" in found and ".onnx file" in found["not-reduced"]["remedy"]
    assert not (tmp_path / "bugs").exists()


def conv_model(path, body):
    graph = f"""g (float[1,129,4] x, float flag) => (float[1,128,4] y) <float zero = {{0}}>
                {{ a = Tanh(x)  {body}  y = Neg(d) }}"""
    proto = onnx.load(save_model(path, graph))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(noise(128, 129, 3), "w"))
    onnx.save(proto, path)
    np.savez(path.parent / "in.npz", x=noise(1, 129, 4), flag=np.float32(1))
    return path


CONV = "b = Sin(a)  c = Conv<pads = [1, 1]>(b, w)  d = Abs(c)"


@pytest.mark.parametrize(
    "runtimes", [("webgpu",), ("cpu", "webgpu-plugin")], ids=["wheel", "plugin"]
)
def test_the_conv_is_named_with_the_option_that_mends_it(ortwise, tmp_path, runtimes):
    path = conv_model(tmp_path / "m.onnx", CONV)
    finding, operators = reduce(ortwise.use(*runtimes), path, "webgpu")
    assert "the Conv node that gives 'c'" in finding["summary"] and operators == ["Conv"]
    assert "--option webgpu.preferredLayout=NCHW" in finding["remedy"]
    plugin = runtime("webgpu-plugin").rglob("libonnxruntime_providers_webgpu.so")
    result = reproduce(ortwise, "webgpu", runtimes[0], *(plugin if len(runtimes) > 1 else ()))
    assert result.returncode == 1 and "relative L2 error" in result.stdout, result.stderr


def test_the_search_enters_the_branch_that_was_taken(ortwise, tmp_path):
    body = f"""negative = Less(flag, zero)  d = If(negative) <
        then_branch = t () => (float[1,128,4] e) {{ c = Conv<pads = [1, 1]>(a, w)  e = Relu(c) }},
        else_branch = e () => (float[1,128,4] z) {{ {CONV.replace("d =", "z =")} }}>"""
    path = conv_model(tmp_path / "m.onnx", body)
    finding, operators = reduce(ortwise.use("webgpu"), path, "webgpu", "--input", "in.npz")
    assert "Conv" in finding["summary"] and operators == ["Conv"]
    assert "the else branch of the If node" in " ".join(finding["evidence"])


def test_a_fault_that_takes_two_nodes_keeps_both(ortwise, tmp_path):
    # The CPU keeps the product in fp32, unless it is an output; WebGPU overflows.
    graph = """g (float16[4] x) => (float16[4] y) {
        a = Abs(x)  square = Mul(a, a)  root = Div(square, a)  y = Neg(root) }"""
    path = save_model(tmp_path / "m.onnx", graph)
    np.savez(tmp_path / "in.npz", x=np.full(4, 300, np.float16))
    finding, operators = reduce(ortwise.use("webgpu"), path, "webgpu", "--input", "in.npz")
    assert operators == ["Mul", "Div"], finding


def test_an_error_that_builds_up_is_not_blamed_on_one_node(ortwise, tmp_path):
    # Each step is under half of fp16's spacing, so WebGPU's sum stands still.
    steps = " ".join(f"v{i + 1} = Add(v{i}, step)" for i in range(40))
    graph = f"g (float16[4] v0, float16[4] step) => (float16[4] v40) {{ {steps} }}"
    path = save_model(tmp_path / "m.onnx", graph)
    np.savez(tmp_path / "in.npz", v0=np.ones(4, np.float16), step=np.full(4, 4e-4, np.float16))
    flags = ("--input", "in.npz", "--tolerance", "0.012")
    finding, operators = reduce(ortwise.use("webgpu"), path, "webgpu", *flags)
    assert "build up" in " ".join(finding["evidence"]) and 25 < len(operators) < 35


def test_the_search_ends_when_its_time_does(ortwise, tmp_path):
    name = "DnnlExecutionProvider"
    rules = [{"fault": "wrong"}, {"fault": "slow", "ms": 700, "if_elements": 64}]
    ortwise.use_fake(providers=[name], behaviour={name: rules})
    path = save_model(tmp_path / "m.onnx", clip_model())
    found = diagnose(ortwise, path, "onednn", "--run-limit", "2")
    assert "starts at" not in found["wrong-answer"]["summary"]
    assert "ran out" in " ".join(line for finding in found.values() for line in finding["evidence"])


def test_a_loop_is_saved_whole_with_the_outer_values_that_it_reads(ortwise, tmp_path):
    body = """twice = Constant<value = int64 {2}>()  yes = Constant<value = bool {1}>()
        first = Constant<value = float {0}>()
        d = Loop(twice, yes, first) <
        body = b (int64 i, bool go, float[] sum) => (bool on, float[] more) {
            on = Identity(go)  c = Conv<pads = [1, 1]>(a, w)  more = Add(sum, c) }>"""
    finding, operators = reduce(
        ortwise.use("webgpu"), conv_model(tmp_path / "m.onnx", body), "webgpu"
    )
    assert "Loop" in finding["summary"] and operators == ["Constant"] * 3 + ["Loop"]
    assert list(np.load(tmp_path / "bugs/webgpu/inputs.npz")) == ["a"]


OPTIMISER_FAULTS = {
    "a wrong answer": (
        "(float[4, 4] x, float[4] v) => (float[4] y)",
        "a = Tanh(x)  t = Transpose<perm = [1, 0]>(a)  p = MatMul(t, v)  y = Sin(p)",
        ["Transpose", "MatMul"],
    ),
    "a failed load": (
        "(double[4] x) => (double[4] y) <double low = {-1}, double high = {2}>",
        "a = Neg(x)  r = Relu(a)  c = Clip(r, low, high)  y = Abs(c)",
        ["Relu", "Clip"],
    ),
}


@pytest.mark.parametrize(
    ("signature", "body", "needed"), OPTIMISER_FAULTS.values(), ids=list(OPTIMISER_FAULTS)
)
def test_a_fault_of_the_optimiser_is_reduced(ortwise, tmp_path, signature, body, needed):
    path = save_model(tmp_path / "m.onnx", f"g {signature} {{ {body} }}")
    ortwise.use("cpu")
    found = {item["code"]: item for item in examine(ortwise, path, "--reduce", "bugs")}
    assert "optimiser-fault" in found and not {"model-fails-on-cpu", "not-reduced"} & set(found)
    assert [n.op_type for n in onnx.load(tmp_path / "bugs/cpu/model.onnx").graph.node] == needed
    assert reproduce(ortwise, "cpu", "cpu").returncode == 1

    lost, used = ortwise.json("run", path)["attempts"]
    assert "ONNX Runtime's optimiser" in lost["reason"] and "--reduce" in lost["remedy"]
    assert used["outcome"] == "used"
    assert ortwise.json("tune", path, "--budget", 2)["best"]["provider"] == "cpu"
    assert ortwise.json("run", path)["source"] == "plan"
