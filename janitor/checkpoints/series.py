"""The rule for a declared series of numbered checkpoints.

A declaration says that older numbers may go. What the job does outranks it.
"""

import json
from itertools import pairwise

from msgspec.structs import replace
from typing_extensions import deprecated

from janitor.checkpoints import facts, habits, steps, uploads
from janitor.checkpoints.cut_short import looks_torn
from janitor.checkpoints.evidence import Evidence, Why, seconds
from janitor.checkpoints.pointers import Pointers
from janitor.checkpoints.steps import Step
from janitor.errors import LeaveAloneError
from janitor.model import (
    NO_CHECKPOINTS,
    VM_UNIVERSE,
    Assessment,
    Entry,
    Fact,
    Form,
    Generation,
    Series,
    Verdict,
)
from janitor.pattern import DIGITS
from janitor.reasons import Cause, Reason

KIND = "series"
HTCONDORS_OWN = uploads.HTCONDORS_OWN


def assess_all(evidence: Evidence) -> list[Assessment]:
    """One for each pattern of the first of the job's declarations that has any files."""
    job = evidence.job
    if not job.series or job.universe == VM_UNIVERSE:
        return []
    found: list[Assessment] = []
    hidden: list[str] = []
    for series in job.series:
        if found:
            hidden += [text for text in series.patterns if steps.matching(text, evidence)]
        else:
            each = (assess_series(replace(series, pattern=p), evidence) for p in series.patterns)
            found = [assessment for assessment in each if assessment]
    used = {assessment.pattern for assessment in found}
    hidden = [text for text in hidden if text not in used]
    if (remarks := _remarks(used, evidence)) or hidden:
        found.append(replace(NO_CHECKPOINTS, remarks=remarks, hidden=tuple(hidden)))
    return found


def _remarks(used: set[str], evidence: Evidence) -> tuple[str, ...]:
    job = evidence.job
    unused = [text for text in job.series[0].patterns if text not in used]
    if not (job.declares_series and unused):
        return ()
    given = {*job.inputs, *job.logs}
    if all(e.name.startswith(HTCONDORS_OWN) or e.name.lower() in given for e in evidence.entries):
        return ()  # It has sent no checkpoint yet.
    return tuple(f"the pattern {text} matches none of its top-level files" for text in unused)


@deprecated("Kept only for release 1.0.0. Use assess_all.", category=None)
def assess(evidence: Evidence) -> Assessment | None:
    """By the first of the job's patterns that has any files."""
    return next((found for found in assess_all(evidence) if found.generations), None)


def assess_series(series: Series, evidence: Evidence) -> Assessment | None:
    """By the declaration's first pattern."""
    if not (matched := steps.matching(series.pattern, evidence)):
        return None
    every = steps.group(series.pattern, matched)
    pointers = Pointers(evidence, series.pointers)
    memory, doubt = facts.still_valid(evidence), None
    try:
        _require_legible(series.pattern, matched, evidence)
        kept, learnt = _choose(every, series, evidence)
        memory = facts.still_valid(evidence, {entry.name for entry in matched}) | learnt
        if series.pointers and len(kept) < len(every):
            _keep_pointed(every, kept, pointers, evidence)
    except LeaveAloneError as error:
        kept, doubt = dict.fromkeys(every, (Reason.LEFT_ALONE, error.skip.detail)), error.skip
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
        for step in every
    )
    return Assessment(KIND, generations, doubt=doubt, pattern=series.pattern, memory=memory)


def _require_legible(pattern: str, matched: dict[Entry, set[int]], evidence: Evidence) -> None:
    for entry, numbers in matched.items():
        if len(numbers) > 1:
            detail = f"{pattern} gives {entry.name} more than one number"
            raise LeaveAloneError(Cause.BAD_SERIES, detail)
    newest = max(matched, key=seconds)
    if skip := evidence.from_the_future(newest.name, seconds(newest)):
        raise LeaveAloneError(skip.cause, skip.detail)


def _choose(
    every: list[Step], series: Series, evidence: Evidence
) -> tuple[dict[Step, Why], set[Fact]]:
    """Why each generation that stays does so, and what to remember."""
    seen = habits.Habits(every, evidence)
    if not any(_is_checkpoint(step, evidence) for step in every):
        raise LeaveAloneError(Cause.NO_COMPLETE, "each generation is empty, an input or a link")
    present, *earlier_counts = seen.counts()
    # An eviction can cut the newest short by too little to show.
    keep = max(series.keep, 2) if seen.ended_by_eviction else series.keep
    cherished = seen.cherished(present)
    slots = _fill_slots(present, cherished, keep, evidence)
    earlier = seen.earlier_highest()
    for count in earlier_counts:
        cherished |= seen.cherished(count)
        earlier.update(_fill_slots(count, cherished, keep, evidence))

    # Where several reasons hold, the later one is given.
    kept = dict.fromkeys(earlier, habits.EARLIER_COUNT) | seen.still_has() | cherished | slots
    for step in every:
        fills_a_slot = step in slots and slots[step][0] in (Reason.CURRENT, Reason.RECENT)
        if not fills_a_slot and (pin := evidence.pin(step.members)):
            kept[step] = pin
    return kept, seen.memory(set(cherished), earlier)


def _fill_slots(
    count: list[Step], cherished: dict[Step, Why], keep: int, evidence: Evidence
) -> dict[Step, Why]:
    """The first `keep` sound generations of a count, and the unsound ones among them."""
    kept: dict[Step, Why] = {}
    candidates = [step for step in count if step is count[0] or step not in cherished]
    torn = _torn([step for step in count if _is_checkpoint(step, evidence)])
    filled = 0
    for step in candidates:
        if filled == keep:
            break
        if not _is_checkpoint(step, evidence):
            kept[step] = Reason.INCOMPLETE, "it is empty, but may be the latest"
        elif step in torn:
            kept[step] = Reason.INCOMPLETE, "it is under half the size of the one before it"
        else:
            recent = Reason.RECENT, f"among the {keep} highest"
            kept[step] = recent if filled else (Reason.CURRENT, "the highest number")
            filled += 1
    if not evidence.job.starts:
        return kept
    # A job that has run may have torn several in a row, each as small as the last.
    largest = max((step.size for step in kept), default=0)
    if whole := [s for s in count if looks_torn(largest, s.size) and _is_checkpoint(s, evidence)]:
        kept[whole[0]] = Reason.CONTENDER, "all that came after it are under half its size"
    return kept


def _torn(usable: list[Step]) -> set[Step]:
    by_number = sorted(usable, key=lambda step: step.number)
    return {step for before, step in pairwise(by_number) if looks_torn(step.size, before.size)}


def _is_checkpoint(step: Step, evidence: Evidence) -> bool:
    """Only these take a keep slot. What the ad names may be an input."""
    return step.size > 0 and not any(
        entry.form is Form.IRREGULAR or evidence.job.mentions(entry.name) for entry in step.members
    )


def _spellings(step: Step) -> set[str]:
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
    every: list[Step], kept: dict[Step, Why], pointers: Pointers, evidence: Evidence
) -> None:
    """Only pointers that stay count, and that includes those in what a pointer keeps."""
    going = [step for step in every if step not in kept]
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
