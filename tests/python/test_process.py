"""What belongs to a whole process: imports, logs, Ctrl-C, fork and exit. Accelerators are fake."""

import json
import signal

import pytest
from support import save_model
from test_vocode import VOCODER

CUDA = "CUDAExecutionProvider"

PRESS_CTRL_C = """
def interrupted(call, after=0.3):
    threading.Timer(after, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        call()
    except KeyboardInterrupt:
        return True
    return False
"""

IN_CHILD = """
def in_child(action):
    pid = os.fork()
    if pid == 0:
        signal.alarm(60)
        action()
        sys.exit(0)
    assert os.waitpid(pid, 0)[1] == 0
"""


def test_finds_the_wheel_without_importing_it(interpreter, relu):
    del interpreter.env["ORTWISE_RUNTIME_PATH"]
    interpreter.env.update(PATH="/nowhere", VIRTUAL_ENV="/nowhere")
    interpreter.script("""
        session = ortwise.InferenceSession("relu.onnx")
        assert session.report().runtime.path.startswith(os.path.realpath(sys.prefix))
        try:
            session.run(None, {})
        except ValueError:
            assert "onnxruntime" not in sys.modules
            sys.exit(0)
        sys.exit(1)
    """)


@pytest.mark.parametrize("package", ["ortwise", "onnxruntime"])
def test_options_reach_the_runtime(interpreter, relu, package):
    fake = interpreter.use_fake(providers=["XnnpackExecutionProvider"])
    interpreter.script(f"""
        import {package} as package
        options = package.SessionOptions()
        options.intra_op_num_threads = 3
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.graph_optimization_level = package.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        ortwise.InferenceSession("relu.onnx", options, ["xnnpack"], verify=False)
    """)
    calls = map(json.loads, (fake / "calls.jsonl").read_text().splitlines())
    made = [call for call in calls if call["call"].startswith("CreateSession")][-1]
    assert (made["threads"], made["arena"], made["memory_pattern"]) == (3, False, False)
    assert made["optimization_level"] == 1
    assert made["config"]["session.set_denormal_as_zero"] == "1"


def test_names_the_accelerator_that_serves(interpreter, relu):
    interpreter.use_fake(providers=[CUDA])
    interpreter.script(f"""
        providers = [("{CUDA}", dict(use_tf32=False))]
        session = ortwise.InferenceSession("relu.onnx", providers=providers)
        assert session.get_providers() == ["{CUDA}", "CPUExecutionProvider"]
        options = session.get_provider_options()["{CUDA}"]
        assert (options["device_id"], options["use_tf32"]) == ("0", "0"), options
    """)


def test_logs_go_to_logging_and_a_handler_may_call_back(interpreter, relu):
    done = interpreter.script("""
        import logging

        class Nosy(logging.Handler):
            def emit(self, record):
                [session.report() for session in ortwise.sessions()]
                print(record.name, record.levelname, record.getMessage())

        logging.basicConfig(level=logging.DEBUG, handlers=[Nosy()])
        first = ortwise.InferenceSession("relu.onnx")
        for _ in range(2):
            threading.Thread(target=ortwise.InferenceSession, args=["relu.onnx"]).start()
    """)
    assert done.stdout.count("ortwise INFO relu.onnx runs on cpu") == 3
    assert done.stderr == ""


def test_the_log_variable_works_without_set_up(interpreter, relu):
    assert interpreter.script("ortwise.InferenceSession('relu.onnx')").stderr == ""
    interpreter.env["ORTWISE_LOG"] = "info"
    assert "runs on cpu" in interpreter.script("ortwise.InferenceSession('relu.onnx')").stderr


def test_exits_cleanly_while_a_daemon_thread_runs(interpreter, relu):
    done = interpreter.script("""
        session = ortwise.InferenceSession("relu.onnx")

        def serve():
            while True:
                session.run(None, {"x": [1]})

        threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.1)
    """)
    assert done.stderr == ""


def test_ctrl_c_interrupts_a_run(interpreter, endless):
    interpreter.script(
        PRESS_CTRL_C
        + """
session = ortwise.InferenceSession("endless.onnx")
run = lambda turns: session.run(None, {"turns": turns, "x": 0})
assert interrupted(lambda: run(10**12))
assert run(3) == [3]
# As notebooks do before every cell.
signal.signal(signal.SIGINT, signal.default_int_handler)
assert interrupted(lambda: run(10**12))

# A handler that raises nothing runs at once, and the call still gives its answer.
feed = {"turns": np.array(10**12), "x": 0}
signal.signal(signal.SIGINT, lambda *_: feed["turns"].fill(5))
answers = []
assert not interrupted(lambda: answers.append(session.run(None, feed)))
assert answers == [[5]]
"""
    )


def test_ctrl_c_interrupts_opening_and_leaves_no_verdict(interpreter, relu):
    interpreter.use_fake(providers=[CUDA], behaviour={CUDA: [{"fault": "hang-on-create"}]})
    done = interpreter.script(
        """
        threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
        ortwise.InferenceSession("relu.onnx", providers=["cuda", "cpu"])
        """,
        status=-signal.SIGINT,
    )
    assert "KeyboardInterrupt" in done.stderr
    interpreter.use_fake(providers=[CUDA])
    interpreter.script("""
        session = ortwise.InferenceSession("relu.onnx", providers=["cuda", "cpu"])
        assert session.report().provider == "cuda"
    """)


def test_ctrl_c_interrupts_tuning(interpreter, relu):
    interpreter.use_fake(providers=[CUDA], behaviour={CUDA: [{"fault": "hang-on-create"}]})
    interpreter.env["ORTWISE_FALLBACK"] = "cpu,cuda"
    interpreter.script(
        PRESS_CTRL_C + "assert interrupted(lambda: ortwise.tune('relu.onnx', budget=9000), 1)"
    )


def test_ctrl_c_interrupts_the_vocoder(interpreter):
    # The ids' sum, which is 0 for silence, is the number of turns that the model wastes.
    slow = VOCODER.replace(
        "sound = Sin(angle)",
        """total = ReduceSum<keepdims = 0>(ids)
        square = Mul(total, total)
        wasted = Loop(square, , first) <body = b (int64 i, bool go, float a) => (bool on, float c) {
            on = Identity(go)
            c = Neg(a)
        }>
        late = Add(angle, wasted)
        sound = Sin(late)""",
    )
    save_model(interpreter.folder / "slow.onnx", slow)
    interpreter.script(
        PRESS_CTRL_C
        + """
vocoder = ortwise.Vocoder("slow.onnx", providers=["cpu"])
loud = np.full((25, 16), 2047)
assert interrupted(lambda: vocoder.decode(loud))
assert interrupted(lambda: vocoder.stream().push(loud))
assert len(vocoder.decode(np.zeros((2, 16), int))) == 2 * 1920
"""
    )


def test_sessions_survive_fork(interpreter, relu, endless):
    interpreter.script(
        IN_CHILD
        + PRESS_CTRL_C
        + """
used, unused = (ortwise.InferenceSession("relu.onnx", threads=3) for _ in "ab")
slow = ortwise.InferenceSession("endless.onnx")
kept = used.run(None, {"x": [4]})

def check():
    global unused
    unused = None
    assert used.run(None, {"x": [-1, 2]})[0].tolist() == [0, 2] and kept == [[4]]
    assert used.report().threads == 3
    assert ortwise.InferenceSession("relu.onnx", threads=2).run(None, {"x": [5]}) == [[5]]

def child():
    check()
    in_child(check)
    assert interrupted(lambda: slow.run(None, {"turns": 10**12, "x": 0}))

in_child(child)
check()
"""
    )


def test_forks_while_other_threads_open_and_run(interpreter, relu):
    interpreter.script(
        IN_CHILD
        + """
shared = ortwise.InferenceSession("relu.onnx", threads=2)
done = False

def repeat(action):
    while not done:
        action()

opens = lambda: ortwise.InferenceSession("relu.onnx", cache=False)
runs = lambda: shared.run(None, {"x": np.ones(100000, np.float32)})
for action in [opens, runs]:
    threading.Thread(target=repeat, args=[action]).start()
try:
    for _ in range(10):
        in_child(lambda: (opens(), runs()))
finally:
    done = True
"""
    )


def test_an_accelerator_that_was_started_is_refused_after_fork(interpreter, relu):
    interpreter.use_fake(providers=[CUDA])
    interpreter.script(
        IN_CHILD
        + """
def accelerated():
    assert ortwise.InferenceSession("relu.onnx", providers=["cuda"]).report().provider == "cuda"

ortwise.InferenceSession("relu.onnx", providers=["cpu"])
in_child(accelerated)
strict = ortwise.InferenceSession("relu.onnx", providers=["cuda"])
graceful = ortwise.InferenceSession("relu.onnx", providers=["cuda", "cpu"])

def child():
    assert graceful.run(None, {"x": [1]}) == [[1]]
    assert graceful.report().provider == "cpu" and "forked" in graceful.report().attempts[0].reason
    try:
        strict.run(None, {"x": [1]})
    except ortwise.Error as error:
        assert "forked" in error.message and "spawning" in str(error), error
    else:
        sys.exit(1)

in_child(child)
assert graceful.report().provider == "cuda"
"""
    )


def test_ctrl_c_before_the_work_has_started_does_not_wait_for_it(interpreter, relu):
    interpreter.script("""
        def interrupted(thread):
            raise KeyboardInterrupt

        threading.Thread.start = interrupted
        signal.alarm(10)
        try:
            ortwise.tune("relu.onnx")
        except KeyboardInterrupt:
            sys.exit(0)
        sys.exit(1)
    """)
