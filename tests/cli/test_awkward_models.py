"""What ONNX allows and ONNX Runtime's CPU or C API refuses: empty sequences, and layout = 1."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import reference, save_model


@pytest.mark.parametrize("runtime", ["cpu", "oldest"])
@pytest.mark.parametrize(
    "kind, item", [("float", np.float32([1.5])), ("int64", np.array([7])), ("string", ["a"])]
)
def test_an_empty_sequence_is_an_input(ortwise, runtime, kind, item):
    graph = (
        f"g (seq({kind}[1]) s, {kind}[1] x) => (seq({kind}[1]) y) {{ y = SequenceInsert(s, x) }}"
    )
    path = save_model(ortwise.folder / "m.onnx", graph)
    onnx.save_tensor(numpy_helper.from_list([], "s"), ortwise.folder / "s.pb")
    _, outputs = ortwise.use(runtime).run(path, {"x": item}, "--input", "s.pb")
    assert {name: array.tolist() for name, array in outputs.items()} == {"y/0": list(item)}


GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent(path, op, layout, nested):
    """Every batched operand is there, in both directions."""
    states = ["h", "c"] if op == "LSTM" else ["h"]
    operands = ", ".join(["x", "w", "r", '""', '""', *states])
    results = ["y", *(f"last_{state}" for state in states)]
    attributes = f'hidden_size = 5, direction = "bidirectional", layout = {layout}'

    def declare(names):
        return ", ".join(
            f"float[?,?,?,?] {n}" if n[-1] == "y" else f"float[?,?,?] {n}" for n in names
        )

    def node(names):
        return f"{', '.join(names)} = {op} <{attributes}> ({operands})"

    def branch(name):
        inner = [f"{name}_{result}" for result in results]
        return f"{name}_branch = {name} () => ({declare(inner)}) {{ {node(inner)} }}"

    body = node(results)
    if nested:
        body = f"""s = Size(x) go = Cast <to = 9> (s)
            {", ".join(results)} = If <{branch("then")}, {branch("else")}> (go)"""
    inputs = declare(["x", "w", "r", *states])
    return save_model(path, f"g ({inputs}) => ({declare(results)}) {{ {body} }}")


@pytest.mark.parametrize("nested", [False, True], ids=["top", "nested"])
@pytest.mark.parametrize("op", GATES)
def test_a_recurrent_node_may_have_its_batch_first(ortwise, op, nested):
    rows = 5 * GATES[op]
    shapes = {"x": (3, 4, 6), "w": (2, rows, 6), "r": (2, rows, 5), "h": (3, 2, 5)}
    if op == "LSTM":
        shapes["c"] = shapes["h"]
    random = np.random.default_rng(0)
    inputs = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    _, outputs = ortwise.run(recurrent(ortwise.folder / "m.onnx", op, 1, nested), inputs)

    turned = {k: v if k in "wr" else v.swapaxes(0, 1).copy() for k, v in inputs.items()}
    expected = reference(recurrent(ortwise.folder / "plain.onnx", op, 0, False), turned)
    assert outputs.keys() == expected.keys() and outputs["y"].shape == (3, 4, 2, 5)
    for name, array in expected.items():
        np.testing.assert_allclose(outputs[name], np.moveaxis(array, -2, 0), atol=1e-6)
