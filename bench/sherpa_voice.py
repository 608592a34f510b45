"""Usage: sherpa_voice.py VOICE FOLDER. A piper voice as sherpa-onnx takes it, and its speech."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."
DETECTOR_RATE = 16000


def main() -> None:
    import onnxruntime

    voice, folder = map(Path, sys.argv[1:])
    config = json.loads((voice / "config.json").read_text())
    ids, rate = config["phoneme_id_map"], config["audio"]["sample_rate"]
    model = onnx.load(voice / "model.onnx")
    facts = {"model_type": "vits", "comment": "piper", "language": "English", "voice": "en-us"}
    numbers = {"has_espeak": "1", "n_speakers": "1", "sample_rate": str(rate)}
    onnx.helper.set_model_props(model, facts | numbers)
    onnx.save(model, folder / "model.onnx")
    (folder / "tokens.txt").write_text("".join(f"{s} {id[0]}\n" for s, id in ids.items()))

    text = np.array([[value for sound in f"^{PHONEMES}$" for value in (ids[sound][0], 0)]])
    quiet = np.array([0, 1, 0], np.float32)
    feed = {"input": text, "input_lengths": np.array([text.size]), "scales": quiet}
    audio = onnxruntime.InferenceSession(voice / "model.onnx").run(None, feed)[0].ravel()
    times = np.arange(0, len(audio), rate / DETECTOR_RATE)
    np.save(folder / "speech.npy", np.interp(times, range(len(audio)), audio).astype(np.float32))


if __name__ == "__main__":
    main()
