"""What the checks of builds for other platforms share. make/platforms.mk runs them."""

import re
import subprocess

import numpy as np
from support import ROOT, Ortwise, model, reference, relative_error

SENTENCES = ["The cat sits on the mat.", "A kitten rests on a rug.", "Interest rates rose again."]


def used_the_worker(report):
    return not any("unprotected" in note for note in report["notes"])


class Emulated(Ortwise):
    """The command of another platform. `launcher` is what runs its programs."""

    def __init__(self, folder, platform, launcher, ending=""):
        super().__init__(folder)
        self.programs = ROOT / f"build-{platform}/bin"
        self.launcher = launcher
        self.ending = ending

    def start(self, *arguments, program="ortwise"):
        return subprocess.Popen(
            [*self.launcher, self.programs / (program + self.ending), *map(str, arguments)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def expect_known_similarities(self):
        with self.start(model("minilm").parent, *SENTENCES, program="similarity") as process:
            stdout, stderr = process.communicate(timeout=600)
        assert re.findall(r'(\S+)  "', stdout) == ["0.6494", "-0.0067"], stdout + stderr

    def run_minilm(self, *flags, path=None):
        """Holds the answer against Python's onnxruntime on this machine, and returns the report."""
        ids = np.array([[101, 1996, 4937, 7719, 2006, 1996, 13523, 1012, 102]])
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        report, outputs = self.run(path or model("minilm"), inputs, *flags)
        for name, expected in reference(model("minilm"), inputs).items():
            assert relative_error(outputs[name], expected) < 1e-4
        return report
