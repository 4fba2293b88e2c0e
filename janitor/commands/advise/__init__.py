"""`janitor advise`: lists the options for freeing space, least harmful first."""

from functools import partial
from pathlib import Path

import click

from janitor.commands.shared.flags import age, report_options, single_option, size


@click.command()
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
    help="Show what you would free by removing the jobs that completed longer ago than this. "
    "Without this flag, a job whose results were fetched counts at any age.",
)
@click.option(
    "--free",
    type=size,
    metavar="SIZE",
    help="Show only as many ways as are needed to free this much space, such as 50GB.",
)
@click.option(
    "--volume",
    type=click.Path(exists=True, readable=False),
    metavar="PATH",
    help="Count only the space on the volume that holds this path. The default is the volume that "
    "needs space most.",
)
@click.option(
    "--notice",
    type=age,
    metavar="AGE",
    help="Print lines that wait this long before they remove jobs, such as 7d, and show how to "
    "warn the owners.",
)
@single_option(
    "--owner", str, metavar="NAME", help="Offer to hold or remove only this owner's jobs."
)
@single_option(
    "--constraint",
    str,
    metavar="EXPR",
    help="Offer to hold or remove only the jobs that match this ClassAd expression.",
)
@click.option("--option", metavar="NAME", help="Show only this way, such as held.")
@click.option("--verbose", is_flag=True, help="Show all details, and the commands of every way.")
@report_options
def advise(
    held_for: float,
    completed_for: float,
    free: int | None,
    volume: str | None,
    notice: float | None,
    owner: str | None,
    constraint: str | None,
    option: str | None,
    verbose: bool,
    config: Path | None,
    as_json: bool,
) -> int:
    """Show the ways to free space, least harmful first.

    It shows how much space each way would free. For the first, it also shows whose files would go,
    and the exact commands to use. This changes nothing, and works while the schedd is down.
    """
    from janitor.commands.advise import result, text
    from janitor.commands.advise.options import Flags
    from janitor.commands.shared import working
    from janitor.commands.shared.lines.shell import Shell
    from janitor.commands.shared.output.result import show
    from janitor.inventory.survey import Scope

    settings, scope = working.load(config), Scope((), constraint is not None, owner)
    source = click.get_current_context().get_parameter_source("completed_for")
    fetched_for = None if source is click.core.ParameterSource.DEFAULT else completed_for
    with working.with_schedd(settings, constraint) as (schedd, control):
        shell = Shell.of(settings, config, schedd).for_any_shell()
        flags = Flags(
            held_for, completed_for, fetched_for, shell, notice, scope, option, free, volume
        )
        found = schedd.or_its_log(lambda queue: result.find(settings, queue, control, flags))
    return show(found, partial(text.write, verbose=verbose), as_json)
