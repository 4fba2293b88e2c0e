"""The levers of `janitor advise`. A lever is one way to free space, such as a purge.

Each lever says how much it frees, whose files it takes, and how the admin applies it.
"""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from janitor import rules
from janitor.config import Action, Config
from janitor.model import Amount, ClusterId, Job, JobId, JobPlan, Status
from janitor.model.job_state import SPOOLING_INPUT, is_spooling_input
from janitor.model.limits import CEILING_SUBCODE, OLD_CEILING_REASON, SYSTEM_POLICY_HOLD
from janitor.quarantine.store import Holding
from janitor.reasons import Cause
from janitor.rules.rule import Rule
from janitor.spool.reserve import Reserve
from janitor.survey import Survey
from janitor.text import plural
from janitor.units import DAY, human_duration
from janitor.usage import Usage
from janitor.usage.commands import Commands

RESERVE, QUARANTINE, SWEEP, COMPLETED, HELD = "reserve", "quarantine", "sweep", "completed", "held"

_NAMES = "SYSTEM_PERIODIC_REMOVE_NAMES"
# The same test as Job.is_held_by_ceiling, for a job that is held.
_HELD_BY_CEILING = (
    f"(HoldReasonCode =?= {SYSTEM_POLICY_HOLD} && (HoldReasonSubCode =?= {CEILING_SUBCODE}"
    f' || regexp("{OLD_CEILING_REASON}", HoldReason) =?= true))'
)


class Options(Struct, frozen=True):
    held_for: float = 14 * DAY
    completed_for: float = 7 * DAY
    commands: Commands = Commands()

    @property
    def purge(self) -> str:
        return self.commands.janitor("quarantine", "purge", "--all", "--commit")

    @property
    def sweep(self) -> str:
        return self.commands.janitor("--commit")


class Lever(Struct):
    key: str
    effect: str  # Sentences that say what is lost.
    apply: str  # The command to run, or the lines to add to a configuration file.
    then: list[str] = []  # The commands that must be run after `apply` before the space is free.
    undo: bool = False  # The files can be restored until the last command in `then` has run.
    needs_schedd: bool = True
    preview: str = ""  # A command that lists everything that the lever would take.
    caveats: list[str] = []
    alone: Amount = Amount()  # What the lever frees if no other lever is applied.
    added: Amount = Amount()  # `alone`, minus what the earlier levers already take.
    jobs: set[JobId] = set()
    owners: dict[str, int] = {}  # How many bytes of `alone` belong to each owner.

    def add_files(self, job: JobId | None, owner: str, alone: Amount, added: Amount) -> None:
        """Adds the files of one job or cluster to the lever's totals."""
        self.alone += alone
        self.added += added
        self.owners[owner] = self.owners.get(owner, 0) + alone.size
        if job:
            self.jobs.add(job)

    @property
    def largest_owners(self) -> list[tuple[str, int]]:
        return sorted(self.owners.items(), key=lambda item: (-item[1], item[0]))


def reserve_lever(volumes: Sequence[Reserve], options: Options) -> Lever:
    """The first volume is that of SPOOL. A reserve on the other adds no room to the spool."""
    return Lever(
        RESERVE,
        "Deletes janitor's reserve, which holds nobody's data. The service makes it again once "
        "the schedd answers and there is plenty of room.",
        options.commands.janitor("reserve", "release"),
        needs_schedd=False,
        alone=Amount.sum(each.amount for each in volumes),
        added=volumes[0].amount,
    )


def purge_lever(holdings: Sequence[Holding], options: Options) -> Lever:
    lever = Lever(
        QUARANTINE,
        "Deletes what earlier sweeps took, for good. No queued job loses a file.",
        options.purge,
        needs_schedd=False,
        preview=options.commands.janitor("quarantine", "list"),
    )
    purgeable = [holding for holding in holdings if not (holding.unfinished or holding.damage)]
    for holding in purgeable:
        lever.add_files(holding.record.job, holding.record.owner, holding.amount, holding.amount)
    return lever


def warn_of_orphans(
    found: Sequence[Lever], holdings: Sequence[Holding], config: Config, options: Options
) -> None:
    """Adds a warning to each lever whose purge command would also delete the files of orphans."""
    present = any(holding.record.of_orphan for holding in holdings)
    for lever in found:
        rule = rules.named(lever.key)
        sweeps_orphans = rules.orphans_are_taken(config.rules) and lever.key != QUARANTINE
        adds_orphans = sweeps_orphans or (rule is not None and rule.takes_orphans)
        if options.purge in (lever.apply, *lever.then) and (present or adds_orphans):
            by_id = options.commands.janitor("quarantine", "purge", "JOB", "--commit")
            lever.caveats.append(
                "The purge also deletes orphans. If the schedd has lost its queue, they are all "
                f"that is left of those jobs. Until you know, purge the others with `{by_id}`; "
                "the purge's dry run names the orphans."
            )


def rule_levers(
    plans: Sequence[JobPlan], config: Config, options: Options, preen_would_delete: bool
) -> list[Lever]:
    """A lever for the sweep as it is configured, followed by a lever for each rule that is off."""
    quarantines = config.policy.action is Action.QUARANTINE
    going = [claim for plan in plans for claim in plan.assessment.going]
    sweep = Lever(
        SWEEP,
        "Takes superseded checkpoints, and whatever else the rules that are on claim.",
        options.sweep,
        undo=quarantines or (bool(going) and all(claim.always_quarantine for claim in going)),
        preview=options.commands.janitor("--dry-run"),
    )
    if sweep.undo or any(claim.always_quarantine for claim in going):
        sweep.then.append(options.purge)
    off = {
        rule.name: _of_rule(rule, quarantines, options)
        for rule in rules.RULES
        if not rule.is_enabled(config.rules)
    }
    for plan in plans:
        if plan.assessment.going:
            sweep.add_files(plan.id, plan.owner, plan.amount, plan.amount)
        for each in plan.estimates:
            off[each.rule].add_files(plan.id, plan.owner, each.total, each.beyond_earlier_rules)
    for lever in (sweep, *off.values()):
        if len(lever.jobs) > (most := config.policy.max_jobs_per_sweep):
            lever.caveats.append(f"One sweep takes {plural(most, 'job')}, so repeat it.")
        if preen_would_delete and options.purge in lever.then:
            lever.caveats.append(f"The sweep will refuse to quarantine. {Cause.PREEN.remedy}")
    return [sweep, *off.values()]


def _of_rule(rule: Rule, quarantines: bool, options: Options) -> Lever:
    undo = quarantines or rule.always_quarantines
    return Lever(
        rule.name,
        f"Takes {rule.summary}.",
        f"rules.{rule.name}.enabled = true",
        [options.sweep, options.purge] if undo else [options.sweep],
        undo,
    )


def job_removal_levers(
    seen: Survey, plans: Sequence[JobPlan], usage: Usage, options: Options, now: float
) -> list[Lever]:
    """The levers that remove jobs that have been completed, or held, for a long time.

    janitor itself never removes a job. Each lever is configuration that makes the schedd do so.
    """
    completed = _removal(
        COMPLETED,
        f"JobStatus == {Status.COMPLETED:d}",
        options.completed_for,
        "Results that their owners have not fetched are lost for good.",
        options.commands,
    )
    held = _removal(
        HELD,
        f"JobStatus == {Status.HELD:d} && HoldReasonCode =!= {SPOOLING_INPUT}"
        f" && !{_HELD_BY_CEILING}",
        options.held_for,
        "Their checkpoints, inputs and all their work so far are lost for good, "
        "and a DAG that has such a job fails. Jobs that janitor's ceiling holds are left out.",
        options.commands,
    )

    def lever_of(job: Job) -> Lever | None:
        age = now - job.since if job.since else -1
        if job.status is Status.COMPLETED and age > options.completed_for:
            return completed
        is_spared = is_spooling_input(job) or job.is_held_by_ceiling
        if job.status is Status.HELD and age > options.held_for and not is_spared:
            return held
        return None

    amounts, earlier = _amounts(usage), _taken_by_rules(plans)
    # These jobs have a directory that HTCondor does not use. Removing the job would not free that
    # directory.
    misplaced = {plan.id for plan in plans if plan.is_skipped(Cause.ELSEWHERE)}
    clusters: dict[int, list[Job]] = {}
    for job in seen.jobs.values():
        clusters.setdefault(job.id.cluster, []).append(job)
        if (lever := lever_of(job)) and job.id in amounts and job.id not in misplaced:
            alone = amounts[job.id]
            lever.add_files(job.id, job.owner, alone, alone - earlier.get(job.id, Amount()))
    for cluster, jobs in clusters.items():
        # A cluster's shared files are freed only if this lever removes all the cluster's jobs. The
        # survey knows only jobs that have a directory, so `jobs` is certain to be the whole cluster
        # only if the cluster was submitted with -spool.
        lever, shared = lever_of(jobs[0]), amounts.get(ClusterId(cluster))
        if lever and shared and all(job.in_spool and lever_of(job) is lever for job in jobs):
            lever.add_files(None, jobs[0].owner, shared, shared)
    return [completed, held]


def _removal(key: str, state: str, seconds: float, loss: str, commands: Commands) -> Lever:
    name = f"Janitor{key.capitalize()}"
    condition = f"{state} && time() - EnteredCurrentStatus > {seconds:.0f}"
    return Lever(
        key,
        f"Removes every job that has been {key} for over {human_duration(seconds)}, also those "
        f"with no files in the spool, for as long as the lines stay. {loss}",
        # The removal rule has its own name, so it does not replace any existing rule of the site.
        f"{commands.setting(_NAMES)} = $({_NAMES}) {name}\n"
        f"{commands.setting(f'SYSTEM_PERIODIC_REMOVE_{name}')} = {condition}",
        [commands.master("reconfig")],
        preview=commands.condor("q", "-allusers", "-constraint", condition),
        caveats=[
            "A job with `leave_in_queue = true` keeps its files until "
            f"`{commands.condor('qedit', 'JOB', 'LeaveJobInQueue', 'false')}`."
        ],
    )


def _amounts(usage: Usage) -> dict[JobId | ClusterId | None, Amount]:
    amounts: dict[JobId | ClusterId | None, Amount] = {}
    for share in usage.shares:
        amounts[share.id] = amounts.get(share.id, Amount()) + share.amount
    return amounts


def _taken_by_rules(plans: Iterable[JobPlan]) -> dict[JobId, Amount]:
    """For each job, the total that a sweep would take if every rule were on."""
    return {
        plan.id: plan.amount + Amount.sum(each.beyond_earlier_rules for each in plan.estimates)
        for plan in plans
        if plan.estimates or plan.assessment.going
    }
