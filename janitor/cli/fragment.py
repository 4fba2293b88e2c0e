"""`janitor fragment`: prints pieces of HTCondor configuration for the admin to save."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from janitor import units
from janitor.cli.options import config_option

if TYPE_CHECKING:
    from janitor.config import Config

PREEN = """\
# For HTCondor's configuration directory, usually /etc/condor/config.d.
# condor_preen deletes every name in SPOOL that it does not know, the quarantine included.
VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) janitor-quarantine
"""

CEILING = """\
# Hold a job that takes more than {size} in the spool, as janitor last measured it.
# A hold ends the run, and loses the job's work since its last checkpoint.
# It needs `enabled = true` under [publish] in janitor's configuration.
# Save this in HTCondor's configuration directory, and run condor_reconfig.
# A job that is running already is judged from its next start.
PROTECTED_JOB_ATTRS = $(PROTECTED_JOB_ATTRS) JanitorSpoolBytes JanitorStatus
SYSTEM_PERIODIC_HOLD_NAMES = $(SYSTEM_PERIODIC_HOLD_NAMES) JanitorCeiling
# Only idle, running and suspended jobs: a hold would keep a finished job's results in the spool.
SYSTEM_PERIODIC_HOLD_JanitorCeiling = \\
  isInteger(JanitorSpoolBytes) && JanitorSpoolBytes > {limit} && member(JobStatus, {{1, 2, 7}})
SYSTEM_PERIODIC_HOLD_JanitorCeiling_REASON = strcat( \\
  "This job takes ", JanitorSpoolBytes / {unit_bytes}, " {unit} in the spool,", \\
  " and the limit is {size}. Keep its newest checkpoint, which it needs to resume.", \\
  " To have janitor remove older ones, set JanitorDropDeleted = true if the job deletes them", \\
  " itself, or else JanitorSeries, with which they are lost as results too.", \\
  " If it has none, ask your administrator. When `condor_q ", \\
  ClusterId, ".", ProcId, " -af JanitorSpoolBytes` shows {limit} or less, or undefined,", \\
  " run `condor_release ", ClusterId, ".", ProcId, "`.")
"""

GATE = """\
# janitor needs no start gate any more: it watches a job's directory while it moves files.
# This file sets nothing. Once it has replaced the old one, run condor_reconfig.
# Then you can delete it.
"""

GATE_SCRIPT = """\
#!/bin/sh
# janitor needs no start gate any more. Take the call to this script out of your shadow hook.
cat >/dev/null
exit 0
"""

SUBMIT = """\
# Lets owners write janitor's attributes as submit commands, with no + and no quotes:
#   JanitorSeries = step-{n}.pt
# Each value here gives the command's type. A list of patterns is still written with +.
# Save this in HTCondor's configuration directory, and run condor_reconfig.
EXTENDED_SUBMIT_COMMANDS @=end
  $(EXTENDED_SUBMIT_COMMANDS)
  JanitorSeries = "string"
  JanitorKeep = 1
  JanitorPointers = "string"
  JanitorSkip = true
  JanitorDropDeleted = true
@end
"""


def _print(option: Path | None, text: Callable[["Config"], str]) -> None:
    from janitor import config
    from janitor.cli.commands import execute
    from janitor.cli.terminal import writing_to
    from janitor.errors import ExitCode

    def command() -> ExitCode:
        with writing_to(sys.stdout):
            click.echo(text(config.load(config.locate(option))), nl=False)
        return ExitCode.DONE

    raise SystemExit(execute(command, {}))


@click.group()
def fragment() -> None:
    """Print HTCondor configuration for this installation.

    Save it in HTCondor's configuration directory, usually /etc/condor/config.d, and run
    condor_reconfig.
    """


@fragment.command()
@config_option
def preen(config: Path | None) -> None:
    """Keep condor_preen from deleting the quarantine."""
    _print(config, lambda _: PREEN)


@fragment.command()
@click.option("--script", is_flag=True, help="Print a script that reads its input and exits 0.")
@config_option
def gate(script: bool, config: Path | None) -> None:
    """Print only comments, to replace the start gate of release 1.1.0.

    That gate is a shadow hook, and with it HTCondor can lose a condor_hold that arrives while a
    job starts. janitor no longer needs it. `janitor check` says whether it is still configured.
    """
    _print(config, lambda _: GATE_SCRIPT if script else GATE)


def _limit(_context: click.Context, _option: click.Parameter, written: str) -> int:
    try:
        limit = units.parse_size(written)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error
    if not 0 < limit < 2**63:
        raise click.BadParameter(f"{written!r} must be more than 0 B and less than 9 EB")
    return limit


@fragment.command()
@click.option(
    "--max",
    "limit",
    required=True,
    metavar="SIZE",
    callback=_limit,
    help="The most that one job may take, such as 50GB.",
)
@config_option
def ceiling(limit: int, config: Path | None) -> None:
    """Have HTCondor hold a job that takes too much of the spool."""
    _print(config, lambda settings: _ceiling(limit, settings))


def _ceiling(limit: int, settings: "Config") -> str:
    """The configuration for a ceiling: HTCondor holds a job that has more than `limit` bytes."""
    from janitor.cli.terminal import complain

    if not settings.publish.enabled:
        complain("No job will be held until you set enabled = true under [publish].")
    elif limit < settings.publish.min_size.bytes:
        complain(f"No job below publish.min_size, {settings.publish.min_size}, will be held.")
    # The hold message shows the job's size as a whole number. Choose the largest unit in which the
    # limit has at least three digits, so that rounding loses little.
    unit = next((u for u in ("GB", "MB", "kB") if limit >= 100 * units.parse_size(f"1{u}")), "B")
    size = units.human_size(limit)
    return CEILING.format(
        size=size, limit=limit, unit=unit, unit_bytes=units.parse_size(f"1{unit}")
    )


@fragment.command()
@config_option
def submit(config: Path | None) -> None:
    """Make janitor's job attributes ordinary submit commands."""
    _print(config, lambda _: SUBMIT)
