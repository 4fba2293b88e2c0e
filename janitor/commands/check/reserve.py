"""Checks that each reserve is there, and that it is large enough to start the schedd."""

from collections.abc import Iterator

from janitor.commands.check.finding import Finding, warning
from janitor.condor.messages import Site
from janitor.config import Config
from janitor.core.errors import describe
from janitor.core.limits import RESERVE_FILE
from janitor.core.reasons import Cause
from janitor.core.units import human_size
from janitor.limits.reserve import find, free_space_to_make, was_released_today
from janitor.spool.reserve import Reserve, in_use


def examine(config: Config, site: Site) -> Iterator[Finding]:
    try:
        found = in_use(find(config, site))
        for each in found:
            problems = [warning("reserve", problem) for problem in _problems(each, config)]
            size, needed = human_size(each.amount.allocated), human_size(each.needed)
            detail = f"{each.path} holds {size}, and the schedd needs {needed} there to start"
            if not each.is_complete:
                detail = f"{each.path} was released today. {_when_it_is_made(each, config)}"
            yield from problems or [Finding("reserve", detail)]
    except OSError as error:
        yield warning("reserve", f"Cannot look at the reserve: {describe(error)}.")
        return
    if found and RESERVE_FILE in site.preen_deletes:
        yield warning("reserve", f"condor_preen would delete the reserve. {Cause.PREEN.remedy}")


def _problems(found: Reserve, config: Config) -> Iterator[str]:
    path, wanted = found.path, human_size(found.wanted)
    if not found.wanted:
        yield f"{path} is no longer configured. Run `janitor reserve release`."
        return
    if found.wanted < found.needed:
        yield (
            f"The reserve of {wanted} in {found.directory} is too small. The schedd needs "
            f"{human_size(found.needed)} there to start, because it first writes a second copy of "
            f"the job queue log, which has {human_size(found.queue_log)}. Raise reserve.size."
        )
    if found.problem:
        yield f"Cannot use {path}: {found.problem}."
    elif found.amount.size >= found.wanted and not found.is_complete:
        yield (
            f"{path} uses only {human_size(found.amount.allocated)} of {wanted} on the disk. If "
            "that is still so after the next sweep, this file system cannot keep a reserve."
        )
    elif not found.is_complete and not was_released_today(config):
        size = human_size(found.amount.allocated)
        state = f"has only {size}" if found.amount.files else "is missing"
        yield f"The reserve {path} {state}. {_when_it_is_made(found, config)}"


def _when_it_is_made(found: Reserve, config: Config) -> str:
    return (
        "The service creates it when the schedd answers and "
        f"{human_size(free_space_to_make(found, config))} is free. Now {human_size(found.free)} "
        "is free."
    )
