"""Runs ONNX's test suite, prints the figures, and exits with 1 if a target is missed."""

import argparse
import json
import sys
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

from .figures import Results, misses, report
from .judge import Result
from .runs import BUILD, PARTS, run_part
from .suite import SUITE, case_names


def load(file: Path) -> dict[str, Result]:
    """A later line replaces an earlier one."""
    rows = [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
    return {row.pop("case"): Result(**row) for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.conformance", description=__doc__)
    parser.add_argument("--cases", nargs="+", default=["*"], help="such as 'node/test_clip*'")
    parser.add_argument("--parts", nargs="*", default=PARTS, choices=PARTS, help="those to run")
    parser.add_argument("--results", type=Path, default=BUILD / "conformance", help="a folder")
    arguments = parser.parse_args()
    known = case_names()
    for pattern in arguments.cases:
        if not any(fnmatch(name, pattern) for name in known):
            parser.error(f"no case under {SUITE} matches {pattern}")
    names = [name for name in known if any(fnmatch(name, p) for p in arguments.cases)]

    arguments.results.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts:
        print(f"running {part} on {len(names)} cases", file=sys.stderr)
        with (arguments.results / f"{part}.jsonl").open("a") as file:
            for name, result in zip(names, run_part(part, names), strict=True):
                print(json.dumps({"case": name, **asdict(result)}), file=file, flush=True)

    results: Results = {}
    for part in PARTS:
        stored = load(arguments.results / f"{part}.jsonl")
        if all(name in stored for name in names):
            results[part] = {name: stored[name] for name in names}
    print(report(results))
    sys.exit("\n".join(misses(results)) or None)


if __name__ == "__main__":
    main()
