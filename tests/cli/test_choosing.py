"""Who decides: the default policy, flags, variables and config files, and their errors."""

import json

import pytest
from support import save_model

ORT_NAMES = {"cuda": "CUDA", "coreml": "CoreML", "tensorrt": "Tensorrt", "xnnpack": "Xnnpack"}
EVERYTHING = ["tensorrt", "cuda", "xnnpack"]


@pytest.fixture
def tiny(ortwise):
    return save_model(ortwise.folder / "m.onnx", "g (float[2] x) => (float[2] y) { y = Neg(x) }")


def write(ortwise, name, value):
    (ortwise.folder / name).write_text(json.dumps(value))
    return name


def host(ortwise, platform="linux", tokens=EVERYTHING):
    names = [f"{ORT_NAMES[token]}ExecutionProvider" for token in tokens]
    value = {"platform": platform, "available_providers": [*names, "CPUExecutionProvider"]}
    return "--host", write(ortwise, "host.json", value)


def chain(answer):
    return ",".join(item["provider"] for item in answer["chain"])


@pytest.mark.parametrize(
    ("precision", "static", "platform", "tokens", "expected"),
    [
        ("int8", True, "linux", ["tensorrt", "cuda"], "cuda,cpu"),
        ("int8", True, "darwin", ["coreml"], "cpu"),
        ("fp32", True, "darwin", ["coreml"], "coreml,cpu"),
        ("fp16", True, "darwin", ["coreml"], "coreml,cpu"),
        ("fp32", False, "darwin", ["coreml"], "cpu"),
        ("fp32", True, "darwin", [], "cpu"),
        ("fp32", True, "linux", ["coreml"], "cpu"),
        ("fp32", False, "linux", ["tensorrt", "cuda"], "cuda,cpu"),
        ("fp32", True, "windows", ["cuda"], "cuda,cpu"),
        ("fp32", True, "linux", ["tensorrt"], "cpu"),
        ("fp32", True, "linux", [], "cpu"),
    ],
)
def test_the_default_policy(ortwise, tiny, precision, static, platform, tokens, expected):
    ortwise.env["ORTWISE_RUNTIME_PATH"] = "absent"
    write(ortwise, "m.metadata.json", {"precision": precision, "static_shapes": static})
    answer = ortwise.json("explain", tiny, *host(ortwise, platform, tokens))
    assert (answer["source"], chain(answer)) == ("policy", expected)
    assert all(item["reason"] for item in answer["chain"] + answer["skipped"])
    assert {item["provider"] for item in answer["skipped"]} >= set(tokens) - {*expected.split(",")}


def test_coreml_leaves_out_the_neural_engine(ortwise, tiny):
    flags = host(ortwise, "darwin", ["coreml"])
    options = ortwise.json("explain", tiny, *flags)["chain"][0]["options"]
    assert options.items() >= {"MLComputeUnits": "CPUAndGPU", "ModelFormat": "MLProgram"}.items()
    assert "MLComputeUnits=CPUAndGPU" in ortwise("explain", tiny, *flags).stdout
    changed = ortwise.json("explain", tiny, *flags, "--option", "coreml.MLComputeUnits=ALL")
    assert changed["chain"][0]["options"] == {**options, "MLComputeUnits": "ALL"}


def test_explain_runs_nothing(ortwise, tiny):
    folder = ortwise.use_fake(providers=["CUDAExecutionProvider"])
    assert chain(ortwise.json("explain", tiny)).endswith("cpu")
    assert "CreateSession" not in (folder / "calls.jsonl").read_text()


@pytest.mark.parametrize(
    ("flags", "variables", "config", "expected"),
    [
        ([], {}, {"providers": ["xnnpack"], "fallback": ["cuda"]}, "explicit xnnpack"),
        ([], {}, {"fallback": ["cuda", "xnnpack"], "policy": "platform"}, "fallback cuda,xnnpack"),
        ([], {}, {"policy": "platform"}, "policy cuda,tensorrt,xnnpack,cpu"),
        ([], {}, {"providers": [], "fallback": "auto", "policy": ""}, "policy cuda,cpu"),
        ([], {"FALLBACK": "cpu"}, {"providers": ["cuda"]}, "fallback cpu"),
        ([], {"PROVIDER": "cuda", "FALLBACK": "cpu"}, {}, "explicit cuda"),
        ([], {"PROVIDER": " Auto ", "FALLBACK": ""}, {"fallback": ["cpu"]}, "fallback cpu"),
        (["--fallback", "xnnpack"], {"PROVIDER": "cuda"}, {}, "fallback xnnpack"),
        (["--policy", "default"], {"PROVIDER": "nonesuch"}, {}, "policy cuda,cpu"),
        (["--provider", "cpu", "--fallback", "cuda"], {}, {}, "explicit cpu"),
        (["--fallback", "cpu", "--policy", "platform"], {}, {}, "fallback cpu"),
        (["--provider", "auto"], {"PROVIDER": "xnnpack"}, {}, "explicit xnnpack"),
        (["--provider", ""], {}, {}, "policy cuda,cpu"),
        (["--provider", " CUDA,, cuda , CPUExecutionProvider,"], {}, {}, "explicit cuda,cpu"),
        (["--fallback", "ORT/CUDA,trt,Cuda"], {}, {}, "fallback cuda,tensorrt"),
    ],
)
def test_the_highest_origin_decides(ortwise, tiny, flags, variables, config, expected):
    ortwise.env |= {f"ORTWISE_{name}": value for name, value in variables.items()}
    file = write(ortwise, "config.json", config)
    answer = ortwise.json("explain", tiny, *host(ortwise), "--config", file, *flags)
    assert f"{answer['source']} {chain(answer)}" == expected


def test_flags_outrank_a_config_files_options_one_by_one(ortwise, tiny):
    cuda = {"kind": "cuda", "device_id": 1, "gpu_mem_limit": 1000}
    file = write(ortwise, "c.json", {"providers": [cuda], "session": {"intra_op_threads": 3}})
    command = ["explain", tiny, *host(ortwise), "--config", file]
    first = ortwise.json(*command)["chain"][0]
    assert (first["options"]["device_id"], first["threads"]) == ("1", 3)
    for flags in ([], ["--provider", "cuda"], ["--policy", "default"]):
        flags += ["--option", "cuda.device_id=2", "--threads", 5]
        first = ortwise.json(*command, *flags)["chain"][0]
        assert first["options"].items() >= {"device_id": "2", "gpu_mem_limit": "1000"}.items()
        assert first["threads"] == 5


@pytest.mark.parametrize(
    ("text", "status", "code", "hint"),
    [
        ("cdua", 2, "unknown-provider", "did you mean 'cuda'"),
        (" , ,", 2, "empty-provider-list", ""),
        ("coreml", 3, "wrong-platform", "darwin"),
        ("cuda", 3, "provider-not-installed", "gpu"),
    ],
)
def test_each_list_error_names_its_origin(ortwise, tiny, text, status, code, hint):
    def check(origin, *flags):
        error = ortwise.error("run", tiny, *flags, status=status)
        assert error["code"] == code
        assert origin in error["message"] and hint in error["message"] + error["remedy"]

    check("--provider", "--provider", text)
    check("c.json", "--config", write(ortwise, "c.json", {"providers": text}))
    if status == 2:
        check("--fallback", "--fallback", text)
        ortwise.env["ORTWISE_FALLBACK"] = text
        check("ORTWISE_FALLBACK")
    ortwise.env["ORTWISE_PROVIDER"] = text
    check("ORTWISE_PROVIDER")


def test_a_fallback_list_passes_over_what_is_absent_and_adds_no_cpu(ortwise, tiny):
    report = ortwise.json("run", tiny, "--fallback", "coreml,cuda,cpu")
    assert [item["outcome"] for item in report["attempts"]] == ["unavailable"] * 2 + ["used"]
    error = ortwise.error("run", tiny, "--fallback", "coreml,cuda", status=3)
    assert all(word in error["message"] for word in ("--fallback", "coreml", "cuda"))
    assert "cuda" in ortwise.error("explain", tiny, "--fallback", "cuda", status=3)["cause"]


def test_the_gpu_wheel_without_a_device(ortwise, tiny):
    ortwise.use("gpu").env["CUDA_VISIBLE_DEVICES"] = ""
    done = ortwise("run", tiny, "--json")
    assert json.loads(done.stdout)["provider"] == "cpu"
    assert done.stderr.count("warning:") == 1 and "cuda" in done.stderr
    assert ortwise.error("run", tiny, "--provider", "cuda", status=3)["code"] == "provider-failed"
    (cuda,) = ortwise.json("providers", "cuda")["providers"]
    assert cuda["listed"] and not cuda["available"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_file_from_windows(ortwise, tiny, encoding):
    text = '// mine\r\n{"providers": [{"CPU": {"intra_op_threads": 3}}] /* no GPU */}\r\n'
    (ortwise.folder / "c.json").write_bytes(text.encode(encoding))
    report = ortwise.json("run", tiny, "--config", "c.json")
    assert (report["source"], report["threads"]) == ("explicit", 3)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('{"provider": ["cpu"]}', "did you mean 'providers'"),
        ('{"session": {"intra_op_thread": 1}}', "did you mean 'intra_op_threads'"),
        ('{"providers": [{"kind": "cuda", "device": 1}]}', "device_id"),
        ('{"providers": [{"kind": "cuda", "device_id": -1}]}', "-1"),
        ('{"policy": "platfrom"}', "did you mean 'platform'"),
        ('{"policy": 1}', "'policy' should be"),
        ('{"providers": 1}', "'providers' should be"),
        ('{"providers": [","]}', ""),
        ('{"version": 2}', "upgrade"),
        ('{"providers": [', "line 1"),
        ("[]", "object"),
        ("", "empty"),
    ],
)
def test_a_bad_config_file(ortwise, tiny, text, hint):
    (ortwise.folder / "c.json").write_text(text)
    error = ortwise.error("run", tiny, "--config", "c.json", status=2)
    assert "c.json" in error["message"] and hint in error["message"] + error["remedy"]


def test_providers_lists_the_catalogue_with_reasons(ortwise):
    listed = {item["token"]: item for item in ortwise.json("providers")["providers"]}
    assert len(listed) == 22 and all(item["reason"] for item in listed.values())
    assert {token for token in listed if listed[token]["available"]} - {"azure"} == {"cpu"}
    assert listed["directml"]["label"] == "DirectML"
    assert listed["directml"]["ort_name"] == "DmlExecutionProvider"
    assert "trt_fp16_enable" in ortwise("providers", "trt").stdout
