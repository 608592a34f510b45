"""Whatever is set on onnxruntime's options is honoured, or onnxruntime itself serves."""

import gc
import json
import threading
import weakref

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as theirs
from programs import EXEC, REPORTS, Programs
from support import save_model

import ortwise

CPU = "CPUExecutionProvider"
FOLDER_KEY = "session.model_external_initializers_file_folder_path"
FEED = {"x": np.zeros(2, np.float32)}
ADD = "g (float[n] x) => (float[n] y) <float[2] w = {1, 1}> { y = Add(x, w) }"
OVERRIDABLE = ADD.replace("float[n] x", "float[n] x, float[k] w")
SEVENS = np.float32([0, 7, 7]).tobytes()


def value(*numbers):
    return ort.OrtValue.ortvalue_from_numpy(np.float32(numbers))


def answer(session, run_options=None, feed=FEED):
    return session.run(None, feed, run_options)[0].tolist()


def options_with(*calls):
    options = ort.SessionOptions()
    for name, *arguments in calls:
        if callable(getattr(options, name)):
            getattr(options, name)(*arguments)
        else:
            setattr(options, name, *arguments)
    return options


def plain(*arguments):
    ortwise.unpatch()
    return ort.InferenceSession(*arguments)


@pytest.fixture(params=["drop-in", "patched"])
def make(request):
    def patched(*arguments):
        ortwise.patch()
        return ort.InferenceSession(*arguments)

    yield ortwise.InferenceSession if request.param == "drop-in" else patched
    ortwise.unpatch()


@pytest.fixture
def was_left(caplog):
    return lambda: "is left to onnxruntime" in caplog.text


@pytest.fixture
def add(tmp_path):
    return save_model(tmp_path / "add.onnx", ADD)


@pytest.fixture
def overridable(tmp_path):
    return save_model(tmp_path / "overridable.onnx", OVERRIDABLE)


def save_external(path, graph=ADD):
    """Each initializer has a file of its own, in which it is at offset 4."""
    proto = onnx.load(save_model(path, graph))
    for tensor in proto.graph.initializer:
        path.with_name(f"{tensor.name}.bin").write_bytes(np.float32([0, 1, 1]).tobytes())
        tensor.ClearField("float_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, text in {"location": f"./{tensor.name}.bin", "offset": "4"}.items():
            tensor.external_data.add(key=key, value=text)
    path.write_bytes(proto.SerializeToString())
    return path


def adapter(path, **parameters):
    contents = ort.AdapterFormat()
    contents.set_parameters(parameters)
    contents.export_adapter(str(path))
    loaded = ort.LoraAdapter()
    loaded.Load(str(path))
    return loaded


@pytest.mark.parametrize("form", [str, lambda path: path.read_bytes()])
@pytest.mark.parametrize(
    "graph",
    [
        ADD,
        OVERRIDABLE,
        "g (float[n] x) => (float[n] y) { w = Constant<value = float[2] {1, 1}>() y = Add(x, w) }",
        """g (float[n] x) => (float[n] y) {
            sum = ReduceSum<keepdims = 0>(x)
            any = Cast<to = 9>(sum)
            y = If(any) <then_branch = a () => (float[n] p) { p = Neg(x) },
                else_branch = b () => (float[n] q) <float[2] w = {1, 1}> { q = Add(x, w) }>
        }""",
    ],
)
def test_an_initializer_replaces_the_models_own(make, was_left, tmp_path, graph, form):
    source = form(save_model(tmp_path / "m.onnx", graph))
    options = options_with(
        ("add_initializer", "w", value(7, 7)), ("add_initializer", "z", value(1))
    )
    assert answer(make(source, options)) == answer(plain(source, options)) == [7, 7]
    assert not was_left()


def test_changed_and_unchanged_models_share_nothing_stored(make, add):
    for number in [1, 7, 1, 5, 7]:
        calls = [("add_initializer", "w", value(number, number))] if number != 1 else []
        assert answer(make(add, options_with(*calls))) == [number, number]


@pytest.mark.parametrize("form", [str, lambda path: path.read_bytes()])
@pytest.mark.parametrize("on_disk", [True, False])
@pytest.mark.parametrize("way", ["values", "files", "both"])
def test_external_initializers(make, was_left, tmp_path, way, on_disk, form):
    source = form(save_external(tmp_path / "m.onnx"))
    if not on_disk:
        (tmp_path / "w.bin").unlink()
    values = ("add_external_initializers", ["w"], [value(5, 5)])
    files = ("add_external_initializers_from_files_in_memory", ["w.bin"], [SEVENS], [12])
    options = options_with(*{"values": [values], "files": [files], "both": [files, values]}[way])
    assert answer(make(source, options)) == answer(plain(source, options)) != [1, 1]
    assert not was_left()


def test_other_external_weights_stay_in_their_files(make, was_left, tmp_path, monkeypatch):
    graph = """g (float[n] x) => (float[n] y) <float[2] w = {1, 1}, float[2] v = {1, 1}> {
        sum = Add(x, w)  y = Add(sum, v)
    }"""
    save_external(tmp_path / "m.onnx", graph)
    monkeypatch.chdir(tmp_path)
    options = options_with(("add_external_initializers", ["w"], [value(6, 6)]))
    assert answer(make("m.onnx", options)) == answer(plain("m.onnx", options)) == [7, 7]
    assert not was_left()


def test_the_data_of_a_file_may_lie_in_another_folder(make, was_left, tmp_path):
    path = save_external(tmp_path / "m.onnx")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/w.bin").write_bytes(SEVENS)
    options = options_with(("add_session_config_entry", FOLDER_KEY, str(tmp_path / "other")))
    for _ in ["cold", "warm"]:
        assert answer(make(path, options)) == answer(plain(path, options)) == [7, 7]
    assert not was_left()


def test_a_buffer_may_be_wiped_once_the_session_is_open(make, was_left, tmp_path):
    buffer = bytearray(SEVENS)
    call = ("add_external_initializers_from_files_in_memory", ["w.bin"], [buffer], [12])
    session = make(save_external(tmp_path / "m.onnx"), options_with(call))
    buffer[:] = bytes(12)
    session.set_providers([CPU])
    assert answer(session) == [7, 7] and not was_left()
    run_options = ort.RunOptions()
    run_options.only_execute_path_to_fetches = True
    assert answer(session, run_options) == [7, 7] and was_left()


@pytest.mark.parametrize(
    "call",
    [
        ("add_external_initializers", ["z"], [value(7, 7)]),
        ("add_external_initializers", ["w"], [value(7)]),
        ("add_external_initializers_from_files_in_memory", ["w.bin"], [SEVENS], [8]),
        ("add_external_initializers_from_files_in_memory", ["z.bin"], [SEVENS], [12]),
    ],
)
def test_weights_that_do_not_fit_give_onnxruntimes_error(make, tmp_path, call):
    path = save_external(tmp_path / "m.onnx")
    for way in [make, plain]:
        with pytest.raises(theirs.Fail):
            way(path, options_with(call))


def test_an_initializer_of_another_shape_is_left_to_onnxruntime(make, was_left, add):
    options = options_with(("add_initializer", "w", value(7)))
    assert answer(make(add, options)) == answer(plain(add, options)) and was_left()


def test_our_own_options_and_the_other_functions_take_weights_too(add):
    options = ortwise.SessionOptions()
    options.add_initializer("w", np.float32([7, 7]))
    assert answer(ortwise.InferenceSession(add, options)) == [7, 7]
    assert ortwise.explain(add, options_with(("add_initializer", "w", value(7, 7)))).chain
    options.add_initializer("w", np.float64([7, 7]))
    with pytest.raises(ortwise.Error, match=r"expected float32\[2\], and float64\[2\] came"):
        ortwise.InferenceSession(add, options)
    with pytest.raises(ortwise.Error, match="enable_profiling"):
        ortwise.explain(add, options_with(("enable_profiling", True)))


@pytest.fixture
def denoted(relu):
    proto = onnx.load(relu)
    proto.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    onnx.save(proto, relu)
    return relu


@pytest.mark.parametrize(("by", "key"), [("name", "n"), ("denotation", "Data_Batch")])
def test_the_first_override_of_a_dimension_counts(make, was_left, denoted, by, key):
    setter = f"add_free_dimension_override_by_{by}"
    options = options_with((setter, key, np.int64(2)), (setter, key, 3))
    for session in [make(denoted, options), plain(denoted, options)]:
        assert session.get_inputs()[0].shape == [2] and answer(session) == [0, 0]
        with pytest.raises(theirs.InvalidArgument):
            session.run(None, {"x": np.zeros(3, np.float32)})
    assert not was_left()


def test_overrides_that_disagree_are_refused(make, denoted):
    by_name = ("add_free_dimension_override_by_name", "n", 3)
    by_denotation = ("add_free_dimension_override_by_denotation", "DATA_BATCH", 2)
    with pytest.raises(theirs.InvalidArgument, match="Conflicting"):
        make(denoted, options_with(by_name, by_denotation))


def test_any_config_entry_reaches_the_runtime(interpreter, relu):
    fake = interpreter.use_fake(providers=["XnnpackExecutionProvider"])
    interpreter.script("""
        import onnxruntime
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.some_later_key", "on")
        ortwise.InferenceSession("relu.onnx", options, ["xnnpack"], verify=False)
    """)
    calls = map(json.loads, (fake / "calls.jsonl").read_text().splitlines())
    made = [call for call in calls if call["call"].startswith("CreateSession")][-1]
    assert made["config"]["session.some_later_key"] == "on"


def test_adapters(make, was_left, overridable, tmp_path):
    sevens = adapter(tmp_path / "7.onnx_adapter", w=value(7, 7))
    fives = adapter(tmp_path / "5.onnx_adapter", w=value(5, 5))
    (tmp_path / "7.onnx_adapter").unlink()
    session, real = make(overridable), plain(overridable)
    run_options = ort.RunOptions()
    assert answer(session, run_options) == [1, 1]
    for each in [sevens, fives]:
        run_options.add_active_adapter(each)
        for feed in [FEED, {**FEED, "w": np.float32([3, 3])}]:
            assert answer(session, run_options, feed) == answer(real, run_options, feed) == [7, 7]
    assert answer(session) == [1, 1]
    sevens.Load(str(tmp_path / "5.onnx_adapter"))
    assert answer(session, run_options) == answer(real, run_options) == [5, 5]
    assert not was_left()


def test_an_adapter_for_another_model_is_refused(make, add, tmp_path):
    run_options = ort.RunOptions()
    run_options.add_active_adapter(adapter(tmp_path / "a.onnx_adapter", w=value(7, 7)))
    with pytest.raises(theirs.InvalidArgument, match="'w'"):
        answer(make(add), run_options)


HONOURED = {
    "add_external_initializers",
    "add_external_initializers_from_files_in_memory",
    "add_free_dimension_override_by_denotation",
    "add_free_dimension_override_by_name",
    "add_initializer",
    "add_session_config_entry",
    "enable_cpu_mem_arena",
    "enable_mem_pattern",
    "execution_mode",
    "inter_op_num_threads",
    "intra_op_num_threads",
    "register_custom_ops_library",
    "set_load_cancellation_flag",
}
LABELS = {"log_verbosity_level", "logid", "profile_file_prefix"}
LEFT = {
    "add_provider": lambda: (CPU, {}),
    "add_provider_for_devices": lambda: (ort.get_ep_devices()[:1], {}),
    "clear_ep_context_data_read_func": lambda: (),
    "enable_mem_reuse": lambda: (False,),
    "enable_profiling": lambda: (True,),
    "execution_order": lambda: (ort.ExecutionOrder.PRIORITY_BASED,),
    "graph_optimization_level": lambda: (ort.GraphOptimizationLevel.ORT_ENABLE_LAYOUT,),
    "log_severity_level": lambda: (1,),
    "optimized_model_filepath": lambda: ("optimised.onnx",),
    "set_ep_context_data_read_func": lambda: (print, 1),
    "set_provider_selection_policy": lambda: (ort.OrtExecutionProviderDevicePolicy.PREFER_CPU,),
    "set_provider_selection_policy_delegate": lambda: (lambda devices, *_: devices[:1],),
    "use_deterministic_compute": lambda: (True,),
    "use_per_session_threads": lambda: (False,),
}


def test_no_setting_is_unaccounted_for():
    def settings(kind):
        return {name for name in dir(kind) if not name.startswith(("_", "get_", "has_"))}

    assert settings(ort.SessionOptions) == HONOURED | LABELS | LEFT.keys()
    assert settings(ort.RunOptions) - LABELS == {
        *("add_active_adapter", "add_run_config_entry", "terminate"),
        *("log_severity_level", "only_execute_path_to_fetches"),
    }


@pytest.mark.parametrize("name", LEFT)
def test_the_other_settings_are_left_to_onnxruntime(make, add, caplog, monkeypatch, name):
    def outcome(way):
        try:
            return answer(way(add, options_with((name, *LEFT[name]()))))
        except Exception as error:
            return type(error)

    monkeypatch.chdir(add.parent)
    assert outcome(make) == outcome(plain) and name in caplog.text


@pytest.mark.parametrize(
    ("name", "setting", "unset"),
    [("only_execute_path_to_fetches", True, False), ("log_severity_level", 1, 3)],
)
def test_run_settings_that_are_left_to_onnxruntime(make, add, caplog, name, setting, unset):
    session, run_options = make(add), ort.RunOptions()
    setattr(run_options, name, setting)
    setattr(run_options, name, unset)
    assert answer(session, run_options) == [1, 1] and name not in caplog.text
    setattr(run_options, name, setting)
    assert answer(session, run_options) == [1, 1] and name in caplog.text


def test_a_load_can_be_cancelled(make, add):
    options = options_with(("set_load_cancellation_flag", True))
    with pytest.raises(theirs.ModelLoadCanceled):
        make(add, options)
    options.set_load_cancellation_flag(False)
    assert answer(make(add, options)) == [1, 1]


def test_a_load_can_be_cancelled_while_it_goes_on(add):
    options = ort.SessionOptions()

    def policy(model, host):
        thread = threading.Thread(target=options.set_load_cancellation_flag, args=[True])
        thread.start()
        thread.join()
        return []

    with pytest.raises(theirs.ModelLoadCanceled):
        ortwise.InferenceSession(add, options, policy=policy)


def test_a_session_that_onnxruntime_serves_is_whole(add, tmp_path):
    prefix = ("profile_file_prefix", str(tmp_path / "profile"))
    options = options_with(("enable_profiling", True), prefix)
    session = ortwise.InferenceSession(add, options, ["cpu"], threads=1)
    assert answer(session) == answer(session, ort.RunOptions()) == [1, 1]
    assert session.end_profiling().startswith(prefix[1])
    report = session.report()
    assert (report.provider, report.verification.status) == ("cpu", "unverified")
    assert "enable_profiling" in report.notes[0] and "nothing of threads" in str(report)
    assert session.get_inputs()[0].name == "x" and session.get_session_options() is options
    with pytest.warns(UserWarning), pytest.raises(ortwise.Error, match="CUDA"):
        session.set_providers(["cuda"])
    session.set_providers([CPU])
    assert session.get_providers() == [CPU] and session in ortwise.sessions()
    with pytest.raises(ortwise.Error, match="RunOptions"):
        answer(session, ortwise.RunOptions())
    with pytest.raises(ortwise.Error, match="requirement"):
        ortwise.InferenceSession(add, options, requirement="gpu")


def test_watching_keeps_nothing_alive_and_takes_any_subclass(add):
    class Unhashable(ort.SessionOptions):
        __hash__ = None

    options, weight = Unhashable(), value(7, 7)
    options.add_initializer("w", weight)
    assert answer(ortwise.InferenceSession(add, options)) == [7, 7]
    references = [weakref.ref(options), weakref.ref(weight)]
    del options, weight
    gc.collect()
    assert [reference() for reference in references] == [None, None]


PROGRAM = """
import sys
import numpy as np
{first}
import onnxruntime as ort
weight = ort.OrtValue.ortvalue_from_numpy(np.float32([7, 7]))
options, run_options, adapter = ort.SessionOptions(), ort.RunOptions(), ort.LoraAdapter()
options.add_initializer("w", weight)
adapter.Load("a.onnx_adapter")
run_options.add_active_adapter(adapter)
import ortwise
later = ort.RunOptions()
later.add_active_adapter(adapter)
{second}
feed = dict(x=np.zeros(2, np.float32))
in_memory = open("overridable.onnx", "rb").read()
sessions = [Session("add.onnx", options), Session(in_memory), Session("overridable.onnx")]
runs = zip(sessions, [None, run_options, later])
answer = [session.run(None, feed, each)[0].tolist() for session, each in runs]
answer = answer, sessions[1].run(None, feed)[0].tolist(), {reports}
"""


@pytest.mark.parametrize("patched", [False, True])
@pytest.mark.parametrize("watched", [False, True])
def test_what_is_older_than_the_import_is_left_to_onnxruntime(
    tmp_path, add, overridable, watched, patched
):
    adapter(tmp_path / "a.onnx_adapter", w=value(5, 5))
    program = PROGRAM.format(
        first="import ortwise; assert 'onnxruntime' not in sys.modules" if watched else "",
        second="ortwise.patch(); Session = ort.InferenceSession"
        if patched
        else "Session = ortwise.InferenceSession",
        reports=REPORTS,
    )
    (answers, unadapted, reports), log = Programs(tmp_path).answer(program)
    assert (answers, unadapted) == ([[7, 7], [5, 5], [5, 5]], [1, 1])
    assert log.count("is left to onnxruntime") == (0 if watched else 3)
    noted = ["left to onnxruntime" in "".join(report["notes"]) for report in reports]
    assert noted == ([] if patched and not watched else [not watched] * 3)


@pytest.mark.parametrize("launcher", [(), (*EXEC, "--tune", "--budget", "1")])
def test_weights_from_memory_never_reach_the_disk(tmp_path, launcher):
    programs = Programs(tmp_path)
    graph = "g (float[?, 64] x) => (float[?, 64] y) { product = MatMul(x, w)  y = Relu(product) }"
    proto = onnx.load(save_model(tmp_path / "m.onnx", graph))
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((64, 64), "f"), "w"))
    onnx.save(proto, tmp_path / "m.onnx")
    program = f"""
        import numpy as np, onnxruntime as ort, ortwise
        weight = ort.OrtValue.ortvalue_from_numpy(np.full((64, 64), 0.7310586, np.float32))
        options = ort.SessionOptions()
        options.add_initializer("w", weight)
        session = {"ort" if launcher else "ortwise"}.InferenceSession("m.onnx", options)
        for _ in range(3):
            session.run(None, dict(x=np.ones((1, 64), np.float32)))
        answer = {REPORTS}
    """
    reports, log = programs.answer(program, *launcher)
    assert len(reports) == 1 and "left to onnxruntime" not in log
    assert ("tuning a model in memory" in log) == bool(launcher) and "not tuned" not in log
    secret = np.float32(0.7310586).tobytes() * 4
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and secret in file.read_bytes()
    ]
