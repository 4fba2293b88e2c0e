"""The flags and argument types that several commands share.

janitor.core is imported only when a value is parsed, so that --help is quick.
"""

import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from janitor.core import JobSelector

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class JobType(click.ParamType["JobSelector"]):
    name = "job"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> "JobSelector":
        from janitor.core import JobSelector

        if not (match := re.fullmatch(r"([0-9]{1,10})(?:\.([0-9]{1,10}))?", str(value).strip())):
            self.fail(f"{value!r} is not a job id. Write it like 114.0", param, ctx)
        return JobSelector(int(match[1]), None if match[2] is None else int(match[2]))


def moment(text: str) -> float:
    """Parses a time in ISO 8601. Without a zone, it is local time."""
    return datetime.fromisoformat(text).timestamp()


def size(text: str) -> int:
    from janitor.core.units import parse_size

    return parse_size(text)


def duration(text: str) -> float:
    from janitor.core.units import parse_duration

    return parse_duration(text)


def age(text: str) -> float:
    """A duration after which jobs are removed, where a month must not be read as a minute."""
    if re.search(r"M(?![a-zA-Z])", text):
        raise ValueError(f"{text!r} could mean months or minutes. Write days, such as 30d")
    return duration(text)


def size_above_zero(text: str) -> int:
    if not (parsed := size(text)):
        raise ValueError(f"{text!r} is no space at all. Give a size such as 50GB")
    return parsed


def not_empty(text: str) -> str:
    """An empty value usually comes from a shell variable that is not set."""
    if not text.strip():
        raise ValueError("it is empty")
    return text


def only_once(context: click.Context, param: click.Parameter, given: tuple[T, ...]) -> T | None:
    """click would keep only the last value, and so select more jobs than were meant."""
    if len(given) > 1:
        raise click.BadParameter("give it only once", context, param)
    return given[0] if given else None


def single_option(name: str, parse: Callable[[str], object], **more: Any) -> Callable[[F], F]:
    """An option with a value, which must not be given twice."""
    return click.option(name, type=parse, multiple=True, callback=only_once, **more)


def _inherit(context: click.Context, param: click.Parameter, value: Any) -> Any:
    """Makes `janitor --config FILE usage` mean the same as `janitor usage --config FILE`."""
    return value or context.find_root().params.get(param.name or "", value)


def config_option(command: F) -> F:
    return click.option(
        "--config",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        callback=_inherit,
        help="Read this configuration file. The default is $JANITOR_CONFIG if that is set, or else "
        "/etc/janitor/janitor.toml.",
    )(command)


def report_options(command: F) -> F:
    as_json = click.option(
        "--json", "as_json", is_flag=True, callback=_inherit, help="Print the result as JSON."
    )
    return config_option(as_json(command))


def selection_options(command: F) -> F:
    jobs = click.option(
        "--job",
        "jobs",
        type=JobType(),
        metavar="ID",
        multiple=True,
        help="Look only at this job or cluster. You can give this option several times.",
    )
    constraint = single_option(
        "--constraint",
        str,
        metavar="EXPR",
        help="Look only at the jobs that match this ClassAd expression.",
    )
    return jobs(constraint(command))
