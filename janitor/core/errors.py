"""The failures that janitor expects. Each message says what went wrong and how to fix it."""

import contextlib
import errno
from collections.abc import Iterator
from enum import IntEnum

from janitor.core.reasons import Cause, Skip

NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
OWN_PROJECT = (
    "janitor cannot move files to the quarantine from a directory that is in a different XFS or "
    'ext4 quota project. Put the whole spool into one project, or set policy.action to "delete"'
)


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    PARTIAL = 3
    LOCKED = 4
    INTERRUPTED = 130


class JanitorError(Exception):
    exit_code = ExitCode.FAILED
    metric_label = "spool"  # Its `kind` in janitor_errors_total.


class ConfigError(JanitorError):
    exit_code = ExitCode.USAGE
    metric_label = "config"


class SiteError(JanitorError):
    """HTCondor's own configuration is missing, or janitor cannot work with it."""

    metric_label = "config"


class ScheddError(JanitorError):
    metric_label = "schedd"


class OutOfMemoryError(JanitorError):
    def __init__(self) -> None:
        super().__init__(
            "janitor ran out of memory, and stopped. It needs about 300 MB for 100,000 job "
            "directories. Raise its limit (`ulimit -v`, or MemoryMax for the service), or look at "
            "fewer jobs at a time with --job. If it was moving files, `janitor audit` shows what "
            "it finished, and the next `janitor --commit` puts back the rest."
        )


class StandbyError(JanitorError):
    """The schedd runs on the other host of a failover pair."""

    def __init__(self, active_host: str) -> None:
        super().__init__(
            f"This host is the standby: the schedd runs on {active_host}. janitor changes nothing "
            "here, because only the janitor on that host can see when a job starts."
        )


class LockedError(JanitorError):
    exit_code = ExitCode.LOCKED


class StoppedError(JanitorError):
    exit_code = ExitCode.INTERRUPTED

    def __init__(self) -> None:
        super().__init__("Interrupted.")


class LeaveAloneError(Exception):
    """Makes janitor skip the job that it is working on. The work on other jobs continues."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.skip = Skip(cause, detail)


@contextlib.contextmanager
def only_advice(job: object) -> Iterator[None]:
    """Surrounds work that decides nothing, such as a hint. An error in it loses only its result."""
    try:
        yield
    except StoppedError:
        raise
    except (OSError, LeaveAloneError):
        pass  # If a rule needs the file that cannot be read, the job's plan says so.
    except Exception as error:
        from janitor.core import logs

        logs.logger().warning("no advice", job=str(job), why=skip_for(error).detail)


def describe(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.strerror}: {error.filename}" if error.filename else error.strerror


def skip_for(error: Exception) -> Skip:
    """Turns an exception from the work on one job into the reason why that job is skipped."""
    if isinstance(error, LeaveAloneError):
        return error.skip
    if isinstance(error, PermissionError):
        return Skip(Cause.NO_PERMISSION, describe(error))
    if isinstance(error, OSError) and error.errno in NO_SPACE:
        return Skip(Cause.NO_SPACE, describe(error))
    if isinstance(error, OSError) and error.errno == errno.EROFS:
        hint = "if janitor runs under systemd, add the job's spool directory to ReadWritePaths"
        return Skip(Cause.ERROR, f"{describe(error)}; {hint}")
    if isinstance(error, OSError) and error.errno == errno.EXDEV:
        return Skip(Cause.ERROR, f"{describe(error)}. {OWN_PROJECT}")
    if isinstance(error, MemoryError):
        return Skip(Cause.ERROR, "janitor ran out of memory while it examined this job")
    if not isinstance(error, OSError | JanitorError):
        return Skip(Cause.ERROR, f"this is a bug in janitor, so please report it: {error!r}")
    return Skip(Cause.ERROR, describe(error))
