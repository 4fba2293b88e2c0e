"""Two schedds put their jobs into the same directory of ALTERNATE_JOB_SPOOL."""

import shutil

import pytest

from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, Pool, job_dir, make_dir
from tests.support.spools import names, quarantined


@pytest.fixture
def site(tmp_path):
    """The shared root, and for each schedd its janitor and a job that has been cleaned."""
    with Pool('ALTERNATE_JOB_SPOOL = "@HOME@/shared"') as first:
        root = make_dir(first.home / "shared", DAEMON)
        with Pool(f'ALTERNATE_JOB_SPOOL = "{root}"\nSCHEDD_CLUSTER_INITIAL_VALUE = 500') as second:
            schedds = []
            for pool, name in ((first, "first"), (second, "second")):
                janitor, job = Janitor(pool, make_dir(tmp_path / name, DAEMON)), pool.held_vm_job()
                spools.two_generations(job_dir(root, job))
                assert janitor.json("--commit")["totals"]["jobs"] == 1
                schedds.append((pool, janitor, job))
            yield root, *schedds


def listed(janitor):
    return [entry["job"] for entry in janitor.json("quarantine", "list")["entries"]]


def test_each_janitor_leaves_the_other_schedds_entries_alone(site):
    root, (_, one, job_of_one), (_, two, job_of_two) = site
    assert (listed(one), listed(two)) == ([job_of_one], [job_of_two])
    assert "1 entry of the schedd" in one.run("quarantine", "list").stdout
    assert "no files of job" in one.fails("quarantine", "restore", job_of_two, code=1)
    (record,) = root.glob(f"janitor-quarantine/{job_of_two}-*/held.json")
    whole = record.read_bytes()

    one.configure(retention="0s")
    one.run("--commit")
    record.write_text("damaged")
    one.run("quarantine", "purge", "--all", "--orphans", "--damaged", "--commit")
    record.write_bytes(whole)
    record.rename(record.with_name("moving.json"))
    one.run("--commit")

    assert (listed(one), len(quarantined(root))) == ([], 4)
    two.run("quarantine", "purge", "--commit")
    assert len(names(job_dir(root, job_of_two))) == 8


def test_a_schedd_that_has_lost_its_name_gets_its_entries_back_as_the_manual_says(site):
    _, (pool, janitor, job), _ = site
    own = pool.spool / "janitor-quarantine/schedd"
    (name,) = names(own)
    shutil.rmtree(own)
    assert listed(janitor) == []
    assert f"of the schedd {name}." in janitor.run("quarantine", "list").stdout
    own.mkdir()
    (own / name).touch()
    assert listed(janitor) == [job]
