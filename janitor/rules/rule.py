"""What a rule is. docs/adding-a-rule.md shows how to write one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum, auto
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from janitor.core import Assessment, Claim, Entry, Job, Kind, Origin, Verdict
from janitor.core.reasons import Cause
from janitor.core.units import Duration
from janitor.rules.evidence import Evidence, Why, seconds


class Settings(Struct, frozen=True):
    """A rule's table in janitor.toml, such as [rules.orphans]. A rule adds its keys in a subclass.

    Give each key a default and a description. The man page prints both.
    """

    enabled: Annotated[bool, Meta(description="Whether the rule is on")] = False

    @property
    def ages(self) -> list[Duration]:
        """Every duration in the table. The service plans a job again when a file gets this old."""
        return [value for value in msgspec.structs.astuple(self) if isinstance(value, Duration)]


class JobSettings(Settings, frozen=True):
    """The table of a rule for jobs in the queue. The admin can limit such a rule to some jobs."""

    constraint: Annotated[
        str,
        Meta(description=("The rule applies only to the jobs that match this ClassAd expression")),
    ] = "true"


# Each rule's table, by the rule's name. A rule that is missing here uses its defaults.
Tables = Mapping[str, Settings]


class OwnerSwitch(Struct, frozen=True):
    """A job attribute with which an owner turns a rule on or off, whatever the admin has set."""

    submit_line: str  # The line in a submit file that turns the rule on.
    value_in: Callable[[Job], bool | None]  # Returns None if the owner has not set the attribute.


class State(Enum):
    """Whether a rule applies to one job."""

    ON = auto()
    OFF = auto()  # Reports say what the rule would take if the admin turned it on.
    EXCLUDED = auto()  # The rule's constraint or the job's owner keeps the rule away from this job.


class Rule(Struct, frozen=True, kw_only=True):
    """A rule's logic and its description.

    The configuration, the reports, the metrics, the man page and the inventory all read
    this description, so none of them has to know any rule by name.
    """

    name: str
    # What the rule removes, worded to complete the sentence "Removes ...".
    summary: str
    # Gets the evidence about one job and the rule's table. It returns verdicts on the files that
    # the rule recognises, or an empty list. It must not change anything, or read the clock.
    judge: Callable[[Evidence, Any], Sequence[Assessment]]
    # A quick test that is false only if `judge` would return an empty list. Most jobs have nothing
    # for any rule, and janitor then spends no more time on them. It must not read any file.
    may_apply: Callable[[Evidence], bool] = lambda _: True
    # The rule's table with its default values. A rule that has no table is always on.
    defaults: Settings | None = None
    # What `janitor usage` calls the files that the rule recognises, even while the rule is off.
    # Leave this empty for checkpoints, which count as current or superseded by their verdict.
    kind: str = ""
    # If true, the rule's files go to the quarantine even if policy.action is "delete". The only
    # exception is a job whose owner has turned the rule on.
    always_quarantines: bool = False
    # If true, any file of the job can affect the verdicts. The rule then waits for policy.settle,
    # and a change to any file cancels the move. If false, only a change to a file that the rule
    # has a verdict on does. A core dump can then go while the log beside it is growing.
    depends_on_all_files: bool = True
    # The reasons to skip a job that do not stop this rule. See `core.job_state`.
    exempt_from: frozenset[Cause] = frozenset()
    owner_switch: OwnerSwitch | None = None
    # For `janitor explain`: why the rule cannot judge this job, or "" if it can.
    why_not_judged: Callable[[Evidence], str] | None = None
    # For `janitor explain`: from the names of all of a job's generations, how many times the job
    # started from the beginning and not from a checkpoint.
    count_fresh_starts: Callable[[Collection[str]], int] | None = None

    @property
    def takes_orphans(self) -> bool:
        return self.kind == Kind.ORPHAN

    def settings_in(self, tables: Tables) -> Settings | None:
        return tables.get(self.name, self.defaults)

    def is_enabled(self, tables: Tables) -> bool:
        """Whether the rule is on at this site. A constraint or an owner can still exclude a job."""
        settings = self.settings_in(tables)
        return settings is None or settings.enabled

    def owners_choice(self, job: Job) -> bool | None:
        return self.owner_switch.value_in(job) if self.owner_switch else None

    def state_for(self, job: Job, tables: Tables) -> State:
        if self.defaults is None:
            return State.ON
        if (choice := self.owners_choice(job)) is not None:
            return State.ON if choice else State.EXCLUDED
        if self.name in job.matches.excluded_from:
            return State.EXCLUDED
        return State.ON if self.is_enabled(tables) else State.OFF


def claim(
    name: str,
    entries: Sequence[Entry],
    *,
    stays_because: Why | None,
    goes_because: Why,
    origin: Origin = Origin.DIRECTORY,
) -> Claim:
    """A verdict on files that belong together. They go unless they have a reason to stay.

    Ask `Evidence.pin` for the reasons that hold for every rule. Files that stay are kept from all
    other rules too. A reason is a member of `Reason`, or a code of the rule's own.
    """
    reason, detail = stays_because or goes_because
    return Claim(
        name,
        Verdict.KEEP if stays_because else Verdict.REMOVE,
        reason,
        detail,
        arrival=max(map(seconds, entries)),
        size=sum(entry.size for entry in entries),
        files=tuple(sorted(entry.name for entry in entries)),
        origin=origin,
    )
