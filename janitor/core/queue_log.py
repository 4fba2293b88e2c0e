"""The first line of job_queue.log, and what the running schedd says about itself."""

import re
from typing import NamedTuple

from msgspec import Struct

HEADER_BYTES = 99


class Header(NamedTuple):
    version: int  # The schedd adds one each time that it rewrites the log.
    created: int  # When the queue was created. A rewritten log keeps this time.

    @classmethod
    def parse(cls, beginning: bytes) -> "Header | None":
        found = re.match(rb"107 ([0-9]+) CreationTimestamp ([0-9]{1,12})\n", beginning)
        return cls(int(found[1]), int(found[2])) if found else None


class RunningSchedd(Struct, frozen=True):
    pid: int
    queue_created: int  # 0 if the schedd does not say.
