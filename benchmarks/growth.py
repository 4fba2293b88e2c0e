"""Each command at one size and at ten times that size, to find work that grows too fast."""

import argparse
import json
import tempfile
import time
from pathlib import Path

from benchmarks import queues
from benchmarks.measure import cpu_of
from tests.support import spools
from tests.support.janitor import COMMAND, Janitor
from tests.support.pool import Pool

COMMANDS = (
    "--dry-run",
    "--dry-run --json",
    "usage",
    "advise",
    "check",
    "explain 1.0",
    "audit",
    "quarantine list",
    "quarantine purge --all",
    "--commit",
)
ORPHANS_GO_AT_ONCE = 'rules.orphans.enabled = true\nrules.orphans.age = "1s"'


def add_orphans(pool, count):
    """Directories of jobs that the first cluster never had."""
    for proc in range(queues.CLUSTER_SIZE, queues.CLUSTER_SIZE + count):
        spools.write(pool.job_dir(f"1.{proc}") / "state")


def copy_the_quarantine_entry(pool, janitor, count):
    """Gives other job ids a copy of the one real entry, and of its line in the audit log."""
    (entry,) = pool.spool.glob("janitor-quarantine/*.*")
    record = json.loads((entry / "held.json").read_text()) | {"time": spools.ago(100)}
    job, (line,) = entry.name.partition("-")[0], janitor.audit()
    with (janitor.state_dir / "audit.jsonl").open("a") as log:
        for proc in range(count):
            other = f"2.{queues.CLUSTER_SIZE + proc}"
            copy = entry.with_name(entry.name.replace(job, other, 1))
            (copy / "files").mkdir(parents=True)
            copy.chmod(0o700)
            for item in record["items"]:
                (copy / "files" / item["name"]).touch()
            job_id = [2, queues.CLUSTER_SIZE + proc]
            (copy / "held.json").write_text(json.dumps(record | {"job": job_id}))
            print(json.dumps(line | {"job": other, "entry": copy.name}), file=log)


def cpu_by_command(count):
    """With `count` each of queued jobs, orphans and expired entries in the quarantine."""
    with tempfile.TemporaryDirectory() as home, Pool(queues.SETTINGS) as pool:
        janitor = Janitor(pool, Path(home))
        janitor.configure(ORPHANS_GO_AT_ONCE)
        queues.with_a_spool_each(pool, count)
        add_orphans(pool, count)
        job, _, _ = spools.series_job(pool)
        janitor.run("--commit", "--job", job)
        copy_the_quarantine_entry(pool, janitor, count)
        times = {each: cpu_of([COMMAND, *each.split()], janitor.env) for each in COMMANDS}
        events = [line["event"] for line in janitor.audit()]
        assert events.count("purge") == count, "the commit must purge every expired entry"
        assert events.count("quarantine") > count + 1, "the commit must remove orphans"
        return times


def cpu_with_uploads(count):
    """Of a dry run on one job with a file list, whose `count` uploads each left a checkpoint."""
    with tempfile.TemporaryDirectory() as home, Pool() as pool:
        janitor = Janitor(pool, Path(home))
        lines = 'checkpoint_exit_code = 85\n+JanitorFileList = "files"'
        job, directory = spools.vanilla_job(pool, lines)
        for step in range(count):
            time.sleep(0.002)
            spools.write(directory / f"step-{step}", when=time.time() - 0.001)
        spools.write(directory / "files", f"./step-{count - 1}\n./files\n.\n", time.time() - 1e-4)
        assert len(janitor.job(job)["remove"]) > 0.9 * count, "most checkpoints must go"
        return cpu_of([COMMAND, "--dry-run"], janitor.env)


def run(count=20_000):
    few, many = cpu_by_command(count // 10), cpu_by_command(count)
    print(f"CPU with {count // 10:,} and {count:,} each of jobs, orphans and quarantine entries")
    for each in COMMANDS:
        print(f"{each}: {few[each]:.1f} s, {many[each]:.1f} s, ratio {many[each] / few[each]:.1f}")
    few, many = cpu_with_uploads(count // 10), cpu_with_uploads(count)
    print(f"--dry-run, as many uploads of a job: {few:.1f} s, {many:.1f} s, ratio {many / few:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    run(parser.parse_args().count)
