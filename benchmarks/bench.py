"""janitor on a busy access point, beside `condor_q` and `du`. See docs/performance.md."""

import argparse
import json
import os
import platform
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks import queuelog
from benchmarks.measure import cpu_of, cpu_seconds, family_cpu, peak_memory, status_bytes, timed
from janitor.demo import reported
from tests.support import spools
from tests.support.faults import children
from tests.support.janitor import COMMAND, Janitor
from tests.support.pool import OWNER, VM_JOB, Pool, make_dir

SETTINGS = """\
MAX_JOBS_PER_SUBMISSION = 1000000
MAX_JOBS_PER_OWNER = 1000000
SCHEDD_INTERVAL = 3600
PERIODIC_EXPR_INTERVAL = 0
SCHEDD_DEBUG = D_COMMAND
MAX_SCHEDD_LOG = 1000000000
"""
VANILLA = "executable = /bin/true\ntransfer_executable = false"
PACE = 10
DRY_RUN = [COMMAND, "--dry-run", "--json"]


def populate(pool, jobs):
    """Idle jobs in clusters of 1,000. One cluster in ten is of VM jobs, one in ten bloated."""
    template = make_dir(pool.home / "template", OWNER)
    reported.build(template)
    shared = ("vmifhaav", "isoxdfaaw", "nvram", "vmware", "1gb", "ttylinux")
    single = [
        (p.name, p.stat(), p.open("rb").read(1000).rstrip(b"\0"))
        for p in template.iterdir()
        if p.name.lower().startswith(shared)
    ]
    for index in range(jobs // 1000):
        cluster = pool.submit(VANILLA if index % 10 else VM_JOB, 1000).split(".")[0]
        for proc in range(0 if index % 10 else 1000):
            directory = pool.job_dir(f"{cluster}.{proc}")
            if proc % 10 == 0:
                reported.build(directory)
                continue
            for name, status, content in single:
                spools.write(directory / name, content, status.st_mtime, status.st_size)
    os.sync()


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

    def service(self):
        """The CPU of one sweep and one scrape, with the service's children, over the baseline's."""
        directories = sorted(self.pool.spool.glob("*/*/cluster*.subproc0"))
        # By default one job in eleven has its turn in each sweep. This interval gives that share
        # to sweeps that are PACE seconds apart.
        self.janitor.configure(settle="1m", interval=f"{3600 - 11 * PACE}s")
        with self.janitor.serve() as daemon:

            def sweep():
                before, count = family_cpu(daemon.process.pid), len(daemon.events("sweep"))
                daemon.process.send_signal(signal.SIGUSR1)
                daemon.wait_for("sweep", count + 1, result="success")
                daemon.scrape()
                return family_cpu(daemon.process.pid) - before

            def change(share, run):
                for directory in directories[run :: round(1 / share)] if share else ():
                    spools.write(directory / f"note-{run}")

            daemon.wait_for("sweep", result="success")
            sweep()
            for label, share in (("unchanged", 0), ("1% changed", 0.01)):
                pairs = []
                for run in range(self.runs):
                    began = time.monotonic()
                    change(share, run)
                    baseline = self.baseline(cpu_of)
                    time.sleep(max(0, began + PACE - time.monotonic()))
                    pairs.append((sweep(), baseline))
                report(f"CPU of the service's sweep, {label}", pairs)
            family = daemon.process.pid, *children(daemon.process.pid)
            peak = sum(status_bytes(pid, "VmHWM") for pid in family)
            print(f"peak memory of the service, as the sum of two peaks: {peak / 1e6:.0f} MB")
        for path in self.pool.spool.glob("*/*/*/note-*"):
            path.unlink()

    def paired(self, command):
        timed(command, self.env)
        pairs = [(timed(command, self.env), self.baseline()) for _ in range(self.runs)]
        return report(" ".join(command[1:]), pairs)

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

    def memory(self):
        for command in (DRY_RUN, [COMMAND, "usage"], [COMMAND, "--commit", "--json"]):
            peak = peak_memory(command, self.env)
            print(f"peak memory of {' '.join(command[1:])}: {peak / 1e6:.0f} MB")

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument(
        "--then", metavar="COMMAND", help="run this in the full pool instead, to profile"
    )
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as home:
        small = None
        if not options.then:
            with Pool(SETTINGS) as pool:
                bench = Bench(pool, Path(home), options.runs)
                bench.one_large_job()
                populate(pool, options.jobs // 10)
                print(f"{options.jobs // 10:,} jobs")
                small = bench.paired(DRY_RUN)
        with Pool(SETTINGS) as pool:
            bench = Bench(pool, Path(home), options.runs)
            populate(pool, options.jobs)
            if options.then:
                subprocess.run(options.then, shell=True, env=bench.env, check=False)
                return
            print(f"{options.jobs:,} jobs: {json.dumps(bench.janitor.json()['totals'])}")
            large = bench.paired(DRY_RUN)
            print(f"ten times the jobs: {large / small:.1f} times the time")
            bench.paired([COMMAND, "usage"])
            bench.service()
            bench.load_on_schedd("--dry-run", lambda: timed(DRY_RUN, bench.env))
            bench.load_on_schedd("baseline", bench.baseline)
            bench.commit(large)
            bench.memory()
            print(
                f"--help: {median(timed([COMMAND, '--help'], bench.env) for _ in range(9)):.3f} s"
            )
    queuelog.run(jobs=options.jobs, spools=options.jobs // 10)


if __name__ == "__main__":
    main()
