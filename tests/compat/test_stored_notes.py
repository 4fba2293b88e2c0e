"""Today's janitor honours what a release wrote about jobs, in its notes and in their ads."""

import json

import pytest

from tests.compat.recordings import Release
from tests.compat.uploads import upload
from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, Pool, wait_for
from tests.support.spools import CORE, ago, names, write
from tests.support.varied_spool import SLEEPER


def note_of(pool, job):
    return pool.spool / "janitor-quarantine/notes" / job


def reasons(swept):
    return {name: each["reason"] for each in swept["generations"] for name in each["files"]}


def test_files_that_an_old_release_restored_are_not_taken_again(pool, janitor, release):
    job, directory, stale = spools.vm_job(pool)

    def commit_and_restore(old):
        old.run("--commit")
        old.run("quarantine", "restore", job)

    release.did("restored", commit_and_restore)
    assert "restored" in reasons(janitor.job(job, "--commit")).values()
    assert stale <= names(directory)


@pytest.mark.since("1.2.0")
def test_an_old_notes_memory_restored_names_and_total_outlast_a_new_commit(pool, janitor, release):
    job, directory = spools.vanilla_job(pool, '+JanitorSeries = "step-{n}"')
    # The job kept step-1 while it deleted step-2. Once that has gone, only the note shows it.
    for steps in ([2], [1, 3], [4], [5], [6]):
        upload([directory], {f"step-{step}": "data" for step in steps})
    janitor.configure("publish.enabled = true")

    def commit_restore_and_purge(old):
        assert set(old.job(job, "--commit")["remove"]) == {"step-2", "step-3", "step-4"}
        old.run("quarantine", "restore", job, "step-4")
        old.run("quarantine", "purge", job, "--commit")

    release.did("note-of-a-series", commit_restore_and_purge)
    note = json.loads(note_of(pool, job).read_text())
    assert all(note[key] for key in ("memory", "restored", "removed"))

    for step in (7, 8):
        upload([directory], {f"step-{step}": "data"})
    kept = {"step-1": "cherished", "step-4": "restored"}
    assert kept.items() <= reasons(janitor.job(job, "--commit")).items()
    assert names(directory) == {*kept, "step-7", "step-8"}
    assert "So far it has removed 5 files (20 B)." in pool.ad(job)["JanitorStatus"]
    # That commit wrote the note again.
    assert kept.items() <= reasons(janitor.job(job)).items()
    note_of(pool, job).unlink()
    assert set(janitor.job(job)["remove"]) == kept.keys()


@pytest.mark.slow
@pytest.mark.since("1.2.0")
def test_a_file_that_an_old_release_took_is_not_taken_again_in_the_same_run(version, tmp_path):
    with Pool(EXECUTE_NODE) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(f"{spools.ALL_RULES}rules.core-dumps.keep = 0")
        job = pool.submit(SLEEPER)
        wait_for(lambda: "JobCurrentStartExecutingDate" in pool.ad(job), "the job to start")
        core = write(pool.job_dir(job) / "core", CORE, ago(30))
        release = Release(version, pool, janitor)
        taken = release.did("note-of-a-running-job", lambda old: old.job(job, "--commit")["remove"])
        assert taken == json.loads(note_of(pool, job).read_text())["swept"] == ["core"]
        write(core, CORE, ago(30))
        assert reasons(janitor.job(job, "--commit")) == {"core": "sent-again"}
        note_of(pool, job).unlink()
        assert janitor.job(job)["remove"] == ["core"]


@pytest.mark.since("1.1.0")
@pytest.mark.parametrize(("action", "word"), [("quarantine", "quarantined"), ("delete", "deleted")])
def test_job_ads_get_the_same_size_and_status_as_from_each_release(
    pool, janitor, release, action, word
):
    def new_job():
        job, directory, _ = spools.series_job(pool)
        write(directory / "input", size=123_456)
        return job

    def commit(each):
        each.run("--commit")

    janitor.configure('[publish]\nenabled = true\nmin_size = "10kB"', action=action)
    first = new_job()
    release.did(f"published-{word}", commit)
    then, second = pool.ad(first), new_job()
    commit(janitor)
    # The ad is the only record of a deletion, so today's sweep must understand the old status.
    for ad in (then, pool.ad(second), pool.ad(first)):
        assert ad["JanitorSpoolBytes"] == 123_480
        assert ad["JanitorStatus"].startswith(f"janitor {word} step-1 ")
