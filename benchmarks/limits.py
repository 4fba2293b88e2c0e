"""What the limits cost HTCondor with 1,000 owners, and how far a burst gets past them."""

import argparse
import re
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.measure import cpu_seconds
from tests.support.janitor import Janitor
from tests.support.limits import MB, NEVER_RUNS, RUNS, fragment, publish, refusal, written_in_schedd
from tests.support.pool import EXECUTE_NODE, OWNER, Pool, wait_for
from tests.support.reports import ADMINISTERED
from tests.support.spools import write

OWNERS, JOBS = 1000, 10_000
# A test machine has few accounts, so each owner is a group with a submitter ad of its own.
BY_GROUP = '[limits]\nowner = "500GB"\nkeep_free = "1%"\nby = "AcctGroup"\n'
GROUP = "accounting_group = project_$(Process)\naccounting_group_user = user"
HTCONDORS_DEFAULTS = "SCHEDD_INTERVAL = 300\nSCHEDD_MIN_INTERVAL = 5\n"
QUICK = f"executable = /bin/true\ntransfer_executable = false\n{RUNS}"
WAITS = {
    "without limits.wait": 'limits.owner = "1GB"',
    "none waits": 'limits = {owner = "1GB", wait = "2d"}',
    "20,000 wait": 'limits = {owner = "1MB", wait = "2d"}',
}


def ad_sizes(pool, label):
    schedd, submitters = (pool.tool("status", kind, "-long") for kind in ("-schedd", "-submitters"))
    count = submitters.count('MyType = "Submitter"')
    print(
        f"{label}: the schedd's ad has {len(schedd):,} B, "
        f"and {count:,} submitter ads have {len(submitters):,} B"
    )


def submission(pool, flags):
    """The seconds that condor_submit takes, and the schedd's CPU meanwhile."""
    began, cpu = time.monotonic(), cpu_seconds(pool.schedd_pid())
    extra = "accounting_group = project_999\n+Timed = true"
    assert not refusal(pool, 100, extra, JOBS, flags=flags)
    cost = time.monotonic() - began, cpu_seconds(pool.schedd_pid()) - cpu
    pool.tool("rm", "-constraint", "Timed")
    asked = "-allusers", "-constraint", "Timed", "-limit", "1", "-af", "Owner"
    wait_for(lambda: not pool.tool("q", *asked), "the jobs to leave", 600)
    return cost


def require(pool, names):
    with (pool.home / "local.conf").open("a") as settings:
        settings.write(f"SUBMIT_REQUIREMENT_NAMES = {names}\n")
    pool.tool("reconfig")
    time.sleep(5)


def costs(home, runs):
    with Pool(ADMINISTERED + fragment(BY_GROUP)) as pool:
        print(pool.tool("version").splitlines()[0])
        janitor = Janitor(pool, home)
        janitor.configure(BY_GROUP, interval="1h")
        cluster = pool.submit(NEVER_RUNS + GROUP, OWNERS).partition(".")[0]
        for proc in range(OWNERS):
            write(pool.job_dir(f"{cluster}.{proc}") / "data", size=(proc + 1) * 1000)
        time.sleep(10)
        ad_sizes(pool, "without limits")
        publish(pool, janitor)
        time.sleep(10)
        ad_sizes(pool, "with limits")
        for flags in ((), ("-spool",)):
            found = {"": [], "JanitorLimits": []}
            for _ in range(runs):
                for names, results in found.items():
                    require(pool, names)
                    results.append(submission(pool, flags))
            for names, results in found.items():
                seconds, cpu = (statistics.median(column) for column in zip(*results, strict=True))
                print(
                    f"{JOBS:,} jobs {' '.join(flags)} {'with' if names else 'without'} limits: "
                    f"{seconds:.2f} s, {cpu:.2f} s of schedd CPU; runs {results}",
                    flush=True,
                )


def burst(home):
    """One owner submits 10 MB each second. janitor and HTCondor have their default intervals."""
    toml = 'limits.owner = "100MB"'
    with Pool(HTCONDORS_DEFAULTS + fragment(toml)) as pool:
        janitor = Janitor(pool, home)
        janitor.configure(toml)
        with janitor.serve():
            wait_for(lambda: refusal(pool, 0) or written_in_schedd(pool), "the figures")
            accepted = []
            while not refusal(pool, 10 * MB - 1024):
                accepted.append(time.monotonic())
                time.sleep(max(0, accepted[0] + len(accepted) - time.monotonic()))
    print(f"a burst went {len(accepted) * 10 - 100} MB over, in {accepted[-1] - accepted[9]:.0f} s")


def timed(janitor, *arguments):
    began = time.monotonic()
    janitor.run_new_process(*arguments)
    return f"{arguments[0]} {time.monotonic() - began:.2f} s"


def cost_of_starts(pool, runs, priority):
    """The schedd's CPU for each of 40 short jobs, from their submission to their end."""
    costs = []
    for _ in range(runs):
        cpu = cpu_seconds(pool.schedd_pid())
        cluster = pool.submit(f"{QUICK}log = starts.log\npriority = {priority}", 40).partition(".")[
            0
        ]
        pool.tool("wait", "-wait", "600", "starts.log", cluster)
        costs.append((cpu_seconds(pool.schedd_pid()) - cpu) / 40)
    return f"{statistics.median(costs) * 1000:.0f} ms of schedd CPU for each start"


def cost_at_rest(pool):
    log = (pool.home / "log/MasterLog").read_text()
    pids = pool.schedd_pid(), int(re.findall(r'collector", pid and pgroup = (\d+)', log)[-1])
    before = list(map(cpu_seconds, pids))
    time.sleep(60)
    schedd, collector = (cpu_seconds(pid) - cpu for pid, cpu in zip(pids, before, strict=True))
    return (
        f"in a minute at rest, {schedd:.2f} s of the schedd and {collector:.2f} s of the collector"
    )


def waiting(home, runs):
    """One owner has 20,000 checkpointing jobs. If they do not wait, they match no slot."""
    intervals = "NEGOTIATOR_INTERVAL = 60\nUPDATE_INTERVAL = 20\nNEGOTIATOR_CYCLE_DELAY = 20\n"
    for label, toml in WAITS.items():
        with Pool(
            ADMINISTERED + EXECUTE_NODE + HTCONDORS_DEFAULTS + intervals + fragment(toml)
        ) as pool:
            janitor = Janitor(pool, home)
            janitor.configure(toml, interval="1h")
            write(pool.job_dir(pool.submit(f"{NEVER_RUNS}hold = true")) / "data", size=2 * MB)
            is_over = '"1MB"' in toml
            if is_over:
                publish(pool, janitor)
            first = pool.submit(
                f"{QUICK}checkpoint_exit_code = 85\nrequirements = {is_over}", 20_000
            )
            commands = (
                ["--commit"],
                ["usage", "--owner", OWNER.pw_name],
                ["explain", first],
                ["check"],
            )
            print(label, *(timed(janitor, *each) for each in commands), sep="; ")
            # Behind jobs that match no slot, the short ones would never start.
            starts = cost_of_starts(pool, runs, priority=0 if is_over else 1)
            print(" ", starts, cost_at_rest(pool), sep="; ", flush=True)
            pool.submit(NEVER_RUNS + GROUP, OWNERS)
            time.sleep(30)
            print("  with 1,000 submitters:", cost_at_rest(pool), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["refusing", "waiting"])
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        if flags.only != "waiting":
            costs(Path(home), flags.runs)
            for _ in range(flags.runs):
                burst(Path(home))
        if flags.only != "refusing":
            waiting(Path(home), flags.runs)


if __name__ == "__main__":
    main()
