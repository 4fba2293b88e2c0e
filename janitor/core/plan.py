"""A plan: which of one job's files stay, which go, and why."""

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from janitor.core.files import Amount, Kind, Origin, relative_path
from janitor.core.job import Job, JobId
from janitor.core.reasons import ERRORS, Cause, Reason, Skip

LEFTOVERS = "leftovers"  # The name of the claim on files that belong to no checkpoint.


class Verdict(StrEnum):
    KEEP = "keep"
    REMOVE = "remove"


class Claim(Struct, frozen=True, gc=False):
    """A rule's verdict on files that must stay or go together.

    It is usually one checkpoint, but it can be anything that a rule knows, such as a core dump.
    """

    name: str
    verdict: Verdict  # The final verdict. The planner can change a rule's REMOVE to KEEP.
    # A short code for scripts, such as "superseded". It is a member of Reason, or a code that a
    # rule defines in its own file. Scripts depend on the spelling of each code.
    reason: str
    detail: str  # The reason in words, for people.
    arrival: float
    size: int
    files: tuple[str, ...]
    needs: tuple[str, ...] = ()  # Files that it also uses, but that another claim lists.
    origin: Origin = Origin.DIRECTORY
    always_quarantine: bool = False  # The files go to the quarantine even if the action is delete.

    # The planner fills in the remaining fields.
    rule: str = ""
    rule_kind: str = ""  # Rule.kind, unless the rule has given this claim a kind of its own.
    rule_verdict: Verdict | None = None  # What the rule said, before the planner had its say.
    held_back_by: Skip | None = None  # Why the files stay for now, though the rule would take them.
    amount: Amount = Amount()  # Measured only for files that go.

    @property
    def kind(self) -> str:
        """What `janitor usage` calls these files."""
        if self.rule_kind:
            return self.rule_kind
        is_needed = self.rule_verdict is Verdict.KEEP or self.reason is Reason.KEPT_BY_ANOTHER
        return Kind.CURRENT if is_needed else Kind.SUPERSEDED

    def overruled(self, reason: Reason, because: str) -> "Claim":
        """The same claim with the verdict KEEP. Its detail still begins with the rule's words."""
        detail = f"{self.detail}, but {because}"
        return replace(self, verdict=Verdict.KEEP, reason=reason, detail=detail)

    def held_back(self, skip: Skip) -> "Claim":
        return replace(self.overruled(Reason.LEFT_ALONE, skip.detail), held_back_by=skip)


class Fact(Struct, frozen=True, gc=False, array_like=True, order=True):
    """Something that a rule has learnt about a job, and that janitor stores for later sweeps.

    It must be stored because a sweep removes the files from which the rule learnt it.
    """

    what: str
    name: str
    value: int = 0
    # Set for a fact about one version of the file `name`. `value` is then the ctime that the file
    # had when the fact was learnt.
    identity: tuple[int, int, int] | None = None


class Assessment(Struct, frozen=True, gc=False):
    """What one rule says about a job. In a Plan, it is what all rules say, merged into one."""

    rule: str  # The rule's name, or for a KVM or Xen job the type of its virtual machine.
    claims: tuple[Claim, ...]  # Newest first.
    leftovers: Claim | None = None  # Files that go, but belong to no checkpoint.
    support: tuple[str, ...] = ()  # Files that stay because several checkpoints may share them.
    timestamps_only: bool = False  # The rule could not read a file, and judged by times alone.
    doubt: Skip | None = None  # Why the rule cannot judge this job, and so takes nothing.
    pattern: str = ""  # For a series, the pattern that matched.
    remarks: tuple[str, ...] = ()  # Problems with the job's attributes, for its owner.
    memory: frozenset[Fact] | None = None  # The facts to store. None keeps the stored ones.
    hidden: tuple[str, ...] = ()  # [[series]] patterns that match, but come after one that does.
    held_back_leftovers: Claim | None = None  # Reports list only the leftovers that go.
    # Names that are known to be current checkpoints. Unlike a claim, this stops no other rule.
    current: tuple[str, ...] = ()
    cannot_judge: str = ""  # Why a rule that is on does not see what this running job does.

    @property
    def going(self) -> list[Claim]:
        claims = [claim for claim in self.claims if claim.verdict is Verdict.REMOVE]
        return [*claims, self.leftovers] if self.leftovers else claims

    @property
    def waiting(self) -> list[Claim]:
        """The claims that a rule would take, but that were held back."""
        claims = [claim for claim in self.claims if claim.held_back_by]
        return [*claims, self.held_back_leftovers] if self.held_back_leftovers else claims

    def held_back(self, skip: Skip, only: Collection[Claim] | None = None) -> "Assessment":
        """A copy in which nothing goes. With `only`, just those claims are held back."""

        def is_affected(claim: Claim) -> bool:
            return claim.verdict is Verdict.REMOVE and (only is None or claim in only)

        claims = tuple(c.held_back(skip) if is_affected(c) else c for c in self.claims)
        changed = replace(self, claims=claims)
        if self.leftovers and is_affected(self.leftovers):
            leftovers = self.leftovers.held_back(skip)
            return replace(changed, leftovers=None, held_back_leftovers=leftovers)
        return changed


NO_CHECKPOINTS = Assessment("none", ())


class Estimate(Struct, frozen=True, gc=False):
    """What a rule that is off would take if the admin turned it on."""

    rule: str
    total: Amount = Amount()
    beyond_sweep: Amount = Amount()  # The part of `total` that no rule that is on takes.
    # The part of `beyond_sweep` that no earlier rule that is off would take. These can be added up.
    beyond_earlier_rules: Amount = Amount()

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.rule,
            self.total + other.total,
            self.beyond_sweep + other.beyond_sweep,
            self.beyond_earlier_rules + other.beyond_earlier_rules,
        )


class Plan(Struct, frozen=True, gc=False):
    """Everything that was decided about one job. Reports read it, and decide nothing again."""

    id: JobId
    owner: str
    path: str
    job: Job | None  # None for an orphan, which is a directory whose job has left the queue.
    assessment: Assessment = NO_CHECKPOINTS
    skip: Skip | None = None  # Why nothing is taken from this job now.
    total: int = 0  # The bytes in the job's directory.
    waiting: int = 0  # The bytes that would go if they had not been held back.
    # A hash of the names, sizes and times that the plan is based on. A move checks it again.
    fingerprint: int = 0
    names_to_recheck: frozenset[str] | None = None  # The names in that hash. None means all.
    estimates: tuple[Estimate, ...] = ()
    patterns: tuple[str, ...] = ()  # The patterns of the job's series that matched some files.
    files_listed: int = 0  # All of the job's files, at any depth. This limits the size of a batch.
    # What the rules that are off say about the job's files. It only tells reports their kinds.
    inactive_claims: tuple[Claim, ...] = ()

    @property
    def names_going(self) -> list[tuple[Origin, str]]:
        """Each name that goes, with the directory in which it lies."""
        return [(claim.origin, name) for claim in self.assessment.going for name in claim.files]

    @property
    def paths_going(self) -> list[str]:
        """What goes, as paths from the job's directory."""
        return [relative_path(self.id, origin, name) for origin, name in self.names_going]

    @property
    def takes_transfer(self) -> bool:
        return any(claim.origin is Origin.TRANSFER for claim in self.assessment.going)

    @property
    def amount_going(self) -> Amount:
        return amount_of(self.assessment.going)

    def is_skipped(self, cause: Cause) -> bool:
        return self.skip is not None and self.skip.cause is cause

    @property
    def failed(self) -> bool:
        return self.skip is not None and self.skip.cause in ERRORS

    @property
    def state(self) -> str:
        if self.job:
            return self.job.status.label
        is_in_doubt = self.failed or self.is_skipped(Cause.QUEUE_IN_DOUBT)
        return str(Kind.IN_DOUBT if is_in_doubt else Kind.ORPHAN)


def amount_of(claims: Iterable[Claim]) -> Amount:
    return Amount.sum([claim.amount for claim in claims])


def leave_alone(plan: Plan, skip: Skip) -> Plan:
    """The same plan, except that nothing goes."""
    return replace(leave_some(plan, plan.assessment.going, skip), skip=skip)


def leave_some(plan: Plan, claims: Sequence[Claim], skip: Skip) -> Plan:
    """The same plan, except that these claims stay."""
    assessment = plan.assessment.held_back(skip, set(claims))
    return replace(plan, assessment=assessment, waiting=plan.waiting + amount_of(claims).size)
