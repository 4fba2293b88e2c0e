"""The text report of a sweep, and of the demo."""

from collections import Counter
from collections.abc import Sequence

from janitor.commands.demo import Demo
from janitor.commands.shared.terminal import Cell, Page
from janitor.config import Config, Mode
from janitor.core import Amount, Claim, Estimate, Plan, Verdict
from janitor.core.reasons import Cause
from janitor.core.text import plural
from janitor.core.units import duration_in_words, human_size, human_space, local_time
from janitor.rules.policy import Action
from janitor.sweep import Sweep

FEW_JOBS = 3  # If more jobs than this are swept, each gets one row and not a list of its files.
FEW_GENERATIONS = 30
FEW_SKIPPED = 5  # The most skipped jobs that are listed for each reason.


def policy_sentence(config: Config) -> str:
    if config.policy.action is Action.DELETE:
        return "Deleted files cannot be restored."
    return f"Removed files can be restored for {_retention(config)}."


def _retention(config: Config) -> str:
    return duration_in_words(config.quarantine.retention.seconds)


def _policy(page: Page, sweep: Sweep, config: Config, verbose: bool) -> None:
    policy = config.policy
    page.line(policy_sentence(config))
    # Some rules use the quarantine even if the action is "delete".
    if policy.action is Action.DELETE and sweep.amount(Action.QUARANTINE).size:
        page.line(f"Quarantined files can be restored for {_retention(config)}.")
    if verbose:
        if policy.action is Action.QUARANTINE or sweep.amount(Action.QUARANTINE).size:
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


def generations(page: Page, plan: Plan, most: int | None = None) -> None:
    """Adds a table with a row for each claim, and explains each reason below the table."""
    assessment = plan.assessment
    claims = [*assessment.claims, *filter(None, [assessment.leftovers])]
    page.table(
        ["decision", "name", "arrived", ">size", "reason"], map(_generation_row, claims[:most])
    )
    if most and len(claims) > most:
        page.line(f"  ... and {len(claims) - most:,} more; --verbose lists them all.")
    for why in dict.fromkeys(map(_why, claims[:most])):
        page.line(("  - " + why, "dim"))


def _why(claim: Claim) -> str:
    starts_with_reason = claim.detail.startswith(claim.reason)
    return claim.detail if starts_with_reason else f"{claim.reason}: {claim.detail}"


def _generation_row(claim: Claim) -> list[Cell]:
    verdict = (claim.verdict, "yellow" if claim.verdict is Verdict.REMOVE else "green")
    return [verdict, claim.name, local_time(claim.arrival), human_size(claim.size), claim.reason]


def write(page: Page, sweep: Sweep, config: Config, verbose: bool = False) -> None:
    dry = sweep.mode is Mode.DRY_RUN
    title = "Dry run: nothing is changed." if dry else f"This is sweep {sweep.id} in the audit log."
    page.line((title, "bold"))
    _policy(page, sweep, config, verbose)
    nothing_to_remove = [
        plan for plan in sweep.plans if not plan.skip and not plan.assessment.going
    ]
    if verbose or len(sweep.swept) <= FEW_JOBS:
        for plan in sweep.swept:
            _job_in_full(page, plan, None if verbose else FEW_GENERATIONS, dry)
    else:
        _jobs_in_brief(page, sweep.swept)
    if verbose or (not sweep.swept and len(nothing_to_remove) <= FEW_JOBS):
        for plan in nothing_to_remove:
            _job_in_full(page, plan, None if verbose else FEW_GENERATIONS, dry)
    _skipped_jobs(page, sweep.plans, None if verbose else FEW_SKIPPED)
    page.remarks("Note", "yellow", sweep.notices)
    page.remarks("Error", "red", sweep.ledger.errors)
    page.gap()
    if nothing_to_remove:
        page.line(f"Found nothing to remove in {plural(len(nothing_to_remove), 'job')}.")
    totals(page, sweep)
    if dry:
        _rules_that_are_off(page, sweep.estimates)


def _job_in_full(page: Page, plan: Plan, most: int | None, dry: bool) -> None:
    verb = "can be" if dry else "was"
    gain = f"{human_size(plan.amount_going.size)} of {human_size(plan.total)} {verb} removed"
    page.heading(f"Job {plan.id} ({plan.owner}, {plan.state}): {gain}")
    page.line(("  " + plan.path, "dim"))
    if plan.job and plan.job.asks_for_sweeps:
        page.line("  The job's own Janitor attributes ask for its old checkpoints to be removed.")
    if plan.assessment.claims:
        generations(page, plan, most)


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
        entries = plural(sweep.ledger.recovered, "quarantine entry", "quarantine entries")
        page.line(f"Repaired {entries} that an interrupted janitor had left unfinished.")
    _space_freed(page, sweep)
    if sweep.in_quarantine:
        page.line(f"The quarantine holds {human_size(sweep.in_quarantine)}.")
    if sweep.swept and dry:
        page.line("To remove these files, run this command on the access point with --commit.")
    elif sweep.amount(Action.QUARANTINE).size:
        job = _jobs_with(sweep, Action.QUARANTINE)[0].id
        page.line(f"To put a job's files back, run: janitor quarantine restore {job}")


def _space_freed(page: Page, sweep: Sweep) -> None:
    dry = sweep.mode is Mode.DRY_RUN
    if sweep.ledger.purged or any(action is Action.DELETE for _, action in sweep.by_rule):
        freed = f"{'Would free' if dry else 'Freed'} {human_space(sweep.amount_freed)}."
        if purged := sweep.ledger.purged:
            entries = plural(len(purged), "older quarantine entry", "older quarantine entries")
            freed += f" That includes deleting {entries}."
        page.line(freed)
    if sweep.amount(Action.QUARANTINE).size:
        page.line("Quarantined files still use disk space, until they expire or you purge them.")


def _rule_row(item: tuple[tuple[str, Action], Amount]) -> list[Cell]:
    (rule, action), amount = item
    return [rule, action, human_size(amount.size), f"{amount.files:,}"]


def _jobs_with(sweep: Sweep, action: Action) -> list[Plan]:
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
        page.line(
            f"The rule {estimate.rule} is off, and would free "
            f"{human_space(estimate.beyond_sweep)}. To turn it on, set enabled = true under "
            f"[rules.{estimate.rule}]."
        )


def demo(page: Page, done: Demo) -> None:
    if done.deleted_by_job:
        page.line("This demo works on sample files in a temporary directory.")
        page.gap()
        page.line("First example: a made-up training job has saved 12 checkpoints.")
        page.line("The job deleted all except its best one and its latest two.")
        page.line("But HTCondor still keeps all 12 in the spool.")
        page.line("Its submit file says: +JanitorDropDeleted = true")
        _demo_case(page, done.deleted_by_job)
        page.gap()
    page.line("Second example: a VMware job has left 19 checkpoints, and needs only the newest.")
    page.line("The files' names and sizes come from a report to the condor-users mailing list.")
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
        page.line("Every file is back, with the same name, inode, size, time, mode and owner.")
    else:
        page.line(
            (
                "The directory is not the same as before. This is a bug in janitor. Please report "
                "it.",
                "red",
            )
        )
