"""bare.py PROVIDER CASE...: runs cases on the onnxruntime package, and prints a result a line.

Each case gets a forked child, which may crash or hang, and costs far less than a new Python.
"""

import ctypes
import json
import os
import signal
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from .judge import TIME_LIMIT_S, Result, judge
from .suite import BFLOAT16, Case, flatten

PROVIDERS = {
    "cpu": ("CPUExecutionProvider", {}),
    "openvino": ("OpenVINOExecutionProvider", {"device_type": "CPU", "num_of_threads": "1"}),
    "webgpu": ("WebGpuExecutionProvider", {}),
}


def to_ort(value: Any) -> Any:
    if getattr(value, "dtype", None) != BFLOAT16:
        return value
    make = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type
    return make(value.view(np.uint16), onnx.TensorProto.BFLOAT16)


def run(session: Any, inputs: dict[str, Any]) -> list[Any]:
    """The package converts everything to and from numpy, except bfloat16."""
    feeds = {name: to_ort(value) for name, value in inputs.items()}
    if all(output.type != "tensor(bfloat16)" for output in session.get_outputs()):
        return list(session.run(None, feeds))
    wrap = onnxruntime.OrtValue.ortvalue_from_numpy
    feeds = {name: wrap(v) if isinstance(v, np.ndarray) else v for name, v in feeds.items()}
    (value,) = session.run_with_ort_values(None, feeds)
    content = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return [np.frombuffer(content, BFLOAT16).reshape(value.shape())]


def attempt(provider: str, case: Case) -> Result:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # This log says which provider took which nodes.
    options.log_severity_level = 0
    inputs = case.inputs()
    try:
        session = onnxruntime.InferenceSession(
            case.model, options, [PROVIDERS[provider]], enable_fallback=False
        )
        outputs = run(session, inputs)
    except Exception as error:
        return Result("failed", " ".join(str(error).split()))
    names = [output.name for output in session.get_outputs()]
    return Result(*judge(flatten(dict(zip(names, outputs, strict=True))), case.expected()))


def in_child(provider: str, case: Case, folder: Path) -> Result:
    log, reply = folder / "log", folder / "reply"
    child = os.fork()
    if child == 0:
        try:
            with log.open("wb") as file:
                os.dup2(file.fileno(), 1)
                os.dup2(file.fileno(), 2)
            signal.alarm(TIME_LIMIT_S)
            reply.write_text(json.dumps(asdict(attempt(provider, case))))
            os._exit(0)
        except BaseException as error:
            print(repr(error), flush=True)
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    said = log.read_text(errors="replace")
    if status > 0:
        sys.exit(f"the runner failed on {case.model}:\n{said[-1000:]}")
    if status == 0:
        result = Result(**json.loads(reply.read_text()))
    else:
        result = Result(
            "hung" if -status == signal.SIGALRM else "crashed", signal.Signals(-status).name
        )
    return replace(result, on_provider=f"placed on [{PROVIDERS[provider][0]}]" in said)


def main() -> None:
    provider, *names = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            print(json.dumps(asdict(in_child(provider, Case(name), Path(folder)))), flush=True)


if __name__ == "__main__":
    main()
