"""A model from bytes may have been decrypted, so nothing of its weights reaches the disk."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from programs import EXEC, REPORTS, Programs
from support import BUILD, save_model

# All weights are the same, so that they are found however they have been rearranged.
WEIGHT = np.float32(0.7310586)
READ = """
import os, numpy as np, ortwise
secret = bytes(byte ^ 255 for byte in open("model.enc", "rb").read())
feed = {"x": np.ones((1, 64), np.float32)}
answer = None
"""


@pytest.fixture
def programs(tmp_path):
    programs = Programs(tmp_path)
    programs.env |= {"HOME": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    graph = "g (float[?, 64] x) => (float[?, 64] y) { product = MatMul(x, w)  y = Relu(product) }"
    proto = onnx.load(save_model(tmp_path / "shell.onnx", graph))
    proto.graph.initializer.append(numpy_helper.from_array(np.full((64, 64), WEIGHT), "w"))
    (tmp_path / "model.enc").write_bytes(bytes(byte ^ 255 for byte in proto.SerializeToString()))
    return programs


def leaks(programs):
    files = (file for file in programs.folder.rglob("*") if file.is_file())
    return [file for file in files if WEIGHT.tobytes() * 4 in file.read_bytes()]


@pytest.mark.parametrize(
    "use",
    [
        "ortwise.InferenceSession(secret).run(None, feed)",
        "ortwise.InferenceSession(secret, providers=['openvino', 'cpu']).run(None, feed)",
        "ortwise.tune(secret, providers=['cpu'], budget=1, samples=[feed])",
        "ortwise.doctor(secret, providers=['openvino'])",
        "ortwise.patch(); import onnxruntime; onnxruntime.InferenceSession(secret).run(None, feed)",
        "file = os.memfd_create('model'); os.write(file, secret);"
        "ortwise.InferenceSession(f'/proc/self/fd/{file}').run(None, feed)",
    ],
)
def test_nothing_is_left(programs, use):
    programs.command.use("cpu", *(["openvino"] if "openvino" in use else []))
    programs.answer(READ + use)
    assert leaks(programs) == []


def test_the_caller_may_ask_for_a_warm_start(programs):
    code = (
        READ + "answer = ortwise.InferenceSession(secret, cache_weights=True).report().warm_start"
    )
    assert [programs.answer(code)[0] for _ in range(2)] == [False, True]
    assert leaks(programs)


@pytest.mark.parametrize("asked", [False, True])
def test_a_compile_cache_is_given_only_on_request(programs, asked):
    fake = programs.command.use_fake(providers=["TensorrtExecutionProvider"])
    opening = f"ortwise.InferenceSession(secret, providers=['tensorrt'], cache_weights={asked})"
    programs.answer(READ + opening)
    lines = (fake / "calls.jsonl").read_text().splitlines()
    told = {json.loads(line)["pid"] for line in lines if "trt_engine_cache" in line}
    # The worker and the application.
    assert len(told) == (2 if asked else 0)


@pytest.mark.parametrize(
    ("function", "stored"),
    [("ortwise_model_from_bytes", False), ("ortwise_model_from_cacheable_bytes", True)],
)
def test_the_c_abi(programs, function, stored):
    library = BUILD / "lib/libortwise_c.so"
    code = f"""
import ctypes
c, model, session = ctypes.CDLL("{library}"), ctypes.c_void_p(), ctypes.c_void_p()
assert not c.{function}(secret, ctypes.c_size_t(len(secret)), None, ctypes.byref(model))
assert not c.ortwise_session_open(model, None, ctypes.byref(session))
"""
    programs.answer(READ + code)
    assert bool(leaks(programs)) == stored


def test_exec_tunes_it_from_memory(programs):
    code = f"""
import pathlib, onnxruntime
session = onnxruntime.InferenceSession(secret)
session.run(None, feed)
files = [file for file in pathlib.Path().rglob("*") if file.is_file()]
assert not any({WEIGHT.tobytes()!r} * 4 in file.read_bytes() for file in files)
answer = [report["source"] for report in {REPORTS}]
"""
    assert programs.answer(READ + code, *EXEC, "--tune", "--budget", 0.5)[0] == ["policy"]
    assert programs.answer(READ + code, *EXEC)[0] == ["plan"]
    assert leaks(programs) == []
