"""Real jobs whose start can be paused at a chosen step."""

import contextlib
import fcntl
import re
import signal

from tests.support import spools
from tests.support.pool import EXECUTE_NODE, job_dir, wait_for

# Each start has a new shadow, which reads janitor.conf afresh.
SETTINGS = f"""{EXECUTE_NODE}
SHADOW_WORKLIFE = 0
include ifexist : @HOME@/janitor.conf
"""
# It is held unless it is given the generations that must stay.
JOB = """\
executable = /bin/sh
transfer_executable = false
arguments = "-c 'ls a-3 b-3 a-4 b-4'"
should_transfer_files = YES
request_disk = 1024
request_memory = 32
log = events.$(Cluster)
requirements = MY.MayRun
+MayRun = false
on_exit_hold = ExitCode != 0
+JanitorSeries = "*-{n}"
"""


class WaitingJob:
    """An idle job with four generations of two files each."""

    def __init__(self, pool, extra="", root=None):
        self.pool = pool
        self.input = spools.write(pool.work / "input")
        self.id = pool.submit(f"{JOB}transfer_input_files = {self.input}\n{extra}")
        self.log = pool.work / f"events.{self.id.partition('.')[0]}"
        self.directory = job_dir(root or pool.spool, self.id)
        for step in range(1, 5):
            for part in "ab":
                spools.write(self.directory / f"{part}-{step}", when=spools.ago(6 - step))

    def start(self):
        self.pool.edit(self.id, MayRun="true")
        self.pool.tool("reschedule")

    @contextlib.contextmanager
    def started_and_paused_at(self, path):
        """A lease makes the shadow wait when it opens that file."""
        with open(path) as leased:
            # The default signal for "someone is waiting" would end this process.
            fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            self.start()
            wait_for(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the shadow")
            yield

    def outcome(self):
        def ended():
            return re.findall(r"Job was held|return value \d", self.log.read_text())

        return wait_for(ended, f"the end of job {self.id}")[0]


def runs_on_after_a_hold_during_its_start(pool):
    """The shadow opens the event log before it claims the slot, so that is where it is paused."""
    program = "arguments = \"-c 'sleep 15; touch {}'\""
    finished = pool.work / "finished"
    finished.unlink(missing_ok=True)
    job = WaitingJob(pool, program.format(finished))
    with job.started_and_paused_at(job.log):
        pool.tool("hold", job.id)
    log = pool.home / "log/ShadowLog"
    wait_for(lambda: re.search(rf"\({job.id}\).*EXITING WITH STATUS", log.read_text()), "its end")
    return finished.exists()
