"""Reading audit logs that are long, rotated or damaged."""

import bz2
import gzip
import json
import lzma
import os

import pytest

from janitor.commands.audit import removals
from janitor.core.control import Control
from janitor.quarantine.audit_log import Log
from tests.support.janitor import Janitor


def line(event="delete", job="1.0", day=1, **more):
    record = {"version": 1, "time": f"2026-01-{day:02}T00:00:00Z", "event": event, "job": job}
    record |= {"owner": "alice", "rule": "series", "bytes": 10, "names": ["step-1"]} | more
    return json.dumps({k: v for k, v in record.items() if v is not None}).encode() + b"\n"


@pytest.fixture
def janitor(tmp_path):
    janitor = Janitor(None, tmp_path)
    janitor.env["CONDOR_CONFIG"] = str(tmp_path / "none")
    janitor.state_dir.mkdir()
    janitor.log = janitor.state_dir / "audit.jsonl"
    return janitor


@pytest.mark.parametrize(
    "damage",
    [line()[:40], b"\0" * 40 * 2**20, b"\xff\xfe", b"[]", line(job="x")[:-1], b"[" * 9999],
    ids=["torn", "zeros", "not-utf-8", "no-object", "no-job", "deep"],
)
def test_a_damaged_line_costs_only_itself(janitor, damage):
    janitor.log.write_bytes(line() + damage + b"\n" + line())
    found = janitor.json("audit")
    assert (found["totals"]["deleted_bytes"], found["damaged_lines"]) == (20, 1)
    assert "the first at line 2" in found["notices"][0]


def test_a_log_that_an_editor_has_saved_reads_like_a_clean_one(janitor):
    janitor.log.write_bytes(b"\xef\xbb\xbf" + (line() + b"\n" + line()).replace(b"\n", b"\r\n"))
    found = janitor.json("audit")
    assert (found["totals"]["deleted_bytes"], found["notices"]) == (20, [])


def test_rotated_logs_are_read_in_the_order_of_their_times(janitor):
    entry = {"entry": "1.0-20260101T000000Z-0000abcd"}
    files = {
        ".10.xz": lzma.compress(line("quarantine", day=1, **entry)),
        "-20260102.bz2": bz2.compress(line("restore", day=2, target="/here", **entry)),
        ".1.gz": gzip.compress(line(day=3, names=["late%1B"])),
        ".bak": line(),
    }
    for ending, content in files.items():
        janitor.log.with_name(janitor.log.name + ending).write_bytes(content)
    found = janitor.json("audit", "1")
    names = [name for removal in found["removals"] for name in removal["names"]]
    assert [(n["name"], n["state"], n["target"]) for n in names] == [
        ("step-1", "restored", "/here"),
        ("late\x1b", "deleted", None),
    ]
    assert found["log_begins"] == "2026-01-01T00:00:00Z"
    assert "late\\x1b" in janitor.run("audit", "1").stdout


@pytest.mark.parametrize("ending", [".1.gz", ".1.zst"])
def test_a_rotated_log_that_cannot_be_read_is_an_error_and_the_rest_counts(janitor, ending):
    janitor.log.write_bytes(line())
    janitor.log.with_name(janitor.log.name + ending).write_bytes(gzip.compress(line())[:20])
    found = janitor.json("audit", code=3)
    assert (found["totals"]["deleted_bytes"], len(found["errors"])) == (10, 1)


@pytest.mark.parametrize("names", [None, []])
def test_a_record_without_names_says_so(janitor, names):
    janitor.log.write_bytes(line(names=names, rule=None))
    shown = janitor.run("audit", "1.0").stdout
    assert "does not list the names of these files" in shown
    assert "does not name the rule" in shown


def test_a_deletion_that_recovery_finished_counts_once(janitor):
    entry = {"entry": "1.0-20260101T000000Z-0000abcd"}
    janitor.log.write_bytes(line(**entry) + line("purge", reason="a run was cut short", **entry))
    found = janitor.json("audit", "1.0")
    assert (found["totals"]["deleted_bytes"], found["totals"]["purged_bytes"]) == (10, 0)
    assert [name["state"] for r in found["removals"] for name in r["names"]] == ["deleted"]


def test_with_no_log_audit_says_so(janitor):
    assert "There is no audit log" in janitor.run("audit").stdout


def test_a_million_lines_are_read_in_bounded_memory(janitor):
    def peak_kilobytes(*arguments):
        with janitor.start("audit", *arguments, "--json") as process:
            document = json.loads(process.stdout.read())
            return document, os.wait4(process.pid, 0)[2].ru_maxrss

    _, when_empty = peak_kilobytes()
    template = line("quarantine", job="NUMBER.0", entry="NUMBER.0-20260101T000000Z-0000abcd")
    with janitor.log.open("wb") as log:
        log.writelines(template.replace(b"NUMBER", b"%d" % number) for number in range(10**6))

    totals, peak = peak_kilobytes()

    assert totals["totals"]["quarantined_bytes"] == 10**7
    assert peak < when_empty + 10_000


def test_a_job_with_too_many_names_has_its_latest_listed(janitor, monkeypatch):
    monkeypatch.setattr(removals, "MOST_NAMES", 3)
    janitor.log.write_bytes(b"".join(line(day=day) for day in range(1, 10)))
    history = removals.History()
    for each in Log(janitor.state_dir, Control()).lines():
        history.add(each)
    assert (len(history.removals), history.left_out) == (3, 6)
    assert history.removals[-1].time == each.time.timestamp()
