"""Makes the benchmarks' inputs from real text, files, speech and pictures of text.

Usage: samples.py DEPS. Each case gets DEPS/samples/CASE/*.npz to tune on, CASE/unseen/ with other
data of that shape, and CASE/other/ with another shape. The padded batches, which only speed.py
runs, go into DEPS/padded-samples.
"""

import json
import os
import random
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from applications import prose
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parent.parent
DEPS = Path(sys.argv[1])
WORDS = re.findall(r"[a-z]+|[,.]", (ROOT / "LICENSE").read_text().lower())
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ, ænd ðˈɛn ɪt ɹˈʌnz ɐwˈeɪ."
SAMPLES_PER_CASE = 4

Sample = dict[str, NDArray[np.generic]]


def sentences(number: int, batch: int, length: int) -> Sample:
    pieces = (DEPS / "models/minilm/vocab.txt").read_text().split("\n")
    ids = {piece: index for index, piece in enumerate(pieces)}
    text = np.array([ids.get(word, ids["[UNK]"]) for word in WORDS], np.int64)
    starts = [17 * (number * batch + row) for row in range(batch)]
    rows = np.stack([np.roll(text, -start)[:length] for start in starts])
    rows[:, 0], rows[:, -1] = ids["[CLS]"], ids["[SEP]"]
    return {"input_ids": rows, "attention_mask": np.ones_like(rows), "token_type_ids": rows * 0}


def padded(texts: Sequence[str | tuple[str, str]]) -> Sample:
    """To the longest of them, which is the least that a batch can have."""
    sys.path.append(str(DEPS / "applications"))
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(DEPS / "models/minilm-tokenizer/tokenizer.json"))
    tokenizer.enable_truncation(512)
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(list(texts))
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {
        name: np.array([getattr(row, field) for row in rows], np.int64)
        for name, field in fields.items()
    }


def padded_sentences(number: int, batch: int) -> Sample:
    return padded(random.Random(number).sample(prose.sentences(), batch))


def padded_pairs(number: int, batch: int) -> Sample:
    """One query with each of the passages that a search has found."""
    found = random.Random(number).sample(prose.passages(), batch)
    return padded([(found[0][0], passage) for _, passage in found])


def file_ends(number: int, batch: int) -> Sample:
    names = ["scripts/fetch.py", "src/support/base/text.cpp", "docs/models.md", "Makefile"]
    names += ["LICENSE", "CMakeLists.txt", "pyproject.toml", "docs/tuning.png"]
    data = np.frombuffer((ROOT / names[number]).read_bytes(), np.uint8).astype(np.int32)
    return {"bytes": np.tile(np.concatenate([data[:1024], data[-1024:]]), (batch, 1))}


def phonemes(number: int, length: int) -> Sample:
    table = json.loads((DEPS / "models/piper/config.json").read_text())["phoneme_id_map"]
    ids = [value for sound in PHONEMES[4 * number :] for value in (table[sound][0], 0)]
    return {
        "input": np.array([[table["^"][0], *ids[: length - 2], table["$"][0]]], np.int64),
        "input_lengths": np.array([length], np.int64),
        # Without noise, every run does the same work and gives the same answer.
        "scales": np.array([0, 1, 0], np.float32),
    }


def styled_phonemes(number: int, length: int) -> Sample:
    table = json.loads((DEPS / "models/kokoro/tokenizer.json").read_text())["model"]["vocab"]
    ids = [table[sound] for sound in PHONEMES[4 * number :]][: length - 2]
    return {
        "input_ids": np.array([[0, *ids, 0]], np.int64),
        # A made-up voice.
        "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }


@cache
def spoken(number: int, length: int) -> NDArray[np.float64]:
    """At 16 kHz."""
    import onnxruntime

    voice = onnxruntime.InferenceSession(str(DEPS / "models/piper/model.onnx"))
    audio = voice.run(None, phonemes(number, length))[0].ravel()
    times = np.arange(0, len(audio), 22050 / 16000)
    return np.asarray(np.interp(times, range(len(audio)), audio), np.float64)


def spectrogram(number: int, batch: int) -> Sample:
    """Whisper's log-mel features of 30 s of speech."""
    audio = np.resize(spoken(number, 90), 3000 * 160 + 400)
    frames = np.lib.stride_tricks.sliding_window_view(audio, 400)[::160][:3000]
    power = np.abs(np.fft.rfft(frames * np.hanning(401)[:400])) ** 2
    # Slaney's scale is linear up to 1 kHz, and logarithmic from there.
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, 82)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    bands = np.lib.stride_tricks.sliding_window_view(edges, 3)
    filters = [np.interp(40 * np.arange(201), at, [0, 2 / (at[2] - at[0]), 0]) for at in bands]
    levels = np.log10(np.maximum(np.array(filters) @ power.T, 1e-10))
    features = (np.maximum(levels, levels.max() - 8) + 4) / 4
    return {"input_features": np.tile(features.astype(np.float32), (batch, 1, 1))}


def photograph(number: int, batch: int) -> Sample:
    file = sorted((DEPS / "photographs").glob("[a-z]*"))[number]
    image = np.asarray(ImageOps.fit(Image.open(file).convert("RGB"), (224, 224))) / 255
    pixels = ((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    return {"pixel_values": np.tile(pixels.astype(np.float32, order="C"), (batch, 1, 1, 1))}


def speech(number: int, batch: int) -> Sample:
    window = spoken(0, 60)[2000 * (number + 1) :][:576]
    return {
        "input": np.tile(window.astype(np.float32), (batch, 1)),
        "state": np.zeros((2, batch, 128), np.float32),
        "sr": np.array(16000, np.int64),
    }


def picture(number: int, height: int, width: int) -> Sample:
    image = Image.new("RGB", (width, height), "white")
    for line, top in enumerate(range(6, height - 30, 56)):
        text = " ".join(WORDS[9 * (number + line) :][:9])
        ImageDraw.Draw(image).text((6, top), text, "black", ImageFont.load_default(30))
    return {"x": (np.asarray(image, np.float32).transpose(2, 0, 1)[None] / 127.5 - 1).copy()}


# The model, the maker, the sizes to tune on, and other sizes to check the plan on.
CASES: dict[str, tuple[str, Callable[..., Sample], tuple[int, ...], tuple[int, ...]]] = {
    "minilm-1x16": ("minilm/model", sentences, (1, 16), (2, 33)),
    "minilm-8x128": ("minilm/model", sentences, (8, 128), (1, 2)),
    "minilm-padded": ("minilm/model", padded_sentences, (32,), (5,)),
    "cross-encoder": ("exported/reranker/model", padded_pairs, (32,), (5,)),
    "minilm-int8": ("minilm-int8/model", sentences, (1, 128), (1, 32)),
    "magika": ("magika/model", file_ends, (1,), (3,)),
    "silero": ("silero/model", speech, (1,), (2,)),
    "ocr-cls": ("ocr/cls", picture, (48, 192), (48, 320)),
    "ocr-rec": ("ocr/rec", picture, (48, 320), (48, 512)),
    "ocr-det": ("ocr/det", picture, (640, 640), (320, 480)),
    "piper": ("piper/model", phonemes, (60,), (90,)),
    "resnet-50": ("resnet50/model", photograph, (1,), (2,)),
    "whisper": ("whisper/model", spectrogram, (1,), (2,)),
    "kokoro": ("kokoro/model", styled_phonemes, (16,), (24,)),
}


def main() -> None:
    for parent in ("samples", "padded-samples"):
        shutil.rmtree(DEPS / parent, ignore_errors=True)
    for name, (model, make, sizes, other_sizes) in CASES.items():
        is_padded = make in (padded_sentences, padded_pairs)
        folder = DEPS / ("padded-samples" if is_padded else "samples") / name
        (folder / "other").mkdir(parents=True)
        (folder / "unseen").mkdir()
        (folder / "model.txt").write_text(f"models/{model}.onnx")
        for number in range(SAMPLES_PER_CASE):
            np.savez(folder / f"{number}.npz", allow_pickle=False, **make(number, *sizes))
            unseen = make(SAMPLES_PER_CASE + number, *sizes)
            np.savez(folder / f"unseen/{number}.npz", allow_pickle=False, **unseen)
        np.savez(folder / "other/0.npz", allow_pickle=False, **make(0, *other_sizes))


if __name__ == "__main__":
    main()
