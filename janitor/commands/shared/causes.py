"""The causes of a full volume or a dead schedd that are not in a job's directory."""

import contextlib
from collections.abc import Iterator

from msgspec import Struct

from janitor.commands.shared import known_paths, largest, outside_spool, rescue
from janitor.commands.shared.commands import Commands, Step
from janitor.commands.shared.known_paths import KnownPath
from janitor.commands.shared.largest import Group
from janitor.commands.shared.outside_spool import Outside
from janitor.condor.messages import LogDamage
from janitor.condor.queue import HostQueue
from janitor.core import Kind
from janitor.core.control import Control
from janitor.core.errors import JanitorError
from janitor.core.text import first_few
from janitor.inventory.database import Of
from janitor.inventory.rows import Row, Sort, largest_first
from janitor.inventory.survey.lost_log import LostLog
from janitor.inventory.usage import Usage

_ABOUT_KIND: dict[str, str] = {
    Kind.QUARANTINE: (
        "These are the files that janitor has removed from jobs. They stay here until they are "
        "purged."
    ),
    Kind.RESERVE: "This is janitor's reserve. `janitor reserve release` frees it.",
    Kind.HTCONDOR: "HTCondor needs this, so do not move or delete it.",
}
_ABOUT_UNKNOWN = (
    "This belongs to no job, and does not seem to belong to HTCondor. Another program or a "
    "person put it into the spool. `ls -l` shows its owner, and `lsof` shows whether it is in "
    "use. Ask the owner before you move it to another volume."
)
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


class Paths(Group):
    """Files and directories in the spool, outside the jobs' directories. A row's key is a path."""

    kind: str
    steps: list[Step]  # What they are, and what can be done about them.


class Causes(Struct):
    paths: list[Paths] = []  # What belongs to no job and no cluster, largest first.
    cluster_files: list[Paths] = []
    outside: list[Outside] = []
    log_damage: LogDamage | None = None
    lost_log: LostLog | None = None
    rescue: list[Step] = []  # How to save the queue if its log is lost.


def find(
    usage: Usage, queue: HostQueue, control: Control, sort: Sort, commands: Commands
) -> Causes:
    known = known_paths.find(queue.schedd_queue)
    outside = list(outside_spool.find(usage, known, control))
    causes = Causes(_paths(usage, known, sort), list(_cluster_files(usage, sort)), outside)
    if lost := usage.survey.lost_log:
        causes.lost_log, causes.rescue = lost, rescue.steps(lost, commands)
    elif not queue.live:
        with contextlib.suppress(JanitorError):  # The survey has said that it cannot read the log.
            causes.log_damage = queue.schedd_queue.log_damage()
    control.proceed()
    return causes


def _cluster_files(usage: Usage, sort: Sort) -> Iterator[Paths]:
    rows = [row for row in usage.inventory.paths(Of.CLUSTERS) if _is_queued(row, usage)]
    for ending, about in _ABOUT_CLUSTER_FILE.items():
        if alike := largest_first((row for row in rows if row.key.endswith(ending)), sort):
            steps = [Step(f"{about} {_CLUSTER_FILE_STAYS}")]
            yield Paths(Row.sum(alike[0].key, alike), alike, Kind.INPUT, steps)


def _is_queued(row: Row, usage: Usage) -> bool:
    return row.id is not None and row.id.cluster in usage.survey.clusters


def _paths(usage: Usage, known: list[KnownPath], sort: Sort) -> list[Paths]:
    alike: dict[tuple[str, KnownPath | None], list[Row]] = {}
    for row in usage.inventory.paths(Of.NO_JOB):
        known_as = next((each for each in known if each.covers(row.key)), None)
        alike.setdefault((row.kind, known_as), []).append(row)
    found = []
    for (kind, known_as), rows in alike.items():
        steps = known_as.steps if known_as else [Step(_ABOUT_KIND.get(kind, _ABOUT_UNKNOWN))]
        large, rest = largest.split_off_the_large(rows, sort)
        for members in filter(None, [*([row] for row in large), rest]):
            names = first_few([row.key for row in members], 1)
            name = names.removeprefix(f"{usage.volumes[0].root}/")
            found.append(Paths(Row.sum(name, members), members, kind, steps))
    return largest.ranked(found, sort)
