"""`janitor` with no command: one dry run or commit."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from janitor import __version__
from janitor.commands.shared.flags import report_options, selection_options
from janitor.commands.shared.program import Program, may_move_files

if TYPE_CHECKING:
    from janitor.core import JobSelector


@click.group(
    cls=Program,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--dry-run",
    is_flag=True,
    help="Show which files would be removed, and why. Change nothing. This is the default.",
)
@click.option("--commit", is_flag=True, help="Really remove the files.")
@click.option(
    "--delete",
    is_flag=True,
    help="Delete files at once, and do not move them to the quarantine. This cannot be undone. Use "
    "it if the volume is too full for the quarantine.",
)
@selection_options
@click.option(
    "--spool",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Examine this copy of a spool, without a schedd. This needs --ads.",
)
@click.option(
    "--ads",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Read the jobs from this file, which holds the output of condor_q -long or condor_q "
    "-json. This needs --spool.",
)
@click.option(
    "-v",
    "--verbose",
    is_flag=True,
    help="Show the settings in use, list every job that has checkpoints, and log each action.",
)
@report_options
@click.version_option(__version__, prog_name="janitor")
@click.pass_context
def sweep(
    context: click.Context,
    /,
    dry_run: bool,
    commit: bool,
    delete: bool,
    jobs: "tuple[JobSelector, ...]",
    constraint: str | None,
    spool: Path | None,
    ads: Path | None,
    verbose: bool,
    config: Path | None,
    as_json: bool,
) -> int | None:
    """Show who fills an HTCondor spool, free space safely, and keep it from filling up.

    The spool is the directory where HTCondor keeps the files of queued jobs. If it is full, start
    with `janitor usage` and `janitor advise`. Both work while the schedd is down.

    With no command, janitor does one sweep: it looks through the spool for old checkpoints that
    newer ones have replaced, and for other files if you have turned on more rules. It changes
    nothing unless you give --commit. By default it does not delete the files, but moves them to a
    quarantine directory, from which you can restore them. It never holds or removes a job.
    """
    if context.invoked_subcommand:
        if any((dry_run, commit, delete, jobs, constraint, spool, ads, verbose)):
            raise click.UsageError(
                "The options before the command's name work only when you give no command. Write a "
                "command's options after its name, as in `janitor usage --job 114.0`."
            )
        return None
    if commit and dry_run:
        raise click.UsageError("Give --dry-run or --commit, not both.")
    if commit and (ads or spool):
        raise click.UsageError(
            "--commit cannot be used with --ads or --spool, because janitor must ask a running "
            "schedd before it removes a file."
        )
    if bool(ads) != bool(spool):
        raise click.UsageError("--spool and --ads work only together. Give both.")

    from janitor.commands.shared import working
    from janitor.commands.shared.output.result import show
    from janitor.commands.shared.output.terminal import complain
    from janitor.commands.sweep import result, text
    from janitor.config import Mode
    from janitor.inventory.survey import Scope

    if commit:
        may_move_files()
    settings = working.load(config).deleting() if delete else working.load(config)
    scope = Scope(list(jobs), constraint is not None)
    copy = (spool, ads) if spool and ads else None
    done = result.run(
        settings, Mode.COMMIT if commit else Mode.DRY_RUN, scope, constraint, copy, verbose
    )
    if done.failure:
        complain(str(done.failure))
    if done.failure and not done.changed_spool:
        for error in done.ledger.errors:
            complain(error)
        return done.exit_code
    return show(result.Swept.of(done, settings), partial(text.write, verbose=verbose), as_json)
