"""A "bare" stage, for deleting on a volume that is too full for a quarantine entry.

The files are renamed directly into the quarantine's directory, or into the spool root. A name needs
no block, so the names say all that recovery from a crash must know:

    janitor-staged.JOB.NAME                It has moved, but the move is not confirmed.
    janitor-doomed.JOB.ID-SIZE-RULE.NAME   It is to be deleted.
    janitor-ending.JOB.HASH.END            An empty file with the end of a NAME that was too long.

Even a directory may be unable to grow. So a sweep moves one file of a job at a time in this way,
until the deletions have made room for an entry.

In an alternate root, JOB ends in "@" and the last characters of the schedd's name.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from janitor.core import JobId
from janitor.core.errors import NO_SPACE
from janitor.quarantine import disk, store
from janitor.quarantine.audit import Audit
from janitor.quarantine.record import Item, unescape
from janitor.quarantine.session import new_id
from janitor.quarantine.stage import Stage, make_room_for_lines
from janitor.spool import fs
from janitor.spool.roots import Root

STAGED, DOOMED, ENDING = "staged", "doomed", "ending"
_NAME = re.compile(
    r"janitor-(staged|doomed|ending)\.([0-9]{1,10})\.([0-9]{1,10})(?:@(\w+))?\.(.+)", re.DOTALL
)
_DELETION = re.compile(r"([0-9a-f]{8})-([0-9]{1,20})-([a-z0-9-]*)\.(.+)", re.DOTALL)
_LONGEST_NAME = 255
_KEPT_BYTES, _HASH_LENGTH = 40, 8  # A small XFS directory has room for about 190 bytes of names.


def shortened(name: str) -> str:
    whole = os.fsencode(name)
    if len(whole) <= _KEPT_BYTES + 1 + _HASH_LENGTH:
        return name
    return f"{os.fsdecode(whole[:_KEPT_BYTES])}~{hashlib.sha256(whole).hexdigest()[:_HASH_LENGTH]}"


class BareFile(NamedTuple):
    state: str
    job: JobId
    stored_as: str
    name: str  # The name that it had in the job's directory.
    # The rest describes a deletion. Releases before 1.3.0 did not put that into the name.
    entry: str = ""
    size: int = 0
    rule: str = ""


def holders(root: Root) -> Iterator[int]:
    """Opens each directory that can hold the files of a bare stage: the root and its quarantine."""
    with fs.Closing(root.open()) as top:
        # If everyone can write to the root, any user could have made such a name there.
        if not root.open_to_all:
            yield top
    if (quarantine := store.open_quarantine(root)) is not None:
        with fs.Closing(quarantine):
            yield quarantine


def _tag(schedd: str) -> str:
    return schedd[-8:]


def files_in(root: Root, holder: int) -> list[BareFile]:
    """This schedd's files in one of a root's `holders`."""
    matches = list(filter(None, map(_NAME.fullmatch, os.listdir(holder))))
    own = {None, *map(_tag, store.schedd_names(root) if matches else ())}
    matches = [match for match in matches if match[4] in own]
    endings = {m[5][:_HASH_LENGTH]: m[5][_HASH_LENGTH + 1 :] for m in matches if m[1] == ENDING}

    def whole(name: str) -> str:
        ending = endings.get(name[-_HASH_LENGTH:], "")
        joined = os.fsdecode(os.fsencode(name)[:_KEPT_BYTES] + os.fsencode(ending))
        return joined if shortened(joined) == name else name

    found = []
    for match in matches:
        state, job = match[1], JobId(int(match[2]), int(match[3]))
        if state == DOOMED and (deletion := _DELETION.fullmatch(match[5])):
            facts = f"{job}.{deletion[1]}", int(deletion[2]), deletion[3]
            found.append(BareFile(state, job, match[0], whole(deletion[4]), *facts))
        else:
            found.append(BareFile(state, job, match[0], whole(match[5])))
    return found


def erase(holder: int, doomed: Sequence[str], audit: Audit, proceed: Callable[[], None]) -> None:
    """Deletes doomed files. While the audit log lacks their lines, it only empties them."""
    if make_room_for_lines(holder, doomed, audit, proceed):
        for name in doomed:
            disk.remove(holder, name, proceed)


def remove_unused_endings(root: Root, holder: int) -> None:
    found = files_in(root, holder)
    used = {shortened(each.name)[-_HASH_LENGTH:] for each in found if each.state != ENDING}
    for each in found:
        if each.state == ENDING and each.name[:_HASH_LENGTH] not in used:
            disk.remove_file(holder, each.stored_as)


class BareStage(Stage):
    def __init__(
        self,
        root: Root,
        holder: int,
        job: JobId,
        items: Sequence[Item],
        *,
        never_goes_back: bool = False,
    ) -> None:
        """`holder` is the open directory that receives the files.

        `never_goes_back` is for a dead transfer, which recovery must not put into the job's
        directory. Its files are doomed as soon as they move.
        """
        schedds = store.schedd_names(root) if root.spool else []
        self._root, self._id = root, new_id()
        self._job = f"{job}@{_tag(schedds[0])}" if schedds else str(job)
        super().__init__(os.dup(holder), f"{job}.{self._id}")
        self._items = {unescape(item.name): item for item in items}
        self._doomed = set(self._items) if never_goes_back else set()

    def __exit__(self, *_: object) -> None:
        if any(shortened(name) != name for name in self._items):
            with contextlib.suppress(OSError):  # Recovery removes them too.
                remove_unused_endings(self._root, self.fd)
        super().__exit__()

    def stored_as(self, name: str) -> str:
        if name in self._doomed:
            return self._doomed_name(name)
        prefix = f"janitor-{STAGED}.{self._job}."
        fits = len(os.fsencode(prefix + name)) <= _LONGEST_NAME
        return prefix + (name if fits else shortened(name))

    def _doomed_name(self, name: str) -> str:
        item = self._items[name]
        return f"janitor-{DOOMED}.{self._job}.{self._id}-{item.size}-{item.rule}.{shortened(name)}"

    def _ending_of(self, name: str) -> str:
        ending = os.fsdecode(os.fsencode(name)[_KEPT_BYTES:])
        return f"janitor-{ENDING}.{self._job}.{shortened(name)[-_HASH_LENGTH:]}.{ending}"

    def _rename(self, name: str, source: int, old: str, new: str) -> None:
        """If there is no room for a name's ending, a crash leaves the file under its short name."""
        try:
            disk.rename_new(source, old, self.fd, new)
        except OSError as error:
            if error.errno not in NO_SPACE or shortened(name) == name:
                raise
            disk.remove_file(self.fd, self._ending_of(name))
            disk.rename_new(source, old, self.fd, new)

    def take(self, source: int, name: str) -> None:
        if shortened(name) != name:
            with contextlib.suppress(OSError):
                os.close(disk.create(self.fd, self._ending_of(name)))
        self._rename(name, source, name, self.stored_as(name))

    def doom(self, names: Sequence[str]) -> None:
        """Marks the files for deletion, so that recovery never puts back a half-deleted tree."""
        for name in names:
            if name not in self._doomed:
                self._rename(name, self.fd, self.stored_as(name), self._doomed_name(name))
                self._doomed.add(name)

    def destroy(self, names: Sequence[str], audit: Audit, proceed: Callable[[], None]) -> None:
        erase(self.fd, [self._doomed_name(name) for name in names], audit, proceed)
