"""Sweep without pause while real jobs start again and again in a long queue, and count the holds.

With the watch, any hold is a failure. Without it, finding none is: the race was not provoked.
In every second tenth of the run, janitor is made to pause after each of the schedd's answers.
"""

import argparse
import collections
import contextlib
import os
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from janitor.core import logs
from janitor.quarantine.watch import Watch
from tests.support import spools
from tests.support.faults import commit, real_queue
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, Pool

SETTINGS = """\
NUM_CPUS = 4
SCHEDD_INTERVAL = 5
SCHEDD_INTERVAL_TIMESLICE = 1
MAX_JOBS_PER_SUBMISSION = 1000000
MAX_JOBS_PER_OWNER = 1000000
MAX_SHADOW_LOG = 1000000000
# A shadow serves a few starts, so that both new and reused ones meet a move.
SHADOW_WORKLIFE = 10
"""
FILLER = "executable = /bin/true\ntransfer_executable = false\nhold = true"
JOBS, PARTS = 8, 25
# It fails unless it was given both generations that must stay, and then queues again.
PROGRAM = f"""\
#!/bin/sh
[ "$(ls part*-8 part*-9 | wc -l)" = {2 * PARTS} ]
"""
JOB = """\
executable = program
should_transfer_files = YES
request_disk = 4096
request_memory = 32
log = events
hold = true
on_exit_remove = false
on_exit_hold = ExitCode != 0
+JanitorSeries = "part*-{n}"
"""
STAGES = 10  # Sweeps must take files in each.
PAUSE = 0.7  # seconds


def add_generations(directory, numbers, aside):
    """Each file appears whole, as in a commit of HTCondor's."""
    for number in numbers:
        for part in range(PARTS):
            if not (path := directory / f"part{part}-{number}").exists():
                spools.write(aside, when=spools.ago(20 - number)).rename(path)


class Stress:
    def __init__(self, pool, home, filler):
        self.pool = pool
        self.janitor = Janitor(pool, home)
        self.janitor.configure(action="delete")
        self.counts = collections.Counter()
        self.takes = collections.Counter()  # by stage of the run
        self.holds = []
        self.pausing = False
        for _ in range(filler // 5000):
            pool.submit(FILLER, 5000)
        spools.write(pool.work / "program", PROGRAM).chmod(0o755)
        self.jobs = [pool.submit(JOB) for _ in range(JOBS)]
        self.directories = [pool.job_dir(job) for job in self.jobs]

    def add(self, numbers):
        for directory in self.directories:
            add_generations(directory, numbers, self.pool.home / "aside")

    def run(self, starts):
        self.add((8, 9))
        self.pool.tool("release", *self.jobs)
        began = time.monotonic()
        os.nice(10)  # as under the systemd unit
        with real_queue(self.janitor) as queue:
            queue.recheck = self.with_pause(queue.recheck)
            while self.counts["starts"] < starts and time.monotonic() < began + 20 * starts:
                self.add((1, 2))
                stage = STAGES * self.counts["starts"] // starts
                self.pausing = stage % 2 == 1
                self.count_sweep(commit(self.janitor, queue), stage)
                self.count_events((self.pool.work / "events").read_text())
                if STAGES * self.counts["starts"] // starts > stage:
                    print(f"{time.monotonic() - began:5.0f} s  {self.summary()}", flush=True)

    def with_pause(self, ask):
        def ask_and_pause(*arguments):
            answer = ask(*arguments)
            time.sleep(PAUSE if self.pausing else 0)
            return answer

        return ask_and_pause

    def count_sweep(self, done, stage):
        self.counts["sweeps"] += 1
        self.counts["sweeps that took files"] += bool(done.amount_going.files)
        self.counts["files taken"] += done.amount_going.files
        self.counts["roll-backs"] += done.ledger.rollbacks
        details = [plan.skip.detail for plan in done.plans if plan.skip]
        self.counts["watches tripped"] += sum("opened its directory" in text for text in details)
        self.counts["failed sweeps"] += bool(done.exit_code)
        self.counts["holds that janitor named"] += sum("condor_release" in n for n in done.notices)
        self.takes[stage] += bool(done.amount_going.files)
        if done.exit_code:
            print(done.failure, *done.ledger.errors, *(p.skip for p in done.plans if p.failed))

    def count_events(self, text):
        self.holds = re.findall(r"\(([0-9.]+)\) (.*) Job was held.\n\s*(.*)", text)
        new_starts = text.count("Job executing") - self.counts["starts"]
        self.counts["starts"] += new_starts
        self.counts["starts with the pause"] += new_starts if self.pausing else 0
        self.counts["holds"] = len(self.holds)
        if len(self.holds) > text.count("Job was released") - JOBS:
            # The log can be ahead of the queue; then the next round tries again.
            with contextlib.suppress(RuntimeError):
                self.pool.tool("release", *self.jobs)

    def summary(self):
        return ", ".join(f"{count} {what}" for what, count in self.counts.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=2000)
    parser.add_argument("--filler", type=int, default=50_000, help="held jobs in the queue")
    parser.add_argument("--without-watch", action="store_true")
    parser.add_argument("--keep-logs", type=Path, metavar="DIR", help="to explain a hold from")
    options = parser.parse_args()
    logs.configure(verbose=False)
    if options.without_watch:
        Watch.require_unopened = lambda _: None
    with tempfile.TemporaryDirectory() as home, Pool(EXECUTE_NODE + SETTINGS) as pool:
        watch = "without the watch" if options.without_watch else "with the watch"
        print(pool.tool("version").splitlines()[0], watch)
        stress = Stress(pool, Path(home), options.filler)
        try:
            stress.run(options.starts)
        finally:
            if options.keep_logs:
                for kept in (pool.home / "log", pool.work, stress.janitor.state_dir):
                    shutil.copytree(kept, options.keep_logs / kept.name, dirs_exist_ok=True)
    takes = [stress.takes[stage] for stage in range(STAGES)]
    print(stress.summary(), f"Sweeps that took files, by tenth of the run: {takes}", sep="\n")
    for hold in stress.holds:
        print(*hold)
    provoked = all(takes) and stress.counts["starts"] >= options.starts
    sys.exit(not provoked or bool(stress.holds) != options.without_watch)


if __name__ == "__main__":
    main()
