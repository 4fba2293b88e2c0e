"""Carrying out a plan while the schedd may start any job: ask, move, ask again.

With the start gate, a job's sign goes up before the first question and comes down once its files
have gone for good or are back. A start before the sign shows in the first answer, and a start
after it waits. Without the gate the race can only be kept short.
"""

import math
import os
import resource
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from janitor.condor.queue import Queue
from janitor.config import Action
from janitor.errors import JanitorError, LeaveAloneError, skip_for
from janitor.model import Job, JobId, JobPlan, Status
from janitor.quarantine import signs
from janitor.quarantine.move import Move
from janitor.quarantine.session import Session
from janitor.reasons import Cause, Skip
from janitor.spool.roots import Place, Root, main_root

BATCH = 50
GATED_BATCH = 250  # Each batch costs the schedd two passes over its whole queue.
FILES_PER_BATCH = 40_000
FILES_OF_A_LARGE_JOB = 2000  # With more, it has a batch of its own.
DESCRIPTORS = 4096
SPARE_DESCRIPTORS = 150  # for deleting a deep tree, and for the service's scrapers
# A shadow lists the spool some 50 ms after its job turns running. Without the gate, moves begin
# for only this long after an answer has come.
WINDOW = 0.02
# No move begins on an answer that was asked more than this many seconds ago. A slow schedd is
# allowed twice what its last answer took, up to MAX_AGE.
AGE = 1.0
MAX_AGE = 10.0
MAX_STALE_ANSWERS = 3  # in a row
# While files are out, a slow answer counts as none: this many seconds, or this many times
# what the last one took.
PATIENCE = 5
# The seconds before each look at a job that was starting when its files came back. HTCondor 25
# takes 5 s or more from a failed transfer to the hold.
LOOKS = (0, 1, 2, 3, 4, 5)


def carry_out(
    work: Sequence[tuple[Place, JobPlan]],
    action: Action,
    queue: Queue,
    session: Session,
    outcomes: dict[JobId, JobPlan],
) -> None:
    """Fills `outcomes` as it goes, so that they survive a failure part of the way through."""
    site = queue.site()
    gate = main_root(site.spool) if signs.are_heeded(site) else None
    size = _gated_batch_size([plan for _, plan in work]) if gate else BATCH
    rolled_back: list[Job] = []
    for share in _in_batches(work, size):
        session.control.show("Moving", len(outcomes), len(work))
        moves = [Move(session, place, plan, action) for place, plan in share]
        batch = _Batch(queue, session, gate)
        try:
            with ExitStack() as stack:
                # Signs come down last, when whatever must go back is back.
                stack.callback(batch.take_down_signs)
                for move in moves:
                    stack.enter_context(move)
                batch.run(moves)
        finally:
            outcomes.update({move.plan.id: move.outcome for move in moves if move.outcome})
        rolled_back += [move.plan.job for move in moves if move.rolled_back and move.plan.job]
        session.control.proceed()
    # With the gate too: a shadow that is older than its configuration does not run it.
    _name_new_holds(rolled_back, queue, session)


def _in_batches(
    work: Sequence[tuple[Place, JobPlan]], most_jobs: int
) -> list[list[tuple[Place, JobPlan]]]:
    """A start waits until its whole batch is moved and verified, which takes time for each file."""
    batches: list[list[tuple[Place, JobPlan]]] = []
    alone = []
    files = 0
    for place, plan in work:
        if plan.listed > FILES_OF_A_LARGE_JOB:
            alone.append([(place, plan)])
            continue
        if not batches or len(batches[-1]) == most_jobs or files + plan.listed > FILES_PER_BATCH:
            batches.append([])
            files = 0
        batches[-1].append((place, plan))
        files += plan.listed
    return batches + alone


def _gated_batch_size(plans: list[JobPlan]) -> int:
    """A move keeps open its directory, the one above, its transfer, its lock, and each part."""
    parts = (len({(g.origin, g.always_quarantine) for g in p.assessment.going}) for p in plans)
    each = 4 + max(parts, default=1)
    room = _descriptor_limit() - len(os.listdir("/proc/self/fd")) - SPARE_DESCRIPTORS
    return max(1, min(GATED_BATCH, room // each))


def _descriptor_limit() -> int:
    """The usual soft limit of 1,024 would mean more batches, and so more queries."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, DESCRIPTORS)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


class _Batch:
    def __init__(self, queue: Queue, session: Session, gate: Root | None) -> None:
        self._gated = gate is not None  # until a sign cannot be put up
        self._gate = gate
        self._queue = queue
        self._session = session
        self._control = session.control
        self._signs: dict[JobId, ExitStack] = {}
        self._waiting: deque[Move] = deque()
        self._cleared: list[Move] = []  # by their second answer
        self._confirmed: list[Move] = []

    def run(self, moves: list[Move]) -> None:
        for move in moves:
            self._control.proceed()
            if self._attempt(move, move.prepare):
                self._waiting.append(move)
        for move in self._waiting:
            self._put_up_sign(move)
        try:
            self._move_all()
        except JanitorError:
            self._finish()
            raise
        self._finish()

    def take_down_signs(self) -> None:
        for job in list(self._signs):
            self._take_down_sign(job)

    def _put_up_sign(self, move: Move) -> None:
        if self._gate is None or move.plan.job is None:
            return
        sign = self._signs[move.plan.id] = ExitStack()
        try:
            sign.enter_context(signs.posted(self._gate, move.place))
        except FileNotFoundError:
            pass  # The job's directory is gone, which its move will notice.
        except (OSError, LeaveAloneError) as error:
            # A delete must work on a full volume.
            self._gated = False
            why = error.strerror if isinstance(error, OSError) else error
            notice = f"The start gate in {self._gate.path} was of no use to this sweep: {why}."
            if notice not in self._session.ledger.notices:
                self._session.ledger.notices.append(notice)

    def _take_down_sign(self, job: JobId) -> None:
        if sign := self._signs.pop(job, None):
            sign.close()

    def _attempt(self, move: Move, step: Callable[[], None]) -> bool:
        try:
            step()
        except (OSError, LeaveAloneError, JanitorError) as error:
            self._abandon(move, skip_for(error))
            return False
        return True

    def _abandon(self, move: Move, skip: Skip) -> None:
        move.abandon(skip)
        self._take_down_sign(move.plan.id)

    def _unchanged(self, move: Move, fresh: dict[JobId, Job]) -> bool:
        return self._attempt(move, lambda: move.require_same(fresh.get(move.plan.id)))

    def _move_all(self) -> None:
        """One answer is both the second for the jobs just moved, and the first for the next."""
        moved: list[Move] = []
        took, stale = 0.0, 0
        while moved or (self._waiting and not self._control.stopping):
            allowed = min(max(AGE, 2 * took), MAX_AGE)
            asked = time.monotonic()
            fresh = self._ask(moved, PATIENCE * max(1, took) if moved else math.inf)
            answered = time.monotonic()
            took = answered - asked
            unchanged = [move for move in moved if self._unchanged(move, fresh)]
            self._cleared += unchanged
            if self._gated:
                self._confirm()
            elif len(unchanged) < len(moved):
                moved = []
                continue  # A roll-back takes time, after which this answer is stale.
            before = len(self._waiting)
            moved = self._take_some(fresh, asked + allowed, answered + WINDOW)
            stale = stale + 1 if len(self._waiting) == before else 0
            if stale == MAX_STALE_ANSWERS:
                self._give_up(f"the schedd's answers were too old to act on ({took:.0f} s)")

    def _ask(self, moved: list[Move], seconds: float) -> dict[JobId, Job]:
        try:
            return self._queue.recheck([m.plan.id for m in (*moved, *self._waiting)], seconds)
        except JanitorError:
            for move in moved:
                self._abandon(move, Skip(Cause.STOPPED, "the schedd's second answer did not come"))
            raise

    def _take_some(self, fresh: dict[JobId, Job], too_old: float, window_ends: float) -> list[Move]:
        moved = []
        while self._waiting and not self._control.stopping and time.monotonic() < too_old:
            move = self._waiting.popleft()
            if self._unchanged(move, fresh) and self._attempt(move, move.take):
                moved.append(move)
            if not self._gated and time.monotonic() > window_ends:
                break
        if self._gated:
            # A job that is starting need not wait for its turn.
            self._waiting = deque(move for move in self._waiting if self._unchanged(move, fresh))
        return moved

    def _give_up(self, why: str) -> None:
        if self._waiting:
            self._session.ledger.notices.append(f"Some jobs were left alone: {why}.")
        while self._waiting:
            self._abandon(self._waiting.popleft(), Skip(Cause.STOPPED, why))

    def _confirm(self) -> None:
        verified = [move for move in self._cleared if self._attempt(move, move.verify)]
        self._cleared = []
        for move in verified:
            if self._attempt(move, move.confirm):
                self._confirmed.append(move)
                self._take_down_sign(move.plan.id)

    def _finish(self) -> None:
        """Every job is settled, and free to start, before the first slow deletion begins."""
        self._confirm()
        self.take_down_signs()
        for move in self._confirmed:
            self._attempt(move, move.finish)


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
