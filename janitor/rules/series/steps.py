"""Grouping the files that match a series pattern into numbered checkpoints, called "steps".

This module also checks the order of steps whose ctimes do not show which upload brought them. It
looks for signs that the job restarted its numbering, as in 100, 200, 1, 2. After such a restart,
the highest number is not the newest checkpoint.
"""

from itertools import pairwise

from msgspec import Struct

from janitor.core import Entry, Job
from janitor.core.errors import LeaveAloneError
from janitor.core.pattern import NUMBER, Pattern
from janitor.core.reasons import Cause
from janitor.rules.evidence import HTCONDORS_OWN, SLACK, Evidence, seconds, transfer_start


class Step(Struct, eq=False):
    """One checkpoint of a series: all files with one number, such as s5.data and s5.index."""

    number: int
    key: str  # The pattern with the number filled in, such as "s5.*".
    members: list[Entry]
    last: Entry  # The member that arrived last.
    size: int

    @property
    def name(self) -> str:
        return self.last.name if len(self.members) == 1 else self.key

    @property
    def arrival(self) -> float:
        return seconds(self.last)


def matching(text: str, evidence: Evidence) -> dict[Entry, set[int]]:
    """The files that match the pattern `text`, each with every value that `{n}` can have in it."""
    pattern = Pattern(text)
    return {
        entry: numbers
        for entry in sorted(evidence.entries, key=lambda entry: entry.name)
        if not entry.name.startswith(HTCONDORS_OWN) and (numbers := pattern.numbers(entry.name))
    }


def group(text: str, matched: dict[Entry, set[int]]) -> list[Step]:
    """Groups the matched files into steps, and returns the highest number first."""
    groups: dict[int, list[Entry]] = {}
    for entry, numbers in matched.items():
        groups.setdefault(max(numbers), []).append(entry)
    return [
        Step(
            number,
            text.replace(NUMBER, str(number)),
            members,
            max(members, key=seconds),
            sum(entry.size for entry in members),
        )
        for number, members in sorted(groups.items(), reverse=True)
    ]


def require_no_renumbering(steps: list[Step], job: Job) -> None:
    """Raises LeaveAloneError if the job may have restarted its numbering among these steps.

    Only arrival times are used. The files of one transfer arrive in any order, so the checks allow
    for the time that one transfer can take.
    """
    by_time = sorted(steps, key=lambda step: (step.arrival, step.number))
    _require_order(by_time)
    _require_no_hidden_renumbering(by_time, max(steps, key=lambda step: step.number), job)


def _require_order(by_time: list[Step]) -> None:
    """Raises if a lower number came in a later transfer, which shows a restart of the numbering."""
    highest, highest_of_earlier_transfers = by_time[0], None
    for earlier, step in pairwise(by_time):
        if earlier.arrival < transfer_start(step.arrival, step.size):
            highest_of_earlier_transfers = highest
        if highest_of_earlier_transfers and step.number < highest_of_earlier_transfers.number:
            detail = (
                f"{step.name} arrived later than {highest_of_earlier_transfers.name}, which has a "
                "higher number"
            )
            raise LeaveAloneError(Cause.OUT_OF_ORDER, detail)
        if step.number > highest.number:
            highest = step


def _require_no_hidden_renumbering(by_time: list[Step], highest: Step, job: Job) -> None:
    """Raises if the steps that arrived after the highest one suggest a restart of the numbering.

    `_require_order` can miss such a restart, because frequent or large checkpoints leave no pause
    and so look like one endless transfer.
    """
    after_highest, last = by_time[by_time.index(highest) + 1 :], by_time[-1]
    much_later = last.arrival > highest.arrival + SLACK
    # The job may have restarted between `highest` and `last`. The ad gives only the latest start,
    # in whole seconds, so a long wait between the two files may hide an earlier start.
    if highest.arrival < job.run.started and (much_later or job.run.started <= last.arrival - 1):
        detail = (
            f"{last.name} may come from a later run than {highest.name}, which has a higher number"
        )
        raise LeaveAloneError(Cause.OUT_OF_ORDER, detail)
    rising = any(earlier.number < later.number for earlier, later in pairwise(after_highest))
    if rising and much_later:
        detail = f"the job has been counting up from a lower number since {highest.name} arrived"
        raise LeaveAloneError(Cause.OUT_OF_ORDER, detail)
