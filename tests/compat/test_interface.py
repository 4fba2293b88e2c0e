"""Every command, key, exit code and metric of a release still exists and means the same."""

import fcntl
import os
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.compat import recorder
from tests.compat.promises import assert_kept, documents, keys_and_codes, portable, shape
from tests.support import spools
from tests.support.condor_release import run
from tests.support.janitor import REPOSITORY

EVENTS = "001 ({:03}.000.000) 2026-03-02 10:01:00 Job executing on host: <192.0.2.7:9618>\n...\n"


def test_commands_flags_and_config_keys():
    source = recorder.source() if recorder.COMMIT else REPOSITORY
    script = recorder.HERE / "surface.py"
    found = run(sys.executable, "-P", script, source, env={"PYTHONPATH": str(source)}).splitlines()
    assert {"janitor quarantine restore", "policy.settle", ".mode = dry-run"} <= set(found)
    assert_kept("commands-and-keys", found)


def test_json_keys_and_their_types(pool, checked):
    vm, directory, _ = spools.vm_job(pool, "log = compat.log")
    spools.write(directory / "isoUNUSED.iso", when=spools.ago(40))
    with (pool.work / "compat.log").open("a") as log:
        log.write(EVENTS.format(int(vm.split(".")[0])))
    series, _, _ = spools.series_job(pool)
    _, undeclared = spools.vanilla_job(pool)
    for step in range(1, 6):
        spools.write(undeclared / f"checkpoint-{step}", when=spools.ago(10 - step))
    spools.write(pool.job_dir("9999.0") / "left")
    commands = [
        "--dry-run",
        *(f"usage --by {key}" for key in ("job", "owner", "state", "kind")),
        "check",
        "demo",
        "--commit",
        f"explain {vm}",
        f"explain {series}",
        "quarantine list",
        "quarantine purge --all",
        f"quarantine restore {vm}",
        f"quarantine restore {series}",
    ]
    printed = documents(checked, commands) | {"audit log": checked.audit()}
    found = set().union(*(shape(document, command) for command, document in printed.items()))
    assert {f"explain {vm}.runs[].host", "usage --by job.undeclared_series[].job"} <= found
    assert_kept("json", found)


def rubbish(pool):
    """A job for each of three rules that are off by default."""
    return [make(pool)[0] for make in (spools.core_job, spools.transfer_job, spools.orphan_job)]


@pytest.mark.since("1.1.0")
def test_json_of_advise_and_the_optional_rules(pool, checked):
    jobs = [*rubbish(pool), spools.series_job(pool)[0]]
    rules_off = [
        "--dry-run",
        "advise --held-for 0s",
        "advise --free 1B",
        "usage --by owner,kind --top 3",
        "usage --by cluster,age",
        "usage --owner OWNER",
        f"explain {jobs[0]}",
    ]
    rules_on = [
        "check",
        "--commit",
        "advise",
        "quarantine list",
        *(f"quarantine restore {job}" for job in jobs),
    ]
    printed = documents(checked, rules_off)
    checked.configure(spools.ALL_RULES)
    printed |= documents(checked, rules_on)
    found = keys_and_codes(printed | {"audit log": checked.audit()})
    for rule in ("core-dumps", "dead-transfers", "orphans"):
        assert {f"--dry-run.rules_off[].rule = {rule}", f"--commit.rules[].rule = {rule}"} <= found
    assert "advise --held-for 0s.levers[].owners[].bytes number" in found
    assert_kept("json-of-optional-rules", found)


def test_exit_codes(pool, checked, tmp_path):
    def outcome(command, situation="", **options):
        done = checked.run(*command.split(), code=None, cwd=tmp_path, **options)
        return f"{done.returncode}: janitor {command}{situation}"

    (tmp_path / "bad.toml").write_text('mode = "yes"')
    commands = ["check", "quarantine restore 9999.0", "check --config bad.toml"]
    found = [outcome(command) for command in commands]
    no_schedd = checked.env | {"_CONDOR_SCHEDD_ADDRESS_FILE": str(tmp_path / "none")}
    found.append(outcome("--dry-run", ", with no schedd", env=no_schedd))
    job, _, _ = spools.vm_job(pool)
    checked.run("--commit")
    checked.run("quarantine", "restore", job)
    lock = os.open(checked.state_dir, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    found.append(outcome("--commit", ", while another holds the lock on state_dir"))
    os.close(lock)
    (pool.spool / "janitor-quarantine/notes" / job).write_text("{")
    found.append(outcome("--commit", ", with a damaged note"))
    assert {line[0] for line in found} == set("01234")
    assert_kept("exit-codes", found)


@pytest.mark.since("1.2.0")
def test_exit_codes_of_checking_only_the_configuration(checked, tmp_path):
    (tmp_path / "bad.toml").write_text('mode = "yes"')
    checked.run("check", "--config-only", code=0)
    checked.run("check", "--config-only", "--config", tmp_path / "bad.toml", code=2)


def metrics_of(janitor):
    """Each value of the service, by its metric's type, name and labels."""

    def labels(sample):
        if sample.name == "janitor_build_info":
            return sorted(sample.labels)
        return sorted(f"{key}={portable(value)}" for key, value in sample.labels.items())

    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        return {
            f"{family.type} {sample.name}{{{','.join(labels(sample))}}}": sample.value
            for family in text_string_to_metric_families(daemon.scrape())
            for sample in family.samples
        }


def test_metrics_and_their_labels(pool, checked):
    spools.vm_job(pool)
    found = metrics_of(checked)
    assert len(found) >= 16
    assert_kept("metrics", found)


@pytest.mark.since("1.1.0")
def test_metrics_of_a_commit_with_the_optional_rules(pool, checked):
    rubbish(pool)
    checked.configure(f"{spools.ALL_RULES}publish.enabled = true", mode="commit")
    found = metrics_of(checked)
    assert any("rule=orphans" in series for series in found)
    assert_kept("metrics-of-optional-rules", found)
