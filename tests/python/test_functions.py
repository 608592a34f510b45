"""explain, policies, requirements, devices, doctor, tune and the vocoder, from Python."""

import json

import numpy as np
import pytest
from support import reference, relative_error, runtime, save_model
from test_vocode import VOCODER, some_codes

import ortwise

GPU_HOST = {
    "platform": "linux",
    "available_providers": ["CUDAExecutionProvider"],
    "devices": [{"family": "gpu", "vendor": "nvidia", "name": "L4", "memory_bytes": 24 << 30}],
}


def test_explains_for_another_host(relu, tmp_path):
    (tmp_path / "host.json").write_text(json.dumps(GPU_HOST))
    for host in [ortwise.Host.from_dict(GPU_HOST), tmp_path / "host.json"]:
        answer = ortwise.explain(relu, host=host, options_for={"cuda": {"use_tf32": False}})
        assert [step.provider for step in answer.chain] == ["cuda", "cpu"]
        assert (answer.source, answer.chain[0].options["use_tf32"]) == ("policy", "0")


def test_requirements(relu):
    host = ortwise.Host.from_dict(GPU_HOST)
    need = ortwise.Requirement("gpu:2,16GiB")
    assert (need.kind, need.min_count, need.min_memory_bytes) == ("gpu", 2, 16 << 30)
    assert need == ortwise.Requirement(str(need))
    assert not need.satisfied_by(host) and need.why_not(host)
    assert ortwise.Requirement("gpu").satisfied_by(host)
    with pytest.raises(ortwise.Error):
        ortwise.Requirement("abacus")
    with pytest.raises(ortwise.Error) as caught:
        ortwise.InferenceSession(relu, requirement="tpu:4096")
    assert caught.value.code == "requirement-unmet"


def test_devices_gives_a_host_file():
    host = ortwise.devices()
    assert host.cpu.allowed >= 1 and "CPUExecutionProvider" in host.available_providers
    assert ortwise.Host.from_dict(host.to_dict()) == host


def test_a_policy_in_python(relu):
    calls = []

    def policy(model, host):
        calls.append((model.operators, model.inputs[0].shape, host.platform))
        options = ortwise.SessionOptions()
        options.intra_op_num_threads = 3
        yield ortwise.Skipped("openvino", "not today")
        yield ("cuda", {"device_id": 1})
        yield ortwise.Choice("cpu", "three is enough", options)

    report = ortwise.InferenceSession(relu, policy=policy).report()
    assert calls == [({"Relu": 1}, ["n"], "linux")]
    assert [attempt.provider for attempt in report.attempts] == ["cuda", "cpu"]
    assert (report.attempts[1].reason, report.threads) == ("three is enough", 3)
    assert report.skipped == [ortwise.Skipped("openvino", "not today")]


def test_a_policys_faults_reach_the_caller(relu):
    with pytest.raises(ZeroDivisionError):
        ortwise.InferenceSession(relu, policy=lambda model, host: 1 / 0)
    with pytest.raises(TypeError, match="list of providers"):
        ortwise.InferenceSession(relu, policy=lambda model, host: None)
    with pytest.raises(ortwise.Error, match="did you mean 'cuda'"):
        ortwise.InferenceSession(relu, policy=lambda model, host: ["cudda"])


def test_openvino_is_verified_on_the_callers_samples(interpreter, relu):
    interpreter.script(f"""
        options = dict(runtime="{runtime("openvino")}", samples=[dict(x=[1, -2])])
        session = ortwise.InferenceSession("relu.onnx", providers=["openvino"], **options)
        check = session.report().verification
        assert (check.status, check.basis) == ("verified", "real"), check
        assert session.run(None, {{"x": [3, -1]}})[0].tolist() == [3, 0]
    """)


def test_the_doctor_faults_only_what_was_asked_for(relu):
    assert "error" not in {finding.severity for finding in ortwise.doctor(relu)}
    worst = ortwise.doctor(providers=["cuda"])[0]
    assert (worst.severity, worst.provider) == ("error", "cuda") and worst.remedy


def test_tuning_leaves_a_plan(relu):
    told = []
    result = ortwise.tune(
        relu, samples=[{"x": [1, 2]}], threads=1, budget=1, progress=lambda *step: told.append(step)
    )
    assert result.best.provider == "cpu" and result.speedup >= 1 and told
    assert result.to_dict()["basis"] == "real" and "<html" in result.to_html() and str(result)
    assert ortwise.InferenceSession(relu, threads=1).report().source == "plan"
    with pytest.raises(ZeroDivisionError):
        ortwise.tune(relu, budget=9000, progress=lambda *step: 1 / 0)


def test_the_vocoder(tmp_path):
    path = save_model(tmp_path / "vocoder.onnx", VOCODER)
    vocoder = ortwise.Vocoder(path)
    codes = some_codes(9)
    expected = reference(path, {"ids": codes[None]})["audio"][0]
    assert (vocoder.sample_rate, vocoder.report().provider) == (24000, "cpu")
    assert relative_error(vocoder.decode(codes, threads=1), expected) < 1e-6
    assert vocoder.decode([]).shape == (0,)

    stream = vocoder.stream(chunk=4, context=9)
    parts = [stream.push(codes[:1].ravel()), stream.push(codes[1:].tolist()), stream.flush()]
    assert [len(part) // 1920 for part in parts] == [0, 8, 1]
    assert relative_error(np.concatenate(parts), expected) < 1e-6

    for bad in [codes.T, codes + 0.5, codes + 2**32, codes + 5000]:
        with pytest.raises(ortwise.Error) as caught:
            vocoder.decode(bad)
        assert caught.value.code == "bad-input"
