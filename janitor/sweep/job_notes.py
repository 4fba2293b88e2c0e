"""Writing down what the rules must remember, because a sweep takes the evidence for it away."""

from janitor.checkpoints import facts
from janitor.config import Action
from janitor.errors import NO_SPACE, LeaveAloneError, describe, skip_for
from janitor.model import JobPlan, leave_alone
from janitor.quarantine import store
from janitor.quarantine.session import Session
from janitor.reasons import Cause, Skip
from janitor.spool.roots import Place

_NO_ROOM = Skip(
    Cause.NO_SPACE, "the volume is too full to record which of its checkpoints must stay"
)


class NoteWriter:
    """A job's note is written before its files go. Only a delete on a full volume goes first."""

    def __init__(self, session: Session, action: Action) -> None:
        self._session = session
        self._action = action
        self._postponed: list[tuple[Place, JobPlan]] = []

    def write(self, place: Place, plan: JobPlan) -> JobPlan:
        """Returns the plan that may now be carried out."""
        try:
            self._write(place, plan)
        except OSError as error:
            if error.errno not in NO_SPACE or self._action is not Action.DELETE:
                return leave_alone(plan, skip_for(error))
            if _alone_protects_a_checkpoint(place, plan):
                return leave_alone(plan, _NO_ROOM)
            self._postponed.append((place, plan))
        except LeaveAloneError as error:
            return leave_alone(plan, error.skip)
        return plan

    def write_postponed(self) -> None:
        """Call this after the deletions, which may have made room."""
        self._session.audit.flush()  # What was deleted has the first claim on that room.
        for place, plan in self._postponed:
            try:
                self._write(place, plan)
            except (OSError, LeaveAloneError) as error:
                if plan.leaving and plan.job and not plan.job.series:
                    self._session.ledger.notices.append(
                        f"Cannot write the note on job {plan.id}: {describe(error)}. If the job "
                        "declares a series later, that needs a pointer to keep a best model."
                    )

    def _write(self, place: Place, plan: JobPlan) -> None:
        assert plan.job
        assert plan.assessment.memory is not None
        self._session.remember(place.root, plan.job, plan.assessment.memory)


def _alone_protects_a_checkpoint(place: Place, plan: JobPlan) -> bool:
    """Whether the job's series could take a file later, should the note never be written."""
    assert plan.job
    new = (plan.assessment.memory or frozenset()) - store.noted(place.root, plan.job).memory
    # That the job deletes files is what makes a series keep the rest of its latest upload.
    return bool(plan.job.series) and (facts.DELETES in new or any(map(facts.protects, new)))
