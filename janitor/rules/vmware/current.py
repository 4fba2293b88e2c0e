"""Finding the generation that a VMware job ran last, which is called the current one.

A job that has resumed sends all its generations back with new times, so the newest generation need
not be the one that ran. The "contenders" are the complete generations that may have come in the
latest transfer. If vmware.log and the ISOs do not show which contender ran, all contenders stay.
"""

from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause, Reason
from janitor.rules.checkpoints import uploads
from janitor.rules.evidence import Evidence, Why, seconds, transfer_start
from janitor.rules.vmware.sandbox import Sandbox, Stem, is_disk


def choose(sandbox: Sandbox, evidence: Evidence) -> tuple[dict[Stem, Why], float]:
    """The generations that may be the current one, and the earliest start of their transfer.

    Raises LeaveAloneError if no generation is complete, or if the evidence cannot be trusted.
    """
    stems = sandbox.stems
    if skip := evidence.from_the_future(stems[0].name, stems[0].arrival):
        raise LeaveAloneError(skip.cause, skip.detail)
    if twinned := [stem.name for stem in stems if stem.twinned]:
        raise LeaveAloneError(Cause.CONFLICT, f"files of {twinned[0]} differ only in letter case")
    if not (complete := [stem for stem in stems if stem.complete]):
        raise LeaveAloneError(Cause.NO_COMPLETE, "no checkpoint has both a .vmx and a .vmss file")
    contenders = _contenders(complete, sum(disk.size for disk in filter(is_disk, sandbox.others)))
    logged = sandbox.logged if len(stems) > 1 else []
    if too_old := [stem.name for stem in logged if stem.complete and stem not in contenders]:
        detail = f"vmware.log names {too_old[0]}, but {contenders[0].name} came in a later transfer"
        raise LeaveAloneError(Cause.CONFLICT, detail)

    chosen = _pick_current(contenders, logged, sandbox)
    # The start is calculated only from generations that stay. The next sweep will then calculate
    # the same start, although the other generations have gone.
    oldest = min(chosen, key=lambda stem: (stem.arrival, stem.key))
    start = transfer_start(oldest.arrival, oldest.size)
    for stem in stems:
        if not stem.complete and (stem.arrival >= start or stem in logged):
            chosen[stem] = (
                Reason.INCOMPLETE,
                "it lacks a .vmx or a .vmss file, but may come from the latest run",
            )
    return chosen, start


def _contenders(complete: list[Stem], disks_size: int) -> list[Stem]:
    """The newest complete generation, and those that may have come in the same transfer."""
    contenders = complete[:1]
    for stem in complete[1:]:
        successor = contenders[-1]
        # A large disk can arrive between two generations, unless the ctimes show two transfers.
        began = min(entry.mtime for entry in successor.files())
        between = 0 if uploads.came_before(stem.files(), began) else disks_size
        if stem.arrival < transfer_start(successor.arrival, successor.size + between):
            break
        contenders.append(stem)
    return contenders


def _pick_current(contenders: list[Stem], logged: list[Stem], sandbox: Sandbox) -> dict[Stem, Why]:
    """The one contender that the evidence shows to have run, or else all the contenders."""
    newest = contenders[0]
    if len(contenders) == 1:
        agreed = ", and vmware.log names it" if newest in logged else ""
        return {
            newest: (Reason.CURRENT, f"the only complete checkpoint in the latest transfer{agreed}")
        }
    together = f"{len(contenders)} checkpoints arrived in one transfer"
    if len(logged) == 1 and logged[0] in contenders:
        return {logged[0]: (Reason.CURRENT, f"{together}, and vmware.log names this one")}
    if not set(logged) & set(contenders):
        # HTCondor makes an ISO only at a start from the beginning. If the newest generation's ISO
        # came after all the other generations, the newest generation was started after them.
        isos = [e for e in sandbox.named_by(newest.members[".vmx"]) if e in sandbox.isos]
        if isos and min(map(seconds, isos)) > contenders[1].arrival:
            return {newest: (Reason.CURRENT, f"{together}, and its ISO came after all the others")}
    return dict.fromkeys(
        contenders,
        (Reason.CONTENDER, f"{together}, and janitor cannot tell which of them ran last"),
    )
