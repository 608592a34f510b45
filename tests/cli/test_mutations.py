"""The fuzz targets' properties hold for their seeds, and for seeded mutations of them."""

import os
import subprocess
import sys

import pytest
from support import BUILD, ROOT

COUNTS = {
    "onnx": 10_000,
    "tensor": 10_000,
    "npy": 10_000,
    "npz": 5000,
    "protocol": 10_000,
    "config": 2000,
    "plan": 2000,
    "host": 2000,
    "sysfs": 200,
    "binary": 2000,
}


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    subprocess.run([sys.executable, ROOT / "fuzz/seeds.py", folder], check=True)
    assert {target.name for target in folder.iterdir()} == set(COUNTS)
    return folder


@pytest.mark.parametrize("target", COUNTS)
def test_properties_hold(tmp_path, seeds, target):
    files = sorted((seeds / target).iterdir())
    command = [BUILD / "bin/fuzz_mutations", target, str(COUNTS[target]), *files]
    # Some targets write a file for every input.
    env = {**os.environ, "TMPDIR": "/dev/shm"} if os.path.isdir("/dev/shm") else None
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, timeout=600)
    assert result.returncode == 0, f"see {tmp_path / 'finding'}: {result.stderr}"
    # Seeds or mutants that were all refused at the door would test little.
    assert b"refused" not in result.stdout
    assert int(result.stdout.split()[-1]) > COUNTS[target] / 100
