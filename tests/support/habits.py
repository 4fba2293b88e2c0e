"""Jobs with habits on a real execute node, and sweeps that are checked against their logs."""

import json
import os
import time
from pathlib import Path
from typing import NamedTuple

from tests.support import habit_job, spools
from tests.support.pool import EXECUTE_NODE, OWNER, PYTHON, make_dir, wait_for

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


class SteppingJob:
    """It logs its steps. It waits before each step in `pauses`, and before it ends."""

    def __init__(self, pool, name, steps):
        self.pool, self.name, self.end = pool, name, steps + 1
        self.log = spools.write(pool.work / name, "")
        # A job that waits reads from this pipe. Polling in many jobs would take much of the CPU.
        self.bell = Path(f"{self.log}.bell")
        os.mkfifo(self.bell)
        os.chown(self.bell, OWNER.pw_uid, OWNER.pw_gid)
        self.taken, self.skips = set(), set()

    def submit(self, lines, flags=()):
        description = (
            "checkpoint_exit_code = 85\nshould_transfer_files = YES\n"
            f"request_memory = 16\nrequest_disk = 1024\n{lines}\nqueue\n"
        )
        answer = self.pool.tool("submit", "-terse", *flags, "-", as_owner=True, input=description)
        self.id = answer.split()[0]

    def events(self, kind):
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [event[kind] for event in lines if kind in event]

    def go(self, step):
        spools.write(Path(f"{self.log}.go{step}"))
        with self.bell.open("r+b", buffering=0) as bell:
            bell.write(b"\n")

    @property
    def still_waits(self):
        """Whether the process that last said that it waits is alive."""
        return Path(f"/proc/{self.events('pid')[-1]}/cwd").is_dir()


class HabitJob(SteppingJob):
    """It runs habit_job.py."""

    def __init__(self, pool, name, habit, steps, lines="", pauses=(), flags=(), pace=1):
        super().__init__(pool, name, steps)
        self.habit = habit
        program = pool.work / "habit_job.py"
        if not program.exists():
            text = f"#!{PYTHON} -IS\n{Path(habit_job.__file__).read_text()}"
            spools.write(program, text).chmod(0o755)
        arguments = " ".join(map(str, [habit, steps, pace, self.log, *pauses, self.end]))
        listed = "transfer_checkpoint_files = out/\n" if habit == "directories" else ""
        self.submit(f"executable = {program}\narguments = {arguments}\n{listed}{lines}", flags)

    @property
    def result(self):
        return json.loads(Path(f"{self.log}.result").read_text())


# A step lasts over a second because an ad's dates are whole seconds.
STEPPER = """\
#!/bin/sh
done=$({count})
step=$((${{done:-0}} + 1))
case " {pauses} " in *" $step "*)
    echo "{{\\"waiting\\": $step, \\"pid\\": $$}}" >> {log}
    until [ -e {log}.go$step ]; do read _; done <> {log}.bell
esac
if [ $step = {end} ]; then
    {ending}
    exit 0
fi
sleep 1.2
{work}
echo "{{\\"step\\": $step}}" >> {log}
exit 85
"""


class Script(NamedTuple):
    """Pieces of shell that make a job."""

    count: str  # prints how many steps are done
    work: str  # takes the step $step
    ending: str = ":"
    wrapper: str = "python train.py"  # the executable, in which these words run the other pieces


class ScriptJob(SteppingJob):
    """It runs a Script, and brings its results to a directory of its own."""

    def __init__(self, pool, name, script, steps, lines="", pauses=()):
        super().__init__(pool, name, steps)
        self.home = make_dir(pool.work / f"{name}.home", OWNER)
        pauses = " ".join(map(str, [*pauses, self.end]))
        text = STEPPER.format(**script._asdict(), pauses=pauses, log=self.log, end=self.end)
        stepper = spools.write(pool.work / f"{name}.step", text)
        wrapper = script.wrapper.replace("python train.py", f"sh {stepper}")
        program = spools.write(pool.work / f"{name}.sh", f"#!/bin/sh\n{wrapper}")
        program.chmod(0o755)
        self.submit(f"executable = {program}\ninitialdir = {self.home}\n{lines}")

    @property
    def result(self):
        """Every file that came home."""
        files = (path for path in self.home.rglob("*") if path.is_file())
        return {str(path.relative_to(self.home)): path.read_text() for path in files}


def uploads_are_dated(pool, ids):
    """Whether the schedd has heard of the latest upload of each job. The jobs must be pausing.

    A shadow takes up to 5 s to tell it. One that has reconnected never does.
    """
    for ad in json.loads(pool.tool("q", "-json", *ids) or "[]"):
        directory = pool.job_dir(f"{ad['ClusterId']}.{ad['ProcId']}")
        if spools.names(spools.beside(directory, ".tmp")):
            return False
        newest = max(path.stat().st_mtime for path in directory.iterdir())
        # The shadow's clock lags by a few milliseconds, so it can give the second before. That is
        # accepted only when a later date has had ample time to arrive.
        earliest = int(newest - 0.1 if time.time() - newest > 15 else newest)
        dated = ad.get("TransferOutFinished", 0) >= max(earliest, ad.get("TransferOutStarted", 0))
        reconnected = ad.get("ShadowBday", 0) > ad["JobCurrentStartDate"]
        if not (dated or reconnected):
            return False
    return True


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
            assert time.monotonic() < deadline, f"gave up waiting for {what}\n{self._state()}"
            self.sweep()
            time.sleep(1)

    def _state(self):
        """The pool's logs are deleted when the test ends, so a failure has to quote them."""
        pool = next(iter(self.jobs.values())).pool
        queue = pool.tool("q", "-allusers", "-af:j", "JobStatus", "NumShadowStarts", "HoldReason")
        logs = sorted(pool.home.glob("log/*Log*"))
        return queue + "".join(f"\n{p.name}\n{p.read_text(errors='replace')[-3000:]}" for p in logs)

    def until_waiting(self, jobs, step):
        self.until(lambda: all(step in job.events("waiting") for job in jobs), f"step {step}")

    def until_quiet(self):
        """Until a sweep has found no job in the middle of something."""
        busy = {"transferring", "commit-pending", "starting", "vacating", "changed", "rolled-back"}
        self.until(lambda: not self.sweep() & busy, "a quiet moment")

    def until_paused(self, pool, jobs, step):
        """Until a sweep has seen all that the jobs sent before this step."""
        self.until_waiting(jobs, step)
        self.until(lambda: uploads_are_dated(pool, [job.id for job in jobs]), "the ads")
        self.until_quiet()

    def two_steps_unswept(self, pool, jobs, step):
        """The jobs wait before `step`, and two steps later. No sweep runs in between.

        If an upload interrupts a move, the files go back with new ctimes. A series then keeps them
        until a later upload.
        """
        self.until_paused(pool, jobs, step)
        for job in jobs:
            job.go(step)
        wait_for(lambda: all(step + 2 in job.events("waiting") for job in jobs), "two steps")

    def hold(self, pool, jobs):
        ids = [job.id for job in jobs]
        pool.tool("hold", *ids)
        self.until(lambda: not any(job.still_waits for job in jobs), "the runs to end")
        shadows = ("q", *ids, "-af", "ShadowBday")
        self.until(lambda: set(pool.tool(*shadows).split()) == {"undefined"}, "the shadows to end")
        self.until_quiet()

    def release(self, pool, jobs, step):
        for job in jobs:
            job.go(step)
        pool.tool("release", *(job.id for job in jobs))

    def evict(self, pool, jobs, step):
        """They are swept while they run, and while they are held."""
        self.until_paused(pool, jobs, step)
        self.hold(pool, jobs)
        self.release(pool, jobs, step)

    def finish(self, pool):
        jobs = self.jobs.values()
        (end,) = {job.end for job in jobs}
        self.until_paused(pool, jobs, end)
        for job in jobs:
            job.go(end)
        unfinished = ("q", "-allusers", "-constraint", "JobStatus != 4", "-af", "ClusterId")
        self.until(lambda: not pool.tool(*unfinished), "the jobs to end")
