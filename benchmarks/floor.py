"""The least that janitor's work can cost, as scripts that keep nothing and report nothing.

    floor.py files SPOOL      looks once at each file, and receives each job's ad
    floor.py vmware SPOOL     also runs the VMware rule on each job, but not the guard
    floor.py unchanged SPOOL  prints the CPU seconds needed to see that no job has changed

The first two use two processes, as janitor's commands do. All send janitor's own query, so run them
with HTCondor's configuration.
"""

import multiprocessing
import os
import re
import sys
import time
from functools import partial

from janitor.condor.messages import AdminExpressions
from janitor.condor.worker.schedd import NEED_THE_WHOLE_AD, Schedd
from janitor.core import VM_UNIVERSE, Job, JobId, Status
from janitor.core.job import Checkpointing
from janitor.rules.evidence import Evidence
from janitor.rules.vmware import verdicts
from janitor.spool import fs, listing

JOB_DIRECTORY = re.compile(r"cluster(\d+)\.proc(\d+)\.subproc0")


def job_directories(directory):
    """Yields the path and the id of each. It looks into every other directory."""
    with os.scandir(directory) as entries:
        for entry in entries:
            if match := JOB_DIRECTORY.fullmatch(entry.name):
                yield entry.path, JobId(int(match[1]), int(match[2]))
            elif entry.is_dir():
                yield from job_directories(entry.path)


def look_at_files(path, _job):
    with os.scandir(path) as entries:
        for entry in entries:
            entry.stat()


class Contents:
    def __init__(self, fd):
        self.fd = fd

    def read(self, name, length, offset=0):
        with fs.Closing(os.open(name, os.O_RDONLY, dir_fd=self.fd)) as fd:
            return os.pread(fd, length, offset)


def run_vmware_rule(path, job):
    ad = Job(job, Status.IDLE, universe=VM_UNIVERSE, checkpointing=Checkpointing("vmware"))
    with fs.Closing(os.open(path, os.O_RDONLY)) as fd:
        entries = listing.entries_of(fd, os.listdir(fd))
        assert verdicts.assess(Evidence(ad, entries, Contents(fd), time.time()))


def receive_ads(schedd, jobs, look_at=lambda _: None):
    def convert(ad, _is_plain):
        return JobId(ad["ClusterId"], ad["ProcId"]), look_at(ad)

    received = schedd.fetch(jobs, schedd.reader.projection, convert, NEED_THE_WHOLE_AD)
    assert len(received) == len(jobs) > 0


def read(visit, clusters):
    jobs = []
    for cluster in clusters:
        for path, job in job_directories(cluster):
            visit(path, job)
            jobs.append(job)
    receive_ads(Schedd(AdminExpressions()), jobs)


def seconds_to_see_no_change(clusters):
    """It looks at the times of each job's three directories, and takes a hash of each ad."""
    known = dict(found for cluster in clusters for found in job_directories(cluster))
    schedd = Schedd(AdminExpressions())
    began = time.process_time()
    for path in known:
        for directory in (path, f"{path}.tmp", path.rpartition("/")[0]):
            os.lstat(directory)
    receive_ads(schedd, list(known.values()), lambda ad: hash(repr(ad)))
    return time.process_time() - began


if __name__ == "__main__":
    work, spool = sys.argv[1:]
    clusters = [entry.path for entry in os.scandir(spool) if entry.name.isdigit()]
    if work == "unchanged":
        print(seconds_to_see_no_change(clusters))
    else:
        visit = {"files": look_at_files, "vmware": run_vmware_rule}[work]
        with multiprocessing.Pool(2) as processes:
            processes.map(partial(read, visit), [clusters[::2], clusters[1::2]])
