"""Usage: sherpa_detection.py MODEL. Finds the speech in the .npy file that each line names."""

import json
import sys
import time

import numpy as np
import sherpa_onnx

WINDOW = 512


def main() -> None:
    config = sherpa_onnx.VadModelConfig(sample_rate=16000)
    config.silero_vad.model = sys.argv[1]
    detector = sherpa_onnx.VoiceActivityDetector(config, buffer_size_in_seconds=60)
    for line in sys.stdin:
        samples = np.load(line.strip())
        start = time.perf_counter()
        detector.reset()
        for at in range(0, len(samples), WINDOW):
            detector.accept_waveform(samples[at : at + WINDOW])
        detector.flush()
        segments = []
        while not detector.empty():
            segments.append([detector.front.start, len(detector.front.samples)])
            detector.pop()
        seconds = time.perf_counter() - start
        print(json.dumps({"seconds": seconds, "exact": segments, "close": []}), flush=True)


if __name__ == "__main__":
    main()
