"""What a new user reads: plain sentences, and remedies that name the real fault."""

import json
import os
import re
import shlex
import subprocess

import numpy as np
import pytest
from support import ROOT, save_model

RELU = "g (float[n] x) => (float[n] y) { y = Relu(x) }"
XNNPACK = "XnnpackExecutionProvider"
SHRINKAGE = "memory.enable_memory_arena_shrinkage"


@pytest.fixture
def relu(tmp_path):
    return save_model(tmp_path / "m.onnx", RELU)


def test_the_report_says_in_a_sentence_what_it_chose(ortwise, relu):
    untuned = "\nchose     cpu, because no accelerator suits this model here\n"
    assert untuned in ortwise("run", relu).stdout
    ortwise("tune", relu, "--budget", 0.5, "--threads", 1)
    tuned = r"^chose     cpu, because tuning found it best on 1 thread(, with [^:]*)?$"
    assert re.search(tuned, ortwise("run", relu, "--threads", 1).stdout, re.MULTILINE)


def test_the_report_says_in_a_sentence_what_lost(ortwise, relu):
    ortwise.use_fake(providers=[XNNPACK], behaviour={XNNPACK: [{"fault": "wrong"}]})
    text = ortwise("run", relu, "--fallback", "xnnpack,cpu").stdout
    assert "\ntried     xnnpack, which gives wrong answers: output 'y' differs" in text


@pytest.mark.parametrize(
    ("name", "hints"),
    [
        ("gpu", ["cuda", "--require gpu"]),
        ("GPU:0", ["cuda", "--require gpu"]),
        ("npu", ["openvino", "qnn"]),
        ("tpu", ["ortwise devices"]),
        ("mps", ["coreml"]),
        ("cuda:1", ["--option cuda.device_id"]),
    ],
)
def test_a_device_is_not_taken_for_a_slip_for_cpu(ortwise, relu, name, hints):
    error = ortwise.error("run", relu, "--provider", name, status=2)
    assert error["code"] == "unknown-provider" and "cpu" not in error["remedy"]
    assert all(hint in error["remedy"] for hint in hints)


def test_a_skipped_provider_that_also_runs_on_the_cpu_points_to_tune(ortwise, relu):
    providers = ["OpenVINOExecutionProvider", "CUDAExecutionProvider", XNNPACK]
    host = json.loads((ROOT / "tests/cli/released/host.json").read_text())
    host |= {"devices": [], "devices_complete": True, "available_providers": providers}
    (ortwise.folder / "host.json").write_text(json.dumps(host))
    skipped = ortwise.json("explain", relu, "--host", "host.json")["skipped"]
    reasons = {item["provider"]: item["reason"] for item in skipped}
    assert "no Intel GPU; 'ortwise tune' can use it on the CPU" in reasons["openvino"]
    assert "tune" in reasons["xnnpack"] and "tune" not in reasons["cuda"]


@pytest.mark.parametrize(
    ("declared", "shape", "remedy"),
    [
        ("n,3,8,8", (1, 8, 8, 3), "to channels first, [1,3,8,8], as numpy's transpose(0, 3, 1, 2)"),
        ("n,3,h,w", (2, 8, 9, 3), "to channels first, [2,3,8,9]"),
        ("n,8,8,3", (1, 3, 8, 8), "to channels last, [1,8,8,3], as numpy's transpose(0, 2, 3, 1)"),
        ("1,3,8,8", (8, 8, 3), "add a batch dimension of 1, then transpose it to channels first"),
        ("3,8,8", (8, 8, 3), "to channels first, [3,8,8], as numpy's transpose(2, 0, 1)"),
        ("n,80,t", (1, 7, 80), "transpose it to [1,80,7], as numpy's transpose(0, 2, 1)"),
        ("1,3,8,8", (3, 8, 8), "a batch of one still needs its dimension"),
        (
            "n,3,8,8",
            (1, 9, 9, 3),
            "first, [1,3,9,9], as numpy's transpose(0, 3, 1, 2) does, and res",
        ),
        ("n,8,8,3", (3, 9, 9), "then transpose it to channels last, [1,9,9,3]"),
        ("n,3,8,8", (1, 3, 9, 9), "make dimension 2 of size 8, not 9"),
        ("n", (2, 2), "give it 1 dimension, not 2"),
    ],
)
def test_an_image_in_the_other_layout_is_to_be_transposed(ortwise, declared, shape, remedy):
    graph = f"g (float[{declared}] x) => (float[{declared}] y) {{ y = Relu(x) }}"
    path = save_model(ortwise.folder / "m.onnx", graph)
    np.save(ortwise.folder / "x.npy", np.zeros(shape, np.float32))
    assert remedy in ortwise.error("run", path, "--input", "x.npy", status=2)["remedy"]


CACHE = [f"past_key_values.{layer}.{part}" for layer in range(8) for part in ("key", "value")]


@pytest.fixture
def decoder(tmp_path):
    past = ", ".join(f'float[batch, past_sequence_length] "{name}"' for name in CACHE)
    graph = f"""g (int64[batch, sequence_length] input_ids,
                   float[batch, total_sequence_length] attention_mask, {past})
        => (float[batch, total_sequence_length] y) <float[3] table = {{1, 2, 3}}> {{
        fresh = Gather(table, input_ids)
        earlier = Sum({", ".join(map(json.dumps, CACHE))})
        whole = Concat<axis = 1>(earlier, fresh)
        y = Mul(whole, attention_mask)
    }}"""
    return save_model(tmp_path / "decoder.onnx", graph)


@pytest.mark.parametrize(
    ("name", "array", "remedy"),
    [
        (CACHE[0], np.ones((1, 7), "f"), "4 instead of 7, since 'past_sequence_length' is 4 in"),
        (CACHE[9], np.ones((1, 7), "f"), "and 14 more inputs"),
        ("attention_mask", np.ones((1, 2), "f"), "6 instead of 2, since 'total_sequence_length'"),
        ("input_ids", np.array([[0, 9]]), "from 0 to 2; element 1 is 9"),
    ],
)
def test_a_failed_call_names_the_one_input_at_fault(ortwise, decoder, name, array, remedy):
    good = {"input_ids": np.array([[0, 1]]), "attention_mask": np.ones((1, 6), "f")}
    good |= {past: np.ones((1, 4), "f") for past in CACHE}
    np.savez(ortwise.folder / "in.npz", **(good | {name: array}))
    error = ortwise.error("run", decoder, "--input", "in.npz", status=2)
    assert f"decoder.onnx on {name}[1,{array.shape[1]}]: " in error["message"]
    assert name in error["remedy"] and remedy in error["remedy"]


def test_many_inputs_make_no_long_line(ortwise, decoder):
    texts = [
        ortwise("run", decoder).stdout,
        ortwise("bench", decoder, "--seconds", 0.01).stdout,
        ortwise("run", decoder, "--shape", "nothing=1", status=2).stderr,
    ]
    for text in texts:
        (line,) = (line for line in text.splitlines() if "past_key_values" in line)
        assert len(line) < 180 and " more" in line


def test_a_long_run_is_told_in_seconds(ortwise, relu):
    ortwise.use_fake(providers=[XNNPACK], behaviour={XNNPACK: [{"fault": "slow", "ms": 1100}]})
    text = ortwise("run", relu, "--provider", "xnnpack", "--no-verify").stdout
    assert re.search(r"^ran       in \d+(\.\d)? s$", text, re.MULTILINE)
    assert "to 1000000" in ortwise.error("tune", relu, "--budget", 0, status=2)["cause"]


def test_one_cpu_is_no_plural_and_plans_keep_their_text(ortwise, relu):
    def on_one_cpu(*words):
        return subprocess.run(
            [ortwise.executable, *map(str, words)],
            env=ortwise.env,
            preexec_fn=lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))}),
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    assert "1 CPU on 1 core" in on_one_cpu("devices")
    assert "1 CPU allowed" in on_one_cpu("doctor")
    assert "1 CPU on 1 core" in on_one_cpu("tune", relu, "--budget", 0.5, "--json")
    shown = ortwise("plans", "show").stdout
    assert re.search(r"1 CPU on 1 core\b", shown)
    assert shown.split().count(os.uname().machine) == 1
    (plan,) = ortwise.json("plans", "export")["plans"]
    assert plan["host"]["cpu_budget"].startswith("1 CPUs on 1 cores")


def helps(ortwise, *path):
    """The help of that command and of all under it, by their words."""
    text = ortwise(*path, "--help").stdout
    found = {path: text}
    section = re.search(r"^subcommands:\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL | re.IGNORECASE)
    for name in re.findall(r"^  (\w+)", section[1] if section else "", re.MULTILINE):
        found |= helps(ortwise, *path, name)
    return found


def test_every_help_has_examples_of_real_commands_and_flags(ortwise):
    texts = helps(ortwise)
    assert {("run",), ("plans", "check"), ("runtimes", "install")} <= set(texts)
    for path, text in texts.items():
        assert not re.search("chain|bridge", text)
        examples = re.search(r"\n\nExamples?:\n((  ortwise.*\n)+)$", text)
        assert examples, text
        for example in examples[1].splitlines():
            words = tuple(shlex.split(example)[1:])
            assert words[: len(path)] == path
            named = max((known for known in texts if words[: len(known)] == known), key=len)
            flags = re.findall(r"--[\w-]+", example)
            assert set(flags) <= set(re.findall(r"--[\w-]+", texts[named].split("\nExample")[0]))


@pytest.mark.parametrize("key", [SHRINKAGE, "gpu_graph_id"])
def test_a_run_option_is_refused_as_a_session_option(ortwise, relu, key):
    error = ortwise.error("run", relu, "--session-option", f"{key}=1", status=2)
    assert "is a run option" in error["cause"] and "RunOptions" in error["remedy"]


def test_a_config_file_with_a_run_option_opens_with_one_warning(ortwise, relu):
    config = {"session": {"entries": {SHRINKAGE: "cpu:0"}}}
    (ortwise.folder / "config.json").write_text(json.dumps(config))
    done = ortwise("run", relu, "--config", "config.json", "--json")
    assert done.stderr.count(f"warning: {SHRINKAGE} is a run option") == 1
    assert [SHRINKAGE in note for note in json.loads(done.stdout)["notes"]] == [True]
