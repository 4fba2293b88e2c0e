"""Parsing and formatting durations, sizes and times."""

import re
import time

from janitor.core.files import Amount

SECOND = 10**9  # One second as a file time. File times are in nanoseconds.
MINUTE, HOUR, DAY = 60, 3600, 86400  # Unlike SECOND, these are in seconds.
MAX_DURATION = 36_500 * DAY

_SECONDS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
    }.items()
    for name in names.split()
}
_BYTES = {"b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgtp", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_QUANTITY = r"\s*([0-9]{1,18}(?:\.[0-9]{1,9})?)\s*([a-z%]+)\s*"
_LAST_DATE = 253_370_764_800  # The start of the year 9999, in seconds since 1970.


def parse_duration(text: str) -> float:
    if re.fullmatch(f"(?:{_QUANTITY}){{1,4}}", text.lower()):
        parts = re.findall(_QUANTITY, text.lower())
        if all(unit in _SECONDS for _, unit in parts):
            return sum(float(number) * _SECONDS[unit] for number, unit in parts)
    raise ValueError(
        f'{text!r} is not a duration: give a number and a unit, like "90s", "5m" or "3d"'
    )


def parse_space(text: str) -> tuple[int, float]:
    """Returns (bytes, 0) for a size such as "10GB", or (0, percent) for one such as "5%"."""
    if match := re.fullmatch(_QUANTITY, text.lower()):
        number, unit = float(match[1]), match[2]
        if unit in _BYTES:
            return int(number * _BYTES[unit]), 0
        if unit == "%" and number <= 100:
            return 0, number
    raise ValueError(
        f'{text!r} is not a size or a percentage: give a number and a unit, like "10GB" or "5%"'
    )


def parse_size(text: str) -> int:
    match = re.fullmatch(_QUANTITY, text.lower())
    if not match or match[2] not in _BYTES:
        raise ValueError(
            f'{text!r} is not a size: give a number and a unit, like "100MB" or "50GB"'
        )
    return parse_space(text)[0]


def human_size(size: float) -> str:
    """Formats a size in decimal units, in which 1 kB is 1,000 bytes."""
    if size < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB", "TB", "PB"):
        size /= 1000
        if size < 999.95:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:.1f} EB"


def human_space(amount: Amount) -> str:
    """Formats a size, and adds the space used on the disk if that is very different.

    A sparse file is an example. Small differences, as from rounding to whole blocks, are not shown.
    """
    size, allocated = amount.size, amount.allocated
    if abs(size - allocated) <= max(size / 10, 2**20):
        return human_size(size)
    return f"{human_size(allocated)} on the disk ({human_size(size)} in file sizes)"


def duration_in_words(seconds: float) -> str:
    """Spells out a configured duration exactly, such as "3 days" or "90 minutes"."""
    units = (("day", DAY), ("hour", HOUR), ("minute", MINUTE))
    name, length = next((u for u in units if seconds and not seconds % u[1]), ("second", 1))
    count = seconds / length
    return f"{count:,.10g} {name}{'' if count == 1 else 's'}"


def human_duration(seconds: float) -> str:
    """Formats a duration with at most its two largest units, such as "2h 5m"."""
    if 0 < seconds < 1:
        return f"{seconds:.2g}s"
    rest = max(0, round(seconds))
    for size, unit, small_size, small_unit in (
        (DAY, "d", HOUR, "h"),
        (HOUR, "h", MINUTE, "m"),
        (MINUTE, "m", 1, "s"),
    ):
        if rest >= size:
            small = rest % size // small_size
            return f"{rest // size}{unit}" + (f" {small}{small_unit}" if small else "")
    return f"{rest}s"


def _clamped_time(timestamp: float) -> float:
    # A user can set a file's time to any value, including one that cannot be formatted as a date.
    return min(max(timestamp, 0), _LAST_DATE)


def local_time(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(_clamped_time(timestamp)))


def local_time_with_zone(timestamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(_clamped_time(timestamp)))


def iso_time(timestamp: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(_clamped_time(timestamp)))


class Value:
    """A value from the configuration. Values can be compared, so a reload can detect a change."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))


class Duration(Value):
    def __init__(self, written: str) -> None:
        self.seconds = parse_duration(written)
        if self.seconds > MAX_DURATION:
            raise ValueError(f"{written!r} is longer than 100 years")

    def __str__(self) -> str:
        return human_duration(self.seconds)


class Space(Value):
    """Space on a volume, written as a size such as "10GB" or as a percentage such as "5%"."""

    def __init__(self, written: str) -> None:
        self._bytes, self._percent = parse_space(written)

    def __str__(self) -> str:
        return f"{self._percent:g}%" if self._percent else human_size(self._bytes)

    def of(self, volume: int) -> int:
        """The space in bytes, on a volume whose total size is `volume` bytes."""
        return self._bytes + int(volume * self._percent / 100)


class Size(Value):
    def __init__(self, written: str) -> None:
        self.bytes = parse_size(written)

    def __str__(self) -> str:
        return human_size(self.bytes)
