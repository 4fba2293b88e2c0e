"""The logic of the rule `vmware`: which files may go once the current generation is known.

`sandbox.py` explains VMware's types of file and the word "stem", which means one generation.
`current.py` finds the current generation, and `resume.py` says if the job will not use it.
"""

from collections.abc import Iterable
from operator import attrgetter

from msgspec.structs import replace

from janitor.core import (
    LEFTOVERS,
    NO_CHECKPOINTS,
    VM_UNIVERSE,
    Assessment,
    Claim,
    Entry,
    Form,
    Verdict,
)
from janitor.core.errors import LeaveAloneError, only_advice
from janitor.core.reasons import Cause, Reason
from janitor.rules.evidence import Evidence, Why, seconds
from janitor.rules.vmware import current as vmware_current
from janitor.rules.vmware import resume
from janitor.rules.vmware.sandbox import Sandbox, Stem, is_delta, is_disk, is_extent, is_shared

NAME = "vmware"
_NAME = attrgetter("name")


def assess(evidence: Evidence) -> Assessment | None:
    if evidence.job.universe != VM_UNIVERSE or evidence.job.checkpointing.vm_type != NAME:
        return None
    sandbox = Sandbox(evidence)
    remarks: tuple[str, ...] = ()
    with only_advice(evidence.job.id):
        remarks = resume.remarks(sandbox, evidence)
    if not sandbox.stems:
        return replace(NO_CHECKPOINTS, remarks=remarks) if remarks else None
    return replace(_judge(sandbox, evidence), remarks=remarks)


def _judge(sandbox: Sandbox, evidence: Evidence) -> Assessment:
    try:
        return _Judgement(sandbox, evidence).judge()
    except LeaveAloneError as error:
        why = Reason.LEFT_ALONE, error.skip.detail
        generations = tuple(_generation(stem, Verdict.KEEP, why, []) for stem in sandbox.stems)
        return Assessment(
            NAME, generations, support=_shared_files(sandbox, set()), doubt=error.skip
        )


def _generation(
    stem: Stem, verdict: Verdict, why: Why, attached: list[Entry], needs: Iterable[Entry] = ()
) -> Claim:
    size = stem.size + sum(entry.size for entry in attached)
    files = tuple([entry.name for entry in stem.files()] + sorted(e.name for e in attached))
    return Claim(
        stem.name, verdict, *why, stem.arrival, size, files, tuple(sorted(e.name for e in needs))
    )


def _shared_files(sandbox: Sandbox, assigned: set[Entry]) -> tuple[str, ...]:
    """The names of the shared files, such as base disks and logs, that are not in `assigned`."""
    unassigned = [entry for entry in sandbox.isos + sandbox.others if entry not in assigned]
    return tuple(sorted(entry.name for entry in unassigned if is_shared(entry.name)))


class _Judgement:
    def __init__(self, sandbox: Sandbox, evidence: Evidence) -> None:
        self._sandbox = sandbox
        self._evidence = evidence
        self._kept, self._transfer_start = vmware_current.choose(sandbox, evidence)
        self._reach: dict[Stem, set[Entry]] = {}  # The files that each old generation refers to.
        self._going: set[Entry] = set()  # The ISOs and disks that are to be removed.
        self._timestamps_only = False

    def judge(self) -> Assessment:
        sandbox = self._sandbox
        for stem in sandbox.stems:
            if stem not in self._kept and (pin := self._pin(stem)):
                self._kept[stem] = pin
        # Most jobs have nothing that could go, so their disks and settings are not read.
        has_old_generation = len(self._kept) < len(sandbox.stems)
        if has_old_generation or len(sandbox.deltas) > 1 or any(map(self._is_old, sandbox.isos)):
            self._decide_isos_and_disks()
        return self._assessment()

    def _pin(self, stem: Stem) -> Why | None:
        files = stem.files()
        if directories := [entry.name for entry in files if entry.form is Form.DIRECTORY]:
            return Reason.IRREGULAR, f"{directories[0]} is a directory"
        return self._evidence.pin(files)

    def _is_old(self, iso: Entry) -> bool:
        """Whether the ISO arrived before the transfer that brought the current generation."""
        return seconds(iso) < self._transfer_start

    def _decide_isos_and_disks(self) -> None:
        """Decides which ISOs and disks go.

        It begins with all that might go, and then keeps every file that a staying file refers to.
        """
        sandbox = self._sandbox
        owners = {entry: stem for stem in sandbox.stems for entry in stem.members.values()}
        kept_count = 0
        # If a pass keeps one more generation, the candidates change, so another pass is needed.
        while kept_count < len(self._kept):
            kept_count = len(self._kept)
            self._going = self._candidates()
            self._keep_referenced(self._staying(), owners)
            if self._disks_in_doubt():
                disks = list(filter(is_delta, self._going))
                self._going.difference_update(disks)
                self._keep_referenced(disks, owners)

    def _keep_referenced(self, referrers: list[Entry], owners: dict[Entry, Stem]) -> None:
        """Keeps every file that one of the `referrers` refers to, directly or through other files.

        If such a file belongs to a generation, the whole generation stays.
        """
        pending = sorted(referrers, key=_NAME)
        while pending:
            referrer = pending.pop()
            for entry in sorted(self._sandbox.named_by(referrer), key=_NAME):
                if entry in self._going:
                    self._going.remove(entry)
                    pending.append(entry)
                elif (stem := owners.get(entry)) and stem not in self._kept:
                    self._kept[stem] = Reason.REFERENCED, f"{referrer.name} names {entry.name}"
                    pending += stem.files()

    def _staying(self) -> list[Entry]:
        members = [entry for stem in self._kept for entry in stem.members.values()]
        return members + [entry for entry in self._sandbox.others if entry not in self._going]

    def _candidates(self) -> set[Entry]:
        """The ISOs and delta disks that may go, unless a file that stays refers to them."""
        sandbox = self._sandbox
        unreadable = sandbox.unreadable(self._staying(), (".vmx",))
        self._timestamps_only = bool(unreadable)
        found = self._old_isos_by_time(unreadable) if unreadable else self._old_isos()
        if self._evidence.job.running:
            # The job may be running an older generation. It would not send that generation's ISO
            # and disks again, so the spool must keep them.
            return set()
        if not unreadable:
            found |= sandbox.deltas_of_earlier_starts(self._kept)
            # A later run can reuse the name of an old delta, and its disk can arrive first.
            latest = max(entry.mtime for stem in self._kept for entry in stem.members.values())
            removable = {*sandbox.isos, *(d for d in sandbox.deltas if d.mtime <= latest)}
            for stem in sandbox.stems:
                if stem not in self._kept:
                    self._reach[stem] = reach = self._reach.get(stem) or sandbox.reach(stem)
                    found |= reach & removable
        return {e for e in found if e.form is Form.FILE and not self._evidence.pin([e])}

    def _old_isos_by_time(self, unreadable: list[Entry]) -> set[Entry]:
        """The ISOs that may go when a vmx that stays is unreadable, so that its ISO is unknown.

        The newest ISO belongs to the job's last start from the beginning. The older ISOs can go
        only if that start made the generation that stays. If there is any sign that it did not, no
        ISO goes.
        """
        sandbox = self._sandbox
        old = set(filter(self._is_old, sandbox.isos))
        (current, *others), resumed = self._kept, len(old) == len(sandbox.isos)
        if not old or others or unreadable != [current.members[".vmx"]]:
            return set()
        # No ISO came with the latest transfer, so the job resumed. The generation that vmware.log
        # names can then be an old one, with an old ISO.
        if resumed and sandbox.logged:
            return set()
        if any(s is not current and s.arrival >= self._transfer_start for s in sandbox.stems):
            detail = (
                f"{current.name} has no settings, and the newest ISO may belong to another "
                "checkpoint"
            )
            raise LeaveAloneError(Cause.CONFLICT, detail)
        newest = max(iso.mtime for iso in sandbox.isos)
        return {iso for iso in old if iso.mtime < newest}

    def _old_isos(self) -> set[Entry]:
        sandbox = self._sandbox
        old = set(filter(self._is_old, sandbox.isos))
        # A vmx that refers to no file may have been truncated before the line that names its ISO.
        if old and any(stem.complete and not sandbox.reach_of_vmx(stem) for stem in self._kept):
            return set()
        return old

    def _disks_in_doubt(self) -> bool:
        """Whether a file that stays may need one of the disks that would go, without naming it."""
        sandbox = self._sandbox
        if not any(map(is_delta, self._going)):
            return False
        if sandbox.lacks_last_run:
            return True
        # A vmx that refers to no disk at all may have been truncated, or may not have arrived.
        if not all(any(map(is_disk, sandbox.reach_of_vmx(stem))) for stem in self._kept):
            return True
        staying = self._staying()
        # An extent can be raw data, which cannot be parsed. That is no reason for doubt if a
        # descriptor names the extent, because the descriptor says what the disk needs.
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
        by_time = ", judged only by file times, because a .vmx file that stays has no settings"
        detail_suffix = by_time if self._timestamps_only else ""
        superseded = (
            Reason.SUPERSEDED,
            f"superseded by {(current or ['the latest transfer'])[0]}{detail_suffix}",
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
            NAME,
            tuple(generations),
            self._leftovers(self._going - assigned, detail_suffix),
            _shared_files(sandbox, assigned | self._going),
            self._timestamps_only,
        )

    def _own_isos(self, stem: Stem) -> set[Entry]:
        """The ISOs to list with a generation that stays. No vmx is read just to find them."""
        vmx = stem.members.get(".vmx")
        if vmx is None or not self._sandbox.has_read(vmx):
            return set()
        return set(self._sandbox.named_by(vmx)).intersection(self._sandbox.isos)

    def _leftovers(self, entries: set[Entry], detail_suffix: str) -> Claim | None:
        """A claim on the ISOs and disks that go but belong to no generation, or None."""
        if not entries:
            return None
        return Claim(
            LEFTOVERS,
            Verdict.REMOVE,
            Reason.UNUSED,
            f"ISOs or disks from earlier starts, which no file refers to{detail_suffix}",
            max(map(seconds, entries)),
            sum(entry.size for entry in entries),
            tuple(sorted(entry.name for entry in entries)),
        )
