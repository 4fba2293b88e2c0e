"""A real schedd refuses the submissions that would not fit, and no others."""

import copy
import json
import os
import re
import signal
import subprocess
import time

import pytest

from tests.support import second_schedd, spools
from tests.support.faults import mounted
from tests.support.full_volumes import fill_up, pool_on, small_volume
from tests.support.janitor import Janitor
from tests.support.limits import (
    MB,
    NEVER_RUNS,
    READ_OFTEN,
    findings,
    fragment,
    input_of,
    limited_pool,
    publish,
    refusal,
    wait_for_figures,
    written_in_schedd,
)
from tests.support.pool import (
    DAEMON,
    OTHER_OWNER,
    OWNER,
    Pool,
    job_dir,
    make_dir,
    new_second,
    wait_for,
)
from tests.support.reports import ADMINISTERED, shell
from tests.support.spools import write

pytestmark = [pytest.mark.by_version, pytest.mark.root]
SHARED = pytest.mark.xdist_group("limits")
TEN = '[limits]\nowner = "10MB"\n'
BY_GROUP = TEN + 'by = "Team"\n'


@pytest.fixture(scope="module")
def limited():
    with limited_pool("PREEN = $(SBIN)/condor_preen\nPREEN_INTERVAL = 1000000\n") as pool:
        yield pool


@pytest.fixture
def pool(limited):
    yield limited
    limited.clear()
    ours = [p for p in limited.spool.iterdir() if p.name.startswith("janitor") or p.name.isdigit()]
    subprocess.run(["rm", "-rf", "--one-file-system", *ours], check=True)


def team(name):
    """A submit line. In the old ClassAd syntax, only a quote is escaped."""
    return '+Team = "' + name.replace('"', '\\"') + '"'


@SHARED
def test_a_submission_past_the_limit_is_refused_before_a_byte_is_sent(pool, janitor):
    janitor.configure(TEN)
    assert refusal(pool, 2 * MB, count=3) == ""
    publish(pool, janitor)
    before = pool.tool("q", "-allusers", "-af:j", "Owner"), sorted(pool.spool.glob("*/*/*/*"))

    said = refusal(pool, MB, count=5)

    assert f"of about 5.0 MB. {OWNER.pw_name} already uses 6.0 MB, and the limit is 10.0 MB" in said
    assert f"`janitor usage --owner {OWNER.pw_name}`" in said
    assert "submit large jobs apart from small ones" in said
    assert (
        pool.tool("q", "-allusers", "-af:j", "Owner"),
        sorted(pool.spool.glob("*/*/*/*")),
    ) == before
    assert refusal(pool, MB, count=3) == ""
    assert refusal(pool, MB, count=9, account=OTHER_OWNER) == ""
    assert "uses little or nothing yet" in refusal(pool, MB, count=11, account=OTHER_OWNER)
    assert findings(janitor, "limits")[0].startswith("ok: in force")


@SHARED
def test_usage_shows_use_against_the_limit_and_the_quarantine_does_not_count(pool, janitor):
    janitor.configure(TEN + '[limits.owners]\nastro = "2TB"')
    _, directory = spools.vanilla_job(pool, '+JanitorSeries = "step-{n}"')
    for step in range(1, 6):
        write(directory / f"step-{step}", bytes(3 * MB), spools.ago(9 - step))
    assert janitor.json("usage")["limits"][0]["room_bytes"] == 0

    publish(pool, janitor)

    assert janitor.json("usage")["limits"] == [
        {"name": OWNER.pw_name, "used_bytes": 6 * MB, "limit_bytes": 10 * MB, "room_bytes": 4 * MB},
        {"name": "astro", "used_bytes": 0, "limit_bytes": 2 * 10**12, "room_bytes": 2 * 10**12},
    ]
    assert re.search(rf"{OWNER.pw_name} +6.0 MB +10.0 MB +4.0 MB", janitor.run("usage").stdout)
    note = janitor.run("usage", "--owner", OWNER.pw_name).stdout
    assert "You use 6.0 MB of your limit of 10.0 MB." in note
    assert refusal(pool, 3 * MB) == ""


@SHARED
def test_only_what_is_sent_into_the_spool_counts(pool, janitor):
    janitor.configure('limits.owner = "0B"')
    publish(pool, janitor)
    large = f"executable = {input_of(pool, 20 * MB)}"
    assert "about 20.0 MB" in refusal(pool, 0, f"{large}\ntransfer_executable = true")
    assert "about 1.0 MB" in refusal(pool, MB, large)
    assert refusal(pool, 0, large) == ""
    assert refusal(pool, 0, "transfer_input_files = https://localhost/input") == ""
    for ordinary in ("", "hold = true", "checkpoint_exit_code = 85", "universe = local"):
        assert refusal(pool, 20 * MB, ordinary, flags=()) == ""


@SHARED
def test_a_factory_goes_on_making_jobs_for_an_owner_who_is_over_the_limit(pool, janitor):
    janitor.configure(TEN)
    publish(pool, janitor)
    for flags in ((), ("-spool",)):
        assert refusal(pool, MB, "max_materialize = 1", count=3, flags=flags) == ""
    janitor.configure('limits.owner = "0B"')
    publish(pool, janitor)
    assert refusal(pool, MB)

    for proc in range(3):
        asked = "-allusers", "-constraint", f"ProcId == {proc}", "-af:j", "ProcId"
        wait_for(lambda a=asked: len(pool.tool("q", *a).splitlines()) == 2, f"both jobs {proc}")
        pool.tool("rm", "-constraint", f"ProcId == {proc}")


NAMES = [
    "cms.prod",
    "CMS.Prod",
    'say "hi"',
    "it's",
    "true",
    "Used",
    "parent",
    "AD\\jo",
    '"] ; Expires = 0; x = ["',
    "grüppe 組",
    "$(DOLLAR)x",
]


@SHARED
def test_each_group_has_its_own_use_and_limit_whatever_its_name(pool, janitor):
    names = [name.replace("$(DOLLAR)", "$") for name in NAMES]
    limits = "".join(f'{json.dumps(name)} = "{20 + n}MB"\n' for n, name in enumerate(names))
    janitor.configure(f"{BY_GROUP}[limits.owners]\n{limits}")
    for n, name in enumerate(NAMES):
        write(spools.vanilla_job(pool, team(name))[1] / "data", size=(n + 1) * MB)
    for unlisted in ("x" * 5000, "ends in \\"):
        write(spools.vanilla_job(pool, team(unlisted))[1] / "data", size=50 * MB)
    for no_group in ("", '+Team = ""', "+Team = 7"):
        write(spools.vanilla_job(pool, no_group)[1] / "data", size=MB)

    publish(pool, janitor)

    for n, name in enumerate(NAMES):
        said = refusal(pool, MB, team(name), count=40)
        assert f"{names[n]} already uses {n + 1}.0 MB, and the limit is {20 + n}.0 MB" in said
    assert "CMS.PROD uses little or nothing yet, and the limit is 10.0" in refusal(
        pool, MB, team("CMS.PROD"), count=40
    )
    for no_group in ("", '+Team = ""', "+Team = 7"):
        assert f"{OWNER.pw_name} already uses 3.0 MB" in refusal(pool, MB, no_group, count=40)


@SHARED
def test_only_the_exceptions_and_the_fifty_with_the_least_room_are_published(pool, janitor):
    exceptions = "".join(f'other-{n} = "1TB"\n' for n in range(499))
    janitor.configure(f'{BY_GROUP}[limits.owners]\nt0 = "9MB"\n{exceptions}')
    first = pool.submit(f'{NEVER_RUNS}+Team = "t$(Process)"', count=60)
    for n in range(60):
        write(pool.job_dir(f"{first[:-2]}.{n}") / "data", size=MB + n * 10_000)

    publish(pool, janitor)

    listed = set(re.findall(r'"t(\d+)"', (pool.spool / "janitor-limits").read_text()))
    assert listed == set(map(str, [0, *range(10, 60)]))
    assert refusal(pool, 9 * MB, team("t10"))
    assert refusal(pool, 9 * MB, team("t9")) == ""
    assert findings(janitor, "limits")[0].startswith("ok: in force")


@SHARED
def test_everyone_who_is_over_is_refused_and_check_names_the_largest(pool, janitor):
    janitor.configure('[limits]\nowner = "100kB"\nby = "Team"')
    first = pool.submit(f'{NEVER_RUNS}+Team = "t$(Process)"', count=60)
    for n in range(60):
        write(pool.job_dir(f"{first[:-2]}.{n}") / "data", size=200_000 + n * 1000)

    publish(pool, janitor)

    assert [n for n in (*range(12), 59) if not refusal(pool, 1000, team(f"t{n}"))] == []
    assert refusal(pool, 1000, team("t60")) == ""
    said = findings(janitor, "room")
    assert said[0].startswith("warning: t59 is 159.0 kB over the limit")
    assert said[5:] == ["warning: limits.owner is also exceeded by others, such as t54."]


@SHARED
def test_if_too_many_are_over_the_largest_are_refused_and_the_sweep_says_so(pool, janitor):
    janitor.configure('[limits]\nowner = "2kB"\nby = "Team"')
    long = "x" * 95
    first = pool.submit(f'{NEVER_RUNS}+Team = "{long}$(Process)"', count=600)
    for n in range(600):
        write(pool.job_dir(f"{first[:-2]}.{n}") / "data", size=3000 + n)

    (notice,) = janitor.json("--commit")["notices"]

    assert "600 owners or groups are over their limit, which is more than" in notice
    wait_for(lambda: refusal(pool, 10, team(f"{long}599")), "a refusal")
    assert refusal(pool, 10, team(f"{long}100"))


NO_SIZE = "MY.DiskUsage = undefined\nMY.ExecutableSize = undefined\n"
OWN_FIGURES = [
    "disk_usage = 10G",
    "MY.DiskUsage = 10000000",
    NO_SIZE,
    f"{NO_SIZE}MY.TransferInputSizeMB = undefined",
]


@SHARED
@pytest.mark.parametrize("line", OWN_FIGURES)
def test_a_job_with_its_own_figure_or_none_is_judged_by_what_it_sends(pool, janitor, line):
    janitor.configure(TEN)
    publish(pool, janitor)
    assert refusal(pool, 1000, line, count=100) == ""
    write(spools.vanilla_job(pool)[1] / "data", size=10 * MB)

    publish(pool, janitor)

    said = refusal(pool, 1000, line)
    assert f"for this submission. {OWNER.pw_name} already uses 10.1 MB" in said
    assert refusal(pool, 0, line) == ""
    assert refusal(pool, 1000, line, account=OTHER_OWNER) == ""


@SHARED
@pytest.mark.parametrize("line", ["MY.DiskUsage = 1", NO_SIZE])
def test_the_inputs_rough_size_counts_if_the_exact_one_is_wrong(pool, janitor, line):
    janitor.configure(TEN)
    publish(pool, janitor)
    assert refusal(pool, 14 * MB, line)


@SHARED
def test_a_sparse_file_counts_by_its_blocks(pool, janitor):
    janitor.configure(TEN)
    write(spools.vanilla_job(pool)[1] / "data", size=30 * MB, sparse=True)
    publish(pool, janitor)
    assert janitor.json("usage")["limits"][0]["used_bytes"] == 4096
    assert refusal(pool, MB) == ""


@SHARED
def test_the_command_in_a_refusal_shows_only_the_jobs_of_the_refused_name(pool, janitor):
    janitor.configure(BY_GROUP)
    jobs = {}
    for line, size in ((team("jo"), 30 * MB), (team("al"), MB), ("", 11 * MB)):
        jobs[line], directory = spools.vanilla_job(pool, line)
        write(directory / "task.log", size=size)
    publish(pool, janitor)

    for line, name in ((team("jo"), "jo"), ("", OWNER.pw_name)):
        command = refusal(pool, MB, line).split("`")[1]
        report = json.loads(shell(pool, janitor, f"{command} --json"))
        assert [row["key"] for row in report["rows"]] == [jobs[line]]
        assert [limit["name"] for limit in report["limits"]] == [name]


def test_keep_free_still_refuses_while_the_volume_stays_full(tmp_path):
    toml = 'limits.keep_free = "2MB"'
    with (
        small_volume("size=4m") as log_volume,
        pool_on(
            "size=8m", f"JOB_QUEUE_LOG = {log_volume}/job_queue.log\n{fragment(toml)}{READ_OFTEN}"
        ) as pool,
    ):
        janitor = Janitor(pool, tmp_path)
        janitor.configure(toml)
        publish(pool, janitor)
        assert refusal(pool, 1000) == ""
        fill_up(spools.vanilla_job(pool)[1] / "data")

        publish(pool, janitor)

        assert "its limit for anyone is 0.0 kB more" in refusal(pool, 1000)
        (said,) = findings(janitor, "room", code=None)
        assert "2.0 MB less free than limits.keep_free" in said
        assert f"{OWNER.pw_name} has the most there" in said


@SHARED
def test_check_points_out_an_exception_in_the_wrong_letter_case(pool, janitor):
    janitor.configure(f'{TEN}[limits.owners]\n{OWNER.pw_name.upper()} = "1TB"')
    write(spools.vanilla_job(pool)[1] / "data")
    assert f"does not apply to {OWNER.pw_name}" in findings(janitor, "limits")[-1]


@SHARED
def test_condor_preen_spares_the_limits_and_the_reserve(pool, janitor):
    janitor.configure(TEN + '[reserve]\nsize = "1MB"', min_free="0%")
    janitor.run("--commit", preexec_fn=lambda: os.umask(0o077))
    stray = write(pool.spool / "stray")

    pool.tool("preen", "-remove")

    assert not stray.exists()
    assert {
        path.name: path.stat().st_mode & 0o777 for path in pool.spool.glob("janitor-[lr]*")
    } == {
        "janitor-limits": 0o644,
        "janitor-reserve": 0o644,
    }


@SHARED
def test_a_dry_run_by_hand_writes_neither_limits_nor_a_reserve(pool, janitor):
    janitor.configure(TEN + '[reserve]\nsize = "1MB"', min_free="0%")
    for command in ("--dry-run", "check", "usage", "advise"):
        janitor.run(command)
    assert list(pool.spool.glob("janitor*")) == []


@SHARED
def test_the_service_keeps_the_limits_in_dry_run_and_ends_them_when_they_are_taken_out(
    pool, janitor
):
    janitor.configure(TEN, interval="1s")
    write(spools.vanilla_job(pool)[1] / "data", size=8 * MB)
    began = new_second()
    with janitor.serve() as daemon:
        wait_for_figures(pool, began)
        assert refusal(pool, 3 * MB)
        wait_for(lambda: daemon.metrics()["limits_in_force"], "the metric")
        metrics = daemon.metrics()
        assert metrics["limits_configured"] == 1
        assert metrics[f"limit_used_bytes{{{OWNER.pw_name}}}"] == 8 * MB
        assert metrics[f"limit_bytes{{{OWNER.pw_name}}}"] == 10 * MB

        janitor.configure(interval="1s")
        assert "may still apply the previous ones" in findings(janitor, "limits")[0]
        daemon.process.send_signal(signal.SIGHUP)

        wait_for(lambda: not written_in_schedd(pool), "the end of the limits", 40)
        assert refusal(pool, 30 * MB) == ""
        wait_for(lambda: not daemon.metrics()["limits_configured"], "the metric")


@SHARED
@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[: text.index("\n") // 2],
        lambda text: "\0\xff garbage\n",
        lambda text: "JanitorLimits = 7\n",
        lambda text: text.replace("Used = ", 'Used = "much" + '),
        # The clock was a year ahead when janitor last ran.
        lambda text: re.sub(r"(Written|Expires) = ", r"\1 = 31536000 + ", text),
    ],
    ids=["empty", "cut", "garbage", "number", "wrong-type", "future"],
)
def test_with_a_damaged_file_everything_is_accepted_once_the_figures_expire(pool, janitor, damage):
    janitor.configure('limits.owner = "1MB"')
    publish(pool, janitor)
    assert refusal(pool, 2 * MB)
    path = pool.spool / "janitor-limits"
    # To save waiting, the figures that the schedd keeps are made to expire soon.
    whole, soon = path.read_text(), int(time.time()) + 3
    path.write_text(re.sub(r"\d+; Expires = \d+", f"1; Expires = {soon}", whole))
    wait_for(lambda: written_in_schedd(pool) == 1, "the schedd to read the file")

    path.write_text(damage(whole))

    wait_for(lambda: time.time() > soon + 3, "the figures to expire")
    assert refusal(pool, 2 * MB) == ""


def test_check_leads_from_no_limits_to_limits_in_force_which_lapse_without_janitor(tmp_path):
    with Pool(ADMINISTERED) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(TEN, interval="3s", timeout="8s")
        local = pool.home / "local.conf"

        def says(words):
            (said,) = findings(janitor, "limits")
            assert words in said
            return said

        says("Save the output of `janitor fragment all`")
        replaced = "SCHEDD.SUBMIT_REQUIREMENT_NAMES = Site\nSUBMIT_REQUIREMENT_Site = true\n"
        local.write_text(ADMINISTERED + fragment(TEN) + READ_OFTEN + replaced)
        mend = says("has replaced SCHEDD.SUBMIT_REQUIREMENT_NAMES").rpartition(":  ")[2]
        local.write_text(f"{local.read_text()}{mend}\n")
        says("has not read janitor's lines")

        pool.tool("reconfig")
        wait_for(
            lambda: "service is running" in says("not in force"), "the schedd to read its files"
        )
        assert refusal(pool, 20 * MB) == ""
        janitor.run("--commit")
        says("condor_restart -schedd")

        before = pool.schedd_pid()
        pool.tool("restart", "-schedd")
        wait_for(lambda: pool.schedd_pid() != before, "a new schedd")
        pool.wait_for_schedd()
        publish(pool, janitor)
        assert refusal(pool, 20 * MB)
        says("ok: in force")

        times = re.search(r"(\d+); Expires = (\d+)", (pool.spool / "janitor-limits").read_text())
        assert int(times[2]) - int(times[1]) > 2 * 3 + 8 + 10 + 2
        wait_for(lambda: time.time() > int(times[2]), "the figures to expire")
        assert refusal(pool, 20 * MB) == ""
        says("out of date")


def test_a_burst_is_stopped_and_room_is_noticed_long_before_the_next_sweep(tmp_path):
    """By the clock, the schedd would update its ad once an hour, and janitor sweep once a day."""
    with limited_pool("SCHEDD_INTERVAL = 3600\n") as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(TEN, interval="1d")
        with janitor.serve() as daemon:
            daemon.wait_for("sweep")
            wait_for(lambda: refusal(pool, 2 * MB) or time.sleep(1), "a refusal")
            pool.clear()

            def is_accepted():
                time.sleep(2)
                refusal(pool, 0)  # An accepted -spool submission makes the schedd update its ad.
                return not refusal(pool, 9 * MB)

            wait_for(is_accepted, "room")
            assert len(daemon.events("sweep")) == 1


def test_use_counts_in_all_roots_and_keep_free_goes_by_the_jobs_own_volume(tmp_path):
    alternate = 'ALTERNATE_JOB_SPOOL = ifThenElse(MY.Small =?= true, "@HOME@/small", undefined)\n'
    pool = limited_pool(alternate)
    small = make_dir(pool.home / "small", DAEMON)
    options = f"size={20 * MB},mode=755,uid={DAEMON.pw_uid}"
    with pool, mounted(small, "-t", "tmpfs", "-o", options, "none"):
        janitor = Janitor(pool, tmp_path)
        janitor.configure('[limits]\nowner = "30MB"\nkeep_free = "10MB"')
        publish(pool, janitor)
        assert "its limit for anyone is 10.0 MB more" in refusal(pool, 12 * MB, "+Small = true")
        assert refusal(pool, 12 * MB) == ""
        assert refusal(pool, 8 * MB, "+Small = true") == ""

        publish(pool, janitor)

        assert "already uses 20.0 MB" in refusal(pool, 11 * MB)
        assert refusal(pool, 3 * MB, "+Small = true", account=OTHER_OWNER)


def test_two_schedds_on_one_host_are_each_judged_by_their_own_figures(tmp_path_factory):
    pool = limited_pool(second_schedd.settings("@HOME@/two"))
    two = make_dir(pool.home / "two", DAEMON)
    with pool:
        wait_for(lambda: "two@" in pool.tool("status", "-schedd"), "the second schedd")
        second = copy.copy(pool)
        second.spool, second.env = two, pool.env | {"_CONDOR_SPOOL": str(two)}
        janitors = [Janitor(pool, tmp_path_factory.mktemp("janitor")) for _ in range(2)]
        janitors[0].configure(TEN)
        janitors[1].configure('limits.owner = "20MB"', local_name="two")
        write(job_dir(two, second.submit(NEVER_RUNS)) / "data", size=19 * MB)

        publish(pool, janitors[0])
        assert refusal(pool, 11 * MB)
        assert "not in force" in findings(janitors[1], "limits")[0]
        publish(pool, janitors[1], "two")

        assert "uses 19.0 MB, and the limit is 20.0 MB" in refusal(second, 2 * MB)
        assert refusal(pool, 2 * MB) == ""
        assert findings(janitors[1], "limits")[0].startswith("ok: in force")
