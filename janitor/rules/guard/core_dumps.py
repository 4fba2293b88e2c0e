"""What the rule `core-dumps` may take."""

import re

from janitor.core import Entry, Form, Origin
from janitor.rules.guard.removal import Removal, require

_CORE_NAME = re.compile(r"core(\..*)?|.*\.core", re.DOTALL)
# The first 18 bytes of an ELF file whose type is "core dump", in either byte order.
_CORE_HEADER = re.compile(rb"\x7fELF.(\x01.{10}\x04\x00|\x02.{10}\x00\x04)", re.DOTALL)


def check(removal: Removal) -> None:
    evidence, settings = removal.evidence, removal.settings
    job = evidence.job

    def is_core(entry: Entry) -> bool:
        named = entry.form is Form.FILE and _CORE_NAME.fullmatch(entry.name)
        return bool(named and _CORE_HEADER.match(evidence.contents.read(entry.name, 18)))

    require(removal.origin is Origin.DIRECTORY, "it looks for core dumps in the wrong place")
    require(
        job.runs_locally or not (job.running and job.in_spool), "the job was submitted with -spool"
    )
    for entry in removal.going:
        require(is_core(entry), f"{entry.name} is not a core dump")
    removal.require_older_than(settings.age, removal.going)
    newest_going = max(entry.mtime for entry in removal.going)
    newer = [entry for entry in evidence.entries if entry.mtime >= newest_going]
    staying = set(newer).difference(removal.going)
    require(sum(map(is_core, staying)) >= settings.keep, "the newest core dumps would not stay")
