"""rapidocr end to end: unpatched against patched, untuned and tuned. See docs/python-patch.md.

Usage: rapidocr_patched.py DEPS, with ortwise importable.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

TARGET = 1.3
BUDGET_SECONDS = 40
TUNING_PAGES = 8
ROUNDS = 28
# Plain ONNX Runtime's threads spin for tens of milliseconds after a call.
REST_SECONDS = 0.15
WORDS = """the of and invoice total number date market report water paper company between system
public second morning question family station amount order delivery north account several"""

Answer = dict[str, Any]


def page(folder: Path, number: int) -> Path:
    """Pages are of one size, as from a scanner. The lines differ in number and length."""
    chance = random.Random(number)
    image = Image.new("RGB", (960, 736), "white")
    for line in range(chance.randint(5, 9)):
        text = " ".join(chance.choices(WORDS.split(), k=chance.randint(2, 6)))
        ImageDraw.Draw(image).text((30, 30 + 76 * line), text, "black", ImageFont.load_default(32))
    image.save(file := folder / f"{number}.png")
    return file


class Side:
    def __init__(self, deps: Path, cache: Path, *launcher: str) -> None:
        runtimes = [str(deps / "runtimes" / name) for name in ("cpu", "openvino")]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("ORTWISE_")} | {
            "ORT_DISABLE_TELEMETRY": "1",
            "ORTWISE_CACHE_DIR": str(cache),
            "ORTWISE_RUNTIME_PATH": os.pathsep.join(runtimes),
            "PYTHONPATH": os.pathsep.join([*sys.path[1:], str(deps / "applications")]),
        }
        application = Path(__file__).with_name("rapidocr_app.py")
        self.process = subprocess.Popen(
            [sys.executable, *launcher, application, deps / "models/ocr"],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def read(self, picture: Path) -> Answer:
        assert self.process.stdin and self.process.stdout
        time.sleep(REST_SECONDS)
        print(picture, file=self.process.stdin, flush=True)
        answer: Answer = json.loads(self.process.stdout.readline() or sys.exit("rapidocr died"))
        return answer


def same(answer: Answer, expected: Answer) -> bool:
    return bool(
        answer["texts"] == expected["texts"]
        and np.allclose(answer["boxes"], expected["boxes"], rtol=0, atol=1)
        and np.allclose(answer["scores"], expected["scores"], rtol=0, atol=0.01)
    )


def tune(deps: Path, folder: Path) -> None:
    launcher = ("-m", "ortwise", "exec", "--tune", "--budget", str(BUDGET_SECONDS))
    side = Side(deps, folder / "tuned", *launcher)
    with side.process:
        for number in range(TUNING_PAGES):
            side.read(page(folder, number))
    if side.process.returncode != 0:
        sys.exit("tuning failed")


def measure(deps: Path, folder: Path) -> dict[str, list[Answer]]:
    """Each round is a page that neither the tuner nor any side has seen."""
    sides = {
        "unpatched": Side(deps, folder / "unused"),
        "unpatched again": Side(deps, folder / "unused"),
        "patched, untuned": Side(deps, folder / "untuned", "-m", "ortwise", "exec"),
        "patched, tuned": Side(deps, folder / "tuned", "-m", "ortwise", "exec"),
    }
    names = list(sides)
    answers: dict[str, list[Answer]] = {name: [] for name in names}
    with ExitStack() as running:
        for side in sides.values():
            running.enter_context(side.process)
            side.read(page(folder, TUNING_PAGES))
        for turn in range(ROUNDS):
            picture = page(folder, TUNING_PAGES + 1 + turn)
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                answers[name].append(sides[name].read(picture))
    return answers


def show(answers: dict[str, list[Answer]]) -> None:
    print("| Side | Page, ms | det | cls | rec | Speed-up | Quartiles | Same answers |")
    print("|---|---|---|---|---|---|---|---|")
    speedups = {}
    wrong = 0
    for name, own in answers.items():
        pairs = list(zip(own, answers["unpatched"], strict=True))
        ratios = [plain["seconds"] / answer["seconds"] for answer, plain in pairs]
        low, speedups[name], high = statistics.quantiles(ratios, n=4)
        times = np.median([[answer["seconds"], *answer["stages"]] for answer in own], axis=0)
        right = sum(same(*pair) for pair in pairs)
        wrong += len(pairs) - right
        cells = [name, *(f"{1000 * seconds:.0f}" for seconds in times), f"{speedups[name]:.2f}"]
        print("|", " | ".join([*cells, f"{low:.2f} to {high:.2f}", f"{right} of {len(own)}"]), "|")
    verdict = "met" if speedups["patched, tuned"] >= TARGET else "a MISS"
    print(f"\nThe target is {TARGET} tuned: {verdict}.")
    if wrong:
        sys.exit(f"{wrong} answers differ from the unpatched ones")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    deps = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        tune(deps, Path(folder))
        show(measure(deps, Path(folder)))


if __name__ == "__main__":
    main()
