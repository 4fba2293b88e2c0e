"""One job's bytes by kind, taken from the same listing as its plan."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from janitor.core import Amount, Entry, Form, Job, Kind, Origin, Plan
from janitor.core.control import Control
from janitor.core.errors import only_advice
from janitor.core.units import SECOND
from janitor.inventory import counting, kinds
from janitor.inventory.counting import Count, KindOf
from janitor.inventory.shares import ByKind, Holder, Share
from janitor.rules.checkpoints import undeclared
from janitor.rules.checkpoints.hint import Hint
from janitor.rules.evidence import Evidence, seconds
from janitor.spool.roots import Place


class Sizes(Struct, gc=False):
    holder: Holder
    shares: Sequence[Share] = ()  # The job's directory, and any dead transfer in its .tmp.
    uploading: Sequence[Share] = ()  # An upload that is arriving in .tmp now.
    # Files that had to be counted one by one, and that are not in `shares`. These are links, and
    # directories that contain links, or everything if the directory could not be listed.
    counted: Count | None = None
    hint: Hint | None = None
    covers_transfers: bool = False  # If false, .tmp and .swap have yet to be counted.

    @property
    def amount(self) -> Amount:
        """Everything but an upload in progress."""
        amounts = [share.amount for share in self.shares]
        if self.counted:
            amounts += self.counted.by_kind.values()
            amounts += [amount for _, amount in self.counted.hard_links.values()]
        return Amount.sum(amounts)


def measure(
    place: Place,
    plan: Plan,
    evidence: Evidence | None,
    covers_transfers: bool,
    control: Control,
) -> Sizes:
    """Call this while the job's directory is still open."""
    if evidence is None:
        return without_listing(place, plan.job, control, without_job=plan.state)
    if plan.job is None:
        return _of_orphan(place, plan, evidence, control)

    job, claimed, hint = plan.job, kinds.claimed(plan), None
    with only_advice(job.id):
        hint = undeclared.find(evidence, claimed)
    unclaimed = kinds.Unclaimed(job, plan, has_hint=hint is not None).kind_of
    by_kind, counted = _count(
        place,
        (*place.levels, place.name),
        evidence.entries,
        (lambda name: claimed.get(name) or unclaimed(name)) if claimed else unclaimed,
        control,
    )
    holder = Holder.of_job(place, job, 0 if job.since else _last_write(evidence.entries))
    uploading: Sequence[Share] = ()
    if evidence.incoming:
        last_write = max(map(seconds, evidence.incoming))
        if plan.takes_transfer or kinds.is_dead_transfer(job, last_write, evidence.now):
            by_kind[Kind.DEAD_TRANSFER] = Amount.of(evidence.incoming)
        else:
            uploading = holder.shares(_by_kind(evidence.incoming, unclaimed))
    # HTCondor makes three directories for a job: its own, its .tmp, and the one that holds both.
    _add_directories(by_kind, 3 if covers_transfers else 2, Kind.OTHER)
    shares = tuple(holder.shares(by_kind, _reclaimable(plan)))
    return Sizes(holder, shares, uploading, counted, hint, covers_transfers)


def without_listing(
    place: Place,
    job: Job | None,
    control: Control,
    known: dict[str, str] | None = None,
    without_job: str = Kind.ORPHAN,
) -> Sizes:
    """For a directory that no rule has seen, for example because it is past janitor's limits."""
    known = known or {}
    unclaimed = kinds.Unclaimed(job).kind_of if job else counting.always(without_job)
    count = Count()
    directory = (*place.levels, place.name)
    count.add_tree(place.root, directory, lambda name: known.get(name) or unclaimed(name), control)
    return Sizes(Holder.of_job(place, job, int(count.newest), without_job), counted=count)


def _of_orphan(place: Place, plan: Plan, evidence: Evidence, control: Control) -> Sizes:
    entries = evidence.orphan_files.get(Origin.LEVEL, ())
    by_kind, counted = _count(place, place.levels, entries, counting.always(plan.state), control)
    holder = Holder.of_job(place, None, _last_write(entries), plan.state)
    if entries:
        _add_directories(by_kind, 1, plan.state)
    shares = holder.shares(by_kind, _reclaimable(plan))
    return Sizes(holder, shares, counted=counted, covers_transfers=True)


def _add_directories(by_kind: ByKind, count: int, default_kind: str) -> None:
    """They have no kind of their own. Adding them to one that the job has saves memory."""
    counting.add(by_kind, next(iter(by_kind), default_kind), Amount(directories=count))


def _count(
    place: Place,
    parent: tuple[str, ...],
    entries: Sequence[Entry],
    kind_of: KindOf,
    control: Control,
) -> tuple[ByKind, Count | None]:
    """A listing does not say which files are hard links, so anything with a link is read again."""
    irregular = [entry for entry in entries if entry.form is Form.IRREGULAR]
    regular = [entry for entry in entries if entry.form is not Form.IRREGULAR]
    if not irregular:
        return _by_kind(regular, kind_of), None
    count = Count()
    for entry in irregular:
        kind = counting.always(kind_of(entry.name))
        count.add_tree(place.root, (*parent, entry.name), kind, control)
    return _by_kind(regular, kind_of), count


def _by_kind(entries: Iterable[Entry], kind_of: KindOf) -> ByKind:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(kind_of(entry.name), []).append(entry)
    return {kind: Amount.of(group) for kind, group in groups.items()}


def _last_write(entries: Iterable[Entry]) -> int:
    return max([entry.mtime for entry in entries if entry.files], default=0) // SECOND


def _reclaimable(plan: Plan) -> dict[str, int]:
    """The bytes that go, by kind. The files of a cluster are counted apart from its jobs."""
    sizes: dict[str, int] = {}
    for claim in plan.assessment.going:
        if claim.origin is not Origin.CLUSTER:
            sizes[claim.kind] = sizes.get(claim.kind, 0) + claim.size
    return sizes
