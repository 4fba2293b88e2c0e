"""What the limits cost HTCondor with 1,000 owners, and how far a burst of submissions gets."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.measure import cpu_seconds
from tests.support.janitor import Janitor
from tests.support.limits import MB, NEVER_RUNS, fragment, publish, refusal, written_in_schedd
from tests.support.pool import Pool, wait_for
from tests.support.reports import ADMINISTERED
from tests.support.spools import write

OWNERS, JOBS = 1000, 10_000
# A test machine has few accounts, so each owner is a group with a submitter ad of its own.
BY_GROUP = '[limits]\nowner = "500GB"\nkeep_free = "1%"\nby = "AcctGroup"\n'
GROUP = "accounting_group = project_$(Process)\naccounting_group_user = user"
HTCONDORS_DEFAULTS = "SCHEDD_INTERVAL = 300\nSCHEDD_MIN_INTERVAL = 5\n"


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
            write(pool.job_dir(f"{cluster}.{proc}") / "data", size=(proc + 1) * 400 * MB)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as home:
        costs(Path(home), runs)
        for _ in range(runs):
            burst(Path(home))


if __name__ == "__main__":
    main()
