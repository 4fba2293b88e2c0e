"""Every command, key and metric of a release still exists and means the same."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from janitor.quarantine.session import locked
from tests.compat.releases import (
    RELEASES,
    released_janitor,
    releases_from,
    source_of,
    surface,
)
from tests.support import spools
from tests.support.janitor import REPOSITORY
from tests.support.pool import OWNER

every_release = pytest.mark.parametrize("version", RELEASES)
since_1_1_0 = pytest.mark.parametrize("version", releases_from("1.1.0"))


@every_release
def test_released_commands_flags_and_config_keys_still_exist(version):
    then, now = surface(source_of(version)), surface(REPOSITORY)
    if version in releases_from("1.2.0"):
        assert {"janitor reserve release", "janitor usage --sort files"} <= set(then["commands"])
        assert {"limits.keep_free", ".limits.by = Owner"} <= set(then["configuration"])
    assert set(then["commands"]) - set(now["commands"]) == set()
    assert set(then["configuration"]) - set(now["configuration"]) == set()


def shape(value, path=""):
    """Each key by its path, with the type of its value."""
    if isinstance(value, dict):
        return {f"{path} object"}.union(*(shape(v, f"{path}.{k}") for k, v in value.items()))
    if isinstance(value, list):
        return {f"{path} list"}.union(*(shape(item, f"{path}[]") for item in value))
    kind = {int: "number", float: "number"}.get(type(value), type(value).__name__)
    return {path} if value is None else {path, f"{path} {kind}"}


EVENTS = "001 ({:03}.000.000) 2026-03-02 10:01:00 Job executing on host: <192.0.2.7:9618>\n...\n"


def outputs(janitor, vm, series):
    """Leaves the spool as it found it."""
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
    found = set()
    for command in commands:
        found |= shape(janitor.json(*command.split()), command)
    return found | shape(janitor.audit(), "audit")


@every_release
def test_released_json_keys_still_exist_with_the_same_types(
    version, pool, janitor, tmp_path_factory
):
    vm, directory, _ = spools.vm_job(pool, "log = compat.log")
    spools.write(directory / "isoUNUSED.iso", when=spools.ago(40))
    with (pool.work / "compat.log").open("a") as log:
        log.write(EVENTS.format(int(vm.split(".")[0])))
    series, _, _ = spools.series_job(pool)
    _, undeclared = spools.vanilla_job(pool)
    for step in range(1, 6):
        spools.write(undeclared / f"checkpoint-{step}", when=spools.ago(10 - step))
    spools.write(pool.job_dir("9999.0") / "left")

    then = outputs(released_janitor(version, pool, tmp_path_factory.mktemp("then")), vm, series)
    for note in pool.spool.glob("janitor-quarantine/notes/*"):
        note.unlink()
    assert {f"explain {vm}.runs[].host", "usage --by job.undeclared_series[].job"} <= then
    assert then - outputs(janitor, vm, series) == set()


def rubbish(pool):
    """A job for each of three rules that are off by default."""
    return [make(pool)[0] for make in (spools.core_job, spools.transfer_job, spools.orphan_job)]


# Programs choose by the values of these keys, so the values are promised too.
CODES = {"action", "key", "name", "origin", "reason", "rule", "skipped", "undo", "verdict"}
CODES |= {"event", "kind", "mode", "sort", "source", "state"}


def codes(value, path):
    if isinstance(value, list):
        return set().union(*(codes(item, f"{path}[]") for item in value))
    if isinstance(value, dict):
        return set().union(*(codes(item, f"{path}.{key}") for key, item in value.items()))
    return {f"{path} = {value}"} if path.rpartition(".")[2] in CODES else set()


def keys_and_codes(janitor, commands):
    documents = {command: janitor.json(*command.split()) for command in commands}
    return set().union(*(shape(d, command) | codes(d, command) for command, d in documents.items()))


def later_outputs(janitor, jobs):
    """What release 1.1.0 added. Leaves the spool as it found it."""
    rules_off = [
        "--dry-run",
        "advise --held-for 0s",
        "advise --free 1B",
        "usage --by owner,kind --top 3",
        "usage --by cluster,age",
        f"usage --owner {OWNER.pw_name}",
        f"explain {jobs[0]}",
    ]
    rules_on = [
        "check",
        "--commit",
        "advise",
        "quarantine list",
        *(f"quarantine restore {job}" for job in jobs),
    ]
    found = set()
    for settings, commands in (("", rules_off), (spools.ALL_RULES, rules_on)):
        janitor.configure(settings)
        found |= keys_and_codes(janitor, commands)
    return found | shape(janitor.audit(), "audit") | codes(janitor.audit(), "audit")


@since_1_1_0
def test_released_json_of_advise_and_the_optional_rules_keeps_its_keys_and_codes(
    version, pool, janitor, tmp_path_factory
):
    jobs = [*rubbish(pool), spools.series_job(pool)[0]]
    then = later_outputs(released_janitor(version, pool, tmp_path_factory.mktemp("then")), jobs)
    for note in pool.spool.glob("janitor-quarantine/notes/*"):
        note.unlink()
    for rule in ("core-dumps", "dead-transfers", "orphans"):
        assert f"--dry-run.rules_off[].rule = {rule}" in then
        assert f"--commit.rules[].rule = {rule}" in then
    assert "advise --held-for 0s.levers[].owners[].bytes number" in then
    assert then - later_outputs(janitor, jobs) == set()


@every_release
def test_exit_codes_are_the_same_as_in_each_release(version, pool, janitor, tmp_path):
    old = released_janitor(version, pool, janitor.home)
    (tmp_path / "bad.toml").write_text('mode = "yes"')
    expected = {"check": 0, "quarantine restore 9999.0": 1, "check --config bad.toml": 2}
    if version in releases_from("1.2.0"):
        expected |= {"check --config-only": 0, "check --config-only --config bad.toml": 2}
    for each in (old, janitor):
        for command, code in expected.items():
            each.run(*command.split(), code=code, cwd=tmp_path)
        each.run(code=1, env=each.env | {"_CONDOR_SCHEDD_ADDRESS_FILE": str(tmp_path / "none")})
        with locked(janitor.state_dir):
            each.run("--commit", code=4)
    job, _, _ = spools.vm_job(pool)
    old.run("--commit")
    old.run("quarantine", "restore", job)
    (pool.spool / "janitor-quarantine/notes" / job).write_text("{")
    for each in (old, janitor):
        each.run("--commit", code=3)


def series_of(janitor):
    """Each value by its metric's type, name and labels."""

    def labels(sample):
        return sample.labels if sample.name == "janitor_build_info" else sample.labels.items()

    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        return {
            (family.type, sample.name, *labels(sample)): sample.value
            for family in text_string_to_metric_families(daemon.scrape())
            for sample in family.samples
        }


@every_release
def test_released_metrics_and_their_labels_still_exist(version, pool, janitor, tmp_path_factory):
    spools.vm_job(pool)
    then = series_of(released_janitor(version, pool, tmp_path_factory.mktemp("then")))
    assert len({name for _, name, *_ in then}) >= 16
    assert then.keys() - series_of(janitor).keys() == set()


@since_1_1_0
def test_released_metrics_of_a_commit_with_the_optional_rules_still_exist(
    version, pool, janitor, tmp_path_factory
):
    found = []
    for each in (released_janitor(version, pool, tmp_path_factory.mktemp("then")), janitor):
        rubbish(pool)
        each.configure(f"{spools.ALL_RULES}publish.enabled = true", mode="commit")
        found.append(series_of(each))
    then, now = found
    assert any(("rule", "orphans") in series for series in then)
    assert then.keys() - now.keys() == set()
