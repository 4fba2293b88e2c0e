"""One job, for people."""

import time

from janitor.cli import quarantine_report, sweep_report, usage_report
from janitor.cli.terminal import Cell, Page
from janitor.condor.messages import Run
from janitor.config import Config
from janitor.explain import Explanation
from janitor.text import plural
from janitor.units import human_duration, human_size, local_time
from janitor.usage import By


def write(page: Page, found: Explanation, config: Config) -> None:
    plan = found.plan
    size = human_size(sum(row.size for row in found.kinds))
    page.heading(f"Job {plan.id} ({plan.owner}, {plan.state}): {size} in the spool")
    if found.kinds:
        page.line(("  " + plan.path, "dim"))
        usage_report.shares(page, By.KIND, found.kinds, {})
    if plan.skip:
        page.gap()
        page.line((f"Left alone, {plan.skip.cause}: ", "bold"), f"{plan.skip.detail}.")
        page.line(f"  {plan.skip.cause.remedy}")
    if plan.job:
        _generations(page, found)
    if found.hint:
        usage_report.hint(page, found.hint)
    if found.held:
        page.heading("In quarantine")
        quarantine_report.holdings(page, found.held, config)
    _runs(page, found)
    page.remarks("Error", "red", found.errors)


def _generations(page: Page, found: Explanation) -> None:
    plan = found.plan
    page.heading("Generations")
    if plan.assessment.generations:
        sweep_report.generations(page, plan)
    elif plan.job and plan.job.series:
        page.line(f"  None of {', '.join(series.pattern for series in plan.job.series)}.")
    else:
        page.line("  None that a rule recognises.")
    now, after = map(human_size, (found.restart_bytes, found.restart_bytes - plan.gain))
    later = (
        f", or {human_size(found.restart_bytes - plan.waiting)} once it may be swept"
        if plan.waiting
        else ""
    )
    page.line(f"  Each restart transfers {now} from the spool; after a sweep, {after}{later}.")
    if found.fresh_starts:
        lost = "; each but the first threw earlier work away" * (found.fresh_starts > 1)
        page.line(
            f"  The generations show {plural(found.fresh_starts, 'start')} from scratch{lost}."
        )


def _runs(page: Page, found: Explanation) -> None:
    page.heading("Runs")
    if not found.runs:
        page.line(f"  {found.runs_problem or 'It has not run yet.'}")
        return
    page.table(["started", "host", ">duration", "suspended", "end"], map(_run_row, found.runs))
    if lost := [run for run in found.runs if run.ending == "lost"]:
        page.line(
            (f"  {plural(len(lost), 'run')} ended with no eviction: ", "red"),
            "the claim was lost, and with it all work since the last checkpoint.",
        )


def _run_row(run: Run) -> list[Cell]:
    # Nobody logged when a lost run died.
    duration = "up to " * (run.ending == "lost") + human_duration(
        (run.ended or time.time()) - run.started
    )
    suspended = (
        f"{plural(run.suspensions, 'time')}, {human_duration(run.suspended_seconds)}"
        if run.suspensions
        else "-"
    )
    end = f"{run.ending}: {run.detail}" if run.detail else run.ending
    return [
        local_time(run.started),
        run.host,
        duration,
        suspended,
        (end, "red" * (run.ending == "lost")),
    ]
