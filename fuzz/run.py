"""run.py BUILD SECONDS [TARGET...] [-FLAG...]: fuzzes each target for that much CPU time.

The corpus, the logs and the findings stay in BUILD. Flags go to libFuzzer.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def last_number(pattern: str, log: str) -> int:
    return int(["0", *re.findall(pattern, log)][-1])


def fuzz(build: Path, target: str, seconds: float, flags: list[str]) -> bool:
    log = build / f"{target}.log"
    command = [
        str(build / "ortwise_fuzz"),
        f"--target={target}",
        f"-artifact_prefix={build}/finding-{target}-",
        *("-print_final_stats=1", "-max_len=8192", "-timeout=20", "-malloc_limit_mb=1100"),
        *flags,
        str(build / "corpus" / target),
    ]
    # Some targets write a file for every input, so memory is much the quicker place.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, log.open("w") as output:
        process = subprocess.Popen(command, stderr=output, env={**os.environ, "TMPDIR": scratch})
        used = 0.0
        while process.poll() is None:
            if (used := cpu_seconds(process.pid)) >= seconds:
                process.send_signal(signal.SIGUSR1)
            time.sleep(0.5)
    text = log.read_text(errors="replace")
    runs = last_number(r"number_of_executed_units: (\d+)", text)
    edges = last_number(r" cov: (\d+)", text)
    outcome = "no finding" if process.returncode == 0 else f"FAILED, see {log}"
    print(f"{target:9}{used:7.0f} s {runs:12} inputs {edges:7} edges  {outcome}", flush=True)
    return process.returncode == 0


def main() -> int:
    build, seconds, rest = Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]
    flags = [word for word in rest if word.startswith("-")]
    targets = [word for word in rest if word not in flags] or sorted(os.listdir(build / "corpus"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda target: fuzz(build, target, seconds, flags), targets))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
