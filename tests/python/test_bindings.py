"""IOBinding, OrtValues and run_async, patched and in the drop-in."""

import gc
import json
import queue

import numpy as np
import onnxruntime
import pytest
from support import save_model

import ortwise

X = np.float32([-1, 2])
TABLE = """g (int64[n] x) => (float[n] y) <float[3] table = {1, 2, 3}> {
    rows = Gather(table, x)  y = Neg(rows) }"""


@pytest.fixture(params=["patched", "drop-in"])
def ort(request, caplog):
    if request.param == "patched":
        ortwise.patch()
    yield onnxruntime if request.param == "patched" else ortwise
    ortwise.unpatch()


@pytest.fixture
def session(ort, relu, caplog, monkeypatch):
    # So the model is in memory once.
    monkeypatch.setattr(onnxruntime.capi._pybind_state, "InferenceSession", None)
    return ort.InferenceSession(relu)


def test_arrays_and_addresses(ort, session):
    x, y = X.copy(), np.full(2, 9, np.float32)
    binding = ort.IOBinding(session)
    assert isinstance(session.io_binding(), ort.IOBinding)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, 1, y.shape, y.ctypes.data)
    x[0] = 5
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    assert y.tolist() == binding.get_outputs()[0].numpy().tolist() == [5, 2]

    binding.bind_cpu_input("x", np.float32([1, -2, 3]))
    with pytest.raises(RuntimeError, match="does not fit"):
        session.run_with_iobinding(binding)
    assert y.tolist() == [5, 2]
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu()[0].tolist() == [1, 0, 3]
    binding.clear_binding_inputs()
    with pytest.raises(RuntimeError, match="missing"):
        session.run_with_iobinding(binding)


def test_ort_values_are_read_and_written_in_place(ort, session):
    x = ort.OrtValue.ortvalue_from_numpy(X.copy())
    y = ort.OrtValue.ortvalue_from_shape_and_type([2], np.float32)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("y", y)
    x.update_inplace(-X)
    session.run_with_iobinding(binding)
    assert y.numpy().tolist() == [1, 0] and binding.get_outputs() == [y]


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("providers", [None, ["CUDAExecutionProvider", "CPUExecutionProvider"]])
@pytest.mark.parametrize("has_buffer", [False, True])
def test_what_was_bound_and_fetched_once_stays_live(ort, relu, providers, has_buffer):
    session = ort.InferenceSession(relu, providers=providers)
    x, buffer = ort.OrtValue.ortvalue_from_numpy(X.copy()), np.zeros(2, np.float32)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_output("y", "cpu", 0, *[np.float32, [2], buffer.ctypes.data] * has_buffer)
    session.run_with_iobinding(binding)
    (y,) = binding.get_outputs()
    for number in 3, 4:
        x.update_inplace(np.float32([number, -1]))
        session.run_with_iobinding(binding)
        assert y.numpy().tolist() == binding.copy_outputs_to_cpu()[0].tolist() == [number, 0]


def test_an_unread_input_may_stay_unbound_and_a_scalar_fill_a_vector(ort, tmp_path):
    graph = "g (float[n] x, int64[n] unread) => (float y) { y = ReduceSum<keepdims = 0>(x) }"
    session = ort.InferenceSession(save_model(tmp_path / "m.onnx", graph))
    binding, y = session.io_binding(), np.float32([9])
    binding.bind_cpu_input("x", X)
    binding.bind_output("y", "cpu", 0, np.float32, [1], y.ctypes.data)
    session.run_with_iobinding(binding)
    assert y.tolist() == [1]


def test_an_outputs_array_outlives_its_value_and_later_runs(ort, session):
    def once(number):
        feed = {"x": ort.OrtValue.ortvalue_from_numpy(np.float32([number, -1]))}
        return session.run_with_ort_values(None, feed)[0].numpy()

    arrays = [once(number) for number in range(8)]
    gc.collect()
    assert [array.tolist() for array in arrays] == [[number, 0] for number in range(8)]


def test_run_async(session):
    calls = queue.Queue()
    session.run_async(["y"], {"x": X}, lambda *given: calls.put(given), "mine")
    outputs, data, error = calls.get(timeout=60)
    assert (outputs[0].tolist(), data, error) == ([0, 2], "mine", "")
    session.run_async(None, {"x": X.astype(int)}, lambda *given: calls.put(given), None)
    assert "wrong type" in calls.get(timeout=60)[2]


def test_a_binding_follows_its_session(ort, relu):
    session = ort.InferenceSession(relu)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    session.set_providers(["CPUExecutionProvider"])
    if ort is onnxruntime:
        session.get_tuning_results()
    session.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu()[0].tolist() == [0, 2]


def test_strings_are_left_to_onnxruntime(ort, tmp_path, caplog):
    graph = "g (float[n] x) => (string[n] y) { y = Cast<to = 8>(x) }"
    session = ort.InferenceSession(save_model(tmp_path / "m.onnx", graph))
    (y,) = session.run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    assert y.numpy().tolist() == ["-1", "2"] and "left to onnxruntime" in caplog.text


def test_bound_calls_are_guarded_on_the_provider_that_a_variable_names(interpreter):
    save_model(interpreter.folder / "m.onnx", TABLE)
    interpreter.use("cpu", "openvino").env["ORTWISE_PROVIDER"] = "openvino"
    interpreter.script("""
        ortwise.patch()
        import onnxruntime, pytest
        session = onnxruntime.InferenceSession("m.onnx")
        binding = onnxruntime.IOBinding(session)
        binding.bind_output("y")
        binding.bind_cpu_input("x", np.int64([0, 2]))
        session.run_with_iobinding(binding)
        assert binding.copy_outputs_to_cpu()[0].tolist() == [-1, -3]
        binding.bind_cpu_input("x", np.int64([0, 250]))
        pytest.raises(ortwise.Error, session.run_with_iobinding, binding)
        assert session.get_providers()[0] == "OpenVINOExecutionProvider"
    """)


@pytest.mark.parametrize("fault", [None, "wrong"])
def test_a_stream_and_memory_of_a_scripted_cuda(interpreter, relu, fault):
    """Its device memory is main memory. A wrong CUDA gives way, and the addresses still work."""
    faults = {"CUDAExecutionProvider": [{"fault": fault, "if_elements": 64}] * bool(fault)}
    fake = interpreter.use_fake(providers=["CUDAExecutionProvider"], behaviour=faults)
    done = interpreter.script(f"""
        providers = [("CUDAExecutionProvider", {{"user_compute_stream": 4660}}), "cpu"]
        session = ortwise.InferenceSession("{relu}", providers=providers)
        x, y = np.float32([-1, 2]), np.float32([9, 9])
        binding = session.io_binding()
        binding.bind_input("x", "cuda", 0, np.float32, [2], x.ctypes.data)
        binding.bind_output("y", "cuda", 0, np.float32, [2], y.ctypes.data)
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        print(os.getpid(), session.report().provider, y.tolist())
    """)
    pid, answer = done.stdout.strip().split(" ", 1)
    assert answer == f"{'cpu' if fault else 'cuda'} [0.0, 2.0]"
    calls = map(json.loads, (fake / "calls.jsonl").read_text().splitlines())
    appends = (call for call in calls if "AppendExecutionProvider" in call["call"])
    streams = {(str(c["pid"]) == pid, c["options"].get("user_compute_stream")) for c in appends}
    assert streams == {(True, "4660"), (False, None)}
