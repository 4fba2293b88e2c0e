"""What a job's uploads show it to do with a series: what it has, deletes, keeps and recounts."""

from collections.abc import Iterable
from itertools import groupby, pairwise, takewhile

from janitor.checkpoints import facts, uploads
from janitor.checkpoints.evidence import Evidence, Why
from janitor.checkpoints.steps import Step, require_one_count
from janitor.checkpoints.uploads import MARGIN, Upload
from janitor.model import Fact
from janitor.reasons import Reason

_JUMP = 10  # times the stride below it: from a new count up to the old one

EARLIER_COUNT = Reason.EARLIER_COUNT, "among the highest from before the count began again"


class Habits:
    def __init__(self, steps: list[Step], evidence: Evidence) -> None:
        """Raises LeaveAloneError where the order of the newest generations is in doubt."""
        self._evidence, self._job = evidence, evidence.job
        self._steps, self._set_back = steps, facts.clock_set_back(evidence)
        self._upload_of = {
            e.name: upload for upload in uploads.of(evidence) for e in upload.entries
        }
        self._batches = self._by_upload(steps)
        self._newest = max(steps, key=lambda step: step.last.mtime)
        if self._upload(self._newest).may_be_several:
            require_one_count(self._batches[0], self._job)
        self._latest = self._latest_upload()
        self._deleted = self._shown_deleted()
        self._seen = self._remembered(facts.SEEN, steps)

    def _upload(self, step: Step) -> Upload:
        return self._upload_of[step.last.name]

    def _by_upload(self, steps: Iterable[Step]) -> list[list[Step]]:
        """Newest upload first, and in each the highest number first."""
        ordered = sorted(steps, key=lambda s: (self._upload(s).arrived, s.number), reverse=True)
        return [list(batch) for _, batch in groupby(ordered, key=self._upload)]

    def _remembered(self, what: str, among: list[Step]) -> set[Step]:
        memory = self._evidence.memory
        return {s for s in among if memory and any(Fact(what, e.name) in memory for e in s.members)}

    @property
    def _ad_is_behind(self) -> bool:
        """The schedd has yet to hear, or the clock was set back, or a copy lost the times."""
        job = self._job
        if job.reconnected and job.running and uploads.came_in_latest_run(self._newest.last, job):
            return False  # A shadow that reconnected dates no upload, so the disk alone must do.
        return uploads.is_dated(job) and self._newest.arrival >= job.upload_finished + MARGIN

    @property
    def ended_by_eviction(self) -> bool:
        """Whether the latest upload may be an eviction's, which can catch the job at any point."""
        job = self._job
        run_goes_on = job.running and uploads.came_in_latest_run(self._newest.last, job)
        return (
            job.uploads_at_eviction
            and job.started > 0
            and (bool(self._set_back) or not run_goes_on)
        )

    def _latest_upload(self) -> set[Step]:
        """All that may have come in it."""
        job, blurred = self._job, self._upload(self._newest).may_be_several
        latest = set() if blurred else set(self._batches[0])
        if uploads.is_dated(job) and (blurred or self._ad_is_behind):
            since = min(job.upload_started, self._newest.arrival) - MARGIN
            latest.update(step for step in self._steps if step.arrival >= since)
        return latest

    def _shown_deleted(self) -> set[Step]:
        """Only within one run: a restored file that the job leaves unchanged is not sent."""
        if self.ended_by_eviction or self._set_back:
            return set()
        return {
            step
            for step in self._steps
            if step not in self._latest
            and uploads.came_before(step.members, self._newest.last.mtime)
            and all(uploads.came_in_latest_run(entry, self._job) for entry in step.members)
        }

    def counts(self) -> list[list[Step]]:
        """The present count first. Each in the order in which it fills `keep` slots."""
        present = self._split(set(self._steps) - self.earlier_highest())[0]
        return [present, *self._split(set(self._steps).difference(present))]

    def _split(self, steps: set[Step]) -> list[list[Step]]:
        """A count began again where an upload's highest number is below an earlier one's."""
        counts: list[list[Step]] = []
        for batch in self._by_upload(steps):
            if not counts or batch[0].number > counts[-1][0].number:
                counts.append([])
            counts[-1] += batch
        return [self._in_slot_order(count) for count in counts]

    def _in_slot_order(self, count: list[Step]) -> list[Step]:
        newest = self._upload(count[0])
        return sorted(count, key=lambda s: (self._upload(s) is newest, s.number), reverse=True)

    def earlier_highest(self) -> set[Step]:
        """Remembered until the present count passes them, as one upload can hold both counts."""
        earlier = self._remembered(facts.EARLIER_COUNT, self._steps)
        new = [step.number for step in self._batches[0] if step not in self._seen]
        resent = [step for step in self._batches[0] if step in self._seen]
        if new and any(step.number > new[0] and step not in earlier for step in resent):
            earlier.update(resent)
        present = [step for batch in self._batches for step in batch if step not in earlier]
        ahead = present and any(step.number > present[0].number for step in earlier)
        return earlier if ahead else set()

    def cherished(self, count: list[Step]) -> dict[Step, Why]:
        """What the job kept while it deleted a higher number, and is not known to have deleted."""
        found: dict[Step, str] = {}
        shown, highest = self._remembered(facts.CHERISHED, count), -1
        for batch in reversed(self._by_upload(count)):
            shown.update(step for step in batch if step.number < highest)
            highest = max(highest, batch[0].number)
            if not uploads.is_dated(self._job):
                continue
            found |= dict.fromkeys(
                self._below_a_gap(batch), "the job skipped or deleted higher ones"
            )
            if self._upload(batch[0]).may_be_several:
                found |= dict.fromkeys(_stragglers(batch), "it came after a higher one")
        found |= dict.fromkeys(shown, "the job kept it while it deleted a higher one")
        return {s: (Reason.CHERISHED, why) for s, why in found.items() if s not in self._deleted}

    def _below_a_gap(self, batch: list[Step]) -> list[Step]:
        """What a job deletes between two uploads, or counts again, shows only in the numbers."""
        gaps = [above.number - below.number for above, below in pairwise(batch)]
        if len(gaps) > 2 and len(set(gaps[1:])) == 1:
            return []  # even, but for a last checkpoint that came early
        even = len(list(takewhile(lambda gap: gap == gaps[0], gaps)))
        for index, gap in enumerate(gaps):
            skips = index == even and gap % gaps[0] == 0
            jumps = index + 1 < len(gaps) and gap >= _JUMP * gaps[index + 1]
            # Below a name that was seen before, the gap may be one that a sweep made.
            if (skips or jumps) and batch[index] not in self._seen:
                return batch[index + 1 :]
        return []

    def _deletes(self) -> bool:
        # A job that deletes nothing leaves at most one upload for each of its runs.
        too_many = not self._job.uploads_at_eviction and 0 < self._job.starts < len(self._batches)
        return bool(self._deleted) or too_many or facts.DELETES in self._evidence.memory

    def _may_delete(self) -> Fact | None:
        """The latest upload lacks earlier names, and no date shows a restart between them."""
        fact = Fact(facts.MAY_DELETE, self._newest.last.name, int(self._newest.arrival))
        missing = [step for step in self._steps if step not in self._latest]
        if missing and uploads.came_in_latest_run(self._newest.last, self._job):
            since = self._job.started
            missing = [step for step in missing if step.arrival >= since]
        unsure = bool(missing and self._latest and self._job.started)
        return fact if unsure or fact in self._evidence.memory else None

    def still_has(self) -> dict[Step, Why]:
        """The latest upload, where all of it must stay."""
        if self._job.running:
            why = Reason.SENT_AGAIN, "the running job has it, and would only send it again"
        elif self._deletes() or self._may_delete():
            why = Reason.STILL_HAS, "the job deletes what it does not need, and still has this"
        elif self._ad_is_behind:
            why = Reason.STILL_HAS, "the ad and the disk disagree on which upload is the latest"
        else:
            return {}
        return dict.fromkeys(self._latest, why)

    def memory(self, cherished: set[Step], earlier: set[Step]) -> set[Fact]:
        kinds = {facts.CHERISHED: cherished, facts.EARLIER_COUNT: earlier}
        learnt = set()
        if self._deletes():
            learnt.add(facts.DELETES)
        else:
            learnt.update(filter(None, [self._may_delete()]))
            kinds[facts.SEEN] = set(self._steps if uploads.is_dated(self._job) else ())
        return learnt | {
            Fact(what, entry.name) for what in kinds for s in kinds[what] for entry in s.members
        }


def _stragglers(batch: list[Step]) -> list[Step]:
    """Those that arrived over a second after a higher number. The highest comes first."""
    found, earliest = [], batch[0].arrival
    for step in batch:
        if step.arrival > earliest + 1:
            found.append(step)
        earliest = min(earliest, step.arrival)
    return found
