"""The result of a sweep: what a commit did, or what a dry run would do."""

from msgspec import Struct, field

from janitor.config import Mode
from janitor.core import Amount, Estimate, JobId, Plan
from janitor.core.errors import ExitCode, JanitorError
from janitor.inventory import Usage
from janitor.inventory.survey import Survey
from janitor.quarantine.record import Removed
from janitor.quarantine.session import Ledger, new_id
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.policy import Action
from janitor.spool.queue_log import QueueLogFile
from janitor.spool.roots import Volume


class Sweep(Struct):
    mode: Mode
    action: Action
    whole: bool = True  # The sweep was not limited by --job or --constraint.
    id: str = field(default_factory=new_id)
    plans: list[Plan] = []  # After a commit, each plan says what really happened to its job.
    ledger: Ledger = field(default_factory=Ledger)
    notices: list[str] = []
    survey: Survey | None = None
    held: int = 0  # The bytes in the quarantine after a commit. In a dry run, the bytes there now.
    volumes: list[Volume] = []
    failure: JanitorError | None = None
    seconds: float = 0
    # The entries of the quarantine after a commit. In a dry run, the entries there now.
    holdings: list[QuarantineEntry] = []
    estimates: list[Estimate] = []  # What each rule that is off would take.
    # The totals of the whole spool after the sweep, if it measured them.
    usage: Usage | None = None
    removed: dict[JobId, Removed] = {}  # For each job that was swept, if [publish] is on.
    queue_log: QueueLogFile | None = None
    # True from the first move until `plans` has the results. If janitor runs out of memory in
    # between, only the audit log says what was removed.
    is_moving: bool = False

    @property
    def swept(self) -> list[Plan]:
        return [plan for plan in self.plans if plan.amount_going.size or plan.names_going]

    @property
    def gain(self) -> int:
        return sum(plan.amount_going.size for plan in self.plans)

    @property
    def files(self) -> int:
        return sum(plan.amount_going.files for plan in self.plans)

    @property
    def by_rule(self) -> dict[tuple[str, Action], Amount]:
        """The amount that was or would be taken, by rule and by action (quarantine or delete)."""
        taken: dict[tuple[str, Action], list[Amount]] = {}
        for plan in self.swept:
            for claim in plan.assessment.going:
                taken.setdefault((claim.rule, self.action.applied_to(claim)), []).append(
                    claim.amount
                )
        return {key: Amount.sum(amounts) for key, amounts in taken.items()}

    def amount(self, action: Action) -> Amount:
        return Amount.sum([a for (_, applied), a in self.by_rule.items() if applied is action])

    @property
    def quarantined(self) -> int:
        return (
            self.gain if self.action is Action.QUARANTINE else self.amount(Action.QUARANTINE).size
        )

    @property
    def freed(self) -> int:
        return self.gain - self.quarantined + sum(h.size for h in self.ledger.purged)

    @property
    def amount_freed(self) -> Amount:
        return self.amount(Action.DELETE) + Amount.sum(h.amount for h in self.ledger.purged)

    @property
    def changed_spool(self) -> bool:
        return self.mode is Mode.COMMIT and bool(self.swept or self.ledger.purged)

    @property
    def exit_code(self) -> ExitCode:
        if self.failure:
            nothing_done = self.failure.exit_code is ExitCode.FAILED
            changed = self.changed_spool or self.is_moving
            return ExitCode.PARTIAL if changed and nothing_done else self.failure.exit_code
        failed = self.ledger.errors or any(plan.failed for plan in self.plans)
        return ExitCode.PARTIAL if failed else ExitCode.DONE
