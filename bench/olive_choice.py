"""Has Olive's session tuner choose settings for each case, for bench_tune to measure.

Usage: olive_choice.py DEPS, with olive-ai installed. Writes DEPS/olive/CASE.json, a config file.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OLIVE_DISABLE_TELEMETRY"] = "1"

DEPS = Path(sys.argv[1]).resolve()
LEVELS = {0: "none", 1: "basic", 2: "extended", 99: "all"}


def workflow(model: Path, sample: Path, folder: str) -> dict[str, Any]:
    with np.load(sample) as arrays:
        inputs = {
            "input_names": list(arrays),
            "input_shapes": [list(array.shape) for array in arrays.values()],
            "input_types": [str(array.dtype) for array in arrays.values()],
        }
    data = {
        "name": "data",
        "type": "DummyDataContainer",
        "load_dataset_config": {"type": "dummy_dataset", **inputs},
        "pre_process_data_config": {"type": "default_pre_process_data"},
        "post_process_data_config": {"type": "default_post_process_data"},
        "dataloader_config": {"type": "no_auto_batch_dataloader"},
    }
    latency = {"name": "avg", "priority": 1, "metric_config": {"repeat_test_num": 10}}
    return {
        "input_model": {"type": "ONNXModel", "model_path": str(model)},
        "data_configs": [data],
        "passes": {
            "tune": {
                "type": "OrtSessionParamsTuning",
                "data_config": "data",
                # Left to itself, it searches nothing.
                "opt_level_list": [1, 2, 99],
                "intra_thread_num_list": sorted({1, len(os.sched_getaffinity(0))}),
            }
        },
        "evaluator": {
            # Olive 0.13 fails on any type that is left to its default.
            "type": "OnnxEvaluator",
            "metrics": [
                {"name": "time", "type": "latency", "data_config": "data", "sub_types": [latency]}
            ],
        },
        "search_strategy": {"execution_order": "joint", "sampler": "sequential"},
        "evaluate_input_model": False,
        "cache_dir": f"{folder}/cache",
        "output_dir": f"{folder}/output",
        "log_severity_level": 3,
    }


def main() -> None:
    from olive.workflows import run

    (DEPS / "olive").mkdir(exist_ok=True)
    for samples in sorted((DEPS / "samples").iterdir()):
        result = DEPS / "olive" / f"{samples.name}.json"
        if result.exists():
            continue
        model = DEPS / (samples / "model.txt").read_text()
        with tempfile.TemporaryDirectory() as folder:
            best = run(workflow(model, samples / "0.npz", folder)).get_best_candidate()
        if best is None:
            print(f"{samples.name}: Olive gave no result")
            continue
        chosen = best.get_inference_config().get("session_options", {})
        session = {
            "intra_op_threads": chosen.get("intra_op_num_threads", 0),
            "optimization": LEVELS[chosen.get("graph_optimization_level", 99)],
            "spinning": "always",
        }
        print(f"{samples.name}: {session}")
        result.write_text(json.dumps({"session": session}))


if __name__ == "__main__":
    main()
