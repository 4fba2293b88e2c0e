"""janitor on a busy access point, beside `condor_q` and `du`. See docs/performance.md."""

import argparse
import contextlib
import os
import platform
import shutil
import signal
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks import growth, queuelog, queues
from benchmarks.measure import cpu_of, cpu_seconds, family_cpu, memory_now, peak_memory, timed
from tests.compat.recorder import ReleasedJanitor
from tests.support import spools
from tests.support.janitor import COMMAND, Janitor
from tests.support.pool import Pool, wait_for

PACE = 10  # The seconds from one of the service's sweeps to the next.
DRY_RUN = "--dry-run", "--json"
REPORTS = ("usage",), ("advise",), DRY_RUN


def report(label, pairs, remark=""):
    ratios = sorted(ours / theirs for ours, theirs in pairs)
    ours, theirs = (median(seconds) for seconds in zip(*pairs, strict=True))
    print(
        f"  {label}: {ours:.2f} s, baseline {theirs:.2f} s, "
        f"ratio {median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}){remark}",
        flush=True,
    )
    return ours


class Bench:
    """It measures today's code, or with `commit` an earlier release."""

    def __init__(self, pool, home, runs, commit=None):
        self.pool, self.runs, self.label = pool, runs, commit or "now"
        home = Path(tempfile.mkdtemp(dir=home))
        self.janitor = ReleasedJanitor(pool, home, commit) if commit else Janitor(pool, home)
        self.janitor.configure(settle="1m")
        self.env = self.janitor.env

    def time(self, *arguments):
        return timed([*self.janitor.command, *arguments], self.env)

    def baseline(self, measure=timed):
        attributes = "ClusterId", "ProcId", "JobStatus"
        condor_q = [self.pool.release / "bin/condor_q", "-allusers", "-af", *attributes]
        return measure(condor_q, self.env) + measure(["du", "-s", self.pool.spool], self.env)

    def command(self, arguments, situation="no service"):
        """The first run fills the kernel's caches, so it is used only to measure the memory."""
        command = [*self.janitor.command, *arguments]
        peak, of_schedd = self.load_on_schedd(lambda: peak_memory(command, self.env))
        pairs = [(self.time(*arguments), self.baseline()) for _ in range(self.runs)]
        remark = f", {peak / 1e6:.0f} MB, schedd {of_schedd:.2f} s"
        return report(f"{self.label}, {situation}, {arguments[0]}", pairs, remark)

    def load_on_schedd(self, work):
        """Gives the work's result, and the CPU that the schedd used meanwhile."""
        pid = self.pool.schedd_pid()
        before, result = cpu_seconds(pid), work()
        time.sleep(0.5)  # until the schedd has reaped its children
        return result, cpu_seconds(pid) - before

    def service(self, commands, change=lambda: None):
        """Measures sweeps with a `change` before each, and then the commands after one more."""
        # By default one job in eleven has its turn in each sweep. This interval gives that share
        # to sweeps that are PACE seconds apart. Once in eleven sweeps, every ad is read again.
        self.janitor.configure(settle="1m", interval=f"{3600 - 11 * PACE}s")
        with self.janitor.serve(new_process=True) as daemon:
            service = Service(daemon)
            service.wait_for_sweep(1)
            service.sweep()
            pairs, of_schedd = [], []
            for _ in range(self.runs):
                began = time.monotonic()
                change()
                baseline = self.baseline(cpu_of)
                time.sleep(max(0.5, began + PACE - time.monotonic()))
                ours, schedds = self.load_on_schedd(service.sweep)
                pairs.append((ours, baseline))
                of_schedd.append(schedds)
            remark = f", {service.peak / 1e6:.0f} MB, schedd {median(of_schedd):.2f} s"
            report(f"{self.label}, CPU of the service's sweep", pairs, remark)
            change()
            for arguments in commands:
                self.command(arguments, "with the service")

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

    def commit(self):
        plan = [job for job in self.janitor.json()["jobs"] if job["remove"]]
        files = sum(len(job["remove"]) for job in plan)
        pairs = []
        for _ in range(min(self.runs, 3)):
            ours, of_schedd = self.load_on_schedd(lambda: self.time("--commit"))
            assert len(spools.quarantined(self.pool.spool)) == files
            self.put_back(plan)
            pairs.append((ours, self.plain_renames(plan)))
            self.put_back(plan)
        ours, loop = (median(times) for times in zip(*pairs, strict=True))
        print(
            f"  --commit, {files:,} files: {ours:.2f} s, schedd {of_schedd:.2f} s, "
            f"plain loop {loop:.2f} s, {peak_memory([COMMAND, '--commit'], self.env) / 1e6:.0f} MB"
        )

    def one_large_job(self):
        times = []
        for steps in (4_000, 40_000):
            job, directory = spools.vanilla_job(self.pool, '+JanitorSeries = "step-{n}"')
            for step in range(steps):
                spools.write(directory / f"step-{step}")
            times.append(median(self.time(*DRY_RUN, "--job", job) for _ in range(self.runs)))
            shutil.rmtree(directory)
        few, many = times
        print(f"4,000 and 40,000 files in a job: {few:.2f} s, {many:.2f} s, ratio {many / few:.1f}")


class Service:
    def __init__(self, daemon):
        self._daemon, self._pid, self.peak = daemon, daemon.process.pid, 0

    def sweep(self):
        """The CPU of one sweep and one scrape, with that of the service's children."""
        before, count = family_cpu(self._pid), len(self._daemon.events("sweep"))
        self._daemon.process.send_signal(signal.SIGUSR1)
        self.wait_for_sweep(count + 1)
        self._daemon.scrape()
        return family_cpu(self._pid) - before

    def wait_for_sweep(self, count):
        """Also waits for the work that follows the sweep's line in the log."""
        wait_for(lambda: len(self._daemon.events("sweep")) >= count or self._look(), "a sweep", 600)
        assert self._daemon.events("sweep")[-1]["result"] == "success"
        used = None
        while used != (used := family_cpu(self._pid)):
            self._look()

    def _look(self):
        with contextlib.suppress(OSError):
            self.peak = max(self.peak, memory_now(self._pid))
        time.sleep(0.1)


def small_spool(pool, benches, jobs):
    queues.with_a_spool_each(pool, min(jobs, 300))
    print(f"{min(jobs, 300)} jobs, each with a spool of five files")
    others = "explain 1.7", "--commit", "quarantine list", "audit", "check", "--help"
    for arguments in (*REPORTS, *map(str.split, others)):
        times = {bench.label: [] for bench in benches}
        for bench in benches * 9:
            command = [*bench.janitor.command, *arguments]
            times[bench.label].append(timed(command, bench.env, check=False))
        print(f"  {arguments[0]}:", *(f"{k} {median(v):.3f} s" for k, v in times.items()), sep="  ")
    benches[0].one_large_job()


def five_files(pool, benches, jobs):
    queues.with_a_spool_each(pool, jobs)
    print(f"{jobs:,} jobs, each with a spool of five files")
    for bench in benches:
        bench.command(DRY_RUN)
        bench.command(["usage"])
        bench.service(REPORTS if bench is benches[0] else ())


def vmware(pool, benches, jobs):
    queues.with_vmware_spools(pool, jobs)
    print(f"{jobs:,} jobs, one in ten with a VMware spool")
    for bench in benches:
        bench.command(DRY_RUN)
        bench.service(REPORTS if bench is benches[0] else ())
    benches[0].commit()


def entry_point(pool, benches, jobs):
    queue = queues.BusyEntryPoint(pool, jobs)
    print(f"{jobs:,} jobs of five files, one to a cluster, a third running, 2% replaced")
    for bench in benches:
        bench.command(["usage"])
        bench.service(REPORTS if bench is benches[0] else (), queue.go_on)


ON_A_POOL = {each.__name__: each for each in (small_spool, five_files, vmware, entry_point)}
OTHERS = {
    "scaling": lambda jobs: growth.run(jobs // 5),
    "large_logs": lambda jobs: queuelog.run(jobs=jobs, spools=jobs // 10),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--beside", nargs="*", default=["2007386"], metavar="COMMIT")
    parser.add_argument("--only", nargs="+", choices=[*ON_A_POOL, *OTHERS])
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    for name in options.only or (*ON_A_POOL, *OTHERS):
        if name in OTHERS:
            OTHERS[name](options.jobs)
            continue
        with tempfile.TemporaryDirectory() as home, Pool(queues.SETTINGS) as pool:
            benches = [Bench(pool, home, options.runs, each) for each in (None, *options.beside)]
            ON_A_POOL[name](pool, benches, options.jobs)


if __name__ == "__main__":
    main()
