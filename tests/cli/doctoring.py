"""What the tests of `ortwise doctor` share."""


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
