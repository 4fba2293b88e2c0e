"""Checks the other schedds on this host.

Each schedd needs its own janitor, and must not share directories with the schedd of this one.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from janitor import config as configuration
from janitor import rules
from janitor.commands.check.finding import Finding, failed, warning
from janitor.commands.check.services import Service
from janitor.commands.check.volumes import configured_roots
from janitor.condor.neighbours import schedds_using_default_spool
from janitor.condor.queue import ScheddQueue
from janitor.config import Config, Schedd
from janitor.core.control import Control
from janitor.core.errors import JanitorError
from janitor.core.text import shell_line
from janitor.inventory.survey import other_schedds
from janitor.inventory.survey.other_schedds import PACKAGED, STANDARD, Found, Unreadable


def examine(
    config: Config, queue: ScheddQueue, others: Sequence[Service], control: Control
) -> Iterator[Finding]:
    ours = other_schedds.describe(queue)
    for name, key in schedds_using_default_spool(queue.settings).items():
        value = _with_variable(queue.settings([key])[key], f"_CONDOR_SPOOL=$({name}.SPOOL)")
        yield _orphan_risk(
            config,
            f"The jobs of the schedd {name} write their checkpoints into the first schedd's "
            f"spool. Set {key} = {value}.",
        )
    watched: dict[str, Found] = {}
    for service in (service for service in others if service.enabled or service.pid):
        try:
            theirs = configuration.load(service.config_file)
            yield from _clashes(config, theirs, service)
            spool = other_schedds.look_up(_schedd_of(service, theirs), control)
        except JanitorError as error:
            yield warning("schedds", f"{service.unit}: {error}")
            continue
        if spool.path == ours.path:
            yield warning("schedds", f"{service.unit} watches {ours.path} too.")
        watched[spool.path] = spool

    spools = {ours.path: ours} | watched
    for found in other_schedds.discover(list(spools.values()), control):
        if isinstance(found, Unreadable):
            which = found.schedd.local_name or found.schedd.condor_config or "SCHEDD"
            yield warning("schedds", f"Cannot look at the schedd {which}: {found.error}")
        elif found.path not in spools:
            spools[found.path] = found
            detail = (
                f"No janitor service looks after {found.path}, which is another schedd's spool."
            )
            yield warning("schedds", f"{detail} Run `{_command_to_watch(found.schedd)}`.")
    for path in sorted(spools.keys() - {ours.path}):
        if path in watched:
            yield Finding("schedds", f"{path} has a janitor of its own")
        yield from _overlaps(ours, spools[path], config)


def _with_variable(environment: str, variable: str) -> str:
    """Adds to a daemon's environment, which is written either as "A=1 B=2" or as A=1;B=2."""
    if environment.startswith('"'):
        present = [environment[1:-1].strip()]
    else:
        present = [_as_one_word(each.strip()) for each in environment.split(";")]
    return '"' + " ".join([*filter(None, present), variable]) + '"'


def _as_one_word(text: str) -> str:
    """In the first of those forms, single quotes keep spaces, and a quote mark is written twice."""
    escaped = text.replace('"', '""').replace("'", "''")
    return f"'{escaped}'" if re.search(r"[\s']", text) else escaped


def _schedd_of(service: Service, config: Config) -> Schedd:
    """The schedd that another janitor service watches.

    The service does not inherit this command's CONDOR_CONFIG, so that variable is not used here.
    """
    named = config.schedd.condor_config or service.condor_config
    file = Path(named) if named else STANDARD if STANDARD.exists() else None
    return Schedd(condor_config=file, local_name=config.schedd.local_name)


def _command_to_watch(schedd: Schedd) -> str:
    file, local_name = schedd.condor_config, schedd.local_name
    name = local_name.lower() or (file and PACKAGED.get(file)) or "NAME"
    words: list[object] = ["janitor-setup", "add", name]
    if file and not (local_name and file == STANDARD):
        words += ["--condor-config", file]
    if local_name:
        words += ["--local-name", local_name]
    return shell_line(words)


def _clashes(ours: Config, theirs: Config, service: Service) -> Iterator[Finding]:
    for key, mine, other in (
        ("state_dir", ours.state_dir, theirs.state_dir),
        ("metrics.listen", ours.metrics.listen.endpoint, theirs.metrics.listen.endpoint),
    ):
        if mine and mine == other:
            yield warning("schedds", f"{service.unit} has the same {key}. Give each its own.")
    one, another = ours.metrics.textfile, theirs.metrics.textfile
    if one and another and one.parent == another.parent:
        detail = (
            f"{service.unit} also writes a metrics file in {one.parent}, and the metrics in the "
            "two files have the same names."
        )
        yield warning(
            "schedds", f"{detail} Let Prometheus scrape one of the services on its port instead."
        )


def _orphan_risk(config: Config, detail: str) -> Finding:
    """A finding about another schedd's jobs that look like orphans to this janitor.

    It is a failure if a rule that takes orphans is on, and otherwise a warning.
    """
    report = failed if rules.orphans_are_taken(config.rules) else warning
    return report("schedds", detail)


def _roots(found: Found) -> set[str]:
    try:
        return {root.path for root in configured_roots(found.site)}
    except JanitorError:
        return {found.path}


def _overlaps(ours: Found, theirs: Found, config: Config) -> Iterator[Finding]:
    """Findings if two schedds share a root, or if one spool is inside the other.

    A job id is unique only within one schedd, and a job's directory does not say which schedd made
    it. In a shared root, the other schedd's jobs therefore look like orphans.
    """
    common = sorted(_roots(ours) & _roots(theirs))
    alternate = ours.site.alternate_job_spool
    if common or (alternate and alternate == theirs.site.alternate_job_spool):
        shared = common[0] if common else "ALTERNATE_JOB_SPOOL"
        yield _orphan_risk(
            config,
            f"The schedd of {theirs.path} shares {shared} with this schedd. janitor cannot tell "
            "its jobs there from orphans, so it keeps both. Give each schedd its own directories "
            "in ALTERNATE_JOB_SPOOL.",
        )
    for inner, outer in ((theirs.path, ours.path), (ours.path, theirs.path)):
        if Path(inner).is_relative_to(outer):
            yield warning(
                "schedds",
                f"{inner} is inside {outer}, so its files are counted for both. condor_preen "
                "deletes it unless VALID_SPOOL_FILES names it.",
            )
