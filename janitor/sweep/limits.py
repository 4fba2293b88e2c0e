"""Writing the limits and making the reserve after a sweep."""

import time

from msgspec.structs import replace

from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core.control import Control
from janitor.core.errors import JanitorError, StoppedError, describe
from janitor.limits import figures, reserve
from janitor.sweep.outcome import Sweep


def keep_up(
    done: Sweep, config: Config, queue: ScheddQueue, control: Control, *, as_service: bool
) -> Sweep:
    """Writes the limits and makes the reserve after a sweep, and adds any failure to its notices.

    This needs a sweep that measured the whole spool while the schedd answered. So a standby host
    writes nothing, and a released reserve is not made again before the schedd is back. Only the
    service takes away what is no longer configured, since a command may have another configuration.
    """
    usage = done.usage
    if not (usage and done.whole):
        return done
    failures: list[str] = []

    def write_limits() -> None:
        if config.limits.refuses_submissions:
            queue.require_active_host()
            failures.extend(figures.write(usage, config, queue, time.time(), done.seconds))
        elif as_service:
            figures.withdraw(usage.survey.main)

    def keep_reserve() -> None:
        if config.reserve.size:
            queue.require_active_host()
        reserve.keep_up(config, queue.site(), control, may_give_back=as_service)

    # The reserve comes first, so that the limits know how much space it has left free.
    for step in (keep_reserve, write_limits):
        try:
            step()
        except StoppedError:
            break
        except (JanitorError, OSError) as error:
            failures.append(describe(error))
    notices = [*done.notices, *failures]
    return replace(done, notices=notices, limits_failed=bool(failures))
