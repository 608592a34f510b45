"""`--input` on ONNX's .pb files."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import save_model

SUITE = Path("/usr/share/libonnx-testdata/data")
VALUES = {
    "FLOAT": [1.5, -2.25, 0],
    "DOUBLE": [1e-300, -2.25, 0],
    "FLOAT16": [1.5, -2.25, 65504],
    "BFLOAT16": [1.5, -2.25, 2.0**100],
    "FLOAT8E4M3FN": [1.5, -2.25, 448],
    "FLOAT8E4M3FNUZ": [1.5, -2.25, 240],
    "FLOAT8E5M2": [1.5, -2.5, 57344],
    "FLOAT8E5M2FNUZ": [1.5, -2.5, 57344],
    "BOOL": [True, False, True],
    **{f"INT{bits}": [-(2 ** (bits - 1)), -1, 2 ** (bits - 1) - 1] for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": [0, 1, 2**bits - 1] for bits in (8, 16, 32, 64)},
    "STRING": ["", "zwölf", "a b"],
}


def save(path, message):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(message.SerializeToString())
    return path


def run(ortwise, model, *inputs):
    flags = [word for flag in inputs for word in ("--input", flag)]
    report = ortwise.json("run", model, *flags, "--output", "out.npz")
    assert report["generated_inputs"] == []
    with np.load(ortwise.folder / "out.npz") as outputs:
        return dict(outputs)


@pytest.fixture
def difference(tmp_path):
    return save_model(
        tmp_path / "sub.onnx", "g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }"
    )


def floats(*values, name=""):
    return numpy_helper.from_array(np.float32(values), name)


@pytest.mark.parametrize("storage", ["typed", "raw", "external"])
def test_every_type_is_read_from_every_field(ortwise, tmp_path, storage):
    nodes, inputs, outputs = [], [], []
    for number, (name, values) in enumerate(VALUES.items()):
        kind = getattr(TensorProto, name)
        tensor = helper.make_tensor(name, kind, [3], values)
        if storage != "typed" and name != "STRING":
            tensor = numpy_helper.from_array(numpy_helper.to_array(tensor), name)
        file = tmp_path / f"set/input_{number}.pb"
        file.parent.mkdir(exist_ok=True)
        if storage == "external" and name != "STRING":
            file.with_name(name).write_bytes(b"12345" + tensor.raw_data + b"678")
            onnx.external_data_helper.set_external_data(tensor, name, offset=5)
            tensor.ClearField("raw_data")
        save(file, tensor)
        to = TensorProto.FLOAT if "FLOAT" in name else kind
        attributes = {} if to == kind else {"to": to}
        op = "Cast" if attributes else "Identity"
        nodes.append(helper.make_node(op, [name], [name.lower()], **attributes))
        inputs.append(helper.make_tensor_value_info(name, kind, [3]))
        outputs.append(helper.make_tensor_value_info(name.lower(), to, [3]))
    graph = helper.make_graph(nodes, "g", inputs, outputs)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    answers = run(ortwise, save(tmp_path / "all.onnx", model), "set")
    assert {name: answers[name.lower()].tolist() for name in VALUES} == VALUES


@pytest.mark.parametrize(
    "case",
    [
        "node/test_sequence_insert_at_front",
        "node/test_optional_get_element",
        "node/test_optional_get_element_sequence",
        "node/test_optional_has_element_empty",
        "node/test_cast_BFLOAT16_to_FLOAT",
        "node/test_constant",
        "pytorch-converted/test_Conv2d",
    ],
)
def test_onnx_s_own_data_sets_give_their_outputs(ortwise, case):
    folder = SUITE / case / "test_data_set_0"
    answers = list(run(ortwise, SUITE / case / "model.onnx", folder).values())
    wanted = (folder / "output_0.pb").read_bytes()
    if "sequence" in case:
        expected = numpy_helper.to_list(onnx.SequenceProto.FromString(wanted))
    else:
        expected = [numpy_helper.to_array(TensorProto.FromString(wanted))]
    for answer, array in zip(answers, expected, strict=True):
        np.testing.assert_allclose(answer, array, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "key_type, vocabulary, keys",
    [
        ("string", 'string_vocabulary = ["a", "b", "c"]', ["c", "a"]),
        ("int64", "int64_vocabulary = [-4, 5, 6]", [np.int64(6), np.int64(-4)]),
    ],
)
def test_a_map_is_read(ortwise, tmp_path, key_type, vocabulary, keys):
    model = save_model(
        tmp_path / "map.onnx",
        f"g (map({key_type}, float) x) => (float[1,3] y)"
        f"{{ y = ai.onnx.ml.DictVectorizer <{vocabulary}> (x) }}",
    )
    entries = {keys[0]: np.array(3, np.float32), keys[1]: np.array(1, np.float32)}
    file = save(tmp_path / "x.pb", numpy_helper.from_dict(entries))
    assert run(ortwise, model, file)["y"].tolist() == [[1, 0, 3]]


def test_a_file_finds_its_input_by_flag_then_contents_then_number(ortwise, tmp_path, difference):
    named = save(tmp_path / "input_0.pb", floats(1, 2, name="b"))
    other = save(tmp_path / "Große Zahl.PB", floats(10, 10))
    assert run(ortwise, difference, named, f"a={other}")["y"].tolist() == [9, 8]
    assert run(ortwise, difference, f"a={named}", f"b={other}")["y"].tolist() == [-9, -8]
    numbered = shutil.copy(other, tmp_path / "input_1.pb")
    assert run(ortwise, difference, numbered, f"a={named}")["y"].tolist() == [-9, -8]
    assert "which input" in ortwise.error("run", difference, "--input", other, status=2)["message"]


def outside():
    tensor = floats(1, 2)
    onnx.external_data_helper.set_external_data(tensor, "../sub.onnx")
    tensor.ClearField("raw_data")
    return tensor.SerializeToString()


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (floats(1, 2).SerializeToString()[:-1], "cut short"),
        (numpy_helper.from_list([np.float32([1, 2])]).SerializeToString(), "sequence"),
        (TensorProto(data_type=1, dims=[2], float_data=[1]).SerializeToString(), "holds 4"),
        (TensorProto(data_type=3, int32_data=[300]).SerializeToString(), "does not fit int8"),
        (TensorProto(data_type=1, dims=[-2]).SerializeToString(), "negative"),
        (helper.make_tensor("", TensorProto.INT4, [2], [1, 2]).SerializeToString(), "cannot hold"),
        (outside(), "outside"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(ortwise, tmp_path, difference, content, cause):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/input_0.pb").write_bytes(content)
    error = ortwise.error("run", difference, "--input", "set", status=2)
    assert error["code"] == "bad-input" and "input_0.pb" in error["message"]
    assert cause in error["cause"]


def test_a_tensor_is_not_mistaken_for_an_absent_optional(ortwise, tmp_path):
    model = SUITE / "node/test_optional_has_element/model.onnx"
    file = save(tmp_path / "x.pb", floats(1, 2, 3, 4))
    assert "OptionalProto" in ortwise.error("run", model, "--input", file, status=2)["message"]


def test_each_data_set_is_a_sample_to_tune_on(ortwise, tmp_path):
    model = save_model(tmp_path / "m.onnx", "g (float[n] x) => (float[n] y) { y = Relu(x) }")
    save(tmp_path / "test_data_set_0/input_0.pb", floats(1, 2, 3))
    save(tmp_path / "test_data_set_1/input_0.pb", numpy_helper.from_array(np.ones((1, 1), "f")))
    ortwise("tune", model, "--budget", "1", "--input", "test_data_set_0")
    assert "rank" in ortwise.error("tune", model, "--input", ".", status=2)["message"]


def test_a_folder_without_inputs_is_refused(ortwise, difference):
    assert "input_0.pb" in ortwise.error("run", difference, "--input", ".", status=2)["cause"]
