"""Links, mounts, huge trees and odd ads must do no harm, nor stop the sweep of other jobs."""

import json
import os
import subprocess

import pytest

from janitor.core import MAX_NAMES
from tests.support import spools
from tests.support.faults import mounted
from tests.support.janitor import Janitor
from tests.support.pool import OWNER, Pool, job_dir, make_dir
from tests.support.spools import NEW, OLD, ago, names, series_job, snapshot, vm_job, write


@pytest.fixture
def outside(tmp_path):
    """Files that must be neither read nor changed."""
    place = tmp_path / "outside"
    spools.two_generations(place)
    files = [place / name for name in names(place)]

    def state():
        return snapshot(place), [path.stat().st_atime_ns for path in files]

    before = state()
    yield place
    assert state() == before


@pytest.fixture
def sweep(pool, janitor):
    """Deletes for real; returns one job's part of the result."""
    _, directory, stale = vm_job(pool)
    janitor.configure(action="delete")

    def run(job):
        for command in (["usage"], ["explain", job], ["--verbose"]):
            assert janitor.run(*command).stdout.replace("\n", "").isprintable()
        done = janitor.run("--commit", "--json")
        assert (done.stderr, done.peak * 1024 < 200 * 10**6) == ("", True)
        assert not names(directory) & stale
        return next(entry for entry in json.loads(done.stdout)["jobs"] if entry["id"] == job)

    return run


SPECIALS = {
    "link": lambda path, outside: path.symlink_to(outside / f"{OLD}_condor.vmx"),
    "link to a directory": lambda path, outside: path.symlink_to(outside),
    "hard link": lambda path, outside: os.link(outside / f"{OLD}_condor.vmx", path),
    "fifo": lambda path, outside: os.mkfifo(path),
}


@pytest.mark.parametrize("special", SPECIALS)
@pytest.mark.parametrize(
    "name", [f"{OLD}_condor.vmx", "isoOLD000.iso", f"{NEW}_condor.vmx", "vmware.log"]
)
def test_a_special_file_is_neither_read_nor_removed(pool, sweep, outside, name, special):
    job, directory, _ = vm_job(pool)
    (directory / name).unlink(missing_ok=True)
    SPECIALS[special](directory / name, outside)
    sweep(job)
    assert {name, f"{NEW.lower()}_condor.vmss"} <= names(directory)


@pytest.mark.parametrize("special", SPECIALS)
def test_a_checkpoint_directory_that_contains_a_link_or_special_file_stays(
    pool, sweep, outside, special
):
    job, directory, _ = series_job(pool)
    SPECIALS[special](directory / "step-1/shards/odd", outside)
    if special != "hard link":
        os.utime(directory / "step-1/shards/odd", (ago(5), ago(5)), follow_symlinks=False)
    assert sweep(job)["remove"] == ["step-2"]


@pytest.mark.parametrize(
    ("pointer", "special"),
    [
        ("latest", "link"),
        ("latest", "hard link"),
        ("latest", "fifo"),
        ("latest/*", "link to a directory"),
    ],
)
def test_a_job_is_skipped_if_its_pointer_file_is_a_link_or_special_file(
    pool, sweep, outside, pointer, special
):
    job, directory, _ = series_job(pool, f'+JanitorPointers = "{pointer}"')
    SPECIALS[special](directory / "latest", outside)
    assert sweep(job)["skipped"] == "unsafe-path"


@pytest.mark.parametrize("suffix", ["", ".tmp"])
def test_a_job_is_skipped_if_its_directory_is_a_symlink(pool, sweep, outside, suffix):
    job, directory, _ = vm_job(pool)
    path = directory.with_name(directory.name + suffix)
    path.rename(directory.with_name("aside"))
    path.symlink_to(outside)
    assert sweep(job)["skipped"] == "unsafe-path"
    path.unlink()


@pytest.mark.root
def test_a_job_is_skipped_if_its_owner_controls_the_parent_directory(pool, sweep):
    job, directory, _ = vm_job(pool)
    os.chown(directory.parent, OWNER.pw_uid, OWNER.pw_gid)
    assert sweep(job)["skipped"] == "unsafe-path"


@pytest.mark.root
def test_a_job_is_skipped_if_its_owner_controls_the_alternate_root(tmp_path):
    with Pool("ALTERNATE_JOB_SPOOL = MyRoot") as pool:
        root = make_dir(pool.work / "root", OWNER)
        job = pool.held_vm_job(f'+MyRoot = "{root}"')
        stale = spools.two_generations(job_dir(root, job))
        assert Janitor(pool, tmp_path).job(job, "--commit")["skipped"] == "unsafe-path"
        assert stale <= names(job_dir(root, job))


@pytest.mark.root
@pytest.mark.parametrize("point", [".", "step-1", "step-1/shards", "step-1/state"])
def test_a_job_is_skipped_if_its_directory_has_a_bind_mount(pool, sweep, outside, point):
    job, directory, _ = series_job(pool)
    source = outside / "isoOLD000.iso" if point.endswith("state") else outside
    with mounted(directory / point, "--bind", source):
        assert sweep(job)["skipped"] == "unsafe-path"


@pytest.mark.root
def test_a_purge_stops_at_a_mount_and_follows_no_link(pool, janitor, outside):
    series_job(pool)
    janitor.run("--commit")
    (shards,) = pool.spool.glob("janitor-quarantine/*/files/step-1/shards")
    (shards.parent / "link").symlink_to(outside)
    with mounted(shards, "--bind", outside):
        assert (
            "mount point" in janitor.run("quarantine", "purge", "--all", "--commit", code=1).stdout
        )
        assert janitor.json("quarantine", "list")["entries"] == []
    janitor.run("--commit")
    assert names(pool.spool / "janitor-quarantine") == set()


def burrow(top, depth=2000):
    fd = os.open(top, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir("d", dir_fd=fd)
        fd, above = os.open("d", os.O_RDONLY, dir_fd=fd), fd
        os.close(above)
    with open(os.open("treasure", os.O_WRONLY | os.O_CREAT, dir_fd=fd), "w") as stream:
        stream.write("x" * 1000)
    os.close(fd)


def test_a_job_is_skipped_if_its_directories_are_2000_levels_deep(pool, janitor, sweep):
    job, directory, _ = series_job(pool)
    burrow(directory / "step-1")
    assert sweep(job)["skipped"] == "limit"
    assert janitor.json("explain", job)["restart_bytes"] == 1048
    subprocess.run(["rm", "-rf", directory], check=True)


def test_a_tree_that_grew_deep_in_quarantine_is_still_purged(pool, janitor):
    series_job(pool)
    janitor.run("--commit")
    burrow(next(pool.spool.glob("janitor-quarantine/*/files/step-1")))
    janitor.run("quarantine", "purge", "--all", "--commit", prefix=("prlimit", "--nofile=64"))
    assert names(pool.spool / "janitor-quarantine") == set()


@pytest.mark.parametrize("stem", [OLD, NEW])
def test_a_job_is_skipped_if_it_has_a_vmx_of_10_gb(pool, sweep, stem):
    job, directory, _ = vm_job(pool)
    write(directory / f"{stem}_condor.vmx", 'a = "b"\n', ago(30 if stem == OLD else 2), 10**10)
    assert sweep(job)["skipped"] == "limit"


def test_a_job_is_skipped_if_its_files_are_too_much_to_read_in_total(pool, sweep):
    job, directory, _ = vm_job(pool)
    for number in range(20):
        write(directory / f"vm{number:06}_condor.vmx", 'a = "b"\n', ago(40), 4 * 2**20)
    assert sweep(job)["skipped"] == "limit"


@pytest.mark.parametrize(("count", "reason"), [(MAX_NAMES, None), (MAX_NAMES + 1, "limit")])
def test_a_job_is_skipped_only_if_it_has_more_names_than_the_limit(
    pool, janitor, sweep, count, reason
):
    job, directory = spools.vanilla_job(pool, '+JanitorSeries = "*-{n}"')
    for number in range(count):
        (directory / f"{'x' * 240}-{number}").write_bytes(b"x" * (number > count - 3))
    assert sweep(job)["skipped"] == reason
    subprocess.run(["rm", "-rf", directory], check=True)


def test_odd_file_names_are_escaped_in_output_and_restored_exactly(pool, janitor):
    job, directory = spools.vanilla_job(pool, '+JanitorSeries = "*-{n}"\n+JanitorKeep = 1')
    awkward = [
        "a\nb",
        "\x1b]0;x\x07",
        "[bold]ckpt[best]",
        os.fsdecode(b"\xff\xfe"),
        "%2F'\"\\",
        "\u202e",
        "last",
    ]
    for number, name in enumerate(awkward):
        write(directory / f"{name}-{number}")
    before = snapshot(directory)

    shown = janitor.run("--commit", "--verbose")

    for spelled in ("a\\nb", "\\x1b]0;x\\x07", "[bold]ckpt[best]", "\\xff\\xfe", "\\u202e"):
        assert spelled in shown.stdout
    assert names(directory) == {"last-6"}
    assert janitor.run("quarantine", "list").stdout.replace("\n", "").isprintable()
    assert len(janitor.audit()) == 1
    assert "\\xff\\xfe-3" in janitor.json("quarantine", "restore", job)["restored"]
    assert snapshot(directory) == before


@pytest.mark.root
def test_files_whose_owner_has_no_account_are_swept_and_reported_by_uid(pool, janitor, sweep):
    job, directory, stale = vm_job(pool)
    for path in (directory, *directory.iterdir(), pool.job_dir("9999.0")):
        os.chown(path, 54321, 54321)
    assert set(sweep(job)["remove"]) == stale
    assert janitor.job("9999.0")["owner"] == "uid 54321"
    os.chown(directory, OWNER.pw_uid, OWNER.pw_gid)


@pytest.mark.parametrize("value", ["absTime(9e18)", "{[a = {1}]}", "error", "Cmd"])
@pytest.mark.by_version
def test_a_job_is_skipped_if_its_ad_has_extreme_or_circular_values(pool, sweep, value):
    job, _, _ = vm_job(pool)
    pool.edit(job, TransferInput=value, Cmd="TransferInput")
    assert sweep(job)["skipped"] == "bad-ad"


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("+JanitorSkip = A17 < 0", "opted-out"),
        ("+JanitorSkip = [x = A17]", "opted-out"),
        ('+JanitorSkip = eval("false")', "opted-out"),
        ("+Team = A17", "bad-ad"),
    ],
)
@pytest.mark.by_version
def test_an_expensive_expression_is_not_evaluated(pool, janitor, sweep, lines, reason):
    chain = "".join(f"+A{n} = A{n - 1} + A{n - 1}\n" for n in range(1, 18))
    job, _, _ = vm_job(pool, f"+A0 = 1\n{chain}{lines}")
    janitor.configure(action="delete", constraint="Team =!= 0", timeout="30s")
    assert sweep(job)["skipped"] == reason
