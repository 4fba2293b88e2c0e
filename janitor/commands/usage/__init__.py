"""`janitor usage`: shows who and what fills the spool."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from janitor.commands.shared.flags import age, moment, report_options, selection_options

if TYPE_CHECKING:
    from janitor.core import JobSelector

# The name goes into a query, so it must be no expression and no word of the ClassAd language.
_ATTRIBUTE = re.compile(
    r"(?!(true|false|undefined|error|is|isnt|my|target|parent|self|root|toplevel)$)[a-z_]\w*",
    re.IGNORECASE | re.ASCII,
)
_KEYS_WITH_HISTORY = {"job", "cluster", "owner", "volume"}


class Keys(click.Choice[str]):
    """Accepts choices and job attributes, joined by commas, as in `--by kind,AcctGroup`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        keys: dict[str, str] = {}
        for written in value.split(","):
            # A submit file writes an attribute as +Name or MY.Name.
            name = re.sub(r"(?i)^(\+|my\.)", "", written.strip())
            if not _ATTRIBUTE.fullmatch(name):
                choices = ", ".join(self.choices)
                self.fail(
                    f"{written!r} is not a valid key. Give the name of a job attribute, or one of "
                    f"{choices}",
                    param,
                    ctx,
                )
            keys.setdefault(name.lower(), name.lower() if name.lower() in self.choices else name)
        return list(keys.values())


@click.command()
@click.option(
    "--by",
    type=Keys(
        ["job", "owner", "state", "kind", "cluster", "age", "volume", "file"], case_sensitive=False
    ),
    default="job",
    metavar="KEYS",
    help="Print one table, grouped by job, owner, state, kind, cluster, age, volume, or any job "
    "attribute such as AcctGroup. The age is how long a job has been in its state. To group by "
    "several keys, separate them with commas. `--by file` lists the largest files.",
)
@click.option(
    "--since",
    type=age,
    metavar="AGE",
    help="Sort by what has grown most in this time, such as 10m or 7d. It takes --by with job, "
    "cluster, owner and volume, and needs the service's history.",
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
    help="Show only the N largest rows. The default is 20, or 10 with --owner, or all with "
    "--json (except with --by file).",
)
@click.option(
    "--owner",
    metavar="NAME",
    help="Show only this owner's jobs. Unless you also give --by, the output is a message that you "
    "can send to the owner.",
)
@click.option(
    "--counts-for",
    metavar="NAME",
    help="Show only the jobs that count against the limit of this name. See limits.by.",
)
@click.option(
    "--removal-date",
    type=moment,
    metavar="TIME",
    help="With --owner, tell the owner that the jobs will be removed at this time. See `janitor "
    "advise --notice`.",
)
@click.option(
    "--fresh",
    is_flag=True,
    help="Read the whole spool again. Do not start from the service's copy.",
)
@selection_options
@report_options
def usage(
    by: list[str],
    since: float | None,
    sort: str | None,
    top: int | None,
    owner: str | None,
    counts_for: str | None,
    removal_date: float | None,
    fresh: bool,
    jobs: "tuple[JobSelector, ...]",
    constraint: str | None,
    config: Path | None,
    as_json: bool,
) -> int:
    """Show who and what fills the spool.

    With no options, it shows how full each volume is, how fast it fills, and who causes that. It
    then lists the owners, the clusters or jobs, and the kinds of file that use the most space.

    If the schedd is down, janitor reads the job queue log instead. If that fails too, it uses the
    owners of the directories. A user who is not root sees only their own jobs.
    """
    if removal_date is not None and owner is None:
        raise click.UsageError(
            "--removal-date changes the message to an owner, so it needs --owner."
        )
    if owner is not None and counts_for is not None:
        raise click.UsageError("Give either --owner or --counts-for.")
    if "file" in by and (len(by) > 1 or sort == "files"):
        raise click.UsageError("--by file lists single files by size. Give no other key or order.")
    if since is not None and (sort or removal_date or not _KEYS_WITH_HISTORY.issuperset(by)):
        raise click.UsageError(
            "--since takes --by only with job, cluster, owner and volume, and takes no --sort or "
            "--removal-date."
        )
    by_is_given = click.get_current_context().get_parameter_source("by") != ParameterSource.DEFAULT

    from janitor.commands.shared import working
    from janitor.commands.shared.lines.shell import Shell
    from janitor.commands.shared.output.result import show
    from janitor.commands.usage import result, text
    from janitor.inventory.survey import Scope

    settings = working.load(config)
    scope = Scope(list(jobs), constraint is not None, owner, counts_for)
    overview = scope.is_everything and not (by_is_given or top or as_json) and since is None
    flags = result.Flags(
        by, sort, top, scope, constraint, removal_date, overview, as_json, since, fresh
    )
    with working.with_schedd(settings, constraint) as (schedd, control):
        shell = Shell.of(settings, config, schedd)
        found = schedd.or_its_log(lambda queue: result.find(settings, queue, control, flags, shell))
    return show(found, text.write, as_json)
