"""The generations of one pattern, and the doubts about their order where ctimes cannot tell it."""

from itertools import pairwise

from msgspec import Struct

from janitor.checkpoints.evidence import SLACK, Evidence, seconds, transfer_start
from janitor.checkpoints.uploads import HTCONDORS_OWN
from janitor.errors import LeaveAloneError
from janitor.model import Entry, Job
from janitor.pattern import NUMBER, Pattern
from janitor.reasons import Cause


class Step(Struct, eq=False):
    """All the names that have one number."""

    number: int
    key: str  # the pattern, with the number in it
    members: list[Entry]
    last: Entry  # the member that arrived last
    size: int

    @property
    def name(self) -> str:
        return self.last.name if len(self.members) == 1 else self.key

    @property
    def arrival(self) -> float:
        return seconds(self.last)


def matching(text: str, evidence: Evidence) -> dict[Entry, set[int]]:
    """The names that the pattern fits, each with every number that it can stand for."""
    pattern = Pattern(text)
    return {
        entry: numbers
        for entry in sorted(evidence.entries, key=lambda entry: entry.name)
        if not entry.name.startswith(HTCONDORS_OWN) and (numbers := pattern.numbers(entry.name))
    }


def group(text: str, matched: dict[Entry, set[int]]) -> list[Step]:
    """Highest number first."""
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


def require_one_count(steps: list[Step], job: Job) -> None:
    """By arrivals alone, with an allowance for how long one transfer can take."""
    by_time = sorted(steps, key=lambda step: (step.arrival, step.number))
    _require_order(by_time)
    _require_no_recount(by_time, max(steps, key=lambda step: step.number), job)


def _require_order(by_time: list[Step]) -> None:
    """A lower number in a later transfer means that the job began counting again."""
    top, top_of_earlier_transfers = by_time[0], None
    for earlier, step in pairwise(by_time):
        if earlier.arrival < transfer_start(step.arrival, step.size):
            top_of_earlier_transfers = top
        if top_of_earlier_transfers and step.number < top_of_earlier_transfers.number:
            detail = f"{step.name} came in a later transfer than {top_of_earlier_transfers.name}"
            raise LeaveAloneError(Cause.OUT_OF_ORDER, detail)
        if step.number > top.number:
            top = step


def _require_no_recount(by_time: list[Step], highest: Step, job: Job) -> None:
    """Frequent or large checkpoints look like one endless transfer, hiding a new count."""
    since, last = by_time[by_time.index(highest) + 1 :], by_time[-1]
    much_later = last.arrival > highest.arrival + SLACK
    # The ad gives only the latest start, in whole seconds. There may have been others before it.
    if highest.arrival < job.started and (much_later or job.started <= last.arrival - 1):
        detail = f"{last.name} may have come in a later run than {highest.name}"
        raise LeaveAloneError(Cause.OUT_OF_ORDER, detail)
    rising = any(earlier.number < later.number for earlier, later in pairwise(since))
    if rising and much_later:
        detail = f"numbers have been rising again since {highest.name} came"
        raise LeaveAloneError(Cause.OUT_OF_ORDER, detail)
