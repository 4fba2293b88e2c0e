"""Limiting the memory for the long lists of files in jobs' ads, such as TransferInput."""

from collections import Counter
from typing import Any, TypeVar

from msgspec.structs import replace

from janitor.core import Job
from janitor.core.job import Names
from janitor.core.name_list import CompressedNames, NameList
from janitor.core.reasons import Cause, Skip

T = TypeVar("T", str, bytes)

MOST_BYTES = 80 * 2**20
# Every owner may have this much in any case, so that nobody can use up the room of the others.
BYTES_FOR_EACH_OWNER = 2 * 2**20
_NO_ROOM = Skip(Cause.LIMIT, "its owner's jobs list more files than janitor can remember")


class LongLists:
    """The long lists of the jobs in one reading of the queue. Equal lists are stored once."""

    def __init__(self) -> None:
        self._stored: dict[Any, Any] = {}
        self._bytes = 0
        self._by_owner: Counter[str] = Counter()

    def fit(self, job: Job) -> Job:
        """If there is no room for the job's lists, all of its files are protected instead."""
        names, sent = job.names, job.checkpointing
        if type(names.named) is type(names.raw_output_names) is tuple:
            return job
        try:
            names = Names(
                self._shared_list(names.named, job.owner),
                self._shared_list(names.inputs, job.owner),
                self._shared_list(names.results, job.owner),
                self._shared_list(names.logs, job.owner),
                self._shared_list(names.raw_output_names, job.owner),
            )
            checkpoint = self._shared(sent.checkpoint_list, job.owner)
            output = self._shared(sent.output_list, job.owner)
        except _NoRoomError:
            job = replace(job, barred=job.barred or _NO_ROOM)
            names, checkpoint, output = Names(is_incomplete=True), "", ""
        sent = replace(sent, checkpoint_list=checkpoint, output_list=output)
        return replace(job, names=names, checkpointing=sent)

    def _shared_list(self, names: NameList, owner: str) -> NameList:
        if isinstance(names, tuple):
            return names
        return CompressedNames(names.plain, tuple(self._shared(c, owner) for c in names.compressed))

    def _shared(self, value: T, owner: str) -> T:
        if value not in self._stored:
            has_own_room = self._by_owner[owner] + len(value) <= BYTES_FOR_EACH_OWNER
            if self._bytes + len(value) > MOST_BYTES and not has_own_room:
                raise _NoRoomError
            self._stored[value] = value
            self._bytes += len(value)
            self._by_owner[owner] += len(value)
        stored: T = self._stored[value]
        return stored


class _NoRoomError(Exception):
    pass
