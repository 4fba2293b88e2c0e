"""Which files an admin can move off a full volume while the schedd is down, and which must stay."""

import os
import re

from janitor.model import QUARANTINE, Kind
from janitor.spool.roots import Root
from janitor.usage import Share, Usage

# When HTCondor rotates its job history, it adds the date to the old file's name, as in
# history.20260101T120000. It never writes to that file again.
_ROTATED = re.compile(r".*\.[0-9]{8}T[0-9]{6}")

NEVER = {
    "job_queue.log": "the queue itself; job_queue.log.* are its only copies",
    "the numbered directories": "the jobs' checkpoints, inputs and results",
    QUARANTINE: "purge it instead, since its notes protect files that must stay",
    "spool_version, Accountant*": "HTCondor's own state",
}


def movable(usage: Usage, main: Root) -> dict[str, Share]:
    """The rotated history files in SPOOL by their paths, oldest first."""
    return {
        path: share
        for path, share in sorted(usage.loose.items())
        if share.kind is Kind.HISTORY and os.path.dirname(path) == main.path
        if _ROTATED.fullmatch(path)
    }
