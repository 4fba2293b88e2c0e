"""Making the plan for one job.

1. Each rule that is on judges the job's files.
2. If there is a reason to skip the job, a rule's claims are held back.
3. The claims are merged. A file stays if any rule keeps it, or if no rule mentions it.
4. The guard checks the result. If it objects to anything, nothing goes.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from janitor import rules
from janitor.core import Claim, Origin, Plan, leave_alone
from janitor.core.errors import LeaveAloneError, only_advice
from janitor.core.job_state import reasons_to_skip
from janitor.core.plan import amount_of
from janitor.core.reasons import Cause, Skip
from janitor.core.units import SECOND
from janitor.rules import guard
from janitor.rules.evidence import Evidence, seconds
from janitor.rules.planner import estimates
from janitor.rules.planner.merge import RuleResult, merge, results_of
from janitor.rules.policy import Action, Policy
from janitor.rules.rule import Rule, State


def decide(
    path: str,
    evidence: Evidence,
    transfer_skip: Skip | None,
    policy: Policy,
    only_rules: Sequence[Rule] | None = None,
) -> Plan:
    """The plan for a job. `transfer_skip` is set if its .tmp or .swap directory shows an upload."""
    candidates = [rule for rule in only_rules or rules.RULES if rule.may_apply(evidence)]
    evidence = evidence.with_stored_ctimes()
    active: list[RuleResult] = []
    inactive: list[tuple[Rule, State]] = []
    for rule in candidates:
        state = rule.state_for(evidence.job, evidence.settings)
        if state is State.ON:
            active += results_of(rule, evidence)
        elif state is State.OFF or rule.kind:
            inactive.append((rule, state))
    plan = _checked_by_guard(_draft(path, evidence, active, transfer_skip, policy), evidence)

    # The other rules take nothing. They only tell reports what they recognise and would free.
    recognised: list[Claim] = []
    trials: dict[str, Plan] = {}
    for rule, state in inactive:
        with only_advice(plan.id):
            results = results_of(rule, evidence)
            if rule.kind:
                recognised += [claim for _, found in results for claim in found.claims]
            if state is State.OFF and any(found.going for _, found in results):
                # The rule comes first, so that a file which another rule takes too counts for it.
                trials[rule.name] = _draft(path, evidence, results + active, transfer_skip, policy)
    if recognised or trials:
        plan = replace(plan, inactive_claims=tuple(recognised))
        with only_advice(plan.id):
            plan = replace(plan, estimates=estimates.of_job(plan, trials, evidence))
    return plan


def _draft(
    path: str,
    evidence: Evidence,
    results: list[RuleResult],
    transfer_skip: Skip | None,
    policy: Policy,
) -> Plan:
    job = evidence.job
    job_skips = reasons_to_skip(job)
    if transfer_skip and not _is_taken_as_dead(transfer_skip, results):
        job_skips.append(transfer_skip)
    skips = [_why_rule_must_wait(result, job_skips, evidence, policy) for result in results]
    allowed = [
        RuleResult(result.rule, result.assessment.held_back(skip)) if skip else result
        for result, skip in zip(results, skips, strict=True)
    ]
    assessment = merge(allowed, evidence)
    if transfer_skip and transfer_skip.cause is Cause.COMMIT_PENDING:
        # The directory has only a part of the upload, so what it shows is not stored.
        assessment = replace(assessment, memory=None)
    going = assessment.going
    without_skips = merge(results, evidence).going if any(skips) else going
    if not any(result.assessment.claims for result in results):
        # No rule recognises anything. The report still says what would stop one that did.
        skips += [*job_skips, _unsettled(evidence, policy)]
    listed = [entry for entries in evidence.listing.values() for entry in entries]
    return Plan(
        job.id,
        job.owner,
        path,
        job,
        assessment,
        skip=None if going else next(filter(None, skips), None),
        total=sum([e.size for e in listed]) - sum([e.size for e in evidence.transfer]),
        waiting=amount_of(without_skips).size - amount_of(going).size,
        names_to_recheck=_names_to_recheck(going, results) if going else None,
        files_listed=sum([entry.files for entry in listed]) if going else 0,
        patterns=tuple(a.pattern for _, a in results if a.pattern and a.claims),
    )


def _is_taken_as_dead(transfer_skip: Skip, results: list[RuleResult]) -> bool:
    """Files in .tmp normally count as a live upload for an hour. A rule's `age` can be shorter."""
    return transfer_skip.cause is Cause.TRANSFERRING and any(
        claim.origin is Origin.TRANSFER for _, assessment in results for claim in assessment.going
    )


def _why_rule_must_wait(
    result: RuleResult, job_skips: list[Skip], evidence: Evidence, policy: Policy
) -> Skip | None:
    rule, assessment = result
    for skip in job_skips:
        if skip.cause not in rule.exempt_from:
            return skip
    if assessment.doubt:
        return assessment.doubt
    if rule.depends_on_all_files and (unsettled := _unsettled(evidence, policy)):
        return unsettled
    if assessment.timestamps_only and assessment.going and policy.action is Action.DELETE:
        detail = (
            "janitor cannot read a file that stays, and does not delete permanently when it can "
            "judge only by file times"
        )
        return Skip(Cause.TIMESTAMPS_ONLY, detail)
    return None


def _unsettled(evidence: Evidence, policy: Policy) -> Skip | None:
    """Why to wait, if the job has a file that is newer than policy.settle."""
    if not policy.settle.seconds or not evidence.entries:
        return None
    if evidence.now - max([e.mtime for e in evidence.entries]) / SECOND >= policy.settle.seconds:
        return None
    newest = max(evidence.entries, key=lambda entry: (entry.mtime, entry.name))
    return evidence.from_the_future(newest.name, seconds(newest)) or Skip(
        Cause.SETTLING, f"a file is less than {policy.settle} old"
    )


def _names_to_recheck(going: Sequence[Claim], results: list[RuleResult]) -> frozenset[str] | None:
    """The files that must be unchanged at the time of the move. None means all of the job's."""
    taking = {claim.rule for claim in going}
    deciding = [result for result in results if result.rule.name in taking]
    if any(rule.depends_on_all_files for rule, _ in deciding):
        return None
    claims = [claim for _, assessment in deciding for claim in assessment.claims]
    return frozenset(name for c in claims if c.origin is Origin.DIRECTORY for name in c.files)


def _checked_by_guard(plan: Plan, evidence: Evidence) -> Plan:
    try:
        guard.verify(plan.assessment.going, evidence)
    except LeaveAloneError as error:
        return replace(leave_alone(plan, error.skip), waiting=0)
    return plan
