"""The VMware rule: what may go once the current generation is known."""

from collections.abc import Iterable
from operator import attrgetter

from janitor.checkpoints import vmware_current
from janitor.checkpoints.evidence import Evidence, Why, seconds
from janitor.checkpoints.vmware_sandbox import (
    Sandbox,
    Stem,
    is_delta,
    is_disk,
    is_extent,
    is_shared,
)
from janitor.errors import LeaveAloneError
from janitor.model import LEFTOVERS, VM_UNIVERSE, Assessment, Entry, Form, Generation, Verdict
from janitor.reasons import Cause, Reason

KIND = "vmware"
_NAME = attrgetter("name")


def assess(evidence: Evidence) -> Assessment | None:
    if evidence.job.universe != VM_UNIVERSE or evidence.job.vm_type != KIND:
        return None
    sandbox = Sandbox(evidence)
    if not sandbox.stems:
        return None
    try:
        return _Judgement(sandbox, evidence).judge()
    except LeaveAloneError as error:
        why = Reason.LEFT_ALONE, error.skip.detail
        generations = tuple(_generation(stem, Verdict.KEEP, why, []) for stem in sandbox.stems)
        return Assessment(KIND, generations, support=_support(sandbox, set()), doubt=error.skip)


def _generation(
    stem: Stem, verdict: Verdict, why: Why, attached: list[Entry], needs: Iterable[Entry] = ()
) -> Generation:
    size = stem.size + sum(entry.size for entry in attached)
    files = tuple([entry.name for entry in stem.files()] + sorted(e.name for e in attached))
    return Generation(
        stem.name, verdict, *why, stem.arrival, size, files, tuple(sorted(e.name for e in needs))
    )


def _support(sandbox: Sandbox, assigned: set[Entry]) -> tuple[str, ...]:
    loose = [entry for entry in sandbox.isos + sandbox.others if entry not in assigned]
    return tuple(sorted(entry.name for entry in loose if is_shared(entry.name)))


class _Judgement:
    def __init__(self, sandbox: Sandbox, evidence: Evidence) -> None:
        self._sandbox = sandbox
        self._evidence = evidence
        self._kept, self._transfer_start = vmware_current.choose(sandbox, evidence)
        self._reach: dict[Stem, set[Entry]] = {}
        self._going: set[Entry] = set()  # ISOs and disks
        self._timestamps_only = False

    def judge(self) -> Assessment:
        sandbox = self._sandbox
        for stem in sandbox.stems:
            if stem not in self._kept and (pin := self._pin(stem)):
                self._kept[stem] = pin
        # Most jobs have nothing to lose, and no file of theirs needs opening.
        if len(self._kept) < len(sandbox.stems) or any(map(self._is_old, sandbox.isos)):
            self._settle()
        return self._assessment()

    def _pin(self, stem: Stem) -> Why | None:
        files = stem.files()
        if odd := [entry.name for entry in files if entry.form is Form.DIRECTORY]:
            return Reason.IRREGULAR, f"{odd[0]} is a directory"
        return self._evidence.pin(files)

    def _is_old(self, iso: Entry) -> bool:
        return seconds(iso) < self._transfer_start

    def _settle(self) -> None:
        """Start from all that might go, and take back whatever something that stays names."""
        sandbox = self._sandbox
        owners = {entry: stem for stem in sandbox.stems for entry in stem.members.values()}
        kept = 0
        while kept < len(self._kept):  # One more generation that stays changes the candidates.
            kept = len(self._kept)
            self._going = self._candidates()
            self._spare(self._staying(), owners)
            if self._disks_in_doubt():
                disks = list(filter(is_delta, self._going))
                self._going.difference_update(disks)
                self._spare(disks, owners)

    def _spare(self, holders: list[Entry], owners: dict[Entry, Stem]) -> None:
        pending = sorted(holders, key=_NAME)
        while pending:
            holder = pending.pop()
            for entry in sorted(self._sandbox.named_by(holder), key=_NAME):
                if entry in self._going:
                    self._going.remove(entry)
                    pending.append(entry)
                elif (stem := owners.get(entry)) and stem not in self._kept:
                    self._kept[stem] = Reason.REFERENCED, f"{holder.name} names {entry.name}"
                    pending += stem.files()

    def _staying(self) -> list[Entry]:
        members = [entry for stem in self._kept for entry in stem.members.values()]
        return members + [entry for entry in self._sandbox.others if entry not in self._going]

    def _candidates(self) -> set[Entry]:
        sandbox = self._sandbox
        unreadable = sandbox.unreadable(self._staying(), (".vmx",))
        self._timestamps_only = bool(unreadable)
        found = self._old_isos_by_time(unreadable) if unreadable else self._old_isos()
        if self._evidence.job.running:
            # The execute node may run an older generation, and would not send these again.
            return set()
        if not unreadable:
            removable = {*sandbox.isos, *filter(is_delta, sandbox.others)}
            for stem in sandbox.stems:
                if stem not in self._kept:
                    self._reach[stem] = reach = self._reach.get(stem) or sandbox.reach(stem)
                    found |= reach & removable
        return {e for e in found if e.form is Form.FILE and not self._evidence.pin([e])}

    def _old_isos_by_time(self, unreadable: list[Entry]) -> set[Entry]:
        """All but the newest, which belongs to the last fresh start. That may not be what stays."""
        sandbox = self._sandbox
        old = set(filter(self._is_old, sandbox.isos))
        (current, *others), resumed = self._kept, len(old) == len(sandbox.isos)
        if not old or others or unreadable != [current.members[".vmx"]]:
            return set()
        if resumed and sandbox.logged:
            return set()
        if any(s is not current and s.arrival >= self._transfer_start for s in sandbox.stems):
            detail = f"{current.name} has no settings, and the newest ISO may be another's"
            raise LeaveAloneError(Cause.CONFLICT, detail)
        newest = max(iso.mtime for iso in sandbox.isos)
        return {iso for iso in old if iso.mtime < newest}

    def _old_isos(self) -> set[Entry]:
        sandbox = self._sandbox
        old = set(filter(self._is_old, sandbox.isos))
        # A vmx that leads to nothing may have been cut short, before it named its ISO.
        if old and any(stem.complete and not sandbox.reach_of_vmx(stem) for stem in self._kept):
            return set()
        return old

    def _disks_in_doubt(self) -> bool:
        """Whether something that stays may need a disk without telling which."""
        sandbox = self._sandbox
        if not any(map(is_delta, self._going)):
            return False
        for stem in self._kept:
            # A vmx that leads to no disk at all may have been cut short.
            if stem.complete and not any(map(is_disk, sandbox.reach_of_vmx(stem))):
                return True
        staying = self._staying()
        # An extent may be raw data; its descriptor speaks for it.
        extents = {
            named
            for disk in filter(is_disk, staying)
            for named in sandbox.named_by(disk)
            if is_extent(named)
        }
        unreadable = sandbox.unreadable(staying, (".vmsd", ".vmdk"))
        return bool({*unreadable, *filter(sandbox.hides_a_disk, staying)} - extents)

    def _assessment(self) -> Assessment:
        sandbox = self._sandbox
        current = [stem.name for stem, why in self._kept.items() if why[0] is Reason.CURRENT]
        by_time = ", by timestamps alone: a vmx that stays has no settings"
        basis = by_time if self._timestamps_only else ""
        superseded = (
            Reason.SUPERSEDED,
            f"superseded by {(current or ['the latest transfer'])[0]}{basis}",
        )
        assigned: set[Entry] = set()
        generations = []
        for stem in sandbox.stems:
            if why := self._kept.get(stem):
                own = self._own_isos(stem) - assigned
                generations.append(_generation(stem, Verdict.KEEP, why, list(own)))
            else:
                reached = self._reach.get(stem, set()) & self._going
                own = reached - assigned
                generations.append(
                    _generation(stem, Verdict.REMOVE, superseded, list(own), reached - own)
                )
            assigned |= own
        return Assessment(
            KIND,
            tuple(generations),
            self._leftovers(self._going - assigned, basis),
            _support(sandbox, assigned | self._going),
            self._timestamps_only,
        )

    def _own_isos(self, stem: Stem) -> set[Entry]:
        vmx = stem.members.get(".vmx")
        if vmx is None or not self._sandbox.has_read(vmx):
            return set()
        return set(self._sandbox.named_by(vmx)).intersection(self._sandbox.isos)

    def _leftovers(self, entries: set[Entry], basis: str) -> Generation | None:
        if not entries:
            return None
        return Generation(
            LEFTOVERS,
            Verdict.REMOVE,
            Reason.UNUSED,
            f"ISOs from before the latest transfer that nothing names{basis}",
            max(map(seconds, entries)),
            sum(entry.size for entry in entries),
            tuple(sorted(entry.name for entry in entries)),
        )
