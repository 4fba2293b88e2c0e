"""Every name that a release offered is still there, and means the same."""

import shutil

import griffe
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.compat.releases import RELEASES, released_janitor, source_of, surface
from tests.support import spools
from tests.support.janitor import REPOSITORY

pytestmark = pytest.mark.parametrize("version", RELEASES)


def test_commands_flags_keys_and_codes(version):
    then, now = surface(source_of(version)), surface(REPOSITORY)
    assert set(then["commands"]) - set(now["commands"]) == set()
    assert set(then["configuration"]) - set(now["configuration"]) == set()
    assert set(then["own classes"]) - set(now["classes"]) == set()


def defined_in(module):
    """The public names that a package defines, as opposed to those that it imports."""
    for member in module.members.values():
        if not member.is_alias and not member.name.startswith("_"):
            yield member.path
            if member.is_module:
                yield from defined_in(member)


def loaded(source):
    package = griffe.load(
        "janitor", search_paths=[source], try_relative_path=False, resolve_aliases=True
    )
    assert package.filepath.is_relative_to(source)
    return package


def breaks(then, now):
    return [
        found.explain()
        for found in griffe.find_breaking_changes(then, now)
        # To griffe a value is source text: each `self.x = ...`, and each table that grows.
        if found.kind is not griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE
    ]


def test_python_names_and_arguments(version):
    then, now = loaded(source_of(version)), loaded(REPOSITORY)
    assert breaks(then, now) == []
    # A name that moved must lead somewhere.
    assert all(now[path.removeprefix("janitor.")].kind for path in defined_in(then))


def test_a_renamed_argument_would_be_noticed(version, tmp_path):
    units = shutil.copytree(source_of(version) / "janitor", tmp_path / "janitor") / "units.py"
    units.write_text(units.read_text().replace("def human_size(size", "def human_size(number"))
    assert "human_size" in breaks(loaded(source_of(version)), loaded(tmp_path))[0]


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


def test_json_keys(version, pool, janitor, tmp_path_factory):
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


def series_of(janitor):
    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        return {
            (family.type, sample.name, *(item for item in sample.labels.items()))
            if sample.name != "janitor_build_info"
            else (family.type, sample.name, *sample.labels)
            for family in text_string_to_metric_families(daemon.scrape())
            for sample in family.samples
        }


def test_metrics_and_their_labels(version, pool, janitor, tmp_path_factory):
    spools.vm_job(pool)
    then = series_of(released_janitor(version, pool, tmp_path_factory.mktemp("then")))
    assert len({name for _, name, *_ in then}) >= 16
    assert then - series_of(janitor) == set()
