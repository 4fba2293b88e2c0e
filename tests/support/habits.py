"""Jobs with habits on a real execute node, and sweeps that are checked against their logs."""

import json
import time
from pathlib import Path

from tests.support import habit_job, spools
from tests.support.pool import EXECUTE_NODE, PYTHON

# As at a real site, the schedd hears only what a shadow sends of its own accord.
SETTINGS = f"""{EXECUTE_NODE}
NUM_CPUS = 64
ENABLE_URL_TRANSFERS = false
SHADOW_QUEUE_UPDATE_INTERVAL = 900
STARTER_UPDATE_INTERVAL = 300
POLLING_INTERVAL = 5
UPDATE_INTERVAL = 30
MAX_SHADOW_LOG = 0
"""
DROP = "+JanitorDropDeleted = true"


def declared(habit):
    return f'+JanitorSeries = "{habit_job.HABITS[habit]}"'


class HabitJob:
    """It waits before each step in `pauses`, and before it ends."""

    def __init__(self, pool, name, habit, steps, lines="", pauses=(), flags=(), pace=1):
        self.pool, self.name, self.habit, self.end = pool, name, habit, steps + 1
        self.log = spools.write(pool.work / name, "")
        self.taken, self.skips = set(), set()
        program = pool.work / "habit_job.py"
        if not program.exists():
            text = f"#!{PYTHON} -IS\n{Path(habit_job.__file__).read_text()}"
            spools.write(program, text).chmod(0o755)
        arguments = " ".join(map(str, [habit, steps, pace, self.log, *pauses, self.end]))
        description = (
            f"executable = {program}\narguments = {arguments}\ncheckpoint_exit_code = 85\n"
            "should_transfer_files = YES\nrequest_memory = 16\nrequest_disk = 1024\n"
            + ("transfer_checkpoint_files = out/\n" if habit == "directories" else "")
            + f"{lines}\nqueue\n"
        )
        answer = pool.tool("submit", "-terse", *flags, "-", as_owner=True, input=description)
        self.id = answer.split()[0]

    def events(self, kind):
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [event[kind] for event in lines if kind in event]

    def go(self, step):
        spools.write(Path(f"{self.log}.go{step}"))

    @property
    def result(self):
        return json.loads(Path(f"{self.log}.result").read_text())


class Sweeper:
    """After each sweep, `law` sees each job with the names that went from it."""

    def __init__(self, janitor, jobs, law):
        self.janitor, self.jobs, self.law = janitor, {job.id: job for job in jobs}, law

    def sweep(self):
        """Why each job was left alone."""
        done = self.janitor.json("--commit")
        for report in done["jobs"]:
            job = self.jobs[report["id"]]
            self.law(job, set(report["remove"]))
            job.taken.update(report["remove"])
            job.skips.add(report["skipped"])
        return {report["skipped"] for report in done["jobs"]}

    def until(self, condition, what):
        deadline = time.monotonic() + 400
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            self.sweep()
            time.sleep(1)

    def until_waiting(self, jobs, step):
        self.until(lambda: all(step in job.events("waiting") for job in jobs), f"step {step}")

    def until_quiet(self):
        """Until a sweep has found no job in the middle of something."""
        busy = {"transferring", "commit-pending", "starting", "vacating", "changed", "rolled-back"}
        self.until(lambda: not self.sweep() & busy, "a quiet moment")

    def evict(self, pool, jobs, step):
        """They are swept while they run, and while they are held."""
        self.until_waiting(jobs, step)
        self.until_quiet()
        pool.tool("hold", *(job.id for job in jobs))
        self.until_quiet()
        for job in jobs:
            job.go(step)
        pool.tool("release", *(job.id for job in jobs))

    def finish(self, pool):
        jobs = self.jobs.values()
        self.until(lambda: all(job.end in job.events("waiting") for job in jobs), "the last step")
        time.sleep(6)  # A shadow takes up to 5 s to tell the schedd of an upload.
        self.until_quiet()
        for job in jobs:
            job.go(job.end)
        unfinished = ("q", "-allusers", "-constraint", "JobStatus != 4", "-af", "ClusterId")
        self.until(lambda: not pool.tool(*unfinished), "the jobs to end")
