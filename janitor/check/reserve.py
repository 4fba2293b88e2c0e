"""Checks that each reserve is there, and that it is large enough to start the schedd."""

from collections.abc import Iterator

from janitor.check.finding import Finding, warning
from janitor.condor.messages import Site
from janitor.config import Config
from janitor.errors import describe
from janitor.limits.reserve import free_space_to_make
from janitor.model.limits import RESERVE_FILE
from janitor.reasons import Cause
from janitor.spool import reserve
from janitor.spool.reserve import Reserve
from janitor.units import human_size


def examine(config: Config, site: Site) -> Iterator[Finding]:
    try:
        found = reserve.in_use(reserve.find(site.spool, site.queue_log, config.reserve.bytes))
        for each in found:
            problems = [warning("reserve", problem) for problem in _problems(each, config)]
            size, needed = human_size(each.amount.allocated), human_size(each.needed)
            detail = f"{each.path} holds {size}, and the schedd needs {needed} there to start"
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
            f"{human_size(found.needed)} there to start, since it first writes a second copy of "
            f"the queue's log, which has {human_size(found.queue_log)}. Raise reserve.size."
        )
    if found.problem:
        yield f"Cannot use {path}: {found.problem}."
    elif found.amount.size >= found.wanted and not found.is_complete:
        yield (
            f"{path} takes only {human_size(found.amount.allocated)} of {wanted} on the disk. "
            "If the next sweep does not mend that, this file system cannot keep a reserve."
        )
    elif not found.is_complete:
        held = human_size(found.amount.allocated)
        state = f"has only {held}" if found.amount.files else "is missing"
        yield (
            f"The reserve {path} {state}. The service makes it when the schedd answers and "
            f"{human_size(free_space_to_make(found, config))} is free. "
            f"Now {human_size(found.free)} is free."
        )
