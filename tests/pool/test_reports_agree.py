"""On a spool with every rule and kind, the reports give known results and agree with each other."""

import types

import pytest

from janitor import rules
from tests.support import varied_spool
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, Pool
from tests.support.reports import levers_of, rows_of

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("varied-spool")]

EVERY_RULE = "".join(f"rules.{rule.name}.enabled = true\n" for rule in rules.optional())
GB = 10**9


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Pool(EXECUTE_NODE) as pool:
        jobs = varied_spool.build(pool, Janitor(pool, tmp_path_factory.mktemp("builder")))
        yield types.SimpleNamespace(pool=pool, jobs=jobs)


@pytest.fixture
def janitor(site, tmp_path):
    return Janitor(site.pool, tmp_path)


def metrics_of(janitor):
    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        return daemon.metrics()


def bytes_by_rule(document, key):
    return {item["rule"]: item["bytes"] for item in document[key]}


def test_each_job_gets_the_expected_rule_skip_reason_and_reclaimable_bytes(site, janitor):
    janitor.configure(EVERY_RULE)
    plans = {plan["id"]: plan for plan in janitor.json("--dry-run")["jobs"]}
    found = {
        name: (plans[job]["rule"], plans[job]["skipped"], plans[job]["bytes"])
        for name, job in site.jobs.items()
        if job in plans
    }
    assert found == {
        "quarantined": ("vmware", None, 0),
        "vmware": ("vmware", None, 6067),
        "kvm": ("kvm", None, 0),
        "series": ("series", None, 24),
        "dated in the future": ("series", "future-time", 0),
        "deletes": ("deleted-by-job", None, 10_400_000_000),
        "deletes and says so": ("deleted-by-job", None, 10_400_000_000),
        "opted out": ("vmware", "opted-out", 0),
        "bad series": ("none", "bad-series", 0),
        "cores": ("core-dumps", None, 436),
        "everything": ("series", None, 302),
        "dead transfer": ("dead-transfers", None, 8),
        "uploading": ("series", "transferring", 0),
        "committing": ("series", "commit-pending", 0),
        "orphan": ("orphans", None, 12),
        "running": ("series", None, 10),
    }


def test_each_jobs_bytes_are_counted_under_the_expected_kinds(site, janitor):
    names = {job: name for name, job in site.jobs.items()}
    found = {}
    for row in janitor.json("usage", "--by", "job,kind")["rows"]:
        if name := names.get(row["keys"]["job"]):
            found.setdefault(name, {})[row["keys"]["kind"]] = row["bytes"]
    assert found == {
        "quarantined": {"current-checkpoint": 6063},
        "vmware": {"superseded": 6067, "current-checkpoint": 6063},
        "kvm": {"current-checkpoint": 70},
        "series": {"current-checkpoint": 24, "superseded": 24},
        "undeclared series": {"unclaimed-checkpoint": 500},
        "dated in the future": {"current-checkpoint": 52},
        "deletes": {"unclaimed-checkpoint": 15_600_000_000},
        "deletes and says so": {
            "superseded": 11_700_000_000,
            "unclaimed-checkpoint": 3_900_000_000,
        },
        "opted out": {"current-checkpoint": 6063, "superseded": 6063},
        "bad series": {"unclaimed-checkpoint": 48},
        "cores": {"core-dump": 654, "unclaimed-checkpoint": 100},
        "everything": {
            "unclaimed-checkpoint": 700,
            "core-dump": 436,
            "dead-transfer": 60,
            "htcondor": 30,
            "current-checkpoint": 24,
            "superseded": 24,
            "input": 5,
            "log": 3,
        },
        "dead transfer": {"dead-transfer": 8, "other": 4},
        "uploading": {"unclaimed-checkpoint": 50, "current-checkpoint": 24, "superseded": 24},
        "committing": {"unclaimed-checkpoint": 40, "current-checkpoint": 24, "superseded": 24},
        "orphan": {"orphan": 8},
        "running": {"unclaimed-checkpoint": 80, "current-checkpoint": 20, "superseded": 10},
        "running locally": {"unclaimed-checkpoint": 30},
        "completed": {"result": 30},
        "removed": {"unclaimed-checkpoint": 30},
    }


def plan_that_every_report_agrees_with(janitor, settings):
    janitor.configure(settings)
    plan, levers = janitor.json("--dry-run"), levers_of(janitor.json("advise"))
    metrics, total = metrics_of(janitor), plan["totals"]["bytes"]
    assert total > 10 * GB
    assert janitor.json("usage")["totals"]["reclaimable_bytes"] == total
    orphans = bytes_by_rule(plan, "rules").get("orphans", 0)  # They have their own option.
    assert levers["sweep"]["bytes"] + orphans == metrics["reclaimable_bytes"] == total
    for rule, size in bytes_by_rule(plan, "rules").items():
        assert metrics[f"rule_reclaimable_bytes{{{rule}}}"] == size
    for rule, size in bytes_by_rule(plan, "rules_off").items():
        assert metrics[f"disabled_rule_bytes{{{rule}}}"] == levers[rule]["added_bytes"] == size
    return plan


def test_every_report_gives_the_same_reclaimable_bytes_and_the_estimates_come_true(janitor):
    before = plan_that_every_report_agrees_with(janitor, "")
    after = plan_that_every_report_agrees_with(janitor, EVERY_RULE)
    estimates = bytes_by_rule(before, "rules_off")
    assert list(estimates) == [rule.name for rule in rules.optional()]
    assert sum(estimates.values()) == after["totals"]["bytes"] - before["totals"]["bytes"]


def test_jobs_beyond_max_jobs_per_sweep_still_count_in_each_rules_reclaimable_bytes(janitor):
    janitor.configure(EVERY_RULE)
    unlimited = bytes_by_rule(janitor.json("--dry-run"), "rules")
    janitor.configure(EVERY_RULE, max_jobs_per_sweep=1)
    metrics = metrics_of(janitor)
    by_rule = {rule.name: metrics[f"rule_reclaimable_bytes{{{rule.name}}}"] for rule in rules.RULES}
    assert by_rule == unlimited | {"libvirt": 0}


def test_the_spool_has_every_kind_and_the_metrics_agree_with_usage(janitor):
    janitor.configure('reserve.size = "1MB"', min_free="0%")
    metrics_of(janitor)  # The service makes the reserve after its sweep.
    by_kind, metrics = rows_of(janitor.json("usage", "--by", "kind")), metrics_of(janitor)
    janitor.run("reserve", "release")
    assert sorted([*by_kind, "in-doubt", "unused-scratch"]) == sorted(rules.all_kinds())
    # The daemons go on writing their own files.
    for kind in by_kind.keys() - {"htcondor", "queue-log", "history"}:
        assert metrics[f"spool_kind_bytes{{{kind}}}"] == by_kind[kind]
