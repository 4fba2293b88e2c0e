"""Whose the scratch directories of local-universe jobs are.

Such a job runs on the access point. Its "starter" is a daemon that makes the directory dir_PID for
it, and removes that at the end. The job's owner controls what is inside, so only the starter's
own process can say which job it is.
"""

import contextlib
import os
import re
from pathlib import Path

from janitor.condor.queue import Queue
from janitor.core import Job, JobId
from janitor.core.errors import LeaveAloneError, ScheddError
from janitor.spool import fs, processes
from janitor.spool.roots import Root

DIRECTORY = "local_univ_execute"
_NAME = re.compile(r"dir_([1-9][0-9]*)")
_ARGUMENTS = re.compile(rb"\0-job-cluster\0([0-9]+)\0-job-proc\0([0-9]+)\0")


class Scratch:
    def __init__(self, root: Root, queue: Queue) -> None:
        self.names: list[str] = []  # All in DIRECTORY, or none if no starter has made one.
        self.jobs: dict[str, Job] = {}
        self.unused: set[str] = set()
        # The listing comes first. A starter that is not found after it has certainly ended.
        names = _listing(root)
        pids = {int(found[1]): name for name in names if (found := _NAME.fullmatch(name))}
        if not pids:
            return
        self.names = names
        starters = {each.pid for each in processes.named((b"condor_starter",), root.trusted)}
        ids = {pids[pid]: job for pid in pids.keys() & starters if (job := _job_of(pid))}
        with contextlib.suppress(ScheddError):  # The files then count as HTCondor's own.
            jobs = queue.jobs(set(ids.values())) if ids else {}
            self.jobs = {name: jobs[job] for name, job in ids.items() if job in jobs}
            if pids.keys() - starters and _sees_the_daemons(root, queue):
                self.unused = {pids[pid] for pid in pids.keys() - starters}


def _listing(root: Root) -> list[str]:
    try:
        with fs.Closing(root.open((DIRECTORY,), trusting=True)) as fd:
            return sorted(os.listdir(fd))
    except (OSError, LeaveAloneError):
        return []  # Counting it then says what is wrong.


def _job_of(starter: int) -> JobId | None:
    with contextlib.suppress(OSError):  # It has just ended.
        if found := _ARGUMENTS.search(Path(f"/proc/{starter}/cmdline").read_bytes()):
            return JobId(int(found[1]), int(found[2]))
    return None


def _sees_the_daemons(root: Root, queue: Queue) -> bool:
    """They can run on another host or in a container, or be hidden from this account."""
    schedds = {each.pid for each in processes.named((b"condor_schedd",), root.trusted)}
    return queue.live is not None and queue.live.running_schedd().pid in schedds
