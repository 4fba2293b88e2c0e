"""The text report of `janitor explain`, which is about one job."""

import time

from janitor import rules
from janitor.commands.explain.result import Explanation, JobRun, Listed, Runs
from janitor.commands.shared.output.layout import COMMAND
from janitor.commands.shared.output.terminal import Cell, Page
from janitor.commands.shared.sections import entries, measurement, plans, sizes
from janitor.commands.shared.sections.hints import JobHint
from janitor.core import Amount, Kind, Status
from janitor.core.reasons import Cause
from janitor.core.text import first_few, plural
from janitor.core.units import (
    human_duration,
    human_size,
    human_space,
    local_time,
    local_time_with_zone,
)
from janitor.inventory.rows import By

FEW_UPLOADS = 10
FEW_NAMES = 8  # The most file names that are shown for each upload.


def write(page: Page, found: Explanation) -> None:
    job, plan = found.job, found.plan
    total = Amount.sum(row.sizes.amount for row in found.kinds)
    measurement.source(page, found.source)
    page.heading(f"Job {job.id} ({job.owner}, {job.state}): {human_space(total)} in the spool")
    if found.kinds:
        page.line(("  " + job.spool, "dim"))
        _sizes(page, found, total)
    if date := found.remove_after:
        page.gap()
        page.line((f"This job will be removed on {local_time_with_zone(date)}.", "bold red"))
        purpose = "Its files will be deleted. This command cancels that notice:"
        page.steps([(purpose, found.cancel_notice)])
    _state(page, found, total)
    page.remarks("Note", "yellow", found.notices)
    page.remarks("Job attributes", "yellow", [f"{remark}." for remark in found.remarks])
    page.remarks("Warning", "yellow", found.ceiling_warnings)
    if job.generations or (plan.job and not job.skipped):
        _generations(page, found)
    if plan.job and (plan.job.saves_checkpoints or plan.job.concerns_sweep) and not found.has_ended:
        _uploads(page, found)
    if found.file_list:
        _file_list(page, found.file_list)
    _rules_that_are_off(page, job)
    for hint in found.hints:
        _hint(page, hint)
    if found.quarantine:
        page.heading("In the quarantine")
        entries.table(page, found.quarantine)
    if plan.job and (plan.job.event_log or not found.has_ended):
        _runs(page, found.runs)
    page.remarks("Error", "red", found.errors)


def _sizes(page: Page, found: Explanation, total: Amount) -> None:
    page.gap()
    rows = (
        [human_size(each.amount.on_disk), f"{each.amount.files:,}", each.name]
        for each in found.largest.worth_naming(total, found.sort)
    )
    page.table([">size", ">files", "largest files and directories"], rows)
    page.gap()
    sizes.table(page, [By.KIND], found.kinds, total, found.sort)
    if not found.has_ended:
        sizes.explain_kinds(page, {Kind.UNCLAIMED} & {row.key for row in found.kinds})


def _state(page: Page, found: Explanation, total: Amount) -> None:
    """Why the job and its files are still there."""
    job, ad = found.job, found.plan.job
    page.gap()
    if ad and ad.status is Status.HELD and ad.hold.reason:
        page.line(f"It is held: {ad.hold.reason.rstrip('.')}.")
    if found.waits_until:
        page.line(
            (f"It waits for room, because {found.cause_of_waiting}. ", "bold"),
            f"It can start when there is room, or after {local_time_with_zone(found.waits_until)}.",
        )
    if ad and ad.is_fetched:
        page.line("Its results have been fetched, but stay in the spool until it leaves the queue.")
    elif ad and ad.in_spool and ad.status is Status.COMPLETED:
        page.line("Its results have not been fetched.")
    elif ad and ad.status is Status.HELD and found.has_ended:
        page.line("Its output is in the spool.")
    if job.skipped:
        page.line((f"janitor skips this job ({job.skipped}): ", "bold"), f"{job.detail}.")
    if job.skipped and not (found.has_ended and job.skipped in (Cause.FINISHED, Cause.SPOOLED)):
        page.line(f"  {found.remedy}")
    if found.has_ended and total.files:
        page.line(f"`{found.how_to_free}` tells the owner how to free the space.")


def _uploads(page: Page, found: Explanation) -> None:
    if not found.uploads:
        return
    page.heading("Checkpoints received")
    shown = found.uploads[:FEW_UPLOADS]
    for upload in shown:
        may_be_several = (
            " (this may be several checkpoints that came close together)"
            if upload.may_be_several
            else ""
        )
        page.line(f"  {local_time(upload.arrived)}, {human_size(upload.size)}{may_be_several}")
        page.paragraph(first_few(upload.names, FEW_NAMES), 4)
    page.more(len(found.uploads), FEW_UPLOADS, "--json")
    ad = found.plan.job
    if ad and (ad.instructions.series or ad.checkpointing.vm_type):
        return  # Another rule is meant for this job's checkpoints.
    for rule, why in found.why_not_judged.items():
        if why:
            page.line(f"  The rule {rule} cannot be used for this job: {why}.")


def _file_list(page: Page, found: Listed) -> None:
    arrived = "" if found.arrived is None else f", which arrived {local_time(found.arrived)}"
    page.heading(f"The job's file list: {found.name}{arrived}")
    if found.problem:
        page.line(f"  janitor does not use it. It {found.problem}.")
        return
    page.line(f"  It is complete and up to date, and lists {plural(found.paths, 'path')}.")
    for words, files in (("names", found.listed), ("does not name", found.not_listed)):
        names = first_few(files, FEW_NAMES) or "nothing"
        page.paragraph(f"Of the files in the spool, it {words}: {names}", 2)


def _rules_that_are_off(page: Page, job: plans.JobPlan) -> None:
    if worthwhile := [estimate for estimate in job.rules_off if estimate.amount.size]:
        page.heading("Rules that are off, and what they would free")
        page.table(["rule", ">size", "to turn it on"], map(_estimate_row, worthwhile))


def _estimate_row(estimate: plans.RuleOff) -> list[Cell]:
    line = f"enabled = true under [rules.{estimate.rule}]"
    # If the job's owner can turn the rule on without the admin, that is the easier way.
    if (rule := rules.named(estimate.rule)) and rule.owner_switch:
        line = rule.owner_switch.submit_line
    return [estimate.rule, human_size(estimate.amount.size), (line, COMMAND)]


def _generations(page: Page, found: Explanation) -> None:
    plan = found.plan
    page.heading("What janitor keeps and removes")
    if found.job.generations:
        plans.generations(page, found.job)
    elif found.file_list:
        page.line("  Nothing to remove now.")
    elif plan.job and plan.job.instructions.series:
        page.line(
            "  No file matches "
            f"{', '.join(p for series in plan.job.instructions.series for p in series.patterns)}."
        )
    else:
        page.line("  No rule that is on recognises any of this job's files, so they all stay.")
    if plan.job and not found.has_ended and plan.job.saves_checkpoints and found.restart_bytes:
        _restarts(page, found)
    if found.fresh_starts:
        lost = " Each new start threw the earlier work away." if found.fresh_starts > 1 else ""
        times = plural(found.fresh_starts, "time")
        page.line(f"  The checkpoints show that the job started from the beginning {times}.{lost}")


def _restarts(page: Page, found: Explanation) -> None:
    plan = found.plan
    now, after = map(human_size, (found.restart_bytes, found.restart_bytes_after_sweep))
    page.line(f"  Each time that the job restarts, HTCondor sends it {now} from the spool.")
    if after != now:
        page.line(f"  After `janitor --commit`, that would be {after}.")
    if 0 < plan.waiting <= found.restart_bytes:
        later = human_size(found.restart_bytes - plan.waiting)
        page.line(f"  Once janitor no longer has to skip this job, that can fall to {later}.")


def _hint(page: Page, found: JobHint) -> None:
    pattern = f", named {found.pattern}" if found.pattern else ""
    page.heading(f"This job seems to have {plural(found.generations, 'checkpoint')}{pattern}")
    advice = found.advice.removesuffix(found.submit_line).rstrip()
    ending = " to the submit file:" if found.submit_line else "."
    page.line(f"  The older ones use {human_size(found.size)}, and janitor keeps them for now.")
    page.line(f"  {advice[:1].upper()}{advice[1:]}{ending}")
    if found.submit_line:
        page.command(found.submit_line, 4)
    if found.hint.qedit_arguments:
        page.paragraph(
            "That line is for later jobs. `janitor usage --owner NAME` prints a command that does "
            "the same for this job.",
            2,
        )


def _runs(page: Page, found: Runs) -> None:
    page.heading("Runs")
    if numbered := list(enumerate(found.runs, start=1)):
        headers = [">run", "started", "host", ">duration", "suspended", "end"]
        page.table(headers, (_run_row(number, run) for number, run in numbered))
    else:
        page.line(f"  {found.problem or 'It has not run yet.'}")
    for number, run in numbered:
        if run.detail:
            page.line((f"  - run {number}: {run.detail}", "dim"))
    if lost := [run for run in found.runs if run.ending == "lost"]:
        page.line(
            (f"  {plural(len(lost), 'run')} ended without an eviction. ", "red"),
            "HTCondor lost contact with the execute node, so all work since the last checkpoint "
            "was lost.",
        )
    for remark in found.remarks:
        page.line((f"  {remark}", "yellow"))


def _run_row(number: int, run: JobRun) -> list[Cell]:
    suspended = (
        f"{plural(run.suspensions, 'time')}, {human_duration(run.suspended_seconds)}"
        if run.suspensions
        else "-"
    )
    end = (run.ending, "red" if run.ending == "lost" else "")
    return [str(number), local_time(run.started), run.host, _duration(run), suspended, end]


def _duration(run: JobRun) -> str:
    if run.ending != "lost":
        return human_duration(time.time() - run.started if run.seconds is None else run.seconds)
    # The event log does not say when a lost run ended, so only an upper limit is known.
    return "unknown" if run.seconds is None else f"up to {human_duration(run.seconds)}"
