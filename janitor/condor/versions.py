"""What depends on the versions of the schedd and of HTCondor's bindings.

The fix for HTCONDOR-2026-0001 changed FS authentication. Bindings that have the fix refuse a schedd
that lacks it. Bindings without the fix work with any schedd, but have the flaw.
"""

import re

Version = tuple[int, ...]

# The first release with the fix, in the series with long-term support. Otherwise it is 25.11.1.
_FIXED_IN: dict[Version, Version] = {
    (24, 0): (24, 0, 22),
    (24, 12): (24, 12, 22),
    (25, 0): (25, 0, 12),
}
# The same for HTCONDOR-2917. Otherwise it is 24.5.1.
_ERRORS_KEPT_APART_IN: dict[Version, Version] = {
    (23, 0): (23, 0, 24),
    (23, 10): (23, 10, 24),
    (24, 0): (24, 0, 7),
}


def version_numbers(version: str) -> Version:
    return tuple(map(int, re.findall(r"[0-9]+", version)[:3]))


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def lacks_fs_fix(version: Version) -> bool:
    """False for an unknown version, so that doubt never chooses bindings that have the flaw."""
    return () < version < _FIXED_IN.get(version[:2], (25, 11, 1))


def can_disable_one_user(schedd: Version) -> bool:
    """After it has refused a disabled user, an older schedd also fails anyone's next submission."""
    return schedd >= _ERRORS_KEPT_APART_IN.get(schedd[:2], (24, 5, 1))
