"""Long queues with their spools, for the benchmarks."""

import os

from janitor.commands.demo import reported
from tests.support import spools
from tests.support.pool import OWNER, VM_JOB, make_dir

SETTINGS = """\
MAX_JOBS_PER_SUBMISSION = 1000000
MAX_JOBS_PER_OWNER = 1000000
SCHEDD_INTERVAL = 3600
PERIODIC_EXPR_INTERVAL = 0
SCHEDD_DEBUG = D_COMMAND
MAX_SCHEDD_LOG = 1000000000
"""
VANILLA = "executable = /bin/true\ntransfer_executable = false"
CLUSTER_SIZE = 1000
FIVE_FILES = ("condor_exec.exe", "input.tar", "state.dat", "_condor_stdout", "_condor_stderr")


def with_vmware_spools(pool, jobs):
    """One job in ten is a VM job with a spool. One in ten of those has 19 generations."""
    template = make_dir(pool.home / "template", OWNER)
    reported.build(template)
    shared = ("vmifhaav", "isoxdfaaw", "nvram", "vmware", "1gb", "ttylinux")
    single = [
        (p.name, p.stat(), p.open("rb").read(1000).rstrip(b"\0"))
        for p in template.iterdir()
        if p.name.lower().startswith(shared)
    ]
    for index in range(jobs // CLUSTER_SIZE):
        cluster = pool.submit(VANILLA if index % 10 else VM_JOB, CLUSTER_SIZE).split(".")[0]
        for proc in range(0 if index % 10 else CLUSTER_SIZE):
            directory = pool.job_dir(f"{cluster}.{proc}")
            if proc % 10 == 0:
                reported.build(directory)
                continue
            for name, status, content in single:
                spools.write(
                    directory / name, content, status.st_mtime, status.st_size, sparse=True
                )
    os.sync()


def with_a_spool_each(pool, jobs):
    """As on a compute entry point: each job has a directory of five files that no rule takes.

    Each job's ad names an output file of its own, so that no two ads are alike.
    """
    description = f"{VANILLA}\noutput = out.$(Cluster).$(Process)"
    for _ in range(jobs // CLUSTER_SIZE):
        cluster = pool.submit(description, CLUSTER_SIZE).split(".")[0]
        for proc in range(CLUSTER_SIZE):
            directory = pool.job_dir(f"{cluster}.{proc}")
            for name in FIVE_FILES:
                spools.write(directory / name, b"", size=1000 + proc, sparse=True)
    os.sync()
