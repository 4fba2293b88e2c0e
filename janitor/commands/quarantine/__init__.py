"""`janitor quarantine`: lists, restores and purges the entries."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from janitor.commands.shared.flags import (
    JobType,
    age,
    moment,
    not_empty,
    report_options,
    single_option,
    size_above_zero,
)
from janitor.commands.shared.program import may_move_files

if TYPE_CHECKING:
    from janitor.core import JobSelector


@click.group()
def quarantine() -> None:
    """List, restore or delete the files in the quarantine.

    The quarantine is a directory in the spool. janitor moves the files that it removes there, so
    that you can restore them until they expire. They use disk space until they are purged, which
    means deleted permanently.
    """


@quarantine.command("list")
@click.argument("job", type=JobType(), required=False)
@click.option("--owner", metavar="NAME", help="Show only this owner's files.")
@report_options
def list_(job: "JobSelector | None", owner: str | None, config: Path | None, as_json: bool) -> int:
    """Show what is in the quarantine, and when it expires.

    Each row is one entry: the files that one sweep removed from one job. The totals by owner
    follow. For a job or a cluster, it lists each file instead.
    """
    from janitor.commands.quarantine import listing
    from janitor.commands.shared import working
    from janitor.commands.shared.output.result import show
    from janitor.commands.shared.sections.entries import Wanted

    settings, wanted = working.load(config), Wanted(job, owner)
    with working.with_schedd(settings) as (queue, _):
        found = listing.find(settings, queue, wanted)
    return show(found, listing.write, as_json)


@quarantine.command()
@click.argument("job", type=JobType())
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--to",
    type=click.Path(path_type=Path, file_okay=False, readable=False),
    metavar="DIR",
    help="Put the files in this directory, and not in the job's directory.",
)
@report_options
def restore(
    job: "JobSelector", names: tuple[str, ...], to: Path | None, config: Path | None, as_json: bool
) -> int:
    """Put a job's files back from the quarantine.

    To restore only some checkpoints, give the NAME of each, or of one of its files. In a name, *
    stands for any text, as in 'step-1*'. `janitor quarantine list JOB` shows the names.

    janitor never overwrites a file, and does not remove restored files again. A running job gets
    copies, and the quarantine keeps the files until they expire.
    """
    from janitor.commands.quarantine import restoring
    from janitor.commands.shared import working
    from janitor.commands.shared.output.result import show
    from janitor.commands.shared.output.terminal import complain
    from janitor.core.errors import ExitCode
    from janitor.inventory import survey
    from janitor.quarantine import by_hand

    may_move_files()
    settings, job_id = working.load(config), working.one_job(job)
    with working.with_schedd(settings) as (queue, control):
        main = survey.main_root(queue)
        working.refuse_on_standby(queue)
        roots = survey.all_roots(queue, main, job_id)
        done = by_hand.restore(settings, main, control, job_id, names, to, queue, roots)
    for error in done.errors:
        complain(error)
    if not done.items:
        return ExitCode.FAILED
    result = restoring.Restoration.of(done, job_id, at_home=to is None)
    return show(result, restoring.write, as_json)


@quarantine.command()
@click.argument("job", type=JobType(), required=False)
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Also delete the files that have not expired yet, except those of orphans.",
)
@click.option(
    "--orphans",
    is_flag=True,
    help="Also delete the files of jobs that had left the queue, even if they have not expired.",
)
@single_option(
    "--owner", not_empty, metavar="NAME", help="Delete only this owner's files, expired or not."
)
@single_option(
    "--older-than",
    age,
    metavar="AGE",
    help="Delete only files that have been in the quarantine for this long, such as 2d, expired or "
    "not.",
)
@single_option(
    "--free",
    size_above_zero,
    metavar="SIZE",
    help="Delete the oldest files, expired or not, until that has freed this much, such as 50GB. "
    "If the spool has several volumes, delete only on the fullest, or on that of --volume.",
)
@single_option(
    "--volume",
    click.Path(exists=True, readable=False),
    metavar="PATH",
    help="Delete only on this volume. Give its mount point, or a directory of the spool that "
    "`janitor usage` names.",
)
@single_option(
    "--before",
    moment,
    metavar="TIME",
    help="Delete only files that were quarantined before this time, such as 2027-01-31T12:00.",
)
@click.option(
    "--damaged",
    is_flag=True,
    help="Also delete entries whose record (janitor's list of their files) is damaged.",
)
@click.option(
    "--commit",
    is_flag=True,
    help="Really delete the files. Without this, only show what would be deleted.",
)
@report_options
def purge(
    job: "JobSelector | None",
    everything: bool,
    orphans: bool,
    owner: str | None,
    older_than: float | None,
    free: int | None,
    volume: str | None,
    before: float | None,
    damaged: bool,
    commit: bool,
    config: Path | None,
    as_json: bool,
) -> int:
    """Delete quarantined files permanently, to free their space.

    By default, it deletes only the files that have expired. For a job or a cluster, it deletes all
    of their quarantined files. --owner, --older-than and --free choose a part of what --orphans
    or --damaged would delete, or else of what --all would. It deletes nothing unless you give
    --commit.
    """
    if job and everything:
        raise click.UsageError("Give a job or --all, not both.")
    if not (job or orphans or damaged) and (owner, older_than, free) != (None, None, None):
        everything = True
    if older_than is not None:
        moments = (before, time.time() - older_than)
        before = min(each for each in moments if each is not None)

    from janitor.commands.quarantine import purging
    from janitor.commands.shared import working
    from janitor.commands.shared.output.result import show
    from janitor.config import Mode
    from janitor.inventory import survey
    from janitor.quarantine import by_hand

    if commit:
        may_move_files()
    settings, mode = working.load(config), Mode.COMMIT if commit else Mode.DRY_RUN
    with working.with_schedd(settings) as (queue, control):
        main = survey.main_root(queue)
        if commit:
            working.refuse_on_standby(queue)
        roots = survey.all_roots(queue, main)
        goal = by_hand.Goal.of(roots, free, volume) if free or volume else None
        ledger, spared = by_hand.purge(
            settings,
            main,
            control,
            job=job,
            everything=everything,
            damaged=damaged,
            commit=commit,
            orphans=orphans,
            owner=owner,
            before=before,
            goal=goal,
            queue=queue,
            roots=roots,
        )
    if commit and ledger.purged:
        from janitor.service.metrics import export_purge

        export_purge(ledger, settings)
    result = purging.Purge.of(ledger, spared, mode, settings, goal, not (job or everything))
    return show(result, purging.write, as_json)
