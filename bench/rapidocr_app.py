"""An ordinary rapidocr program, which knows nothing of ortwise.

Usage: rapidocr_app.py MODELS. Reads the picture that each line of its input names, and answers
with a line of JSON.
"""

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
        answer = {"texts": result.txts, "scores": result.scores, "boxes": result.boxes.tolist()}
        print(json.dumps({"seconds": seconds, "stages": result.elapse_list, **answer}), flush=True)


if __name__ == "__main__":
    main()
