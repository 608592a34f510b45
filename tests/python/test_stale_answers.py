"""With one stream of one thread, OpenVINO answers a failing call with an earlier call's output.
With any, a failed call spoils the session for the calls after it.
"""

import os

import pytest
from support import library, model, save_model

# Each caller has its own numbers, and two of every five calls must fail. The failures have the
# same shapes as the good calls, so no check of a new shape can find them.
CALLERS = """
    from concurrent.futures import ThreadPoolExecutor

    def call(session, value, rows):
        feed = {"x": np.full(6, value, np.float32), "shape": np.int64([rows, 6 // rows])}
        try:
            return session.run(None, feed)[0].ravel().tolist()
        except ortwise.Error:
            return "an error"

    def check(session, caller):
        for turn in range(15):
            value, fails = 100 * caller + turn, turn % 5 in (2, 3)
            answer = call(session, value, 4 if fails else 2)
            assert answer == ("an error" if fails else [2 * value] * 6), (caller, turn, answer)

    for start in "first", "second":
        session = ortwise.InferenceSession("m.onnx", **options)
        check(session, 0)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(check, [session] * 4, range(1, 5)))
        report = session.report()
        assert report.provider == "openvino" and list(report.placement) == ["openvino"], report
"""
ONE_CPU = f"os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"


def on(**options):
    return {"providers": [("openvino", {"device_type": "CPU", **options})]}


@pytest.fixture
def openvino(interpreter):
    graph = """g (float[n] x, int64[2] shape) => (float[a, b] y)
               { twice = Add(x, x)  y = Reshape(twice, shape) }"""
    save_model(interpreter.folder / "m.onnx", graph)
    return interpreter.use("openvino")


@pytest.mark.parametrize(
    ("prelude", "options"),
    [
        ("", on()),
        ("", on(threads=2, streams=2)),
        ("", {**on(), "threads": 1}),
        ("", {**on(), "threads": 1, "verify": False}),
        ("", on(threads=1, streams=2)),
        ("", on(load_config='{"CPU": {"INFERENCE_NUM_THREADS": "1", "NUM_STREAMS": "1"}}')),
        ("", on(precision="BF16", threads=1)),
        (ONE_CPU, on()),
        (ONE_CPU, {**on(streams=2), "threads": 2}),
        (ONE_CPU, on(device_type="HETERO:CPU,CPU")),
        (ONE_CPU, on(device_type="AUTO:CPU")),
        # OpenVINO keeps the count of CPUs that it found at first.
        (
            f"every = os.sched_getaffinity(0); {ONE_CPU}; "
            f"ortwise.InferenceSession('m.onnx', **{on()}); os.sched_setaffinity(0, every)",
            on(),
        ),
    ],
)
def test_every_caller_gets_its_own_answer_or_an_error(openvino, prelude, options):
    sample = "{'x': np.ones(6, np.float32), 'shape': np.int64([2, 3])}"
    openvino.script(f"\n    {prelude}\n    options = dict({options}, samples=[{sample}]){CALLERS}")


@pytest.mark.parametrize(
    "change", ["", "os.remove('m.onnx')", "os.replace('other.onnx', 'm.onnx')"]
)
def test_a_valid_call_works_after_a_failed_one(openvino, change):
    graph = """g (float[n] x) => (float[2, m] y) <int64[2] shape = {2, -1}>
               { twice = Add(x, x)  rows = Reshape(twice, shape)  y = Relu(rows) }"""
    save_model(openvino.folder / "m.onnx", graph)
    save_model(openvino.folder / "other.onnx", graph.replace("Relu", "Neg"))
    openvino.script(f"""
        session = ortwise.InferenceSession("m.onnx", **{on()})
        {change}
        for size in 6, 6, 7, 6, 7, 7, 6:
            try:
                answer = session.run(None, dict(x=np.ones(size, np.float32)))[0].tolist()
            except ortwise.Error:
                answer = None
            assert answer == ([[2] * 3] * 2 if size == 6 else None), (size, answer)
    """)


def test_openvino_goes_by_the_main_threads_cpus(openvino):
    opening = f"""
    every = os.sched_getaffinity(0)
    {ONE_CPU}
    options = {on()}
    def open_elsewhere():
        os.sched_setaffinity(0, every)
        ortwise.InferenceSession("m.onnx", **options)
        os.sched_setaffinity(os.getpid(), every)
    thread = threading.Thread(target=open_elsewhere)
    thread.start()
    thread.join()
    assert os.sched_getaffinity(0) == every"""
    openvino.script(opening + CALLERS)


def test_the_trial_finds_the_real_fault_where_nothing_avoids_it(openvino):
    """As a session entry, the setting goes past the provider's options."""
    config = '{"CPU": {"INFERENCE_NUM_THREADS": "1"}}'
    openvino.script(f"""
        options = ortwise.SessionOptions()
        options.add_session_config_entry("ep.openvinoexecutionprovider.load_config", '{config}')
        session = ortwise.InferenceSession("m.onnx", options, ["openvino", "cpu"], threads=2)
        report = session.report()
        assert report.provider == "cpu", report
        assert "a call that must fail" in report.attempts[0].reason, report
    """)


@pytest.mark.parametrize(
    ("name", "make", "sizes"),
    [
        (
            "minilm",
            "dict(input_ids=(ids := random.integers(1000, 20000, (1, size))),"
            "attention_mask=0 * ids + 1, token_type_ids=0 * ids)",
            [8, 8, 600, 600, 8, 8],
        ),
        (
            "ocr/cls",
            "dict(x=random.standard_normal((1, 3, *size), np.float32) * (0.1 + seed / 5))",
            [(48, 192), (48, 192), (32, 32), (48, 192), (48, 192)],
        ),
    ],
)
def test_real_models_on_one_cpu(openvino, name, make, sizes):
    openvino.script(f"""
        {ONE_CPU}
        path = "{model(name)}"
        session = ortwise.InferenceSession(path, providers=["openvino", "cpu"])
        cpu = ortwise.InferenceSession(path, providers=["cpu"], runtime="{library("openvino")}")

        def answer(session, feed):
            try:
                return session.run(None, feed)[0]
            except ortwise.Error:
                return np.float32([])

        for seed, size in enumerate({sizes}):
            random = np.random.default_rng(seed)
            feed = {make}
            got, wanted = answer(session, feed), answer(cpu, feed)
            assert got.shape == wanted.shape and np.allclose(got, wanted, 2e-3, 2e-3), seed
        assert session.report().provider == "openvino"
    """)
