"""The text report of a sweep, and of the demo."""

from collections import Counter
from collections.abc import Sequence

from janitor.cli.terminal import Cell, Page
from janitor.config import Action, Config, Mode
from janitor.demo import Demo
from janitor.model import Amount, Estimate, Generation, JobPlan, Verdict
from janitor.reasons import Cause
from janitor.sweep import Sweep
from janitor.text import plural
from janitor.units import human_size, human_space, local_time

FEW_JOBS = 3  # If more jobs than this are swept, each gets one row and not a list of its files.
FEW_GENERATIONS = 30
FEW_SKIPPED = 5  # The most skipped jobs that are listed for each reason.


def policy_sentence(config: Config) -> str:
    policy, quarantine = config.policy, config.quarantine
    fate = "delete superseded checkpoints"
    if policy.action is Action.QUARANTINE:
        fate = f"quarantine superseded checkpoints for {quarantine.retention}"
        fate += f" (less if free space falls below {quarantine.min_free})"
    scope = f"at most {plural(policy.max_jobs_per_sweep, 'job')}"
    if policy.constraint.strip().lower() != "true":
        scope += f" with {policy.constraint}"
    if policy.settle.seconds:
        scope += f" unchanged for {policy.settle}"
    return f"Policy: {fate}, in {scope}."


def generations(page: Page, plan: JobPlan, most: int | None = None) -> None:
    """Adds a table with a row for each claim, and explains each reason below the table."""
    assessment = plan.assessment
    claims = [*assessment.generations, *filter(None, [assessment.leftovers])]
    page.table(
        ["verdict", "generation", "arrived", ">size", "reason"], map(_generation_row, claims[:most])
    )
    if most and len(claims) > most:
        page.line(f"  ... and {len(claims) - most:,} more; --verbose lists them all.")
    for why in dict.fromkeys(map(_why, claims[:most])):
        page.line(("  - " + why, "dim"))


def _why(claim: Generation) -> str:
    starts_with_reason = claim.detail.startswith(claim.reason)
    return claim.detail if starts_with_reason else f"{claim.reason}: {claim.detail}"


def _generation_row(claim: Generation) -> list[Cell]:
    verdict = (claim.verdict, "yellow" if claim.verdict is Verdict.REMOVE else "green")
    return [verdict, claim.name, local_time(claim.arrival), human_size(claim.size), claim.reason]


def write(page: Page, sweep: Sweep, config: Config, verbose: bool = False) -> None:
    dry = sweep.mode is Mode.DRY_RUN
    page.line(("Dry run: nothing is changed." if dry else f"Commit {sweep.id}.", "bold"))
    page.line(policy_sentence(config))
    if enabled := [name for name, table in config.rules.items() if table.enabled]:
        page.line(f"Also on: {', '.join(enabled)}.")
    nothing_to_remove = [
        plan for plan in sweep.plans if not plan.skip and not plan.assessment.going
    ]
    if verbose or len(sweep.swept) <= FEW_JOBS:
        for plan in sweep.swept:
            _job_in_full(page, plan, None if verbose else FEW_GENERATIONS)
    else:
        _jobs_in_brief(page, sweep.swept)
    if verbose or (not sweep.swept and len(nothing_to_remove) <= FEW_JOBS):
        for plan in nothing_to_remove:
            _job_in_full(page, plan, None if verbose else FEW_GENERATIONS)
    _left_alone(page, sweep.plans, None if verbose else FEW_SKIPPED)
    page.remarks("Note", "yellow", sweep.notices)
    page.remarks("Error", "red", sweep.ledger.errors)
    page.gap()
    if nothing_to_remove:
        page.line(f"Nothing is superseded in {plural(len(nothing_to_remove), 'job')}.")
    totals(page, sweep)
    if dry:
        _rules_that_are_off(page, sweep.estimates)


def _job_in_full(page: Page, plan: JobPlan, most: int | None) -> None:
    gain = f"{human_size(plan.gain)} of {human_size(plan.total)} can go"
    page.heading(f"Job {plan.id} ({plan.owner}, {plan.state}): {gain}")
    page.line(("  " + plan.path, "dim"))
    if plan.assessment.generations:
        generations(page, plan, most)


def _jobs_in_brief(page: Page, plans: Sequence[JobPlan]) -> None:
    page.gap()
    page.table(["job", "owner", "state", ">goes", ">of", ">files", "why"], map(_job_row, plans))
    page.line("`janitor explain JOB` or --verbose shows each generation.")


def _job_row(plan: JobPlan) -> list[Cell]:
    reasons = Counter(claim.reason for claim in plan.assessment.going)
    why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    if plan.assessment.timestamps_only:
        why += " (by timestamps alone)"
    sizes = human_size(plan.gain), human_size(plan.total)
    return [str(plan.id), plan.owner, plan.state, *sizes, f"{plan.files:,}", why]


def _left_alone(page: Page, plans: Sequence[JobPlan], most: int | None) -> None:
    by_cause: dict[Cause, list[list[Cell]]] = {}
    for plan in plans:
        if plan.skip:
            waiting = f" ({human_size(plan.waiting)} could go)" if plan.waiting else ""
            detail = (plan.skip.detail + waiting, "red" if plan.failed else "")
            by_cause.setdefault(plan.skip.cause, []).append([str(plan.id), plan.owner, detail])
    for cause, rows in by_cause.items():
        page.gap()
        page.line((f"Left alone, {cause}: {plural(len(rows), 'job')}. ", "bold"), cause.remedy)
        page.table(["", "", ""], rows[:most])
        if most and len(rows) > most:
            page.line(f"  ... and {len(rows) - most:,} more; --verbose lists them all.")


def totals(page: Page, sweep: Sweep) -> None:
    dry = sweep.mode is Mode.DRY_RUN
    if len({rule for rule, _ in sweep.by_rule}) > 1:
        page.table(["rule", "action", ">size", ">files"], map(_rule_row, sweep.by_rule.items()))
    actions = {action for _, action in sweep.by_rule} or {sweep.action}
    for action in sorted(actions):
        verb = f"Would {action}" if dry else f"{action.capitalize()}d"
        page.line((f"{verb} {_what_goes(sweep, action)}.", "bold"))
    if sweep.ledger.recovered:
        page.line(f"Put right {plural(sweep.ledger.recovered, 'entry', 'entries')} after a crash.")
    freed = f"{'Would free' if dry else 'Freed'} {human_space(sweep.amount_freed)}"
    if purged := sweep.ledger.purged:
        entries = plural(len(purged), "quarantine entry", "quarantine entries")
        freed += f", with the purge of {entries}"
    if sweep.quarantined:
        freed += "; quarantined bytes are freed when they are purged"
    page.line(f"{freed}.")
    if sweep.held:
        page.line(f"The quarantine holds {human_size(sweep.held)}.")
    if sweep.swept and dry:
        page.line("On the access point, --commit in place of --dry-run carries this out.")
    elif sweep.quarantined:
        job = _jobs_with(sweep, Action.QUARANTINE)[0].id
        page.line(f"To undo it for a job: janitor quarantine restore {job}")


def _rule_row(item: tuple[tuple[str, Action], Amount]) -> list[Cell]:
    (rule, action), amount = item
    return [rule, action, human_size(amount.size), f"{amount.files:,}"]


def _jobs_with(sweep: Sweep, action: Action) -> list[JobPlan]:
    return [p for p in sweep.swept if action in map(sweep.action.applied_to, p.assessment.going)]


def _what_goes(sweep: Sweep, action: Action) -> str:
    if not sweep.swept:
        return "nothing"
    amount, jobs = sweep.amount(action), plural(len(_jobs_with(sweep, action)), "job")
    return f"{human_size(amount.size)} in {plural(amount.files, 'file')} of {jobs}"


def _rules_that_are_off(page: Page, estimates: Sequence[Estimate]) -> None:
    if worthwhile := [estimate for estimate in estimates if estimate.beyond_sweep.size]:
        page.gap()
    for estimate in worthwhile:
        switch = f"set enabled = true under [rules.{estimate.rule}]"
        page.line(f"Off: {estimate.rule} would free {human_space(estimate.beyond_sweep)}; {switch}")


def demo(page: Page, done: Demo) -> None:
    if done.deleted_by_job:
        page.line("A made-up training job, in temporary sparse files, saved 12 checkpoints.")
        page.line("It deleted all but its best and its latest two, yet HTCondor keeps every one.")
        page.line("Its submit file says: +JanitorDropDeleted = true")
        _demo_case(page, done.deleted_by_job)
        page.gap()
    page.line("A spool reported to the condor-users list, rebuilt from temporary sparse files.")
    _demo_case(page, done)


def _demo_case(page: Page, done: Demo) -> None:
    page.heading("$ janitor --dry-run")
    write(page, done.dry_run, done.config)
    page.heading("$ janitor --commit")
    totals(page, done.commit)
    page.line(f"The job's directory now holds {plural(done.remaining, 'file')}.")
    page.heading(f"$ janitor quarantine restore {done.commit.plans[0].id}")
    page.line(f"Restored {plural(len(done.restored.items), 'file')}.")
    if done.identical:
        page.line("Every name, inode, size, time, mode and owner is as it was.")
    else:
        page.line(("The directory differs from what it was. Please report this.", "red"))
