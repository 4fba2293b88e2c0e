"""One sweep: a dry run or a commit."""

import contextlib
import time

from janitor.condor.queue import Queue
from janitor.config import Config, Mode
from janitor.core.control import Control
from janitor.core.errors import JanitorError, LeaveAloneError, OutOfMemoryError, describe
from janitor.core.reasons import Cause
from janitor.inventory import survey
from janitor.inventory.cache import Cache
from janitor.inventory.survey import Scope
from janitor.spool import queue_log
from janitor.sweep.outcome import Sweep
from janitor.sweep.sweeper import PREEN_LINE, PREEN_REFUSAL, Sweeper

__all__ = ["PREEN_LINE", "PREEN_REFUSAL", "Scope", "Sweep", "run"]


def run(
    config: Config,
    queue: Queue,
    control: Control,
    mode: Mode,
    scope: Scope | None = None,
    *,
    measure: bool = True,
    cache: Cache | None = None,
    as_service: bool = False,
) -> Sweep:
    """Sweeps once. An expected failure is not raised, but returned with what was done before it.

    With `measure`, a sweep of the whole spool also adds up its usage. With a `cache`, jobs that
    have not changed since the last sweep are not read again. With `as_service`, the sweep still
    purges and measures while the schedd is down, and stays idle on a standby host.
    """
    scope = scope or Scope()
    sweep = Sweep(mode, config.policy.action, whole=scope.is_everything)
    began = time.monotonic()
    main = None
    try:
        main = survey.main_root(queue)
        Sweeper(
            sweep=sweep,
            main=main,
            config=config,
            queue=queue,
            control=control,
            scope=scope,
            cache=cache,
            measure=measure and sweep.whole,
            as_service=as_service,
        ).run()
        _require_permission(sweep)
    except JanitorError as error:
        sweep.failure = error
    except MemoryError:
        sweep.survey = sweep.usage = None  # The rest of the command needs their memory.
        sweep.failure = OutOfMemoryError()
    except (OSError, LeaveAloneError) as error:
        sweep.failure = JanitorError(f"Cannot use the spool: {describe(error)}. Check its volume.")
    sweep.notices += sweep.ledger.notices
    # Also after a failure: a full spool is a likely reason for a dead schedd.
    for root in sweep.survey.roots if sweep.survey else [main] if main else []:
        with contextlib.suppress(OSError):
            sweep.volumes.append(root.volume())
    if main:
        sweep.queue_log = queue_log.find(queue.site().queue_log, sweep.volumes)
    sweep.seconds = time.monotonic() - began
    return sweep


def _require_permission(sweep: Sweep) -> None:
    """The wrong account gets one message, not one for every job."""
    jobs = [plan for plan in sweep.plans if plan.job]
    denied = [p.skip for p in jobs if p.skip and p.skip.cause is Cause.NO_PERMISSION]
    # An orphan's files can go although no queued job could be read, and the report must show that.
    if denied and len(denied) == len(jobs) and not sweep.swept:
        sweep.plans = []
        raise JanitorError(
            f"janitor could not examine any job ({denied[0].detail}). {Cause.NO_PERMISSION.remedy}"
        )
