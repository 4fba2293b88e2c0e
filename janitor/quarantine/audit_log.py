"""Reading the audit log and its rotated copies, one line at a time."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated, Any

import msgspec
from msgspec import Meta, Struct

from janitor.core import JobId
from janitor.core.control import Control
from janitor.core.errors import JanitorError, describe
from janitor.core.reasons import Cause
from janitor.core.text import plural
from janitor.quarantine.audit import FILE

MAX_LINE_BYTES = 64 * 2**20  # A job's 50,000 names take up to 39 MB, once they are escaped.
# logrotate adds a number or a date to the name, and then perhaps the ending of a compressed file.
_NAME = re.compile(rf"{re.escape(FILE)}(?:[.-][0-9][0-9-]*)?(\.gz|\.bz2|\.xz|\.zst|\.lz4|\.Z)?")
_OPENERS: dict[str, Callable[..., Any]] = {
    "": open,
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


class Line(Struct, gc=False):
    """One line of any release. docs/formats.md describes the keys."""

    time: Annotated[datetime, Meta(tz=True)]
    event: str
    job: Annotated[str, Meta(pattern=r"^[0-9]{1,10}\.[0-9]{1,10}\Z")]
    size: Annotated[int, Meta(ge=0)] = msgspec.field(default=0, name="bytes")
    names: list[str] = []
    owner: str = ""
    rule: str = ""  # Release 1.0.0 wrote no rule. Release 1.1.0 wrote none for a purge or restore.
    entry: str = ""
    origin: str = ""
    target: str = ""
    reason: str = ""
    copied: bool = False

    @property
    def job_id(self) -> JobId:
        cluster, _, proc = self.job.partition(".")
        return JobId(int(cluster), int(proc))


_DECODER = msgspec.json.Decoder(Line)


class Log:
    """The other fields are complete once `lines` has been read to its end."""

    def __init__(self, state_dir: Path, control: Control) -> None:
        self._state_dir = state_dir
        self._control = control
        self.files: list[Path] = []
        self.begins: float | None = None  # The time of the oldest line.
        self.damaged_lines = 0
        self.notices: list[str] = []
        self.errors: list[str] = []

    def lines(self) -> Iterator[Line]:
        """Yields the lines of all files, oldest file first."""
        try:
            paths = [path for path in self._state_dir.iterdir() if _NAME.fullmatch(path.name)]
        except FileNotFoundError:
            paths = []
        except OSError as error:
            remedy = Cause.NO_PERMISSION.remedy if isinstance(error, PermissionError) else ""
            problem = f"Cannot read the audit log in {self._state_dir}: {error.strerror}."
            raise JanitorError(f"{problem} {remedy}".strip()) from error
        # Neither the names nor the files' times show the order under every way of rotating.
        first_times = {path: self._first_time(path) for path in paths}
        self.notices, self.errors, self.damaged_lines = [], [], 0  # They will be found again.
        self.files = sorted(paths, key=lambda path: (path.name == FILE, first_times[path]))
        self.begins = min(filter(None, first_times.values()), default=None)
        for path in self.files:
            yield from self._lines_of(path)

    def _first_time(self, path: Path) -> float:
        return next((line.time.timestamp() for line in self._lines_of(path)), 0)

    def _lines_of(self, path: Path) -> Iterator[Line]:
        match = _NAME.fullmatch(path.name)
        assert match
        if not (opener := _OPENERS.get(match[1] or "")) or not path.is_file():
            self.errors.append(f"Cannot read {path}. It must be a plain, gzip, bzip2 or xz file.")
            return
        damaged = first_damaged = 0
        try:
            with opener(path, "rb") as stream:
                for number, text in enumerate(_limited_lines(stream), start=1):
                    self._control.proceed()
                    try:
                        yield _DECODER.decode(text.removeprefix(codecs.BOM_UTF8))
                    except (msgspec.DecodeError, UnicodeError, RecursionError):
                        if text.strip():
                            damaged, first_damaged = damaged + 1, first_damaged or number
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            self.errors.append(f"Cannot read all of {path}: {describe(error)}.")
        if damaged:
            self.damaged_lines += damaged
            self.notices.append(
                f"{path} has {plural(damaged, 'damaged line')}, the first at line {first_damaged}. "
                "All other lines were read."
            )


def _limited_lines(stream: IO[bytes]) -> Iterator[bytes]:
    """A crash can leave a long stretch of zeros. Only the beginning of such a line is yielded."""
    while line := stream.readline(MAX_LINE_BYTES):
        yield line
        while len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
            line = stream.readline(MAX_LINE_BYTES)
