"""Writes Whisper's encoder as it is exported when nobody asks for its attention maps.

Usage: whisper_encoder.py PUBLISHED.onnx MODEL.onnx. The published file also returns each layer's
map, 216 MB a call, through a Reshape that a second one undoes.
"""

import sys

import onnx
from onnx.utils import Extractor


def main() -> None:
    model = onnx.load(sys.argv[1])
    maps = {output.name for output in model.graph.output[1:]}
    original = {node.output[0]: node.input[0] for node in model.graph.node if node.input}
    undone = {name: original[source] for name, source in original.items() if source in maps}
    for node in model.graph.node:
        node.input[:] = [undone.get(name, name) for name in node.input]
    kept = Extractor(model).extract_model([model.graph.input[0].name], [model.graph.output[0].name])
    onnx.save(kept, sys.argv[2])


if __name__ == "__main__":
    main()
