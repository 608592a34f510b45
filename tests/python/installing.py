"""What the tests of an installed package share."""

import json
import os
import re
import subprocess
import sys

from support import BUILD, model, runtime, save_model

ANSWER = """
import sys, numpy, ortwise
ids = numpy.array([[101, 7592, 2088, 102]])
feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
session = ortwise.InferenceSession(sys.argv[1])
(ours,) = session.run(None, feed)
assert "onnxruntime" not in sys.modules
assert ortwise.__file__.startswith(sys.prefix)
assert session.report().runtime.path.startswith(sys.prefix)

import onnxruntime
(theirs,) = onnxruntime.InferenceSession(sys.argv[1]).run(None, feed)
numpy.testing.assert_allclose(ours, theirs, atol=1e-5)
"""

IN_THE_WORKER = """
import sys, ortwise
report = ortwise.InferenceSession(sys.argv[1], providers=["openvino"], runtime=sys.argv[2]).report()
assert report.verification.status == "verified" and "unprotected" not in str(report), report
"""


def call(*command, **more):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **more)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout


def as_in_the_main_build():
    """Flags for pip, with which ccache can serve the objects and no header is fetched."""
    # Unless told, pip takes the compiler's name from Python's own build, and ccache heeds names.
    names = "CMAKE_CXX_COMPILER|ORTWISE_ORT_INCLUDE_DIR|ORTWISE_WARNINGS_AS_ERRORS"
    cache = (BUILD / "CMakeCache.txt").read_text()
    settings = re.findall(rf"^({names}):\w+(=.*)", cache, re.M)
    return [f"--config-settings=cmake.define.{name}{value}" for name, value in settings]


def install(folder, *requirements):
    """Makes a clean virtual environment, which is never activated."""
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    call(*pip, "install", "--no-compile", *requirements)
    return folder


def expect_it_works(venv):
    variables = {"PATH": os.defpath, "HOME": str(venv), "ORT_DISABLE_TELEMETRY": "1"}
    alone = {"cwd": venv, "env": variables}
    call(venv / "bin/python", "-c", ANSWER, model("minilm"), **alone)
    relu = save_model(venv / "relu.onnx", "g (float[n] x) => (float[n] y) { y = Relu(x) }")
    call(venv / "bin/python", "-c", IN_THE_WORKER, relu, runtime("openvino"), **alone)
    for command in [[venv / "bin/ortwise"], [venv / "bin/python", "-m", "ortwise"]]:
        arguments = ["run", model("magika"), "--output", "out.npz", "--json"]
        report = json.loads(call(*command, *arguments, **alone))
        assert report["runtime"]["path"].startswith(str(venv))
        assert report["outputs"][0]["dtype"] == "float32"
