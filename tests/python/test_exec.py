import json
import os
import shlex
import shutil
import signal
import sys

import pytest
from programs import EXEC, REPORTS, Programs
from support import BUILD, save_model

TUNE = (*EXEC, "--tune", "--budget", 0.5)
BOTH = pytest.mark.parametrize("launcher", [EXEC, TUNE], ids=["plain", "tune"])


@pytest.fixture
def programs(tmp_path):
    return Programs(tmp_path)


def recordings(programs):
    return list((programs.folder / "tmp").glob(".ortwise-scratch*"))


@BOTH
def test_the_program_sees_what_it_sees_without_the_launcher(programs, launcher):
    programs.write("site/sitecustomize.py", "import sys; sys.customised = True")
    programs.import_from(programs.folder / "site")
    programs.write(
        "app.py",
        """
        import sys, sitecustomize
        print(__name__, sys.argv, sys.path, sys.customised, sitecustomize.__file__, input())
        print("numpy" in sys.modules)
        sys.exit(7)
        """,
    )
    for program in (["app.py", "--tune", "a b", "-h"], ["-m", "app", "--", ""]):
        plain = programs.python(*program, status=7, stdin="typed\n")
        assert (
            programs.python(*launcher, *program, status=7, stdin="typed\n").stdout == plain.stdout
        )
    assert recordings(programs) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "nothing to run"),
        (["--tun", "app.py"], "--tun"),
        (["--tune", "--budget", "nan", "app.py"], "--budget cannot be 'nan'"),
        (["--budget", "5", "app.py"], "need --tune"),
        (["-I", "app.py"], "under -I"),
        (["-X", "utf8", "-u", "-BS", "app.py"], "under -S"),
        (["-Werror::ImportWarning", "none.py", "-I"], "none.py"),
        (["none.py"], "none.py"),
    ],
)
def test_bad_usage(programs, words, cause):
    assert cause in programs.python(*EXEC, *words, status=2).stderr


def test_other_words_go_to_the_command(programs):
    reply = programs.python("-m", "ortwise", "inspect", programs.model, "--json")
    assert json.loads(reply.stdout)["inputs"][0]["name"] == "x"
    programs.python("-m", "ortwise", "inspect", "none.onnx", status=2)


def test_children_are_patched_however_they_start(programs):
    programs.write(
        "work.py",
        f"""
        import numpy as np
        from onnxruntime import InferenceSession

        session = InferenceSession("model.onnx", providers=["CPUExecutionProvider"])

        def serve():
            assert session.run(None, {{"x": np.float32([-1, 2])}})[0].tolist() == [0, 2]
            return [report["source"] for report in {REPORTS}]
        """,
    )
    code = """
        import multiprocessing, subprocess, sys, work
        if __name__ == "__main__":
            answer = [work.serve()]
            for method in multiprocessing.get_all_start_methods():
                with multiprocessing.get_context(method).Pool(1) as pool:
                    answer.append(pool.apply(work.serve))
            child = [sys.executable, "-c", "import work; print(*work.serve())"]
            answer.append(subprocess.check_output(child, text=True).split())
        """
    assert programs.answer(code, *EXEC, "--keep-cpu")[0] == [["explicit"]] * 5


WAITING = """
    import os, signal, time, numpy, onnxruntime
    session = onnxruntime.InferenceSession("model.onnx")
    session.run(None, {"x": numpy.float32([1])})
    # The handler may run inside the next print, which is not reentrant.
    signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"reloaded\\n"))
    print("ready", flush=True)
    # Python notices a signal that comes just before a sleep only after it.
    for _ in range(6000):
        time.sleep(0.1)
"""


def until_ready(programs, *launcher):
    process = programs.start(*launcher, programs.write("app.py", WAITING))
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.mark.parametrize(
    ("launcher", "ending", "plans"),
    [(EXEC, signal.SIGTERM, 0), (TUNE, signal.SIGTERM, 0), (TUNE, signal.SIGINT, 1)],
)
def test_signals_reach_the_program_and_set_the_status(programs, launcher, ending, plans):
    with until_ready(programs, *launcher) as process:
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "reloaded\n"
        process.send_signal(ending)
        process.communicate(timeout=120)
        assert process.returncode == -ending
    assert len(programs.command.json("plans")["plans"]) == plans
    assert recordings(programs) == []


def test_what_was_recorded_survives_a_stop(programs):
    with until_ready(programs, *TUNE) as process:
        process.terminate()
        advice = process.communicate(timeout=60)[1].splitlines()[-1]
    variable, command, *words = shlex.split(advice)
    assert (variable.split("=")[0], command) == ("ORT_DYLIB_PATH", "ortwise")
    assert os.stat(words[-1]).st_mode & 0o077 == 0
    programs.command(*words, "--budget", 0.5)
    code = f"import onnxruntime as o; s = o.InferenceSession('model.onnx'); answer = {REPORTS}"
    assert programs.answer(code, *EXEC)[0][0]["source"] == "plan"


def test_the_command_runs_any_program_on_the_path(programs):
    done = programs.command("exec", "sh", "-c", 'echo "$0"; exit 7', "--json", status=7)
    assert done.stdout == "--json\n" and "served no session of sh" in done.stderr
    assert "PATH" in programs.command("exec", "--", "no-such-program", status=2).stderr
    assert programs.python(*EXEC, "--", "echo", "a").stdout == "a\n"
    assert programs.command("exec", "--json", "--", "echo", "a").stdout == "a\n"


def test_without_tuning_the_program_is_the_process_that_was_started(programs):
    """So a signal to its group reaches it once."""
    code = "import os; print(os.getpid(), flush=True); os.wait()"
    with programs.start(*EXEC, "-c", code) as process:
        output, errors = process.communicate(timeout=60)
    assert int(output) == process.pid and "ChildProcessError" in errors


@pytest.mark.parametrize("folder", [None, "my tools", "a:b"])
def test_the_command_brings_its_own_package_to_python(programs, folder):
    del programs.env["PYTHONPATH"]
    if folder:
        package = programs.folder / folder / "ortwise"
        shutil.copytree(BUILD / "python/ortwise", package)
        shutil.copytree(BUILD / "lib/ortwise", package, dirs_exist_ok=True)
        programs.command.executable = package / "ortwise"
    code = f"import onnxruntime as o; s = o.InferenceSession('model.onnx'); print(len({REPORTS}))"
    done = programs.command("exec", "--", sys.executable, "-c", code)
    assert (done.stdout, done.stderr) == ("1\n", "")


def test_the_program_does_not_outlive_a_killed_launcher(programs):
    with until_ready(programs, *TUNE) as process:
        process.kill()
        # Its output stays open for as long as the program lives.
        process.communicate(timeout=60)
    assert process.returncode == -signal.SIGKILL


def test_a_second_interrupt_ends_the_tuning(programs):
    with until_ready(programs, *EXEC, "--tune", "--budget", 600) as process:
        process.send_signal(signal.SIGINT)
        assert any("note: tuning" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == -signal.SIGINT
    assert recordings(programs) == []


def test_what_a_killed_launcher_left_is_removed_but_a_live_ones_is_not(programs):
    with until_ready(programs, *TUNE) as process:
        (folder,) = recordings(programs)
        assert folder.stat().st_mode & 0o077 == 0
        programs.python(*TUNE, "-c", "")
        assert len(list(folder.glob("*/*.npz"))) == 1
        os.killpg(process.pid, signal.SIGKILL)
    programs.python(*TUNE, "-c", "")
    assert recordings(programs) == []


def test_the_next_start_uses_the_plans(programs):
    save_model(programs.folder / "other.onnx", "g (int32[n] file) => (int32[n] y) {y = Neg(file)}")
    code = f"""
        import os, numpy as np, onnxruntime as ort
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        by_path = ort.InferenceSession("model.onnx", options, ["CPUExecutionProvider"])
        in_memory = ort.InferenceSession(open("other.onnx", "rb").read())
        for size in range(1, 100):
            by_path.run(None, {{"x": np.ones(2 * size, np.float32)[::2]}})
        if os.fork() == 0:
            in_memory.run(None, {{"file": [1, 2]}})
            os._exit(0)
        os.wait()
        answer = [report["source"] for report in {REPORTS}]
        """
    sources, errors = programs.answer(code, *TUNE)
    assert sources == ["policy", "policy"]
    assert "model.onnx on 32 recorded calls" in errors and "memory on 1 recorded" in errors
    assert programs.answer(code, *EXEC)[0] == ["plan", "plan"]


def test_a_vector_of_one_may_stand_for_a_scalar(programs):
    save_model(programs.folder / "s.onnx", "g (float x) => (float y) { y = Neg(x) }")
    code = """
        import numpy as np, onnxruntime as ort
        answer = ort.InferenceSession("s.onnx").run(None, {"x": np.float32([1])})[0].item()
        """
    assert programs.answer(code, *TUNE)[0] == -1
    assert len(programs.command.json("plans")["plans"]) == 1


def test_it_says_why_a_model_is_not_tuned(programs):
    for name, op in ("named", "Neg"), ("gone", "Abs"):
        save_model(programs.folder / name, f"g (float[n] x) => (float[n] y) {{ y = {op}(x) }}")
    code = """
        import os, numpy as np, onnxruntime as ort
        for name, providers in [("named", ["CUDAExecutionProvider"]), ("gone", None)]:
            session = ort.InferenceSession(name, providers=providers)
            session.run(None, {"x": np.float32([1])})
        os.remove("gone")
        answer = bool(ort.InferenceSession("model.onnx"))
        """
    _, errors = programs.answer(code, *TUNE)
    assert "named is not tuned: a plan cannot overrule" in errors
    assert "gone is not tuned" in errors and "model.onnx is not tuned: no input" in errors
    assert programs.command.json("plans")["plans"] == []
