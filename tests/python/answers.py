"""Puts the same calls to ortwise, to bare ONNX Runtime and to the model as written.

Each gets a process of its own: some of them crash, and two runtimes cannot share one.
"""

import pickle
import subprocess
import sys

import numpy as np
import onnx
from support import BUILD, model, runtime

# What stands for a call's outputs where there are none.
ERROR, CRASH = "error", "crash"

# Each result is written at once, so that a crash shows which call it was.
CHILD = """
import pickle, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
opening, path, calls = pickle.load(sys.stdin.buffer)
exec(opening)
with open("answers", "ab", buffering=0) as answers:
    for feed in calls:
        try:
            outputs = run(feed)
        except refusal:
            outputs = "error"
        answers.write(pickle.dumps((outputs, provider())))
"""
BARE = """
import functools, onnxruntime as ort
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.{level}
opened = functools.cache(lambda: ort.InferenceSession(path, options, [{entry}], enable_fallback=0))
run, refusal, provider = lambda feed: opened().run(None, feed), Exception, lambda: None
"""
ORTWISE = """
import ortwise
session = ortwise.InferenceSession(path, providers={providers})
run, refusal = lambda feed: session.run(None, feed), ortwise.Error
provider = lambda: session.report().provider
"""
BARE_PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "openvino": ("OpenVINOExecutionProvider", {"device_type": "CPU"}),
    "webgpu": "WebGpuExecutionProvider",
}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def judge(got, wanted):
    """One word for a call: right, wrong, error or crash. To answer a bad call is wrong."""
    if isinstance(got, str):
        return "right" if got == ERROR and isinstance(wanted, str) else got
    if isinstance(wanted, str):
        return "wrong"
    for a, b in zip(got, wanted, strict=True):
        slack = 2e-3 if b.dtype.kind == "f" else None
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return "wrong"
        if not (np.allclose(a, b, slack, slack, equal_nan=True) if slack else (a == b).all()):
            return "wrong"
    return "right"


def judge_all(answers, wanted):
    """A word for each call. A crash is the last."""
    return " ".join(map(judge, answers, wanted))


class Calls:
    """A model, as text or by name, and calls of it: each a tuple of inputs, or the only input."""

    def __init__(self, graph, *calls, opset=17, **weights):
        self.graph, self.calls, self.opset, self.weights = graph, calls, opset, weights

    def prepare(self, interpreter):
        """Writes the model into the test's folder, and gives the inputs their names and types."""
        self.interpreter = interpreter
        if "=>" in self.graph:
            header = f'<ir_version: 9, opset_import: ["" : {self.opset}]> g '
            proto = onnx.parser.parse_model(header + self.graph)
            for name, value in self.weights.items():
                proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value), name))
            onnx.checker.check_model(proto, full_check=True)
            self.path = interpreter.folder / "model.onnx"
            onnx.save(proto, self.path)
        else:
            self.path = model(self.graph)
            proto = onnx.load(self.path)
        types = {
            value.name: onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            for value in proto.graph.input
        }
        rows = [call if isinstance(call, tuple) else (call,) for call in self.calls]
        self.feeds = [
            {name: np.array(value, types[name]) for name, value in zip(types, row, strict=True)}
            for row in rows
        ]
        return self

    def as_written(self):
        """The right answers: those of the newest CPU with optimisation off."""
        answers = self.bare("cpu", level="ORT_DISABLE_ALL")
        assert not isinstance(answers[0], str) and judge(answers[-1], ERROR) != CRASH
        return answers

    def bare(self, wheel, provider="cpu", level="ORT_ENABLE_ALL"):
        """What that wheel answers by itself. A model that does not load fails every call."""
        self.interpreter.use(wheel)
        opening = BARE.format(level=level, entry=repr(BARE_PROVIDERS[provider]))
        done, results = self._run(opening, runtime(wheel))
        assert done.returncode <= 0, done.stderr.decode()
        return [outputs for outputs, _ in results] + [CRASH] * (done.returncode < 0)

    def served(self, runtimes, providers=None):
        """ortwise's answers and the provider that it ends on: from an empty store, then again."""
        self.interpreter.use(*runtimes)
        for start in "first", "second":
            done, results = self._run(ORTWISE.format(providers=providers), BUILD / "python")
            where = f"{start} start, after {len(results)} calls"
            assert done.returncode == 0, f"{where}: {done.stderr.decode()}"
            yield start, [outputs for outputs, _ in results], results[-1][1]

    def _run(self, opening, package):
        answers = self.interpreter.folder / "answers"
        answers.write_bytes(b"")
        done = subprocess.run(
            [sys.executable, "-c", CHILD],
            input=pickle.dumps((opening, str(self.path), self.feeds)),
            cwd=self.interpreter.folder,
            env={**self.interpreter.env, "PYTHONPATH": str(package)},
            capture_output=True,
            timeout=300,
        )
        results = []
        with answers.open("rb") as file:
            while file.peek(1):
                results.append(pickle.load(file))
        return done, results


def assert_served_rightly(calls, wanted, runtimes, providers=None, stays_on=None):
    for start, answers, provider in calls.served(runtimes, providers):
        words = judge_all(answers, wanted)
        assert words.split() == ["right"] * len(wanted), f"{start} start, {provider}: {words}"
        assert stays_on in (None, provider), f"{start} start: on {provider}"
