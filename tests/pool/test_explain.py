"""`janitor explain`."""

import os

import pytest

from tests.support import spools
from tests.support.janitor import REPOSITORY
from tests.support.spools import OLD, vanilla_job, vm_job, write


def test_explain_gives_verdicts_restart_bytes_and_the_quarantine(pool, janitor):
    job, _ = spools.reported_job(pool)
    found = janitor.json("explain", job)
    assert (found["restart_bytes"], found["restart_bytes_after_sweep"]) == (
        10_987_052_615,
        928_764_203,
    )
    assert "no event log" in found["runs_problem"]
    janitor.run("--commit")
    after = janitor.json("explain", job)
    assert found["starts_from_scratch"] == after["starts_from_scratch"] == 19
    assert after["quarantine"][0]["files"] == 108
    assert "not in the queue" in janitor.fails("explain", "4242.0", code=1)


def test_explain_says_how_to_stop_a_job_from_being_skipped(pool, janitor):
    job, _, _ = vm_job(pool, "+JanitorSkip = true")
    shown = janitor.run("explain", job).stdout
    assert "set +JanitorSkip = false" in shown
    assert OLD in shown


def test_explain_points_out_every_misspelt_attribute(pool, janitor):
    job, directory = vanilla_job(pool, '+JanitorSeries = "ckpt-{n}"\n+JanitorRetainCount = 3')
    write(directory / "step-1")
    assert "janitor knows no attribute JanitorRetainCount" in janitor.run("explain", job).stdout
    assert len(janitor.json("explain", job)["remarks"]) == 2


EVENTS = """\
000 ({id}) 2020-01-01 09:00:00 Job submitted from host: <127.0.0.1:1>
...
001 ({id}) 2020-01-01 10:00:00 Job executing on host: <127.0.0.1:1?alias=first>
...
010 ({id}) 2020-01-01 10:10:00 Job was suspended.
\tNumber of processes actually suspended: 1
...
011 ({id}) 2020-01-01 10:15:00 Job was unsuspended.
...
001 (9999.000.000) 2020-01-01 10:30:00 Job executing on host: <127.0.0.1:1?alias=other>
...
001 ({id}) 2020-01-01 12:00:00 Job executing on host: <127.0.0.2:1>
...
012 ({id}) 2020-01-01 12:30:00 Job was held.
\tout of \x1b[31mmemory
\tCode 34 Subcode 0
...
"""


@pytest.fixture
def logged(pool):
    job, _, _ = vm_job(pool, "log = explain.log")
    log = pool.work / "explain.log"
    yield job, write(log, EVENTS.format(id=f"{int(job.split('.')[0]):03}.000.000"))
    log.unlink(missing_ok=True)


def test_explain_lists_a_jobs_runs_and_marks_one_with_no_end_as_lost(janitor, logged):
    runs = janitor.json("explain", logged[0])["runs"]
    assert [
        (r["host"], r["seconds"], r["suspensions"], r["suspended_seconds"], r["ending"])
        for r in runs
    ] == [
        ("first", 7200, 1, 300, "lost"),
        ("127.0.0.2", 1800, 0, 0, "held"),
    ]
    shown = janitor.run("explain", logged[0]).stdout
    assert "1 run ended without an eviction" in shown
    assert "\x1b" not in shown


def test_explain_reports_an_unreadable_event_and_a_run_of_unknown_length(janitor, logged):
    job, log = logged
    text = (REPOSITORY / "tests/data/inputs/neighbour-unreadable.log").read_text()
    text = text.replace("(002.", "(9999.")
    text += "001 (001.000.000) 2026-03-02 11:00:00 Job executing on host: <192.0.2.7:9618>\n...\n"
    write(log, text.replace("(001.", f"({int(job.split('.')[0]):03}."))
    found = janitor.json("explain", job)
    (remark,) = found["event_log_remarks"]
    assert [run["seconds"] for run in found["runs"]] == [600, None]
    shown = " ".join(janitor.run("explain", job).stdout.split())
    assert remark in shown
    assert "unknown - lost" in shown


@pytest.mark.parametrize(
    "damage", ["missing", "garbage", "fifo", pytest.param("root's", marks=pytest.mark.root)]
)
def test_explain_omits_only_the_runs_if_the_event_log_is_bad_or_the_owner_cannot_read_it(
    janitor, logged, damage
):
    job, log = logged
    if damage == "garbage":
        log.write_bytes(bytes(range(256)) * 9)
    elif damage == "root's":
        os.chown(log, 0, 0)
        log.chmod(0o660)
    else:
        log.unlink()
    if damage == "fifo":
        os.mkfifo(log)
    found = janitor.json("explain", job)
    assert (found["runs"], len(found["generations"])) == ([], 2)
    assert str(log) in found["runs_problem"]
