"""A fixed part of ONNX's test suite on real runtimes, and the runner of `make conformance`."""

import sys

import numpy as np
import pytest
from support import ROOT

sys.path.append(str(ROOT))

from bench.conformance.figures import misses  # noqa: E402
from bench.conformance.judge import Result, judge  # noqa: E402
from bench.conformance.runs import run_part  # noqa: E402
from bench.conformance.suite import BFLOAT16, Case  # noqa: E402

KINDS_OF_VALUE = [
    "node/test_cast_BFLOAT16_to_FLOAT",
    "node/test_cast_FLOAT_to_BFLOAT16",
    "node/test_cast_FLOAT_to_FLOAT16",
    "node/test_cast_STRING_to_FLOAT",
    "node/test_constant",
    "node/test_constantofshape_int_shape_zero",
    "node/test_identity_opt",
    "node/test_identity_sequence",
    "node/test_if_opt",
    "node/test_loop13_seq",
    "node/test_loop16_seq_none",
    "node/test_max_uint64",
    "node/test_optional_has_element_empty",
    "node/test_strnormalizer_nostopwords_nochangecase",
    "node/test_top_k",
    "pytorch-converted/test_Embedding",
    "simple/test_sequence_model8",
]
# By case: what the bare provider does, and whether it serves under ortwise.
PROVIDERS = {
    "openvino": {
        "node/test_bitshift_left_uint32": ("right", True),
        "node/test_gru_batchwise": ("wrong", True),
        "node/test_loop11": ("failed", False),
        "node/test_loop13_seq": ("right", True),
        "node/test_reduce_l1_keep_dims_example": ("wrong", False),
        "node/test_resize_upsample_sizes_nearest": ("right", True),
        "node/test_scatternd_add": ("failed", False),
        "node/test_simple_rnn_batchwise": ("wrong", True),
        "pytorch-converted/test_Conv2d": ("right", True),
    },
    "webgpu": {
        "node/test_convtranspose_3d": ("failed", False),
        "node/test_matmul_2d": ("right", True),
        "node/test_maxpool_with_argmax_2d_precomputed_pads": ("failed", False),
        "node/test_pow_types_float32_int32": ("right", True),
        "node/test_split_zero_size_splits": ("right", False),
        "node/test_tile": ("right", True),
    },
}


def run(names, *parts):
    return {part: dict(zip(names, run_part(part, names), strict=True)) for part in parts}


def test_every_kind_of_value_passes_on_the_cpu():
    for part, cases in run(KINDS_OF_VALUE, "cpu.plain", "cpu.ortwise").items():
        assert {name: r for name, r in cases.items() if r.outcome != "right"} == {}, part


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_provider_serves_where_it_is_right_and_nowhere_else(provider):
    expected = PROVIDERS[provider]
    bare, ours = run(list(expected), f"{provider}.bare", f"{provider}.ortwise").values()
    assert {name: (bare[name].outcome, ours[name].on_provider) for name in expected} == expected
    for name, result in ours.items():
        assert result.outcome == "right" and "unverified" not in result.reason, name


def test_a_provider_that_could_be_given_no_sample_says_so(ortwise):
    case = Case("node/test_split_zero_size_splits")
    flags = ("--input", case.data, "--fallback", "webgpu,cpu")
    verification = ortwise.use("webgpu").json("run", case.model, *flags)["verification"]
    assert verification["status"] == "unverified" and "empty input" in verification["note"]


@pytest.mark.parametrize(
    "answer, expected, outcome",
    [
        ([1000.9, np.nan, np.inf], [1000.0, np.nan, np.inf], "right"),
        ([1002.0], [1000.0], "close"),
        ([1011.0], [1000.0], "wrong"),
        ([1000.0, 0.009], [1000.0, 0.0], "close"),
        ([1000.0, 0.011], [1000.0, 0.0], "wrong"),
        ([np.inf, 1.0], [np.inf, 0.0], "wrong"),
        ([0.0], [np.nan], "wrong"),
        ([10**6 + 1], [10**6], "wrong"),
        (["a", "bc"], ["a", "b"], "wrong"),
        ([[1.0]], [1.0], "wrong"),
        (np.float32([1]), np.float64([1]), "wrong"),
        (np.array([129], BFLOAT16), np.array([128], BFLOAT16), "right"),
        (np.array([132], BFLOAT16), np.array([128], BFLOAT16), "wrong"),
    ],
)
def test_answers_are_graded(answer, expected, outcome):
    assert judge({"y": np.array(answer)}, {"y": np.array(expected)})[0] == outcome
    assert judge({}, {"y": np.array(expected)})[0] == "wrong"


@pytest.mark.parametrize(
    "plain, ours, count, missed",
    [
        ("right", Result("right"), 1, ""),
        ("right", Result("right"), 2, "2 of 100 healthy cases are rejected"),
        ("failed", Result("wrong", on_provider=True), 1, "wrong answer got through"),
        ("wrong", Result("wrong", on_provider=True), 1, ""),
        ("right", Result("failed"), 1, "passes only without ortwise"),
        ("failed", Result("crashed"), 1, "crashed or hung"),
    ],
)
def test_a_missed_target_is_reported(plain, ours, count, missed):
    def part(first):
        return {str(i): first if i < count else Result("right", "", True) for i in range(100)}

    parts = {"plain": Result(plain), "bare": Result("right", "", True), "ortwise": ours}
    found = misses({f"webgpu.{way}": part(first) for way, first in parts.items()})
    assert [missed in text for text in found] == ([True] if missed else [])
