"""A VMware job's files, grouped into generations, and the references between those files.

Each time the job starts from the beginning, HTCondor gives the virtual machine a new random name,
such as vmAb12Cd. The files that begin with that name are one generation, which the code calls a
"stem". The job's directory, or "sandbox", has these types of file:

- The vmx, such as vmAb12Cd_condor.vmx, has the machine's settings and names its disks and its ISO.
- The vmss has the state of the suspended machine, and the vmem has its memory.
- The vmsd lists the machine's snapshots.
- The ISO, such as isoXy34Zw.iso, is a CD image that HTCondor before 7.6 makes at each start from
  the beginning.
- A vmdk is a disk. Its "descriptor" is text that names the "extents", which are the files with the
  data. A "delta", such as disk-000001.vmdk, has only the changes to a parent disk, so it needs that
  parent.
"""

import re
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from janitor.core import Entry, Form
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause
from janitor.core.units import SECOND
from janitor.rules.evidence import Evidence
from janitor.rules.vmware import files as vmware_files

MAX_REFERENCES = 200_000  # The most references between files that are followed for one job.

_MEMBER = re.compile(
    r"(vm[a-z0-9_-]{6})_condor"
    r"(\.(?:vmx|vmsd|vmxf|vmss|vmem)|-snapshot[0-9]+\.(?:vmsn|vmem)|-[0-9a-f]{8}\.(?:vmss|vmem))"
)
_ISO = re.compile(r"iso[a-z0-9_-]{6}\.iso")
_EXTENT = r"-(?:[sf][0-9]{3,}|delta|flat|sesparse)"
_DELTA = re.compile(rf"[ -~]+-[0-9]{{6}}(?:{_EXTENT})?\.vmdk")
# A generation's arrival time is the earliest mtime among its files with these suffixes.
_ARRIVAL_SUFFIXES = (".vmx", ".vmsd", ".vmem")


class Stem(Struct, eq=False):
    """The files of one generation."""

    key: str  # The start of the files' names in lower case, such as "vmab12cd".
    members: dict[str, Entry]  # The key is what follows "_condor" in the name, such as ".vmx".
    twinned: bool = False  # Two of the files have names that differ only in letter case.
    name: str = ""
    arrival: float = 0
    size: int = 0
    complete: bool = False  # The generation has a vmx and a vmss, and neither is empty.

    def sum_up(self) -> None:
        """Sets `name`, `arrival`, `size` and `complete`, once all members have been added."""
        members = self.members
        vmx = members.get(".vmx")
        self.name = (vmx or members[min(members)]).name[:8]
        dated = [members[s].mtime for s in _ARRIVAL_SUFFIXES if s in members]
        self.arrival = min(dated or [entry.mtime for entry in members.values()]) / SECOND
        self.size = sum([entry.size for entry in members.values()])
        self.complete = _is_nonempty_file(vmx) and any(
            _is_nonempty_file(entry)
            for suffix, entry in members.items()
            if suffix.endswith(".vmss")
        )

    def files(self) -> list[Entry]:
        """The generation's files, with the vmx first.

        Files are moved in this order. Once the vmx has gone, HTCondor does not try to resume from
        the rest.
        """
        return [self.members[s] for s in sorted(self.members, key=_vmx_first)]


def _vmx_first(suffix: str) -> str:
    return "" if suffix == ".vmx" else suffix


def _is_nonempty_file(entry: Entry | None) -> bool:
    return entry is not None and entry.form is Form.FILE and entry.size > 0


def is_delta(entry: Entry) -> bool:
    return (
        entry.form is Form.FILE
        and entry.name.isascii()
        and bool(_DELTA.fullmatch(entry.name.lower()))
    )


def is_disk(entry: Entry) -> bool:
    return entry.name.lower().endswith(".vmdk")


def is_extent(entry: Entry) -> bool:
    return bool(re.search(rf"{_EXTENT}\.vmdk\Z", entry.name.lower()))


def is_shared(name: str) -> bool:
    """Whether several generations may use this file: a disk, an ISO, the nvram or a VMware log."""
    lowered = name.lower()
    is_log = lowered.startswith("vmware") and lowered.endswith(".log")
    return is_log or lowered.endswith((".vmdk", ".iso", "nvram"))


class Sandbox:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._names: dict[str, set[str] | None] = {}  # The results of `names_in`, by file name.
        # Like `_names`, but with the files that are not in the spool, such as an unchanged input.
        self._all_names: dict[str, set[str]] = {}
        self._references_followed = 0
        self.isos: list[Entry] = []
        self.others: list[Entry] = []  # Files that are neither in a generation nor HTCondor's ISOs.
        stems: dict[str, Stem] = {}
        for entry in evidence.entries:
            lowered = entry.name.lower() if entry.name.isascii() else ""
            if match := _MEMBER.fullmatch(lowered):
                key, suffix = match.groups()
                if (stem := stems.get(key)) is None:
                    stem = stems[key] = Stem(key, {})
                if suffix in stem.members:
                    stem.twinned = True
                    # Always choose the same one of the two files, whatever the order of the
                    # listing.
                    entry = max(entry, stem.members[suffix], key=lambda twin: twin.name)  # noqa: PLW2901 - see above
                stem.members[suffix] = entry
            elif _ISO.fullmatch(lowered):
                self.isos.append(entry)
            else:
                self.others.append(entry)
        self.deltas = list(filter(is_delta, self.others))
        for stem in stems.values():
            stem.sum_up()
        self.stems = sorted(stems.values(), key=lambda s: (s.arrival, s.key), reverse=True)

    @cached_property
    def _by_name(self) -> dict[str, list[Entry]]:
        index: dict[str, list[Entry]] = {}
        for entry in self._evidence.entries:
            index.setdefault(entry.name.lower(), []).append(entry)
        return index

    @cached_property
    def _logged_names(self) -> set[str]:
        names: set[str] = set()
        for log in self._by_name.get("vmware.log", ()):
            if _is_nonempty_file(log):
                head = self._evidence.contents.read(log.name, min(log.size, vmware_files.LOG_HEAD))
                names |= vmware_files.logged_configs(head)
        return names

    @cached_property
    def logged(self) -> list[Stem]:
        """The generations that vmware.log says were run."""
        return [stem for stem in self.stems if f"{stem.key}_condor.vmx" in self._logged_names]

    @property
    def lacks_last_run(self) -> bool:
        """Whether vmware.log names a vmx that is not in the spool."""
        return not self._logged_names <= self._by_name.keys()

    def names_in(self, entry: Entry) -> set[str] | None:
        """The lower-case names of the files in the job's directory that this file refers to.

        Returns None if the file is a vmx, vmsd or vmdk whose contents cannot be understood.
        """
        if entry.name not in self._names:
            names = self._read_names(entry)
            self._all_names[entry.name] = names or set()
            self._names[entry.name] = None if names is None else names & self._by_name.keys()
        return self._names[entry.name]

    def _read_names(self, entry: Entry) -> set[str] | None:
        lowered = entry.name.lower()
        is_file = entry.form is Form.FILE
        if lowered.endswith((".vmx", ".vmsd")):
            if is_file and not entry.size and lowered.endswith(".vmsd"):
                return set()
            return vmware_files.setting_names(self._evidence.read_whole(entry)) if is_file else None
        if _MEMBER.fullmatch(lowered) or _ISO.fullmatch(lowered):
            return set()
        names = None
        if _is_nonempty_file(entry):
            read = self._evidence.contents.read
            names = vmware_files.disk_names(lambda n, at: read(entry.name, n, at), entry.size)
        return set() if names is None and not lowered.endswith(".vmdk") else names

    def hides_a_disk(self, entry: Entry) -> bool:
        """Whether this disk may need another file, but does not say which."""
        return vmware_files.UNTOLD in self._needs(entry)

    def _needs(self, disk: Entry) -> set[str]:
        """The names of a disk's parent and extents, whether or not they are in the spool."""
        self.names_in(disk)
        return self._all_names[disk.name] - {disk.name.lower()}

    def deltas_of_earlier_starts(self, stems: Iterable[Stem]) -> set[Entry]:
        """The deltas, with their extents, that were made before those of these generations.

        Each start from the beginning makes a new delta of the same parent. So such a delta has the
        same parent as one that a vmx names, and arrived before it. Its name alone proves nothing,
        because an owner's own disk can be named like a delta.
        """
        configs = [stem.members[".vmx"] for stem in stems if stem.complete]
        in_use = {disk for vmx in configs for disk in self.named_by(vmx) if is_delta(disk)}
        first_arrival: dict[str, int] = {}
        for disk in in_use:
            for name in self._needs(disk) - {vmware_files.UNTOLD}:
                first_arrival[name] = min(disk.mtime, first_arrival.get(name, disk.mtime))
        earlier = [
            disk
            for disk in self.deltas
            if any(disk.mtime < first_arrival.get(name, disk.mtime) for name in self._needs(disk))
        ]
        extents = [entry for disk in earlier for entry in self.named_by(disk) if is_extent(entry)]
        return set(filter(is_delta, earlier + extents))

    def has_read(self, entry: Entry) -> bool:
        return entry.name in self._names

    def named_by(self, entry: Entry) -> list[Entry]:
        """The files that this file refers to directly."""
        named = [found for name in self.names_in(entry) or () for found in self._by_name[name]]
        self._references_followed += len(named)
        if self._references_followed > MAX_REFERENCES:
            raise LeaveAloneError(Cause.LIMIT, "its files refer to each other too often to follow")
        return named

    def reach(self, stem: Stem) -> set[Entry]:
        """The files that a generation's vmx and vmsd refer to, directly or through other files.

        Files that belong to a generation are left out. Disks may refer to each other in a loop.
        """
        return self._follow(
            [e for suffix, e in stem.members.items() if suffix in (".vmx", ".vmsd")]
        )

    def reach_of_vmx(self, stem: Stem) -> set[Entry]:
        return self._follow([vmx] if (vmx := stem.members.get(".vmx")) else [])

    def _follow(self, pending: list[Entry]) -> set[Entry]:
        reached: set[Entry] = set()
        while pending:
            for entry in self.named_by(pending.pop()):
                if entry not in reached and not _MEMBER.fullmatch(entry.name.lower()):
                    reached.add(entry)
                    pending.append(entry)
        return reached

    def unreadable(self, entries: Iterable[Entry], suffixes: tuple[str, ...]) -> list[Entry]:
        """The entries that have one of these suffixes, and whose contents cannot be understood."""
        return [
            entry
            for entry in entries
            if entry.name.lower().endswith(suffixes) and self.names_in(entry) is None
        ]
