"""Switch off each guard in turn, in a copy of the source, and see its test fail."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.support.janitor import REPOSITORY


class Guard(NamedTuple):
    name: str
    file: str
    on: str
    off: str
    test: str


def skipped(name, file, condition, test):
    """A guard that is one `if`."""
    return Guard(name, file, f"if {condition}:", "if False:", test)


def dropped(name, file, statement, test):
    return Guard(name, file, statement, "pass", test)


MOVE, COMMIT, STAGE = (f"quarantine/{name}.py" for name in ("move", "commit", "stage"))
VMWARE, CURRENT, SERIES = (f"checkpoints/{n}.py" for n in ("vmware", "vmware_current", "series"))
CHANGE = "test_any_change_cancels_a_delete"
CRASH = "test_the_next_run_puts_any_crash_right"
STATES = "test_when_a_job_may_be_touched"
DURABLE = "test_a_record_reaches_the_disk"

GUARDS = [
    Guard("first re-check", COMMIT, "_unchanged(move, fresh) and _attempt", "_attempt", CHANGE),
    Guard("second re-check", COMMIT, "in moved if _unchanged(move, fresh)]", "in moved]", CHANGE),
    skipped(
        "listing is as planned",
        MOVE,
        "listing.fingerprint(self._entries) != self.plan.fingerprint",
        CHANGE,
    ),
    skipped(
        "directory unchanged before the move",
        MOVE,
        "os.fstat(self._directory.fd).st_ctime_ns != self._status.st_ctime_ns",
        CHANGE,
    ),
    skipped(
        "no transfer around the move",
        MOVE,
        "transfer := self._directory.transfer(time.time())",
        CHANGE,
    ),
    skipped(
        "directory still in place",
        MOVE,
        "not self._directory.in_place()",
        "test_a_link_is_swapped_in",
    ),
    Guard(
        "what stayed is unchanged",
        MOVE,
        "if set(self._directory.entries()) !=",
        "if False and set() !=",
        CHANGE,
    ),
    Guard(
        "what moved is unchanged",
        MOVE,
        "if list(map(_identity, staged)) !=",
        "if False and [] !=",
        "test_a_file_rewritten_as_it_goes",
    ),
    dropped(
        "roll-back",
        MOVE,
        "skip = self._roll_back(skip)",
        "test_no_removal_follows_from_a_missing_answer",
    ),
    dropped(
        "independent last check",
        MOVE,
        "guard.verify(self.plan, self._entries)",
        "test_a_bug_in_the_rules",
    ),
    dropped(
        "note of a running job's names", MOVE, "self._note_run()", "test_a_job_that_keeps_its_files"
    ),
    Guard(
        "vmx goes first, returns last",
        "quarantine/store.py",
        "not is_vmx(name))",
        "is_vmx(name))",
        CHANGE,
    ),
    skipped(
        "no vmx back without its files",
        STAGE,
        "store.is_vmx(name) and (fault := first_fault(stuck))",
        "test_a_vmx_does_not_come_back",
    ),
    Guard(
        "renames never overwrite",
        "quarantine/disk.py",
        "_RENAME_NOREPLACE = 1",
        "_RENAME_NOREPLACE = 0",
        CHANGE,
    ),
    dropped(
        "record synced before moves", "quarantine/disk.py", "os.fsync(stream.fileno())", DURABLE
    ),
    Guard(
        "half-purged entries hidden", "custody.py", "h.state is not State.PURGING and ", "", CRASH
    ),
    dropped(
        "recovery after a crash", "custody.py", "recover(session, store.known_roots(main))", CRASH
    ),
    Guard(
        "damaged entries never expire",
        "quarantine/purge.py",
        " or holding.damage:",
        ":",
        "test_a_damaged_record",
    ),
    Guard(
        "an hour in quarantine at least",
        "quarantine/purge.py",
        ">= HOUR)",
        ">= 0)",
        "test_each_commit_applies_retention",
    ),
    Guard(
        "restore to the same owner only",
        "quarantine/restore.py",
        "!= holding.record.uid and",
        "< 0 and",
        "test_files_never_go_back",
    ),
    Guard(
        "restore follows no user's link",
        "quarantine/restore.py",
        "status.st_uid not in (0, os.geteuid())",
        "False",
        "test_restore_follows_no_users_link",
    ),
    skipped(
        "restored files stay",
        "checkpoints/evidence.py",
        "name in self.restored",
        "test_the_reported_spool",
    ),
    Guard(
        "the lock",
        "quarantine/session.py",
        "fcntl.LOCK_EX",
        "fcntl.LOCK_UN",
        "test_one_lock_for_all",
    ),
    Guard(
        "private quarantine",
        "quarantine/store.py",
        "status.st_mode & 0o022",
        "False",
        "test_a_quarantine_that_others",
    ),
    Guard(
        "preen guard",
        "sweep.py",
        "and not queue.site().preen_spares_quarantine",
        "and False",
        "test_the_preen_guard",
    ),
    Guard(
        "no link to a directory",
        "spool/fs.py",
        "os.O_DIRECTORY | os.O_NOFOLLOW",
        "os.O_DIRECTORY",
        "test_a_link_in_place_of",
    ),
    Guard(
        "hard links stay",
        "spool/listing.py",
        " and s.st_nlink == 1",
        "",
        "test_a_special_file_is_neither",
    ),
    skipped("no job with a mount", "spool/directory.py", "place.root.mounts", "test_a_bind_mount"),
    skipped(
        "no walk into a mount",
        "spool/tree.py",
        "fs.mount_id(fd) != mount",
        "test_a_purge_stops_at_a_mount",
    ),
    Guard(
        "trusted levels",
        "spool/roots.py",
        "if not trusting and",
        "if False and",
        "test_a_level_that_the_owner",
    ),
    skipped(
        "trusted roots",
        "spool/roots.py",
        "status.st_uid not in trusted",
        "test_a_root_that_the_owner",
    ),
    skipped(
        "pending commit", "spool/directory.py", "COMMIT_MARKER in names", "test_a_transfer_on_disk"
    ),
    skipped(
        "limit on names",
        "spool/listing.py",
        "len(names) > MAX_NAMES",
        "test_as_many_names and 50001",
    ),
    skipped(
        "limit on depth", "spool/listing.py", "found.depth > MAX_DEPTH", "test_a_tree_2000_deep"
    ),
    skipped(
        "limit on bytes per job", "spool/directory.py", "self._budget < 0", "test_too_much_to_read"
    ),
    skipped(
        "limit on bytes per file",
        "checkpoints/evidence.py",
        "entry.size > MAX_FILE_READ",
        "test_a_vmx_past_the_limit",
    ),
    Guard(
        "limit on expressions",
        "condor/attributes.py",
        "<= MAX_COST",
        "<= math.inf",
        "test_a_costly_expression and Team",
    ),
    Guard(
        "deadline on the schedd",
        "condor/child.py",
        ") > deadline:",
        ") < 0:",
        "test_a_schedd_that_is_frozen",
    ),
    skipped("JanitorSkip and constraint", "plan.py", "job.barred", "test_the_ad_can_keep"),
    skipped("starting jobs", "plan.py", "job.running and not job.executing", STATES),
    skipped("vacating jobs", "plan.py", "job.has_shadow and not job.running", STATES),
    Guard(
        "no delete by timestamps",
        "plan.py",
        "and assessment.timestamps_only",
        "and False",
        "test_timestamps_alone_justify",
    ),
    skipped(
        "names in the ad",
        "checkpoints/evidence.py",
        "name.lower() in self.job.named",
        "test_a_file_that_the_ad_names",
    ),
    skipped(
        "the log picks the contender",
        CURRENT,
        "len(logged) == 1 and logged[0] in contenders",
        "test_after_a_resume",
    ),
    Guard(
        "conflicting log",
        CURRENT,
        "if stem.complete and stem not in contenders]",
        "if False]",
        "test_doubt_leaves",
    ),
    skipped(
        "running jobs keep ISOs and disks",
        VMWARE,
        "self._evidence.job.running",
        "test_a_running_job_keeps",
    ),
    dropped(
        "what stays keeps what it names",
        VMWARE,
        "self._spare(self._staying(), owners)",
        "test_nothing_that_stays",
    ),
    skipped("disks in doubt", VMWARE, "self._disks_in_doubt()", "test_no_disk_goes"),
    dropped(
        "number and time agree", SERIES, "_require_order(by_time)", "test_a_job_that_began_counting"
    ),
    dropped(
        "no hidden new count",
        SERIES,
        "_require_no_recount(by_time, steps[0], evidence.job)",
        "test_a_new_count_shows",
    ),
    Guard("pointers", SERIES, "if series.pointers and", "if False and", "test_a_pointer_keeps"),
    dropped(
        "event log with the owner's rights",
        "condor/eventlog.py",
        "_become(job.owner)",
        "test_a_bad_event_log",
    ),
]


def run_tests(source, selection):
    command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=no", "-k", selection]
    environment = os.environ | {"PYTHONPATH": str(source), "COLUMNS": "400"}
    return subprocess.run(
        command, cwd=source, env=environment, capture_output=True, text=True, check=False
    )


def without(guard):
    """The test that went red, if any did. A broken fixture does not count."""
    with tempfile.TemporaryDirectory() as copy:
        for name in ("janitor", "tests", "config", "docs", "benchmarks"):
            shutil.copytree(REPOSITORY / name, Path(copy, name))
        shutil.copy(REPOSITORY / "pyproject.toml", copy)
        path = Path(copy, "janitor", guard.file)
        path.write_text(path.read_text().replace(guard.on, guard.off))
        compile(path.read_text(), path, "exec")
        done = run_tests(copy, guard.test)
    failed = re.search(r"^FAILED \S+::(\w+)", done.stdout, re.MULTILINE)
    return failed and failed[1]


def main():
    guards = [guard for guard in GUARDS if not sys.argv[1:] or guard.name in sys.argv[1:]]
    intact = run_tests(REPOSITORY, " or ".join(f"({guard.test})" for guard in guards))
    if intact.returncode:
        sys.exit(f"The tests must pass with every guard on:\n{intact.stdout}")
    unnoticed = 0
    with ThreadPoolExecutor(2) as threads:
        for guard, test in zip(guards, threads.map(without, guards), strict=True):
            print(f"{guard.name}: {test or 'NO TEST FAILED'}", flush=True)
            unnoticed += not test
    print(f"{len(guards) - unnoticed} of {len(guards)} guards are noticed when they are off")
    sys.exit(bool(unnoticed))


if __name__ == "__main__":
    main()
