"""A wheel built here, in a clean virtual environment outside the checkout."""

import os
import re
import sys

from installing import as_in_the_main_build, call, expect_it_works, install
from support import ROOT

from bench.applications.catalogue import HERE, MINILM, compiled, runtime_library

# What any Linux that runs ONNX Runtime has.
SYSTEM = r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so.*"


# One test, so that parallel workers do not each build a wheel.
def test_the_wheel(tmp_path):
    build = ["wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT]
    call(sys.executable, "-m", "pip", *build, *as_in_the_main_build())
    (wheel,) = tmp_path.glob("*.whl")
    venv = install(tmp_path / "venv", f"{wheel}[cpu]")
    expect_it_works(venv)

    (package,) = venv.glob("lib/*/site-packages/ortwise")
    (metadata,) = package.parent.glob("ortwise-*.dist-info/METADATA")
    assert re.findall(r"^Requires-Dist: (\w+)[^;\n]*$", metadata.read_text(), re.M) == ["numpy"]
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()

    assert len(list(package.glob("*.so"))) == 3
    for binary in [package / "ortwise", package / "ortwise-worker", *package.glob("*.so")]:
        libraries = dict(re.findall(r"(\S+) => (\S+)", call("ldd", binary)))
        assert "libc.so.6" in libraries
        for name, file in libraries.items():
            bundled = name.startswith("ortwise-") and file == str(package / "lib" / name)
            assert bundled or re.fullmatch(SYSTEM, name), (binary, name)

    program = [compiled(HERE / "with_dlopen.c", tmp_path), runtime_library(), MINILM]
    alone = {"PATH": os.defpath, "HOME": str(venv), "ORTWISE_LOG": "info"}
    script = '"$@" 2>&1 </dev/null'
    assert "serving" in call(
        venv / "bin/ortwise", "exec", "sh", "-c", script, "-", *program, env=alone
    )

    # Python's ssl must never get the bundled OpenSSL in place of its own.
    loaded = call(venv / "bin/python", "-c", "import ortwise, ssl; print(*open('/proc/self/maps'))")
    (openssl,) = set(re.findall(r"\S+/libcrypto\.so\S*", loaded))
    assert not openssl.startswith(str(venv))
