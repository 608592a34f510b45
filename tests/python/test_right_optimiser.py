"""Valid models that ONNX Runtime's own optimiser changes or breaks.

A row has the wheel, what that wheel does by itself with each call, the model with its calls, and
the right value in numpy. Should a newer wheel mend a fault, its row fails and needs another.
"""

import re

import numpy as np
import pytest
from answers import ERROR, Calls, assert_served_rightly, judge_all, noise
from numpy.lib.stride_tricks import sliding_window_view

F = np.float32
GAIN, SHIFT, TABLE = noise(5, seed=1), noise(5, seed=2), noise(8, 3)


def layer_norm(signature, *calls, keepdims=1, power=2):
    """In the separate operators that exporters write, and that the optimiser fuses."""
    mean = f"ReduceMean<axes = [-1], keepdims = {keepdims}>"
    graph = f"""{signature} {{
        centre = {mean}(x)  offset = Sub(x, centre)  raised = Pow(offset, power)
        spread = {mean}(raised)  padded = Add(spread, tiny)  root = Sqrt(padded)
        unit = Div(offset, root)  scaled = Mul(unit, gain)  y = Add(scaled, shift) }}"""

    def right(x):
        offset = x - x.mean(-1, keepdims=bool(keepdims))
        spread = (offset**power).mean(-1, keepdims=bool(keepdims))
        return offset / np.sqrt(spread + 1e-5) * GAIN + SHIFT

    return Calls(graph, *calls, power=F(power), tiny=F(1e-5), gain=GAIN, shift=SHIFT), right


PADDED_POOL = (
    Calls(
        """(float[1, 3, 5, 5] x) => (float[1, 3, 5, 5] y)
           { framed = Pad(x, frame)
             y = AveragePool<kernel_shape = [3, 3], pads = [0, 0, 0, 0]>(framed) }""",
        noise(1, 3, 5, 5),
        frame=[0, 0, 1, 1] * 2,
    ),
    lambda x: sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3)).mean(
        (4, 5)
    ),
)

ON_THE_FIRST_CALL = {
    "a norm whose means drop their axis": (
        "cpu",
        "wrong",
        *layer_norm("(float[5, 5] x) => (float[5, 5] y)", noise(5, 5), keepdims=0),
    ),
    "a norm of fourth powers": (
        "cpu",
        "wrong",
        *layer_norm("(float[3, 5] x) => (float[3, 5] y)", noise(3, 5), power=4),
    ),
    "a norm whose gain broadcasts it": (
        "cpu",
        "error",
        *layer_norm("(float[2, 1] x) => (float[2, 5] y)", noise(2, 1)),
    ),
    "a transposed matrix times a vector": (
        "cpu",
        "wrong",
        Calls(
            """(float[4, 4] x, float[4] v) => (float[4] y)
               { turned = Transpose<perm = [1, 0]>(x)  y = MatMul(turned, v) }""",
            (noise(4, 4), noise(4)),
        ),
        lambda x, v: x.T @ v,
    ),
    "the same, with weights enough to be mapped for the check": (
        "cpu",
        "wrong",
        Calls(
            """(float[4, 4] x, float[4] v) => (float[80000] y)
               { turned = Transpose<perm = [1, 0]>(x)  p = MatMul(turned, v)  y = MatMul(p, w) }""",
            (noise(4, 4), noise(4)),
            w=noise(4, 80000),
        ),
        lambda x, v: x.T @ v @ noise(4, 80000),
    ),
    "a coarse quantisation, then a fine one": (
        "cpu",
        "wrong",
        Calls(
            """(float[12] x) => (float[12] y) {
               a = QuantizeLinear(x, coarse, middle)  b = DequantizeLinear(a, coarse, middle)
               c = QuantizeLinear(b, fine, middle)  y = DequantizeLinear(c, fine, middle) }""",
            np.linspace(-1.9, 1.9, 12),
            coarse=F(0.5),
            fine=F(0.02),
            middle=np.uint8(128),
        ),
        lambda x: np.round(2 * x) / 2,
    ),
    "an idle cast times a reciprocal": (
        "cpu",
        "error",
        Calls(
            """(float[3] x, float[3] by) => (float[3] y)
               { same = Cast<to = 1>(x)  inverse = Div(one, by)  y = Mul(same, inverse) }""",
            ([1, -2, 3], [2, 4, 8]),
            one=F(1),
        ),
        lambda x, by: x / by,
    ),
    "Relu and Clip on doubles": (
        "cpu",
        "error",
        Calls(
            "(double[4] x) => (double[4] y) { positive = Relu(x)  y = Clip(positive, low, high) }",
            [-3, -0.5, 0.5, 3],
            low=-1.0,
            high=2.0,
        ),
        lambda x: x.clip(0, 2),
    ),
    "a reshaped shape": (
        "cpu",
        "error",
        Calls(
            """(float[6] x, int64[1, 2] shape) => (float[2, 3] y)
               { flat = Reshape(shape, two)  y = Reshape(x, flat) }""",
            (noise(6), [[2, 3]]),
            two=[2],
        ),
        lambda x, shape: x.reshape(shape[0]),
    ),
    "a cast between a transpose and a product": (
        "cpu",
        "crash",
        Calls(
            """(float16[1, n, 8] x) => (float[n, 1, 3] y)
               { turned = Transpose<perm = [1, 0, 2]>(x)  wide = Cast<to = 1>(turned)
                 y = MatMul(wide, table) }""",
            noise(1, 4, 8),
            table=TABLE,
        ),
        lambda x: x.swapaxes(0, 1) @ TABLE,
    ),
    "zeros around an average pool": ("oldest", "wrong", *PADDED_POOL),
    "an RMS norm with its epsilon on the left": (
        "oldest",
        "wrong",
        Calls(
            """(float[1, 4, 5] x) => (float[1, 4, 5] y) {
               squares = Pow(x, two)  mean = ReduceMean<axes = [-1]>(squares)
               padded = Add(tiny, mean)  root = Sqrt(padded)  unit = Div(x, root)
               y = Mul(unit, gain) }""",
            noise(1, 4, 5) * 1e-3,
            two=F(2),
            tiny=F(1e-6),
            gain=GAIN,
        ),
        lambda x: x / np.sqrt(1e-6 + (x * x).mean(-1, keepdims=True)) * GAIN,
    ),
    "a transpose times itself": (
        "oldest",
        "error",
        Calls(
            """(float[2, 3, 3] x) => (float[2, 3, 3] y)
               { turned = Transpose<perm = [0, 2, 1]>(x)  square = MatMul(turned, turned)
                 y = Add(square, turned) }""",
            noise(2, 3, 3),
        ),
        lambda x: (x @ x + x).swapaxes(1, 2),
    ),
}

ON_A_LATER_CALL = {
    "real data beside a constant mask, after a warm-up": (
        "cpu",
        "right wrong",
        Calls(
            """(float[4, 4] x, float[4] v, float[8, 4] mask) => (float[8, 4] y)
               { turned = Transpose<perm = [1, 0]>(x)  p = MatMul(turned, v)  y = Mul(p, mask) }""",
            (np.zeros((4, 4)), np.zeros(4), np.ones((8, 4))),
            (noise(4, 4), noise(4), np.ones((8, 4))),
        ),
        lambda x, v, mask: x.T @ v * mask,
    ),
    "an integer reciprocal of more than one": (
        "cpu",
        "right wrong",
        Calls(
            """(int64[2] x, int64[2] by) => (int64[2] y)
               { inverse = Div(one, by)  y = Mul(inverse, x) }""",
            ([8, 9], [1, 1]),
            ([8, 9], [2, 3]),
            one=1,
        ),
        lambda x, by: 1 // by * x,
    ),
    "a norm of one column": (
        "cpu",
        "right error",
        *layer_norm("(float[2, n] x) => (float[2, 5] y)", noise(2, 5), noise(2, 1)),
    ),
    # The optimiser makes this a Slice, which stops at the table's end without complaint.
    "more positions than the table has": (
        "cpu",
        "right wrong",
        Calls(
            """(float[n] x) => (float[n, 3] y)
               { count = Size(x)  positions = Range(zero, count, one)
                 y = Gather(table, positions) }""",
            noise(4),
            noise(20),
            zero=0,
            one=1,
            table=TABLE,
        ),
        lambda x: TABLE[: x.size] if x.size <= len(TABLE) else None,
    ),
}

FAULTS = ON_THE_FIRST_CALL | ON_A_LATER_CALL


def right_answers(calls, right):
    """The unoptimised CPU's, once numpy has agreed. `right` gives None for a bad call."""
    wanted = calls.as_written()
    for feed, outputs in zip(calls.feeds, wanted, strict=True):
        value = right(**feed)
        if value is None:
            assert outputs == ERROR
        else:
            np.testing.assert_allclose(outputs[0], value, 1e-4, 1e-4)
    return wanted


@pytest.mark.parametrize(("wheel", "bare", "calls", "right"), FAULTS.values(), ids=list(FAULTS))
def test_the_model_is_served_as_written(interpreter, wheel, bare, calls, right):
    wanted = right_answers(calls.prepare(interpreter), right)
    assert judge_all(calls.bare(wheel), wanted) == bare
    assert_served_rightly(calls, wanted, [wheel])


def test_a_provider_is_not_rejected_for_the_optimisers_fault(interpreter):
    calls, right = PADDED_POOL
    wanted = right_answers(calls.prepare(interpreter), right)
    assert judge_all(calls.bare("oldest"), wanted) == "wrong"
    assert judge_all(calls.bare("openvino", "openvino"), wanted) == "right"
    assert_served_rightly(calls, wanted, ["oldest", "openvino"], ["openvino"], stays_on="openvino")


def test_the_next_runtime_serves_where_no_level_works(interpreter):
    calls = Calls(
        "(uint8[1, 1, 2, 3] x) => (int32[1, 1, 2, 3] y) { y = ConvInteger(x, signed) }",
        [[[[0, 1, 2], [50, 100, 255]]]],
        signed=np.int8([[[[-3]]]]),
    ).prepare(interpreter)
    wanted = right_answers(calls, lambda x: -3 * x.astype(int))
    assert calls.bare("oldest") == calls.bare("oldest", level="ORT_DISABLE_ALL") == [ERROR]
    assert_served_rightly(calls, wanted, ["oldest", "cpu"])


def test_a_model_that_runs_only_when_optimised_keeps_running(interpreter):
    # The optimiser folds the Shape away, and the Reshape that fails with it.
    graph = """(float[n] x) => (float[n] y)
               { r = Reshape(x, seven)  s = Shape(r)  c = Cast<to = 1>(s)  y = Add(x, c) }"""
    for size in 3, 100:
        calls = Calls(graph, noise(size), seven=[7]).prepare(interpreter)
        assert calls.bare("cpu", level="ORT_DISABLE_ALL") == [ERROR]
        assert_served_rightly(calls, [[noise(size) + 7]], ["cpu"])


def test_no_input_value_is_stored_unless_it_steers_a_branch(interpreter):
    graph = """(int64[1] token, bool flag) => (int64[1] y)
               { y = If(flag) <then_branch = a () => (int64[1] p) { p = Neg(token) },
                               else_branch = b () => (int64[1] q) { q = Abs(token) }> }"""
    calls = Calls(graph, *(([token], True) for token in (1234, 1235, 1236))).prepare(interpreter)
    assert_served_rightly(calls, calls.as_written(), ["cpu"])
    [record] = (file for file in interpreter.folder.glob("**/optimiser/*") if file.is_file())
    text = "".join(record.read_text().split())
    assert '"steering_values":[]' in text and not re.search(r"\b123[456]\b", text)
