"""Counts the results, and holds them against the targets."""

from collections.abc import Callable
from dataclasses import dataclass

from .judge import OUTCOMES, Result

# By part, then by case.
Results = dict[str, dict[str, Result]]
REJECTED_SHARE = 0.02
# The suite's input lies on a tie, 25.5, which ortwise lets a Round take either way.
OTHER_SIDE_OF_A_TIE = {
    "node/test_dynamicquantizelinear_expanded": (
        "y is off in 1 of 6 elements, first with 178 for 179"
    )
}


@dataclass(frozen=True)
class Runs:
    """One case on one runtime. On the CPU, `bare` is `plain`."""

    name: str
    plain: Result
    bare: Result
    ortwise: Result

    @property
    def taken(self) -> bool:
        # A provider that breaks while compiling never gets as far as a placement.
        return self.bare.on_provider or (self.plain.good and not self.bare.good)

    @property
    def tied(self) -> bool:
        return OTHER_SIDE_OF_A_TIE.get(self.name) == self.ortwise.detail

    @property
    def healthy(self) -> bool:
        return self.taken and self.bare.good

    @property
    def rejected(self) -> bool:
        return self.healthy and not self.ortwise.on_provider

    @property
    def judged(self) -> bool:
        """Where the runtime's own CPU misses the expected output, a provider cannot be blamed."""
        return self.plain.outcome != "wrong"


Test = Callable[[Runs], bool]


def bare_is(outcome: str) -> Test:
    return lambda runs: runs.taken and runs.judged and runs.bare.outcome == outcome


BARE: dict[str, Test] = {
    "bare: taken": lambda runs: runs.taken,
    **{f"bare: {outcome}": bare_is(outcome) for outcome in OUTCOMES},
    "bare: wrong on the CPU too": lambda r: r.taken and not r.judged and not r.bare.good,
}
THROUGH: dict[str, Test] = {
    "served by the provider": lambda runs: runs.ortwise.on_provider,
    "served unverified": lambda runs: runs.ortwise.reason.startswith("unverified"),
    "wrong, as on the CPU": lambda runs: not runs.judged and runs.ortwise.outcome == "wrong",
    "on the other side of a tie": lambda runs: runs.tied,
    "healthy": lambda runs: runs.healthy,
    "healthy, but rejected": lambda runs: runs.rejected,
}
# No case may meet any of these.
FAULTS: dict[str, Test] = {
    "wrong answer got through": lambda r: r.judged and r.ortwise.outcome == "wrong" and not r.tied,
    "crashed or hung": lambda runs: runs.ortwise.outcome in ("crashed", "hung"),
    "passes only without ortwise": lambda r: r.plain.good and not (r.ortwise.good or r.tied),
}
CPU_FAULTS: dict[str, Test] = {
    **FAULTS,
    "less exact with ortwise": lambda r: (r.plain.outcome, r.ortwise.outcome) == ("right", "close"),
}


def by_provider(results: Results) -> dict[str, dict[str, Runs]]:
    """Only the providers that have all their parts."""
    found = {}
    for provider in dict.fromkeys(part.split(".")[0] for part in results):
        ways = ("plain", "plain" if provider == "cpu" else "bare", "ortwise")
        parts = [results.get(f"{provider}.{way}", {}) for way in ways]
        if all(parts):
            found[provider] = {
                name: Runs(name, *(part[name] for part in parts)) for name in parts[0]
            }
    return found


def meeting(test: Test, cases: dict[str, Runs]) -> list[str]:
    return [name for name, runs in cases.items() if test(runs)]


def table(rows: list[list[object]]) -> str:
    return "\n".join(f"{row[0]:<28}" + "".join(f"{c:>14}" for c in row[1:]) for row in rows)


def report(results: Results) -> str:
    rows: list[list[object]] = [["", *OUTCOMES]]
    for part, cases in results.items():
        rows.append([part, *(sum(r.outcome == o for r in cases.values()) for o in OUTCOMES)])
    sections = [table(rows)]
    providers = {name: cases for name, cases in by_provider(results).items() if name != "cpu"}
    if providers:
        rows = [["", *providers]]
        for label, test in (BARE | THROUGH | FAULTS).items():
            rows.append([label, *(len(meeting(test, cases)) for cases in providers.values())])
        sections.append(table(rows))
    rejections = [
        f"{provider} is rejected on {name}: {runs.ortwise.reason}"
        for provider, cases in providers.items()
        for name, runs in cases.items()
        if runs.rejected
    ]
    return "\n\n".join([*sections, "\n".join(rejections)]).rstrip()


def misses(results: Results) -> list[str]:
    found = []
    for provider, cases in by_provider(results).items():
        for label, test in (CPU_FAULTS if provider == "cpu" else FAULTS).items():
            for name in meeting(test, cases):
                found.append(f"{provider}, {name}: {label}: {cases[name].ortwise.detail}")
        healthy = sum(runs.healthy for runs in cases.values())
        rejected = sum(runs.rejected for runs in cases.values())
        if provider != "cpu" and rejected > 0 and rejected >= REJECTED_SHARE * healthy:
            found.append(f"{provider}: {rejected} of {healthy} healthy cases are rejected")
    return found
