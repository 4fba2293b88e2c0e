"""Carrying out a sweep's plans safely, although the schedd may start any job at any time.

Jobs are handled in batches. Each job has a `Move`, and `_move_batch` runs these steps:

1. Prepare: check that the files are as planned, write down what will move, and begin to watch the
   job's directory. The watch reports any process that opens the directory, as a start does.
2. Ask the schedd, and check that the job's ad is unchanged. An orphan must still have no ad.
3. Take: unless janitor was told to stop, rename the files out of the job's directory. The watch is
   checked before and after each rename.
4. Ask the schedd again, and check the ad in the same way.
5. Verify: check that the files that moved and the files that stayed are unchanged.
6. Confirm: mark the move as final, unless a reload of the configuration has cancelled the sweep.
7. Finish: delete the files, if the action is to delete. No earlier step deletes a user's file.

If a check fails, that job's move is abandoned and its files go back. `Part.abandon` lists the
exceptions.

The watch lasts from before step 2 until the job's last file has moved. If the job started before
the watch began, the answer in step 2 shows the start. If the job starts later, the watch reports
the start. So it does not matter how old the schedd's answer is when the files move.
"""

import math
import os
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress

from janitor.condor.queue import Rechecking
from janitor.core import Job, JobId, Plan, Status
from janitor.core.control import Control
from janitor.core.errors import JanitorError, LeaveAloneError, skip_for
from janitor.core.reasons import Cause, Skip
from janitor.quarantine.move import Move
from janitor.quarantine.session import Session
from janitor.rules.policy import Action
from janitor.spool.roots import Place

# The most jobs in one batch. For each batch, the schedd searches its whole queue twice.
BATCH = 250
# The limit on the files of all jobs in one batch. A batch keeps their listings in memory, and
# checks each file again while the moved files are out of their directories.
FILES_PER_BATCH = 200_000
ROOM_FOR_A_MOVE = 2**20  # XFS wants about this much free before it makes a new file.
WANTED_DESCRIPTOR_LIMIT = 4096  # janitor tries to raise its limit on open files to this number.
SPARE_DESCRIPTORS = 150  # Left free for deleting a deep tree, and for requests for metrics.
# Moved files must not wait long for the schedd's second answer. That query fails after this many
# seconds, or after this many times the duration of the first query, whichever is longer.
PATIENCE = 5
# The pauses, in seconds, before each check on a job that was starting when its files were put back.
# After a failed transfer, HTCondor 25 takes 5 seconds or more to hold the job.
HOLD_CHECK_PAUSES = (0, 1, 2, 3, 4, 5)


def carry_out(
    work: Sequence[tuple[Place, Plan]],
    action: Action,
    queue: Rechecking,
    session: Session,
    outcomes: dict[JobId, Plan],
) -> None:
    """Moves the files that the plans list, and stores what happened to each job in `outcomes`.

    `outcomes` is filled after each batch, so that the caller has the results so far even if this
    function raises.
    """
    rolled_back: list[Job] = []
    for batch in _in_batches(work, action):
        session.control.show("Moving", len(outcomes), len(work))
        moves = [Move(session, place, plan, action) for place, plan in batch]
        while moves:
            try:
                # Leaving this block puts back the files of every move that was not confirmed.
                with ExitStack() as stack:
                    for move in moves:
                        stack.enter_context(move)
                    _move_batch(moves, queue, session.control)
            finally:
                outcomes.update({move.plan.id: move.outcome for move in moves if move.outcome})
            rolled_back += [move.plan.job for move in moves if move.rolled_back and move.plan.job]
            moves = [rest for move in moves if (rest := move.rest())]
        session.control.proceed()
    _report_new_holds(rolled_back, queue, session)


def _in_batches(
    work: Sequence[tuple[Place, Plan]], action: Action
) -> Iterator[list[tuple[Place, Plan]]]:
    """A batch is smaller on a full volume, so that its deletions make room for the next one."""
    most_jobs = _jobs_per_batch([plan for _, plan in work])
    batch: list[tuple[Place, Plan]] = []
    files = 0
    for place, plan in work:
        if batch and (
            len(batch) == most_jobs
            or files + plan.files_listed > FILES_PER_BATCH
            or (action is Action.DELETE and _free_on(place) < len(batch) * ROOM_FOR_A_MOVE)
        ):
            yield batch
            batch, files = [], 0
        batch.append((place, plan))
        files += plan.files_listed
    if batch:
        yield batch


def _free_on(place: Place) -> int:
    with suppress(OSError):  # The move reports the error.
        return place.root.volume().free
    return 0


def _jobs_per_batch(plans: list[Plan]) -> int:
    """How many jobs fit into a batch without exceeding the limit on open files.

    A move keeps three directories open: the job's directory, its parent and the .tmp directory. It
    also keeps one directory open for each of its parts (see `Part`).
    """
    part_counts = (
        len({(claim.origin, claim.always_quarantine) for claim in p.assessment.going})
        for p in plans
    )
    per_move = 3 + max(part_counts, default=1)
    available = _descriptor_limit() - len(os.listdir("/proc/self/fd")) - SPARE_DESCRIPTORS
    return max(1, min(BATCH, available // per_move))


def _descriptor_limit() -> int:
    """Increases the soft limit on open files if possible, and returns the limit.

    The usual limit of 1,024 would mean more batches, and so more queries to the schedd.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, min(hard, WANTED_DESCRIPTOR_LIMIT)), hard)
        )
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _move_batch(moves: list[Move], queue: Rechecking, control: Control) -> None:
    watched = []
    for move in moves:
        control.proceed()
        if _attempt(move, move.prepare):
            watched.append(move)
    if not watched:
        return

    asked_at = time.monotonic()
    first_answer = queue.recheck([move.plan.id for move in watched], math.inf)
    timeout = PATIENCE * max(1, time.monotonic() - asked_at)
    moved = []
    for move in watched:
        if not control.stopping and _is_unchanged(move, first_answer) and _attempt(move, move.take):
            moved.append(move)
    if not moved:
        return

    # A running job can store a new checkpoint during the move, and the watch does not report that.
    # So the ad and the files are checked again.
    second_answer = _ask_again(moved, queue, timeout)
    confirmed = []
    for move in moved:
        verified = _is_unchanged(move, second_answer) and _attempt(move, move.verify)
        if verified and not control.cancelled and _attempt(move, move.confirm):
            confirmed.append(move)
    # Deleting can take long, so it begins only when every move is confirmed or abandoned.
    for move in confirmed:
        _attempt(move, move.finish)


def _attempt(move: Move, step: Callable[[], None]) -> bool:
    """Runs one step of a move, and returns whether the step succeeded.

    If the step fails, only this job's move is abandoned. The other jobs go on.
    """
    try:
        step()
    except (OSError, LeaveAloneError, JanitorError) as error:
        move.abandon(skip_for(error))
        return False
    return True


def _is_unchanged(move: Move, answer: dict[JobId, Job]) -> bool:
    """Whether the schedd's answer shows the job as it was planned. If not, abandons the move."""
    return _attempt(move, lambda: move.require_same(answer.get(move.plan.id)))


def _ask_again(moved: list[Move], queue: Rechecking, seconds: float) -> dict[JobId, Job]:
    """Returns the schedd's second answer. If none comes, abandons all these moves and raises."""
    try:
        return queue.recheck([move.plan.id for move in moved], seconds)
    except JanitorError:
        for move in moved:
            move.abandon(
                Skip(Cause.STOPPED, "the schedd did not answer when janitor checked the job again")
            )
        raise


def _report_new_holds(jobs: list[Job], queue: Rechecking, session: Session) -> None:
    """Adds a notice for each job that HTCondor holds just after janitor put its files back.

    If a starting job misses a file, HTCondor holds the job only some seconds later, when the file
    is already back. So a job that is still starting is checked several times.
    """
    for pause in HOLD_CHECK_PAUSES:
        if not jobs or session.control.stopping:
            return
        time.sleep(pause)
        fresh: dict[JobId, Job] = {}
        # The files are safe, so a failed query must not fail the sweep.
        with suppress(JanitorError):
            fresh = queue.recheck([job.id for job in jobs], PATIENCE)
        pairs = [(job, fresh[job.id]) for job in jobs if job.id in fresh]
        session.ledger.notices += [
            f"Job {now.id} was held just after its files were put back"
            f" ({now.hold.reason or 'no reason given'})."
            f" If the move caused the hold, run: condor_release {now.id}"
            for job, now in pairs
            if now.status is Status.HELD
            and (job.status, job.run.starts) != (now.status, now.run.starts)
        ]
        jobs = [job for job, now in pairs if now.running and not now.run.executing]
