"""Reading the list in which a job says which files it has, and deciding whether to trust it.

With +JanitorFileList = "files.txt", a job runs `find . -depth > files.txt` before each checkpoint.
A name in the spool is dead if it came before the list, and is no part of any path in the list.
That needs none of the ad's times, so it also works across evictions and reconnects. `renames` finds
the names that only look dead.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from janitor.core import MAX_FILE_READ, Entry, Form, Job
from janitor.core.text import as_file_name, decode, shell_word
from janitor.core.units import SECOND, human_size
from janitor.rules.checkpoints import facts, uploads
from janitor.rules.deleted_by_job import dead, renames
from janitor.rules.evidence import HTCONDORS_OWN, Evidence, seconds

_TOP = (".", "./", ".\\")  # The spellings of the job's top directory.


class FileList(Struct, frozen=True):
    name: str
    arrived: float | None = None  # None if the spool has no such file.
    paths: int = 0
    # Why the list cannot be trusted, or "" if it can. This completes "The list ...".
    problem: str = ""
    owner_must_act: bool = False  # If false, the problem passes by itself.
    upload: Sequence[Entry] = ()  # The list, and the other files that came with it.
    listed: Sequence[Entry] = ()  # The files in the spool that the list names.
    unlisted: Sequence[Entry] = ()  # The files that came before the list, and that it lacks.
    renamed: frozenset[Entry] = frozenset()  # The job may have these unlisted files all the same.


class _UntrustedError(Exception):
    def __init__(self, problem: str, owner_must_act: bool = True) -> None:
        super().__init__(problem)
        self.owner_must_act = owner_must_act


def read(evidence: Evidence) -> FileList:
    name = evidence.job.instructions.file_list
    entry = next((each for each in evidence.entries if each.name == name), None)
    try:
        _require_sent_from_the_top(evidence.job)
        if entry is None:
            raise _why_missing(evidence)
        return _trusted(entry, evidence)
    except _UntrustedError as error:
        arrived = seconds(entry) if entry else None
        return FileList(name, arrived, problem=str(error), owner_must_act=error.owner_must_act)


def _trusted(entry: Entry, evidence: Evidence) -> FileList:
    text = _text_of(entry, evidence)
    paths = [line.rstrip() for line in text.split("\n") if line.strip()]
    _require_whole_tree(entry.name, text, paths)
    # A backslash can separate the parts of a path, and can also be a character in a name.
    parts = {_key(part) for path in paths for part in (*path.split("/"), *re.split(r"[/\\]", path))}
    others = [each for each in evidence.entries if each is not entry]
    earlier = [each for each in others if uploads.came_before([each], entry.mtime)]
    shapes = Counter(dead.without_numbered_words(each.name) for each in others)
    with_it = [
        each
        for each in sorted(set(others).difference(earlier), key=_by_arrival, reverse=True)
        if not _was_added_later(each, entry, evidence, shapes)
    ]
    is_utf8 = not re.search("[\udc80-\udcff\ufffd]", text)

    def may_be_listed(each: Entry) -> bool:
        can_be_spelt = not re.search("[\n\r]", each.name) and (is_utf8 or each.name.isascii())
        return _key(each.name) in parts or not can_be_spelt

    for each in with_it:
        is_accounted_for = may_be_listed(each) or _is_htcondors(each, evidence.job)
        _require_not_newer_than_list(each, entry, is_accounted_for, evidence.job)
    if facts.clock_set_back(evidence):
        raise _UntrustedError("cannot be dated, because the clock was set back", False)
    # A clock that was set back can hide a later upload, and then only the ad shows that one.
    if (
        0
        < evidence.job.run.upload_finished
        < seconds(entry) - uploads.MARGIN
        < evidence.job.run.started
    ):
        raise _UntrustedError("cannot be dated until the next checkpoint", False)
    if _was_copied_in(entry, evidence):
        raise _UntrustedError(
            "may have been copied into the spool by hand, so janitor cannot tell which "
            "checkpoint it belongs to",
            False,
        )
    listed = [each for each in others if may_be_listed(each)]
    unlisted = [each for each in earlier if not may_be_listed(each)]
    may_be_renamed = renames.among(
        [_key(each.name) for each in unlisted],
        {_key(each.name) for each in listed},
        (_key(path).replace("\\", "/") for path in paths),
    )
    return FileList(
        entry.name,
        seconds(entry),
        len(paths),
        upload=[entry, *with_it],
        listed=listed,
        unlisted=unlisted,
        renamed=frozenset(each for each in unlisted if _key(each.name) in may_be_renamed),
    )


def _was_added_later(
    each: Entry, the_list: Entry, evidence: Evidence, shapes: Counter[str]
) -> bool:
    """Whether a person put the file there. It then does not show that the list is out of date.

    On a coarse clock, an uploaded file can have equal times too. So the ad must show no upload
    after the list, and no other file may have a name like it.
    """
    may_be_uploaded = (
        seconds(the_list) + uploads.MARGIN < evidence.job.run.upload_started
        or shapes[dead.without_numbered_words(each.name)] > 1
    )
    was_written = (
        each.ctime <= each.mtime
        and uploads.came_before([the_list], each.mtime)
        and not may_be_uploaded
    )
    return was_written or (each.name in evidence.restored and each.ctime > the_list.ctime + SECOND)


def _was_copied_in(the_list: Entry, evidence: Evidence) -> bool:
    """After a copy of the spool without its times, a stale list could look like the newest file.

    HTCondor renames an uploaded file into place, which makes its ctime later than its mtime. On a
    coarse clock the two can be equal, so the ad must also say that no upload came at that time. If
    the ad is out of date, the sign is that no file at all was renamed into place.
    """
    job = evidence.job
    if job.run.reconnected or not job.run.upload_finished:
        return all(each.ctime <= each.mtime for each in evidence.entries)
    is_after_last_upload = seconds(the_list) > job.run.upload_finished + uploads.MARGIN
    return the_list.ctime <= the_list.mtime and is_after_last_upload


def _by_arrival(entry: Entry) -> tuple[int, str]:
    return entry.mtime, entry.name


def _key(name: str) -> str:
    """Names that some file system takes for the same are the same here, which only keeps more."""
    return unicodedata.normalize("NFC", name).strip().lower()


def _is_htcondors(entry: Entry, job: Job) -> bool:
    """HTCondor sends these whether or not the job has listed them, some under other names."""
    return entry.name.startswith(HTCONDORS_OWN) or job.mentions(entry.name)


def _require_sent_from_the_top(job: Job) -> None:
    """A list that is written inside a directory such as ckpt/ would leave out all the rest."""
    if "/" in job.instructions.file_list:
        raise _UntrustedError(
            "is in the wrong directory. Write it in the job's top directory, and give only its name"
        )
    sent = re.split(
        r"\s*,\s*", (job.checkpointing.checkpoint_list or job.checkpointing.output_list).strip()
    )
    if job.checkpointing.lists_files and job.instructions.file_list not in [
        item.removeprefix("./") for item in sent
    ]:
        line = (
            "transfer_checkpoint_files"
            if job.checkpointing.checkpoint_list
            else "transfer_output_files"
        )
        raise _UntrustedError(
            f"is not in {line}, so it may be made in the wrong directory. Write it in the job's "
            f"top directory, and add it to {line}"
        )


def _why_missing(evidence: Evidence) -> _UntrustedError:
    if all(_is_htcondors(each, evidence.job) for each in evidence.entries):
        return _UntrustedError("has not arrived yet", owner_must_act=False)
    return _UntrustedError(
        f"is missing from its checkpoints. {_how(evidence.job.instructions.file_list)}"
    )


def _how(name: str) -> str:
    command = f"find . -depth > {shell_word(name)}"
    return f"Have the job run `{command}` in its top directory before each checkpoint"


def _text_of(entry: Entry, evidence: Evidence) -> str:
    if entry.form is not Form.FILE:
        kind = "a directory" if entry.form is Form.DIRECTORY else "a link or a special file"
        raise _UntrustedError(f"is {kind}. {_how(entry.name)}")
    if entry.size > MAX_FILE_READ:
        raise _UntrustedError(
            f"is too large, since janitor reads at most {human_size(MAX_FILE_READ)}. Have find "
            "skip the inside of large input directories, with -not -path './NAME/*'"
        )
    return as_file_name(decode(evidence.read_whole(entry)))


def _require_whole_tree(name: str, text: str, paths: list[str]) -> None:
    """`find . -depth` prints the top directory last, so that line shows that the list is whole.

    The line must have its end, because a list that was cut off after the first character of a path
    would also end in a dot.
    """
    if not paths:
        problem = "is empty"
    elif paths[-1] in _TOP and text.endswith("\n") and ".." not in paths:
        if _key(name) in [_key(re.sub(r"^\.[/\\]", "", path)) for path in paths]:
            return
        problem = "does not name itself, so it was made in the wrong directory"
    else:
        problem = _why_not_whole(text, paths)
    raise _UntrustedError(f"{problem}. {_how(name)}")


def _why_not_whole(text: str, paths: list[str]) -> str:
    from_the_top = any(path.startswith(_TOP[1:]) for path in paths)
    if paths[0] in _TOP and from_the_top:
        return "was made by find without -depth"
    if paths[0].startswith(("/", "../", f"{paths[-1].rstrip('/')}/")) and paths[-1] not in _TOP:
        return "was made in the wrong directory"
    has_subdirectories = any(re.search(r"[/\\].", path) for path in paths)
    if text.endswith("\n") and (".:" in paths or not has_subdirectories):
        return "looks like the output of ls, which leaves out what is in subdirectories"
    return 'is cut off, or was made by another command, since it does not end with the line "."'


def _require_not_newer_than_list(each: Entry, the_list: Entry, is_listed: bool, job: Job) -> None:
    """`each` is a file that did not come before the list."""
    # A job's event log can be written in the spool at any time, and is no upload.
    if uploads.came_before([the_list], each.mtime) and each.name.lower() not in job.names.logs:
        problem = f"is out of date, because {each.name} arrived later without a new list"
    elif is_listed:
        return
    elif each.ctime > the_list.ctime + SECOND:
        # Somebody has moved it here since the list came, or has changed its owner.
        raise _UntrustedError(
            f"cannot be compared with {each.name} until the next checkpoint", False
        )
    else:
        problem = f"is out of date, because it does not list {each.name}, which arrived with it"
    if job.checkpointing.uploads_at_eviction:
        problem += " (which is normal after an eviction)"
    raise _UntrustedError(f"{problem}. {_how(the_list.name)}")
