"""A model, a runtime and a store to do harm to. FAULT_ROUNDS and FAULT_SEED vary the harm."""

import contextlib
import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
from support import reference, relative_error, runtime
from test_faults import is_running, wait_until
from test_tune import HELD
from test_warm_start import X, save_dense

ROUNDS = int(os.environ.get("FAULT_ROUNDS", "1"))
SEED = int(os.environ.get("FAULT_SEED", "1"))
TENSORRT = "TensorrtExecutionProvider"
ON_CPU = ("--provider", "cpu")
TUNE = ("tune", "m.onnx", "--budget", 1, *HELD)


class Household:
    """`accelerator` is the real OpenVINO, or a scripted TensorRT that trusts its cache blindly."""

    def __init__(self, ortwise, accelerator="tensorrt"):
        self.ortwise = ortwise
        self.folder = ortwise.folder
        self.store = self.folder / "cache"
        self.accelerator = accelerator
        self.accelerated = ("--fallback", f"{accelerator},cpu")
        self.expected = reference(save_dense(self.folder / "m.onnx"), X)["y"]
        np.savez(self.folder / "x.npz", **X)
        (self.folder / "temporary").mkdir()
        ortwise.env["TMPDIR"] = str(self.folder / "temporary")
        if accelerator == "tensorrt":
            rules = {TENSORRT: [{"fault": "trusts-its-cache"}]}
            self.fake = ortwise.use_fake(providers=[TENSORRT], behaviour=rules)
        else:
            ortwise.use(accelerator)

    def fill_store(self):
        """With every kind of file that these commands keep."""
        # Tuned first, or the plan might depend on the added runtime.
        self.ortwise(*TUNE)
        self.ortwise("runtimes", "add", runtime("oldest"))
        assert self.run()["source"] == "plan"
        self.run(*ON_CPU)
        assert self.run(*self.accelerated)["provider"] == self.accelerator

    def start_run(self, *flags, output="y.npy"):
        (self.folder / output).unlink(missing_ok=True)
        files = ("--input", "x.npz", "--output", output)
        return self.ortwise.start("run", "m.onnx", *files, "--json", *flags)

    def finish_run(self, process, output="y.npy"):
        """Holds it to the right answer, and returns its report."""
        with process:
            try:
                report, self.log = process.communicate(timeout=300)
            finally:
                process.kill()
        assert process.returncode == 0, report + self.log
        assert relative_error(np.load(self.folder / output), self.expected) < 1e-3
        return json.loads(report)

    def run(self, *flags):
        return self.finish_run(self.start_run(*flags))

    def calls(self, name):
        lines = (self.fake / "calls.jsonl").read_text().splitlines()
        return [call for call in map(json.loads, lines) if call["call"] == name]

    def processes(self):
        """Those that run in this folder."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink() == self.folder and is_running(process.name):
                    found.append(int(process.name))
        return sorted(found)

    def expect_tidy(self, folder=None):
        wait_until(lambda: not self.processes())
        files = (folder or self.folder).rglob("*")
        assert not [file for file in files if file.suffix in (".tmp", ".part")]
        assert not os.listdir(self.folder / "temporary")


def finish_or_fail_clearly(process):
    """Returns the error of a command with --json, if there is one."""
    output, log = process.communicate(timeout=300)
    assert process.returncode in (0, 2, 3), output + log
    if process.returncode == 0:
        return None
    error = json.loads(output)["error"]
    assert error["cause"] and error["remedy"] and "did not expect" not in error["message"]
    return error


class Disk:
    """A tmpfs at `folder` that only the command sees, and this process through `view`."""

    def __init__(self, ortwise, folder):
        folder.mkdir()
        self.folder = folder
        as_root = os.geteuid() == 0
        self.holder = subprocess.Popen(
            ["unshare", "--mount", *([] if as_root else ["--map-root-user"])]
            + ["sh", "-c", 'mount -t tmpfs -o mode=700 disk "$0" && echo mounted && cat', folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline() == b"mounted\n", "these tests need mount namespaces"
        self.view = Path(f"/proc/{self.holder.pid}/root{folder}")
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--mount"]
        self.enter += [] if as_root else ["--user", "--preserve-credentials"]
        wrap(ortwise, f'exec {shlex.join(self.enter)} env --chdir="$PWD"')

    def remount(self, options):
        subprocess.run([*self.enter, "mount", "-o", f"remount,{options}", self.folder], check=True)

    def close(self):
        self.holder.communicate()


def wrap(ortwise, prefix):
    """Starts the command through a line of shell."""
    wrapper = ortwise.folder / f"wrapped-{ortwise.executable.name}"
    wrapper.write_text(f'#!/bin/bash\n{prefix} {shlex.quote(str(ortwise.executable))} "$@"\n')
    wrapper.chmod(0o755)
    ortwise.executable = wrapper
