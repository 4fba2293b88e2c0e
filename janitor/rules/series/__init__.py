"""The rule `series`, which removes the older ones of a job's numbered checkpoints.

The owner or the admin declares a pattern such as "step-{n}.pt". The `keep` highest numbers stay.
The others go, unless the job's uploads or a pointer file show that the job still wants them.

`habits` defines the words "step", "count" and "cherished". A step is "torn" if it is under half the
size of the step before it, which suggests that the job did not finish writing it.
"""

import json
from itertools import pairwise

from msgspec.structs import replace

from janitor.core import (
    NO_CHECKPOINTS,
    VM_UNIVERSE,
    Assessment,
    Claim,
    Entry,
    Fact,
    Form,
    Series,
    Verdict,
)
from janitor.core.errors import LeaveAloneError
from janitor.core.pattern import DIGITS
from janitor.core.reasons import Cause, Reason
from janitor.rules.checkpoints import facts
from janitor.rules.evidence import HTCONDORS_OWN, Evidence, Why, seconds
from janitor.rules.rule import Rule
from janitor.rules.series import habits, steps
from janitor.rules.series.pointers import Pointers
from janitor.rules.series.steps import Step

NAME = "series"


def assess_all(evidence: Evidence) -> list[Assessment]:
    """Returns one assessment for each pattern of a series that matches any of the job's files.

    Several series can apply to a job, and only the first series that matches a file is used. One
    more assessment, with no files, reports later patterns that would have matched, and remarks for
    the owner.
    """
    job = evidence.job
    if not job.instructions.series or job.universe == VM_UNIVERSE:
        return []
    if job.asks_for_sweeps and job.instructions.file_list and not job.instructions.declares_series:
        return []  # The job's own list says what it needs, so the site's series does not apply.
    found: list[Assessment] = []
    hidden: list[str] = []
    for series in job.instructions.series:
        if found:
            hidden += [text for text in series.patterns if steps.matching(text, evidence)]
        else:
            each = (assess_series(series, p, evidence) for p in series.patterns)
            found = [assessment for assessment in each if assessment]
    used = {assessment.pattern for assessment in found}
    hidden = [text for text in hidden if text not in used]
    if (remarks := _remarks(used, evidence)) or hidden:
        found.append(replace(NO_CHECKPOINTS, remarks=remarks, hidden=tuple(hidden)))
    return found


def _remarks(used: set[str], evidence: Evidence) -> tuple[str, ...]:
    """Tells the owner which of the patterns in the job's own ad match no file."""
    job = evidence.job
    unused = [text for text in job.instructions.series[0].patterns if text not in used]
    if not (job.instructions.declares_series and unused):
        return ()
    inputs_and_logs = {*job.names.inputs, *job.names.logs}
    if all(
        e.name.startswith(HTCONDORS_OWN) or e.name.lower() in inputs_and_logs
        for e in evidence.entries
    ):
        return ()  # The job has sent no checkpoint yet.
    return tuple(
        f"the pattern {text} matches no file in the job's top directory" for text in unused
    )


def assess_series(series: Series, pattern: str, evidence: Evidence) -> Assessment | None:
    """Judges the files that match one of the series' patterns. Returns None if no file matches."""
    if not (matched := steps.matching(pattern, evidence)):
        return None
    all_steps = steps.group(pattern, matched)
    pointers = Pointers(evidence, series.pointers)
    memory, doubt = facts.still_valid(evidence), None
    try:
        _require_clear_numbers_and_times(pattern, matched, evidence)
        kept, learnt = _choose(all_steps, series, evidence)
        memory = facts.still_valid(evidence, {entry.name for entry in matched}) | learnt
        if series.pointers and len(kept) < len(all_steps):
            _keep_steps_named_by_pointers(all_steps, kept, pointers, evidence)
    except LeaveAloneError as error:
        kept, doubt = dict.fromkeys(all_steps, (Reason.LEFT_ALONE, error.skip.detail)), error.skip
    detail = f"older than the newest {series.keep} of {pattern}"
    if pointers.unmatched:
        detail += f"; no file matches the pointer {', '.join(pointers.unmatched)}"
    superseded = Reason.SUPERSEDED, detail
    claims = tuple(
        Claim(
            step.name,
            Verdict.KEEP if step in kept else Verdict.REMOVE,
            *kept.get(step, superseded),
            step.arrival,
            step.size,
            tuple(entry.name for entry in step.members),
        )
        for step in all_steps
    )
    return Assessment(NAME, claims, doubt=doubt, pattern=pattern, memory=memory)


def _require_clear_numbers_and_times(
    pattern: str, matched: dict[Entry, set[int]], evidence: Evidence
) -> None:
    """Raises LeaveAloneError if a file's number is ambiguous, or its time is in the future."""
    for entry, numbers in matched.items():
        if len(numbers) > 1:
            detail = f"the pattern {pattern} can match {entry.name} with more than one number"
            raise LeaveAloneError(Cause.BAD_SERIES, detail)
    newest = max(matched, key=seconds)
    if skip := evidence.from_the_future(newest.name, seconds(newest)):
        raise LeaveAloneError(skip.cause, skip.detail)


def _choose(
    all_steps: list[Step], series: Series, evidence: Evidence
) -> tuple[dict[Step, Why], set[Fact]]:
    """The steps that stay, each with its reason, and the facts to store for later sweeps."""
    seen = habits.Habits(all_steps, evidence)
    if not any(_is_checkpoint(step, evidence) for step in all_steps):
        raise LeaveAloneError(
            Cause.NO_COMPLETE, "every checkpoint is empty, an input file or a link"
        )
    present, *earlier_counts = seen.counts()
    # An eviction can interrupt the writing of the newest checkpoint so near its end that the size
    # looks normal. So at least two checkpoints stay.
    keep = max(series.keep, 2) if seen.may_end_with_eviction else series.keep
    cherished = seen.cherished(present)
    chosen = _choose_highest(present, cherished, keep, evidence)
    earlier = seen.from_earlier_counts()
    for count in earlier_counts:
        cherished |= seen.cherished(count)
        earlier.update(_choose_highest(count, cherished, keep, evidence))

    # If a step stays for several reasons, the rightmost reason in this expression is reported.
    kept = dict.fromkeys(earlier, habits.EARLIER_COUNT) | seen.still_has() | cherished | chosen
    for step in all_steps:
        is_one_of_keep = step in chosen and chosen[step][0] in (Reason.CURRENT, Reason.RECENT)
        if not is_one_of_keep and (pin := evidence.pin(step.members)):
            kept[step] = pin
    return kept, seen.memory(set(cherished), earlier)


def _choose_highest(
    count: list[Step], cherished: dict[Step, Why], keep: int, evidence: Evidence
) -> dict[Step, Why]:
    """Chooses the first `keep` good steps of a count, and returns each with its reason.

    An empty or torn step that is met on the way stays too, but is not one of the `keep`. A
    cherished step stays anyway, so it is passed over unless it is the first of the count.
    """
    kept: dict[Step, Why] = {}
    candidates = [step for step in count if step is count[0] or step not in cherished]
    torn = _torn([step for step in count if _is_checkpoint(step, evidence)])
    good_steps = 0
    for step in candidates:
        if good_steps == keep:
            break
        if not _is_checkpoint(step, evidence):
            kept[step] = Reason.INCOMPLETE, "it is empty, but may be the latest"
        elif step in torn:
            kept[step] = (
                Reason.INCOMPLETE,
                "it is less than half the size of the one before it, so it may be incomplete",
            )
        else:
            recent = Reason.RECENT, f"one of the {keep} with the highest numbers"
            kept[step] = recent if good_steps else (Reason.CURRENT, "it has the highest number")
            good_steps += 1
    if not evidence.job.run.starts:
        return kept
    # A job that has run may have written several torn checkpoints in a row. With sizes of 1000, 10,
    # 10 and 10, the last two look good beside their predecessors. So the first step in `count` that
    # is over twice the size of every chosen step stays as well.
    largest = max((step.size for step in kept), default=0)
    if much_larger := [
        s for s in count if _looks_torn(largest, s.size) and _is_checkpoint(s, evidence)
    ]:
        kept[much_larger[0]] = (
            Reason.CONTENDER,
            "every later checkpoint is less than half its size, so they may be incomplete",
        )
    return kept


def _looks_torn(size: int, size_before: int) -> bool:
    return 2 * size < size_before


def _torn(usable: list[Step]) -> set[Step]:
    by_number = sorted(usable, key=lambda step: step.number)
    return {step for before, step in pairwise(by_number) if _looks_torn(step.size, before.size)}


def _is_checkpoint(step: Step, evidence: Evidence) -> bool:
    """Whether the step can be one of the `keep` checkpoints that stay.

    A step cannot if it is empty or has a link or special file. Nor can it if the job's ad mentions
    one of its files, because that file may be an input.
    """
    return step.size > 0 and not any(
        entry.form is Form.IRREGULAR or evidence.job.mentions(entry.name) for entry in step.members
    )


def _spellings(step: Step) -> set[str]:
    """The strings by which a pointer file may name this step.

    A pointer may give the name of any of the step's files, with or without JSON escapes. If the
    step has several files, it may also give a name only up to the number. TensorFlow does that: it
    writes ckpt-5 for ckpt-5.index and ckpt-5.data.
    """
    names = {entry.name for entry in step.members}
    if len(names) > 1:
        names |= {
            name[: run.end()]
            for name in names
            for run in DIGITS.finditer(name)
            if run.start() and int(run[0]) == step.number
        }
    return names | {json.dumps(name)[1:-1] for name in names}


def _keep_steps_named_by_pointers(
    all_steps: list[Step], kept: dict[Step, Why], pointers: Pointers, evidence: Evidence
) -> None:
    """Adds to `kept` each step that a pointer file names.

    A pointer is read only if it stays itself. A step that a pointer keeps can contain more
    pointers, and those are then read too.
    """
    going = [step for step in all_steps if step not in kept]
    spellings = {step: _spellings(step) for step in going}
    going_files = {entry for step in going for entry in step.members}
    pending = sorted(set(evidence.entries) - going_files, key=lambda entry: entry.name)
    while pending and going:
        for path, text in pointers.within(pending.pop()):
            for step in going:
                if any(pointers.mentions(text, name) for name in spellings[step]):
                    kept[step] = Reason.REFERENCED, f"the pointer {path} names it"
                    pending += step.members
            going = [step for step in going if step not in kept]


RULE = Rule(
    name=NAME,
    summary="the older checkpoints of a numbered series that the owner or the admin has declared",
    judge=lambda evidence, _: assess_all(evidence),
    may_apply=lambda evidence: bool(evidence.job.instructions.series),
)
