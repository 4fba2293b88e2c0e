"""The limits file, the reserve, and the lines for HTCondor's configuration."""

from janitor.condor.messages import LimitsInSchedd


def are_in_force(found: LimitsInSchedd, now: float) -> bool:
    return found.is_required and found.written <= now < found.expires
