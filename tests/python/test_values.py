"""Every kind of value, to a model and back."""

import collections
import tracemalloc

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from support import save_model

import ortwise


@pytest.fixture
def open_graph(tmp_path):
    return lambda graph: ortwise.InferenceSession(save_model(tmp_path / "m.onnx", graph, opset=21))


@pytest.fixture
def identity(open_graph):
    def make(kind):
        session = open_graph(f"g ({kind} x) => ({kind} y) {{ y = Identity(x) }}")
        return lambda value: session.run(None, {"x": value})[0]

    return make


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        ("float16", np.float16),
        ("bfloat16", ml_dtypes.bfloat16),
        ("float8e4m3fn", ml_dtypes.float8_e4m3fn),
        ("double", np.float64),
        ("bool", np.bool_),
        ("int8", np.int8),
        ("uint16", np.uint16),
        ("int64", np.longlong),
        ("uint64", np.uint64),
    ],
)
def test_element_types(identity, kind, dtype):
    run = identity(f"{kind}[n]")
    values = np.array([0, 1, 3]).astype(dtype)
    for given in [values, [0, 1, 3], values[:0]]:
        answer = run(given)
        assert answer.dtype == dtype
        assert answer.tolist() == values[: len(given)].tolist()


def test_any_layout_is_read_rightly(identity):
    run = identity("float[a, b]")
    base = np.arange(24, dtype=np.float32).reshape(4, 6)
    unaligned = np.frombuffer(b"x" + base.tobytes(), np.float32, offset=1).reshape(4, 6)
    layouts = [base.T, base[::-1, ::2], base.astype(">f4"), np.broadcast_to(base[0], (3, 6))]
    for given in [*layouts, unaligned, base.tolist(), tuple(base), memoryview(base)]:
        np.testing.assert_array_equal(run(given), np.asarray(given))
    np.testing.assert_array_equal(run(onnxruntime.OrtValue.ortvalue_from_numpy(base)), base)


@pytest.mark.parametrize("given", [7, np.int64(7), np.array(7)])
def test_scalars(identity, given):
    answer = identity("int64")(given)
    assert (answer.shape, answer.dtype, answer.item()) == ((), np.int64, 7)


def test_strings(identity):
    run = identity("string[a, b]")
    texts = [["é字", ""], ["a\0b", "d"]]
    for given in [texts, np.array(texts), np.array(texts, object), np.array(texts, "T")]:
        answer = run(given)
        assert (answer.dtype, answer.tolist()) == (object, texts)
    assert run(np.array([[b"ab"]])).tolist() == [["ab"]]
    assert run(np.array(texts).T)[0, 1] == "a\0b"


def test_sequences(identity):
    answer = identity("seq(float[n])")([np.ones(2, np.float32), [3]])
    assert [item.tolist() for item in answer] == [[1, 1], [3]]
    assert identity("seq(float[n])")([]) == []


def test_maps(open_graph):
    session = open_graph("""g (map(string, float) x) => (seq(map(int64, float)) y) {
        row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x)
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [10, 20]>(row)
    }""")
    assert session.run(None, {"x": {"b": 2.5}}) == [[{10: 0, 20: 2.5}]]
    assert session.get_outputs()[0].type == "seq(map(int64,tensor(float)))"
    with pytest.raises(ortwise.Error, match="takes a dict"):
        session.run(None, {"x": np.ones(2)})


def test_optionals(open_graph):
    session = open_graph("""g (optional(float[1]) x) => (bool has, optional(float[1]) nothing) {
        has = OptionalHasElement(x)
        nothing = Optional<type = float[1]>()
    }""")
    assert session.run(None, {"x": [1]}) == [True, None]
    assert session.run(None, {"x": None}) == session.run(None, {}) == [False, None]


def test_any_mapping_is_a_feed(relu):
    feed = collections.UserDict(x=[-1, 1])
    assert ortwise.InferenceSession(relu).run(None, feed)[0].tolist() == [0, 1]


def test_outputs_are_the_callers_for_good(relu):
    session = ortwise.InferenceSession(relu)
    x = np.zeros(3, np.float32)
    kept = []
    for value in range(10):
        x[:] = value
        kept.append(session.run(None, {"x": x})[0][1:])
        session.run(None, {"x": x})[0][:] = -1
    del session
    assert [part.tolist() for part in kept] == [[value] * 2 for value in range(10)]


def test_dense_arrays_are_copied_neither_way(relu):
    session = ortwise.InferenceSession(relu)
    x = np.ones(2_000_000, np.float32)
    x.flags.writeable = False

    def numpy_bytes_for(given):
        tracemalloc.start()
        session.run(None, {"x": given})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert numpy_bytes_for(x) < 100_000
    assert numpy_bytes_for(x[::-1]) >= x.nbytes
