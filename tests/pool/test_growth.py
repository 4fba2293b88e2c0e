"""`janitor usage` says what is growing, names large files, and fits one screen."""

import os
import re
import signal

import pytest

from tests.pool.test_every_report import on_a_terminal
from tests.support import past, spools
from tests.support.full_volumes import fill_up, pool_on, small_volume
from tests.support.janitor import Janitor
from tests.support.pool import OWNER
from tests.support.reports import rows_of
from tests.support.spools import ago, vanilla_job, write

MB = 10**6
ME = OWNER.pw_name
HELD = "executable = /bin/true\ntransfer_executable = false\nhold = true\n"


def words(janitor, *flags):
    shown = janitor.run("usage", *flags).stdout
    print(shown)
    return " ".join(shown.split())


def grown(document):
    return {row["key"]: row["grown_bytes"] for row in document["rows"]}


@pytest.mark.root
def test_a_burst_after_the_only_sweep_is_named_and_a_full_volume_stops_nothing(tmp_path):
    with pool_on("size=100m") as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(state_dir=pool.volume / "state", min_free="0%")
        write(vanilla_job(pool)[1] / "data", size=40 * MB)
        cluster = pool.submit(HELD, 5).partition(".")[0]
        with janitor.serve() as daemon:
            daemon.wait_for("sweep", result="success")
            for proc in range(5):
                write(pool.job_dir(f"{cluster}.{proc}") / "out", size=4 * MB)

            shown, found = words(janitor), janitor.json("usage")

            assert re.search(rf"will be full in .*: the jobs of {ME} in cluster {cluster} ", shown)
            assert found["roots"][0]["growth_bytes_per_second"] > 0
            assert found["roots"][0]["full_at"] >= found["time"]
            assert found["host"] == os.uname().nodename
            daemon.process.send_signal(signal.SIGUSR1)
            daemon.wait_for("sweep", 2)
            assert daemon.metrics()[f"cluster_growth_bytes_per_second{{{cluster}}}{{{ME}}}"] > 0

            fill_up(pool.volume / "foreign")
            daemon.process.send_signal(signal.SIGUSR1)
            assert daemon.wait_for("sweep", 3)["result"] != "failure"
            assert "disk is full" in daemon.wait_for("history not recorded")["detail"]
            assert re.search(r"until it was full.*: files outside the spool", words(janitor))


def test_since_sorts_by_growth(pool, janitor):
    (steady, one), (fast, two), (shrunk, three) = (vanilla_job(pool) for _ in range(3))
    for directory, size in ((one, 9 * MB), (two, 3 * MB), (three, MB)):
        write(directory / "data", size=size)
    before = {(ME, steady): 9 * MB, (ME, fast): MB, (ME, shrunk): 2 * MB}
    past.swept(janitor.state_dir, pool.spool, 7200, before)
    past.swept(janitor.state_dir, pool.spool, 600, before | {(ME, fast): 2 * MB})

    def mine(age, *flags):
        return janitor.json("usage", "--since", age, "--owner", ME, *flags)

    assert list(grown(mine("2h")).items()) == [(fast, 2 * MB), (steady, 0), (shrunk, -MB)]
    assert (grown(mine("10m"))[fast], mine("10m")["notices"]) == (MB, [])
    assert grown(mine("2h", "--by", "owner,volume")) == {f"{ME},{pool.spool}": MB}
    assert grown(mine("2h", "--by", "owner", "--job", fast)) == {ME: 2 * MB}
    assert "so growth counts from" in mine("3d")["notices"][0]
    shown = words(janitor, "--since", "2h", "--by", "cluster,owner", "--top", "1", "--owner", ME)
    assert re.search(rf"{fast[:-2]} {ME} \+2.0 MB 3.0 MB .* \(2 more\) -1.0 MB 10.0 MB", shown)
    assert f"{fast} {ME} held" in words(janitor, "--since", "2h")


def test_without_a_history_only_growth_is_unknown(pool, janitor):
    job, directory = vanilla_job(pool)
    write(directory / "data")
    found = janitor.json("usage", "--since", "1h", "--fresh")
    assert (grown(found)[job], found["roots"][0]["growth_bytes_per_second"]) == (None, None)
    assert "no history yet" in found["notices"][0]
    assert "Growth is unknown. The service has recorded no history yet." in words(janitor)
    assert not janitor.state_dir.exists()


@pytest.mark.parametrize(
    "flags", ["--since 1h --by kind", "--since 1h --sort size", "--since 1M", "--by file,owner"]
)
def test_flags_that_do_not_go_together_are_refused(janitor, flags):
    assert flags.split()[0] in janitor.run("usage", *flags.split(), code=2).stderr


def test_the_largest_files_are_named_by_what_is_on_the_disk(pool, janitor):
    (job, directory), (_, other) = vanilla_job(pool), vanilla_job(pool)
    log = write(directory / "deep/er/run [1]\udcff.log", size=60 * MB)
    os.link(log, directory / "deep/same")
    write(directory / "small/one", size=MB)
    write(other / "sparse", size=10**12)
    second = write(other / "data", size=20 * MB)

    rows = janitor.json("usage", "--by", "file", "--top", "2")["rows"]

    assert (rows[0]["job"], rows[0]["bytes"], rows[1]["key"]) == (job, 60 * MB, str(second))
    directories = janitor.json("usage", "--by", "file", "--job", job)["directories"]
    assert rows_of({"rows": directories}) == {
        f"{directory}/deep": 60 * MB,
        f"{directory}/small": MB,
    }
    table = janitor.run("usage", "--by", "file", "--job", job).stdout
    assert re.search(rf"1.0 MB .* {job} +{ME} +{directory}/small\n", table)
    assert re.search(rf"{second} .* \(\d+ more\)", words(janitor, "--by", "file", "--top", "2"))
    assert re.search(rf"One file of job {job} \({ME}\) takes 60.0 MB .*/deep/", words(janitor))


@pytest.mark.root
def test_with_several_volumes_the_fullest_leads(tmp_path):
    with (
        small_volume("size=10m") as other,
        pool_on("size=200m", f'ALTERNATE_JOB_SPOOL = Far =?= true ? "{other}" : undefined') as pool,
    ):
        janitor = Janitor(pool, tmp_path)
        near, directory = vanilla_job(pool)
        write(directory / "data", size=50 * MB)
        far = pool.submit(f"{HELD}+Far = true")
        cluster = far.partition(".")[0]
        log = write(other / f"{cluster}/0/cluster{cluster}.proc0.subproc0/log", size=9 * MB)
        os.chown(other / cluster, 0, 0)
        os.chown(other / cluster / "0", 0, 0)

        shown = words(janitor)

        assert shown.index(f"{other}: ") < shown.index(f"{pool.spool}: ")
        assert (f" {far} {ME}" in shown, f" {near} {ME}" in shown) == (True, False)
        assert str(log) in shown
        by_volume = rows_of(janitor.json("usage", "--by", "volume,owner", "--owner", ME))
        assert by_volume == {f"{pool.spool},{ME}": 50 * MB, f"{other},{ME}": 9 * MB}


def test_the_quarantine_is_shown_by_owner_apart_from_the_jobs(pool, janitor):
    _, directory, stale = spools.vm_job(pool)
    size = sum((directory / name).stat().st_size for name in stale)
    janitor.run("--commit")
    found = janitor.json("usage", "--by", "owner")
    assert [(each["owner"], each["bytes"]) for each in found["quarantine"]] == [(ME, size)]
    assert rows_of(found)[ME] == size
    assert f"The quarantine holds 6.1 kB from {ME}." in words(janitor)
    assert f"jobs hold owner size files {ME} 6.1 kB 4" in words(janitor, "--by", "owner")


@pytest.mark.root
def test_a_bad_night_fits_one_screen(tmp_path):
    with pool_on("size=100m") as pool:
        janitor = Janitor(pool, tmp_path)
        limits = "".join(f'limits.owners.user{n} = "1GB"\n' for n in range(9))
        janitor.configure(f'limits.owner = "10MB"\n{limits}', min_free="0%")
        spools.vm_job(pool)
        janitor.run("--commit")
        _, directory = vanilla_job(pool)
        for step in range(5):
            write(directory / f"run7-step{step}.h5", when=ago(9 - step), size=MB)
        write(directory / "a-long-name-for-the-log-of-a-job-that-has-run-away.log", size=20 * MB)
        for number in range(12):  # Directories of no job count for the account that owns them.
            path = write(pool.job_dir(f"{9000 + number}.0") / "data", size=2 * MB)
            os.chown(path.parent, 20_000 + number, 0)
        write(pool.spool / "somebodys-database", size=15 * MB)
        write(pool.volume / "backup.tar", size=35 * MB)
        past.swept(janitor.state_dir, pool.spool, 600, less_used=99 * MB)

        lines = on_a_terminal(janitor, "usage")

        print(*lines, sep="\n")
        assert sum(max(1, -(-len(line) // 80)) for line in lines) <= 40
        shown = " ".join(" ".join(lines).split())
        for part in ("will be full in", "One file", "(the rest)", "The quarantine", "checkpoints"):
            assert part in shown
        assert re.search(r"owner size .* uid 20001 .* \(\d+ more\) .* cluster, job or path", shown)
