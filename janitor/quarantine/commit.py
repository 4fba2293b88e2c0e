"""Carrying out a plan while the schedd may start any job: ask, move, ask again."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from janitor.condor.queue import Queue
from janitor.config import Action
from janitor.control import Control
from janitor.errors import JanitorError, LeaveAloneError, skip_for
from janitor.model import Job, JobId, JobPlan
from janitor.quarantine.move import Move
from janitor.quarantine.session import Session
from janitor.reasons import Cause, Skip
from janitor.spool.roots import Place

BATCH = 50
# A shadow lists the spool some 50 ms after its job turns running. No job's move begins on an
# answer older than this.
WINDOW = 0.02
# While files are out, a slow answer counts as none: this many seconds, or this many times
# what the last one took.
PATIENCE = 5


def carry_out(
    work: Sequence[tuple[Place, JobPlan]],
    action: Action,
    queue: Queue,
    session: Session,
    outcomes: dict[JobId, JobPlan],
) -> None:
    """Fills `outcomes` as it goes, so that they survive a failure part of the way through."""
    for start in range(0, len(work), BATCH):
        session.control.show("Moving", start, len(work))
        moves = [Move(session, place, plan, action) for place, plan in work[start : start + BATCH]]
        try:
            with ExitStack() as stack:
                for move in moves:
                    stack.enter_context(move)
                _batch(moves, queue, session.control)
        finally:
            outcomes.update({move.plan.id: move.outcome for move in moves if move.outcome})


def _attempt(move: Move, *steps: Callable[[], None]) -> bool:
    try:
        for step in steps:
            step()
    except (OSError, LeaveAloneError, JanitorError) as error:
        move.abandon(skip_for(error))
        return False
    return True


def _unchanged(move: Move, fresh: dict[JobId, Job]) -> bool:
    return _attempt(move, lambda: move.require_same(fresh.get(move.plan.id)))


def _batch(moves: list[Move], queue: Queue, control: Control) -> None:
    waiting: deque[Move] = deque()
    for move in moves:
        control.proceed()
        if _attempt(move, move.prepare):
            waiting.append(move)
    moved: list[Move] = []
    confirmed: list[Move] = []
    patience = math.inf
    # One answer is both the second for the jobs just moved, and the first for the next ones.
    while moved or (waiting and not control.stopping):
        asked = time.monotonic()
        ids = [move.plan.id for move in (*moved, *waiting)]
        try:
            fresh = queue.recheck(ids, patience if moved else math.inf)
        except JanitorError:
            for move in moved:
                move.abandon(Skip(Cause.STOPPED, "the schedd's second answer did not come"))
            _finish(confirmed)
            raise
        answered = time.monotonic()
        patience = PATIENCE * max(1, answered - asked)
        unchanged = [move for move in moved if _unchanged(move, fresh)]
        confirmed += unchanged
        # A roll-back takes time, after which this answer is stale.
        go_on = len(unchanged) == len(moved) and not control.stopping
        moved = _take_some(waiting, fresh, answered + WINDOW) if go_on else []
    _finish(confirmed)
    control.proceed()


def _take_some(waiting: deque[Move], fresh: dict[JobId, Job], until: float) -> list[Move]:
    moved = []
    while waiting:
        move = waiting.popleft()
        if _unchanged(move, fresh) and _attempt(move, move.take):
            moved.append(move)
        if time.monotonic() > until:
            break
    return moved


def _finish(confirmed: list[Move]) -> None:
    """Every job is verified before the first slow deletion begins."""
    for move in [move for move in confirmed if _attempt(move, move.verify)]:
        _attempt(move, move.finish)
