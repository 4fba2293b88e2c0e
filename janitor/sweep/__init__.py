"""One cycle, for the command and the service alike: refresh, move, publish, limits."""

from enum import Enum, auto

from msgspec.structs import replace

from janitor.condor.queue import Rechecking
from janitor.config import Config, Mode
from janitor.core.control import Control
from janitor.inventory.database import Inventory
from janitor.inventory.survey import Scope
from janitor.sweep import limits, publish
from janitor.sweep.outcome import Sweep
from janitor.sweep.sweeper import PREEN_REFUSAL, Sweeper

__all__ = ["PREEN_REFUSAL", "Caller", "Sweep", "run"]


class Caller(Enum):
    COMMAND = auto()  # Its dry run writes nothing.
    # It publishes and writes the limits after a dry run too. It still purges and measures while
    # the schedd is down.
    SERVICE = auto()
    RECOUNT = auto()  # The service between two sweeps, when it only brings the limits up to date.


def run(
    config: Config,
    queue: Rechecking,
    control: Control,
    mode: Mode,
    scope: Scope | None = None,
    *,
    inventory: Inventory | None = None,
    caller: Caller = Caller.COMMAND,
) -> Sweep:
    """An expected failure is not raised, but returned with what was done before it.

    Jobs that the `inventory` knows are not read again, unless they have changed.
    """
    as_service = caller is Caller.SERVICE
    inventory = inventory or Inventory()
    done = Sweeper(config, queue, control, mode, scope or Scope(), inventory, as_service).run()
    is_only_a_report = caller is Caller.COMMAND and mode is Mode.DRY_RUN
    if done.failure or not done.usage or not queue.live or is_only_a_report:
        return done
    if caller is not Caller.RECOUNT:
        published = publish.publish(done, done.usage, config, queue.live)
        notices = [*done.notices, *filter(None, [published.failure])]
        done = replace(done, published=published, notices=notices)
    return limits.keep_up(
        done, config, queue.live, control, as_service=caller is not Caller.COMMAND
    )
