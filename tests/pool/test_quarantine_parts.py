"""Purging, restoring and finding a part of the quarantine."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support import spools
from tests.support.full_volumes import small_volume
from tests.support.pool import OWNER, job_dir
from tests.support.reports import apply, levers_of
from tests.support.spools import ago, names, quarantined, write

MB = 10**6
ME = OWNER.pw_name


def edit_record(root, job, /, **fields):
    (path,) = root.glob(f"janitor-quarantine/{job}-*/held.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    return path


def job_with_old_steps(pool, steps, root=None, extra="", **how):
    """A sweep takes the file step-N for each of these numbers."""
    job, directory = spools.vanilla_job(pool, f'+JanitorSeries = "step-{{n}}"\n{extra}')
    if root:
        shutil.rmtree(directory.parent)
        directory = job_dir(root, job)
    for step in (*steps, 98, 99):
        write(directory / f"step-{step}", when=ago(110 - step), **how)
    return job, directory


def purged(janitor, *flags):
    return [entry["job"] for entry in janitor.json("quarantine", "purge", *flags)["entries"]]


def test_the_flags_choose_a_part_and_each_narrows_the_others(pool, janitor):
    new, old, sparse, other = (
        job_with_old_steps(pool, [1], size=size * MB, sparse=size > 1)[0] for size in (1, 1, 99, 1)
    )
    janitor.run("--commit")
    for job, hours in ((sparse, 50), (old, 40), (other, 30), (new, 2)):
        spools.backdate(pool.spool, job, hours)
    edit_record(pool.spool, other, owner="carol")

    owners = janitor.json("quarantine", "list")["owners"]
    assert [(each["owner"], each["entries"]) for each in owners] == [(ME, 3), ("carol", 1)]
    assert "carol 1.0 MB 1" in " ".join(janitor.run("quarantine", "list").stdout.split())
    assert purged(janitor, "--owner", ME) == [sparse, old, new]
    assert purged(janitor, "--owner", "nobody", "--all") == []
    assert purged(janitor, "--older-than", "1d") == [sparse, old, other]
    assert purged(janitor, "--older-than", "1d", "--before", "2001-01-01") == []
    assert purged(janitor, "--older-than", "45h", "--before", "2999-01-01") == [sparse]
    assert purged(janitor, "--free", "1MB") == [sparse, old]
    assert purged(janitor, "--free", "1.5MB", "--owner", ME) == [sparse, old, new]
    assert purged(janitor, new, "--older-than", "1d") == purged(janitor, other, "--owner", ME) == []
    assert "less than 1.0 GB" in janitor.run("quarantine", "purge", "--free", "1GB").stdout
    assert len(quarantined(pool.spool)) == 4

    done = janitor.json("quarantine", "purge", "--free", "1MB", "--commit")

    assert (done["enough"], done["wanted_bytes"], done["volume"]) == (True, MB, str(pool.spool))
    assert purged(janitor, "--all") == [other, new]


def test_a_part_spares_orphans_and_damaged_entries_unless_they_are_asked_for(pool, janitor):
    orphan, _, _ = spools.orphan_job(pool)
    damaged, sound = (job_with_old_steps(pool, [1])[0] for _ in range(2))
    janitor.configure(spools.ALL_RULES)
    janitor.run("--commit")
    spools.backdate(pool.spool, orphan, 100)
    edit_record(pool.spool, damaged).write_text("{")

    for part in (["--free", "1GB"], ["--older-than", "0s"], ["--owner", ME]):
        assert purged(janitor, *part) == [sound]
        assert purged(janitor, *part, "--orphans") == [orphan]
        assert purged(janitor, *part, "--orphans", "--all") == [orphan, sound]
    assert sound not in purged(janitor, "--free", "1GB", "--damaged")
    assert set(purged(janitor, "--free", "1GB", "--damaged", "--all")) == {damaged, sound}
    found = janitor.json("quarantine", "purge", "--owner", ME, "--damaged", "--all")
    assert [entry["job"] for entry in found["entries"]] == [sound]
    assert "cannot tell whose" in found["notices"][0]


def test_free_neither_purges_nor_counts_an_orphan_whose_job_is_back(pool, janitor):
    orphan, _, _ = spools.orphan_job(pool)
    sound, _ = job_with_old_steps(pool, [1])
    back, _ = spools.vanilla_job(pool)
    janitor.configure(spools.ALL_RULES)
    janitor.run("--commit")
    spools.backdate(pool.spool, sound, -1)
    path = edit_record(pool.spool, orphan, job=[int(back.split(".")[0]), 0])
    path.parent.rename(path.parent.with_name(path.parent.name.replace(orphan, back, 1)))

    assert purged(janitor, "--free", "1B", "--orphans", "--all", "--commit") == [sound]
    assert purged(janitor, back) == [back]


@pytest.fixture
def two_volumes(pool, janitor):
    """A small volume, and two jobs with 1 MB in the quarantine: one in SPOOL, and one there."""
    with small_volume("size=4m") as volume:
        janitor.env["_CONDOR_ALTERNATE_JOB_SPOOL"] = f'Small ? "{volume}" : undefined'
        roomy, _ = job_with_old_steps(pool, [1], size=MB)
        tight, _ = job_with_old_steps(pool, [1], volume, "+Small = true", size=MB)
        janitor.run("--commit")
        yield volume, roomy, tight


@pytest.mark.root
def test_free_purges_only_on_the_fullest_volume_and_says_so(pool, janitor, two_volumes):
    volume, roomy, tight = two_volumes
    spools.backdate(pool.spool, roomy, 10)
    (volume / "filler").write_bytes(bytes(os.statvfs(volume).f_bavail * 4096))

    shown = janitor.run("quarantine", "purge", "--free", "2MB", "--commit").stdout

    assert f"only the fullest volume, that of {volume}," in shown
    assert tight in shown.split()
    assert "less than 2.0 MB" in shown
    assert purged(janitor, "--all") == [roomy]


@pytest.mark.root
def test_a_purge_that_is_advised_for_one_volume_leaves_the_others(pool, janitor, two_volumes):
    volume, roomy, tight = two_volumes
    assert purged(janitor, "--volume", volume) == []  # Nothing has expired.
    assert purged(janitor, "--free", "1B", "--volume", pool.spool) == [roomy]
    assert purged(janitor, "--free", "1B", "--volume", volume) == [tight]
    assert "add --volume /" in janitor.run("quarantine", "purge", "--free", "1B").stdout
    levers = levers_of(janitor.json("advise", "--volume", volume))
    assert levers["quarantine"]["bytes"] == MB

    for key in ("quarantine", "sweep"):
        apply(pool, janitor, levers[key])
        assert purged(janitor, "--all") == [roomy]

    subprocess.run(["umount", volume], check=True)
    try:
        assert volume.stat().st_dev == pool.spool.stat().st_dev
        for path in (volume, pool.work):
            flags = "--all", "--commit", "--volume", path
            assert "mounted" in janitor.fails("quarantine", "purge", *flags, code=2)
    finally:
        subprocess.run(["mount", "-t", "tmpfs", "none", volume], check=True)
    assert purged(janitor, "--all") == [roomy]


def test_a_purge_leaves_an_interrupted_restore_that_its_dry_run_did_not_show(pool, janitor):
    wanted, other = (job_with_old_steps(pool, [1])[0] for _ in range(2))
    janitor.run("--commit")
    record = edit_record(pool.spool, wanted)
    record.rename(record.with_name("restoring.json"))

    assert purged(janitor, "--all") == purged(janitor, "--all", "--commit") == [other]
    assert purged(janitor, "--all") == [wanted]


def test_a_doubtful_flag_purges_nothing(pool, janitor):
    job_with_old_steps(pool, [1])
    janitor.run("--commit")
    for *flags, cause in (
        ("--owner", "", "empty"),
        ("--owner", "carol", "--owner", ME, "only once"),
        ("--older-than", "9d", "--older-than", "0s", "only once"),
        ("--before", "2001-01-01", "--before", "2999-01-01", "only once"),
        ("--free", "1B", "--free", "1TB", "only once"),
        ("--older-than", "3M", "months or minutes"),
        ("--older-than", "3", "not a duration"),
        ("--free", "0GB", "no space at all"),
        ("--free", "5%", "not a size"),
        ("--volume", "", "does not exist"),
        ("--volume", "/proc", "must be one of these"),
        ("--volume", "/proc", "--volume", pool.spool, "only once"),
    ):
        done = janitor.run("quarantine", "purge", "--all", "--commit", *flags, code=2)
        assert cause in done.stderr
    assert quarantined(pool.spool) == ["step-1"]


def test_restore_takes_several_names_and_patterns_but_none_that_matches_nothing(pool, janitor):
    job, directory = job_with_old_steps(pool, [1, 2, 3, 10, 11])
    janitor.run("--commit")

    said = janitor.fails("quarantine", "restore", job, "step-2", "step-?", "x*", "", code=1)

    assert "no 'step-?' and no 'x*' and no ''" in said
    assert names(directory) == {"step-98", "step-99"}
    done = janitor.json("quarantine", "restore", job, "step-2", "step-1*", "step-10")
    assert sorted(done["restored"]) == ["step-1", "step-10", "step-11", "step-2"]
    assert quarantined(pool.spool) == ["step-3"]


def test_a_name_with_a_star_or_a_bracket_names_only_itself(pool, janitor):
    job, directory = spools.vanilla_job(pool)
    odd = ["a*", "ab", "c[best].pt", "cb.pt", os.fsdecode(b"\xff.bin"), "x.tmp"]
    for name in odd:
        write(spools.beside(directory, ".tmp") / name, when=ago(40))
    janitor.configure(spools.ALL_RULES)
    janitor.run("--commit")
    (path,) = pool.spool.glob("janitor-quarantine/*/held.json")
    items = json.loads(path.read_text())["items"]
    edit_record(pool.spool, job, items=[item | {"generation": item["name"]} for item in items])

    def found(pattern):
        (removal,) = janitor.json("audit", "--name", pattern)["removals"]
        return [each["name"].rpartition("/")[2] for each in removal["names"]]

    for pattern, name in (
        ("*.tmp*", "x.tmp"),
        ("c[best]*", "c[best].pt"),
        ("\udcff*", "\\xff.bin"),
    ):
        assert found(pattern) == [name]
        assert janitor.json("quarantine", "restore", job, pattern)["restored"] == [name]
    assert janitor.json("quarantine", "restore", job, "a*")["restored"] == ["a*"]


def test_audit_finds_a_name_without_the_job_and_says_what_became_of_it(pool, janitor):
    first, second, _ = (job_with_old_steps(pool, steps)[0] for steps in ([1, 2], [2, 20], [3]))
    janitor.run("--commit")
    janitor.run("quarantine", "purge", first, "--commit")
    janitor.run("quarantine", "restore", second, "step-20")

    def states(*flags):
        removals = janitor.json("audit", *flags)["removals"]
        return {(r["job"], each["name"], each["state"]) for r in removals for each in r["names"]}

    of_second = {(second, "step-2", "quarantined"), (second, "step-20", "restored")}
    assert states("--name", "STEP-2*") == {(first, "step-2", "purged"), *of_second}
    assert states("--name", "step-2*", second) == of_second
    assert states("--name", "step-2", "--owner", "nobody") == set()
    assert f"quarantine restore {second} " in janitor.run("audit", "--name", "step-2").stdout
    assert "no file named step " in janitor.run("audit", "--name", "step").stdout
    (janitor.state_dir / "audit.jsonl").unlink()
    assert states("--name", "step-2*") == {(second, "step-2", "quarantined")}
