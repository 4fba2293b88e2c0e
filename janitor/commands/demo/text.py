"""The text of `janitor demo`."""

from janitor.commands.demo.result import Case, Demo
from janitor.commands.shared.output.terminal import Page
from janitor.commands.sweep import text as sweep_text
from janitor.core.text import plural


def write(page: Page, done: Demo) -> None:
    page.line("This demo works on sample files in a temporary directory.")
    page.gap()
    page.line("First example: a made-up training job has saved 12 checkpoints.")
    page.line("The job deleted all except its best one and its latest two.")
    page.line("But HTCondor still keeps all 12 in the spool.")
    page.line("Its submit file says: +JanitorDropDeleted = true")
    _case(page, done.deleted_by_job)
    page.gap()
    page.line("Second example: a VMware job has left 19 checkpoints, and needs only the newest.")
    page.line("The files' names and sizes come from a report to the condor-users mailing list.")
    _case(page, done.vmware)


def _case(page: Page, done: Case) -> None:
    page.heading("$ janitor --dry-run")
    sweep_text.write(page, done.dry_run)
    page.heading("$ janitor --commit")
    sweep_text.totals(page, done.commit)
    page.line(f"The job's directory now holds {plural(done.remaining, 'file')}.")
    page.heading(f"$ janitor quarantine restore {done.restore.job}")
    page.line(f"Restored {plural(len(done.restore.restored), 'file')}.")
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
