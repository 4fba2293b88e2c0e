"""Writes a job's note, which is a small file with facts that the rules need in later sweeps.

The facts must be stored because a sweep removes the files from which the rules learnt them.
"""

from janitor.core import Plan, leave_alone
from janitor.core.errors import NO_SPACE, LeaveAloneError, describe, skip_for
from janitor.core.reasons import Cause, Skip
from janitor.quarantine import store
from janitor.quarantine.session import Session
from janitor.rules.checkpoints import facts
from janitor.rules.policy import Action
from janitor.spool.roots import Place

_NO_ROOM = Skip(
    Cause.NO_SPACE, "the volume is too full to record which of its checkpoints must stay"
)


class NoteWriter:
    """Writes each job's note before the job's files are moved.

    There is one exception. If the action is to delete and the volume is too full for the note, the
    note is written after the deletion, provided that no checkpoint depends on the note.
    """

    def __init__(self, session: Session, action: Action) -> None:
        self._session = session
        self._action = action
        self._postponed: list[tuple[Place, Plan]] = []

    def write(self, place: Place, plan: Plan) -> Plan:
        """Writes or postpones the note, and returns the plan. If that fails, the job is skipped."""
        try:
            self._write(place, plan)
        except OSError as error:
            if error.errno not in NO_SPACE or self._action is not Action.DELETE:
                return leave_alone(plan, skip_for(error))
            if note_protects_a_checkpoint(place, plan):
                return leave_alone(plan, _NO_ROOM)
            self._postponed.append((place, plan))
        except LeaveAloneError as error:
            return leave_alone(plan, error.skip)
        return plan

    def write_postponed(self) -> None:
        """Writes the postponed notes. Call this after the deletions, which may have made room."""
        # The audit log's record of the deletions matters more than the notes, so it gets the free
        # space first.
        self._session.audit.sync()
        for place, plan in self._postponed:
            try:
                self._write(place, plan)
            except (OSError, LeaveAloneError) as error:
                if plan.names_going and plan.job and not plan.job.instructions.series:
                    self._session.ledger.notices.append(
                        f"Cannot record which checkpoints of job {plan.id} must stay: "
                        f"{describe(error)}. If its owner sets +JanitorSeries later, the job also "
                        "needs +JanitorPointers to keep its best model."
                    )

    def _write(self, place: Place, plan: Plan) -> None:
        assert plan.job
        assert plan.assessment.memory is not None
        self._session.remember(place.root, plan.job, plan.assessment.memory)


def note_protects_a_checkpoint(place: Place, plan: Plan) -> bool:
    """Whether, without this note, the job's series could later remove a file that must stay."""
    assert plan.job
    new = (plan.assessment.memory or frozenset()) - store.noted(place.root, plan.job).memory
    # DELETES is the fact that the job deletes checkpoints itself. It protects files too: only if a
    # series knows this fact does it keep the other files of the job's latest upload.
    return bool(plan.job.instructions.series) and (
        facts.DELETES in new or any(map(facts.protects, new))
    )
