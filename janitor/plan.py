"""The planner: evidence and policy in, one job's verdicts out. It is pure.

ad + listing → every rule → claims → merge → guard → plan
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from janitor import guard, rules
from janitor.checkpoints.evidence import Evidence, seconds
from janitor.config import Action, Policy
from janitor.errors import LeaveAloneError
from janitor.merge import Opinion, held_back, merge
from janitor.model import Amount, Assessment, Generation, Job, JobId, JobPlan, Origin, Price
from janitor.objections import objections
from janitor.reasons import Cause, Skip
from janitor.rules.rule import Rule, Standing
from janitor.text import plural
from janitor.units import SECOND


def objection(job: Job) -> Skip | None:
    """Why the job's ad forbids taking its checkpoints."""
    return next(iter(objections(job)), None)


def decide(path: str, evidence: Evidence, transfer: Skip | None, policy: Policy) -> JobPlan:
    """The plan of the rules that are on, with the price of each that is off."""
    on: list[Opinion] = []
    off = []
    for rule in rules.RULES:
        standing = rule.standing(evidence.job, evidence.settings)
        if standing is Standing.ON:
            on += _opinions(rule, evidence)
        elif standing is Standing.OFF:
            off.append(rule)
    plan = _guarded(_plan(path, evidence, on, transfer, policy), evidence)
    prices = _prices(plan, evidence, on, off, transfer, policy)
    return replace(plan, prices=prices) if prices else plan


def plan_job(
    path: str, evidence: Evidence, assessment: Assessment, transfer: Skip | None, policy: Policy
) -> JobPlan:
    """The plan for one checkpoint rule's assessment."""
    rule = Rule(assessment.kind, lambda _: [assessment])
    return _guarded(_plan(path, evidence, _opinions(rule, evidence), transfer, policy), evidence)


def _opinions(rule: Rule, evidence: Evidence) -> list[Opinion]:
    return [Opinion(rule, assessment) for assessment in rule.claims(evidence)]


def _plan(
    path: str, evidence: Evidence, opinions: list[Opinion], transfer: Skip | None, policy: Policy
) -> JobPlan:
    job, forbidden = evidence.job, objections(evidence.job)
    if transfer and not _is_declared_dead(transfer, opinions):
        forbidden.append(transfer)
    skips = [_skip_of(opinion, forbidden, evidence, policy) for opinion in opinions]
    bound = [
        Opinion(opinion.rule, held_back(opinion.assessment, skip)) if skip else opinion
        for opinion, skip in zip(opinions, skips, strict=True)
    ]
    assessment = merge(bound, evidence)
    going = assessment.going
    gain = _sum(going)
    waiting = _sum(merge(opinions, evidence).going).size - gain.size if any(skips) else 0
    if not any(opinion.assessment.generations for opinion in opinions):
        skips += [*forbidden, _unsettled(evidence, policy)]
    return JobPlan(
        job.id,
        job.owner,
        path,
        job,
        assessment,
        None if going else next(filter(None, skips), None),
        total=sum([entry.size for here in evidence.listing.values() for entry in here])
        - sum([entry.size for entry in evidence.incoming]),
        gain=gain.size,
        files=gain.files,
        waiting=waiting,
        witnesses=_witnesses(going, opinions) if going else None,
        listed=sum([e.files for here in evidence.listing.values() for e in here]) if going else 0,
        patterns=tuple(a.pattern for _, a in opinions if a.pattern and a.generations),
    )


def _sum(groups: Iterable[Generation]) -> Amount:
    return Amount.sum([group.amount for group in groups])


def _is_declared_dead(transfer: Skip, opinions: list[Opinion]) -> bool:
    """A site may give a transfer less time to lie dead than the hour that janitor waits."""
    return transfer.cause is Cause.TRANSFERRING and any(
        group.origin is Origin.TRANSFER for _, a in opinions for group in a.going
    )


def _skip_of(
    opinion: Opinion, forbidden: list[Skip], evidence: Evidence, policy: Policy
) -> Skip | None:
    """Why this rule may take nothing now."""
    rule, assessment = opinion
    for skip in forbidden:
        if skip.cause not in rule.excused_from:
            return skip
    if assessment.doubt or not rule.of_checkpoints:
        return assessment.doubt
    if unsettled := _unsettled(evidence, policy):
        return unsettled
    if assessment.timestamps_only and assessment.going and policy.action is Action.DELETE:
        detail = "a file that stays is unreadable, and times alone justify no delete"
        return Skip(Cause.TIMESTAMPS_ONLY, detail)
    return None


def _unsettled(evidence: Evidence, policy: Policy) -> Skip | None:
    if not policy.settle.seconds or not evidence.entries:
        return None
    if evidence.now - max([e.mtime for e in evidence.entries]) / SECOND >= policy.settle.seconds:
        return None
    newest = max(evidence.entries, key=lambda entry: (entry.mtime, entry.name))
    return evidence.from_the_future(newest.name, seconds(newest)) or Skip(
        Cause.SETTLING, f"a file is less than {policy.settle} old"
    )


def _witnesses(going: Sequence[Generation], opinions: list[Opinion]) -> frozenset[str] | None:
    """A core dump may go while the logs beside it grow. A checkpoint rests on every name."""
    taking = {group.rule for group in going}
    deciding = [opinion for opinion in opinions if opinion.rule.name in taking]
    if any(rule.of_checkpoints for rule, _ in deciding):
        return None
    claims = [claim for _, assessment in deciding for claim in assessment.generations]
    return frozenset(name for c in claims if c.origin is Origin.DIRECTORY for name in c.files)


def _guarded(plan: JobPlan, evidence: Evidence) -> JobPlan:
    try:
        guard.verify(plan.assessment.going, evidence)
    except LeaveAloneError as error:
        return replace(leave_alone(plan, error.skip), waiting=0)
    going = tuple(plan.assessment.going)
    return replace(plan, passed_guard=going) if going else plan


def _prices(
    plan: JobPlan,
    evidence: Evidence,
    on: list[Opinion],
    off: list[Rule],
    transfer: Skip | None,
    policy: Policy,
) -> tuple[Price, ...]:
    prices = []
    taken_earlier = set(plan.leaving)
    for rule in off:
        try:
            opinions = _opinions(rule, evidence)
        except (OSError, LeaveAloneError):
            continue  # A rule that is off must not get in the way of those that are on.
        if not any(assessment.going for _, assessment in opinions):
            continue
        # Listed first, so that it counts also what another rule takes.
        trial = _plan(plan.path, evidence, opinions + on, transfer, policy)
        groups = [group for group in trial.assessment.going if group.rule == rule.name]
        if alone := {(group.origin, name) for group in groups for name in group.files}:
            shares = alone, alone.difference(plan.leaving), alone - taken_earlier
            prices.append(Price(rule.name, *(_amount(names, evidence) for names in shares)))
            taken_earlier |= alone
    return tuple(prices)


def _amount(names: set[tuple[Origin, str]], evidence: Evidence) -> Amount:
    listing = evidence.listing.items()
    return Amount.of(e for origin, here in listing for e in here if (origin, e.name) in names)


def total_prices(plans: Iterable[JobPlan]) -> list[Price]:
    """In the order of the rules."""
    totals: dict[str, Price] = {}
    for plan in plans:
        for price in plan.prices:
            totals[price.rule] = totals.get(price.rule, Price(price.rule)) + price
    return [totals[rule.name] for rule in rules.RULES if rule.name in totals]


def fate_of(group: Generation, action: Action) -> Action:
    """Where a generation that goes ends up, under the policy's action."""
    return Action.QUARANTINE if group.always_quarantine else action


def leave_alone(plan: JobPlan, skip: Skip) -> JobPlan:
    return replace(
        plan,
        assessment=held_back(plan.assessment, skip),
        skip=skip,
        gain=0,
        files=0,
        waiting=plan.waiting + plan.gain,
    )


def leave_some(plan: JobPlan, groups: Sequence[Generation], skip: Skip) -> JobPlan:
    """The same plan, except that these generations stay."""
    staying = _sum(groups)
    return replace(
        plan,
        assessment=held_back(plan.assessment, skip, set(groups)),
        gain=plan.gain - staying.size,
        files=plan.files - staying.files,
        waiting=plan.waiting + staying.size,
    )


def ranked(plans: Iterable[JobPlan]) -> list[JobPlan]:
    """Largest gain first."""
    return sorted(plans, key=lambda plan: (-plan.gain, -plan.waiting, plan.id, plan.path))


def within_limit(plans: Iterable[JobPlan], policy: Policy) -> list[JobPlan]:
    most = policy.max_jobs_per_sweep
    deferred = Skip(Cause.DEFERRED, f"one sweep takes only {plural(most, 'job')}")
    twice = Skip(Cause.DEFERRED, "this sweep takes from another place with the same id")
    moving: set[JobId] = set()
    limited = []
    for plan in ranked(plans):
        if not plan.leaving:
            limited.append(plan)
        elif plan.id in moving or len(moving) >= most:
            limited.append(leave_alone(plan, twice if plan.id in moving else deferred))
        else:
            moving.add(plan.id)
            limited.append(plan)
    return limited
