"""`janitor usage`: what it counts, how it groups and filters, and its note for an owner."""

import os
import re
import subprocess
import time

import pytest

from tests.support import spools
from tests.support.pool import DAEMON, OWNER, make_dir, wait_for
from tests.support.reports import commands_in, first_lines, rows_of, shell
from tests.support.spools import ago, beside, vanilla_job, vm_job, write

MB, DAY = 10**6, 86400
ME = OWNER.pw_name
HELD = "executable = /bin/true\ntransfer_executable = false\nhold = true\n"


def du(root):
    """Apparent bytes, directories aside."""
    found = subprocess.run(
        ["find", root, "!", "-type", "d", "-print0"], capture_output=True, check=True
    )
    command = ["du", "--apparent-size", "--bytes", "--total", "--files0-from=-"]
    total = subprocess.run(command, input=found.stdout, capture_output=True, check=True)
    return int(total.stdout.split()[-2])


def test_every_byte_is_counted_once_and_by_kind(pool, janitor, tmp_path):
    vm_job(pool)
    janitor.run("--commit")
    bloated, _ = spools.reported_job(pool)
    runaway, directory = vanilla_job(pool)
    write(directory / "core.4711", spools.CORE, size=255 * 10**9)
    os.link(write(directory / "deep/er/result", size=700), directory / "same")
    outside = write(tmp_path / "outside/large", size=10**6).parent
    (directory / "link").symlink_to(outside)
    write(directory.with_name(directory.name + ".tmp") / "part", size=5000)
    write(pool.job_dir("9999.0") / "lost", size=300)
    write(pool.spool / "9999/stray", size=11)

    reports = {by: janitor.json("usage", "--by", by) for by in ("job", "owner", "state", "kind")}

    rows = {by: {row["key"]: row["bytes"] for row in r["rows"]} for by, r in reports.items()}
    own = [rows["kind"].pop(kind, 0) for kind in ("htcondor", "queue-log", "history")]
    assert min(own[:2]) > 0
    assert rows["kind"] == {
        "core-dump": 255 * 10**9,
        "superseded": 10_058_288_412,
        "current-checkpoint": 10_987_052_615 - 10_058_288_412 + 6063,
        "quarantine": du(pool.spool / "janitor-quarantine"),
        "dead-transfer": 5000,
        "other": 700 + len(str(outside)) + 11,
        "in-doubt": 300,
    }
    # The schedd goes on writing its own files.
    assert (
        sum(rows["kind"].values())
        == sum(du(p) for p in pool.spool.glob("[0-9]*")) + rows["kind"]["quarantine"]
    )
    assert list(rows["job"]).index(bloated) < list(rows["job"]).index(runaway)  # It is sparse.
    assert rows["owner"][ME] == rows["state"]["held"] + 300
    assert (
        next(r for r in reports["job"]["rows"] if r["key"] == bloated).items()
        >= {
            "key": bloated,
            "bytes": 10_987_052_615,
            "files": 123,
            "reclaimable_bytes": 10_058_288_412,
        }.items()
    )
    assert len(janitor.json("usage", "--top", "1")["rows"]) == 1
    assert re.search(
        r"core-dump +4.1 kB .* 255.0 GB\n", janitor.run("usage", "--by", "kind").stdout
    )


def test_an_undeclared_series_is_pointed_out_and_never_touched(pool, janitor):
    job, directory = vanilla_job(pool)
    for step in range(5):
        write(directory / f"run7-step{step}.h5", when=ago(9 - step), size=1000)
        write(directory / f"core.{step}", size=9000)
    assert janitor.json("--commit")["jobs"] == []

    (hint,) = janitor.json("usage")["undeclared_series"]

    assert (hint["submit_line"], hint["bytes"]) == ('+JanitorSeries = "run7-step{n}.h5"', 3000)
    for command in (["usage", "--by", "kind"], ["explain", job]):
        assert hint["submit_line"] in janitor.run(*command).stdout
    assert "3.0 kB may be old checkpoints. `janitor usage --by kind`" in janitor.run("usage").stdout
    pool.edit(job, JanitorSeries=hint["submit_line"].partition("= ")[2])
    assert janitor.json("--commit")["totals"]["bytes"] == 3000


def cluster_of(job):
    return job.partition(".")[0]


def test_a_clusters_files_count_for_its_owner_and_as_orphans_once_it_has_left(pool, janitor):
    gone = int(cluster_of(pool.held_vm_job()))
    pool.clear()
    cluster = int(cluster_of(pool.submit("executable = /bin/true\nhold = true")))
    for number in (gone, cluster, 9999):
        level = make_dir(pool.spool / str(number), DAEMON)
        executable = write(level / f"cluster{number}.ickpt.subproc0", bytes(700))
        write(level / f"condor_submit.{number}.items", bytes(40))
        os.link(executable, pool.spool / f"cluster-exe-{number}")

    rows = rows_of(janitor.json("usage", "--by", "job,owner,state,kind"))

    assert {key: size for key, size in rows.items() if "(htcondor)" not in key} == {
        f"(cluster {cluster}),{ME},held,input": 740,
        f"(cluster {gone}),{ME},orphan,orphan": 740,
        f"(cluster 9999),{ME},in-doubt,in-doubt": 740,
    }
    assert f"condor_rm {cluster}\n" in janitor.run("usage", "--owner", ME).stdout


def test_only_a_transfer_that_nothing_will_finish_is_dead(pool, janitor):
    jobs = {state: vanilla_job(pool) for state in ("dead", "fresh", "arrived", "swapping")}
    for state, (_, directory) in jobs.items():
        when = time.time() if state == "fresh" else ago(5)
        write(beside(directory, ".tmp") / "part", bytes(100), when)
    write(beside(jobs["arrived"][1], ".tmp") / ".ccommit.con", b"")
    write(beside(jobs["swapping"][1], ".swap") / "part", bytes(11))
    assert rows_of(janitor.json("usage", "--by", "job,kind", "--owner", ME)) == {
        f"{jobs['dead'][0]},dead-transfer": 100,
        f"{jobs['fresh'][0]},other": 100,
        f"{jobs['arrived'][0]},other": 100,
        f"{jobs['swapping'][0]},other": 111,
    }


@pytest.mark.parametrize(
    "settings", ["", spools.ALL_RULES, 'rules.core-dumps.constraint = "false"']
)
def test_only_a_file_with_a_core_dump_header_counts_and_is_offered_as_one(pool, janitor, settings):
    janitor.configure(settings)
    job, directory, _ = spools.core_job(pool)
    write(directory / "core/weights.bin", bytes(5000))
    write(directory / "reactor.core", "text\n" * 120)
    size = 3 * len(spools.CORE)

    by_kind = rows_of(janitor.json("usage", "--job", job, "--by", "kind"))

    assert by_kind == {"core-dump": size, "other": 5000 + 600}
    (item,) = janitor.json("usage", "--owner", ME)["note"]
    assert f"{size} B of core dumps (core.1, core.2, core.3)" in item["steps"][-1]["purpose"]
    note = janitor.run("usage", "--job", job, "--owner", ME).stdout
    assert "core dumps (core.1, core.2, core.3)" in " ".join(note.split())


def cluster_with_files(pool, count, size, extra=""):
    cluster = pool.submit(HELD + extra, count).partition(".")[0]
    for proc in range(count):
        write(pool.job_dir(f"{cluster}.{proc}") / "data", size=size)
    return cluster


def test_usage_groups_by_several_keys_and_filters_by_owner_job_and_constraint(pool, janitor):
    old = pool.submit('executable = /bin/true\nhold = true\n+Project = "a"', count=2)
    cluster, twin = cluster_of(old), f"{cluster_of(old)}.1"
    new, directory = vanilla_job(pool, '+Project = "b"')
    write(directory / "run.log", size=10**7, sparse=True)
    write(pool.job_dir(old) / "data", bytes(300))
    write(pool.job_dir(twin) / "data", bytes(20))
    entered = int(time.time()) - 20 * DAY
    pool.edit(old, EnteredCurrentStatus=entered)

    def rows(*flags):
        return rows_of(janitor.json("usage", *flags))

    assert rows("--by", "cluster", "--owner", ME) == {cluster_of(new): 10**7, cluster: 320}
    assert rows("--by", "Age, kind", "--owner", ME) == {
        "0-1d,log": 10**7,
        "14-30d,other": 300,
        "0-1d,other": 20,
    }
    assert rows("--job", cluster) == rows("--constraint", 'Project == "a"') == {old: 300, twin: 20}
    assert rows("--job", twin, "--job", new, "--constraint", "ProcId == 1") == {twin: 20}
    found = janitor.json("usage", "--job", old, "--job", new)
    sparse, row = found["rows"]
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(entered))
    assert (row["owner"], row["state"], row["since"]) == (ME, "held", since)
    assert (found["source"], found["notices"]) == ("schedd", [])
    assert sparse["allocated_bytes"] < found["totals"]["allocated_bytes"] < 10**5
    shown = janitor.run("usage", "--by", "job").stdout
    assert f"{old} {ME} held 20d 300 B" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("flags", "notice"),
    [
        (["--constraint", "JobStatus == 2"], "--constraint matches no job"),
        (["--constraint", "JobStatus == 5 || Projekt"], "Projekt, an attribute that no job has"),
        (["--owner", ME.upper()], f"Did you mean {ME}?"),
        (["--job", "4242"], "--job 4242 matches no job"),
    ],
)
def test_a_filter_that_matches_nothing_or_looks_misspelt_is_pointed_out(
    pool, janitor, flags, notice
):
    write(vanilla_job(pool)[1] / "data")
    (said,) = janitor.json("usage", *flags)["notices"]
    assert notice in said


@pytest.mark.parametrize("source", ["schedd", "queue-log"])
@pytest.mark.by_version
def test_usage_groups_by_any_job_attribute(pool, janitor, tmp_path, source):
    cluster_with_files(pool, 2, 300, "accounting_group = astro\n+Rank2 = 3")
    cluster_with_files(pool, 1, 50, "accounting_group = bio\n+Rank2 = ProcId + 4")
    cluster_with_files(pool, 1, 7)
    doubling = "".join(f"+A{n} = A{n - 1} + A{n - 1}\n" for n in range(1, 60))
    cluster_with_files(pool, 1, 2, f"+A0 = 1\n{doubling}+AcctGroup = A59")
    pool.submit(f"{HELD}+WithoutFiles = true")
    if source == "queue-log":
        janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(tmp_path / "no-address")

    def rows(keys):
        found = janitor.json("usage", "--by", keys, "--owner", ME)
        assert found["source"] == source
        return rows_of(found)

    # The reader of the log gives up earlier on a long chain of references.
    costly = "(too costly to evaluate)" if source == "schedd" else "(undefined)"
    groups = {"astro": 600, "bio": 50, "(none)": 7, costly: 2}
    assert rows("AcctGroup") == rows("my.acctgroup") == groups
    assert rows("Rank2,state") == {"3,held": 600, "4,held": 50, "(none),held": 9}
    assert rows("WithoutFiles") == {"(none)": 659}
    assert "(htcondor)" in rows_of(janitor.json("usage", "--by", "AcctGroup"))
    assert "astro 600 B" in first_lines(janitor, "--by", "AcctGroup")
    assert "Did you mean AcctGroup?" in janitor.fails("usage", "--by", "AcctGrup", code=2)
    assert "Did you mean owner?" in janitor.fails("usage", "--by", "kind,ownr", code=2)
    assert pool.tool("q", "-totals")


@pytest.mark.parametrize("key", ["A1 + A2", "true", "", "kind,", "größe"])
def test_a_key_that_is_no_name_is_refused(janitor, key):
    assert "is not a valid key" in janitor.run("usage", "--by", key, code=2).stderr


def test_many_small_jobs_show_as_one_cluster_in_the_first_twenty_lines(pool, janitor):
    cluster = cluster_with_files(pool, 2000, MB // 100)
    others = [vanilla_job(pool) for _ in range(4)]
    for number, (_, directory) in enumerate(others):
        write(directory / "run.log", size=MB - number)

    shown = first_lines(janitor)

    assert re.search(rf"^{pool.spool}: .* free of .* \(\d+% full\)$", shown, re.MULTILINE)
    assert f"\n{ME} 24.0 MB " in shown
    assert re.search(r"other +20.0 MB", janitor.run("usage").stdout)
    assert re.search(rf"\ncluster {cluster} \(2,000 jobs\) {ME} held \S+ 20.0 MB", shown)
    assert f"\n{others[0][0]} {ME} held" in shown
    found = janitor.json("usage")
    jobs = [row["key"] for row in found["rows"] if row["key"] != "(htcondor)"]
    assert (found["by"], len(jobs), jobs[0]) == ("job", 2004, others[0][0])
    assert "2,000 jobs" not in first_lines(janitor, "--by", "job")


def test_a_job_that_dwarfs_the_rest_of_its_cluster_is_named(pool, janitor):
    cluster = cluster_with_files(pool, 5, MB)
    write(pool.job_dir(f"{cluster}.3") / "runaway", size=90 * MB)
    shown = first_lines(janitor)
    assert f"\n{cluster}.3 {ME} held" in shown
    assert f"\ncluster {cluster} (4 jobs)" in shown


def test_many_small_clusters_of_one_owner_and_state_share_a_row(pool, janitor):
    for _ in range(12):
        cluster_with_files(pool, 2, 2 * MB)
    large = cluster_with_files(pool, 1, 40 * MB)
    idle = cluster_with_files(pool, 1, 4 * MB, "requirements = false")
    pool.tool("release", idle)

    shown = first_lines(janitor)

    assert re.search(rf"\n24 jobs in 12 clusters {ME} held \S+ 48.0 MB .*\n{large}.0 ", shown)
    assert f"\n{idle}.0 {ME} idle" in shown


@pytest.mark.by_version
def test_a_clusters_long_list_of_items_is_named_and_explained(pool, janitor):
    items = write(pool.work / "items", "".join(f"{n}{'x' * 1000}\n" for n in range(20_000)))
    description = f"{HELD}arguments = $(Item)\nmax_materialize = 2\nqueue Item from {items}\n"
    submit_file = write(pool.work / "items.sub", description)
    cluster = pool.tool("submit", "-terse", submit_file, as_owner=True).partition(".")[0]
    (spooled,) = pool.spool.glob(f"*/condor_submit.{cluster}.items")

    for command in ("usage", "advise"):
        shown = " ".join(janitor.run(command).stdout.split())
        assert f"{spooled}: 20.1 MB Such a file lists the items" in shown


def test_what_belongs_to_no_job_is_named_by_its_path(janitor, pool):
    write(vanilla_job(pool)[1] / "data", size=MB)
    # The pool's fixture removes names that begin with "janitor".
    database = pool.spool / "janitor-mirror-db"
    for number in (1, 2):
        write(database / f"segment.{number}", size=40 * MB)

    # The share depends on how long earlier tests have made the queue's log and the history.
    assert re.search(r"\njanitor-mirror-db 80.0 MB \d+%", first_lines(janitor))
    for command in (["usage", "--by", "kind"], ["advise"]):
        assert f"{database}: " in janitor.run(*command).stdout
    largest = janitor.json("usage")["paths"][0]
    assert (largest["path"], largest["kind"], largest["bytes"]) == (str(database), "other", 80 * MB)


@pytest.mark.by_version
def test_an_owners_note_gives_a_cluster_one_command_that_spares_its_other_jobs(pool, janitor):
    whole = cluster_with_files(pool, 30, 2 * MB)
    mixed = cluster_with_files(pool, 20, MB, "requirements = false")
    pool.tool("release", f"{mixed}.7")
    write(pool.job_dir(f"{mixed}.12") / "large", size=50 * MB)

    note = janitor.run("usage", "--owner", ME).stdout

    assert f"Cluster {whole} (30 jobs), held: 60.0 MB" in note
    for_whole, _, _, for_held, for_idle = commands_in(note)
    assert (for_whole, for_idle) == (f"condor_rm {whole}", f"condor_rm {mixed}.7")
    for command in (for_whole, for_held):
        shell(pool, janitor, command)
    left = [f"{mixed}.7", f"{mixed}.12"]
    wait_for(
        lambda: set(pool.tool("q", "-allusers", "-af:j", "Cmd").split()[::2]) == set(left),
        "removals",
    )
