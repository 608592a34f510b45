"""Models with a cache of earlier tokens, as optimum and others export them."""

import numpy as np
import onnx
import pytest
from answers import noise

# It attends to nothing, but fails as a real one does unless the mask spans the cache and the ids.
DECODER = """<ir_version: 9, opset_import: ["" : 17]>
g (int64[batch_size, sequence_length] input_ids, float[batch_size, past_sequence_length, 8] past,
   int64[batch_size, total] attention_mask, int64[batch_size, sequence_length] position_ids)
   => (float[batch_size, ?, 8] present) <int64[1] last = {2}> {
    words = Gather(table, input_ids)  places = Gather(table, position_ids)  new = Add(words, places)
    all = Concat<axis = 1>(past, new)  flags = Cast<to = 1>(attention_mask)
    column = Unsqueeze(flags, last)  kept = Mul(all, column)  present = Tanh(kept) }"""
SUM = "past_sequence_length + sequence_length"


def decoder(folder, mask_size=SUM):
    proto = onnx.parser.parse_model(DECODER)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(noise(1024, 8), "table"))
    proto.graph.input[2].type.tensor_type.shape.dim[1].dim_param = mask_size
    onnx.save(proto, folder / "m.onnx")
    return folder / "m.onnx"


@pytest.mark.parametrize("mask_size", [SUM, "past_sequence_length + 1", "total_sequence_length"])
@pytest.mark.parametrize(
    ("shapes", "tokens"),
    [
        ([], 64),
        (["past_sequence_length=8"], 9),
        (["past_sequence_length=8", "sequence_length=3"], 11),
        (["input_ids=1x1"], 65),
        (["attention_mask=1x20"], 20),
    ],
)
def test_generated_sizes_add_up(interpreter, mask_size, shapes, tokens):
    path = decoder(interpreter.folder, mask_size)
    interpreter("run", path, "--output", "out.npz", *(f"--shape={shape}" for shape in shapes))
    assert np.load(interpreter.folder / "out.npz")["present"].shape == (1, tokens, 8)


def test_a_dimension_takes_one_size(interpreter):
    path = decoder(interpreter.folder)
    error = interpreter.error("run", path, "--shape", "past_sequence_length=2x3", status=2)
    assert "dimension" in error["cause"]


@pytest.mark.parametrize("tokens", [1, 64], ids=["step", "prompt"])
def test_a_trial_has_both_a_prompt_and_a_step(interpreter, tokens):
    faults = {"CUDAExecutionProvider": [{"fault": "wrong", "if_elements": tokens}]}
    interpreter.use_fake(providers=["CUDAExecutionProvider"], behaviour=faults)
    interpreter.script(f"""
        path = "{decoder(interpreter.folder)}"
        session = ortwise.InferenceSession(path, providers=["cuda", "cpu"])
        assert session.report().attempts[0].outcome == "wrong-answer", session.report()
    """)


def test_few_of_many_steps_are_checked(interpreter):
    interpreter.use("cpu", "openvino").script(f"""
        session = ortwise.InferenceSession("{decoder(interpreter.folder)}", providers=["openvino"])
        past = np.zeros((1, 0, 8), np.float32)
        for step in range(500):
            ids, mask = np.int64([[step * 7 % 1000]]), np.ones((1, step + 1), np.int64)
            feed = dict(input_ids=ids, past=past, attention_mask=mask, position_ids=ids * 0 + step)
            (past,) = session.run(None, feed)
        report = session.report()
        assert report.provider == "openvino" and 2 < report.verification.calls < 25, report
    """)
