"""Carrying out a plan while the schedd may start any job: watch, ask, move, ask again.

A job's directory is watched from before the first question until its last file has left. A start
from before the watch shows in the first answer, and a later one trips the watch. So it does not
matter how old the answer is when the files move.
"""

import math
import os
import resource
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from janitor.condor.queue import Queue
from janitor.config import Action
from janitor.control import Control
from janitor.errors import JanitorError, LeaveAloneError, skip_for
from janitor.model import Job, JobId, JobPlan, Status
from janitor.quarantine.move import Move
from janitor.quarantine.session import Session
from janitor.reasons import Cause, Skip
from janitor.spool.roots import Place

BATCH = 250  # jobs; each batch costs the schedd two passes over its whole queue
# A batch keeps its jobs' listings in memory, and checks each file again while files are out.
FILES_PER_BATCH = 200_000
DESCRIPTORS = 4096
SPARE_DESCRIPTORS = 150  # for deleting a deep tree, and for the service's scrapers
# While files are out, a slow answer counts as none: this many seconds, or this many times
# what the last one took.
PATIENCE = 5
# The seconds before each look at a job that was starting when its files came back. HTCondor 25
# takes 5 s or more from a failed transfer to the hold.
LOOKS = (0, 1, 2, 3, 4, 5)
WINDOW = 0.02  # Kept only for release 1.0.0. Nothing reads it.


def carry_out(
    work: Sequence[tuple[Place, JobPlan]],
    action: Action,
    queue: Queue,
    session: Session,
    outcomes: dict[JobId, JobPlan],
) -> None:
    """Fills `outcomes` as it goes, so that they survive a failure part of the way through."""
    rolled_back: list[Job] = []
    for batch in _in_batches(work):
        session.control.show("Moving", len(outcomes), len(work))
        moves = [Move(session, place, plan, action) for place, plan in batch]
        try:
            # Leaving this block puts back the files of every move that was not confirmed.
            with ExitStack() as stack:
                for move in moves:
                    stack.enter_context(move)
                _move_batch(moves, queue, session.control)
        finally:
            outcomes.update({move.plan.id: move.outcome for move in moves if move.outcome})
        rolled_back += [move.plan.job for move in moves if move.rolled_back and move.plan.job]
        session.control.proceed()
    _name_new_holds(rolled_back, queue, session)


def _in_batches(work: Sequence[tuple[Place, JobPlan]]) -> list[list[tuple[Place, JobPlan]]]:
    most_jobs = _jobs_per_batch([plan for _, plan in work])
    batches: list[list[tuple[Place, JobPlan]]] = []
    files = 0
    for place, plan in work:
        if (
            not batches
            or len(batches[-1]) == most_jobs
            or files + plan.files_listed > FILES_PER_BATCH
        ):
            batches.append([])
            files = 0
        batches[-1].append((place, plan))
        files += plan.files_listed
    return batches


def _jobs_per_batch(plans: list[JobPlan]) -> int:
    """A move keeps open the job's directory, the one above, its transfer, and each part."""
    parts = (len({(g.origin, g.always_quarantine) for g in p.assessment.going}) for p in plans)
    each = 3 + max(parts, default=1)
    room = _descriptor_limit() - len(os.listdir("/proc/self/fd")) - SPARE_DESCRIPTORS
    return max(1, min(BATCH, room // each))


def _descriptor_limit() -> int:
    """The usual soft limit of 1,024 would mean more batches, and so more queries."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, DESCRIPTORS)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _move_batch(moves: list[Move], queue: Queue, control: Control) -> None:
    watched = []
    for move in moves:
        control.proceed()
        if _attempt(move, move.prepare):
            watched.append(move)
    if not watched:
        return

    asked = time.monotonic()
    first_answer = queue.recheck([move.plan.id for move in watched], math.inf)
    patience = PATIENCE * max(1, time.monotonic() - asked)
    moved = []
    for move in watched:
        if not control.stopping and _is_unchanged(move, first_answer) and _attempt(move, move.take):
            moved.append(move)
    if not moved:
        return

    # A running job can commit a checkpoint during the move, which trips no watch.
    second_answer = _ask_again(moved, queue, patience)
    confirmed = []
    for move in moved:
        verified = _is_unchanged(move, second_answer) and _attempt(move, move.verify)
        if verified and not control.cancelled and _attempt(move, move.confirm):
            confirmed.append(move)
    # Every job is settled before the first deletion begins, since that can take long.
    for move in confirmed:
        _attempt(move, move.finish)


def _attempt(move: Move, step: Callable[[], None]) -> bool:
    """If the step fails, this job's move is abandoned, and the others go on."""
    try:
        step()
    except (OSError, LeaveAloneError, JanitorError) as error:
        move.abandon(skip_for(error))
        return False
    return True


def _is_unchanged(move: Move, answer: dict[JobId, Job]) -> bool:
    return _attempt(move, lambda: move.require_same(answer.get(move.plan.id)))


def _ask_again(moved: list[Move], queue: Queue, seconds: float) -> dict[JobId, Job]:
    try:
        return queue.recheck([move.plan.id for move in moved], seconds)
    except JanitorError:
        for move in moved:
            move.abandon(Skip(Cause.STOPPED, "the schedd's second answer did not come"))
        raise


def _name_new_holds(jobs: list[Job], queue: Queue, session: Session) -> None:
    """A start that missed a file is held a moment later, when the file is long back."""
    for pause in LOOKS:
        if not jobs or session.control.stopping:
            return
        time.sleep(pause)
        fresh: dict[JobId, Job] = {}
        with suppress(JanitorError):  # The files are safe, so this must not fail the sweep.
            fresh = queue.recheck([job.id for job in jobs], PATIENCE)
        pairs = [(job, fresh[job.id]) for job in jobs if job.id in fresh]
        session.ledger.notices += [
            f"Job {now.id} was held just after its files were put back"
            f" ({now.hold_reason or 'no reason given'})."
            f" If the move caused the hold, run: condor_release {now.id}"
            for job, now in pairs
            if now.status is Status.HELD and (job.status, job.starts) != (now.status, now.starts)
        ]
        jobs = [job for job, now in pairs if now.running and not now.executing]
