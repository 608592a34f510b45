"""Kills, crowds, full disks and damage give the right answer or a clear error, and leave nothing.

`make faults` runs many rounds of these.
"""

import contextlib
import os
import random
import shutil
import signal
import time

import numpy as np
import pytest
from household import ON_CPU, ROUNDS, SEED, TUNE, Disk, Household, finish_or_fail_clearly, wrap
from support import save_model
from test_faults import wait_until

NOBODY = 65534


@pytest.fixture
def home(ortwise):
    return Household(ortwise)


@pytest.fixture
def dice():
    return random.Random(SEED)


@pytest.fixture
def disk(ortwise):
    disk = Disk(ortwise, ortwise.folder / "disk")
    ortwise.env["ORTWISE_CACHE_DIR"] = str(disk.folder / "cache")
    yield disk
    disk.close()


@pytest.mark.parametrize(
    ("accelerator", "command", "kills"),
    [("tensorrt", "run", 8), ("openvino", "run", 1), ("tensorrt", "tune", 2)],
)
def test_kill_at_a_random_moment(ortwise, dice, accelerator, command, kills):
    home = Household(ortwise, accelerator)

    def start():
        if command == "run":
            return home.start_run(*home.accelerated)
        return ortwise.start(*TUNE, "--json", "--report", "page.html")

    began = time.monotonic()
    assert not finish_or_fail_clearly(start())
    seconds = time.monotonic() - began
    landed = 0
    while landed < kills * ROUNDS:
        shutil.rmtree(home.store)
        process = start()
        time.sleep(dice.uniform(0, seconds))
        victim = dice.choice([process.pid, *home.processes()])
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
        if victim == process.pid:
            process.communicate()
            wait_until(lambda: not home.processes())
            landed += process.returncode == -signal.SIGKILL
        elif command == "run":
            home.finish_run(process)
            landed += 1
        else:
            finish_or_fail_clearly(process)
            landed += 1
        seconds *= 0.999 if landed else 0.8
        # A kill between naming a file and renaming it leaves one, for a sweep ten minutes later.
        for file in home.store.rglob("*.tmp"):
            print("left for the sweep:", file)
            os.utime(file, (0, 0))
        if victim == process.pid and os.listdir(home.folder / "temporary"):
            # Its scratch folder goes when the next worker ends.
            ortwise(*TUNE)
        # Nothing is held against the provider, and nothing half written is believed.
        assert home.run(*home.accelerated)["provider"] == accelerator
        assert not [note for note in home.run()["notes"] if "plan" in note]
        home.expect_tidy()


@pytest.mark.parametrize("round", range(ROUNDS))
def test_sixteen_processes_share_a_store(home, round):
    dice = random.Random(SEED + round)
    # Odd rounds have room for one entry, so that each process evicts another's.
    home.ortwise.env["ORTWISE_CACHE_LIMIT_MB"] = "1" if round % 2 else "100"
    tuners = [home.ortwise.start(*TUNE, "--json") for _ in range(2)]
    runs = []
    for number in range(14):
        flags = (*dice.choice([ON_CPU, home.accelerated, ()]), "--threads", 1)
        runs.append((flags, home.start_run(*flags, output=f"{number}.npy")))
    for number, (flags, process) in enumerate(runs):
        report = home.finish_run(process, f"{number}.npy")
        assert home.log == ""
        assert "--fallback" not in flags or report["provider"] == "tensorrt"
    assert not any([finish_or_fail_clearly(tuner) for tuner in tuners])
    assert home.run()["source"] == "plan"
    home.expect_tidy()


def test_what_was_compiled_is_kept_and_checked(home):
    for compilations in 1, 1:
        home.run(*home.accelerated)
        assert len(home.calls("Compile")) == compilations
    (engine,) = home.store.glob("compiled/*/parts/engine")
    stamp = engine.stat()
    engine.write_bytes(bytes(stamp.st_size))
    os.utime(engine, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    for compilations in 2, 2:
        assert home.run(*home.accelerated)["provider"] == "tensorrt"
        assert len(home.calls("Compile")) == compilations


def test_every_stored_file_is_truncated_or_partly_zeroed(home, dice):
    home.fill_store()
    files = {file: file.read_bytes() for file in home.store.rglob("*") if file.is_file()}
    files = {file: content for file, content in sorted(files.items()) if content}
    kinds = {file.relative_to(home.store).parts[0] for file in files}
    assert kinds >= {"compiled", "data", "fingerprints", "optimised", "runtimes", "verdicts"}
    for victim, content in list(files.items()) * ROUNDS:
        for file, original in files.items():
            file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            file.write_bytes(original)
        start = dice.randrange(len(content) - 2)
        length = min(dice.choice([1, 16, 4096]), len(content) - start)
        rest = dice.choice([b"", bytes(length) + content[start + length :]])
        victim.write_bytes(content[:start] + rest)

        if victim.is_relative_to(home.store / "optimised"):
            home.run(*ON_CPU)
        report = home.run()
        if victim.parent.name == "plans":
            assert report["source"] == "policy" and "plan" in " ".join(report["notes"])
        else:
            assert report["source"] == "plan"
        assert ("runtimes.json" in home.log) == (victim.name == "runtimes.json")
        assert home.run(*home.accelerated)["provider"] == "tensorrt"
    home.expect_tidy()


def test_a_full_disk_costs_time(home, disk, dice):
    for kib in [4, 2000, *(dice.randrange(8, 6000) for _ in range(2 * ROUNDS - 2))]:
        shutil.rmtree(disk.view / "cache", ignore_errors=True)
        disk.remount(f"size={kib}k")
        for _ in range(2):
            home.run(*ON_CPU)
            assert home.run(*home.accelerated)["provider"] == "tensorrt"
        home.expect_tidy(disk.view)


def test_a_full_disk_keeps_what_was_there(home, disk):
    disk.remount("size=4k")
    (disk.view / "y.npy").write_text("earlier")
    for command in TUNE, ("run", "m.onnx", "--output", disk.folder / "y.npy"):
        assert "No space left" in home.ortwise.error(*command, status=2)["cause"]
    assert (disk.view / "y.npy").read_text() == "earlier"
    home.expect_tidy(disk.view)


@pytest.mark.parametrize("limit", ["disk", "ulimit -f 1000", "trap '' XFSZ; ulimit -f 1000"])
def test_a_model_that_swells_past_the_room_for_it(ortwise, request, limit):
    """The optimiser folds this model of 200 bytes into one of 8 MB."""
    graph = """g (int64[n] x) => (int64[n] y) <int64 a = {0}, int64 b = {1000000}, int64 c = {1}>
               { table = Range(a, b, c)  y = Gather(table, x) }"""
    save_model(ortwise.folder / "m.onnx", graph)
    if limit == "disk":
        request.getfixturevalue("disk").remount("size=4m")
    else:
        wrap(ortwise, f"{limit}; exec")
    x = np.array([5, 999_999])
    for _ in range(2):
        report, outputs = ortwise.run("m.onnx", {"x": x})
        assert not report["warm_start"] and np.array_equal(outputs["y"], x)
    if limit != "disk":
        big = ("--shape", "x=200000", "--output", "big.npy")
        assert "ulimit" in ortwise.error("run", "m.onnx", *big, status=2)["cause"]
        assert not (ortwise.folder / "big.npy").exists()


def test_a_read_only_or_missing_home(home, disk):
    env = home.ortwise.env
    for name in "ORTWISE_CACHE_DIR", "XDG_CACHE_HOME", "XDG_DATA_HOME":
        env.pop(name, None)
    env["HOME"] = str(disk.folder)
    home.run(*ON_CPU)
    disk.remount("ro")
    for folder in disk.folder, disk.folder / "missing", None:
        env["HOME"] = str(folder)
        if not folder:
            del env["HOME"]
        assert home.run(*ON_CPU)["warm_start"] == (folder == disk.folder)
        assert home.run(*home.accelerated)["provider"] == "tensorrt"
        assert home.log == ""
        for command in TUNE, ("runtimes", "add", home.fake):
            cause = home.ortwise.error(*command, status=2)["cause"]
            assert ("Read-only" if folder else "HOME") in cause
    home.expect_tidy(disk.view)


def open_to_all(path):
    path.chmod(path.stat().st_mode | 0o002)


def open_to_a_group(path):
    os.chown(path, -1, NOBODY)
    path.chmod(path.stat().st_mode | 0o020)


def give_away(path):
    os.chown(path, NOBODY, -1)


def test_what_others_can_write_is_not_trusted(home, dice):
    home.fill_store()

    def adds_no(call, *flags):
        before = len(home.calls(call))
        home.run(*flags)
        return len(home.calls(call)) == before

    def uses_verdict():
        before = {call["pid"] for call in home.calls("GetApi")}
        home.run(*home.accelerated)
        return len({call["pid"] for call in home.calls("GetApi")} - before) == 1

    uses = {
        (".", "optimised", "optimised/[0-9a-f]*"): lambda: home.run(*ON_CPU)["warm_start"],
        ("verdicts", "verdicts/*"): uses_verdict,
        ("compiled/[0-9a-f]*",): lambda: adds_no("Compile", *home.accelerated),
        ("data", "data/plans", "data/plans/*"): lambda: home.run()["source"] == "plan",
        ("data/runtimes.json",): lambda: len(home.ortwise.json("runtimes")["runtimes"]) == 2,
    }
    ways = [open_to_all, open_to_a_group, give_away] if os.geteuid() == 0 else [open_to_all]
    turn = dice.randrange(3)
    for patterns, is_used in uses.items():
        for pattern in patterns * min(ROUNDS, 3):
            assert is_used(), pattern
            paths = [home.store] if pattern == "." else home.store.glob(pattern)
            stamps = {path: path.stat() for path in paths}
            expose = ways[(turn := turn + 1) % len(ways)]
            for path in stamps:
                expose(path)
            assert not is_used(), (pattern, expose)
            for path, stamp in stamps.items():
                with contextlib.suppress(FileNotFoundError):
                    os.chown(path, stamp.st_uid, stamp.st_gid)
                    path.chmod(stamp.st_mode)


@pytest.mark.parametrize(
    ("group", "other_user", "trusted"),
    [
        ("me:x:{gid}:", "", True),
        ("me:x:{gid}:me,you", "", False),
        ("users:x:{gid}:", "", True),
        ("users:x:{gid}:", "you:x:1235:{gid}::/:", False),
        ("", "", True),
    ],
)
def test_a_group_counts_if_it_has_other_members(home, group, other_user, trusted):
    """As user 1234 of group 1234, in a folder made under a umask of 002."""
    (home.folder / "group").write_text(f"{group}\n".format(gid=1234))
    (home.folder / "passwd").write_text(f"me:x:1234:1234::/:\n{other_user}\n".format(gid=1234))
    home.store.mkdir()
    home.store.chmod(0o775)
    accounts = 'for f in group passwd; do mount --bind $f /etc/$f; done; umask 002; exec "$@"'
    as_user = "unshare --map-user=1234 --map-group=1234"
    wrap(home.ortwise, f"exec unshare --map-root-user --mount sh -ec '{accounts}' - {as_user}")
    home.run(*ON_CPU)
    assert home.run(*ON_CPU)["warm_start"] == trusted
    assert ("group 1234 can write" in home.log) != trusted
    assert ("store-exposed" in home.ortwise("doctor", "--json").stdout) != trusted


@pytest.mark.parametrize("start", ["trap '' CHLD; exec", "exec <&- 2>&-"])
def test_the_command_inherits_odd_conditions(home, start):
    wrap(home.ortwise, start)
    home.ortwise.env["ORTWISE_LOG"] = "debug"
    report = home.run(*home.accelerated)
    assert (report["provider"], report["notes"]) == ("tensorrt", [])
    assert home.run(*ON_CPU)["warm_start"]
    home.expect_tidy()


def test_old_temporary_files_are_swept(home):
    """A file system without nameless files leaves these."""
    old, new = (home.store / f"verdicts/.ortwise-{digit * 16}.tmp" for digit in "01")
    old.parent.mkdir(parents=True)
    old.touch(), new.touch()
    os.utime(old, (0, 0))
    home.run(*ON_CPU)
    assert new.exists() and not old.exists()
