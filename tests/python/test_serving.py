"""Serving on the real OpenVINO, with what only a Python program brings."""

import numpy as np
import onnx
import pytest
from support import fetched, runtime, save_model


def test_a_failing_call_holds_nobody_up_and_leaves_no_memory_behind(interpreter):
    layers, width = 16, 2048
    steps = " ".join(f"h{i + 1} = MatMul(h{i}, w{i})" for i in range(layers))
    graph = f"""g (float[n] x) => (float[rows, {width}] y) <int64[2] shape = {{-1, {width}}}>
                {{ h0 = Reshape(x, shape)  {steps}  y = Relu(h{layers}) }}"""
    path = save_model(interpreter.folder / "m.onnx", graph)
    model = onnx.load(path)
    for i in range(layers):
        weights = np.roll(np.eye(width, dtype=np.float32), i + 1, axis=0)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{i}"))
    onnx.save(model, path)
    interpreter.use("openvino").script(f"""
        def resident_mb():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20

        def comes_true(condition):
            limit = time.time() + 60
            while not condition() and time.time() < limit:
                time.sleep(0.1)
            return condition()

        good = dict(x=np.ones({width}, np.float32))
        # The second session has a final verdict, and so no CPU engine.
        for _ in range(2):
            session = None
            session = ortwise.InferenceSession("m.onnx", providers=["openvino", "cpu"], samples=[good])
            assert session.run(None, good)[0].sum() == {width}
        before = resident_mb()
        try:
            session.run(None, dict(x=np.ones(7, np.float32)))
            sys.exit("it should have failed")
        except ortwise.Error as error:
            assert error.code == "bad-input", error
        assert session.run(None, good)[0].sum() == {width}
        # The calls keep the CPU engine only for as long as they are sent to it.
        assert comes_true(lambda: session.run(None, good) and resident_mb() < before + 50), (before, resident_mb())
        assert session.report().provider == "openvino"
    """)


EXTENSIONS = """
    # It imports onnxruntime, which is to be the wheel with OpenVINO.
    sys.path[:0] = {folders!r}
    import onnx, onnx.parser
    import onnxruntime_extensions as extensions

    @extensions.onnx_op(op_type="Thrice")
    def thrice(x):
        return 3 * x

    onnx.save(onnx.parser.parse_model('''
        <ir_version: 9, opset_import: ["" : 17, "ai.onnx.contrib" : 1]>
        g (float[n] x) => (float[n] y) <float[n] b>
        {{ a = Add(x, x)  {step}  y = Abs(b) }}'''), "m.onnx")
    options = ortwise.SessionOptions()
    options.register_custom_ops_library(extensions.get_library_path())
    feed = dict(x=np.float32([-1, -2]))
"""


@pytest.mark.parametrize("runtimes", [["openvino"], ["cpu", "openvino"]])
@pytest.mark.parametrize(
    ("step", "answer"),
    [("b, c = ai.onnx.contrib.NegPos(a)", [2, 4]), ("b = ai.onnx.contrib.Thrice(a)", [6, 12])],
)
def test_operators_from_a_python_module_can_be_judged_and_tuned(
    interpreter, runtimes, step, answer
):
    prelude = EXTENSIONS.format(
        folders=[str(fetched("extensions")), str(runtime("openvino"))], step=step
    )
    interpreter.use(*runtimes).script(f"""{prelude}
    session = ortwise.InferenceSession("m.onnx", options, ["openvino"])
    assert session.run(None, feed)[0].tolist() == {answer}
    report = session.report()
    assert report.verification.status == "verified" and "unprotected" in report.notes[0], report

    ortwise.tune("m.onnx", options, samples=[feed], budget=3)
    session = ortwise.InferenceSession("m.onnx", options)
    assert session.run(None, feed)[0].tolist() == {answer} and session.report().source == "plan"
    """)
