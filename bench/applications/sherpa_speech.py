"""Usage: sherpa_speech.py VOICE. Says the phonemes of each line with a piper voice, noise off."""

import json
import sys
import time

import sherpa_onnx


def main() -> None:
    voice = sherpa_onnx.OfflineTtsVitsModelConfig(
        model=f"{sys.argv[1]}/model.onnx",
        tokens=f"{sys.argv[1]}/tokens.txt",
        noise_scale=0,
        noise_scale_w=0,
    )
    model = sherpa_onnx.OfflineTtsModelConfig(vits=voice, num_threads=2)
    speaker = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(model=model))
    for line in sys.stdin:
        how = sherpa_onnx.GenerationConfig()
        how.phoneme_codepoints = [[ord(sound) for sound in line.strip()]]
        # It would otherwise cut pauses short, wherever a sample is under a threshold.
        how.silence_scale = 1
        start = time.perf_counter()
        audio = speaker.generate("", how)
        seconds = time.perf_counter() - start
        samples = [float(sample) for sample in audio.samples]
        answer = {"exact": len(samples), "close": [samples]}
        print(json.dumps({"seconds": seconds, **answer}), flush=True)


if __name__ == "__main__":
    main()
