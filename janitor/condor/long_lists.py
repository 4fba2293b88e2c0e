"""Limiting the memory for the long lists of files in jobs' ads, such as TransferInput."""

from typing import Any, TypeVar

from msgspec.structs import replace

from janitor.core import Job
from janitor.core.job import Names
from janitor.core.name_list import CompressedNames, NameList
from janitor.core.reasons import Cause, Skip

T = TypeVar("T", str, bytes)

MOST_BYTES = 80 * 2**20
_NO_ROOM = Skip(
    Cause.BAD_AD, "its ad has a long list of files, and the queue has too many of those to remember"
)


class LongLists:
    """The long lists of the jobs in one reading of the queue. Equal lists are stored once."""

    def __init__(self) -> None:
        self._stored: dict[Any, Any] = {}
        self._bytes = 0

    def fit(self, job: Job) -> Job:
        """If there is no room for the job's lists, all of its files are protected instead."""
        names, sent = job.names, job.checkpointing
        if type(names.named) is type(names.raw_output_names) is tuple:
            return job
        try:
            names = Names(
                self._shared_list(names.named),
                self._shared_list(names.inputs),
                self._shared_list(names.results),
                self._shared_list(names.logs),
                self._shared_list(names.raw_output_names),
            )
            checkpoint, output = self._shared(sent.checkpoint_list), self._shared(sent.output_list)
        except _NoRoomError:
            job = replace(job, barred=job.barred or _NO_ROOM)
            names, checkpoint, output = Names(is_incomplete=True), "", ""
        sent = replace(sent, checkpoint_list=checkpoint, output_list=output)
        return replace(job, names=names, checkpointing=sent)

    def _shared_list(self, names: NameList) -> NameList:
        if isinstance(names, tuple):
            return names
        return CompressedNames(names.plain, tuple(map(self._shared, names.compressed)))

    def _shared(self, value: T) -> T:
        if value not in self._stored:
            if self._bytes + len(value) > MOST_BYTES:
                raise _NoRoomError
            self._stored[value] = value
            self._bytes += len(value)
        stored: T = self._stored[value]
        return stored


class _NoRoomError(Exception):
    pass
