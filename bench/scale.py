"""scale.py ORTWISE RUNTIME: the time and memory that large models take, at two sizes.

Each figure is from a process of its own. This one imports nothing large, because a child's peak
memory starts from its parent's.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

ROUNDS = 3
# By kind, a tenth of the size and the size.
SIZES = {"MB of weights": (300, 3000), "nodes": (10_000, 100_000)}
WIDTH = 3873
INSPECT_SECONDS = 1
INSPECT_MB = 100
# Ten times the size may cost this many times as much, to leave room for noise and caches.
LINEAR = 15


def make(file: Path, kind: str, size: int) -> None:
    import numpy as np
    from onnx import TensorProto, helper, numpy_helper

    nodes, weights = [], []
    if kind == "nodes":
        # The lookup makes ortwise trace the whole graph, to find the range of its input.
        source = helper.make_tensor_value_info("x", TensorProto.INT64, [1])
        weights.append(numpy_helper.from_array(np.ones((10, 8), np.float32), "table"))
        nodes.append(helper.make_node("Gather", ["table", "x"], ["/layer.0/output"]))
        for i in range(1, size):
            inputs = [f"/layer.{i - 1}/output"]
            if i % 2 == 0:
                inputs.append(f"layer.{i}.bias")
                weights.append(numpy_helper.from_array(np.full(8, i / size, np.float32), inputs[1]))
            op = "Tanh" if i % 2 else "Add"
            nodes.append(helper.make_node(op, inputs, [f"/layer.{i}/output"], f"/layer.{i}/{op}"))
    else:
        source = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, WIDTH])
        matrix = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), np.float32) / 62
        with file.with_suffix(".data").open("wb") as data:
            for i in range(round(size * 1e6 / matrix.nbytes)):
                weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=matrix.shape)
                weight.data_location = TensorProto.EXTERNAL
                weight.external_data.add(key="location", value=Path(data.name).name)
                weight.external_data.add(key="offset", value=str(data.tell()))
                # ONNX Runtime would keep only one copy of equal weights.
                matrix = np.roll(matrix, 1)
                data.write(matrix.data)
                weights.append(weight)
                inputs = [f"y{i - 1}" if i else "x", weight.name]
                nodes.append(helper.make_node("MatMul", inputs, [f"y{i}"]))
    result = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "scale", [source], [result], weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    file.write_bytes(model.SerializeToString())


def run_plainly(file: str) -> None:
    import numpy as np
    import onnxruntime

    start = time.perf_counter()
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    print(json.dumps({"timing_ms": {"open": (time.perf_counter() - start) * 1000}}))
    (x,) = session.get_inputs()
    session.run(None, {"x": np.zeros(x.shape, np.int64 if "int" in x.type else np.float32)})


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command: list[str]) -> Cost:
    """The time is that of opening if the command reports it. The rest is the whole process's."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{' '.join(command)} failed: {output.decode()}")
    if timing := json.loads(output).get("timing_ms"):
        seconds = timing["open"] / 1000
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def measure_all(ortwise: str, file: Path) -> dict[str, Cost]:
    commands = {
        "inspect": [ortwise, "inspect", str(file), "--json"],
        "first open": [ortwise, "run", str(file), "--json"],
        "later open": [ortwise, "run", str(file), "--json"],
        "plain open": [sys.executable, __file__, "plain", str(file)],
    }
    rounds = []
    for _ in range(ROUNDS):
        shutil.rmtree(os.environ["ORTWISE_CACHE_DIR"], ignore_errors=True)
        rounds.append({name: measure(command) for name, command in commands.items()})
    return {name: median([costs[name] for costs in rounds]) for name in commands}


def verdict(name: str, small: Cost, large: Cost) -> str:
    if name == "inspect":
        met = large.seconds < INSPECT_SECONDS and large.megabytes < INSPECT_MB
        return "met" if met else "MISSED"
    # CPU time, because the disk and other programs can stretch the other at will.
    growth = (large.cpu_seconds / small.cpu_seconds, large.megabytes / small.megabytes)
    word = "linear" if max(growth) <= LINEAR else "NOT linear"
    return f"{word}: {growth[0]:.1f}x the CPU time, {growth[1]:.1f}x the memory"


def main(ortwise: str, runtime: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ORTWISE_CACHE_DIR"] = f"{folder}/cache"
        os.environ["ORTWISE_RUNTIME_PATH"] = runtime
        file = Path(folder, "model.onnx")
        for kind, sizes in SIZES.items():
            costs = []
            for size in sizes:
                subprocess.run(
                    [sys.executable, __file__, "make", file, kind, str(size)], check=True
                )
                costs.append(measure_all(ortwise, file))
            print(f"{sizes[0]} and {sizes[1]} {kind}")
            for name in costs[0]:
                small, large = (cost[name] for cost in costs)
                cells = [
                    f"{c.seconds:7.3f} s {c.cpu_seconds:7.3f} s CPU {c.megabytes:5.0f} MB"
                    for c in (small, large)
                ]
                print(f"  {name:11}{' |'.join(cells)}  {verdict(name, small, large)}", flush=True)


if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    match sys.argv[1:]:
        case ["make", file, kind, size]:
            make(Path(file), kind, int(size))
        case ["plain", file]:
            run_plainly(file)
        case [ortwise, runtime]:
            main(ortwise, runtime)
        case _:
            sys.exit(__doc__)
