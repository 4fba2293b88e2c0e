"""Sweep without pause while real jobs start again and again, and count the holds."""

import argparse
import collections
import logging
import re
import sys
import tempfile
import time
from pathlib import Path

from janitor.service import logs
from tests.support import spools
from tests.support.faults import commit, real_queue
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, Pool

SETTINGS = "NUM_CPUS = 2\nSHADOW_WORKLIFE = {worklife}\n"
JOBS, PARTS = 6, 25
# It fails unless it was given both generations that must stay, and then queues again.
PROGRAM = f'#!/bin/sh\n[ "$(ls part*-8 part*-9 | wc -l)" = {2 * PARTS} ]\n'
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


def add_generations(directory, numbers):
    for number in numbers:
        for part in range(PARTS):
            if not (path := directory / f"part{part}-{number}").exists():
                spools.write(path, when=spools.ago(20 - number))


def run(starts, worklife):
    with (
        tempfile.TemporaryDirectory() as home,
        Pool(EXECUTE_NODE + SETTINGS.format(worklife=worklife)) as pool,
    ):
        janitor = Janitor(pool, Path(home))
        janitor.configure(action="delete")
        spools.write(pool.work / "program", PROGRAM).chmod(0o755)
        directories = [pool.job_dir(pool.submit(JOB)) for _ in range(JOBS)]
        for directory in directories:
            add_generations(directory, (8, 9))
        pool.tool("release", "-all")
        outcomes, events, deadline = collections.Counter(), "", time.monotonic() + 10 * starts
        with real_queue(janitor) as queue:
            while events.count("Job executing") < starts and time.monotonic() < deadline:
                for directory in directories:
                    add_generations(directory, (1, 2))
                done = commit(janitor, queue)
                outcomes["sweeps"] += 1
                outcomes.update(
                    str(p.skip.cause) if p.skip else "swept"
                    for p in done.plans
                    if p.skip or p.files
                )
                events = (pool.work / "events").read_text()
                if events.count("Job was held") > outcomes["released"]:
                    outcomes["released"] = events.count("Job was held")
                    pool.tool("release", "-all")
    holds = re.findall(r"Job was held.\n\s*(.*)", events)
    print(
        f"SHADOW_WORKLIFE {worklife}: {events.count('Job executing')} starts, {len(holds)} holds",
        dict(outcomes),
        *holds,
        sep="\n",
    )
    return len(holds) or events.count("Job executing") < starts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--starts", type=int, default=200, help="with new shadows, and again with reused ones"
    )
    starts = parser.parse_args().starts
    logs.configure(logging.ERROR)
    sys.exit(any([run(starts, 0), run(starts, 3600)]))


if __name__ == "__main__":
    main()
