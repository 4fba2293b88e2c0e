"""The rule for a declared series of numbered checkpoints."""

import json
from itertools import pairwise

from msgspec import Struct

from janitor.checkpoints.evidence import SLACK, Evidence, Why, seconds, transfer_start
from janitor.checkpoints.pointers import Pointers
from janitor.errors import LeaveAloneError
from janitor.model import VM_UNIVERSE, Assessment, Entry, Form, Generation, Job, Series, Verdict
from janitor.pattern import DIGITS, NUMBER, Pattern
from janitor.reasons import Cause, Reason

KIND = "series"
HTCONDORS_OWN = "_condor_"


class _Step(Struct, eq=False):
    number: int
    name: str
    members: list[Entry]
    arrival: float
    size: int


def claims(evidence: Evidence) -> list[Assessment]:
    found = None if evidence.job.universe == VM_UNIVERSE else assess(evidence)
    return [found] if found else []


def assess(evidence: Evidence) -> Assessment | None:
    """By the first of the job's series that has any files."""
    for series in evidence.job.series:
        if assessment := assess_series(series, evidence):
            return assessment
    return None


def assess_series(series: Series, evidence: Evidence) -> Assessment | None:
    if not (steps := _group(series, evidence)):
        return None
    pointers = Pointers(evidence, series.pointers)
    try:
        kept, doubt = _choose(steps, series, pointers, evidence), None
    except LeaveAloneError as error:
        kept, doubt = dict.fromkeys(steps, (Reason.LEFT_ALONE, error.skip.detail)), error.skip
    detail = f"older than the {series.keep} highest of {series.pattern}"
    if pointers.unmatched:
        detail += f"; no file matches the pointer {', '.join(pointers.unmatched)}"
    superseded = Reason.SUPERSEDED, detail
    generations = tuple(
        Generation(
            step.name,
            Verdict.KEEP if step in kept else Verdict.REMOVE,
            *kept.get(step, superseded),
            step.arrival,
            step.size,
            tuple(entry.name for entry in step.members),
        )
        for step in steps
    )
    return Assessment(KIND, generations, doubt=doubt, pattern=series.pattern)


def _group(series: Series, evidence: Evidence) -> list[_Step]:
    """Highest number first."""
    pattern = Pattern(series.pattern)
    groups: dict[int, list[Entry]] = {}
    for entry in sorted(evidence.entries, key=lambda entry: entry.name):
        if entry.name.startswith(HTCONDORS_OWN) or not (numbers := pattern.numbers(entry.name)):
            continue
        if len(numbers) > 1:
            detail = f"{series.pattern} gives {entry.name} more than one number"
            raise LeaveAloneError(Cause.BAD_SERIES, detail)
        groups.setdefault(numbers.pop(), []).append(entry)
    return [
        _Step(
            number,
            members[0].name if len(members) == 1 else series.pattern.replace(NUMBER, str(number)),
            members,
            max(map(seconds, members)),
            sum(entry.size for entry in members),
        )
        for number, members in sorted(groups.items(), reverse=True)
    ]


def _choose(
    steps: list[_Step], series: Series, pointers: Pointers, evidence: Evidence
) -> dict[_Step, Why]:
    by_time = sorted(steps, key=lambda step: (step.arrival, step.number))
    if skip := evidence.from_the_future(by_time[-1].name, by_time[-1].arrival):
        raise LeaveAloneError(skip.cause, skip.detail)
    _require_order(by_time)
    _require_no_recount(by_time, steps[0], evidence.job)
    usable = [step for step in steps if _is_checkpoint(step, evidence)]
    if not (highest := usable[: series.keep]):
        raise LeaveAloneError(Cause.NO_COMPLETE, "each generation is empty, an input or a link")

    kept: dict[_Step, Why] = dict.fromkeys(
        highest, (Reason.RECENT, f"among the {series.keep} highest")
    )
    kept[highest[0]] = Reason.CURRENT, "the highest number"
    for step in steps:
        if step not in kept and (pin := evidence.pin(step.members)):
            kept[step] = pin
        elif step not in kept and step.number > highest[-1].number:
            kept[step] = Reason.INCOMPLETE, "it is empty, but may be the latest"
    _keep_resent(steps, kept)
    if series.pointers and len(kept) < len(steps):
        _keep_pointed(steps, kept, pointers, evidence)
    return kept


def _require_order(by_time: list[_Step]) -> None:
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


def _require_no_recount(by_time: list[_Step], highest: _Step, job: Job) -> None:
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


def _is_checkpoint(step: _Step, evidence: Evidence) -> bool:
    """Only these take a keep slot. What the ad names may be an input."""
    return step.size > 0 and not any(
        entry.form is Form.IRREGULAR or evidence.job.names(entry.name) for entry in step.members
    )


def _keep_resent(steps: list[_Step], kept: dict[_Step, Why]) -> None:
    """What arrived along with a name that came back is still in the sandbox too."""
    latest = transfer_start(max(step.arrival for step in steps), sum(step.size for step in steps))
    resent = [step.arrival for step, why in kept.items() if why[0] is Reason.SENT_AGAIN]
    if resent := [arrival for arrival in resent if arrival >= latest]:
        since = min(resent) - 1
        why = Reason.SENT_AGAIN, "the job keeps sending it; it stays until this run ends"
        kept |= {step: why for step in steps if step not in kept and step.arrival >= since}


def _spellings(step: _Step) -> set[str]:
    """How a pointer may name a generation: by a file, or as TensorFlow does, up to the number."""
    names = {entry.name for entry in step.members}
    if len(names) > 1:
        names |= {
            name[: run.end()]
            for name in names
            for run in DIGITS.finditer(name)
            if run.start() and int(run[0]) == step.number
        }
    return names | {json.dumps(name)[1:-1] for name in names}


def _keep_pointed(
    steps: list[_Step], kept: dict[_Step, Why], pointers: Pointers, evidence: Evidence
) -> None:
    """Only pointers that stay count, and that includes those in what a pointer keeps."""
    going = [step for step in steps if step not in kept]
    spellings = {step: _spellings(step) for step in going}
    leaving = {entry for step in going for entry in step.members}
    pending = sorted(set(evidence.entries) - leaving, key=lambda entry: entry.name)
    while pending and going:
        for path, text in pointers.within(pending.pop()):
            for step in going:
                if any(pointers.mentions(text, name) for name in spellings[step]):
                    kept[step] = Reason.REFERENCED, f"the pointer {path} names it"
                    pending += step.members
            going = [step for step in going if step not in kept]
