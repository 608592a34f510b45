"""Writes microsoft/resnet-50 as an ONNX model, from its published weights.

Usage: resnet50.py WEIGHTS.safetensors MODEL.onnx. The graph is the one that PyTorch exports, with
each batch norm folded into its convolution.
"""

import sys
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

BLOCKS_PER_STAGE = (3, 4, 6, 3)


class Builder:
    def __init__(self, file: str) -> None:
        self.published = load_file(file)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def weight(self, name: str, values: NDArray[np.float32]) -> str:
        self.weights.append(numpy_helper.from_array(values, name))
        return name

    def conv(self, x: str, name: str, stride: int = 1) -> str:
        gain, shift, mean, variance = (
            self.published[f"{name}.normalization.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + 1e-5)
        kernel = self.published[f"{name}.convolution.weight"] * scale[:, None, None, None]
        weights = self.weight(name, kernel), self.weight(f"{name}.bias", shift - mean * scale)
        return self.node("Conv", x, *weights, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4)

    def bottleneck(self, x: str, stage: int, block: int) -> str:
        name = f"resnet.encoder.stages.{stage}.layers.{block}"
        stride = 2 if stage > 0 and block == 0 else 1
        y = self.node("Relu", self.conv(x, f"{name}.layer.0"))
        y = self.node("Relu", self.conv(y, f"{name}.layer.1", stride))
        y = self.conv(y, f"{name}.layer.2")
        shortcut = self.conv(x, f"{name}.shortcut", stride) if block == 0 else x
        return self.node("Relu", self.node("Add", y, shortcut))


def main() -> None:
    net = Builder(sys.argv[1])
    x = net.node("Relu", net.conv("pixel_values", "resnet.embedder.embedder", 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate(BLOCKS_PER_STAGE):
        for block in range(blocks):
            x = net.bottleneck(x, stage, block)
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    last = (f"classifier.1.{part}" for part in ("weight", "bias"))
    logits = net.node(
        "Gemm", x, *(net.weight(name, net.published[name]) for name in last), transB=1
    )
    graph = helper.make_graph(
        net.nodes,
        "resnet-50",
        [helper.make_tensor_value_info("pixel_values", TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info(logits, TensorProto.FLOAT, ["batch", 1000])],
        net.weights,
    )
    opsets = [helper.make_opsetid("", 14)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), sys.argv[2])


if __name__ == "__main__":
    main()
