"""Turns what `_exec_record` left into plans."""

import json
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._error import Error
from ._exec_record import FORMAT_VERSION, MODEL_BYTES, MOST_SAMPLES
from ._options import Options
from ._session_options import SessionOptions
from ._snapshot import Snapshot
from ._tune import tune


@dataclass
class Recording:
    model: Path | bytes
    name: str
    options: Snapshot
    providers: list[str]
    files: list[Path]


def say(text: str) -> None:
    print(f"ortwise: {text}", file=sys.stderr, flush=True)


def _read(root: Path, in_memory: Mapping[str, bytes]) -> list[list[Recording]]:
    """For each model, the ways in which it was opened and then run, the most used first."""
    models: dict[str, list[Recording]] = defaultdict(list)
    for file in sorted(root.glob("*/session.json"), key=lambda file: file.stat().st_mtime):
        fields = json.loads(file.read_bytes())
        if fields["version"] != FORMAT_VERSION:
            say("a child process has another release of ortwise, so its inputs are left out")
            continue
        digest = file.parent.name.partition("-")[0]
        recording = Recording(
            Path(fields["path"]) if fields["path"] else in_memory[digest],
            fields["path"] or "a model in memory",
            Snapshot(fields["properties"], fields["calls"]),
            fields["providers"],
            # The names are random, and so is this order.
            sorted(file.parent.glob("*.npz")),
        )
        models[digest].append(recording)
    return [
        sorted(ways, key=lambda way: (bool(way.providers), -len(way.files)))
        for ways in models.values()
    ]


def _samples(files: list[Path]) -> list[dict[str, Any]]:
    samples: list[dict[str, Any]] = []
    size = 0
    for file in files[: 2 * MOST_SAMPLES]:
        try:
            size += file.stat().st_size
            if samples and size > MODEL_BYTES:
                break
            with np.load(file) as saved:
                names = saved["names"].tolist()
                samples.append({name: saved[f"arr_{i}"] for i, name in enumerate(names)})
        except FileNotFoundError:
            # A child that outlives the program has replaced it.
            continue
    return samples


def _tune(ways: list[Recording], budget: float, tolerance: float | None) -> None:
    chosen = ways[0]
    if chosen.providers:
        names = ", ".join(chosen.providers)
        say(f"{chosen.name} is not tuned: a plan cannot overrule the program's choice of {names}")
        return
    samples = _samples(chosen.files)
    if not samples:
        say(f"{chosen.name} is not tuned: no input of it was recorded")
        return
    say(f"tuning {chosen.name} on {len(samples)} recorded calls, for about {budget:g} s")
    options = chosen.options.replay(SessionOptions())
    terms: Options = {"samples": samples}
    if tolerance is not None:
        terms["tolerance"] = tolerance
    result = tune(chosen.model, options, budget=budget, **terms)
    if result.speedup > 1:
        say(f"  {result.speedup:.2f} times as fast with {result.best.description}")
    else:
        say("  nothing beat the untuned choice")
    for note in result.notes:
        say(f"  {note}")
    if any(way.files and not way.providers for way in ways[1:]):
        say("  it was opened with several sets of options; the plan is for the most used")


def tune_recordings(
    root: Path, in_memory: Mapping[str, bytes], budget: float, tolerance: float | None
) -> None:
    """A model that cannot be tuned does not keep the others from it."""
    models = _read(root, in_memory)
    if not models:
        say("nothing is tuned: the program opened no model through ortwise")
    for ways in models:
        try:
            _tune(ways, budget, tolerance)
        except Error as error:
            say(f"{ways[0].name} is not tuned: {error}")
