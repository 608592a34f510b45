"""Usage: rapidocr_app.py MODELS. Reads the picture that each line names."""

import json
import sys
import time
from pathlib import Path

from rapidocr import RapidOCR


def main() -> None:
    models = Path(sys.argv[1])
    paths = {
        f"{name.title()}.model_path": f"{models / name}.onnx" for name in ("det", "cls", "rec")
    }
    engine = RapidOCR(params={**paths, "Global.log_level": "error"})
    for line in sys.stdin:
        start = time.perf_counter()
        result = engine(line.rstrip("\n"))
        seconds = time.perf_counter() - start
        answer = {"exact": result.txts, "close": [result.scores, result.boxes.tolist()]}
        print(json.dumps({"seconds": seconds, **answer}), flush=True)


if __name__ == "__main__":
    main()
