"""The commands and their flags. The work is imported late, so that --help is quick."""

from pathlib import Path
from typing import Any

import click

from janitor import __version__
from janitor.cli.fragment import fragment
from janitor.cli.options import F, Ids, JobType, config_option, report_options

__all__ = ["F", "Ids", "JobType", "config_option", "main", "report_options"]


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
@click.option(
    "--job",
    "jobs",
    type=JobType(),
    metavar="ID",
    multiple=True,
    help="Only this job or cluster. May be repeated.",
)
@click.option("--constraint", metavar="EXPR", help="Only jobs that meet this ClassAd expression.")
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
    """Remove superseded checkpoints from an HTCondor spool.

    With no command, janitor sweeps once. It changes nothing unless you give --commit, and by
    default it only moves files to a quarantine from which they can be restored.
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
    """Show one job's generations, their verdicts, and its runs."""
    _run("explain", **options)


@main.command()
@click.option(
    "--by",
    type=click.Choice(["job", "owner", "state", "kind"], case_sensitive=False),
    default="job",
    show_default=True,
    help="What each row stands for.",
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help="Only the N largest rows. Default: 20, or all with --json.",
)
@report_options
def usage(**options: Any) -> None:
    """Show who and what fills the spool."""
    _run("usage", **options)


@main.group()
def quarantine() -> None:
    """List, restore or purge what sweeps have moved."""


@quarantine.command("list")
@report_options
def list_(**options: Any) -> None:
    """Show what is held, its size, and when it expires."""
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


main.add_command(fragment)


@main.command()
@report_options
def check(**options: Any) -> None:
    """Test the configuration, schedd, spool, permissions and preen."""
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
