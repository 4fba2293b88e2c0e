"""`janitor usage` and `janitor advise` name what fills a small volume, whatever it is."""

import os
import re

import pytest

from tests.support.condor_release import run
from tests.support.full_volumes import pool_on, stop_schedd
from tests.support.janitor import Janitor
from tests.support.pool import OWNER
from tests.support.reports import commands_in, first_lines, levers_of, shell
from tests.support.spools import ago, vanilla_job, write

MB = 10**6
ME = OWNER.pw_name


@pytest.mark.root
@pytest.mark.parametrize("makes", ["files", "directories"])
def test_the_job_that_has_the_inodes_is_named(tmp_path, makes):
    with pool_on("size=100m,nr_inodes=3000") as pool:
        janitor = Janitor(pool, tmp_path)
        large = [vanilla_job(pool) for _ in range(25)]
        for _, directory in large:
            write(directory / "data", bytes(MB))
        hog, directory = vanilla_job(pool)
        assert janitor.json("usage", "--owner", ME)["totals"]["directories"] == 26 * 3
        assert "inodes" not in first_lines(janitor)
        for number in range(2700):
            path = directory / f"node_log.{number}.txt"
            path.touch() if makes == "files" else path.mkdir()

        assert re.search(rf"inodes share.*\n{hog} {ME} held .* 2,703 9\d%", first_lines(janitor))
        assert re.search(rf"inodes.*\n{hog} ", first_lines(janitor, "--by", "job"))
        assert re.search(rf"\n +{hog} .* 2,703", janitor.run("advise").stdout)
        assert "2,703 inodes" in janitor.run("usage", "--owner", ME).stdout
        assert janitor.json("usage", "--sort", "files")["rows"][0]["key"] == hog
        assert janitor.json("usage")["rows"][0]["bytes"] >= MB
        assert janitor.json("usage")["filled_from_outside"] == []


@pytest.fixture(scope="module")
def shared_volume():
    settings = "PER_JOB_HISTORY_DIR = @VOLUME@/finished"
    with pool_on("size=50m,nr_inodes=5000", settings, ["finished", "backups"]) as pool:
        yield pool


@pytest.mark.root
@pytest.mark.xdist_group("shared-volume")
@pytest.mark.parametrize(
    ("folder", "count", "size", "setting"),
    [
        ("finished", 460, 100_000, "PER_JOB_HISTORY_DIR"),
        ("finished", 4700, 0, "PER_JOB_HISTORY_DIR"),
        ("backups", 2, 23 * MB, None),
    ],
)
def test_a_volume_that_is_filled_from_outside_has_its_cause_named(
    shared_volume, tmp_path, folder, count, size, setting
):
    janitor, cause = Janitor(shared_volume, tmp_path), shared_volume.volume / folder
    write(vanilla_job(shared_volume)[1] / "data", bytes(MB))
    assert "outside" not in janitor.run("advise").stdout
    files = [write(cause / f"history.{number}.0", bytes(size)) for number in range(count)]
    verb = "fill the volume" if size else "use up the inodes"
    try:
        for shown in (first_lines(janitor), janitor.run("advise").stdout):
            assert re.search(f"outside the spool {verb}.* likely cause is {cause}\\.", shown)
        found = janitor.json("advise")
        ((suspect,),) = [each["likely_causes"] for each in found["filled_from_outside"]]
        assert (found["source"], suspect["setting"]) == ("schedd", setting)
        assert suspect["allocated_bytes"] == sum(f.stat().st_blocks * 512 for f in files)
        for move in re.findall(r"^ +(find .*)", janitor.run("usage").stdout, re.MULTILINE):
            shell(shared_volume, janitor, move.replace("ELSEWHERE", str(tmp_path)))
        assert files[0].exists() == (setting is None)
    finally:
        for file in files:
            file.unlink(missing_ok=True)


@pytest.mark.root
@pytest.mark.xdist_group("shared-volume")
def test_a_deleted_file_that_is_still_open_is_named_with_its_process(shared_volume, tmp_path):
    janitor = Janitor(shared_volume, tmp_path)
    path = write(shared_volume.volume / "backups/big\x1b[2J", bytes(45 * MB))
    on_another_volume = write(tmp_path / "big", bytes(45 * MB))
    with path.open(), path.open(), on_another_volume.open():
        allocated = path.stat().st_blocks * 512
        path.unlink()
        on_another_volume.unlink()
        shown, (outside,) = (
            janitor.run("usage").stdout,
            janitor.json("usage")["filled_from_outside"],
        )

    assert re.search(r"likely cause is \S+/big.+, which was deleted but is still open\.", shown)
    assert f"ps -f -p {os.getpid()}\n" in shown
    assert "\x1b" not in shown
    (suspect,) = outside["likely_causes"]
    assert (suspect["path"], suspect["allocated_bytes"]) == (str(path), allocated)
    assert suspect["deleted_but_open_in_pid"] == os.getpid()


@pytest.mark.root
@pytest.mark.parametrize("other_file", [0, 40 * MB])
@pytest.mark.by_version
def test_a_deleted_queue_log_is_saved_before_the_schedd_is_restarted(tmp_path, other_file):
    with pool_on("size=50m") as pool:
        janitor, (job, _) = Janitor(pool, tmp_path), vanilla_job(pool)
        log = pool.spool / "job_queue.log"
        # Blocks beyond its end make the log use space, as a long history would.
        run("fallocate", "--keep-size", "-l", str(41 * MB - other_file), log)
        other = write(pool.volume / "other", bytes(other_file))
        with other.open():
            other.unlink()
            log.unlink()
            shown = janitor.run("advise").stdout

        assert "Do not stop or restart the schedd yet" in " ".join(shown.split())
        assert ("Then restart the process" in shown) == bool(other_file)
        (command,) = re.findall(r"^ +(.*condor_off .*)$", shown, re.M)
        pid = pool.schedd_pid()
        shell(pool, janitor, command.replace("ELSEWHERE", str(tmp_path)))
        pool.wait_for_schedd()
        assert pool.schedd_pid() != pid
        assert pool.ad(job)["Owner"] == ME


@pytest.mark.root
def test_there_is_not_plenty_of_room_if_the_schedd_cannot_start(tmp_path):
    with pool_on("size=30m") as pool:
        stop_schedd(pool)
        with (pool.spool / "job_queue.log").open("a") as log:
            log.write(f'103 0.0 Remark "{"x" * 1000}"\n' * 19_000)
        shown = " ".join(Janitor(pool, tmp_path).run("advise").stdout.split())
    assert "is still missing" in shown
    assert "plenty of room" not in shown


@pytest.mark.root
@pytest.mark.xdist_group("shared-volume")
def test_advise_says_so_if_it_has_found_no_cause(shared_volume, tmp_path):
    files = [write(shared_volume.volume / f"part{n}", bytes(4 * MB)) for n in range(11)]
    try:
        shown = Janitor(shared_volume, tmp_path).run("advise").stdout
    finally:
        for file in files:
            file.unlink()
    assert "likely cause" not in shown
    assert f"could not find what fills {shared_volume.volume}" in shown
    assert f"du -x -h {shared_volume.volume} " in shown


@pytest.mark.root
def test_advise_names_old_checkpoints_that_only_their_owner_can_give_up(tmp_path):
    with pool_on("size=50m") as pool:
        janitor = Janitor(pool, tmp_path)
        job, directory = vanilla_job(pool, "checkpoint_exit_code = 85")
        assert "There is plenty of room." in janitor.run("advise").stdout
        for number in range(1, 10):
            write(directory / f"epoch_{number}.pt", bytes(5 * MB), ago(20 - number))

        shown = " ".join(janitor.run("advise").stdout.split())

        assert "may be old checkpoints: 35.0 MB" in shown
        assert f'{job} 35.0 MB 9 +JanitorSeries = "epoch_{{n}}.pt"' in shown
        assert "plenty of room" not in shown
        assert "condor_hold" not in shown
        assert "If the job can restart from any one of its checkpoints, and the older" in shown
        (edit,) = commands_in(janitor.run("advise").stdout)
        assert edit in commands_in(janitor.run("usage", "--owner", ME).stdout)
        shell(pool, janitor, edit)
        assert levers_of(janitor.json("advise"))["sweep"]["bytes"] == 35 * MB


@pytest.mark.root
def test_backups_of_the_queues_log_are_named_and_moved_but_not_an_admins_own_copy(tmp_path):
    with pool_on("size=50m", "SCHEDD_BACKUP_SPOOL = true") as pool:
        janitor = Janitor(pool, tmp_path)
        for number in range(9):
            write(pool.spool / f"job_queue.bak.ap1.{1790000000 + number}", bytes(MB))
        own = [write(pool.spool / name) for name in ("job_queue.bak", "job_queue.bak.keep")]
        shown = janitor.run("advise").stdout
        assert "SCHEDD_BACKUP_SPOOL = false" in shown
        (move,) = re.findall(r"^ +(mv .*)", shown, re.MULTILINE)
        shell(pool, janitor, move.replace("ELSEWHERE", str(tmp_path)))
        assert sorted(pool.spool.glob("job_queue.bak*")) == own
