"""Finding the names that a job's file list lacks because the job may have renamed their files.

A job moves part-3.dat to done/part-3.final, which its checkpoints do not include. The spool then
has the only copy that survives an eviction. The sign is that the list has a path outside the spool
whose name begins with the same stem, here part-3.
"""

import posixpath
import re
from collections.abc import Collection, Iterable

from janitor.core.pattern import shape_of
from janitor.rules.checkpoints.names import is_numbered_checkpoint, numbered_stem

_END_OF_A_STEM = re.compile(r"(?<=[0-9])(?![0-9])|(?<=.)(?=\.|\Z)")
_LOG_OR_PLOT = (".log", ".png", ".jpg", ".svg", ".pdf")


def among(unlisted: Collection[str], listed: Collection[str], paths: Iterable[str]) -> set[str]:
    """Both `unlisted` and `listed` are names in the spool, and `paths` are the list's lines."""
    if not unlisted:
        return set()
    # For each stem, the directory and the ending of each path outside the spool that has it.
    places: dict[str, set[tuple[str, str]]] = {_stem(name): set() for name in (*unlisted, *listed)}
    for path in paths:
        directory, name = posixpath.split(path.removeprefix("./").rstrip("/"))
        if name not in listed:
            for stem in places.keys() & {name[: at.end()] for at in _END_OF_A_STEM.finditer(name)}:
                places[stem].add((shape_of(directory), _ending(name)))
    side_by_side = {(_ending(name), *place) for name in listed for place in places[_stem(name)]}

    def is_another_file(name: str, directory: str, ending: str) -> bool:
        """As plots/step-6.png is for step-6.ckpt. One sign alone can also be true of a result."""
        comes_with_a_listed_file_too = (_ending(name), directory, ending) in side_by_side
        signs = comes_with_a_listed_file_too, is_numbered_checkpoint(name), ending in _LOG_OR_PLOT
        return sum(signs) >= 2

    return {
        name
        for name in unlisted
        if not all(is_another_file(name, *place) for place in places[_stem(name)])
    }


def _stem(name: str) -> str:
    return numbered_stem(name) or posixpath.splitext(name)[0]


def _ending(name: str) -> str:
    return shape_of(posixpath.splitext(name)[1])
