"""The names and numbers that janitor shares with HTCondor to limit the spool.

There are three tools. A *limit* makes the schedd refuse a submission that would not fit, and can
make new jobs wait. The *ceiling* makes it hold a job that has grown too large. The *reserve* is a
file that keeps some space for a schedd that must start on a full volume.
"""

from msgspec import Struct

# The file in SPOOL that says how much room each owner has. The schedd reads it into its own ad.
LIMITS_FILE = "janitor-limits"
LIMITS_READ_SECONDS = 10  # How often the schedd reads that file.
# HTCondor copies the file's contents into its ad for each submitter, so the file must stay small.
MOST_OWNERS_LISTED = 50
MOST_EXCEPTIONS = 500
LONGEST_NAME = 100
# The first in which START_VANILLA_UNIVERSE can read the schedd's ad.
OLDEST_SCHEDD_FOR_WAITING = (24, 7, 3)

RESERVE_FILE = "janitor-reserve"

CEILING_SETTING = "SYSTEM_PERIODIC_HOLD_JanitorCeiling"  # Its name in HTCondor's configuration.
SYSTEM_POLICY_HOLD = 26  # The HoldReasonCode of every hold that HTCondor's configuration causes.
CEILING_SUBCODE = 5264  # The HoldReasonSubCode of the ceiling's holds.
# Values of JanitorHoldAfter: a time that has passed, and one that does not come.
AT_ONCE, NEVER = 0, 2**40


class Allowance(Struct, frozen=True):
    """What one owner or group has in the spool, and how much it may have."""

    name: str
    used: int
    limit: int | None  # None if it has no limit.

    @property
    def room(self) -> int | None:
        return None if self.limit is None else max(0, self.limit - self.used)

    @property
    def excess(self) -> int:
        return 0 if self.limit is None else max(0, self.used - self.limit)


def counts_for(by: str, scope: str = "") -> str:
    """An expression for the owner or group against whose limit a job counts."""
    name, owner = scope + by, f"{scope}Owner"
    return name if by.lower() == "owner" else f'isString({name}) && {name} != "" ? {name} : {owner}'


def quoted(name: str) -> str:
    """A string in the old ClassAd syntax. See `can_be_listed`."""
    return '"' + name.replace('"', '\\"') + '"'


def can_be_listed(name: str) -> bool:
    """Whether a name can be written as a string in the limits file.

    That file has the old ClassAd syntax, in which a backslash cannot come just before a quote.
    """
    return 0 < len(name) <= LONGEST_NAME and name.isprintable() and '\\"' not in f'{name}"'
