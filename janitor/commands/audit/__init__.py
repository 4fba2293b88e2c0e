"""`janitor audit`: says what janitor has removed, from the audit log. It changes nothing."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from janitor.commands.shared.flags import (
    JobType,
    duration,
    not_empty,
    report_options,
    single_option,
)

if TYPE_CHECKING:
    from janitor.core import JobSelector


@click.command()
@click.argument("job", type=JobType(), required=False)
@click.option("--owner", metavar="NAME", help="Show only this owner's files.")
@click.option(
    "--since",
    type=duration,
    metavar="AGE",
    help="Show only this recent period, such as 7d for the last 7 days.",
)
@single_option(
    "--name",
    not_empty,
    metavar="PATTERN",
    help="List the removed files with this name, of any job. * stands for any text, as in '*.pt'.",
)
@report_options
def audit(
    job: "JobSelector | None",
    owner: str | None,
    since: float | None,
    name: str | None,
    config: Path | None,
    as_json: bool,
) -> int:
    """Show which files janitor has removed.

    For a job, a cluster or --name, it lists each file, when and why it was removed, and whether you
    can still restore it. Otherwise it shows totals by rule and by owner. It works while the schedd
    is down.
    """
    from janitor.commands.audit import result, text
    from janitor.commands.shared import working
    from janitor.commands.shared.output.result import show
    from janitor.commands.shared.sections.entries import Wanted

    settings, wanted = working.load(config), Wanted(job, owner, since, name)
    with working.controlled() as control:
        found = result.find(settings, control, wanted)
    return show(found, text.write, as_json)
