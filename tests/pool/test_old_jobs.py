"""The lines with which `janitor advise` removes jobs take exactly the jobs that they preview."""

import contextlib
import json
import re
import time
from datetime import datetime

import pytest

from janitor.core import notice
from tests.pool.test_old_schedd import claim_version
from tests.support import second_schedd, spools
from tests.support.full_volumes import stop_schedd
from tests.support.janitor import Janitor
from tests.support.limits import EVALUATE_OFTEN, NEVER_RUNS, fragment, submit_dag
from tests.support.pool import DAEMON, OTHER_OWNER, OWNER, Pool, make_dir, wait_for
from tests.support.reports import ADMINISTERED, apply, levers_of, shell
from tests.support.spools import write

pytestmark = [pytest.mark.by_version, pytest.mark.root]

MB, DAY = 10**6, 86400
STAYS = "leave_in_queue = true"
CONDITIONAL = "leave_in_queue = member(JobStatus, {3, 4}) && Wanted =!= false"
# It is true only while the quotes and backslashes keep their meaning.
AWKWARD = r"""leave_in_queue = size("it's `touch x` \"$HOME\" a\b") == 26"""
# The site's own rule comes after janitor's fragment, under a key that beats the plain one.
SITE_RULE = "SCHEDD.SYSTEM_PERIODIC_REMOVE_NAMES = Site\nSYSTEM_PERIODIC_REMOVE_Site = Marker\n"
PLAIN_RULE = "SYSTEM_PERIODIC_REMOVE = Marker\n"
KEYS = "removed", "fetched", "completed", "held"


class Second(Pool):
    def tool(self, name, *arguments, as_owner=False, **options):
        """An owner's tools find this schedd through SPOOL, but root's need its name."""
        naming = () if as_owner else ("-name", "two@localhost")
        return super().tool(name, *naming, *arguments, as_owner=as_owner, **options)


@contextlib.contextmanager
def host(settings):
    """Two schedds under one master."""
    first = Pool(second_schedd.settings("@HOME@/two") + ADMINISTERED + EVALUATE_OFTEN + settings)
    second = Second.__new__(Second)
    vars(second).update(vars(first))
    second.spool = make_dir(first.home / "two", DAEMON)
    second.env = first.env | {"_CONDOR_SPOOL": str(second.spool)}
    with first:
        wait_for(lambda: "two@" in first.tool("status", "-schedd"), "its ad in the collector")
        yield first, second


@pytest.fixture
def pool():
    with Pool(ADMINISTERED + EVALUATE_OFTEN + PLAIN_RULE + fragment("")) as pool:
        yield pool


def age(pool, job, days):
    pool.edit(job, EnteredCurrentStatus=int(time.time() - days * DAY))
    return job


def job_in(pool, state, days, extra="", size=MB, account=OWNER, flags=()):
    text = f"{NEVER_RUNS}{extra}\nqueue\n"
    job = pool.tool("submit", "-terse", *flags, "-", as_owner=account, input=text).split()[0]
    wait_for(lambda: pool.ad(job)["JobStatus"] == 1, "the job to be idle")
    if size:
        write(pool.job_dir(job) / "data", bytes(size))
    if state == "completed":
        pool.edit(job, CompletionDate=int(time.time()), JobStatus=4)
    else:
        pool.tool({"held": "hold", "removed": "rm"}[state], job)
    return age(pool, job, days)


def queued(pool, constraint="true"):
    return set(
        pool.tool("q", "-allusers", "-constraint", constraint, "-af:j", "QDate").split()[::2]
    )


def after_periodic_rules(pool):
    """A job that only the site's own rule removes shows that all jobs were tested since."""
    for _ in range(2):
        marker = pool.submit(f"{NEVER_RUNS}+Marker = true")
        wait_for(lambda job=marker: not pool.ad(job), "the site's own rule")
    return queued(pool)


def previewed(pool, janitor, lever):
    shown = "".join(shell(pool, janitor, line) for line in lever["preview"].splitlines())
    return set(re.findall(r"^ *(\d+\.\d+) ", shown, re.MULTILINE))


def in_jobs(pool):
    files = (path for level in pool.spool.glob("[0-9]*") for path in level.rglob("*"))
    return sum(path.stat().st_blocks * 512 for path in files if path.is_file())


def move_notices_back(pool, days):
    """As if that time had passed."""
    for job in queued(pool, "JanitorRemoveAfter > 0"):
        pool.edit(job, JanitorRemoveAfter=int(pool.ad(job)["JanitorRemoveAfter"] - days * DAY))


def held_dag(pool):
    """DAGMan, and the two held jobs of its node. Removing any of them would remove others."""
    submit_dag(pool, "one", f"{NEVER_RUNS}hold = true\nqueue 2\n", "JOB A one.sub\n")
    wait_for(lambda: len(queued(pool, "DAGManJobId > 0")) == 2, "the DAG's node", 60)
    (dagman,) = queued(pool, "JobUniverse == 7")
    pool.tool("hold", dagman)
    return {age(pool, job, 15) for job in (dagman, *queued(pool, "DAGManJobId > 0"))}


def old_jobs(pool):
    """For each option, the jobs that it takes beyond the earlier ones."""
    fetched = job_in(pool, "completed", 8, "leave_in_queue = JobStatus == 4", flags=["-spool"])
    pool.tool("transfer_data", fetched, as_owner=True)
    wait_for(lambda: pool.ad(fetched).get("StageOutFinish"), "the end of the fetch")
    factory = pool.submit(f"{NEVER_RUNS}max_materialize = 2", count=4).split(".")[0]
    wait_for(lambda: pool.ad(f"{factory}.1"), "the first jobs of the factory")
    pool.tool("hold", f"{factory}.0", f"{factory}.1")
    return {
        "removed": {job_in(pool, "removed", 0, text) for text in (STAYS, CONDITIONAL)},
        "fetched": {fetched},
        "completed": {
            job_in(pool, "completed", 8, STAYS, account=OTHER_OWNER),
            job_in(pool, "completed", 8, flags=["-spool"]),
        },
        "held": {
            *(job_in(pool, "held", 15, text) for text in ("", CONDITIONAL, AWKWARD)),
            job_in(pool, "held", 15, "leave_in_queue = JobStatus == 4 && 864000 || JobStatus == 3"),
            job_in(pool, "held", 15, size=0, account=OTHER_OWNER),
            *(age(pool, f"{factory}.{proc}", 15) for proc in range(2)),
        },
    }, {f"{factory}.2", f"{factory}.3"}


@pytest.mark.parametrize(
    ("local_name", "flags"), [("", []), ("two", []), ("two", ["--notice", "7d"])]
)
def test_each_option_takes_exactly_the_jobs_that_it_previews(tmp_path, local_name, flags):
    with host(fragment("") + SITE_RULE) as (first, second):
        ours, other = (second, first) if local_name else (first, second)
        janitor = Janitor(first, tmp_path)
        janitor.configure(local_name=local_name)
        # The other schedd has old jobs with the same ids.
        for _ in range(8):
            other.submit(f"{NEVER_RUNS}hold = true")
        other.tool("qedit", "-constraint", "true", "EnteredCurrentStatus", 1000)
        of_other = queued(other)
        taken, made_later = old_jobs(ours)
        opted_out = job_in(ours, "held", 15, "+JanitorSkip = true")
        routed = job_in(ours, "completed", 8, f'{STAYS}\n+Managed = "External"')
        accented = job_in(ours, "held", 15, 'leave_in_queue = Cmd != "\x1b[2Jé"')
        dag = held_dag(ours)
        young = job_in(ours, "held", 13, STAYS)
        opts_out, released = (job_in(ours, "held", 15, size=0) for _ in range(2))

        found = janitor.json("advise", *flags)

        assert {each["job"]: each["why"] for each in found["left_out"]} == {
            opted_out: "opted-out",
            routed: "managed-elsewhere",
            accented: "leave-in-queue",
        } | dict.fromkeys(dag, "removes-others")
        levers = levers_of(found)
        assert {key: previewed(first, janitor, levers[key]) for key in KEYS} == taken | {
            "completed": taken["completed"] | taken["fetched"],
            "held": taken["held"] | {opts_out, released},
        }
        assert levers["held"]["jobs"] == len(taken["held"]) + 2
        shown = janitor.run("advise", "--verbose", *flags).stdout
        assert f"no option removes: {len(found['left_out'])} jobs" in shown
        assert all(f"    {line}\n" in shown for line in levers["held"]["preview"].splitlines())
        # Jobs change after the report.
        age(ours, young, 20)
        ours.edit(opted_out, JanitorSkip="false")
        ours.edit(opts_out, JanitorSkip="true")
        ours.tool("release", released)
        ours.tool("hold", released)
        left = queued(ours)

        for key in KEYS:
            size = in_jobs(ours)
            apply(first, janitor, levers[key])
            if flags:
                assert queued(ours, "JanitorRemoveAfter > 0") == taken[key]
                assert (after_periodic_rules(ours), in_jobs(ours)) == (left, size)
                move_notices_back(ours, 7.1)
            left = left - taken[key] | (made_later if key == "held" else set())
            wait_for(lambda left=left: queued(ours) == left, f"the {key} jobs to leave", 30)
            assert size - in_jobs(ours) == levers[key]["added_allocated_bytes"] >= MB

        assert after_periodic_rules(ours) == left == queued(ours, "JobStatus != 3")
        assert after_periodic_rules(other) == of_other
        assert ours.ad(young)["LeaveJobInQueue"] is True
        assert not (first.work / "x").exists()


def test_a_pending_notice_is_shown_is_not_repeated_and_can_be_cancelled(pool, janitor):
    job, bare = job_in(pool, "held", 15, CONDITIONAL), job_in(pool, "held", 15, size=0)
    others = job_in(pool, "held", 15, account=OTHER_OWNER)
    assert janitor.json("explain", job)["remove_after"] is None
    first, again = (levers_of(janitor.json("advise", "--notice", n))["held"] for n in ("7d", "9d"))
    assert first["apply_as"] == "command"
    note = next(each["command"] for each in first["notes"] if each["owner"] == OWNER.pw_name)
    date = note.split()[-1]
    seconds = datetime.fromisoformat(date).timestamp()
    assert abs(seconds - time.time() - 7 * DAY) < 600
    words = f"will be removed on {time.strftime('%Y-%m-%d %H:%M', time.localtime(seconds))}"
    assert words in " ".join(shell(pool, janitor, note).split())

    apply(pool, janitor, first)
    shell(pool, janitor, f"! {again['then'][-1]}")  # It matches no job now.

    edited = pool.ad(job)["LeaveJobInQueue"]
    owner = "usage", "--owner", OWNER.pw_name
    assert words in " ".join(shell(pool, janitor, note).split())
    assert words in janitor.run("explain", job).stdout
    assert f"2 jobs ({job}, {bare}) {words}" in " ".join(janitor.run(*owner).stdout.split())
    explained = janitor.json("explain", job)
    assert (explained["remove_after"], explained["remarks"]) == (date, [])
    assert [each["job"] for each in janitor.json(*owner)["pending"][0]["jobs"]] == [job, bare]
    found = janitor.json("advise", "--notice", "7d")
    (pending,) = found["pending"]
    assert (pending["remove_after"], len(pending["jobs"])) == (date, 3)
    assert levers_of(found)["held"]["jobs"] == 0
    apply(pool, janitor, levers_of(found)["held"])
    shown = janitor.run("advise").stdout
    assert f"    {pending['cancel']}\n" in shown
    assert "lacks the rule" not in shown

    (narrowed,) = janitor.json("advise", "--owner", OTHER_OWNER.pw_name)["pending"]
    shell(pool, janitor, narrowed["cancel"])
    assert queued(pool, "JanitorRemoveAfter > 0") == {job, bare}
    (cancel,) = re.findall(r"condor_qedit .*", janitor.run("explain", job).stdout)
    shell(pool, janitor, cancel)
    assert queued(pool, "JanitorRemoveAfter > 0") == {bare}
    shell(pool, janitor, pending["cancel"])
    assert janitor.json("advise")["pending"] == []
    apply(pool, janitor, levers_of(janitor.json("advise", "--notice", "7d"))["held"])
    assert queued(pool, "JanitorRemoveAfter > 0") == {job, bare, others}
    assert pool.ad(job)["LeaveJobInQueue"] == edited

    stop_schedd(pool)
    assert len(janitor.json("advise")["pending"][0]["jobs"]) == 3
    assert "will be removed on" in janitor.run("explain", job).stdout


def test_a_notice_spares_jobs_that_changed_and_lapses_and_traps_no_job(pool, janitor):
    due, released, removed, opts_out, lapsed, unwanted, awkward = jobs = [
        job_in(pool, "held", 15, text) for text in (*[CONDITIONAL] * 6, AWKWARD)
    ]
    apply(pool, janitor, levers_of(janitor.json("advise", "--notice", "7d"))["held"])
    wait_for(lambda: time.time() > pool.ad(due)["JanitorNoticeGiven"] + 1, "a later second")
    pool.tool("release", released, as_owner=True)
    pool.tool("hold", released, as_owner=True)
    pool.edit(opts_out, JanitorSkip="true")
    pool.edit(lapsed, JanitorRemoveAfter=int(time.time()) - notice.LAPSES_AFTER)
    # The owners' own conditions still decide whether a job stays when they remove it.
    pool.edit(unwanted, Wanted="false")
    pool.tool("rm", removed, unwanted, awkward, as_owner=True)
    assert janitor.json("advise")["pending"][0]["jobs"] == [{"job": due, "owner": OWNER.pw_name}]

    move_notices_back(pool, 7.1)

    wait_for(lambda: not pool.ad(due), "the job whose notice is due", 30)
    assert after_periodic_rules(pool) == set(jobs) - {due, unwanted}
    assert queued(pool, "JobStatus == 3") == {removed, awkward}
    assert previewed(pool, janitor, levers_of(janitor.json("advise"))["held"]) == {lapsed}


def test_a_schedd_without_named_rules_gets_the_rule_beside_the_sites_own(tmp_path):
    earlier = "SYSTEM_PERIODIC_REMOVE_NAMES = JanitorHeld\n"
    with Pool(ADMINISTERED + EVALUATE_OFTEN + PLAIN_RULE + earlier) as pool:
        janitor = Janitor(pool, tmp_path)
        job, young = job_in(pool, "held", 15, STAYS), job_in(pool, "held", 1)
        claim_version(pool, janitor, "9.0.19")
        found = janitor.json("advise", "--notice", "7d")
        assert "Delete the lines that have JanitorHeld" in str(found["notices"])
        lever = levers_of(found)["held"]
        assert "_NAMES" not in lever["apply"]
        apply(pool, janitor, lever | {"apply": ""})
        assert "lacks the rule" in janitor.run("advise").stdout
        apply(pool, janitor, lever | {"then": lever["then"][:1]})
        assert "lacks the rule" not in janitor.run("advise").stdout
        move_notices_back(pool, 7.1)
        wait_for(lambda: not pool.ad(job), "the job to leave", 30)
        assert after_periodic_rules(pool) == {young}


def test_owner_and_constraint_narrow_the_jobs_and_a_fetch_is_known(pool, janitor):
    a, b = (job_in(pool, "held", 15, f'+Project = "{name}"') for name in "ab")
    c = job_in(pool, "held", 15, '+Project = "a"', account=OTHER_OWNER)
    costly = job_in(pool, "held", 15, '+Project = eval("Cmd")')
    fetched = job_in(pool, "completed", 1, STAYS, flags=["-spool"])
    pool.edit(fetched, StageOutFinish=int(time.time()))

    def offered(*flags):
        return previewed(pool, janitor, levers_of(janitor.json("advise", *flags))["held"])

    assert offered("--owner", OWNER.pw_name) == {a, b, costly}
    assert offered("--constraint", 'Project == "a"') == {a, c}
    assert offered("--constraint", 'Project == "a"', "--owner", OWNER.pw_name) == {a}
    assert "matches --owner" in janitor.run("advise", "--owner", "nobody").stdout
    assert "not a ClassAd expression" in janitor.fails("advise", "--constraint", "a) || (b", code=2)
    assert "too long" in janitor.fails("advise", "--notice", "99999999d", code=2)
    (item,) = janitor.json("usage", "--owner", OWNER.pw_name, "--job", fetched)["note"]
    assert "have been fetched" in item["why"]
    assert "transfer_data" not in json.dumps(item)
    stop_schedd(pool)
    assert levers_of(janitor.json("advise", "--constraint", 'Project == "a"'))["held"]["jobs"] == 2


def test_a_long_list_of_scattered_jobs_is_split_over_commands(pool, janitor):
    pool.submit(f"{NEVER_RUNS}hold = true", count=6000)
    wait_for(lambda: time.time() > pool.ad("1.5999")["EnteredCurrentStatus"] + 1, "a later second")
    flags = "--held-for", "0s", "--constraint", "ProcId % 2 == 0"
    lever = levers_of(janitor.json("advise", *flags))["held"]
    assert lever["then"]
    assert previewed(pool, janitor, lever) == {f"1.{proc}" for proc in range(0, 6000, 2)}
    apply(pool, janitor, lever)
    assert queued(pool, "JobStatus == 5") == {f"1.{proc}" for proc in range(1, 6000, 2)}


def test_the_lines_reach_their_own_schedd_from_a_shell_that_is_set_to_another(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    with Pool(ADMINISTERED) as other:
        ours, theirs = (job_in(each, "held", 15) for each in (pool, other))
        assert ours == theirs
        held = levers_of(janitor.json("advise"))["held"]
        apply(other, Janitor(other, tmp_path), held)
        wait_for(lambda: not queued(pool), "the job to leave")
        assert queued(other) == {theirs}


def test_the_lines_keep_a_leave_in_queue_that_was_changed_after_the_report(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    changed, same = (job_in(pool, "held", 15, CONDITIONAL) for _ in range(2))
    held = levers_of(janitor.json("advise", "--notice", "7d"))["held"]
    pool.edit(changed, LeaveJobInQueue="true")
    apply(pool, janitor, held)
    assert pool.ad(changed)["LeaveJobInQueue"] is True
    assert "JanitorRemoveAfter" in pool.ad(same)["LeaveJobInQueue"]


def test_a_line_that_is_run_too_late_gives_no_notice(pool, tmp_path):
    janitor, job = Janitor(pool, tmp_path), job_in(pool, "held", 15)
    line = levers_of(janitor.json("advise", "--notice", "1s"))["held"]["apply"]
    date = int(re.search(r"JanitorRemoveAfter=([0-9]+)", line)[1])
    wait_for(lambda: time.time() > date, "the notice's date")
    shell(pool, janitor, f"! {line}")
    assert after_periodic_rules(pool) == {job}


def test_flags_that_would_select_more_jobs_than_were_meant_are_refused_or_named(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    job_in(pool, "held", 15)
    for flags in ("--held-for 1M", "--owner a --owner b", "--constraint a --constraint b"):
        assert flags.split()[0] in janitor.run("advise", *flags.split(), code=2).stderr
    notices = janitor.json("advise", "--constraint", 'Projct =!= "keep"')["notices"]
    assert notices == ["--constraint names Projct, an attribute that no job has."]


def test_the_option_quarantine_purges_only_what_it_listed(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    janitor.configure(spools.ALL_RULES)
    orphan, listed = spools.orphan_job(pool)[0], spools.vm_job(pool)[0]
    janitor.run("--commit")
    for job in (orphan, listed):
        spools.backdate(pool.spool, job, 0.5)
    found = levers_of(janitor.json("advise"))
    later = spools.vm_job(pool)[0]
    janitor.run("--commit")
    for key, left in (("quarantine", {orphan, later}), ("orphans", {later})):
        assert found[key]["jobs"] == 1
        apply(pool, janitor, found[key])
        assert {entry["job"] for entry in janitor.json("quarantine", "list")["entries"]} == left
