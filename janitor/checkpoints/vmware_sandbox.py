"""A VMware job's files, sorted into generations, and what each of them refers to."""

import re
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from janitor.checkpoints import vmware_files
from janitor.checkpoints.evidence import Evidence
from janitor.errors import LeaveAloneError
from janitor.model import Entry, Form
from janitor.reasons import Cause
from janitor.units import SECOND

MAX_REFERENCES = 200_000  # followed per job

_MEMBER = re.compile(
    r"(vm[a-z0-9_-]{6})_condor"
    r"(\.(?:vmx|vmsd|vmxf|vmss|vmem)|-snapshot[0-9]+\.(?:vmsn|vmem)|-[0-9a-f]{8}\.(?:vmss|vmem))"
)
_ISO = re.compile(r"iso[a-z0-9_-]{6}\.iso")
_EXTENT = r"-(?:[sf][0-9]{3,}|delta|flat|sesparse)"
_DELTA = re.compile(rf"[ -~]+-[0-9]{{6}}(?:{_EXTENT})?\.vmdk")
_DATED_BY = (".vmx", ".vmsd", ".vmem")


class Stem(Struct, eq=False):
    """The files of one generation."""

    key: str
    members: dict[str, Entry]  # by suffix
    twinned: bool = False  # two of its names differ only in case
    name: str = ""
    arrival: float = 0
    size: int = 0
    complete: bool = False

    def sum_up(self) -> None:
        members = self.members
        vmx = members.get(".vmx")
        self.name = (vmx or members[min(members)]).name[:8]
        dated = [members[s].mtime for s in _DATED_BY if s in members]
        self.arrival = min(dated or [entry.mtime for entry in members.values()]) / SECOND
        self.size = sum([entry.size for entry in members.values()])
        self.complete = _usable(vmx) and any(
            _usable(entry) for suffix, entry in members.items() if suffix.endswith(".vmss")
        )

    def files(self) -> list[Entry]:
        """The vmx first: without it, HTCondor does not try the rest."""
        return [self.members[s] for s in sorted(self.members, key=_vmx_first)]


def _vmx_first(suffix: str) -> str:
    return "" if suffix == ".vmx" else suffix


def _usable(entry: Entry | None) -> bool:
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
    lowered = name.lower()
    is_log = lowered.startswith("vmware") and lowered.endswith(".log")
    return is_log or lowered.endswith((".vmdk", ".iso", "nvram"))


class Sandbox:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._names: dict[str, set[str] | None] = {}
        self._hiding: set[str] = set()
        self._references = 0
        self.isos: list[Entry] = []
        self.others: list[Entry] = []
        stems: dict[str, Stem] = {}
        for entry in evidence.entries:
            lowered = entry.name.lower() if entry.name.isascii() else ""
            if match := _MEMBER.fullmatch(lowered):
                key, suffix = match.groups()
                if (stem := stems.get(key)) is None:
                    stem = stems[key] = Stem(key, {})
                if suffix in stem.members:
                    stem.twinned = True
                    entry = max(entry, stem.members[suffix], key=lambda twin: twin.name)  # noqa: PLW2901 - either twin, but always the same
                stem.members[suffix] = entry
            elif _ISO.fullmatch(lowered):
                self.isos.append(entry)
            else:
                self.others.append(entry)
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
    def logged(self) -> list[Stem]:
        """The generations that vmware.log says were run."""
        names: set[str] = set()
        for log in self._by_name.get("vmware.log", ()):
            if _usable(log):
                head = self._evidence.contents.read(log.name, min(log.size, vmware_files.LOG_HEAD))
                names |= vmware_files.logged_configs(head)
        return [stem for stem in self.stems if f"{stem.key}_condor.vmx" in names]

    def names_in(self, entry: Entry) -> set[str] | None:
        """The present files that this one refers to. None if it should tell, but does not."""
        if entry.name not in self._names:
            names = self._read_names(entry)
            if names and vmware_files.UNTOLD in names:
                self._hiding.add(entry.name)
            self._names[entry.name] = None if names is None else names & self._by_name.keys()
        return self._names[entry.name]

    def _read_names(self, entry: Entry) -> set[str] | None:
        lowered = entry.name.lower()
        plain = entry.form is Form.FILE
        if lowered.endswith((".vmx", ".vmsd")):
            if plain and not entry.size and lowered.endswith(".vmsd"):
                return set()
            return vmware_files.setting_names(self._evidence.read_whole(entry)) if plain else None
        if _MEMBER.fullmatch(lowered) or _ISO.fullmatch(lowered):
            return set()
        names = None
        if _usable(entry):
            read = self._evidence.contents.read
            names = vmware_files.disk_names(lambda n, at: read(entry.name, n, at), entry.size)
        return set() if names is None and not lowered.endswith(".vmdk") else names

    def hides_a_disk(self, entry: Entry) -> bool:
        self.names_in(entry)
        return entry.name in self._hiding

    def has_read(self, entry: Entry) -> bool:
        return entry.name in self._names

    def named_by(self, entry: Entry) -> list[Entry]:
        named = [found for name in self.names_in(entry) or () for found in self._by_name[name]]
        self._references += len(named)
        if self._references > MAX_REFERENCES:
            raise LeaveAloneError(Cause.LIMIT, "its files refer to each other too often to follow")
        return named

    def reach(self, stem: Stem) -> set[Entry]:
        """What a generation's settings lead to, along disk chains, which may loop."""
        return self._follow(
            [e for suffix, e in stem.members.items() if suffix in (".vmx", ".vmsd")]
        )

    def reach_of_vmx(self, stem: Stem) -> set[Entry]:
        return self._follow([stem.members[".vmx"]])

    def _follow(self, pending: list[Entry]) -> set[Entry]:
        reached: set[Entry] = set()
        while pending:
            for entry in self.named_by(pending.pop()):
                if entry not in reached and not _MEMBER.fullmatch(entry.name.lower()):
                    reached.add(entry)
                    pending.append(entry)
        return reached

    def unreadable(self, entries: Iterable[Entry], suffixes: tuple[str, ...]) -> list[Entry]:
        return [
            entry
            for entry in entries
            if entry.name.lower().endswith(suffixes) and self.names_in(entry) is None
        ]
