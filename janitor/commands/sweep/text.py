"""The text report of a sweep."""

from collections import Counter
from collections.abc import Sequence

from janitor.commands.shared.output.terminal import Cell, Page
from janitor.commands.shared.sections.plans import JobPlan, RuleOff, generations
from janitor.commands.sweep.result import Swept
from janitor.config import Config, Mode
from janitor.core import Amount, Plan
from janitor.core.reasons import Cause
from janitor.core.text import plural
from janitor.core.units import duration_in_words, human_size, human_space
from janitor.rules.policy import Action

FEW_JOBS = 3  # If more jobs than this are swept, each gets one row and not a list of its files.
FEW_GENERATIONS = 30
FEW_SKIPPED = 5  # The most skipped jobs that are listed for each reason.


def _policy_sentence(config: Config) -> str:
    if config.policy.action is Action.DELETE:
        return "Deleted files cannot be restored."
    return f"Removed files can be restored for {_retention(config)}."


def _retention(config: Config) -> str:
    return duration_in_words(config.quarantine.retention.seconds)


def _policy(page: Page, sweep: Swept, verbose: bool) -> None:
    config, policy = sweep.config, sweep.config.policy
    page.line(_policy_sentence(config))
    # Some rules use the quarantine even if the action is "delete".
    if policy.action is Action.DELETE and sweep.quarantined_bytes:
        page.line(f"Quarantined files can be restored for {_retention(config)}.")
    if verbose:
        if policy.action is Action.QUARANTINE or sweep.quarantined_bytes:
            page.line(
                "janitor deletes quarantined files sooner if free space falls below "
                f"{config.quarantine.min_free}"
                + (" above limits.keep_free." if config.limits.keep_free else ".")
            )
        page.line(f"One sweep cleans at most {plural(policy.max_jobs_per_sweep, 'job')}.")
        if policy.constraint.strip().lower() != "true":
            page.line(f"It cleans only the jobs that match policy.constraint: {policy.constraint}")
        if policy.settle.seconds:
            quiet = duration_in_words(policy.settle.seconds)
            page.line(f"Checkpoints stay until the job's files have not changed for {quiet}.")
    if enabled := [name for name, table in config.rules.items() if table.enabled]:
        page.line(f"These optional rules are on: {', '.join(enabled)}.")


def write(page: Page, sweep: Swept, verbose: bool = False) -> None:
    dry = sweep.mode is Mode.DRY_RUN
    title = "Dry run: nothing is changed." if dry else f"This is sweep {sweep.id} in the audit log."
    page.line((title, "bold"))
    _policy(page, sweep, verbose)
    nothing_to_remove = [
        plan for plan in sweep.plans if not plan.skip and not plan.assessment.going
    ]
    if verbose or sweep.totals.jobs <= FEW_JOBS:
        for plan in sweep.outcome.swept:
            _job_in_full(page, plan, None if verbose else FEW_GENERATIONS, dry)
    else:
        _jobs_in_brief(page, sweep.outcome.swept)
    if verbose or (not sweep.totals.jobs and len(nothing_to_remove) <= FEW_JOBS):
        for plan in nothing_to_remove:
            _job_in_full(page, plan, None if verbose else FEW_GENERATIONS, dry)
    _skipped_jobs(page, sweep.plans, None if verbose else FEW_SKIPPED)
    page.problems(sweep.notices, sweep.outcome.ledger.errors)
    page.gap()
    if nothing_to_remove:
        page.line(f"Found nothing to remove in {plural(len(nothing_to_remove), 'job')}.")
    totals(page, sweep)
    if dry:
        _rules_that_are_off(page, sweep.rules_off)


def _job_in_full(page: Page, plan: Plan, most: int | None, dry: bool) -> None:
    verb = "can be" if dry else "was"
    going = f"{human_size(plan.amount_going.size)} of {human_size(plan.total)} {verb} removed"
    page.heading(f"Job {plan.id} ({plan.owner}, {plan.state}): {going}")
    page.line(("  " + plan.path, "dim"))
    if plan.job and plan.job.asks_for_sweeps:
        page.line("  The job's own Janitor attributes ask for its old checkpoints to be removed.")
    if plan.assessment.claims:
        generations(page, JobPlan.of(plan), most)


def _jobs_in_brief(page: Page, plans: Sequence[Plan]) -> None:
    page.gap()
    page.table(
        ["job", "owner", "state", ">remove", ">total", ">files", "reason"], map(_job_row, plans)
    )
    page.line("`janitor explain JOB` or --verbose shows each checkpoint.")


def _job_row(plan: Plan) -> list[Cell]:
    reasons = Counter(claim.reason for claim in plan.assessment.going)
    why = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    if plan.assessment.timestamps_only:
        why += " (judged only by file times)"
    sizes = human_size(plan.amount_going.size), human_size(plan.total)
    return [str(plan.id), plan.owner, plan.state, *sizes, f"{plan.amount_going.files:,}", why]


def _skipped_jobs(page: Page, plans: Sequence[Plan], most: int | None) -> None:
    by_cause: dict[Cause, list[list[Cell]]] = {}
    for plan in plans:
        if plan.skip:
            waiting = (
                f" ({human_size(plan.waiting)} could be removed otherwise)" if plan.waiting else ""
            )
            detail = (plan.skip.detail + waiting, "red" if plan.failed else "")
            by_cause.setdefault(plan.skip.cause, []).append([str(plan.id), plan.owner, detail])
    for cause, rows in by_cause.items():
        page.gap()
        page.line((f"Skipped {plural(len(rows), 'job')} ({cause}). ", "bold"), cause.remedy)
        page.table(["", "", ""], rows[:most])
        page.more(len(rows), most, "--verbose")


def totals(page: Page, sweep: Swept) -> None:
    dry = sweep.mode is Mode.DRY_RUN
    if len({row.rule for row in sweep.rules}) > 1:
        rows = (
            [r.rule, r.action, human_size(r.going.size), f"{r.going.files:,}"] for r in sweep.rules
        )
        page.table(["rule", "action", ">size", ">files"], rows)
    actions = {row.action for row in sweep.rules} or {sweep.action}
    for action in sorted(actions):
        verb = f"Would {action}" if dry else f"{action.capitalize()}d"
        page.line((f"{verb} {_what_goes(sweep, action)}.", "bold"))
    if sweep.outcome.ledger.recovered:
        entries = plural(sweep.outcome.ledger.recovered, "quarantine entry", "quarantine entries")
        page.line(f"Repaired {entries} that an interrupted janitor had left unfinished.")
    _space_freed(page, sweep)
    if sweep.outcome.in_quarantine:
        page.line(f"The quarantine holds {human_size(sweep.outcome.in_quarantine)}.")
    if sweep.totals.jobs and dry:
        page.line("To remove these files, run this command on the access point with --commit.")
    elif sweep.quarantined_bytes:
        job = _jobs_with(sweep, Action.QUARANTINE)[0].id
        page.line(f"To put a job's files back, run: janitor quarantine restore {job}")


def _space_freed(page: Page, sweep: Swept) -> None:
    dry = sweep.mode is Mode.DRY_RUN
    if sweep.purged or any(row.action is Action.DELETE for row in sweep.rules):
        freed = f"{'Would free' if dry else 'Freed'} {human_space(sweep.freed)}."
        if purged := sweep.purged:
            entries = plural(len(purged), "older quarantine entry", "older quarantine entries")
            freed += f" That includes deleting {entries}."
        page.line(freed)
    if sweep.quarantined_bytes:
        page.line("Quarantined files still use disk space, until they expire or you purge them.")


def _jobs_with(sweep: Swept, action: Action) -> list[Plan]:
    return [
        p for p in sweep.outcome.swept if action in map(sweep.action.applied_to, p.assessment.going)
    ]


def _what_goes(sweep: Swept, action: Action) -> str:
    if not sweep.totals.jobs:
        return "nothing"
    amount = Amount.sum(row.going for row in sweep.rules if row.action is action)
    jobs = plural(len(_jobs_with(sweep, action)), "job")
    return f"{human_size(amount.size)} in {plural(amount.files, 'file')} of {jobs}"


def _rules_that_are_off(page: Page, estimates: Sequence[RuleOff]) -> None:
    if worthwhile := [estimate for estimate in estimates if estimate.amount.size]:
        page.gap()
    for estimate in worthwhile:
        page.line(
            f"The rule {estimate.rule} is off, and would free "
            f"{human_space(estimate.amount)}. To turn it on, set enabled = true under "
            f"[rules.{estimate.rule}]."
        )
