"""Finds the causes."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Self

from msgspec import Struct, field

from janitor.commands.shared.causes import known_paths, outside_spool, rescue
from janitor.commands.shared.causes.known_paths import KnownPath
from janitor.commands.shared.causes.outside_spool import Outside
from janitor.commands.shared.lines.shell import Shell, Step
from janitor.commands.shared.output.result import TextOnly, converted, figures
from janitor.commands.shared.sections import largest
from janitor.commands.shared.sections.largest import Group
from janitor.condor.messages import LogDamage
from janitor.condor.queue import HostQueue
from janitor.core import Amount, Kind, Status
from janitor.core.control import Control
from janitor.core.errors import JanitorError
from janitor.core.text import first_few
from janitor.inventory.query import Of
from janitor.inventory.rows import By, Row, Sort, largest_first
from janitor.inventory.usage import Usage

_ABOUT_KIND: dict[str, str] = {
    Kind.QUARANTINE: (
        "These are the files that janitor has removed from jobs. They stay here until they are "
        "purged."
    ),
    Kind.RESERVE: "This is janitor's reserve. `janitor reserve release` frees it.",
    Kind.HTCONDOR: "HTCondor needs this, so do not move or delete it.",
    Kind.UNUSED_SCRATCH: (
        "A local-universe job left this scratch directory behind, and no job uses it any more. "
        "You can move or delete it. Otherwise the schedd deletes it at its next start."
    ),
}
# A path in the spool is explained if it has a fifth of the spool, and at least this much.
_WORTH_EXPLAINING = {Sort.SIZE: 10**6, Sort.FILES: 100}
# The files that all jobs of a cluster share, by the ending of their names.
_ABOUT_CLUSTER_FILE = {
    ".items": "Such a file lists the items of a submit file's `queue` statement, if the cluster's "
    "jobs are created gradually, as with `max_materialize`.",
    ".subproc0": "Such a file is the executable of a cluster's jobs.",
}
_CLUSTER_FILE_STAYS = (
    "The jobs need it, so do not move or delete it. HTCondor deletes it when the cluster's last "
    "job leaves the queue. The owner can let the cluster finish, or remove the "
    "cluster with condor_rm."
)


class Paths(Group, frozen=True):
    """Files and directories in the spool, outside the jobs' directories. A row's key is a path."""

    kind: str
    steps: list[Step]  # What they are, and what can be done about them.


class OnePath(Struct, frozen=True):
    path: str
    kind: str
    amount: Annotated[Amount, figures("directories", "files", "bytes", "allocated_bytes")]


def _one_by_one(groups: list[Paths]) -> list[OnePath]:
    every = (OnePath(row.key, group.kind, row.amount) for group in groups for row in group.members)
    return sorted(every, key=lambda path: -path.amount.size)


class BadLine(Struct, frozen=True):
    line: int
    text: str


class Damage(Struct, frozen=True):
    path: str
    detail: str
    refused: bool
    bad_lines: int
    lines: list[BadLine]

    @classmethod
    def of(cls, damage: LogDamage) -> Self:
        lines = [BadLine(number, text) for number, text in damage.lines.items()]
        return cls(damage.path, damage.summary, damage.is_refused, damage.count, lines)


class Lost(Struct, frozen=True):
    path: str
    detail: str
    rescue: list[Step]  # How to save the queue.


class Causes(Struct, frozen=True):
    # What belongs to no job and no cluster, largest first.
    paths: Annotated[list[Paths], converted(_one_by_one)] = []
    cluster_files: TextOnly[list[Paths]] = []
    outside: list[Outside] = field(default_factory=list, name="filled_from_outside")
    log_damage: Annotated[LogDamage | None, converted(Damage.of)] = None
    lost_log: Lost | None = None


def find(usage: Usage, queue: HostQueue, control: Control, sort: Sort, shell: Shell) -> Causes:
    known = known_paths.find(queue.schedd_queue)
    outside = list(outside_spool.find(usage, known, control))
    damage, lost = None, None
    if log := usage.survey.lost_log:
        lost = Lost(log.path, log.summary, rescue.steps(log, shell))
    elif not queue.live:
        with contextlib.suppress(JanitorError):  # The survey has said that it cannot read the log.
            damage = queue.schedd_queue.log_damage()
    control.proceed()
    cluster_files = list(_cluster_files(usage, sort))
    return Causes(_paths(usage, known, sort), cluster_files, outside, damage, lost)


def worth_explaining(usage: Usage, sort: Sort) -> float:
    return max(sort.of(usage.inventory.total().amount) / 5, _WORTH_EXPLAINING[sort])


def _cluster_files(usage: Usage, sort: Sort) -> Iterator[Paths]:
    # There can be a file for each of 100,000 clusters, so their sum is looked at first.
    states = filter(_is_queued, usage.inventory.rows(By.STATE, sort=sort, of=Of.CLUSTERS))
    if sum(sort.of(row.amount) for row in states) < worth_explaining(usage, sort):
        return
    rows = list(filter(_is_queued, usage.inventory.paths(Of.CLUSTERS)))
    for ending, about in _ABOUT_CLUSTER_FILE.items():
        if alike := largest_first((row for row in rows if row.key.endswith(ending)), sort):
            steps = [Step(f"{about} {_CLUSTER_FILE_STAYS}")]
            yield Paths(Row.sum(alike[0].key, alike), alike, Kind.INPUT, steps)


def _is_queued(row: Row) -> bool:
    return row.state not in (Kind.ORPHAN, Kind.IN_DOUBT, Status.UNKNOWN.label)


def _paths(usage: Usage, known: list[KnownPath], sort: Sort) -> list[Paths]:
    alike: dict[tuple[str, KnownPath | None], list[Row]] = {}
    for row in usage.inventory.paths(Of.NO_JOB):
        known_as = next((each for each in known if each.covers(row.key)), None)
        alike.setdefault((row.kind, known_as), []).append(row)
    found = []
    for (kind, known_as), rows in alike.items():
        large, rest = largest.split_off_the_large(rows, sort)
        for members in filter(None, [*([row] for row in large), rest]):
            names = first_few([row.key for row in members], 1)
            name = names.removeprefix(f"{usage.volumes[0].root}/")
            steps = known_as.steps if known_as else [_about(kind, members[0].key)]
            found.append(Paths(Row.sum(name, members), members, kind, steps))
    return largest.ranked(found, sort)


def _about(kind: str, path: str) -> Step:
    return Step(_ABOUT_KIND[kind]) if kind in _ABOUT_KIND else known_paths.about_unknown(path)
