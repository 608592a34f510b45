"""Usage: generate_app.py MODEL bound|unbound. Continues each line with optimum's `generate`."""

import json
import sys
import time

from optimum.onnxruntime import ORTModelForCausalLM
from transformers import AutoTokenizer

NEW_TOKENS = 24


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
    model = ORTModelForCausalLM.from_pretrained(sys.argv[1], use_io_binding=sys.argv[2] == "bound")
    for line in sys.stdin:
        start = time.perf_counter()
        tokens = model.generate(
            **tokenizer(line.strip(), return_tensors="pt"),
            min_new_tokens=NEW_TOKENS,
            max_new_tokens=NEW_TOKENS,
            pad_token_id=tokenizer.eos_token_id,
        )
        seconds = time.perf_counter() - start
        print(json.dumps({"seconds": seconds, "exact": tokens.tolist(), "close": []}), flush=True)


if __name__ == "__main__":
    main()
