"""Defines the commands and their flags.

The code that does the work is imported only when a command runs, so that --help is fast.
"""

from pathlib import Path
from typing import Any

import click

from janitor import __version__
from janitor.cli.fragment import fragment
from janitor.cli.options import (
    F,
    Ids,
    JobType,
    Keys,
    config_option,
    report_options,
    selection_options,
)
from janitor.units import parse_duration, parse_size

__all__ = ["F", "Ids", "JobType", "config_option", "main", "report_options"]
# In release 1.0.0, `from janitor.cli.main import *` gave these names too.
__all__ += ["check", "completion", "demo", "explain", "list_", "manual", "purge"]
__all__ += ["quarantine", "restore", "serve", "usage"]


def _run(name: str, **options: Any) -> None:
    from janitor.cli import commands

    raise SystemExit(commands.execute(getattr(commands, name), options))


@click.group(
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--dry-run", is_flag=True, help="Say what would go and why; write nothing. The default."
)
@click.option("--commit", is_flag=True, help="Carry the sweep out.")
@selection_options
@click.option(
    "--spool",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Look at this copy of a spool, with --ads and no schedd.",
)
@click.option(
    "--ads",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="The saved output of condor_q -long or -json.",
)
@click.option(
    "-v", "--verbose", is_flag=True, help="List every job and generation; log each action."
)
@report_options
@click.version_option(__version__, prog_name="janitor")
@click.pass_context
def main(context: click.Context, /, dry_run: bool, **options: Any) -> None:
    """Show who fills an HTCondor spool, free what is safe, and keep it from filling.

    Is the spool full? Start with `janitor usage` and `janitor advise`: both work while the schedd
    is down.

    With no command, janitor sweeps once, for superseded checkpoints and whatever other rules are
    on. It changes nothing unless you give --commit, and by default it only moves files to a
    quarantine from which they can be restored. It never holds or removes a job.
    """
    if context.invoked_subcommand:
        if dry_run or any(
            value for key, value in options.items() if key not in ("config", "as_json")
        ):
            raise click.UsageError(
                "Those flags are for a sweep. A command's own go after its name."
            )
        return
    if options["commit"] and dry_run:
        raise click.UsageError("Give --dry-run or --commit, not both.")
    if options["commit"] and (options["ads"] or options["spool"]):
        raise click.UsageError("--commit refuses --ads and --spool: it must ask a live schedd.")
    if bool(options["ads"]) != bool(options["spool"]):
        raise click.UsageError("--spool and --ads go together.")
    _run("sweep", **options)


@main.command()
@config_option
def serve(**options: Any) -> None:
    """Run the daemon.

    It sweeps at once and then at every interval; `mode` in the configuration says whether it
    commits. SIGHUP reloads the configuration, SIGUSR1 sweeps now and SIGTERM stops it.
    """
    _run("serve", **options)


@main.command()
@click.argument("job", type=JobType())
@report_options
def explain(**options: Any) -> None:
    """Show one job's files, verdicts, uploads and runs."""
    _run("explain", **options)


@main.command()
@click.option(
    "--by",
    type=Keys(["job", "owner", "state", "kind", "cluster", "age"], case_sensitive=False),
    default="job",
    show_default=True,
    help="What each row stands for. Join several with commas. Age is the time in a job's state.",
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help="Only the N largest rows. Default: 20, 10 in a note, or all with --json.",
)
@click.option(
    "--owner", metavar="NAME", help="Only this owner's jobs. By job, as a note to send to them."
)
@selection_options
@report_options
def usage(**options: Any) -> None:
    """Show who and what fills the spool.

    With no schedd it goes by the queue's log, or else by the owners of the directories. An owner
    without root sees their own jobs.
    """
    _run("usage", **options)


@main.command()
@click.option(
    "--held-for",
    type=parse_duration,
    metavar="AGE",
    default="14d",
    show_default=True,
    help="Price the removal of jobs that have been held for so long.",
)
@click.option(
    "--completed-for",
    type=parse_duration,
    metavar="AGE",
    default="7d",
    show_default=True,
    help="The same for completed jobs.",
)
@click.option(
    "--free",
    type=parse_size,
    metavar="SIZE",
    help="Only the first levers that together free so much of the disk, such as 50GB.",
)
@report_options
def advise(**options: Any) -> None:
    """Show what would free space, least harmful first.

    Each lever comes with what it frees, whom it affects and the line that applies it. This
    changes nothing, and works while the schedd is down.
    """
    _run("advise", **options)


@main.group()
def quarantine() -> None:
    """List, restore or purge what sweeps have moved."""


@quarantine.command("list")
@report_options
def list_(**options: Any) -> None:
    """Show each entry, its size, and when it expires."""
    _run("list_held", **options)


@quarantine.command()
@click.argument("job", type=JobType())
@click.argument("generation", required=False)
@click.option(
    "--to",
    type=click.Path(path_type=Path, file_okay=False, readable=False),
    metavar="DIR",
    help="Put the files here, not in the job's directory.",
)
@report_options
def restore(**options: Any) -> None:
    """Put a job's files back, or one generation's.

    Nothing is overwritten, and what was restored is not swept again.
    """
    _run("restore", **options)


@quarantine.command()
@click.argument("job", type=JobType(), required=False)
@click.option("--all", "everything", is_flag=True, help="Every entry, expired or not.")
@click.option("--damaged", is_flag=True, help="Also entries whose record is damaged.")
@click.option("--commit", is_flag=True, help="Delete them for good. Without it, a dry run.")
@report_options
def purge(**options: Any) -> None:
    """Free expired entries, or those of one job or cluster."""
    if options["job"] and options["everything"]:
        raise click.UsageError("Give a job or --all, not both.")
    _run("purge", **options)


@main.group()
def reserve() -> None:
    """Use the space that [reserve] has set aside for a full volume."""


@reserve.command()
@report_options
def release(**options: Any) -> None:
    """Delete the reserve files, so that the schedd can start.

    This works on a full volume, and needs neither the schedd nor the service. The service makes the
    reserve again once the schedd answers and there is plenty of room.
    """
    _run("release_reserve", **options)


main.add_command(fragment)


@main.command()
@report_options
def check(**options: Any) -> None:
    """Test the set-up: schedd, spool, preen, limits and service."""
    _run("check", **options)


@main.command()
@report_options
def demo(**options: Any) -> None:
    """Sweep and restore a sample spool, without HTCondor or root."""
    _run("demo", **options)


@main.command()
@config_option
def manual(**_: Any) -> None:
    """Print the man page, as roff."""
    from janitor.cli.manual import man_page

    click.echo(man_page(main), nl=False)


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@config_option
def completion(shell: str, **_: Any) -> None:
    """Print the completion script for a shell."""
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(main, {}, "janitor", "_JANITOR_COMPLETE").source())
