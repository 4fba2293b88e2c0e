"""The demo, for people."""

from janitor.cli import sweep_report
from janitor.cli.terminal import Page
from janitor.demo import Demo
from janitor.text import plural


def write(page: Page, done: Demo) -> None:
    if done.deleted_by_job:
        page.line("A made-up training job, in temporary sparse files, saved 12 checkpoints.")
        page.line("It deleted all but its best and its latest two, yet HTCondor keeps every one.")
        page.line("Its submit file says: +JanitorDropDeleted = true")
        _case(page, done.deleted_by_job)
        page.gap()
    page.line("A spool reported to the condor-users list, rebuilt from temporary sparse files.")
    _case(page, done)


def _case(page: Page, done: Demo) -> None:
    page.heading("$ janitor --dry-run")
    sweep_report.write(page, done.dry_run, done.config)
    page.heading("$ janitor --commit")
    sweep_report.totals(page, done.commit)
    page.line(f"The job's directory now holds {plural(done.remaining, 'file')}.")
    page.heading(f"$ janitor quarantine restore {done.commit.plans[0].id}")
    page.line(f"Restored {plural(len(done.restored.items), 'file')}.")
    if done.identical:
        page.line("Every name, inode, size, time, mode and owner is as it was.")
    else:
        page.line(("The directory differs from what it was. Please report this.", "red"))
