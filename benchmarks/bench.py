"""janitor on a busy access point, beside `condor_q` and `du`. See docs/performance.md."""

import argparse
import contextlib
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks import growth, queuelog, queues
from benchmarks.measure import cpu_of, cpu_seconds, family_cpu, memory_now, peak_memory, timed
from tests.support import spools
from tests.support.janitor import COMMAND, Janitor
from tests.support.pool import Pool, wait_for

PACE = 10
DRY_RUN = [COMMAND, "--dry-run", "--json"]
FLOOR = [sys.executable, "-m", "benchmarks.floor"]


def report(label, pairs):
    ratios = sorted(ours / theirs for ours, theirs in pairs)
    ours, theirs = (median(seconds) for seconds in zip(*pairs, strict=True))
    print(
        f"{label}: {ours:.2f} s, baseline {theirs:.2f} s, "
        f"ratio {median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})",
        flush=True,
    )
    return ours


class Bench:
    def __init__(self, pool, home, runs):
        self.pool, self.runs = pool, runs
        self.janitor = Janitor(pool, home)
        self.janitor.configure(settle="1m")
        self.env = self.janitor.env

    def baseline(self, measure=timed):
        attributes = "ClusterId", "ProcId", "JobStatus"
        condor_q = [self.pool.release / "bin/condor_q", "-allusers", "-af", *attributes]
        return measure(condor_q, self.env) + measure(["du", "-s", self.pool.spool], self.env)

    def service(self, shares):
        """The CPU of one sweep and one scrape, with the service's children, over the baseline's."""
        directories = sorted(self.pool.spool.glob("*/*/cluster*.subproc0"))
        # By default one job in eleven has its turn in each sweep. This interval gives that share
        # to sweeps that are PACE seconds apart.
        self.janitor.configure(settle="1m", interval=f"{3600 - 11 * PACE}s")
        with self.janitor.serve() as daemon:
            peaks = []

            def sweep():
                before, count = family_cpu(daemon.process.pid), len(daemon.events("sweep"))
                daemon.process.send_signal(signal.SIGUSR1)
                wait_for_sweep(count + 1)
                daemon.scrape()
                return family_cpu(daemon.process.pid) - before

            def change(share, run):
                for directory in directories[run :: round(1 / share)] if share else ():
                    spools.write(directory / f"note-{run}")

            def has_swept(count):
                with contextlib.suppress(OSError):
                    peaks.append(memory_now(daemon.process.pid))
                time.sleep(0.1)
                return len(daemon.events("sweep")) >= count

            def wait_for_sweep(count):
                wait_for(lambda: has_swept(count), "a sweep", 600)
                assert daemon.events("sweep")[-1]["result"] == "success"

            wait_for_sweep(1)
            sweep()
            for share in shares:
                pairs = []
                for run in range(self.runs):
                    began = time.monotonic()
                    change(share, run)
                    baseline = self.baseline(cpu_of)
                    time.sleep(max(0, began + PACE - time.monotonic()))
                    pairs.append((sweep(), baseline))
                report(f"CPU of the service's sweep, {share:.0%} changed", pairs)
                print(f"peak memory of the service: {max(peaks) / 1e6:.0f} MB", flush=True)
        for path in self.pool.spool.glob("*/*/*/note-*") if any(shares) else ():
            path.unlink()

    def paired(self, command):
        """The first run fills the kernel's caches, so it is used only to measure the memory."""
        peak = peak_memory(command, self.env)
        print(f"peak memory of {' '.join(command[1:])}: {peak / 1e6:.0f} MB")
        pairs = [(timed(command, self.env), self.baseline()) for _ in range(self.runs)]
        return report(" ".join(command[1:]), pairs)

    def floor(self, work):
        command = [*FLOOR, work, self.pool.spool]
        timed(command, self.env)
        pairs = [(timed(command, self.env), self.baseline()) for _ in range(self.runs)]
        report(f"floor ({work})", pairs)

    def floor_of_service(self):
        def seconds():
            command = [*FLOOR, "unchanged", self.pool.spool]
            return float(subprocess.check_output(command, env=self.env))

        pairs = [(seconds(), self.baseline(cpu_of)) for _ in range(self.runs)]
        report("floor of the service's CPU", pairs)

    def load_on_schedd(self, label, work):
        def queries():
            log = (self.pool.home / "log/SchedLog").read_text()
            return sum(
                "Calling HandleReq" in line and "QUERY_JOB_ADS" in line for line in log.splitlines()
            )

        pid = self.pool.schedd_pid()
        before = queries(), cpu_seconds(pid)
        result = work()
        time.sleep(1)  # until the schedd has reaped its children
        count, cpu = queries() - before[0], cpu_seconds(pid) - before[1]
        print(f"{label}: {count} queries, {cpu:.2f} s of schedd CPU")
        return result

    def put_back(self, plan):
        homes = {job["id"]: job["spool"] for job in plan}
        for entry in self.pool.spool.glob("janitor-quarantine/*.*"):
            for path in (entry / "files").iterdir():
                path.rename(Path(homes[entry.name.split("-")[0]], path.name))
        shutil.rmtree(self.pool.spool / "janitor-quarantine")
        os.sync()

    def plain_renames(self, plan):
        began = time.perf_counter()
        for job in plan:
            target = f"{self.pool.spool}/janitor-quarantine/{job['id']}-plain/files"
            os.makedirs(target)
            for name in job["remove"]:
                os.rename(f"{job['spool']}/{name}", f"{target}/{name}")
        return time.perf_counter() - began

    def commit(self, dry_run):
        plan = [job for job in self.janitor.json()["jobs"] if job["remove"]]
        files = sum(len(job["remove"]) for job in plan)
        pairs = []
        for _ in range(min(self.runs, 3)):
            ours = self.load_on_schedd("--commit", lambda: timed([COMMAND, "--commit"], self.env))
            assert len(spools.quarantined(self.pool.spool)) == files
            self.put_back(plan)
            pairs.append((ours, self.plain_renames(plan)))
            self.put_back(plan)
        ours, loop = (median(times) for times in zip(*pairs, strict=True))
        print(
            f"--commit, {files:,} files: {ours:.2f} s, plain loop {loop:.2f} s; "
            f"{ours / (loop + dry_run):.2f} times the loop and the dry run together; "
            f"the dry run plus {(ours - dry_run) / loop:.2f} loops"
        )

    def one_large_job(self):
        times = []
        for steps in (4_000, 40_000):
            job, directory = spools.vanilla_job(self.pool, '+JanitorSeries = "step-{n}"')
            for step in range(steps):
                spools.write(directory / f"step-{step}")
            times.append(
                median(timed([*DRY_RUN, "--job", job], self.env) for _ in range(self.runs))
            )
            shutil.rmtree(directory)
        few, many = times
        print(f"4,000 and 40,000 files in a job: {few:.2f} s, {many:.2f} s, ratio {many / few:.1f}")


def vmware_spools(home, jobs, runs):
    with Pool(queues.SETTINGS) as pool:
        bench = Bench(pool, home, runs)
        bench.one_large_job()
        print(f"--help: {median(timed([COMMAND, '--help'], bench.env) for _ in range(9)):.3f} s")
    with Pool(queues.SETTINGS) as pool:
        bench = Bench(pool, home, runs)
        queues.with_vmware_spools(pool, jobs)
        print(f"{jobs:,} jobs, one in ten with a VMware spool")
        print(json.dumps(bench.janitor.json()["totals"]))
        dry_run = bench.paired(DRY_RUN)
        bench.floor("files")
        bench.floor("vmware")
        bench.service(shares=(0, 0.01))
        bench.load_on_schedd("--dry-run", lambda: timed(DRY_RUN, bench.env))
        bench.load_on_schedd("baseline", bench.baseline)
        bench.commit(dry_run)
        peak = peak_memory([COMMAND, "--commit"], bench.env)
        print(f"peak memory of --commit: {peak / 1e6:.0f} MB")


def a_spool_each(home, jobs, runs):
    with Pool(queues.SETTINGS) as pool:
        bench = Bench(pool, home, runs)
        queues.with_a_spool_each(pool, jobs)
        print(f"{jobs:,} jobs, each with a spool of five files")
        bench.paired(DRY_RUN)
        bench.load_on_schedd("--dry-run", lambda: timed(DRY_RUN, bench.env))
        bench.load_on_schedd("baseline", bench.baseline)
        bench.paired([COMMAND, "usage"])
        bench.load_on_schedd("usage", lambda: timed([COMMAND, "usage"], bench.env))
        bench.floor("files")
        bench.service(shares=(0,))
        bench.floor_of_service()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    for scenario in (a_spool_each, vmware_spools):
        with tempfile.TemporaryDirectory() as home:
            scenario(Path(home), options.jobs, options.runs)
    growth.run(options.jobs // 5)
    queuelog.run(jobs=options.jobs, spools=options.jobs // 10)


if __name__ == "__main__":
    main()
