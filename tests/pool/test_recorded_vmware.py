"""What janitor does with the spools that HTCondor's own VMware driver made."""

import shlex

import pytest

from tests.support import recorded, spools
from tests.support.pool import DAEMON, job_dir, make_dir
from tests.support.reports import shell

# The other attributes of a recording are those that the schedd sets for each job.
COPIED = ("SpooledOutputFiles", "TransferInput", "NumShadowStarts", "VMPARAM_VMware_VMDK_Files")


def queued(pool, name, extra=""):
    """A held job with a recording's files and attributes: its id, directory and recording."""
    recording = recorded.load(name)
    job = pool.held_vm_job(extra)
    pool.edit(job, **{key: text for key, text in recording["ad"].items() if key in COPIED})
    recorded.build(recording, directory := pool.job_dir(job))
    return job, directory, recording


@pytest.mark.parametrize("name", recorded.NAMES)
def test_a_dry_run_with_the_recorded_ad_takes_exactly_the_old_files(janitor, tmp_path, name):
    recording, spool = recorded.load(name), tmp_path / "spool"
    ad = recording["ad"]
    job = f"{ad['ClusterId']}.{ad['ProcId']}"
    make_dir(spool, DAEMON)
    recorded.build(recording, job_dir(spool, job))
    (tmp_path / "ads").write_text("".join(f"{key} = {text}\n" for key, text in ad.items()))
    janitor.config_file.write_text("")

    found = janitor.job(job, "--spool", spool, "--ads", tmp_path / "ads")

    assert sorted(found["remove"]) == recording["goes"], found["skipped"]
    assert bool(found["remarks"]) == ("SpooledOutputFiles" in ad)


@pytest.mark.parametrize("name", recorded.NAMES)
def test_a_commit_takes_exactly_the_old_files(pool, janitor, name):
    job, directory, recording = queued(pool, name)
    janitor.config_file.write_text(f'state_dir = "{janitor.state_dir}"')
    before = spools.snapshot(directory)

    janitor.run("--commit")

    assert spools.snapshot(directory) == {
        name: file for name, file in before.items() if name not in recording["goes"]
    }
    assert spools.quarantined(pool.spool) == recording["goes"]
    assert janitor.job(job)["remove"] == []


def test_the_deltas_go_after_their_generations_and_can_be_restored(pool, janitor):
    job, directory, recording = queued(pool, "three-evictions")
    deltas = [name for name in recording["goes"] if name.endswith(".vmdk")]
    for name in set(recording["goes"]) - set(deltas):  # As a sweep does while the job runs.
        (directory / name).unlink()
    before = spools.snapshot(directory)

    assert janitor.job(job, "--commit")["remove"] == deltas

    janitor.run("quarantine", "restore", job)
    assert spools.snapshot(directory) == before


def test_the_status_gives_the_mending_line_once_one_checkpoint_is_left(pool, janitor):
    job, _, _ = queued(pool, "three-evictions", "+JanitorSerie = 1")
    janitor.configure("publish.enabled = true")

    def status_after_a_sweep():
        janitor.run("--commit")
        return pool.ad(job)["JanitorStatus"]

    first = status_after_a_sweep()
    assert "loses all its work at each eviction" in first
    assert "condor_qedit" not in first
    second = status_after_a_sweep()
    line = recorded.mending_line(janitor.json("explain", job)["remarks"][:1])
    assert f"`{line}`, and then release it." in second
    assert "janitor knows no attribute" in second
    assert line in janitor.run("explain", job).stdout
    assert status_after_a_sweep() == second

    shell(pool, janitor, line)

    ad = pool.ad(job)
    assert (ad.get("SpooledOutputFiles"), ad["WhenToTransferOutput"]) == (None, "ON_EXIT")
    assert "loses all its work" not in status_after_a_sweep()


@pytest.mark.by_version
def test_the_mending_line_changes_nothing_once_the_job_has_started_again(pool, janitor):
    job, _, _ = queued(pool, "schedd-24")
    janitor.run("--commit")
    _, *arguments = shlex.split(recorded.mending_line(janitor.json("explain", job)["remarks"]))
    pool.edit(job, NumShadowStarts="3")

    with pytest.raises(RuntimeError, match="SpooledOutputFiles"):
        pool.tool("qedit", *arguments, as_owner=True)

    assert "vmware.log" in pool.ad(job)["SpooledOutputFiles"]


def test_a_job_that_janitor_must_skip_is_still_told(pool, janitor):
    job, _, _ = queued(pool, "schedd-24", "+JanitorSkip = true")
    janitor.configure("publish.enabled = true")
    janitor.run("--commit")
    assert "loses all its work" in pool.ad(job)["JanitorStatus"]
