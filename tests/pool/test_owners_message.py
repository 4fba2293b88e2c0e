"""What `usage --owner` and `explain` tell an owner, and that following it loses nothing."""

import re

from tests.support import spools
from tests.support.pool import OWNER, make_dir, wait_for
from tests.support.reports import commands_in, shell
from tests.support.spools import vanilla_job, write

MB = 10**6
MESSAGE = "usage", "--owner", OWNER.pw_name


def words(janitor, *command):
    return " ".join(janitor.run(*command).stdout.split())


def spooled_jobs(pool, name, lines, status, count=1):
    """Real jobs, sent with -spool. Each writes answer.N and plots/1, and exits with 1."""
    home = make_dir(pool.work / name, OWNER)
    script = "#!/bin/sh\nseq 9999 > answer.$1; mkdir plots; echo plot > plots/1; exit 1\n"
    write(home / "job.sh", script).chmod(0o755)
    text = (
        f"universe = scheduler\nexecutable = {home}/job.sh\narguments = $(ProcId)\n"
        f"initialdir = {home}\n{lines}\nqueue {count}\n"
    )
    cluster = pool.tool("submit", "-spool", "-terse", "-", as_owner=True, input=text).split(".")[0]
    ended = f"ClusterId == {cluster} && JobStatus == {status} && ExitCode == 1"

    def have_ended():
        return len(pool.tool("q", "-allusers", "-constraint", ended, "-af", "ProcId").split())

    wait_for(lambda: have_ended() == count, "the jobs to end")
    return [f"{cluster}.{proc}" for proc in range(count)], home


def test_the_directory_or_file_that_holds_most_of_a_job_is_named(pool, janitor):
    job, directory = vanilla_job(pool)
    for number in range(300):
        write(directory / f"attempt-notes/node{number}.txt", size=40_000)
    for number in range(60):
        write(directory / f"node{number}.sub", size=2000)
    write(directory / "deep/er/\x1b[1mmodel", size=MB)
    write(directory / "sparse", size=900 * MB, sparse=True)
    larger, elsewhere = vanilla_job(pool)
    write(elsewhere / "other", size=20 * MB)

    explained, (first, item) = janitor.json("explain", job), janitor.json(*MESSAGE)["note"]

    assert (first["key"], item["key"]) == (larger, job)
    for found in (explained, item):
        bulk, file = found["largest_directories"][0], found["largest_files"][0]
        assert (bulk["path"], bulk["files"]) == (f"{directory}/attempt-notes", 300)
        assert (file["path"], file["bytes"]) == (f"{directory}/deep/er/\x1b[1mmodel", MB)
    table = "12.0 MB 300 attempt-notes/ 1.0 MB 1 deep/er/\\x1b[1mmodel kind"
    assert table in words(janitor, "explain", job)
    told = words(janitor, *MESSAGE)
    assert f"Job {job}, held: 13.1 MB Largest: attempt-notes/ (12.0 MB in 300 files), deep" in told
    assert "sparse" not in told


def test_an_owner_is_told_what_the_quarantine_has_even_with_no_job_left(pool, janitor):
    job, directory, _ = spools.series_job(pool, steps=3)
    for step in (1, 2, 3):
        write(directory / f"step-{step}/state", when=spools.ago(5 - step), size=3 * MB)
    other, _ = vanilla_job(pool)
    janitor.run("--commit")

    found = janitor.json(*MESSAGE)

    assert (found["owners_quarantine"]["jobs"], found["owners_quarantine"]["bytes"]) == (
        [job],
        3 * MB + 6,
    )
    assert found["totals"]["bytes"] == 6 * MB + 12
    for flags in (["--job", other], ["--constraint", "JanitorSeries is undefined"]):
        assert janitor.json(*MESSAGE, *flags)["owners_quarantine"]["entries"] == 0
    assert janitor.json("usage", "--owner", "nobody")["owners_quarantine"]["entries"] == 0
    pool.clear()
    wait_for(lambda: not directory.exists(), "HTCondor to remove the directory")
    assert f"has 3.0 MB of your files, which it removed from 1 job ({job})" in words(
        janitor, *MESSAGE
    )


def test_the_owner_of_a_job_that_was_held_when_it_ended_can_get_its_output(pool, janitor):
    (job,), home = spooled_jobs(pool, "held", "on_exit_hold = ExitCode =!= 0", status=5)
    pool.edit(job, SpooledOutputFiles='"answer.0"')  # As a shadow does in other universes.

    (item,) = janitor.json(*MESSAGE)["note"]

    copy, fetch, _, _ = item["steps"]
    assert "subdirectories (plots)" in fetch["purpose"]
    for step in (copy, fetch):
        shell(pool, janitor, step["command"], user=OWNER.pw_uid, cwd=home)
    assert (home / "answer.0").read_text().endswith("9999\n")
    assert (home / pool.job_dir(job).name / "plots/1").read_text() == "plot\n"
    assert pool.ad(job)["JobStatus"] == 5
    explained = words(janitor, "explain", job)
    assert "Its output is in the spool" in explained
    assert "restarts" not in explained


def test_no_fetch_is_suggested_for_a_held_job_if_it_could_fail(pool, janitor):
    """A fetch that fails deletes the owner's own file of the same name."""
    (evicted,), _ = spooled_jobs(pool, "evicted", "on_exit_hold = true", status=5)
    write(pool.job_dir(evicted) / "_condor_stdout")
    not_spooled, directory = vanilla_job(pool)
    write(directory / "answer.0")
    for job in (evicted, not_spooled):
        pool.edit(job, SpooledOutputFiles='"answer.0"', HoldReasonCode=3)
    (by_hand,), _ = spooled_jobs(pool, "by-hand", "on_exit_hold = true", status=5)
    pool.edit(by_hand, SpooledOutputFiles='"answer.0"', HoldReasonCode=1)
    (sent_nothing,), _ = spooled_jobs(pool, "sent-nothing", "on_exit_hold = true", status=5)
    (missing,), _ = spooled_jobs(pool, "missing", "on_exit_hold = true", status=5)
    pool.edit(missing, SpooledOutputFiles='"answer.0,gone"')

    told = janitor.run(*MESSAGE).stdout

    to_copy = {str(pool.job_dir(job)) for job in (evicted, by_hand, sent_nothing, missing)}
    assert set(re.findall(r"cp -a (\S+)", told)) == to_copy
    assert "transfer_data" not in told


def test_fetched_jobs_are_freed_and_only_the_others_are_fetched(pool, janitor):
    keep = "leave_in_queue = JobStatus == 4"
    (*fetched, waiting), home = spooled_jobs(pool, "fetched", keep, status=4, count=3)
    for job in fetched:
        pool.tool("transfer_data", job, as_owner=True)
    wait_for(lambda: all("StageOutFinish" in pool.ad(job) for job in fetched), "the fetches")
    write(home / "answer.0", "edited since")
    assert "have not been fetched" in words(janitor, "explain", waiting)
    for told in (
        words(janitor, "explain", fetched[0]),
        words(janitor, *MESSAGE, "--job", fetched[0]),
    ):
        assert "results have been fetched" in told
        assert not re.search("fetch them|restarts|transfer_data", told)

    fetch, free = commands_in(janitor.run(*MESSAGE).stdout)

    shell(pool, janitor, free, user=OWNER.pw_uid)
    # They leave when the schedd next evaluates its policies, which can take a minute.
    assert not any(pool.ad(job).get("LeaveJobInQueue") for job in fetched)
    shell(pool, janitor, fetch, user=OWNER.pw_uid)
    assert (home / "answer.0").read_text() == "edited since"
    assert (home / "answer.2").read_text().endswith("9999\n")
    assert pool.ad(waiting)["LeaveJobInQueue"]
