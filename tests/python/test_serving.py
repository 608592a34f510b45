"""Serving on the real OpenVINO, with what only a Python program brings."""

import numpy as np
import onnx
import pytest
from support import fetched, runtime, save_model


def test_the_cpu_stands_by_for_a_failing_call_and_leaves_no_memory_behind(interpreter):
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
        import ctypes

        def resident_mb():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20

        def stands_by():
            return "cache/optimised" in open("/proc/self/maps").read()

        def comes_true(condition):
            limit = time.time() + 60
            while not condition() and time.time() < limit:
                time.sleep(0.1)
            return condition()

        good = dict(x=np.ones({width}, np.float32))
        options = dict(providers=["openvino", "cpu"], samples=[good])
        session = ortwise.InferenceSession("m.onnx", **options)
        assert session.run(None, good)[0].sum() == {width}
        # The CPU stands by with its weights mapped, so the other callers need no load.
        assert comes_true(stands_by)
        ctypes.CDLL(None).malloc_trim(0)
        before = resident_mb()
        try:
            session.run(None, dict(x=np.ones(7, np.float32)))
            sys.exit("it should have failed")
        except ortwise.Error as error:
            assert error.code == "bad-input", error
        assert session.run(None, good)[0].sum() == {width}

        def keep_calling():
            while True:
                assert session.run(None, good)[0].sum() == {width}

        def is_back():
            return stands_by() and abs(resident_mb() - before) < 100

        threading.Thread(target=keep_calling, daemon=True).start()
        assert comes_true(is_back), (before, resident_mb())
        assert session.report().provider == "openvino"
    """)


def test_a_rebuild_that_fails_for_a_while_is_tried_again(interpreter):
    graph = """g (float[n] x) => (float[2, m] y) <int64[2] shape = {2, -1}>
               { twice = Add(x, x)  y = Reshape(twice, shape) }"""
    save_model(interpreter.folder / "m.onnx", graph)
    interpreter.use("openvino").script("""
        import resource
        def outcome(size):
            try:
                return session.run(None, dict(x=np.ones(size, np.float32)))[0].sum()
            except ortwise.Error as error:
                return error.message

        session = ortwise.InferenceSession("m.onnx", providers=["openvino"])
        assert outcome(6) == 12
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        assert "cannot run" in outcome(7) and "again" in outcome(6)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert outcome(6) == 12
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
