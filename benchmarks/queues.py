"""Long queues with their spools, for the benchmarks."""

import os
import re
import subprocess
import sys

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
CONDOR_FSYNC = false
"""
VANILLA = "executable = /bin/true\ntransfer_executable = false"
OUTPUT = "output = out.$(Cluster).$(Process)"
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
    """Each job has a directory of five files that no rule takes.

    Each job's ad names an output file of its own, so that no two ads are alike.
    """
    size = min(jobs, CLUSTER_SIZE)
    for _ in range(jobs // size):
        cluster = pool.submit(f"{VANILLA}\n{OUTPUT}", size).split(".")[0]
        for proc in range(size):
            _write_five_files(pool, f"{cluster}.{proc}", 1000 + proc)
    os.sync()


def _write_five_files(pool, job, size):
    directory = pool.job_dir(job)
    for name in FIVE_FILES:
        spools.write(directory / name, b"", size=size, sparse=True)


class BusyEntryPoint:
    """Each job is a cluster of its own, and has five files. A third of the jobs are running.

    A running job is marked as the job router marks it, so the schedd starts nothing.
    """

    def __init__(self, pool, jobs):
        self._pool, self._oldest, self._newest = pool, 1, jobs
        self._submit(1)
        pool.stop()
        # Submitting takes too long, so the schedd starts with copies of the first job's records.
        path = pool.spool / "job_queue.log"
        text = path.read_text()
        first = "".join(re.findall(r"(?m)^10[1-4] 0?1\.-?\d.*\n", text))
        copy = re.sub(r"(?m)^(10[1-4] 0?)1\.", r"\1@@.", first).replace("out.1", "out.@@")
        copy = copy.replace(" ClusterId 1\n", " ClusterId @@\n")
        with path.open("a") as log:
            log.writelines(copy.replace("@@", str(cluster)) for cluster in range(2, jobs + 1))
            log.write(f"103 0.0 NextClusterNum {jobs + 1}\n")
        pool.__enter__()
        self._arrive(range(1, jobs + 1))
        os.sync()

    def go_on(self):
        """What happens between two sweeps: 2% of the jobs are replaced, and the others report."""
        count = (self._newest - self._oldest + 1) // 50
        self._oldest += count
        self._pool.tool("rm", "-constraint", f"ClusterId < {self._oldest}")
        self._edit(f"ClusterId < {self._oldest} && JobStatus == 3", Managed='"Schedd"')
        self._pool.tool("rm", "-forcex", "-constraint", "JobStatus == 3")
        self._submit(count)
        self._arrive(range(self._newest + 1, self._newest + count + 1))
        self._newest += count
        self._edit("JobStatus == 2", RemoteUserCpu=self._newest, ImageSize=self._newest)

    def _arrive(self, clusters):
        for cluster in clusters:
            _write_five_files(self._pool, f"{cluster}.0", 1000 + cluster % 1000)
        running = f"ClusterId >= {clusters[0]} && ClusterId % 3 == 0"
        self._edit(running, Managed='"External"', JobStatus=2)

    def _edit(self, constraint, **attributes):
        pairs = (str(each) for pair in attributes.items() for each in pair)
        self._pool.tool("qedit", "-constraint", constraint, *pairs)

    def _submit(self, count):
        """One condor_submit makes only one cluster."""
        script = f"""
import os, htcondor2
os.setgid({OWNER.pw_gid}), os.setuid({OWNER.pw_uid})
schedd, job = htcondor2.Schedd(), htcondor2.Submit({VANILLA + chr(10) + OUTPUT!r})
references = [None] * 10**6  # Each submission wrongly releases one.
for _ in range({count}):
    schedd.submit(job)
os._exit(0)"""
        pool = self._pool
        subprocess.run([sys.executable, "-c", script], env=pool.env, cwd=pool.work, check=True)
