"""The guard's check of what `deleted-by-job` takes because the job's file list lacks it."""

import re

from janitor.core import Entry, Form
from janitor.core.text import as_file_name, decode
from janitor.rules.evidence import HTCONDORS_OWN
from janitor.rules.guard.removal import Removal, require


def check(removal: Removal) -> None:
    job = removal.evidence.job
    found = [
        e for e in removal.staying if e.name == job.instructions.file_list and e.form is Form.FILE
    ]
    require(
        found and job.instructions.drop_deleted is not False, "the job has no file list that stays"
    )
    (the_list,) = found
    sent = (job.checkpointing.checkpoint_list or job.checkpointing.output_list).split(",")
    is_sent_by_name = any(item.strip() in (the_list.name, f"./{the_list.name}") for item in sent)
    require(
        is_sent_by_name or not job.checkpointing.lists_files,
        "the list may come from a subdirectory",
    )

    text = as_file_name(decode(removal.evidence.read_whole(the_list)))
    require(re.search(r"(?<=\n)\.[/\\]?[^\S\n]*\n\s*\Z", text), "the list is not complete")
    require(".." not in text.split("\n"), "ls wrote the list")
    slashed = text.replace("\n", "/")
    parts = [*slashed.split("/"), *slashed.replace("\\", "/").split("/")]
    words = {part.strip().lower() for part in parts}
    require(
        the_list.name.lower() in words or not _is_plain(the_list.name),
        "the list does not name itself",
    )

    for entry in removal.going:
        require(0 < entry.ctime < the_list.mtime, f"{entry.name} may have come with the list")
        is_listed = entry.name.strip().lower() in words or re.search("[\n\r]", entry.name)
        require(not is_listed, f"the job may still have {entry.name}")
    for entry in removal.staying:
        was_written_later = the_list.ctime < entry.ctime <= entry.mtime
        by_hand = was_written_later or entry.name in removal.evidence.restored
        if entry.ctime >= the_list.mtime and not (by_hand or _is_htcondors(entry, removal)):
            require(entry.mtime <= the_list.ctime, f"{entry.name} came after the list")
            is_known = entry.name.strip().lower() in words or not _is_plain(entry.name)
            require(is_known, f"the list is older than {entry.name}")


def _is_htcondors(entry: Entry, removal: Removal) -> bool:
    return entry.name.startswith(HTCONDORS_OWN) or removal.evidence.job.mentions(entry.name)


def _is_plain(name: str) -> bool:
    """Whether every way of writing a list spells this name alike."""
    return name.isascii() and name.isprintable()
