"""Logging to standard error, as text on a terminal and as JSON anywhere else.

structlog takes a fifth of a small report's time to import. So code that a report runs imports this
module only where it has something to log.
"""

import contextlib
import logging
import os
import sys
import syslog
from typing import cast

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor, WrappedLogger

from janitor.core.text import printable

_PRIORITIES = {
    "critical": syslog.LOG_CRIT,
    "error": syslog.LOG_ERR,
    "warning": syslog.LOG_WARNING,
    "info": syslog.LOG_INFO,
    "debug": syslog.LOG_DEBUG,
}
_as_json = structlog.processors.JSONRenderer()


def _goes_to_journal() -> bool:
    """Whether standard error is connected to systemd's journal.

    It is not enough that JOURNAL_STREAM is set, because a process whose standard error has been
    redirected still inherits the variable.
    """
    if stream := os.environ.get("JOURNAL_STREAM"):
        status = os.fstat(sys.stderr.fileno())
        return stream == f"{status.st_dev}:{status.st_ino}"
    return False


def _for_journal(logger: WrappedLogger, method: str, event: EventDict) -> str:
    """Prefixes the JSON with a priority such as "<4>", which journald reads and then removes."""
    return f"<{_PRIORITIES[event['level']]}>{_as_json(logger, method, event)!s}"


def _escape_values(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """Escapes control characters, so that a user's or file's name cannot corrupt the log."""
    return {
        key: printable(value) if isinstance(value, str) and key != "exception" else value
        for key, value in event.items()
    }


class _StandardError:
    """A logger that ignores write errors. A log on a full volume must not stop a sweep."""

    def msg(self, line: str) -> None:
        # sys.stderr is looked up for each line, because the progress bar replaces it while the bar
        # is shown.
        with contextlib.suppress(OSError):
            sys.stderr.write(line + "\n")
            sys.stderr.flush()

    info = warning = error = exception = msg


def logger() -> FilteringBoundLogger:
    """It shows only warnings and errors, unless `configure` has been called."""
    if not structlog.is_configured():
        configure(verbose=False)
    return cast(FilteringBoundLogger, structlog.get_logger())


def configure(verbose: bool) -> None:
    level = logging.INFO if verbose else logging.WARNING
    renderer: Processor = _for_journal if _goes_to_journal() else _as_json
    if os.isatty(2):  # The progress bar may have replaced sys.stderr.
        renderer = structlog.dev.ConsoleRenderer(
            sort_keys=False, exception_formatter=structlog.dev.plain_traceback
        )
    shared: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        _escape_values,
    ]
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=_StandardError,
    )
    # APScheduler logs through the standard library.
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=shared))
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
