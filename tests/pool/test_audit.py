"""`janitor audit` and the filters of `janitor quarantine list`, after real sweeps."""

import gzip
import shutil
import signal

from tests.support import spools
from tests.support.pool import OWNER
from tests.support.spools import ago, write


def states(janitor, job, *flags):
    removals = janitor.json("audit", job, *flags)["removals"]
    return {each["name"]: (r["rule"], each["state"]) for r in removals for each in r["names"]}


def test_audit_says_of_every_name_when_and_why_it_went_and_what_became_of_it(pool, janitor):
    job, directory, _ = spools.series_job(pool, steps=3)
    janitor.run("--commit")
    janitor.run("quarantine", "purge", job, "--commit")
    log = janitor.state_dir / "audit.jsonl"
    log.with_name("audit.jsonl.2.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    for step in (4, 5):
        write(directory / f"step-{step}/state", "step 9", ago(1.9 - step / 10))
        write(directory / f"step-{step}/shards/0", "step 9", ago(1.9 - step / 10))
    janitor.run("--commit")
    log.rename(log.with_name("audit.jsonl.1"))
    janitor.run("quarantine", "restore", job, "step-3")
    janitor.configure(spools.ALL_RULES, action="delete")
    for name, hours in (("core.1", 40), ("core.2", 30)):
        write(directory / name, spools.CORE, ago(hours))
    janitor.run("--commit")
    spools.vm_job(pool)
    janitor.run("--commit")

    assert states(janitor, job) == {
        "step-1": ("series", "purged"),
        "step-2": ("series", "quarantined"),
        "step-3": ("series", "restored"),
        "core.1": ("core-dumps", "deleted"),
    }
    shown = janitor.run("audit", job).stdout
    assert "unless it is purged early:\n    step-2\n" in shown
    assert "The rule core-dumps removes" in shown
    assert f"janitor quarantine restore {job}" in shown
    assert states(janitor, job, "--owner", "nobody") == states(janitor, job, "--since", "1ms") == {}

    (entry,) = pool.spool.glob(f"janitor-quarantine/{job}-*")
    (entry / "held.json").rename(entry / "restoring.json")
    assert states(janitor, job)["step-2"] == ("series", "unfinished")
    record = (entry / "restoring.json").rename(entry / "held.json").read_text()
    (entry / "held.json").write_text("damaged")
    assert states(janitor, job, "--owner", OWNER.pw_name)["step-2"] == ("series", "quarantined")
    (entry / "held.json").write_text(record)
    for path in janitor.state_dir.glob("audit.jsonl.*"):
        path.rename(janitor.home / path.name)
    assert states(janitor, job)["step-2"] == ("series", "quarantined")
    (janitor.home / "audit.jsonl.1").rename(janitor.state_dir / "audit.jsonl.1")
    shutil.rmtree(entry)
    assert states(janitor, job)["step-2"] == ("series", "missing")
    janitor.env["CONDOR_CONFIG"] = str(janitor.home / "none")
    assert states(janitor, job)["step-2"] == ("series", "unknown")


def test_totals_in_audit_and_in_the_metrics_include_what_was_run_by_hand(pool, janitor):
    spools.vm_job(pool)
    first = janitor.json("--commit")["quarantined_bytes"]
    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        spools.series_job(pool)
        second = janitor.json("--commit")["quarantined_bytes"]
        janitor.run("quarantine", "purge", "--all", "--commit")
        daemon.process.send_signal(signal.SIGUSR1)
        daemon.wait_for("sweep", count=2, result="success")
        metrics = daemon.metrics()

    found = janitor.json("audit", "--owner", OWNER.pw_name, "--since", "1h")
    by_rule = {r["rule"]: (r["quarantined_bytes"], r["purged_bytes"]) for r in found["rules"]}
    assert by_rule == {"vmware": (first, first), "series": (second, second)}
    assert [row["owner"] for row in found["owners"]] == [OWNER.pw_name]
    assert metrics["freed_bytes_total"] == metrics["quarantined_bytes_total"] == first + second
    assert metrics["rule_freed_bytes_total{series}"] == second


def test_the_quarantine_is_listed_for_one_job_or_owner(pool, janitor):
    job, _, stale = spools.vm_job(pool)
    spools.series_job(pool)
    janitor.run("--commit")

    (entry,) = janitor.json("quarantine", "list", job)["entries"]

    assert {each["name"] for each in entry["names"]} == stale
    assert stale <= set(janitor.run("quarantine", "list", job).stdout.split())
    assert janitor.json("quarantine", "list", "--owner", OWNER.pw_name)["totals"]["entries"] == 2
    shown = janitor.run("quarantine", "list", job, "--owner", "nobody").stdout
    assert f"has no files of job {job} of the owner nobody" in shown
