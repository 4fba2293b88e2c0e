"""What a job's uploads show about how the job treats its numbered checkpoints.

A series lets janitor remove the lower numbers. This module finds the checkpoints that must stay all
the same, because the job still wants them. It uses these words:

- A "step" is one checkpoint, with all the files that have its number.
- A "count" is a stretch of steps in which the numbering did not restart. A job that wrote 100, 200,
  1 and 2 has the earlier count 100, 200 and the present count 1, 2.
- A step is "cherished" if the job kept it on purpose. A job that deleted step-7 and still sends
  step-5 cherishes step-5, perhaps as its best model.
"""

from collections.abc import Iterable
from itertools import dropwhile, groupby, pairwise, takewhile

from janitor.core import Fact
from janitor.core.reasons import Reason
from janitor.rules.checkpoints import facts, uploads
from janitor.rules.checkpoints.uploads import MARGIN, Upload
from janitor.rules.evidence import Evidence, Why
from janitor.rules.series.steps import Step, require_no_renumbering

# A gap between two numbers that is this many times the next lower gap may separate two counts. In
# 1, 2, 100, 200, the gap of 98 lies between the present count and an earlier one.
_GAP_RATIO_BETWEEN_COUNTS = 10

EARLIER_COUNT = (
    Reason.EARLIER_COUNT,
    "the job began to count again, and this may be among the newest from before or after that",
)


class Habits:
    def __init__(self, steps: list[Step], evidence: Evidence) -> None:
        """Raises LeaveAloneError if the times do not show which steps are the newest."""
        self._evidence, self._job = evidence, evidence.job
        self._steps, self._clock_set_back = steps, facts.clock_set_back(evidence)
        self._upload_of = {
            e.name: upload for upload in uploads.of(evidence) for e in upload.entries
        }
        self._by_upload = self._group_by_upload(steps)
        self._newest = max(steps, key=lambda step: step.last.mtime)
        if self._upload(self._newest).may_be_several:
            require_no_renumbering(self._by_upload[0], self._job)
        self._latest = self._latest_upload()
        self._deleted = self._deleted_in_latest_run()
        self._seen_before = self._remembered(facts.SEEN, steps)

    def _upload(self, step: Step) -> Upload:
        return self._upload_of[step.last.name]

    def _group_by_upload(self, steps: Iterable[Step]) -> list[list[Step]]:
        """Groups the steps by upload, newest first. Each group begins with its highest number."""
        ordered = sorted(steps, key=lambda s: (self._upload(s).arrived, s.number), reverse=True)
        return [list(upload_steps) for _, upload_steps in groupby(ordered, key=self._upload)]

    def _remembered(self, what: str, among: list[Step]) -> set[Step]:
        """The steps in `among` for which an earlier sweep stored a fact of the type `what`."""
        memory = self._evidence.memory
        return {s for s in among if memory and any(Fact(what, e.name) in memory for e in s.members)}

    @property
    def _disk_is_newer_than_ad(self) -> bool:
        """Whether the newest step arrived after the end of the latest upload that the ad records.

        This happens if the schedd has not heard of the upload yet, if the clock was set back, or if
        the spool was copied without its times.
        """
        job = self._job
        if (
            job.run.reconnected
            and job.running
            and uploads.came_in_latest_run(self._newest.last, job)
        ):
            # A shadow that has reconnected records no more upload times in the ad. The ad is then
            # expected to be out of date, and only the times on the disk are used.
            return False
        return (
            uploads.ad_has_upload_times(job)
            and self._newest.arrival >= job.run.upload_finished + MARGIN
        )

    @property
    def may_end_with_eviction(self) -> bool:
        """Whether the latest upload may have been caused by an eviction.

        An eviction can interrupt the job at any point, even while it writes or deletes a
        checkpoint.
        """
        job = self._job
        run_goes_on = job.running and uploads.came_in_latest_run(self._newest.last, job)
        return (
            job.checkpointing.uploads_at_eviction
            and job.run.started > 0
            and (bool(self._clock_set_back) or not run_goes_on)
        )

    def _latest_upload(self) -> set[Step]:
        """The steps that may have come in the latest upload.

        The set is empty if neither the times on the disk nor the times in the ad show which they
        are.
        """
        job, may_be_merged = self._job, self._upload(self._newest).may_be_several
        latest = set() if may_be_merged else set(self._by_upload[0])
        if uploads.ad_has_upload_times(job) and (may_be_merged or self._disk_is_newer_than_ad):
            since = min(job.run.upload_started, self._newest.arrival) - MARGIN
            latest.update(step for step in self._steps if step.arrival >= since)
        return latest

    def _deleted_in_latest_run(self) -> set[Step]:
        """The steps that the job has deleted: it sent them in its latest run, and then stopped.

        A step from an earlier run shows nothing. The job gets that step back when it restarts, and
        does not send it again unless it changes.
        """
        if self.may_end_with_eviction or self._clock_set_back:
            return set()
        return {
            step
            for step in self._steps
            if step not in self._latest
            and uploads.came_before(step.members, self._newest.last.mtime)
            and all(uploads.came_in_latest_run(entry, self._job) for entry in step.members)
        }

    def counts(self) -> list[list[Step]]:
        """Divides the steps into counts, and returns the present count first.

        Within a count, the steps are in the order in which they are chosen for the `keep` that
        stay.
        """
        present = self._split_into_counts(set(self._steps) - self.from_earlier_counts())[0]
        return [present, *self._split_into_counts(set(self._steps).difference(present))]

    def _split_into_counts(self, steps: set[Step]) -> list[list[Step]]:
        """Splits the steps into counts, newest count first.

        The numbering has restarted where an upload's highest number is below that of an earlier
        upload.
        """
        counts: list[list[Step]] = []
        for upload_steps in self._group_by_upload(steps):
            if not counts or upload_steps[0].number > counts[-1][0].number:
                counts.append([])
            counts[-1] += upload_steps
        return [self._in_keep_order(count) for count in counts]

    def _in_keep_order(self, count: list[Step]) -> list[Step]:
        """Puts the steps of the count's newest upload first, and otherwise higher numbers first."""
        newest = self._upload(count[0])
        return sorted(count, key=lambda s: (self._upload(s) is newest, s.number), reverse=True)

    def from_earlier_counts(self) -> set[Step]:
        """The steps known to be from an earlier count, or none once the present count is higher.

        They are stored between sweeps, because one upload can contain both counts, and the times
        then no longer tell the counts apart.
        """
        earlier = self._remembered(facts.EARLIER_COUNT, self._steps)
        new = [step for step in self._by_upload[0] if step not in self._seen_before]
        resent = [step for step in self._by_upload[0] if step in self._seen_before]
        # If the job sends 100 and 200 again together with a new step 30, its numbering has
        # restarted. Any of the new steps can then be the newest, because an old step looks new too
        # if a sweep has removed it before. So they all stay.
        if new and any(step.number > new[0].number and step not in earlier for step in resent):
            earlier.update(resent)
            earlier.update(new[1:])
        present = [
            step for upload_steps in self._by_upload for step in upload_steps if step not in earlier
        ]
        not_yet_passed = present and any(step.number > present[0].number for step in earlier)
        return earlier if not_yet_passed else set()

    def cherished(self, count: list[Step]) -> dict[Step, Why]:
        """The steps of this count that the job seems to keep on purpose, each with the reason.

        A step that the job is known to have deleted since then is left out.
        """
        reasons: dict[Step, str] = {}
        outlived_a_higher, highest = self._remembered(facts.CHERISHED, count), -1
        for upload_steps in reversed(self._group_by_upload(count)):
            # The job sent these steps after it had stopped sending a higher number.
            outlived_a_higher.update(step for step in upload_steps if step.number < highest)
            highest = max(highest, upload_steps[0].number)
            if not uploads.ad_has_upload_times(self._job):
                continue
            reasons |= dict.fromkeys(
                self._below_a_gap(upload_steps),
                "the job skipped or deleted checkpoints with higher numbers",
            )
            reasons |= dict.fromkeys(
                self._new_below_a_seen(upload_steps),
                "the job wrote it after a checkpoint with a higher number",
            )
            if self._upload(upload_steps[0]).may_be_several:
                reasons |= dict.fromkeys(
                    _arrived_after_a_higher(upload_steps),
                    "it arrived after a checkpoint with a higher number",
                )
        reasons |= dict.fromkeys(
            outlived_a_higher, "the job kept it while it deleted a checkpoint with a higher number"
        )
        return {s: (Reason.CHERISHED, why) for s, why in reasons.items() if s not in self._deleted}

    def _below_a_gap(self, upload_steps: list[Step]) -> list[Step]:
        """The steps of one upload that lie below a suspicious gap in its numbers.

        If a job writes and deletes steps between two uploads, they never reach the spool. Only the
        numbers show it: an upload of 2, 9 and 10 suggests that the job kept step 2 on purpose. A
        restart of the numbering between two uploads leaves a gap too, as in 1, 2, 100, 200.
        """
        gaps = [above.number - below.number for above, below in pairwise(upload_steps)]
        if len(gaps) > 2 and len(set(gaps[1:])) == 1:
            return []  # The steps are evenly spaced, apart from the last, as in 10, 20, 30, 35.
        equal_gaps_at_top = len(list(takewhile(lambda gap: gap == gaps[0], gaps)))
        # If an earlier sweep saw the steps on both sides of a gap, it may have made the gap itself.
        is_new = [not self._seen_before.issuperset(pair) for pair in pairwise(upload_steps)]
        for index, gap in enumerate(gaps):
            skips_steps = index == equal_gaps_at_top and gap % gaps[0] == 0
            separates_counts = (
                index + 1 < len(gaps) and gap >= _GAP_RATIO_BETWEEN_COUNTS * gaps[index + 1]
            )
            if (skips_steps or separates_counts) and is_new[index]:
                return upload_steps[index + 1 :]
        # Where even spacing ends, a new count may have begun, as in 30, 60, 100, 200, 300.
        if 1 < equal_gaps_at_top < len(gaps) and is_new[equal_gaps_at_top]:
            return [upload_steps[equal_gaps_at_top + 1]]
        return []

    def _new_below_a_seen(self, upload_steps: list[Step]) -> list[Step]:
        """The highest step that may belong to a count which began since the last sweep.

        A sweep saw 100. If the job now sends 30, 100 and 200, then 30 may be the newest.
        """
        if upload_steps[0] in self._seen_before:
            return []  # `from_earlier_counts` handles this.
        below = dropwhile(lambda step: step not in self._seen_before, upload_steps)
        return [step for step in below if step not in self._seen_before][:1]

    def _deletes(self) -> bool:
        """Whether the job is known to delete checkpoints itself."""
        # A job that deletes nothing sends all of a run's checkpoints again in each upload. The
        # spool then shows at most one upload for each run, so more uploads than runs prove a
        # deletion.
        too_many = (
            not self._job.checkpointing.uploads_at_eviction
            and 0 < self._job.run.starts < len(self._by_upload)
        )
        return bool(self._deleted) or too_many or facts.DELETES in self._evidence.memory

    def _may_delete(self) -> Fact | None:
        """A fact that says that the job may delete checkpoints itself, or None if nothing says so.

        The sign is that the latest upload came without some earlier steps. A restart of the job in
        between would explain that, so the sign counts only if the times show no such restart.
        """
        fact = Fact(facts.MAY_DELETE, self._newest.last.name, int(self._newest.arrival))
        missing = [step for step in self._steps if step not in self._latest]
        if missing and uploads.came_in_latest_run(self._newest.last, self._job):
            since = self._job.run.started
            missing = [step for step in missing if step.arrival >= since]
        unsure = bool(missing and self._latest and self._job.run.started)
        return fact if unsure or fact in self._evidence.memory else None

    def still_has(self) -> dict[Step, Why]:
        """The steps of the latest upload if there is a reason to keep them all, or else none."""
        if self._job.running:
            why = Reason.SENT_AGAIN, "the running job has it, and would only send it again"
        elif self._deletes() or self._may_delete():
            why = (
                Reason.STILL_HAS,
                "the job deletes what it does not need, and it still has this one",
            )
        elif self._disk_is_newer_than_ad:
            why = (
                Reason.STILL_HAS,
                "the job's ad and the files' times disagree on which checkpoint is the latest",
            )
        else:
            return {}
        return dict.fromkeys(self._latest, why)

    def memory(self, cherished: set[Step], earlier: set[Step]) -> set[Fact]:
        """The facts to store for later sweeps.

        `cherished` has the checkpoints that the job keeps on purpose. `earlier` has those that
        stay because they were the newest before the job restarted its numbering.
        """
        steps_by_fact = {facts.CHERISHED: cherished, facts.EARLIER_COUNT: earlier}
        learnt = set()
        if self._deletes():
            learnt.add(facts.DELETES)
        else:
            learnt.update(filter(None, [self._may_delete()]))
            steps_by_fact[facts.SEEN] = set(
                self._steps if uploads.ad_has_upload_times(self._job) else ()
            )
        return learnt | {
            Fact(what, entry.name)
            for what in steps_by_fact
            for s in steps_by_fact[what]
            for entry in s.members
        }


def _arrived_after_a_higher(upload_steps: list[Step]) -> list[Step]:
    """The steps that arrived more than a second after a step with a higher number.

    The argument must be sorted with the highest number first.
    """
    found, earliest = [], upload_steps[0].arrival
    for step in upload_steps:
        if step.arrival > earliest + 1:
            found.append(step)
        earliest = min(earliest, step.arrival)
    return found
