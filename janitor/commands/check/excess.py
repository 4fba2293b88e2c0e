"""Checks whether anybody is over a limit right now."""

from collections.abc import Iterator
from itertools import groupby

from janitor.commands.check.finding import Finding, warning
from janitor.commands.shared.lines.limits import why_not_held
from janitor.commands.shared.lines.shell import Shell
from janitor.condor.queue import ScheddQueue
from janitor.config import Config, Limits
from janitor.core.errors import ScheddError
from janitor.core.units import human_size
from janitor.inventory.usage import Usage
from janitor.limits import excess
from janitor.limits.excess import Excess

_FEW = 5


def examine(config: Config, queue: ScheddQueue, usage: Usage, shell: Shell) -> list[Finding]:
    limits = config.limits
    if not (limits.refuses_submissions or excess.ceiling(limits, queue)):
        return []
    try:
        problems = list(_sentences(excess.find(usage, limits, queue), limits, queue, shell))
    except ScheddError as error:
        problems = [f"janitor cannot tell whether a limit is exceeded. {error}"]
    return [warning("room", each) for each in problems] or [Finding("room", "no limit is exceeded")]


def _sentences(
    found: list[Excess], limits: Limits, queue: ScheddQueue, shell: Shell
) -> Iterator[str]:
    for key, group in groupby(found, lambda each: each.limit):
        some = list(group)
        yield from (_sentence(each, limits, queue, shell) for each in some[:_FEW])
        if rest := some[_FEW:]:
            yield f"limits.{key} is also exceeded by others, such as {rest[0].name}."


def _sentence(found: Excess, limits: Limits, queue: ScheddQueue, shell: Shell) -> str:
    size = human_size(found.size)
    if found.job:
        why = why_not_held(found.job, queue)
        return (
            f"Job {found.name} of {found.owner} is {size} over limits.job, and is not held. {why}"
        )
    if found.limit == "owner":
        command = shell.janitor("usage", limits.flag_for_a_name, found.name)
        return f"{found.name} is {size} over the limit. To see the jobs, run:  {command}"
    whose = f" Of the jobs' owners, {found.owner} has the most there." if found.owner else ""
    return (
        f"The volume of {found.name} has {size} less free than limits.keep_free.{whose} To free "
        f"space, run:  {shell.janitor('advise')}"
    )
