"""A sweep, for people."""

from collections.abc import Sequence

from janitor.cli.terminal import Cell, Page
from janitor.config import Action, Config, Mode
from janitor.demo import Demo
from janitor.model import Generation, JobPlan, Verdict
from janitor.reasons import Cause, Reason
from janitor.sweep import Sweep
from janitor.text import plural
from janitor.units import human_size, local_time

FEW_JOBS = 3  # Up to this many are shown generation by generation.
FEW_GENERATIONS = 30
FEW_SKIPPED = 5  # for each reason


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
    assessment = plan.assessment
    groups = [*assessment.generations, *filter(None, [assessment.leftovers])]
    page.table(
        ["verdict", "generation", "arrived", ">size", ">names", "reason"],
        map(_generation_row, groups[:most]),
    )
    if most and len(groups) > most:
        page.line(f"  ... and {len(groups) - most:,} more; --verbose lists them all.")


def _generation_row(group: Generation) -> list[Cell]:
    style = "yellow" if group.verdict is Verdict.REMOVE else "green"
    why = (
        group.detail if group.detail.startswith(group.reason) else f"{group.reason}: {group.detail}"
    )
    size, count = human_size(group.size), f"{len(group.files):,}"
    return [(group.verdict, style), group.name, local_time(group.arrival), size, count, why]


def write(page: Page, sweep: Sweep, config: Config, verbose: bool = False) -> None:
    dry = sweep.mode is Mode.DRY_RUN
    page.line(("Dry run: nothing is changed." if dry else f"Commit {sweep.id}.", "bold"))
    page.line(policy_sentence(config))
    quiet = [plan for plan in sweep.plans if not plan.skip and not plan.assessment.going]
    if verbose or len(sweep.swept) <= FEW_JOBS:
        for plan in sweep.swept:
            _job_in_full(page, plan, None if verbose else FEW_GENERATIONS)
    else:
        _jobs_in_brief(page, sweep.swept)
    if verbose or (not sweep.swept and len(quiet) <= FEW_JOBS):
        for plan in quiet:
            _job_in_full(page, plan, None if verbose else FEW_GENERATIONS)
    _left_alone(page, sweep.plans, None if verbose else FEW_SKIPPED)
    page.remarks("Note", "yellow", sweep.notices)
    page.remarks("Error", "red", sweep.ledger.errors)
    page.gap()
    if quiet:
        page.line(f"Nothing is superseded in {plural(len(quiet), 'job')}.")
    _totals(page, sweep)


def _job_in_full(page: Page, plan: JobPlan, most: int | None) -> None:
    gain = f"{human_size(plan.gain)} of {human_size(plan.total)} superseded"
    page.heading(f"Job {plan.id} ({plan.owner}, {plan.state}): {gain}")
    page.line(("  " + plan.path, "dim"))
    if plan.assessment.generations:
        generations(page, plan, most)


def _jobs_in_brief(page: Page, plans: Sequence[JobPlan]) -> None:
    page.gap()
    page.table(["job", "owner", "state", ">goes", ">of", ">files", "why"], map(_job_row, plans))
    page.line("`janitor explain JOB` or --verbose shows each generation.")


def _job_row(plan: JobPlan) -> list[Cell]:
    assessment = plan.assessment
    going = sum(g.verdict is Verdict.REMOVE for g in assessment.generations)
    current = [g.name for g in assessment.generations if g.reason is Reason.CURRENT]
    why = f"{going:,} of {plural(len(assessment.generations), 'generation')} superseded"
    why += f"; {current[0]} is current" if current else "; all of the latest transfer stay"
    why += " (by timestamps alone)" * assessment.timestamps_only
    sizes = human_size(plan.gain), human_size(plan.total)
    return [str(plan.id), plan.owner, plan.state, *sizes, f"{plan.files:,}", why]


def _left_alone(page: Page, plans: Sequence[JobPlan], most: int | None) -> None:
    by_cause: dict[Cause, list[list[Cell]]] = {}
    for plan in plans:
        if plan.skip:
            waiting = f" ({human_size(plan.waiting)} superseded)" if plan.waiting else ""
            detail = (plan.skip.detail + waiting, "red" if plan.failed else "")
            by_cause.setdefault(plan.skip.cause, []).append([str(plan.id), plan.owner, detail])
    for cause, rows in by_cause.items():
        page.gap()
        page.line((f"Left alone, {cause}: {plural(len(rows), 'job')}. ", "bold"), cause.remedy)
        page.table(["", "", ""], rows[:most])
        if most and len(rows) > most:
            page.line(f"  ... and {len(rows) - most:,} more; --verbose lists them all.")


def _totals(page: Page, sweep: Sweep) -> None:
    dry = sweep.mode is Mode.DRY_RUN
    verb = f"Would {sweep.action}" if dry else f"{sweep.action.capitalize()}d"
    files, jobs = plural(sweep.files, "file"), plural(len(sweep.swept), "job")
    what = f"{human_size(sweep.gain)} in {files} of {jobs}"
    page.line((f"{verb} {what}." if sweep.swept else f"{verb} nothing.", "bold"))
    if sweep.ledger.recovered:
        page.line(f"Put right {plural(sweep.ledger.recovered, 'entry', 'entries')} after a crash.")
    freed = f"{'Would free' if dry else 'Freed'} {human_size(sweep.freed)}"
    if purged := sweep.ledger.purged:
        freed += (
            f", with the purge of {plural(len(purged), 'quarantine entry', 'quarantine entries')}"
        )
    if sweep.quarantined:
        freed += "; quarantined bytes are freed when they are purged"
    page.line(f"{freed}.", f" The quarantine holds {human_size(sweep.held)}." if sweep.held else "")
    if sweep.swept and dry:
        page.line("On the access point, --commit in place of --dry-run carries this out.")
    elif sweep.quarantined:
        page.line(f"To undo it for a job: janitor quarantine restore {sweep.swept[0].id}")


def demo(page: Page, done: Demo) -> None:
    page.line("A spool reported to the condor-users list, rebuilt from temporary sparse files.")
    page.heading("$ janitor --dry-run")
    write(page, done.dry_run, done.config)
    page.heading("$ janitor --commit")
    _totals(page, done.commit)
    page.line(f"The job's directory now holds {plural(done.remaining, 'file')}.")
    page.heading(f"$ janitor quarantine restore {done.commit.plans[0].id}")
    page.line(f"Restored {plural(len(done.restored.items), 'file')}.")
    if done.identical:
        page.line("Every name, inode, size, time, mode and owner is as it was.")
    else:
        page.line(("The directory differs from what it was. Please report this.", "red"))
