"""Runs small programs in Python processes of their own, with their own cache."""

import json
import os
import subprocess
import sys
import textwrap

from support import BUILD, Ortwise, save_model

EXEC = ("-m", "ortwise", "exec")
# For programs that may know nothing of ortwise, so it is imported last.
REPORTS = "[session.report().to_dict() for session in __import__('ortwise').sessions()]"


class Programs:
    def __init__(self, folder):
        self.folder = folder
        self.command = Ortwise(folder)
        self.env = self.command.env
        self.env["TMPDIR"] = str(folder / "tmp")
        (folder / "tmp").mkdir()
        self.import_from()
        self.model = save_model(
            folder / "model.onnx", "g (float[n] x) => (float[n] y) { y = Relu(x) }"
        )

    def import_from(self, *folders):
        self.env["PYTHONPATH"] = os.pathsep.join(map(str, [BUILD / "python", *folders]))

    def write(self, name, code):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(code))
        return path

    def start(self, *words):
        return subprocess.Popen(
            [sys.executable, *map(str, words)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def python(self, *words, status=0, stdin=""):
        with self.start(*words) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout=600)
            finally:
                process.kill()
        assert process.returncode == status, f"{stdout}\n{stderr}"
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def answer(self, code, *launcher):
        """Runs the code, and gives what it left in `answer` and its standard error."""
        ending = "\nif __name__ == '__main__':\n    import json; print(json.dumps(answer))\n"
        done = self.python(*launcher, self.write("app.py", textwrap.dedent(code) + ending))
        return json.loads(done.stdout.splitlines()[-1]), done.stderr
