"""The result of a sweep: what a commit did, or what a dry run would do."""

from functools import cached_property

from msgspec import Struct, field

from janitor.config import Mode
from janitor.core import Amount, Estimate, JobId, Plan
from janitor.core.errors import ExitCode, JanitorError
from janitor.inventory.survey import Survey
from janitor.inventory.usage import Usage
from janitor.quarantine.record import Removed
from janitor.quarantine.session import Ledger, new_id
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.planner import estimates
from janitor.rules.policy import Action
from janitor.spool.queue_log import QueueLogFile
from janitor.spool.roots import Volume


class Published(Struct, frozen=True):
    edits: int = 0
    deferred: int = 0  # The number of edits that are left for a later sweep.
    failure: str = ""
    held_by_ceiling: int = 0
    releasable: int = 0  # How many of the jobs that the ceiling holds are now under it.


class Sweep(Struct, frozen=True, dict=True):
    mode: Mode
    action: Action
    whole: bool = True  # The sweep was not limited by --job or --constraint.
    id: str = field(default_factory=new_id)
    plans: list[Plan] = []  # After a commit, each plan says what really happened to its job.
    ledger: Ledger = field(default_factory=Ledger)
    notices: list[str] = []
    failure: JanitorError | None = None
    seconds: float = 0
    # These are as after the sweep. After a failure, the first two may be empty.
    usage: Usage | None = None
    entries: list[QuarantineEntry] = []
    volumes: list[Volume] = []
    queue_log: QueueLogFile | None = None
    survey: Survey | None = None  # None unless the schedd has answered.
    removed: dict[JobId, Removed] = {}  # For each job that was swept, if [publish] is on.
    # janitor ran out of memory while it moved files, so only the audit log says what was removed.
    was_moving: bool = False
    published: Published = Published()
    limits_failed: bool = False

    @property
    def estimates(self) -> list[Estimate]:
        """What each rule that is off would take."""
        return estimates.totals(result.plan for result in self.usage.results) if self.usage else []

    @property
    def in_quarantine(self) -> int:
        return sum(entry.size for entry in self.entries)

    @cached_property
    def swept(self) -> list[Plan]:
        return [plan for plan in self.plans if plan.assessment.going]

    @cached_property
    def amount_going(self) -> Amount:
        return Amount.sum(self.by_rule.values())

    @cached_property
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
    def amount_freed(self) -> Amount:
        return self.amount(Action.DELETE) + Amount.sum(e.amount for e in self.ledger.purged)

    @property
    def changed_spool(self) -> bool:
        return self.mode is Mode.COMMIT and bool(self.swept or self.ledger.purged)

    @property
    def exit_code(self) -> ExitCode:
        if self.failure:
            nothing_done = self.failure.exit_code is ExitCode.FAILED
            changed = self.changed_spool or self.was_moving
            return ExitCode.PARTIAL if changed and nothing_done else self.failure.exit_code
        failed = self.ledger.errors or any(plan.failed for plan in self.plans)
        return ExitCode.PARTIAL if failed else ExitCode.DONE
