"""Real faults of OpenVINO and WebGPU that must not reach a caller, and healthy models that must
not be taken for faulty ones.

A fault's row has the provider, what that provider does by itself with each call, and the model
with its calls. Several rows plant one fault: OpenVINO's Clip of int64 with no maximum.
"""

import numpy as np
import pytest
from answers import Calls, assert_served_rightly, judge, judge_all, noise

F = np.float32
TABLE = noise(12, 4)
FRACTIONS = np.random.default_rng(0).uniform(0.1, 1, 600)

# `level` should be x to three decimals, for a positive x.
PLANTED = """fine = Mul(x, steps)  whole = Cast<to = 7>(fine)  kept = Clip(whole, zero)
             back = Cast<to = 1>(kept)  level = Div(back, steps)"""


def planted(signature, rest, call, **weights):
    return Calls(f"{signature} {{ {PLANTED}  {rest} }}", call, steps=F(1000), zero=0, **weights)


def branching(inputs, condition, *calls, **weights):
    """Only the branch for a true `taken` has the fault."""
    graph = f"""({inputs}) => (int64[n] y) {{ {condition}
        y = If(taken) <then_branch = faulty () => (int64[n] a) {{ a = Clip(x, zero) }},
                       else_branch = sound () => (int64[n] b) {{ b = Neg(x) }}> }}"""
    return Calls(graph, *calls, zero=0, **weights)


def voice(rate, pitch):
    """A call of silero: 36 ms of a sawtooth's first harmonics."""
    harmonics = np.arange(1, 12)[:, None]
    phase = 2 * np.pi * pitch / rate * np.arange(rate * 36 // 1000)
    wave = (0.2 * np.sin(harmonics * phase) / harmonics).sum(0, keepdims=True)
    return wave, np.zeros((2, 1, 128)), rate


EASY_TO_MISS = {
    "small scores beside large coordinates": (
        "openvino",
        "wrong",
        planted(
            "(float[120, 1] x, float[120, 4] corners) => (float[120, 5] y)",
            "pixels = Mul(corners, side)  y = Concat<axis = 1>(pixels, level)",
            (FRACTIONS[:120, None], FRACTIONS[120:].reshape(120, 4)),
            side=F(1280),
        ),
    ),
    "logits beside a mask value": (
        "openvino",
        "wrong",
        planted(
            "(float[600] x) => (float[600] y)",
            "y = Add(level, mask)",
            FRACTIONS,
            mask=F([-1e9] + [0] * 599),
        ),
    ),
    "a lost infinity": (
        "openvino",
        "wrong",
        planted(
            "(float[600] x) => (float[600] y)",
            "banned = Greater(kept, limit)  y = Where(banned, never, x)",
            FRACTIONS,
            limit=990,
            never=F(-np.inf),
        ),
    ),
    "a lost NaN": (
        "webgpu",
        "wrong",
        Calls(
            "(float[600] x) => (float[600] y) { log = Log(x)  y = Relu(log) }",
            np.r_[-1, 9 * FRACTIONS[1:]],
        ),
    ),
    "one wrong integer among 300": (
        "openvino",
        "wrong",
        Calls(
            "(int64[300] x) => (int64[300] y) { y = Mod(x, buckets) }",
            np.r_[:299, 1_900_000_003],
            buckets=13,
        ),
    ),
}

OTHER_BRANCHES = {
    "silero at its other rate": (
        "openvino",
        "right wrong wrong",
        Calls("silero", voice(16000, 110), voice(8000, 110), voice(8000, 155)),
    ),
    "a branch for one value of an integer": (
        "openvino",
        "right wrong right",
        branching(
            "int64[n] x, int64 mode",
            "taken = Equal(mode, special)",
            *(([3, -4], mode) for mode in (0, 77, 1)),
            special=77,
        ),
    ),
    "a branch for one size": (
        "openvino",
        "right wrong",
        branching(
            "int64[n] x",
            "count = Size(x)  taken = Equal(count, special)",
            [3, -4, 5, -6, 7],
            [3, -4, 5, -6, 7, -8, 9],
            special=7,
        ),
    ),
    "a branch for loud data": (
        "openvino",
        "right wrong",
        branching(
            "int64[n] x, float[4] sound",
            "peak = ReduceMax<keepdims = 0>(sound)  taken = Greater(peak, loud)",
            ([3, -4], [0, 1, 2, 3]),
            ([3, -4], [0, 1, 200, 3]),
            loud=F(100),
        ),
    ),
}

OTHER_SIZES = {
    "positions beyond a window": (
        "openvino",
        "right wrong",
        Calls(
            """(float[n] x) => (float[n] y) {
               count = Size(x)  positions = Range(zero, count, one)  past = Sub(positions, window)
               kept = Clip(past, zero)  bias = Cast<to = 1>(kept)  y = Add(x, bias) }""",
            noise(10),
            noise(1500),
            zero=0,
            one=1,
            window=1024,
        ),
    ),
    # The same size class as the first call.
    "a pool whose last window starts in the padding": (
        "openvino",
        "right wrong",
        Calls(
            """(float[1, 1, n] x) => (float[1, 1, m] y) {
               y = MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>(x) }""",
            noise(1, 1, 6),
            noise(1, 1, 7),
        ),
    ),
    "a slice that a size empties": (
        "webgpu",
        "right crash",
        Calls(
            """(float[1, n] x) => (float[1, m] y)
               { rest = Slice(x, one, far, one)  y = Softmax(rest) }""",
            noise(1, 6),
            noise(1, 1),
            one=[1],
            far=[10**6],
        ),
    ),
    "a selection that the data empties": (
        "webgpu",
        "right crash",
        Calls(
            """(float[3] x) => (float[m] y)
               { good = Greater(x, floor)  chosen = Compress(x, good)  y = Softmax(chosen) }""",
            [1, 2, -1],
            [-1, -2, -3],
            floor=F(0),
        ),
    ),
}

DIVISION = Calls(
    "(int32[2] x, int32[2] by) => (int32[2] y) { y = Div(x, by) }",
    *(([7, 8], [by, 3]) for by in (2, 0, 4)),
)

OTHER_VALUES = {
    "a time in milliseconds": (
        "openvino",
        "right wrong",
        Calls(
            "(int64[1] x) => (int64[1] y) { y = Add(x, minute) }",
            [9],
            [1_800_000_000_000],
            minute=[60_000],
        ),
    ),
    "neighbours that are one float": (
        "openvino",
        "right wrong",
        Calls(
            "(int64[2] x, int64[2] other) => (bool[2] y) { y = Equal(x, other) }",
            ([1, 2], [1, 3]),
            ([1, 2**24], [1, 2**24 + 1]),
        ),
    ),
    "a product that outgrows 32 bits": (
        "openvino",
        "right wrong",
        Calls("(int64[2] x) => (int64[2] y) { y = Mul(x, x) }", [1, 2], [3, 50_000]),
    ),
    "a division by zero": ("webgpu", "right wrong right", DIVISION),
    # The CPU provider of OpenVINO's wheel dies of this call, so it is no place to send it.
    "a division by zero, beside an older CPU": ("openvino", "right wrong right", DIVISION),
    "an index past the table": (
        "openvino",
        "right wrong right right",
        Calls(
            "(int64[2] x) => (float[2, 4] y) { rows = Gather(table, x)  y = Relu(rows) }",
            *([0, index] for index in (5, 10**6, 11, -12)),
            table=TABLE,
        ),
    ),
    "valid indices whose sum is not": (
        "openvino",
        "right wrong",
        Calls(
            """(int64[2] x, int64[2] offset) => (float[2, 4] y)
               { at = Add(x, offset)  y = Gather(table, at) }""",
            ([1, 2], [1, 2]),
            ([1, 7], [1, 7]),
            table=TABLE,
        ),
    ),
    "an index that fitted a longer input": (
        "openvino",
        "right right wrong",
        Calls(
            "(float[n] x, int64[1] at) => (float[1] y) { e = Exp(x)  y = Gather(e, at) }",
            *((noise(size), [at]) for size, at in ((10, 5), (1000, 900), (10, 500))),
        ),
    ),
    "a byte as an index": (
        "openvino",
        "right wrong",
        Calls(
            """(uint8[2] x) => (float[2, 4] y)
               { wide = Cast<to = 7>(x)  at = Add(wide, wide)
                 rows = Gather(table, at)  y = Exp(rows) }""",
            [1, 5],
            [1, 250],
            table=TABLE,
        ),
    ),
    "a scatter out of range": (
        "webgpu",
        "right right wrong",
        Calls(
            "(float[8] x, int64[1, 1] at) => (float[8] y) { y = ScatterND(x, at, new) }",
            *((noise(8), [[at]]) for at in (1, -1, 8)),
            new=F([5]),
        ),
    ),
    "a NaN among the inputs": (
        "openvino",
        "right wrong",
        Calls("(float[3] x) => (float[3] y) { y = Relu(x) }", [1, -2, 3], [1, np.nan, 3]),
    ),
}

FAULTS = EASY_TO_MISS | OTHER_BRANCHES | OTHER_SIZES | OTHER_VALUES


@pytest.mark.parametrize(("provider", "bare", "calls"), FAULTS.values(), ids=list(FAULTS))
def test_no_fault_reaches_the_caller(interpreter, provider, bare, calls):
    wanted = calls.prepare(interpreter).as_written()
    assert judge_all(calls.bare(provider, provider), wanted) == bare
    assert_served_rightly(calls, wanted, ["cpu", provider], [provider, "cpu"])


# Each model decides on Sigmoid(x), whose last bit differs between providers. A row has the
# provider, the output's type, the deciding nodes, and how far above `level` a tie lies.
PAIR = "pair = Concat<axis = 1>(p, level)"
BYTE = "scaled = Mul(p, top)"
NEAR_TIES = {
    "ArgMax": ("openvino", "int64", f"{PAIR}  y = ArgMax<axis = 1>(pair)", 0),
    "TopK": ("webgpu", "int64", f"{PAIR}  best, y = TopK(pair, one)", 0),
    "Greater": ("openvino", "bool", "y = Greater(p, level)", 0),
    "Cast": ("webgpu", "int32", f"{BYTE}  y = Cast<to = 6>(scaled)", 0),
    "Round": ("openvino", "int32", f"{BYTE}  near = Round(scaled)  y = Cast<to = 6>(near)", 0.5),
}


@pytest.mark.parametrize(
    ("provider", "kind", "nodes", "tie"), NEAR_TIES.values(), ids=list(NEAR_TIES)
)
def test_a_near_tie_is_no_fault(interpreter, provider, kind, nodes, tie):
    steps = np.arange(1, 241)[:, None]
    tied = steps % 3 == 0
    p = (steps + tie + np.where(tied, 0, np.where(steps % 2, 0.25, -0.25))) / 255
    calls = Calls(
        f"""(float[240, 1] x, float[240, 1] level) => ({kind}[240, 1] y)
            {{ p = Sigmoid(x)  {nodes} }}""",
        (np.log(p / (1 - p)), steps / 255),
        top=F(255),
        one=[1],
    ).prepare(interpreter)
    [[wanted]] = calls.as_written()

    def differences(answers):
        [[got]] = answers
        apart = abs(got.astype(int) - wanted)
        assert (apart <= tied).all()
        return apart.sum()

    assert differences(calls.bare(provider, provider)) > 0
    for start, answers, serving in calls.served(["cpu", provider], [provider, "cpu"]):
        differences(answers)
        assert serving == provider, f"{start} start"


@pytest.mark.parametrize(("provider", "masked"), [("openvino", -1e9), ("webgpu", -np.inf)])
def test_a_mask_is_no_fault(interpreter, provider, masked):
    calls = Calls(
        """(float[n, 48] x) => (float[n, 48] logits, float[n, 48] p)
           { scores = Tanh(x)  logits = Add(scores, mask)  p = Softmax(logits) }""",
        *(noise(rows, 48) for rows in (4, 1, 20)),
        mask=F([0, masked, masked] * 16),
    ).prepare(interpreter)
    wanted = calls.as_written()
    for got, right in zip(calls.bare(provider, provider), wanted, strict=True):
        assert judge(got, right) == "right" and got[0].min() == masked
    assert_served_rightly(calls, wanted, ["cpu", provider], [provider, "cpu"], stays_on=provider)
