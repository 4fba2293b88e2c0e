"""Each lever: what it frees, whom it affects, and the line that applies it."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from janitor import rules
from janitor.config import Action, Config
from janitor.model import Amount, Job, JobId, JobPlan, Status
from janitor.objections import SPOOLING_INPUT, is_spooling_input
from janitor.quarantine.store import Holding
from janitor.reasons import Cause
from janitor.survey import Survey
from janitor.text import plural
from janitor.units import DAY, human_duration
from janitor.usage.shares import Usage, cluster_key
from janitor.usage.spelling import Spelling

QUARANTINE, SWEEP, COMPLETED, HELD = "quarantine", "sweep", "completed", "held"

_TAKES = {
    "core-dumps": "old core dumps, but for each job's newest",
    "dead-transfers": "transfers that were cut off, which HTCondor would discard",
    "orphans": "the files of jobs that are no longer in the queue",
    "deleted-by-job": "checkpoints that their jobs have deleted and no longer send",
}
_NAMES = "SYSTEM_PERIODIC_REMOVE_NAMES"
_ALWAYS_QUARANTINE = ("orphans", "deleted-by-job")


class Terms(Struct, frozen=True):
    held_for: float = 14 * DAY
    completed_for: float = 7 * DAY
    spell: Spelling = Spelling()

    @property
    def purge(self) -> str:
        return self.spell.janitor("quarantine", "purge", "--all", "--commit")

    @property
    def sweep(self) -> str:
        return self.spell.janitor("--commit")


class Lever(Struct):
    key: str
    effect: str  # what is lost, in sentences
    apply: str
    then: list[str] = []  # the commands that must follow before the space is free
    undo: bool = False  # until the last of those
    needs_schedd: bool = True
    preview: str = ""  # a command that lists all that it takes
    caveats: list[str] = []
    alone: Amount = Amount()
    added: Amount = Amount()  # less what the levers before it take
    jobs: set[JobId] = set()
    owners: dict[str, int] = {}  # their bytes of `alone`

    def take(self, job: JobId | None, owner: str, alone: Amount, added: Amount) -> None:
        self.alone += alone
        self.added += added
        self.owners[owner] = self.owners.get(owner, 0) + alone.size
        if job:
            self.jobs.add(job)

    @property
    def largest_owners(self) -> list[tuple[str, int]]:
        return sorted(self.owners.items(), key=lambda item: (-item[1], item[0]))


def of_quarantine(holdings: Sequence[Holding], terms: Terms) -> Lever:
    lever = Lever(
        QUARANTINE,
        "Deletes what earlier sweeps took, for good. No queued job loses a file.",
        terms.purge,
        needs_schedd=False,
        preview=terms.spell.janitor("quarantine", "list"),
    )
    sound = [holding for holding in holdings if not (holding.unfinished or holding.damage)]
    for holding in sound:
        amount = Amount(holding.size, holding.allocated, holding.files)
        lever.take(holding.record.job, holding.record.owner, amount, amount)
    return lever


def warn_of_orphans(
    found: Sequence[Lever], holdings: Sequence[Holding], config: Config, terms: Terms
) -> None:
    """Wherever a printed purge would also delete orphans."""
    present = any(holding.record.of_orphan for holding in holdings)
    for lever in found:
        swept = config.rules.orphans.enabled and lever.key != QUARANTINE
        if terms.purge in (lever.apply, *lever.then) and (
            present or swept or lever.key == "orphans"
        ):
            by_id = terms.spell.janitor("quarantine", "purge", "JOB", "--commit")
            lever.caveats.append(
                "The purge also deletes orphans. If the schedd has lost its queue, they are all "
                f"that is left of those jobs. Until you know, purge the others with `{by_id}`; "
                "the purge's dry run names the orphans."
            )


def of_rules(
    plans: Sequence[JobPlan], config: Config, terms: Terms, preen_objects: bool
) -> list[Lever]:
    """The sweep as it is configured, then each rule that is off."""
    quarantines = config.policy.action is Action.QUARANTINE
    going = [claim for plan in plans for claim in plan.assessment.going]
    sweep = Lever(
        SWEEP,
        "Takes superseded checkpoints, and whatever else the rules that are on claim.",
        terms.sweep,
        undo=quarantines or (bool(going) and all(claim.always_quarantine for claim in going)),
        preview=terms.spell.janitor("--dry-run"),
    )
    if sweep.undo or any(claim.always_quarantine for claim in going):
        sweep.then.append(terms.purge)
    switches = config.rules.by_name()
    off = {
        rule.name: _of_rule(rule.name, quarantines, terms)
        for rule in rules.RULES
        if rule.switch and not switches[rule.name].enabled
    }
    for plan in plans:
        if plan.assessment.going:
            sweep.take(plan.id, plan.owner, _swept(plan), _swept(plan))
        for price in plan.prices:
            off[price.rule].take(plan.id, plan.owner, price.alone, price.added)
    for lever in (sweep, *off.values()):
        if len(lever.jobs) > (most := config.policy.max_jobs_per_sweep):
            lever.caveats.append(f"One sweep takes {plural(most, 'job')}, so repeat it.")
        if preen_objects and terms.purge in lever.then:
            lever.caveats.append(f"The sweep will refuse to quarantine. {Cause.PREEN.remedy}")
    return [sweep, *off.values()]


def _of_rule(name: str, quarantines: bool, terms: Terms) -> Lever:
    undo = quarantines or name in _ALWAYS_QUARANTINE
    return Lever(
        name,
        f"Takes {_TAKES[name]}.",
        f"rules.{name}.enabled = true",
        [terms.sweep, terms.purge] if undo else [terms.sweep],
        undo,
    )


def _swept(plan: JobPlan) -> Amount:
    return Amount(plan.gain, plan.allocated, plan.files)


def of_removals(
    seen: Survey, plans: Sequence[JobPlan], usage: Usage, terms: Terms, now: float
) -> list[Lever]:
    """janitor removes no job. These are rules by which the schedd would."""
    completed = _removal(
        COMPLETED,
        f"JobStatus == {Status.COMPLETED:d}",
        terms.completed_for,
        "Results that their owners have not fetched are lost for good.",
        terms.spell,
    )
    held = _removal(
        HELD,
        f"JobStatus == {Status.HELD:d} && HoldReasonCode =!= {SPOOLING_INPUT}",
        terms.held_for,
        "Their checkpoints, inputs and all their work so far are lost for good, "
        "and a DAG that has such a job fails.",
        terms.spell,
    )

    def lever_of(job: Job) -> Lever | None:
        lasted = now - job.since if job.since else -1
        if job.status is Status.COMPLETED and lasted > terms.completed_for:
            return completed
        if job.status is Status.HELD and lasted > terms.held_for and not is_spooling_input(job):
            return held
        return None

    amounts, earlier = _amounts(usage), _taken_by_rules(plans)
    # HTCondor would not remove a directory that it does not use.
    strays = {plan.id for plan in plans if plan.skip and plan.skip.cause is Cause.ELSEWHERE}
    clusters: dict[int, list[Job]] = {}
    for job in seen.jobs.values():
        clusters.setdefault(job.id.cluster, []).append(job)
        if (lever := lever_of(job)) and str(job.id) in amounts and job.id not in strays:
            alone = amounts[str(job.id)]
            lever.take(job.id, job.owner, alone, _less(alone, earlier.get(job.id, Amount())))
    for cluster, jobs in clusters.items():
        # Its files go with its last job, and only after -spool has each job a directory to show.
        lever, shared = lever_of(jobs[0]), amounts.get(cluster_key(cluster))
        if lever and shared and all(job.in_spool and lever_of(job) is lever for job in jobs):
            lever.take(None, jobs[0].owner, shared, shared)
    return [completed, held]


def _removal(key: str, state: str, seconds: float, loss: str, spell: Spelling) -> Lever:
    name = f"Janitor{key.capitalize()}"
    condition = f"{state} && time() - EnteredCurrentStatus > {seconds:.0f}"
    return Lever(
        key,
        f"Removes every job that has been {key} for over {human_duration(seconds)}, also those "
        f"with no files in the spool, for as long as the lines stay. {loss}",
        # A rule with a name of its own stands beside any that the site has.
        f"{spell.setting(_NAMES)} = $({_NAMES}) {name}\n"
        f"{spell.setting(f'SYSTEM_PERIODIC_REMOVE_{name}')} = {condition}",
        [spell.master("reconfig")],
        preview=spell.condor("q", "-allusers", "-constraint", condition),
        caveats=[
            "A job with `leave_in_queue = true` keeps its files until "
            f"`{spell.condor('qedit', 'JOB', 'LeaveJobInQueue', 'false')}`."
        ],
    )


def _amounts(usage: Usage) -> dict[str, Amount]:
    amounts: dict[str, Amount] = {}
    for share in usage.shares:
        amounts[share.job] = amounts.get(share.job, Amount()) + share.amount
    return amounts


def _taken_by_rules(plans: Iterable[JobPlan]) -> dict[JobId, Amount]:
    return {
        plan.id: sum((price.added for price in plan.prices), _swept(plan))
        for plan in plans
        if plan.prices or plan.assessment.going
    }


def _less(whole: Amount, part: Amount) -> Amount:
    return Amount(
        whole.size - part.size, whole.allocated - part.allocated, whole.files - part.files
    )
