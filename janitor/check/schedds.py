"""Checks the other schedds on this host.

Each schedd needs its own janitor, and must not share directories with the schedd of this one.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from janitor import config as configuration
from janitor import rules
from janitor.check.finding import Finding, failed, warning
from janitor.check.services import Service
from janitor.check.volumes import configured_roots
from janitor.condor.neighbours import local_schedds, schedds_using_default_spool
from janitor.condor.queue import ScheddQueue
from janitor.config import Config, Schedd
from janitor.control import Control
from janitor.errors import JanitorError
from janitor.text import shell_line

# STANDARD is the configuration file of HTCondor's main package. PACKAGED maps the configuration
# file of each package to the name that is suggested for that schedd's janitor service.
STANDARD = Path("/etc/condor/condor_config")
PACKAGED = {STANDARD: "condor", Path("/etc/condor-ce/condor_config"): "ce"}


class Spool(Struct, frozen=True):
    schedd: Schedd
    roots: list[str]  # The paths of the schedd's roots. The first is SPOOL.
    alternate: str  # The schedd's value of ALTERNATE_JOB_SPOOL.
    local_names: list[str]  # The local names of all schedds that the same condor_master runs.

    @property
    def path(self) -> str:
        return self.roots[0]


def examine(
    config: Config, queue: ScheddQueue, others: Sequence[Service], control: Control
) -> Iterator[Finding]:
    ours = _spool(config.schedd, queue)
    for name, key in schedds_using_default_spool(queue.settings).items():
        value = _with_variable(queue.settings([key])[key], f"_CONDOR_SPOOL=$({name}.SPOOL)")
        yield _orphan_risk(
            config,
            f"The jobs of the schedd {name} write their checkpoints into the first schedd's "
            f"spool. Set {key} = {value}.",
        )
    watched: dict[str, Spool] = {}
    for service in (service for service in others if service.enabled or service.pid):
        try:
            theirs = configuration.load(service.config_file)
            yield from _clashes(config, theirs, service)
            spool = _look_up(_schedd_of(service, theirs), control)
        except JanitorError as error:
            yield warning("schedds", f"{service.unit}: {error}")
            continue
        if spool.path == ours.path:
            yield warning("schedds", f"{service.unit} watches {ours.path} too.")
        watched[spool.path] = spool

    spools = {ours.path: ours} | watched
    for found in _discover(list(spools.values()), control):
        if isinstance(found, Finding):
            yield found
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


def _spool(schedd: Schedd, queue: ScheddQueue) -> Spool:
    roots = [root.path for root in configured_roots(queue.site())]
    alternate = queue.settings(["ALTERNATE_JOB_SPOOL"])["ALTERNATE_JOB_SPOOL"]
    return Spool(schedd, roots, alternate, local_schedds(queue.settings))


def _look_up(schedd: Schedd, control: Control) -> Spool:
    with closing(ScheddQueue(Config(schedd=schedd), control)) as queue:
        return _spool(schedd, queue)


def _discover(known: list[Spool], control: Control) -> Iterator[Spool | Finding]:
    """Looks for more schedds, and yields a warning for each one that cannot be examined.

    It looks in the configuration files of HTCondor's packages, and among the schedds that have the
    same condor_master as a schedd that is already known.
    """
    asked = {(spool.schedd.condor_config, spool.schedd.local_name.upper()) for spool in known}
    waiting = [(spool.schedd.condor_config, name) for spool in known for name in spool.local_names]
    waiting += [(file, "") for file in PACKAGED if os.path.exists(file)]
    while waiting:
        file, name = wanted = waiting.pop(0)
        if wanted in asked:
            continue
        asked.add(wanted)
        try:
            spool = _look_up(Schedd(condor_config=file, local_name=name), control)
        except JanitorError as error:
            yield warning(
                "schedds", f"Cannot look at the schedd {name or file or 'SCHEDD'}: {error}"
            )
            continue
        waiting += [(file, other) for other in spool.local_names]
        if name in spool.local_names:
            yield spool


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


def _overlaps(ours: Spool, theirs: Spool, config: Config) -> Iterator[Finding]:
    """Findings if two schedds share a root, or if one spool is inside the other.

    A job id is unique only within one schedd, and a job's directory does not say which schedd made
    it. In a shared root, the other schedd's jobs therefore look like orphans.
    """
    common = sorted({*ours.roots} & {*theirs.roots})
    if common or (ours.alternate and ours.alternate == theirs.alternate):
        shared = common[0] if common else "ALTERNATE_JOB_SPOOL"
        yield _orphan_risk(
            config,
            f"The schedd of {theirs.path} shares {shared} with this schedd. janitor does not see "
            "its queue, so its jobs there look as if they had left the queue. Give each schedd "
            "its own directories in ALTERNATE_JOB_SPOOL.",
        )
    for inner, outer in ((theirs.path, ours.path), (ours.path, theirs.path)):
        if Path(inner).is_relative_to(outer):
            yield warning(
                "schedds",
                f"{inner} is inside {outer}, so its files are counted for both. condor_preen "
                "deletes it unless VALID_SPOOL_FILES names it.",
            )
