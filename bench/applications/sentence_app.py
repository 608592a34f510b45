"""Usage: sentence_app.py MODEL. Embeds the sentences of each line with sentence-transformers."""

import json
import sys
import time

from sentence_transformers import SentenceTransformer


def main() -> None:
    model = SentenceTransformer(sys.argv[1], backend="onnx")
    for line in sys.stdin:
        start = time.perf_counter()
        vectors = model.encode(line.strip().split("|"))
        seconds = time.perf_counter() - start
        answer = {"exact": len(vectors), "close": [vectors.tolist()]}
        print(json.dumps({"seconds": seconds, **answer}), flush=True)


if __name__ == "__main__":
    main()
