"""Holds an answer against the suite's, element by element, by a rule that is not ortwise's."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from .suite import BFLOAT16, Arrays

Outcome = Literal["right", "close", "wrong", "failed", "crashed", "hung"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
GOOD: tuple[Outcome, ...] = ("right", "close")
# What ONNX's runner allows bfloat16, whose step is 2**-7.
BFLOAT16_TOLERANCE = 2**-6
TIME_LIMIT_S = 120


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    detail: str = ""
    # Bare: the provider was given a node. Through ortwise: it served.
    on_provider: bool = False
    # Through ortwise: why the provider did not serve, or did so unverified.
    reason: str = ""

    @property
    def good(self) -> bool:
        return self.outcome in GOOD


def near(answer: NDArray[Any], expected: NDArray[Any], grade: Outcome) -> NDArray[np.bool_]:
    least = BFLOAT16_TOLERANCE if expected.dtype == BFLOAT16 else 0
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    answer, expected = answer.astype(wide), expected.astype(wide)
    if grade == "right":
        # The suite's own.
        relative, absolute = 1e-3, 1e-7
    else:
        # Where large terms cancel, as in a Fourier transform, rounding follows the largest.
        relative, absolute = 1e-2, 1e-5 * np.abs(expected[np.isfinite(expected)]).max(initial=1)
    return np.asarray(np.isclose(answer, expected, max(relative, least), absolute, equal_nan=True))


def difference(answer: NDArray[Any], expected: NDArray[Any], grade: Outcome) -> str:
    both_text = answer.dtype.kind == expected.dtype.kind == "U"
    if answer.shape != expected.shape or not (both_text or answer.dtype == expected.dtype):
        return f"is {answer.dtype}{list(answer.shape)}, not {expected.dtype}{list(expected.shape)}"
    same = answer == expected if expected.dtype.kind in "biuU" else near(answer, expected, grade)
    off = np.flatnonzero(~same)
    if off.size == 0:
        return ""
    first = f"{answer.flat[off[0]]!s} for {expected.flat[off[0]]!s}"
    return f"is off in {off.size} of {expected.size} elements, first with {first}"


def judge(answer: Arrays, expected: Arrays) -> tuple[Outcome, str]:
    if answer.keys() != expected.keys():
        return "wrong", f"the outputs are {list(answer)}, not {list(expected)}"
    detail = ""
    for grade in GOOD:
        found = {name: difference(answer[name], expected[name], grade) for name in expected}
        if not any(found.values()):
            return grade, detail
        detail = next(f"{name} {text}" for name, text in found.items() if text)
    return "wrong", detail
