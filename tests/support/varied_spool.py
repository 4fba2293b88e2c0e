"""A spool with a job for every rule, for the common job states, and for every kind of bytes."""

import os
import time

from janitor.commands.demo import training
from tests.support import spools
from tests.support.pool import DAEMON, VM_JOB, make_dir, wait_for
from tests.support.spools import CORE, ago, beside, vanilla_job, write

SLEEPER = "executable = /bin/sleep\narguments = 7200\ntransfer_executable = false\n"
ENDS_AT_ONCE = "hold = false\nleave_in_queue = true\n"
NEVER_STARTS = "hold = false\nrequirements = false\n"
RUNNING, REMOVED, COMPLETED = 2, 3, 4


def build(pool, janitor):
    """Returns each job's id by a name that describes it. The pool needs an execute node."""
    jobs = {"quarantined": spools.vm_job(pool)[0]}
    janitor.run("--commit")
    jobs |= _checkpointing_jobs(pool) | _jobs_with_rubbish(pool) | _jobs_in_other_states(pool)
    write(pool.spool / "history.20260101T000000", size=900)
    write(pool.spool / "backup.tar", size=800)
    return jobs


def _checkpointing_jobs(pool):
    vmware, directory, _ = spools.vm_job(pool)
    write(directory / "isoUNUSED.iso", when=ago(40))
    kvm = pool.submit(VM_JOB.replace('"vmware"', '"kvm"') + "hold = true")
    write(pool.job_dir(kvm) / "xen.mem.ckpt", size=70)
    undeclared, directory = vanilla_job(pool, "checkpoint_exit_code = 85")
    for step in range(1, 6):
        write(directory / f"checkpoint-{step}", when=ago(10 - step), size=100)
    in_doubt, directory, _ = spools.series_job(pool)
    write(directory / "step-9", when=ago(-10_000))
    return {
        "vmware": vmware,
        "kvm": kvm,
        "series": spools.series_job(pool, NEVER_STARTS)[0],
        "undeclared series": undeclared,
        "dated in the future": in_doubt,
        "deletes": deleting_job(pool, ""),
        "deletes and says so": deleting_job(pool, "+JanitorDropDeleted = true"),
        "opted out": spools.vm_job(pool, "+JanitorSkip = true")[0],
        "bad series": spools.series_job(pool, "+JanitorKeep = 0")[0],
    }


def deleting_job(pool, extra):
    job, directory = vanilla_job(pool, f"checkpoint_exit_code = 85\n{extra}")
    ad = training.build(directory)
    pool.edit(
        job,
        NumShadowStarts=ad.run.starts,
        JobCurrentStartDate=ad.run.started,
        TransferOutStarted=ad.run.upload_started,
        TransferOutFinished=ad.run.upload_finished,
    )
    return job


def _jobs_with_rubbish(pool):
    # Its pattern matches nothing, so the first rule that has anything to say takes nothing.
    cores, directory, _ = spools.core_job(pool, '+JanitorSeries = "absent-{n}"')
    write(directory / "reactor.core", "text\n" * 20)
    everything, directory, _ = spools.series_job(pool, "transfer_input_files = /etc/hostname")
    pool.edit(everything, EnteredCurrentStatus=int(time.time()) - 20 * 24 * spools.HOUR)
    for name, content in (("core.1", CORE), ("hostname", "input"), ("run.log", "log")):
        write(directory / name, content, ago(50))
    write(directory / "core.2", CORE, ago(40))
    write(directory / "_condor_checkpoint_MANIFEST.0001", size=30)
    write(beside(directory, ".tmp") / "half", size=60, when=ago(40))
    os.link(write(directory / "deep/result", size=700), directory / "same")
    uploading, directory, _ = spools.series_job(pool)
    write(beside(directory, ".tmp") / "half", size=50, when=time.time())
    committing, directory, _ = spools.series_job(pool)
    write(beside(directory, ".swap") / "old", size=40)
    orphan = spools.orphan_job(pool)[0]
    cluster = orphan.partition(".")[0]
    write(make_dir(pool.spool / cluster, DAEMON) / f"cluster{cluster}.ickpt.subproc0", when=ago(99))
    return {
        "cores": cores,
        "everything": everything,
        "dead transfer": spools.transfer_job(pool)[0],
        "uploading": uploading,
        "committing": committing,
        "orphan": orphan,
    }


def _jobs_in_other_states(pool):
    jobs = {
        "running": pool.submit(f'{SLEEPER}+JanitorSeries = "step-{{n}}"'),
        "running locally": pool.submit(f"{SLEEPER}universe = scheduler"),
        "completed": vanilla_job(pool, ENDS_AT_ONCE)[0],
        "removed": vanilla_job(pool, "leave_in_queue = true")[0],
    }
    pool.tool("rm", jobs["removed"])
    for job, status in zip(jobs.values(), (RUNNING, RUNNING, COMPLETED, REMOVED), strict=True):
        wait_for(lambda job=job, status=status: pool.ad(job)["JobStatus"] == status, f"job {job}")
    wait_for(lambda: "JobCurrentStartExecutingDate" in pool.ad(jobs["running"]), "the start")
    for job in jobs.values():
        for step in (1, 2, 3):
            write(pool.job_dir(job) / f"step-{step}", when=ago(9 - step), size=10)
    # The rule dead-transfers recognises this, but keeps it while the job runs.
    write(beside(pool.job_dir(jobs["running"]), ".tmp") / "half", size=80, when=ago(40))
    cluster = jobs["running"].partition(".")[0]
    write(pool.spool / cluster / f"cluster{cluster}.ickpt.subproc0", size=20)
    return jobs
