"""The manual lists every key that janitor prints or stores, and shows real output."""

import re

from janitor.quarantine import record
from tests.support import spools
from tests.support.janitor import REPOSITORY
from tests.support.manual import code, section, shown_output
from tests.support.pool import OWNER


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_every_json_key_and_stored_key_is_documented(pool, janitor):
    job, _, _ = spools.vm_job(pool)
    for step in range(3):
        spools.write(pool.job_dir(job) / f"step{step}")
    janitor.configure('limits = {owner = "1GB", wait = "1d"}\nreserve.size = "1MB"', min_free="0%")
    commands = [
        "--commit",
        "usage",
        "usage --by job,kind",
        f"usage --owner {OWNER.pw_name}",
        "advise --free 1TB --notice 7d --held-for 0s",
        f"explain {job}",
        "check",
        "demo",
        f"quarantine list {job}",
        "quarantine purge --all",
        f"quarantine restore {job}",
        "reserve release",
        "audit",
        f"audit {job}",
    ]
    found = keys_in([janitor.json(*command.split()) for command in commands])
    # The names in a row's `keys` are those given to --by.
    assert found - {"kind"} - set(code(section("reference", "JSON"))) == set()
    assert keys_in(janitor.audit()) <= set(code(section("formats", "Audit log")))
    stored = [
        name
        for kind in (record.Record, record.Item, record.Note)
        for name in kind.__struct_fields__
    ]
    assert {*stored, *record.State} <= set(code(section("formats", "Quarantine")))


def wording(line):
    """A sentence or a table's heading, without what differs from spool to spool."""
    line = re.sub(r"[\d.]+ [kMG]?B\b|\b\d[\d.]*|core-dumps|deleted-by-job|\(\w+\)$", "_", line)
    return re.sub(r"\bfiles\b", "file", " ".join(line.split()))


def test_output_shown_in_the_manual_has_the_wording_of_real_runs(pool, janitor):
    job, _, _ = spools.series_job(pool)
    spools.core_job(pool)
    pages = ("README.md", "docs/install.md", "docs/operating.md")
    shown = shown_output("".join((REPOSITORY / page).read_text() for page in pages))
    for command in (
        "usage",
        "usage --by owner,kind",
        "--dry-run",
        "--commit --job 1.0",
        "audit 1.0",
    ):
        real = janitor.run(*command.replace("1.0", job).split()).stdout.splitlines()
        lines = [line for line in shown[f"janitor {command}"] if "%" not in line]  # not the rows
        assert lines
        assert set(map(wording, lines)) - set(map(wording, real)) == set()
