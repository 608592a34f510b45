"""Runs shell commands on an emulated CPU with AVX-512 VNNI: Linux in Bochs, with no network.

Run it from the project's root. Files are copied in at the paths they have here, with the shared
libraries they link to, and nothing is copied back. It checks answers, never speed.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from fetch import DEPS, fetch

KERNEL_TESTS = "build/bin/test_kernels --gtest_filter='*avx512*'"
PASSED = "every command exited with 0"
# Bochs 2.7 describes the cleared features wrongly, and Linux then hangs or turns AVX off.
# The rest only shortens the boot.
LINUX_OPTIONS = (
    "console=ttyS0,115200 loglevel=3 clearcpuid=xsaves,xsavec,fsrm,pku mitigations=off nokaslr "
    "cryptomgr.notests init_on_alloc=0 initcall_blacklist=tracer_init_tracefs,trace_eval_init"
)
MACHINE = """
cpu: model=corei7_icelake_u, ips=200000000, reset_on_triple_fault=0
memory: guest=2048, host=2048
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
display_library: term
sound: driver=dummy
speaker: enabled=0
clock: sync=none, time0=utc
info: action=ignore
error: action=ignore
panic: action=fatal
"""
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
export PATH=/bin HOME=/root ORT_DISABLE_TELEMETRY=1
cd {folder}
failed=0
check() {{
  echo "+ $1"
  # Through a pipe, so that no program colours its output.
  (set -o pipefail; sh -c "$1" 2>&1 </dev/null | cat) || {{ echo "failed ($?): $1"; failed=1; }}
}}
check 'grep -ow avx512_vnni /proc/cpuinfo'
{checks}
[ $failed = 1 ] || echo {passed}
stty sane  # Waits until the serial port has sent everything.
poweroff -f
"""


def output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, check=True, cwd=cwd, stdout=subprocess.PIPE, text=True).stdout


def debian_kernel(metapackage: str, folder: Path) -> None:
    package = output("apt-cache", "depends", metapackage).split("Depends:")[1].split()[0]
    with tempfile.TemporaryDirectory() as name:
        output("apt-get", "-qq", "download", package, cwd=Path(name))
        output("dpkg-deb", "--extract", *Path(name).glob("*.deb"), name)
        (kernel,) = Path(name).glob("boot/vmlinuz-*")
        shutil.copy(kernel, folder / "vmlinuz")


def named_files(commands: list[str]) -> list[Path]:
    """Not absolute paths: /proc/cpuinfo or /tmp/out mean the guest's own."""
    paths = (Path(word) for command in commands for word in shlex.split(command))
    return [path for path in paths if not path.is_absolute() and os.path.isfile(path)]


def copy_with_libraries(path: Path, root: Path) -> None:
    if path.is_dir():
        for child in path.iterdir():
            copy_with_libraries(child, root)
        return
    files = [os.path.abspath(path)]
    if os.access(path, os.X_OK) or ".so" in path.suffixes:
        listing = subprocess.run(["ldd", *files], capture_output=True, text=True).stdout
        files += re.findall(r"(/.*) \(0x", listing)
    for file in files:
        copy = Path(f"{root}{os.path.normpath(file)}")
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)


def write_disc(commands: list[str], paths: list[Path], folder: Path) -> None:
    root, disc = folder / "root", folder / "disc"
    for name in ("dev", "proc", "root", "sys", "tmp", Path.cwd()):
        Path(f"{root}/{name}").mkdir(parents=True, exist_ok=True)
    for path in (Path("/bin/busybox"), *paths):
        copy_with_libraries(path, root)
    checks = "\n".join(f"check {shlex.quote(command)}" for command in commands)
    init = INIT.format(folder=shlex.quote(os.getcwd()), checks=checks, passed=PASSED)
    (root / "init").write_text(init)
    # Whatever the umask, since ortwise loads no runtime from a folder that others can write to.
    output("chmod", "-R", "755", root)
    disc.mkdir()
    output("sh", "-c", "find . | busybox cpio -o -H newc -R 0:0 >../disc/initrd", cwd=root)
    shutil.copy(DEPS / "linux/vmlinuz", disc)
    shutil.copy("/usr/lib/ISOLINUX/isolinux.bin", disc)
    shutil.copy("/usr/lib/syslinux/modules/bios/ldlinux.c32", disc)
    (disc / "isolinux.cfg").write_text(f"default vmlinuz initrd=initrd {LINUX_OPTIONS}\n")
    boot = ("-b", "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table")
    output("genisoimage", "-quiet", *boot, "-o", folder / "boot.iso", disc)


def emulate(folder: Path, minutes: float) -> str:
    """Prints the guest's console as it comes, and returns all of it."""
    (folder / "bochsrc").write_text(MACHINE)
    # Debian's Bochs starts in its debugger.
    (folder / "debugger").write_text("continue\nquit\n")
    (folder / "console").touch()
    deadline = time.monotonic() + 60 * minutes
    text = ""
    with (folder / "log").open("w") as log, (folder / "console").open(errors="replace") as console:
        bochs = subprocess.Popen(
            ["bochs", "-f", "bochsrc", "-rc", "debugger"],
            cwd=folder,
            env={**os.environ, "TERM": "vt100"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            running = True
            while running and "end Kernel panic" not in text:
                if time.monotonic() > deadline:
                    sys.exit(f"not finished after {minutes:g} minutes; give more with --minutes")
                time.sleep(0.5)
                running = bochs.poll() is None
                news = console.read()
                print(news, end="", flush=True)
                text += news
        finally:
            bochs.kill()
            bochs.wait()
    if not text:
        sys.exit(f"Linux did not start. Bochs said:\n{(folder / 'log').read_text()[-2000:]}")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("commands", nargs="*", default=[KERNEL_TESTS], help="relative files they name are copied")
    add("--copy", type=Path, action="append", default=[], help="another file or folder to copy")
    add("--minutes", type=float, default=60, help="the time limit (default: 60)")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        try:
            fetch("linux", partial(debian_kernel, "linux-image-cloud-amd64"))
            write_disc(given.commands, given.copy + named_files(given.commands), Path(name))
            text = emulate(Path(name), given.minutes)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            sys.exit(f"cannot start the emulator: {error}\nMend what it names, then try again.")
    if PASSED not in text.splitlines():
        sys.exit("a command failed in the emulator, or never ended; its output is above")
    if "[  PASSED  ] 0 tests" in text:
        sys.exit("a test program ran no test; check its filter")


if __name__ == "__main__":
    main()
