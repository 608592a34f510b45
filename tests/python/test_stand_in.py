"""Native programs through the stand-in, on real runtimes, beside the same programs without it."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest
from support import BUILD, Ortwise, library, save_model
from unmodified import assert_served_alike

from bench.applications.catalogue import HERE, MINILM, compiled

STAND_IN = BUILD / "lib/ortwise/libortwise_onnxruntime.so"
SCALING = "g (float[n] x, float[1] w) => (float[n] y) <float[1] w = {2}> { y = Mul(x, w) }"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    compiled(Path(__file__).with_name("native") / "steps.cpp", folder)
    compiled(HERE / "with_dlopen.c", folder)
    return folder


class Native(Ortwise):
    def __init__(self, folder, built):
        super().__init__(folder)
        self.built = built
        self.env["ORTWISE_LOG"] = "info"
        self.model(SCALING)

    def model(self, graph):
        proto = onnx.load(save_model(self.folder / "m.onnx", graph))
        onnx.helper.set_model_props(proto, {"by": "someone"})
        onnx.save(proto, self.folder / "m.onnx")

    def bare(self, *command, stdin="", status=0, **variables):
        how = {"cwd": self.folder, "env": self.env | variables, "input": stdin, "timeout": 300}
        done = subprocess.run([*map(str, command)], capture_output=True, text=True, **how)
        assert done.returncode == status, done.stderr
        return done

    def plain(self, *steps):
        return self.bare(self.built / "steps", "m.onnx", *steps).stdout.splitlines()

    def served(self, *steps, flags=()):
        done = self("exec", *flags, "--", self.built / "steps", "m.onnx", *steps)
        self.log = done.stderr
        return done.stdout.splitlines()

    def reported(self, field):
        """Of the last report in the log."""
        return re.findall(rf"^{field} +(.*)", self.log, re.M)[-1]


@pytest.fixture
def native(tmp_path, built):
    return Native(tmp_path, built)


@pytest.mark.parametrize(
    ("steps", "lines"),
    [
        ("open, describe, run=1 -2, run=", ["x w y -1 someone", "2 -4", ""]),
        ("open-bytes, run=3, fetch=z", ["6", "error"]),
        ("open, into=1 2, into=1 2 3", ["2 4", "error"]),
        ("threads=2, dimension=2, open, async=1 2, async=1, run=1", ["2 4", "failed", "error"]),
        ("open, bound=1 5", ["4 10", "6 10", "error"]),
        ("open, held=1 5", ["4 10", "6 10"]),
        ("cuda, open, held=1", ["error", "4", "6"]),
        ("provider=OpenVINO, open, run=1", ["error", "2"]),
        ("open, outlive=100000", ["200000", "400000"]),
        ("weight=7, open-bytes, run=1", ["7"]),
        ("threads=1, open, run=1, fork=2, run=3", ["2", "4", "6"]),
    ],
)
def test_it_does_what_it_does_plain(native, steps, lines):
    steps = steps.split(", ")
    assert native.plain(*steps) == native.served(*steps) == lines
    assert "serving" in native.log and not re.search(r"warning|unprotected|\[W:", native.log)


def test_strings_sequences_and_maps(native):
    native.model("""g (float[n] x) => (string[n] y, seq(float) parts, seq(map(int64, float)) maps) {
        y = Cast<to = 8>(x)  parts = SequenceConstruct(x, x)
        maps = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 5]>(x) }""")
    steps = "open", "fetch=y", "fetch=parts", "fetch=maps"
    assert native.plain(*steps) == native.served(*steps) == ["1 -2"] * 3 + ["4 5", "1 -2"]
    assert "serving" in native.log


def test_a_run_can_be_ended_from_another_thread(native):
    native.model("""g (float[1] x) => (float[1] y) { turns = Cast<to = 7>(x)
        y = Loop(turns, , x) <body = b (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
            on = Identity(go)  b = Neg(a) }> }""")
    assert native.served("open", "terminate=3") == ["1", "-3"] and "serving" in native.log


def test_an_input_that_nothing_reads_may_be_left_out(native):
    native.model("g (float[n] x, int64[n] unread) => (float[n] y) { y = Neg(x) }")
    steps = "open", "run=1 2", "held=1"
    assert native.plain(*steps) == native.served(*steps) == ["-1 -2", "-2", "-3"]
    assert "serving" in native.log and "left to" not in native.log


def test_the_program_can_end_its_environment(native):
    steps = "open", "run=1", "restart", "open", "run=2"
    assert native.plain(*steps) == native.served(*steps) == ["2", "4"] and "serving" in native.log


def test_a_program_with_address_sanitizer(native):
    native.bare("cc", "-fsanitize=address", "-xc", "-", stdin="int main(void) { return 7; }")
    native.bare("setarch", "-R", native.executable, "exec", "./a.out", status=7)


@pytest.mark.parametrize(
    ("step", "reason"), [("profile", "profiled"), ("entry=ep.share_ep_contexts", "ep.share_")]
)
def test_what_it_cannot_honour_is_left_to_the_runtime(native, step, reason):
    assert native.served(step, "open", "run=1", "bound=1") == native.plain(
        step, "open", "run=1", "bound=1"
    )
    assert re.search(f"is left to ONNX Runtime, because .*{reason}", native.log)
    assert "served no session" in native.log


def test_a_run_with_foreign_options_is_answered_too(native):
    assert native.served("open", "verbose=4") == ["8"] and "a run is left to" in native.log


def test_a_bad_model_gets_the_runtimes_own_error(native):
    (native.folder / "m.onnx").write_text("not a model")
    assert native.served("open") == ["error"] and "Protobuf parsing failed" in native.log


def test_providers_mean_what_they_do_under_patch(native):
    assert native.served("cpu", "threads=1", "open", "run=1") == ["2"]
    assert "policy" in native.reported("provider") and "with 1 thread" in native.log
    native.served("cpu", "open", flags=["--keep-cpu"])
    assert "policy" not in native.reported("provider")
    native.env["ORTWISE_PROVIDER"] = "cuda"
    assert native.served("open") == ["error"]


@pytest.mark.parametrize("own", ["cpu", "openvino"])
def test_runs_and_bindings_are_guarded_on_any_runtime(native, own):
    """OpenVINO's Relu loses a NaN."""
    native.model("g (float[n] x) => (float[n] y) { a = Relu(x)  y = Add(a, a) }")
    native.use("openvino")
    if own == "openvino":
        # The program asks for its symbols by the version that it was linked with.
        native.built = native.folder
        source = Path(__file__).with_name("native") / "steps.cpp"
        compiled(source, native.folder, "openvino")
    steps = "provider=OpenVINO device_type CPU", "open", "describe", "run=1 2", "run=1 nan"
    if own == "openvino":
        assert native.plain(*steps)[1:] == ["2 4", "2 0"]
    answers = ["x y -1 someone", "2 4", "2 nan", "2 nan", "4 nan", "error", "2 0"]
    assert native.served(*steps, "bound=0 nan", "run=1 0") == answers
    assert native.reported("provider").startswith("openvino")


def test_memory_on_a_real_device(native):
    native.use("webgpu")
    native.model("g (float[n] x) => (float[n] y) { y = Add(x, x) }")
    native.built = native.folder
    compiled(Path(__file__).with_name("native") / "steps.cpp", native.folder, "webgpu")
    steps = "provider=WebGPU", "open", "device=1 2 3"
    assert native.plain(*steps) == native.served(*steps) == ["1", "8 16 24"]
    assert native.reported("provider").startswith("webgpu")

    # It has no kernel for doubles, so the CPU serves.
    native.model("""g (float[n] x) => (float[n] y) { wide = Cast<to = 11>(x)
        sum = Add(wide, wide)  y = Cast<to = 1>(sum) }""")
    assert native.served(*steps) == ["1", "8 16 24"]
    assert native.reported("provider").startswith("cpu")


@pytest.mark.parametrize("opening", ["open", "open-bytes"])
def test_the_next_start_uses_the_plan(native, opening):
    steps = "threads=1", opening, "describe", "run=1 2", "bound=1 2"
    plain = native.plain(*steps)
    assert native.served(*steps, flags=["--tune", "--budget", 0.5]) == plain
    assert "on 3 recorded calls" in native.log
    assert native.served(*steps) == plain and "plan" in native.reported("provider")


def test_dlsym_still_knows_its_caller(native):
    assert Path(native.served("next")[0]).samefile(STAND_IN)


def first_vector(done):
    return json.loads(done.stdout)["close"]


@pytest.mark.parametrize("runtime", ["cpu", "oldest"])
def test_a_program_that_opens_its_runtime(native, runtime):
    command = native.built / "with_dlopen", library(runtime), MINILM
    ids = " ".join(["101", *["7592"] * 20, "102\n"])
    served = native.bare(*command, stdin=ids, LD_PRELOAD=str(STAND_IN))
    assert first_vector(served) == first_vector(native.bare(*command, stdin=ids))
    native.log = served.stderr
    assert str(library(runtime)) in native.reported("runtime")


def test_it_can_be_opened_in_the_runtimes_place_under_any_name(native):
    renamed = native.folder / "libonnxruntime.so"
    renamed.symlink_to(STAND_IN)
    command = native.built / "with_dlopen", renamed, MINILM
    done = native.bare(*command, stdin="101 7592 102\n", ORT_DYLIB_PATH=str(renamed))
    assert "serving" in done.stderr and "warning" not in done.stderr and first_vector(done)
    alone = native.bare(*command, ORTWISE_RUNTIME_PATH=str(renamed), status=3)
    assert "found no usable ONNX Runtime" in alone.stderr


def test_it_stays_out_of_workers(native):
    worker = native.folder / "worker"
    worker.write_text(f'#!/bin/sh\necho "$LD_PRELOAD" > seen\nexec {BUILD}/bin/ortwise-worker\n')
    worker.chmod(0o755)
    native.use("openvino").env |= {"ORTWISE_WORKER": str(worker), "LD_PRELOAD": "libm.so.6"}
    native.served("provider=OpenVINO device_type CPU", "open")
    assert (native.folder / "seen").read_text() == "libm.so.6\n"


def test_an_installation_whose_path_has_a_space(native):
    prefix = native.folder / "my tools"
    shutil.copytree(BUILD / "lib/ortwise", prefix / "lib/ortwise")
    (prefix / "bin").mkdir()
    native.executable = shutil.copy(native.executable, prefix / "bin")
    assert native.served("open", "run=1") == ["2"] and "serving" in native.log


def test_a_runtime_that_is_loaded_already_is_preferred(native):
    del native.env["ORTWISE_RUNTIME_PATH"]
    native("runtimes", "add", library("cpu"))
    done = native.bare(
        native.executable, "run", "m.onnx", "--json", LD_PRELOAD=str(library("oldest"))
    )
    runtime = json.loads(done.stdout)["runtime"]
    assert (runtime["path"], runtime["found_by"]) == (str(library("oldest")), "already loaded")


@pytest.mark.parametrize("name", ["sherpa-speech", "sherpa-detection", "c++-bindings", "c-dlopen"])
def test_unmodified(name, tmp_path):
    assert_served_alike(name, tmp_path)
