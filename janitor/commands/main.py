"""Defines the commands and their flags.

The code that does the work is imported only when a command runs, so that --help is fast.
"""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from janitor import __version__
from janitor.commands.fragment import fragment
from janitor.commands.shared import pipes
from janitor.commands.shared.options import (
    JobType,
    Keys,
    age,
    config_option,
    moment,
    only_once,
    report_options,
    selection_options,
)
from janitor.core.units import parse_duration, parse_size


def _run(name: str, **options: Any) -> None:
    from janitor.commands import running

    raise SystemExit(running.execute(getattr(running, name), options))


@click.group(
    cls=pipes.Group,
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
def main(context: click.Context, /, dry_run: bool, **options: Any) -> None:
    """Show who fills an HTCondor spool, free space safely, and keep it from filling up.

    The spool is the directory where HTCondor keeps the files of queued jobs. If it is full, start
    with `janitor usage` and `janitor advise`. Both work while the schedd is down.

    With no command, janitor does one sweep: it looks through the spool for old checkpoints that
    newer ones have replaced, and for other files if you have turned on more rules. It changes
    nothing unless you give --commit. By default it does not delete the files, but moves them to a
    quarantine directory, from which you can restore them. It never holds or removes a job.
    """
    if context.invoked_subcommand:
        if dry_run or any(
            value for key, value in options.items() if key not in ("config", "as_json")
        ):
            raise click.UsageError(
                "The options before the command's name work only when you give no command. Write a "
                "command's options after its name, as in `janitor usage --job 114.0`."
            )
        return
    if options["commit"] and dry_run:
        raise click.UsageError("Give --dry-run or --commit, not both.")
    if options["commit"] and (options["ads"] or options["spool"]):
        raise click.UsageError(
            "--commit cannot be used with --ads or --spool, because janitor must ask a running "
            "schedd before it removes a file."
        )
    if bool(options["ads"]) != bool(options["spool"]):
        raise click.UsageError("--spool and --ads work only together. Give both.")
    _run("sweep", **options)


@main.command()
@config_option
def serve(**options: Any) -> None:
    """Run janitor as a service.

    The service sweeps the spool when it starts, and then at a regular interval. It removes files
    only if the configuration has mode = "commit".

    SIGHUP reloads the configuration, SIGUSR1 starts a sweep now, and SIGTERM stops the service.
    """
    _run("serve", **options)


@main.command()
@click.argument("pid", type=click.IntRange(min=2))
@config_option
def reload(pid: int, **_: Any) -> None:
    """Make the service read its configuration again.

    This fails if the service rejects the new configuration. You do not need to run it yourself:
    use `systemctl reload janitor`, which runs it.
    """
    _run("reload", pid=pid)


@main.command()
@click.argument("job", type=JobType())
@report_options
def explain(**options: Any) -> None:
    """Show one job's files, and why janitor keeps or removes them.

    It also shows when the job's checkpoints arrived, and each time that the job ran. JOB is a job
    id, such as 114.0.
    """
    _run("explain", **options)


@main.command()
@click.option(
    "--by",
    type=Keys(["job", "owner", "state", "kind", "cluster", "age"], case_sensitive=False),
    default="job",
    metavar="KEYS",
    help="Print one table, grouped by job, owner, state, kind, cluster, age, or any job attribute "
    "such as AcctGroup. The age is how long a job has been in its state. To group by several keys, "
    "separate them with commas.",
)
@click.option(
    "--sort",
    type=click.Choice(["size", "files"], case_sensitive=False),
    help="Sort by size, or by the number of files and directories. The default is size, or files "
    "if the volume is running out of inodes.",
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help="Show only the N largest rows. The default is 20, or 10 with --owner, or all with --json.",
)
@click.option(
    "--owner",
    metavar="NAME",
    help="Show only this owner's jobs. Unless you also give --by, the output is a message that you "
    "can send to the owner.",
)
@click.option(
    "--removal-date",
    type=moment,
    metavar="TIME",
    help="With --owner, tell the owner that the jobs will be removed at this time. See `janitor "
    "advise --notice`.",
)
@selection_options
@report_options
def usage(**options: Any) -> None:
    """Show who and what fills the spool.

    With no options, it shows how full the volumes of the spool and of the job queue log are. It
    then lists the owners, the kinds of file, and the clusters or jobs that use the most space.

    If the schedd is down, janitor reads the job queue log instead. If that fails too, it uses the
    owners of the directories. A user who is not root sees only their own jobs.
    """
    if options["removal_date"] is not None and options["owner"] is None:
        raise click.UsageError(
            "--removal-date changes the message to an owner, so it needs --owner."
        )
    by_is_given = click.get_current_context().get_parameter_source("by") != ParameterSource.DEFAULT
    _run("usage", **options, overview=not by_is_given and options["top"] is None)


@main.command()
@click.option(
    "--held-for",
    type=age,
    metavar="AGE",
    default="14d",
    show_default=True,
    help="Show what you would free by removing the jobs that have been held for longer than this.",
)
@click.option(
    "--completed-for",
    type=age,
    metavar="AGE",
    default="7d",
    show_default=True,
    help="Show what you would free by removing the jobs that completed longer ago than this.",
)
@click.option(
    "--free",
    type=parse_size,
    metavar="SIZE",
    help="Show only as many ways as are needed to free this much space, such as 50GB.",
)
@click.option(
    "--notice",
    type=age,
    metavar="AGE",
    help="Print lines that wait this long before they remove jobs, such as 7d, and show how to "
    "warn the owners.",
)
@click.option(
    "--owner",
    metavar="NAME",
    multiple=True,
    callback=only_once,
    help="Offer to remove only this owner's jobs.",
)
@click.option(
    "--constraint",
    metavar="EXPR",
    multiple=True,
    callback=only_once,
    help="Offer to remove only the jobs that match this ClassAd expression.",
)
@click.option("--option", metavar="NAME", help="Show only this way, such as held.")
@click.option("--verbose", is_flag=True, help="Show the commands of every way, not only the first.")
@report_options
def advise(**options: Any) -> None:
    """Show the ways to free space, least harmful first.

    It shows how much space each way would free. For the first, it also shows whose files would go,
    and the exact commands to use. This changes nothing, and works while the schedd is down.
    """
    _run("advise", **options)


@main.command()
@click.argument("job", type=JobType(), required=False)
@click.option("--owner", metavar="NAME", help="Show only this owner's files.")
@click.option(
    "--since",
    type=parse_duration,
    metavar="AGE",
    help="Show only this recent period, such as 7d for the last 7 days.",
)
@report_options
def audit(**options: Any) -> None:
    """Show which files janitor has removed.

    For a job or a cluster, it lists each file, when and why it was removed, and whether you can
    still restore it. With no JOB, it shows totals by rule and by owner. It works while the schedd
    is down.
    """
    _run("audit", **options)


@main.group()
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
def list_(**options: Any) -> None:
    """Show what is in the quarantine, and when it expires.

    Each row is one entry: the files that one sweep removed from one job. For a job or a cluster, it
    also lists each file.
    """
    _run("list_held", **options)


@quarantine.command()
@click.argument("job", type=JobType())
@click.argument("generation", required=False)
@click.option(
    "--to",
    type=click.Path(path_type=Path, file_okay=False, readable=False),
    metavar="DIR",
    help="Put the files in this directory, and not in the job's directory.",
)
@report_options
def restore(**options: Any) -> None:
    """Put a job's files back from the quarantine.

    To restore only one checkpoint, give its name or the name of one of its files as GENERATION.
    `janitor quarantine list JOB` shows the names.

    janitor never overwrites a file, and does not remove restored files again. A running job gets
    copies, and the quarantine keeps the files until they expire.
    """
    _run("restore", **options)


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
@click.option(
    "--before",
    type=moment,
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
def purge(**options: Any) -> None:
    """Delete quarantined files permanently, to free their space.

    By default, it deletes only the files that have expired. For a job or a cluster, it deletes all
    of their quarantined files. It deletes nothing unless you give --commit.
    """
    if options["job"] and options["everything"]:
        raise click.UsageError("Give a job or --all, not both.")
    _run("purge", **options)


@main.group()
def reserve() -> None:
    """Free the space that janitor has set aside for a full volume.

    If reserve.size is set, the service keeps a file of that size. When the volume is full, deleting
    that file gives the schedd room to start.
    """


@reserve.command()
@report_options
def release(**options: Any) -> None:
    """Delete the reserve files, so that the schedd has room to start.

    This works on a full volume, and while the schedd and the service are down. The service creates
    the files again when the schedd is back and there is plenty of free space.
    """
    _run("release_reserve", **options)


main.add_command(fragment)


@main.command()
@click.option(
    "--config-only",
    is_flag=True,
    help="Check only janitor's configuration file. This works without HTCondor. The exit code is 0 "
    "if the file is valid, and 2 if it is not.",
)
@report_options
def check(**options: Any) -> None:
    """Check that janitor and HTCondor are set up correctly.

    It checks the configuration, the schedd, the spool, condor_preen, the limits and the service,
    and says how to fix each problem. It changes nothing.
    """
    _run("check", **options)


@main.command()
@report_options
def demo(**options: Any) -> None:
    """Try janitor on sample files, without HTCondor or root."""
    _run("demo", **options)


@main.command()
@config_option
def manual(**_: Any) -> None:
    """Print the man page, in roff format."""
    from janitor.commands.manual import man_page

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
