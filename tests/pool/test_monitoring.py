"""The shipped scrape example, rules and dashboard, on a real Prometheus and the real daemon."""

import itertools
import json
import re
import signal

import pytest

from janitor.service.metrics import ERROR_KINDS, RESULTS
from tests.support import past
from tests.support.janitor import Janitor
from tests.support.limits import limited_pool
from tests.support.monitoring import ALERTS, DASHBOARD, DOCS, TARGETS, scraped, watching
from tests.support.pool import OWNER, wait_for
from tests.support.prometheus import promtool
from tests.support.spools import snapshot, vanilla_job, vm_job, write

METRIC = re.compile(r"\bjanitor_\w+")
# The limit is exceeded, since one metric has no value otherwise.
LIMITS_AND_RESERVE = 'limits.owner = "1kB"\nreserve.size = "1MB"'


def size(directory, only=None):
    files = snapshot(directory)
    return sum(files[name][1] for name in (files if only is None else only))


def grow_and_fill_the_quarantine(pool, janitor):
    """Some metrics have no value without that."""
    vm_job(pool)
    janitor.run("--commit")
    past.swept(janitor.state_dir, pool.spool, 3600)
    write(vanilla_job(pool)[1] / "data")


def test_the_metrics_in_prometheus_match_the_bytes_on_disk(pool, janitor):
    _, directory, stale = vm_job(pool)
    _, opted_out, _ = vm_job(pool, "+JanitorSkip = true")
    gain, total = size(directory, stale), size(directory) + size(opted_out)
    quarantine = pool.spool / "janitor-quarantine"
    with janitor.serve() as daemon, watching(janitor) as prometheus:
        numbers = itertools.count(2)

        def sweep(**keys):
            number = next(numbers)
            janitor.configure(mode="commit", min_free="0%", **keys)
            daemon.process.send_signal(signal.SIGHUP)
            daemon.wait_for("reloaded", number - 1)
            daemon.process.send_signal(signal.SIGUSR1)
            scraped(prometheus, number)
            return not any(quarantine.glob("*/files"))

        def expect(in_jobs, **values):
            assert {name: prometheus.value(f"janitor_{name}") for name in values} == values
            states = prometheus.by("state", "janitor_spool_bytes")
            assert states["held"] == size(directory) + size(opted_out) == in_jobs
            assert states["quarantine"] == size(quarantine)
            assert prometheus.by("owner", "janitor_owner_spool_bytes") == {OWNER.pw_name: in_jobs}

        scraped(prometheus, 1)
        expect(total, commit_mode=0, schedd_up=1, reclaimable_bytes=gain, quarantine_bytes=0)
        assert prometheus.by("reason", "janitor_jobs_skipped > 0") == {"opted-out": 1}
        assert set(prometheus.by("root", "janitor_spool_free_bytes > 0")) == {str(pool.spool)}

        sweep()
        sweep()  # It finds nothing more, and must count nothing twice.
        (held,) = quarantine.glob("*/files")
        assert size(held) == gain
        expect(
            total - gain,
            commit_mode=1,
            reclaimable_bytes=0,
            quarantine_bytes=gain,
            quarantined_bytes_total=gain,
            freed_bytes_total=0,
        )

        wait_for(lambda: sweep(retention="1s"), "a sweep that empties the quarantine")
        expect(
            total - gain, quarantine_bytes=0, quarantined_bytes_total=gain, freed_bytes_total=gain
        )
        assert prometheus.value("sum(janitor_errors_total)") == 0
        assert prometheus.by("rule", "janitor_rule_freed_bytes_total > 0") == {"vmware": gain}


@pytest.fixture
def limited():
    with limited_pool() as pool:
        yield pool


def test_every_shipped_query_runs_on_metrics_that_exist(limited, tmp_path):
    pool, janitor = limited, Janitor(limited, tmp_path)
    grow_and_fill_the_quarantine(pool, janitor)
    vm_job(pool)
    vm_job(pool, "+JanitorSkip = true")
    janitor.configure(LIMITS_AND_RESERVE, interval="1s", min_free="0%")
    with janitor.serve() as daemon, watching(janitor) as prometheus:
        wait_for(lambda: prometheus.query("janitor_limits_in_force == 1"), "the limits")
        scraped(prometheus, 1)
        scraped(prometheus, prometheus.value('janitor_sweeps_total{result="success"}') + 2)
        real = set(prometheus.api("label/__name__/values"))
        labels = set(prometheus.api("labels"))

        for target in TARGETS:
            query = re.sub(r"\$__(range|interval)", "1h", target["expr"])
            assert 'instance=~"$instance"' in query
            rows = prometheus.query(query.replace("$instance", f"127.0.0.1:{janitor.port}"))
            assert rows, f"an empty panel: {query}"
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(rows[0]["metric"])
            assert not prometheus.query(query.replace("$instance", "another"))
        # Nothing made up, and nothing left out.
        assert set(METRIC.findall(json.dumps(DASHBOARD))) == set(filter(METRIC.match, real))

        for name, rule in ALERTS.items():
            assert bool(prometheus.query(rule["expr"])) == (name == "JanitorLimitExceeded"), name
            selectors = re.findall(r"\b(?:janitor_\w+|up)\b(?:{.*?})?", rule["expr"])
            assert selectors
            assert all(map(prometheus.query, selectors)), name
            assert set(re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))) <= labels | {
                "janitor"
            }

        def health():
            (group,) = prometheus.api("rules")["groups"]
            found = {rule["name"]: rule["health"] for rule in group["rules"]}
            return "unknown" not in found.values() and found

        assert wait_for(health, "the rules to be evaluated") == dict.fromkeys(ALERTS, "ok")
        daemon.process.send_signal(signal.SIGTERM)
        wait_for(lambda: prometheus.query('ALERTS{alertname="JanitorDown"}'), "JanitorDown")


def test_the_metrics_are_well_formed_and_as_documented(pool, janitor):
    grow_and_fill_the_quarantine(pool, janitor)
    vm_job(pool)
    janitor.configure(LIMITS_AND_RESERVE, min_free="0%")
    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        exposition = daemon.scrape()
    assert promtool("check", "metrics", stdin=exposition) == (0, "")
    textfile = janitor.home / "janitor.prom"
    janitor.configure(textfile=textfile)
    janitor.run("--commit")
    assert "janitor_quarantined_bytes_total" in textfile.read_text()
    assert promtool("check", "metrics", stdin=textfile.read_text()) == (0, "")

    real = {}
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)$", exposition, re.M):
        sample = re.search(rf"^{name}({{.*}})? ", exposition, re.M)[0]
        real[name] = (kind, set(re.findall(r'(\w+)="', sample)))
    rows = re.findall(r"^\| `(janitor_\w+)` \| (\w+) \|(.*?)\| \S", DOCS, re.M)
    assert {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows} == real
    states = re.findall(r'^janitor_spool_bytes{state="(.*?)"', exposition, re.M)
    assert [v for v in (*states, *ERROR_KINDS, *RESULTS.values()) if f"`{v}`" not in DOCS] == []
