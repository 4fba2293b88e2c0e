"""Reading one job's directory, and planning from it."""

import contextlib
import time
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from janitor import plan as planner
from janitor.checkpoints.evidence import Evidence, Unread
from janitor.config import OptInRules, Policy
from janitor.model import Job, JobPlan, Origin
from janitor.quarantine import store
from janitor.reasons import Cause, Skip
from janitor.spool import listing
from janitor.spool.directory import JobDirectory
from janitor.spool.remains import Remains
from janitor.spool.roots import Place

ORPHAN = Skip(Cause.ORPHAN, "it is not in the queue")


class Subject(NamedTuple):
    place: Place
    job: Job
    has_note: bool
    policy: Policy
    rules: OptInRules

    def noted(self) -> store.Noted:
        return store.noted(self.place.root, self.job) if self.has_note else store.Noted()


def of_job(subject: Subject, opened: contextlib.ExitStack) -> tuple[JobPlan, Evidence]:
    directory = opened.enter_context(JobDirectory(subject.place))
    now, incoming, entries = time.time(), directory.incoming(), directory.entries()
    restored, swept, memory = subject.noted()
    links = directory.link_targets(entries)
    evidence = Evidence(
        subject.job,
        entries,
        directory,
        now,
        restored,
        swept,
        links,
        memory,
        subject.rules,
        incoming.entries,
    )
    plan = planner.decide(subject.place.path, evidence, incoming.transfer(now), subject.policy)
    if plan.leaving:
        witnesses = [e for e in entries if plan.witnesses is None or e.name in plan.witnesses]
        transfer = incoming.entries if plan.takes_transfer else ()
        judged = {Origin.DIRECTORY: witnesses, Origin.TRANSFER: transfer}
        plan = replace(plan, fingerprint=listing.fingerprint_of(judged))
    return plan, evidence


def of_orphan(
    subject: Subject, origins: Collection[Origin], doubt: Skip | None, queue_created: int
) -> tuple[JobPlan, Evidence]:
    with Remains(subject.place, origins) as remains:
        judged = remains.listing()
    evidence = Evidence(
        subject.job,
        (),
        Unread(),
        time.time(),
        subject.noted().restored,
        settings=subject.rules,
        remains=judged,
        doubt_of_queue=doubt,
        queue_created=queue_created,
    )
    plan = planner.decide(subject.place.path, evidence, None, subject.policy)
    skip = plan.skip if plan.leaving else plan.skip or _why_it_stays(plan)
    return replace(plan, job=None, skip=skip, fingerprint=listing.fingerprint_of(judged)), evidence


def _why_it_stays(plan: JobPlan) -> Skip:
    claims = plan.assessment.generations
    return Skip(Cause.ORPHAN, f"{ORPHAN.detail}, but {claims[0].detail}") if claims else ORPHAN
