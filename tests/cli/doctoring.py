"""What the tests of `ortwise doctor` share."""

from support import save_model


def examine(ortwise, *flags, status=0):
    findings = ortwise.json("doctor", *flags, status=status)["findings"]
    ranks = [("error", "warning", "info").index(f["severity"]) for f in findings]
    assert ranks == sorted(ranks)
    assert all(f["summary"] and (f["remedy"] or f["severity"] == "info") for f in findings)
    return findings


def troubles(findings):
    return [f"{f['severity']} {f['code']}" for f in findings if f["severity"] != "info"]


def only(findings, code):
    matching = [f for f in findings if f["code"] == code]
    assert len(matching) == 1, findings
    return matching[0]


def about(findings, provider):
    return [f for f in findings if f["provider"] == provider]


def expect_same_story(ortwise, token):
    """Holds `run` and `providers` to the doctor's causes and remedies, and returns their codes."""
    findings = about(examine(ortwise), token)
    graph = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
    path = save_model(ortwise.folder / "relu.onnx", graph)
    error = ortwise.error("run", path, "--provider", token, status=3)
    (listed,) = ortwise.json("providers", token)["providers"]
    assert findings
    for cause, remedy in ((error["cause"], error["remedy"]), (listed["reason"], listed["remedy"])):
        for finding in findings:
            assert finding["summary"].removeprefix(f"{token} cannot start: ") in cause
            assert finding["remedy"] in remedy
    return [finding["code"] for finding in findings]
