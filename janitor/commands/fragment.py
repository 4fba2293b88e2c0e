"""`janitor fragment`: prints pieces of HTCondor configuration for the admin to save."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from janitor.commands.shared.flags import config_option, size

if TYPE_CHECKING:
    from janitor.config import Config


def _load(option: Path | None) -> "Config":
    from janitor import config

    return config.load(config.locate(option))


@click.group()
def fragment() -> None:
    """Print janitor's settings for HTCondor.

    Save the output in HTCondor's configuration directory, usually /etc/condor/config.d, and run
    condor_reconfig.
    """


@fragment.command("all")
@config_option
def everything(config: Path | None) -> None:
    """Print all the lines that janitor needs, as one file.

    The file has the lines for condor_preen, for the submit commands and for notices. It also has
    the lines for the limits that are set in janitor's configuration.

    The first time that you add limits on submissions, run `condor_restart -schedd`. That stops the
    jobs that run on the access point itself and the jobs that have no lease, and starts them again.
    """
    from janitor.limits import fragments

    click.echo(fragments.everything(_load(config)), nl=False)


@fragment.command()
@config_option
def preen(config: Path | None) -> None:
    """Print the lines that stop condor_preen from deleting janitor's files."""
    from janitor.limits import fragments

    click.echo(fragments.preen(_load(config)), nl=False)


@fragment.command()
@config_option
def notice(config: Path | None) -> None:
    """Print the lines that make HTCondor carry out the notices of `janitor advise --notice`."""
    from janitor.limits import fragments

    _load(config)
    click.echo(fragments.NOTICE, nl=False)


def _limit(_context: click.Context, _option: click.Parameter, written: str | None) -> int | None:
    if written is None:
        return None
    try:
        limit = size(written)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error
    if not 0 < limit < 2**63:
        raise click.BadParameter(f"{written!r} must be more than 0 B and less than 9 EB")
    return limit


@fragment.command()
@click.option(
    "--max",
    "limit",
    metavar="SIZE",
    callback=_limit,
    help="The most space that one job may use in the spool, such as 50GB. The default is "
    "limits.job.",
)
@config_option
def ceiling(limit: int | None, config: Path | None) -> None:
    """Print the lines that make HTCondor hold a job that uses too much space."""
    from janitor.commands.shared.output.terminal import complain
    from janitor.core.errors import ConfigError
    from janitor.limits import fragments

    settings = _load(config)
    if limit is None:
        if settings.limits.job is None:
            raise ConfigError(
                'No size limit is set. Give --max, or set one under [limits], such as job = "50GB".'
            )
        limit = settings.limits.job.bytes
    if not settings.publish.enabled:
        complain("No job will be held until you set enabled = true under [publish].")
    click.echo(fragments.ceiling(limit), nl=False)


@fragment.command()
@config_option
def submit(config: Path | None) -> None:
    """Print the lines that let owners leave out the "+" of +JanitorSeries and the others."""
    from janitor.limits import fragments

    _load(config)
    click.echo(fragments.SUBMIT, nl=False)
