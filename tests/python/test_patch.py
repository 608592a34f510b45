import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from support import model, save_model

import ortwise

CPU = "CPUExecutionProvider"
X = np.array([-1, 2], np.float32)


# Sessions that other tests have left alive.
EARLIER = []


@pytest.fixture
def ort():
    import onnxruntime

    gc.collect()
    EARLIER[:] = ortwise.sessions()
    ortwise.patch()
    yield onnxruntime
    ortwise.unpatch()
    EARLIER.clear()


def reports():
    return [each.report() for each in ortwise.sessions() if each not in EARLIER]


def is_right(session):
    return session.run(None, {"x": X})[0].tolist() == [0, 2]


def test_earlier_imports_subclasses_and_isinstance(ort, relu):
    ortwise.unpatch()
    from onnxruntime import InferenceSession

    class Doubling(InferenceSession):
        def __init__(self, path):
            self.factor = 2
            super().__init__(path, providers=[CPU])

        def run(self, names, feed):
            return [self.factor * y for y in InferenceSession.run(self, names, feed)]

    ortwise.patch()
    plain, doubling = InferenceSession(relu.read_bytes()), Doubling(relu)
    assert type(plain) is InferenceSession and isinstance(doubling, ort.InferenceSession)
    assert is_right(plain) and doubling.run(["y"], {"x": X})[0].tolist() == [0, 4]
    assert not hasattr(doubling, "_cache")
    assert doubling._model_path == str(relu) and doubling._providers == [CPU]
    assert len(reports()) == 2


def test_it_describes_itself_as_onnxruntime_does(ort, relu):
    def description():
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        session = ort.InferenceSession(relu, options)
        values = [(v.name, v.type, v.shape) for v in session.get_inputs() + session.get_outputs()]
        options = session.get_session_options()
        facts = session.get_provider_options(), session.get_modelmeta().graph_name, type(options)
        return len(reports()), values, session.get_providers(), options.intra_op_num_threads, facts

    served, *patched = description()
    ortwise.unpatch()
    assert (served, *description()) == (1, 0, *patched)


@pytest.mark.parametrize("name", ["ocr/det", "silero"])
def test_outputs_have_the_shapes_that_onnxruntime_infers(ort, name):
    def shapes(session):
        return [output.shape for output in session.get_outputs()]

    session = ort.InferenceSession(model(name))
    patched, declared = shapes(session), shapes(ortwise.sessions()[-1])
    assert len(reports()) == 1
    ortwise.unpatch()
    assert patched == shapes(ort.InferenceSession(model(name))) != declared


def test_only_an_open_shape_needs_the_model_again(ort, relu, caplog):
    (output,) = ort.InferenceSession(relu).get_outputs()
    relu.unlink()
    assert (output.name, output.type, caplog.text) == ("y", "tensor(float)", "")
    assert output.shape == ["n"] and "that it declares" in caplog.text


def test_the_working_folder_may_be_gone(ort, relu, monkeypatch):
    folder = relu.with_name("gone")
    folder.mkdir()
    monkeypatch.chdir(folder)
    folder.rmdir()
    assert is_right(ort.InferenceSession(relu)) and len(reports()) == 1


def test_a_run_config_entry_may_change_between_runs(ort, relu):
    session, options = ort.InferenceSession(relu), ort.RunOptions()
    session.run(None, {"x": X}, options)
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "abacus:0")
    with pytest.raises(ortwise.Error, match="abacus"):
        session.run(None, {"x": X}, options)


def test_unpatch_restores_the_classes_and_leaves_open_sessions_working(ort, relu):
    def state():
        return [
            dict(vars(kind)) for kind in (ort.InferenceSession, ort.SessionOptions, ort.RunOptions)
        ]

    ortwise.unpatch()
    before = state()
    ortwise.patch()
    ortwise.patch()
    served = ort.InferenceSession(relu)
    ortwise.unpatch()
    real = ort.InferenceSession(relu)
    assert is_right(served) and is_right(real) and len(reports()) == 1
    del served
    ortwise.unpatch()
    assert state() == before


@pytest.mark.parametrize(
    ("providers", "keep_cpu", "source", "tried"),
    [
        (None, True, "policy", ["cpu"]),
        ([CPU], False, "policy", ["cpu"]),
        ([(CPU, {"arena_extend_strategy": "kSameAsRequested"})], False, "policy", ["cpu"]),
        (["AzureExecutionProvider", CPU], False, "policy", ["cpu"]),
        ([CPU], True, "explicit", ["cpu"]),
        (["CUDAExecutionProvider"], False, "fallback", ["cuda", "cpu"]),
        ([CPU, "CUDAExecutionProvider"], False, "fallback", ["cpu"]),
    ],
)
def test_provider_lists(ort, relu, caplog, providers, keep_cpu, source, tried):
    ortwise.patch(keep_cpu=keep_cpu)
    session = ort.InferenceSession(relu, providers=providers)
    (report,) = reports()
    assert (report.source, [attempt.provider for attempt in report.attempts]) == (source, tried)
    assert is_right(session)
    assert ("not on cuda" in caplog.text) == ("cuda" in tried)


def test_a_provider_that_a_variable_demands_is_not_given_up(ort, relu, monkeypatch):
    monkeypatch.setenv("ORTWISE_PROVIDER", "cuda")
    with pytest.raises(ortwise.Error, match="cuda"):
        ort.InferenceSession(relu, providers=[CPU])


def test_set_providers_opens_it_anew(ort, relu):
    session = ort.InferenceSession(relu)
    session.set_providers(["CUDAExecutionProvider"], [{"device_id": 1}])
    assert [report.source for report in reports()] == ["fallback"] and is_right(session)


def test_set_providers_takes_the_cpu_at_its_word(ort, relu):
    session = ort.InferenceSession(relu, providers=[CPU])
    assert [report.source for report in reports()] == ["policy"]
    session.set_providers([CPU])
    assert [report.source for report in reports()] == ["explicit"] and is_right(session)


def test_threads_and_write_only_options_are_kept(ort, relu):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_free_dimension_override_by_name("n", 2)
    options.add_session_config_entry("session.some_later_key", "on")
    session = ort.InferenceSession(relu, options)
    options.intra_op_num_threads = 2
    assert reports()[0].threads == 1 and is_right(session)
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, {"x": np.zeros(3, np.float32)})
    assert len(reports()) == 1
    session.get_tuning_results()
    kept = session.get_session_options()
    assert kept.intra_op_num_threads == 1 and session.get_inputs()[0].shape == [2]
    assert kept.get_session_config_entry("session.some_later_key") == "on"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("use_deterministic_compute", True),
        ("enable_mem_reuse", False),
        ("add_session_config_entry", ("session.use_env_allocators", "1")),
    ],
)
def test_options_that_cannot_be_reproduced(ort, relu, caplog, name, arguments):
    options = ort.SessionOptions()
    if isinstance(arguments, tuple):
        getattr(options, name)(*arguments)
    else:
        setattr(options, name, arguments)
    session = ort.InferenceSession(relu, options)
    assert is_right(session) and reports() == []
    assert (arguments[0] if "entry" in name else name) in caplog.text


def test_other_sessions_that_are_left_to_onnxruntime(ort, relu, caplog, monkeypatch):
    ortwise.unpatch()
    unwatched = ort.InferenceSession(relu).get_session_options()
    ortwise.patch()
    saving = ort.SessionOptions()
    saving.optimized_model_filepath = str(relu.with_name("optimised.onnx"))
    sessions = [ort.InferenceSession(relu, options) for options in (unwatched, saving)]
    sessions.append(ort.InferenceSession(relu, disabled_optimizers=["ConstantFolding"]))
    monkeypatch.setattr("ortwise._watch.seeded", False)
    ort.set_seed(1)
    sessions.append(ort.InferenceSession(relu))
    assert all(map(is_right, sessions)) and reports() == []
    assert relu.with_name("optimised.onnx").exists()
    for reason in ("read back", "optimized_model_filepath", "disabled_optimizers", "set_seed"):
        assert reason in caplog.text


def test_bad_arguments_raise_what_they_raise_without_it(ort, relu):
    relu.with_name("bad.onnx").write_text("not a model")
    cases = [(relu.with_name("none.onnx"),), (relu.with_name("bad.onnx"),), (7,)]

    def errors():
        for arguments in cases:
            with pytest.raises(Exception) as caught:  # noqa: B017
                ort.InferenceSession(*arguments)
            yield caught.type

    patched = list(errors())
    ortwise.unpatch()
    assert patched == list(errors())


def as_value(ort):
    return {"x": ort.OrtValue.ortvalue_from_numpy(X)}


LATER = {
    "get_tuning_results()": lambda session: session.get_tuning_results(),
    "its native session": lambda session: session._sess,
}


@pytest.mark.parametrize("reason", LATER)
def test_a_session_is_handed_over_when_it_must_be(ort, relu, caplog, monkeypatch, reason):
    monkeypatch.chdir(relu.parent)
    session = ort.InferenceSession(relu.name)
    monkeypatch.chdir("/")
    assert is_right(session) and len(reports()) == 1
    LATER[reason](session)
    assert is_right(session) and reports() == []
    assert caplog.text.count("is left to onnxruntime") == 1 and reason in caplog.text


def test_a_sparse_input_goes_to_onnxruntime(ort, relu, caplog):
    session = ort.InferenceSession(relu)
    assert session.run(None, as_value(ort))[0].tolist() == [0, 2] and len(reports()) == 1
    indices, cpu = np.int64([0, 1]), ort.OrtDevice.make("cpu", 0)
    sparse = ort.SparseTensor.sparse_coo_from_numpy(np.int64([2]), X, indices, cpu)
    with pytest.raises(Exception) as caught:  # noqa: B017
        session.run(None, {"x": sparse})
    assert not isinstance(caught.value, ortwise.Error) and "SparseTensor" in caplog.text


@pytest.mark.parametrize(
    ("graph", "x", "reason"),
    [
        ("(float[n] x) => (float8e4m3fn[n] y) { y = Cast<to = 17>(x) }", X, "float8"),
        ("(float[n] x) => (float[n] y, int4[n] z) { y = Neg(x) z = Cast<to = 22>(x) }", X, "int4"),
        ("(float[n] x) => (y) { y = Neg(x) }", X, "undefined"),
    ],
)
def test_values_that_only_onnxruntime_gives_or_takes(ort, tmp_path, caplog, graph, x, reason):
    def answer():
        session = ort.InferenceSession(save_model(tmp_path / "m.onnx", f"g {graph}", opset=21))
        (y,) = session.run(["y"], {"x": x})
        return y.dtype, y.tolist(), session.get_outputs()[0].type

    patched = answer()
    ortwise.unpatch()
    assert patched == answer() and reason in caplog.text


def test_a_sparse_output_goes_to_onnxruntime(ort, relu, caplog):
    proto = onnx.load(relu)
    parts = map(onnx.numpy_helper.from_array, [X, np.int64([0, 3])], ["s", "indices"])
    proto.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [2, 2]))
    proto.graph.output.append(onnx.helper.make_sparse_tensor_value_info("s", 1, [2, 2]))
    _, sparse = ort.InferenceSession(proto.SerializeToString()).run(None, {"x": X})
    assert sparse.values().tolist() == X.tolist() and "sparse_tensor(float)" in caplog.text


def test_a_failed_hand_over_leaves_the_session_working(ort, relu):
    session = ort.InferenceSession(relu)
    relu.unlink()
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.NoSuchFile):
        session.get_tuning_results()
    assert is_right(session)


def test_threads_may_patch_open_run_and_hand_over_at_once(ort, relu, caplog):
    shared = ort.InferenceSession(relu)
    together = threading.Barrier(6)

    def work(number):
        together.wait()
        for turn in range(30):
            if number == 0:
                ortwise.unpatch()
                ortwise.patch()
            elif number == 1 and turn < 5:
                assert is_right(ort.InferenceSession(relu))
            elif number < 4 and turn == 15:
                shared.get_tuning_results()
            assert is_right(shared)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert caplog.text.count("is left to onnxruntime") == 1
