"""A reload that arrives while a sweep of the service waits for the schedd."""

import signal

import pytest

from tests.support import spools
from tests.support.faults import children, frozen
from tests.support.pool import wait_for
from tests.support.spools import quarantined, snapshot

CORES = "rules.core-dumps.enabled = true"
DELETING = {"mode": "commit", "action": "delete", "timeout": "1h"}


def wait_for_the_query(janitor, daemon):
    wait_for(lambda: janitor.state_dir.exists() and children(daemon.process.pid), "the query")


def reload_during_a_sweep(pool, janitor, rules, **keys):
    """Returns the results of that sweep, and of the one that follows by itself."""
    with frozen(pool) as thaw, janitor.serve() as daemon:
        wait_for_the_query(janitor, daemon)
        janitor.configure(rules, **keys)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for("reloaded")
        thaw()
        return daemon.wait_for("sweep")["result"], daemon.wait_for("sweep", 2)["result"]


@pytest.mark.parametrize(
    ("rules", "keys"),
    [
        (CORES, {"mode": "dry-run"}),
        ("", {}),
        (f'{CORES}\nrules.core-dumps.age = "30d"', {}),
        (CORES, {"constraint": "false"}),
    ],
    ids=["dry run", "rule off", "greater age", "constraint"],
)
def test_no_move_begins_after_a_reload_that_forbids_it(pool, janitor, rules, keys):
    _, directory, _ = spools.core_job(pool)
    before = snapshot(directory)
    janitor.configure(CORES, **DELETING)
    results = reload_during_a_sweep(pool, janitor, rules, **DELETING | keys)
    assert (results, snapshot(directory)) == (("interrupted", "success"), before)


def test_the_sweep_after_a_reload_uses_the_new_action(pool, janitor):
    _, _, stale = spools.vm_job(pool)
    janitor.configure(**DELETING)
    reload_during_a_sweep(pool, janitor, "", **DELETING | {"action": "quarantine"})
    assert set(quarantined(pool.spool)) == stale


def test_no_purge_begins_after_a_reload_that_keeps_entries_longer(pool, janitor):
    job, _, stale = spools.vm_job(pool)
    janitor.run("--commit")
    spools.backdate(pool.spool, job, 100)
    janitor.configure(min_free="0%", **DELETING)
    reload_during_a_sweep(pool, janitor, "", min_free="0%", retention="30d", **DELETING)
    assert set(quarantined(pool.spool)) == stale


def test_a_reload_that_changes_nothing_lets_the_sweep_go_on(pool, janitor):
    _, directory, stale = spools.vm_job(pool)
    janitor.configure('publish.min_size = "1GB"', min_free="1GB", **DELETING)
    with frozen(pool) as thaw, janitor.serve() as daemon:
        wait_for_the_query(janitor, daemon)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for("reloaded")
        thaw()
        assert daemon.wait_for("sweep")["result"] == "success"
    assert not stale & spools.names(directory)
