"""The flags and argument types that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
Ids = tuple[int, int | None]  # A job id as (cluster, proc). proc is None if it was left out.


class JobType(click.ParamType[Ids]):
    name = "job"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Ids:
        if not (match := re.fullmatch(r"([0-9]{1,10})(?:\.([0-9]{1,10}))?", str(value).strip())):
            self.fail(f"{value!r} is no job id; write it like 114.0", param, ctx)
        return int(match[1]), None if match[2] is None else int(match[2])


class Keys(click.Choice[str]):
    """Accepts one choice, or several that are joined by commas, as in `--by owner,kind`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        one = super().convert
        return ",".join(dict.fromkeys(one(key.strip(), param, ctx) for key in value.split(",")))


def _inherit(context: click.Context, param: click.Parameter, value: Any) -> Any:
    """Makes `janitor --config FILE usage` mean the same as `janitor usage --config FILE`."""
    return value or context.find_root().params.get(param.name or "", value)


def config_option(command: F) -> F:
    return click.option(
        "--config",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        callback=_inherit,
        help="The configuration. Default: $JANITOR_CONFIG, else /etc/janitor/janitor.toml.",
    )(command)


def report_options(command: F) -> F:
    as_json = click.option(
        "--json", "as_json", is_flag=True, callback=_inherit, help="Print one JSON document."
    )
    return config_option(as_json(command))


def selection_options(command: F) -> F:
    jobs = click.option(
        "--job",
        "jobs",
        type=JobType(),
        metavar="ID",
        multiple=True,
        help="Only this job or cluster. May be repeated.",
    )
    constraint = click.option(
        "--constraint", metavar="EXPR", help="Only jobs that meet this ClassAd expression."
    )
    return jobs(constraint(command))
