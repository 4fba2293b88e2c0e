"""Lists of file names from a job's ad, which can be far larger than the rest of the job."""

import json
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

from msgspec import Struct


class CompressedNames(Struct, frozen=True, gc=False):
    """Each long attribute is compressed by itself, so that jobs which have it can share it."""

    plain: tuple[str, ...]
    compressed: tuple[bytes, ...]

    def __contains__(self, name: str) -> bool:
        return name in self.plain or name in _expanded(self.compressed)

    def __iter__(self) -> Iterator[str]:
        return chain(self.plain, _expanded(self.compressed))


NameList = tuple[str, ...] | CompressedNames


def compress(names: Iterable[str]) -> bytes:
    return zlib.compress(json.dumps(sorted(names)).encode(), level=3)


@lru_cache(maxsize=8)  # More than the lists of one job, which are searched for each of its files.
def _expanded(compressed: tuple[bytes, ...]) -> frozenset[str]:
    return frozenset(name for each in compressed for name in json.loads(zlib.decompress(each)))
