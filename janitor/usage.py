"""Who and what fills the spool. Read-only."""

import contextlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from janitor.checkpoints import undeclared
from janitor.checkpoints.evidence import Evidence
from janitor.checkpoints.series import HTCONDORS_OWN
from janitor.config import Policy
from janitor.control import Control
from janitor.errors import LeaveAloneError, describe
from janitor.model import QUARANTINE, Form, JobId, JobPlan, Kind, Verdict
from janitor.parallel import map_items
from janitor.reasons import Cause, Reason
from janitor.spool import fs, tree
from janitor.spool.directory import COMMIT_MARKER
from janitor.spool.roots import Layout, Place, Root, Volume
from janitor.survey import Survey, owner_on_disk
from janitor.units import HOUR

__all__ = ["Kind"]

_SPOOL_FILE = re.compile(
    r"\.schedd_.*|\.pgpass|job_queue\.log.*|.*history.*|Accountant.*|spool_version|SCHEDD\.lock"
    r"|local_univ_execute|.*Offline(Log|Ads).*|checkpoint-cleanup|TokensDatabase.*|startd_disk\.img"
    r"|cluster[0-9]+\.ickpt\.subproc0|condor_submit\.[0-9]+\..*|exe-.*|.*\.ccb_reconnect"
)


class By(StrEnum):
    JOB = "job"
    OWNER = "owner"
    STATE = "state"
    KIND = "kind"


class Share(NamedTuple):
    """Bytes of no job have their kind in brackets for a job and an owner."""

    job: str
    owner: str
    state: str
    kind: Kind
    size: int
    files: int
    reclaimable: int = 0


class Row(Struct):
    key: str
    size: int = 0
    files: int = 0
    reclaimable: int = 0

    @classmethod
    def sum(cls, key: str, rows: Sequence["Row"]) -> "Row":
        sizes = zip(*((row.size, row.files, row.reclaimable) for row in rows), strict=True)
        return cls(key, *map(sum, sizes))


class Usage(Struct):
    shares: list[Share] = []
    hints: dict[JobId, undeclared.Hint] = {}
    volumes: list[Volume] = []
    errors: list[str] = []
    notices: list[str] = []

    def largest_hints(self) -> list[tuple[JobId, undeclared.Hint]]:
        return sorted(self.hints.items(), key=lambda item: -item[1].size)

    def rows(self, by: By) -> list[Row]:
        """Largest first."""
        rows: dict[str, Row] = {}
        for share in self.shares:
            key = str(getattr(share, by))
            row = rows.get(key) or rows.setdefault(key, Row(key))
            row.size += share.size
            row.files += share.files
            row.reclaimable += share.reclaimable
        return sorted(rows.values(), key=lambda row: (-row.size, row.key))


class Appraisal(Struct):
    """What a job's directory holds, as far as its plan tells."""

    place: Place
    totals: dict[Kind, list[int]] | None = None  # bytes and files; None if it must be walked
    kinds: dict[str, Kind] = {}  # by name, for that walk
    gain: int = 0
    hint: undeclared.Hint | None = None
    plan: JobPlan | None = None


def appraise(seen: Survey, place: Place, policy: Policy) -> tuple[Appraisal, JobPlan]:
    with seen.examined(place, policy) as (plan, evidence):
        return appraisal_of(place, plan, evidence), plan


def appraisal_of(place: Place, plan: JobPlan, evidence: Evidence | None) -> Appraisal:
    """While the evidence is open, so that one walk serves sweeps and reports."""
    appraisal = Appraisal(place, gain=plan.gain, plan=plan)
    if evidence is None or plan.job is None:
        return appraisal
    kinds, entries = _kinds(plan), evidence.entries
    # A listing serves unless it has links, which may share their bytes with other names.
    if Form.IRREGULAR in [entry.form for entry in entries]:
        appraisal.kinds = kinds
    else:
        appraisal.totals = _totals([(e.name, e.size, e.files) for e in entries], kinds)
    with contextlib.suppress(OSError, LeaveAloneError):  # A hint is never worth an error.
        appraisal.hint = undeclared.find(evidence, kinds)
    return appraisal


def _totals(sizes: Iterable[tuple[str, int, int]], kinds: dict[str, Kind]) -> dict[Kind, list[int]]:
    totals: dict[Kind, list[int]] = {}
    for name, size, files in sizes:
        kind = kinds.get(name) or _unclaimed_kind(name)
        total = totals.get(kind) or totals.setdefault(kind, [0, 0])
        total[0] += size
        total[1] += files
    return totals


def measure(seen: Survey, policy: Policy | None, control: Control) -> Usage:
    """Without a policy nothing is planned: sizes are exact, but checkpoints count as other."""
    work = (lambda place: appraise(seen, place, policy)[0]) if policy else Appraisal
    return tally(seen, map_items(work, seen.subjects, control, "Measuring"), control)


def tally(seen: Survey, appraisals: Iterable[Appraisal], control: Control) -> Usage:
    """The jobs as appraised, and all that lies around them."""
    meter = Meter(seen, control)
    for appraisal in appraisals:
        meter.job(appraisal)
    for layout in seen.layouts:
        meter.around_jobs(layout)
    return meter.usage


def _kinds(plan: JobPlan) -> dict[str, Kind]:
    assessment = plan.assessment
    kinds = dict.fromkeys(assessment.support, Kind.CURRENT)
    for generation in assessment.generations:
        # A generation that only the job's state holds back is superseded all the same.
        held_back = generation.reason is Reason.LEFT_ALONE and not assessment.doubt
        superseded = generation.verdict is Verdict.REMOVE or held_back
        kind = generation.kind or (Kind.SUPERSEDED if superseded else Kind.CURRENT)
        kinds |= dict.fromkeys(generation.files, kind)
    if assessment.leftovers:
        kinds |= dict.fromkeys(assessment.leftovers.files, Kind.SUPERSEDED)
    return kinds


def _unclaimed_kind(name: str) -> Kind:
    if name.startswith(HTCONDORS_OWN):
        return Kind.HTCONDOR
    return Kind.CORE_DUMP if undeclared.is_core_dump(name) else Kind.OTHER


def _is_empty(place: Place, suffix: str) -> bool:
    try:
        with (
            fs.Closing(place.root.open((*place.levels, place.name + suffix), trusting=True)) as fd,
            os.scandir(fd) as items,
        ):
            return next(items, None) is None
    except (OSError, LeaveAloneError):
        return False


class Meter:
    def __init__(self, seen: Survey, control: Control) -> None:
        self.usage = Usage(errors=list(seen.errors), notices=list(seen.notices))
        self._seen = seen
        self._control = control
        self._linked: set[tuple[int, int]] = set()
        self._roots = {root.path for root in seen.roots}

    def job(self, appraisal: Appraisal) -> None:
        place, totals = appraisal.place, appraisal.totals
        if totals is None:
            found = self._walk(place.root, (*place.levels, place.name))
            totals = _totals(((top, status.st_size, 1) for top, status in found), appraisal.kinds)
        if appraisal.hint:
            self.usage.hints[place.id] = appraisal.hint
        whose = self._whose(place)
        for kind, (size, files) in totals.items():
            gain = appraisal.gain if kind is Kind.SUPERSEDED else 0
            shown = kind if place.id in self._seen.jobs else Kind.ORPHAN
            self.usage.shares.append(Share(*whose, shown, size, files, gain))

    def _whose(self, place: Place, suffix: str = "") -> tuple[str, str, str]:
        if job := self._seen.jobs.get(place.id):
            return str(place.id), job.owner, job.status.label
        return str(place.id), owner_on_disk(place, suffix), "orphan"

    def transfer(self, place: Place, suffix: str) -> None:
        if _is_empty(place, suffix):  # as nearly every one is
            return
        size = files = 0
        live = suffix == ".swap"
        for top, status in self._walk(place.root, (*place.levels, place.name + suffix)):
            size, files = size + status.st_size, files + 1
            live = live or top == COMMIT_MARKER or time.time() - status.st_mtime < HOUR
        if files:
            kind = Kind.OTHER if live else Kind.DEAD_TRANSFER
            if place.id not in self._seen.jobs:
                kind = Kind.ORPHAN
            self.usage.shares.append(Share(*self._whose(place, suffix), kind, size, files))

    def around_jobs(self, layout: Layout) -> None:
        root = layout.root
        for place, suffix in layout.transfers:
            self.transfer(place, suffix)
        # A commit may have made the quarantine since the root was listed.
        for parts in sorted({*layout.others, (QUARANTINE,)}):
            kind = Kind.HTCONDOR if _SPOOL_FILE.fullmatch(parts[-1]) else Kind.OTHER
            if parts == (QUARANTINE,):
                kind = Kind.QUARANTINE
            size = files = 0
            for _, status in self._walk(root, parts):
                size, files = size + status.st_size, files + 1
            if files:
                self.usage.shares.append(Share(f"({kind})", f"({kind})", kind, kind, size, files))
        self.usage.volumes.append(root.volume())

    def _walk(self, root: Root, parts: tuple[str, ...]) -> Iterator[tuple[str, os.stat_result]]:
        """Each file, with the name of what holds it one level down. Hard links count once."""
        path = "/".join((root.path, *parts))
        if any(other == path or other.startswith(path + "/") for other in self._roots):
            return  # That root is measured by itself.

        def report(error: Exception) -> None:
            if isinstance(error, LeaveAloneError):
                if error.skip.cause is not Cause.CHANGED:
                    self.usage.notices.append(f"Not counted in {path}: {error}.")
            elif not isinstance(error, FileNotFoundError):
                self.usage.errors.append(f"Not counted in {path}: {describe(error)}.")

        try:
            with fs.Closing(root.open(parts[:-1], trusting=True)) as parent:
                for found in tree.walk(parent, parts[-1], report):
                    self._control.proceed()
                    if not stat.S_ISDIR(found.status.st_mode) and self._is_new(found.status):
                        yield found.branch, found.status
        except (OSError, LeaveAloneError) as error:
            report(error)

    def _is_new(self, status: os.stat_result) -> bool:
        if status.st_nlink == 1:
            return True
        known = len(self._linked)
        self._linked.add((status.st_dev, status.st_ino))
        return len(self._linked) > known
