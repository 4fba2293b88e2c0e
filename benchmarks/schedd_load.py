"""What publishing and a commit cost a schedd with a long queue."""

import argparse
import random
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.measure import cpu_seconds
from benchmarks.queues import SETTINGS
from janitor import sweep
from janitor.config import Mode
from janitor.core import logs
from janitor.core.control import Control
from janitor.sweep import publish
from tests.support import spools
from tests.support.faults import real_queue
from tests.support.janitor import Janitor
from tests.support.pool import Pool

JOB = 'executable = /bin/true\ntransfer_executable = false\n+JanitorSeries = "step-{n}"'
CLUSTER = 1000


class Load:
    def __init__(self, pool, home, jobs):
        """One job in ten has a directory, of 100 MB to 100 GB."""
        self.pool, self.janitor = pool, Janitor(pool, home)
        self.directories = []
        sizes = random.Random(0)
        for index in range(jobs // CLUSTER):
            cluster = pool.submit(JOB, CLUSTER).partition(".")[0]
            for proc in range(0 if index % 10 else CLUSTER):
                self.directories.append(directory := pool.job_dir(f"{cluster}.{proc}"))
                spools.write(directory / "step-9", size=int(10 ** sizes.uniform(8, 11)))

    def totals(self):
        self.pool.edit("1.0", Flushed="1")  # The schedd writes its log out with this edit.
        time.sleep(1)  # until it has reaped its children
        calls = (self.pool.home / "log/SchedLog").read_text().splitlines()
        calls = [line for line in calls if "Calling HandleReq" in line]
        return (
            sum("QUERY_JOB_ADS" in line for line in calls),
            sum("QMGMT_WRITE" in line for line in calls),
            (self.pool.spool / "job_queue.log").stat().st_size,
            cpu_seconds(self.pool.schedd_pid()),
        )

    def measure(self, label, work):
        """Less the edit that flushes the log."""
        before = self.totals()
        result = work()
        queries, writes, growth, cpu = (b - a for a, b in zip(before, self.totals(), strict=True))
        growth -= len("105 \n103 1.0 Flushed 1\n106 \n")
        print(
            f"{label}: {queries} queries, {writes - 1} transactions, the log grew by "
            f"{max(0, growth):,} B, {cpu:.2f} s of schedd CPU",
            flush=True,
        )
        return result

    def sweep(self, queue, mode):
        done = sweep.run(self.janitor.config, queue, Control(), mode)
        assert not done.exit_code, done.failure
        return done

    def commit(self, label):
        for directory in self.directories[::10]:
            for step in (1, 8):
                spools.write(directory / f"step-{step}", when=spools.ago(20 - step), size=10**8)
        with real_queue(self.janitor) as queue:
            done = self.measure(label, lambda: self.sweep(queue, Mode.COMMIT))
        print(f"  {len(done.swept):,} jobs swept")

    def publish_until_done(self, label):
        config = self.janitor.config
        while True:
            with real_queue(self.janitor) as queue:
                done = self.sweep(queue, Mode.DRY_RUN)
                result = self.measure(
                    label, partial(publish.publish, done, done.usage, config, queue)
                )
            print(f"  {result}")
            if not result.deferred:
                return

    def publishing(self):
        with real_queue(self.janitor) as queue:
            self.measure("a sweep, publishing off", partial(self.sweep, queue, Mode.DRY_RUN))
        self.janitor.configure("[publish]\nenabled = true")
        self.publish_until_done("publishing for the first time")
        with real_queue(self.janitor) as queue:
            self.measure("a sweep, publishing on", partial(self.sweep, queue, Mode.DRY_RUN))
        self.publish_until_done("publishing an unchanged spool")
        for directory in self.directories[::100]:
            spools.write(directory / "more", size=(directory / "step-9").stat().st_size)
        self.publish_until_done("publishing after 1% of the directories have grown")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    jobs = parser.parse_args().jobs
    logs.configure(verbose=False)
    with tempfile.TemporaryDirectory() as home, Pool(SETTINGS) as pool:
        print(pool.tool("version").splitlines()[0])
        load = Load(pool, Path(home), jobs)
        load.commit("a commit")
        load.publishing()


if __name__ == "__main__":
    main()
