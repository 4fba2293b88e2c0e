"""The current janitor honours the notes that a release wrote about its jobs."""

import json

import pytest

from tests.compat.releases import released_janitor, releases_from
from tests.compat.uploads import upload
from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, Pool, wait_for
from tests.support.spools import CORE, ago, names, write
from tests.support.varied_spool import SLEEPER

pytestmark = pytest.mark.parametrize("version", releases_from("1.2.0"))


def note_of(pool, job):
    return pool.spool / "janitor-quarantine/notes" / job


def reasons(swept):
    return {name: each["reason"] for each in swept["generations"] for name in each["files"]}


def test_an_old_notes_memory_restored_names_and_total_outlast_a_new_commit(version, pool, janitor):
    job, directory = spools.vanilla_job(pool, '+JanitorSeries = "step-{n}"')
    # The job kept step-1 while it deleted step-2. Once that has gone, only the note shows it.
    for steps in ([2], [1, 3], [4], [5], [6]):
        upload([directory], {f"step-{step}": "data" for step in steps})
    old = released_janitor(version, pool, janitor.home)
    janitor.configure("publish.enabled = true")
    assert set(old.job(job, "--commit")["remove"]) == {"step-2", "step-3", "step-4"}
    old.run("quarantine", "restore", job, "step-4")
    old.run("quarantine", "purge", job, "--commit")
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
def test_a_file_that_an_old_release_took_is_not_taken_again_in_the_same_run(version, tmp_path):
    with Pool(EXECUTE_NODE) as pool:
        old, janitor = released_janitor(version, pool, tmp_path), Janitor(pool, tmp_path)
        janitor.configure(f"{spools.ALL_RULES}rules.core-dumps.keep = 0")
        job = pool.submit(SLEEPER)
        wait_for(lambda: "JobCurrentStartExecutingDate" in pool.ad(job), "the job to start")
        core = write(pool.job_dir(job) / "core", CORE, ago(30))
        assert old.job(job, "--commit")["remove"] == ["core"]
        assert json.loads(note_of(pool, job).read_text())["swept"] == ["core"]
        write(core, CORE, ago(30))
        assert reasons(janitor.job(job, "--commit")) == {"core": "sent-again"}
        note_of(pool, job).unlink()
        assert janitor.job(job)["remove"] == ["core"]
