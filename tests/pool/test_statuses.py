"""What JanitorStatus tells a job's owner."""

import time

import pytest

from tests.support import spools
from tests.support.pool import job_dir
from tests.support.spools import ago, write

ON = "publish.enabled = true"


def statuses(pool):
    return pool.tool("q", "-allusers", "-af", "JanitorStatus").splitlines()


@pytest.mark.parametrize("action", ["quarantine", "delete"])
def test_the_status_has_the_latest_removal_and_the_total_so_far(pool, janitor, action):
    janitor.configure(ON, action=action)
    _, directory, _ = spools.series_job(pool)
    janitor.run("--commit")
    janitor.run("quarantine", "purge", "--all", "--commit")
    janitor.run("--commit")
    assert ("no longer in the quarantine" in statuses(pool)[0]) == (action == "quarantine")
    write(directory / "step-5/state", "twelve bytes", ago(1))

    janitor.run("--commit")

    (status,) = statuses(pool)
    assert status.startswith(f"janitor {action}d step-3 (12 B) at ")
    assert status.endswith("So far it has removed 6 files (36 B).")
    assert ("can restore that until" in status) == (action == "quarantine")
    janitor.run("--commit")
    assert statuses(pool) == [status]


def test_every_owner_is_told_of_a_sweep_that_deletes_from_200_jobs(pool, janitor):
    janitor.configure(ON, action="delete")
    held = 'executable = /bin/true\nhold = true\n+JanitorSeries = "job$(Process)-{n}"'
    cluster = pool.submit(held, 200).partition(".")[0]
    for proc in range(200):
        for step in (1, 2, 3):
            write(
                job_dir(pool.spool, f"{cluster}.{proc}") / f"job{proc}-{step}", when=ago(9 - step)
            )

    janitor.run("--commit")
    assert "undefined" in statuses(pool)
    janitor.run("--commit")

    assert [status.split()[:3] for status in statuses(pool)] == [
        ["janitor", "deleted", f"job{proc}-1"] for proc in range(200)
    ]


@pytest.mark.parametrize(
    ("lines", "settings", "words"),
    [
        ("+JanitorSkip = true", {}, "because its owner set JanitorSkip. Set +JanitorSkip = false."),
        ("", {"constraint": "false"}, "policy.constraint. Ask your administrator."),
        ("", {"settle": "1d"}, "once the job has sent nothing for 1d"),
        ('+SUBMIT_Iwd = "/"', {}, "Submit it without -spool"),
        ('+JanitorFileList = "f"\n+JanitorKeep = 9', {}, "has no checkpoint_exit_code"),
    ],
)
def test_a_job_that_asked_is_told_why_nothing_is_freed(pool, janitor, lines, settings, words):
    janitor.configure(ON, **settings)
    spools.series_job(pool, lines)
    spools.core_job(pool, "" if "Janitor" in lines else lines)
    janitor.run("--commit")
    asked, did_not_ask = statuses(pool)
    assert (words in asked, did_not_ask) == (True, "undefined"), asked


def test_a_job_that_deletes_nothing_is_told_so(pool, janitor):
    janitor.configure(ON)
    job, directory = spools.vanilla_job(
        pool, "checkpoint_exit_code = 85\n+JanitorDropDeleted = true"
    )
    write(directory / "state", when=time.time())
    now = int(time.time())
    pool.edit(job, TransferOutStarted=now, TransferOutFinished=now, JobCurrentStartDate=now - 60)
    janitor.run("--commit")
    assert "found nothing that this job has deleted" in statuses(pool)[0]
