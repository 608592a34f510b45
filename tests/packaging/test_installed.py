"""The installed tree and the packages, as other people's projects use them."""

import re
import shlex
import shutil
import tarfile

import pytest
from applications import HERE, TOKENS, call, check_program, setting
from support import BUILD, ROOT, Ortwise, model


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Installed in one place, and then moved."""
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def libdir(tree):
    return tree / setting("CMAKE_INSTALL_LIBDIR")


def check_command(prefix, folder):
    command = Ortwise(folder)
    command.use_fake(providers=["CUDAExecutionProvider"])
    command.executable = prefix / "bin/ortwise"
    report = command.json("run", model("minilm"), "--provider", "cuda")
    assert report["provider"] == "cuda"
    assert not [note for note in report["notes"] if "worker" in note]
    assert command("--version").stdout == f"ortwise {setting('CMAKE_PROJECT_VERSION')}\n"


@pytest.mark.parametrize("language", ["cxx", "c"])
def test_a_cmake_project(tree, tmp_path, language):
    call("cmake", "-GNinja", "-S", HERE / language, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={tree}")
    call("cmake", "--build", tmp_path)
    check_program(tmp_path / "application", tmp_path, *TOKENS)


@pytest.mark.parametrize(
    ("package", "compiler"),
    [
        ("ortwise", ["c++", "-std=c++20", HERE / "cxx/main.cc"]),
        ("ortwise-c", ["cc", "-std=c99", ROOT / "examples/embed.c"]),
    ],
)
def test_a_pkg_config_project(libdir, tmp_path, package, compiler):
    env = {"PKG_CONFIG_PATH": str(libdir / "pkgconfig")}
    flags = shlex.split(call("pkg-config", "--cflags", "--libs", package, env=env))
    if package == "ortwise-c":
        flags.append(f"-Wl,-rpath,{libdir}")
    call(*compiler, *flags, "-o", tmp_path / "application")
    check_program(tmp_path / "application", tmp_path, *TOKENS)


def test_the_example_in_c_runs_from_the_build(tmp_path):
    check_program(BUILD / "bin/embed", tmp_path, *TOKENS)


def test_the_shared_library_exports_the_header_and_nothing_else(tree, libdir):
    declared = re.findall(r"(ortwise_\w+)\(", (tree / "include/ortwise/ortwise.h").read_text())
    listing = call("nm", "--dynamic", "--defined-only", libdir / "libortwise_c.so")
    exported = {line.split()[-1].split("@")[0] for line in listing.splitlines()}
    assert exported - {"ORTWISE_1"} == set(declared)
    assert "soname: [libortwise_c.so.1]" in call("readelf", "-d", libdir / "libortwise_c.so")


def test_no_installed_text_names_the_build_or_the_prefix(tree, libdir):
    files = [*libdir.glob("cmake/ortwise/*"), *libdir.glob("pkgconfig/*")]
    assert len(files) >= 6
    for file in files:
        assert str(ROOT) not in file.read_text() and str(tree.parent) not in file.read_text()


def test_the_packages(tmp_path):
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path / "out")
    (tarball,) = tmp_path.glob("out/ortwise-*.tar.gz")
    with tarfile.open(tarball) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"bin/ortwise", "include/ortwise/ortwise.h", "share/doc/ortwise/LICENSE"} <= names

    (deb,) = tmp_path.glob("out/ortwise_*.deb")
    depends = call("dpkg-deb", "--field", deb, "Depends")
    assert all(name in depends for name in ["libc6", "libstdc++6", "libfmt", "libxxhash", "libzip"])
    assert "onnxruntime" not in depends
    call("dpkg-deb", "--extract", deb, tmp_path / "root")
    shutil.rmtree(tmp_path / "out")
    check_command(tmp_path / "root/usr", tmp_path)
    for name in [
        "bash-completion/completions/ortwise",
        "zsh/vendor-completions/_ortwise",
        "fish/vendor_completions.d/ortwise.fish",
    ]:
        assert "--answer" in (tmp_path / "root/usr/share" / name).read_text()
