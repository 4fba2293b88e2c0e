"""Reading a root's quarantine. Nothing here writes, so a dry run can use this module."""

import os
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from janitor.core import QUARANTINE, Amount, Fact, Job, JobId, Origin, relative_path
from janitor.core.errors import JanitorError, LeaveAloneError, describe
from janitor.core.reasons import Cause
from janitor.quarantine import record
from janitor.quarantine.record import Item, Note, Record, State
from janitor.spool import fs, listing
from janitor.spool.roots import Place, Root, alternate_root, main_root


class QuarantineEntry(Struct, frozen=True):
    """One entry of the quarantine: a directory with files that one sweep took from one job."""

    root: Root
    name: str
    state: State | None  # None if the entry's record file is missing.
    record: Record  # If the stored record is unusable, this is rebuilt from the name and files.
    items: tuple[Item, ...]  # The record's items that are still in the entry.
    damage: str = ""  # What is wrong with the entry, or "" if nothing is.

    @property
    def place(self) -> Place:
        return Place(self.root, self.record.job, self.record.flat)

    @property
    def path(self) -> str:
        return f"{self.root.quarantine_path}/{self.name}"

    @property
    def size(self) -> int:
        return record.size_of(self.items)

    @property
    def amount(self) -> Amount:
        return record.amount_of(self.items)

    def noted_as(self, item: Item) -> str:
        """The item's name in the job's note: its escaped path from the job's directory."""
        name = record.unescape(item.name)
        return record.escape(relative_path(self.record.job, self.record.origin, name))

    @property
    def files(self) -> int:
        return record.files_in(self.items)

    @property
    def generations(self) -> list[str]:
        return [record.unescape(name) for name in dict.fromkeys(i.generation for i in self.items)]

    @property
    def is_being_deleted(self) -> bool:
        return self.state in (State.DOOMED, State.PURGING)

    @property
    def may_lack_lines(self) -> bool:
        """Whether the audit log may not yet have all that has happened to the entry."""
        return self.state is State.UNLOGGED or self.is_being_deleted

    @property
    def unfinished(self) -> bool:
        """Whether a move, restore or purge of this entry is under way or was interrupted.

        An entry that has files but no record is damaged, and does not count as unfinished.
        """
        return self.state is not State.COMPLETE and not (
            self.items and self.state in (State.UNLOGGED, None)
        )


def open_quarantine(root: Root) -> int | None:
    """Opens a root's quarantine, or returns None if there is none yet.

    Raises if the quarantine is not a real directory, or if an untrusted account can write to it.
    """
    path = root.quarantine_path
    try:
        with fs.Closing(root.open()) as top:
            fd = fs.open_directory(top, QUARANTINE)
    except FileNotFoundError:
        return None
    except NotADirectoryError:
        raise JanitorError(
            f"{path} is a link or a file, but janitor needs a directory with that name. Move it "
            "away."
        ) from None
    except (OSError, LeaveAloneError) as error:
        remedy = Cause.NO_PERMISSION.remedy if isinstance(error, PermissionError) else ""
        raise JanitorError(f"Cannot open {path}: {describe(error)}. {remedy}".strip()) from error
    status = os.fstat(fd)
    if status.st_uid not in (os.geteuid(), *root.trusted) or status.st_mode & 0o022:
        os.close(fd)
        raise JanitorError(
            f"Other users can write to {path}, so janitor does not use it. Find out who created "
            "it. Then give it mode 0700, and make the account that runs janitor its owner."
        )
    return fd


def is_readable(root: Root) -> bool:
    """False if there is a quarantine, and this account may not look into it."""
    return os.access(root.quarantine_path, os.R_OK | os.X_OK) or not os.path.lexists(
        root.quarantine_path
    )


def _read(parent: int, name: str) -> bytes:
    with open(fs.open_file(parent, name), "rb") as stream:
        return stream.read()


def entries(
    root: Root, job: JobId | None = None, *, skip_complete: bool = False
) -> list[QuarantineEntry]:
    """This schedd's entries in a root, oldest first."""
    if (fd := open_quarantine(root)) is None:
        return []
    found = []
    with fs.Closing(fd):
        own = {None, *schedd_names(root)}
        for match in filter(None, map(record.ENTRY_NAME.fullmatch, os.listdir(fd))):
            wanted = match[5] in own and (not job or match[0].startswith(f"{job}-"))
            if wanted and (entry := _read_entry(root, fd, match[0], skip_complete)):
                found.append(entry)
    return sorted(found, key=lambda entry: (entry.record.time, entry.name))


def schedd_names(root: Root) -> list[str]:
    """The names by which this root's schedd marks its entries.

    They are kept in SPOOL, so they stay the same when the spool moves, or another host takes over.
    """
    return sorted(_names_below(main_root(root.spool) if root.spool else root, record.SCHEDD))


def entries_of_others(root: Root) -> list[tuple[str, JobId]]:
    """The schedd and the job of each entry in a root that is not this schedd's."""
    matches = filter(None, map(record.ENTRY_NAME.fullmatch, _names_below(root, ".")))
    own = {None, *schedd_names(root)}
    return [(m[5], JobId(int(m[1]), int(m[2]))) for m in matches if m[5] not in own]


def _read_entry(
    root: Root, quarantine: int, name: str, skip_complete: bool
) -> QuarantineEntry | None:
    state, rebuilt = None, _rebuild_record(name, None)
    try:
        with fs.Closing(fs.open_directory(quarantine, name)) as entry:
            present = os.listdir(entry)
            state = next((state for state in reversed(State) if state in present), None)
            if skip_complete and state is State.COMPLETE:
                return None
            if record.FILES not in present:
                return QuarantineEntry(root, name, state or State.PURGING, rebuilt, ())
            with fs.Closing(fs.open_directory(entry, record.FILES)) as files:
                try:
                    stored, items = _read_record(entry, state, rebuilt, set(os.listdir(files)))
                    return QuarantineEntry(root, name, state, stored, items)
                except (OSError, ValueError, LeaveAloneError) as error:
                    rebuilt = _rebuild_record(name, files)
                    damage = f"its record is unusable: {describe(error)}"
                    return QuarantineEntry(root, name, state, rebuilt, rebuilt.items, damage)
    except FileNotFoundError:
        return None  # Another janitor has just purged it.
    except (OSError, LeaveAloneError) as error:
        return QuarantineEntry(
            root, name, State.COMPLETE, rebuilt, (), f"cannot read it: {describe(error)}"
        )


def _read_record(
    entry: int, state: State | None, from_name: Record, present: set[str]
) -> tuple[Record, tuple[Item, ...]]:
    """Reads an entry's record, and returns it with those of its items that are still present.

    Raises ValueError unless the record agrees with the entry's name and lists every file that is
    present.
    """
    if state is None:
        raise ValueError("it is missing")
    stored = record.decode(_read(entry, state), Record)
    # A name from the record is used only if the directory really has it. So a bad record cannot
    # lead to a path outside the entry.
    escaped = set(map(record.escape, present))
    items = tuple(item for item in stored.items if item.name in escaped)
    complete = len({item.name for item in items}) == len(present)
    if (stored.job, stored.origin) != (from_name.job, from_name.origin) or not complete:
        raise ValueError("it does not match the entry")
    return stored, items


def _rebuild_record(name: str, files: int | None) -> Record:
    """Builds a substitute record from the entry's name, and from its files/ directory if given."""
    match = record.ENTRY_NAME.fullmatch(name)
    assert match
    time = record.time_in(name)
    items, uid = [], 0
    if files is not None:
        for found in vmx_first(os.listdir(files)):
            status = os.lstat(found, dir_fd=files)
            amount = listing.amount_of_tree(files, found)
            item = Item(
                record.escape(found), "unknown", amount.size, amount.allocated, amount.files
            )
            items.append(item)
            uid = uid or status.st_uid
    job = JobId(int(match[1]), int(match[2]))
    origin = Origin(match[4] or Origin.DIRECTORY)
    return Record(record.version_for(origin), job, "", uid, 0, False, time, tuple(items), origin)


def is_vmx(name: str) -> bool:
    """A .vmx file describes a VMware machine. HTCondor resumes a job from the first it finds."""
    return name.lower().endswith(".vmx")


def vmx_first(names: list[str]) -> list[str]:
    """Sorts names into the order in which they leave a job's directory.

    A .vmx file leaves first, so that a job never finds it without the rest of its checkpoint.
    """
    return sorted(names, key=lambda name: not is_vmx(name))


def noted_jobs(root: Root) -> set[str]:
    """The ids of the jobs that have a note, which is a file of facts for later sweeps."""
    return set(_names_below(root, record.NOTES))


def _names_below(root: Root, directory: str) -> list[str]:
    if (fd := open_quarantine(root)) is None:
        return []
    with fs.Closing(fd):
        try:
            with fs.Closing(fs.open_directory(fd, directory)) as below:
                return os.listdir(below)
        except FileNotFoundError:
            return []


def read_note(root: Root, job: JobId, submitted: int) -> Note:
    """The job's note. It is blank if there is none, or only that of another job with this id."""
    blank = Note(record.VERSION, submitted)
    if (fd := open_quarantine(root)) is None:
        return blank
    try:
        with fs.Closing(fd), fs.Closing(fs.open_directory(fd, record.NOTES)) as notes:
            note = record.decode(_read(notes, str(job)), Note)
    except FileNotFoundError:
        return blank
    except ValueError as error:
        path = f"{root.quarantine_path}/{record.NOTES}/{job}"
        raise LeaveAloneError(Cause.ERROR, f"cannot use {path}: {error}") from error
    return blank if submitted and note.submitted not in (0, submitted) else note


class Noted(NamedTuple):
    """The contents of a job's note, in the form that the rules use."""

    restored: frozenset[str] = frozenset()
    swept_this_run: frozenset[str] = frozenset()
    memory: frozenset[Fact] = frozenset()


def noted(root: Root, job: Job) -> Noted:
    note = read_note(root, job.id, job.submitted)
    swept = note.swept if job.running and note.run == job.run.starts else frozenset()
    return Noted(
        frozenset(map(record.unescape, note.restored)),
        frozenset(map(record.unescape, swept)),
        frozenset(replace(fact, name=record.unescape(fact.name)) for fact in note.memory),
    )


def known_roots(main: Root) -> list[Root]:
    """SPOOL, and the alternate roots where janitor has made a quarantine."""
    roots = {main.identity: main}
    for name in _names_below(main, record.ROOTS):
        try:
            path = os.readlink(f"{main.quarantine_path}/{record.ROOTS}/{name}")
            root = alternate_root(path, main)
        except (OSError, LeaveAloneError):
            continue  # The root is not mounted at present, or is no longer in use.
        roots.setdefault(root.identity, root)
    return list(roots.values())
