"""What a command needs while it works: the configuration, the queue, and a way to be stopped."""

import contextlib
import gc
import signal
from collections.abc import Iterator
from pathlib import Path

from janitor import config as configuration
from janitor.commands.shared.output.terminal import ProgressBar, complain
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core import JobId, JobSelector
from janitor.core.control import Control
from janitor.core.errors import ScheddError
from janitor.inventory import running_service


def load(option: Path | None) -> Config:
    """Reports say what the service will do, such as when it purges, and go by the file."""
    config = configuration.load(path := configuration.locate(option))
    if (service := running_service.find(path)) and (changes := service.not_reloaded(config)):
        complain(changes)
    return config


@contextlib.contextmanager
def controlled(verbose: bool = False) -> Iterator[Control]:
    """Sets up logging, a progress bar and signal handlers while a command works.

    A signal stops the work between two jobs, and not in the middle of a job.
    """
    # A command creates many objects but no reference cycles, so the garbage collector would only
    # waste time.
    gc.disable()
    if verbose:
        from janitor.core import logs

        logs.configure(verbose)
    with contextlib.closing(ProgressBar()) as control:

        def stop(*_: object) -> None:
            control.stopping = True

        numbers = [signal.SIGINT, signal.SIGTERM]
        # nohup makes the process ignore SIGHUP, and it must stay ignored.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            numbers.append(signal.SIGHUP)
        handlers = {number: signal.signal(number, stop) for number in numbers}
        try:
            yield control
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)


@contextlib.contextmanager
def with_schedd(
    config: Config, constraint: str | None = None, verbose: bool = False
) -> Iterator[tuple[ScheddQueue, Control]]:
    with (
        controlled(verbose) as control,
        contextlib.closing(ScheddQueue(config, control, expression(constraint))) as queue,
    ):
        yield queue, control


def expression(constraint: str | None) -> str:
    return "true" if constraint is None else constraint


def refuse_on_standby(queue: ScheddQueue) -> None:
    """Raises StandbyError if the other host of a failover pair runs the schedd.

    If no schedd answers on either host, an admin may still purge, restore or release by hand.
    """
    with contextlib.suppress(ScheddError):
        queue.require_active_host()


def one_job(job: JobSelector) -> JobId:
    return JobId(job.cluster, job.proc or 0)
