"""Finding the names that a job's file list lacks because the job may have renamed their files.

A job moves part-3.dat to done/part-3.final, which its checkpoints do not include. The spool then
has the only copy that survives an eviction. The sign is that the list has a path outside the spool
with the same numbered stem, here part-3.
"""

import posixpath
from collections.abc import Collection, Iterable

from janitor.checkpoints.names import numbered_stem
from janitor.pattern import DIGITS, shape_of


def among(unlisted: Collection[str], listed: Collection[str], paths: Iterable[str]) -> set[str]:
    """Both `unlisted` and `listed` are names in the spool, and `paths` are the list's lines.

    If the job still has step-7.ckpt beside plots/step-7.png, then plots/step-6.png is no sign that
    step-6.ckpt was renamed. Only a path with that directory and ending is discounted in this way.
    """
    if not (wanted := set(map(numbered_stem, unlisted)) - {""}):
        return set()
    wanted.update(map(numbered_stem, listed))
    places: dict[str, set[tuple[str, str]]] = {}
    for path in paths:
        directory, name = posixpath.split(path.removeprefix("./").rstrip("/"))
        if name not in listed:
            for stem in wanted.intersection(name[: run.end()] for run in DIGITS.finditer(name)):
                places.setdefault(stem, set()).add((shape_of(directory), _ending(name)))

    def pairs(name: str) -> set[tuple[str, tuple[str, str]]]:
        return {(_ending(name), place) for place in places.get(numbered_stem(name), ())}

    side_by_side = {pair for name in listed for pair in pairs(name)}
    return {name for name in unlisted if pairs(name) - side_by_side}


def _ending(name: str) -> str:
    return shape_of(posixpath.splitext(name)[1])
