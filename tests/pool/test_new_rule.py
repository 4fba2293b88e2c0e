"""A rule that is added by following docs/adding-a-rule.md works everywhere."""

import re
import shutil
import signal
import time

import pytest

from tests.support import spools
from tests.support.janitor import REPOSITORY
from tests.support.manual import code, rows, section
from tests.support.pool import wait_for
from tests.support.reports import levers_of, rows_of
from tests.support.spools import ago, vanilla_job, write

PAGE = (REPOSITORY / "docs/adding-a-rule.md").read_text()
RULE = "scratch-files"
ON = f"rules.{RULE}.enabled = true\n"


@pytest.fixture(autouse=True)
def with_the_new_rule(janitor, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(REPOSITORY / "janitor", source / "janitor")
    for path, text in re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        (source / path).write_text(text)
    for path, cells in rows(section("adding-a-rule", "3. List both")).items():
        (list_name,), (line,) = map(code, cells)
        listing = (source / path).read_text()
        start = listing.index(f"\n{list_name}")
        end = start + re.search(r"\n[)}]\n", listing[start:]).start()
        module = f"\nfrom . import {RULE.replace('-', '_')}\n"
        (source / path).write_text(
            f"{listing[:start]}{module}{listing[start:end]}\n    {line}{listing[end:]}"
        )
    janitor.env["PYTHONPATH"] = str(source)


@pytest.fixture
def job(pool):
    job, directory = vanilla_job(pool, "transfer_input_files = /etc/input.scratch")
    write(directory / "old.scratch", size=1000, when=ago(100))
    write(directory / "new.scratch", size=200, when=ago(1))
    write(directory / "input.scratch", size=30, when=ago(100))
    write(directory / "_condor_own.scratch", size=4, when=ago(100))
    return job


def test_while_a_new_rule_is_off_each_report_says_what_it_would_free(janitor, job):
    plan = janitor.json("--dry-run")
    assert plan["totals"]["files"] == 0
    assert [(off["rule"], off["bytes"]) for off in plan["rules_off"]] == [(RULE, 1000)]
    assert f"{RULE} is off, and would free 1.0 kB" in janitor.run("--dry-run").stdout
    assert f"[rules.{RULE}]" in janitor.run("explain", job).stdout
    by_kind = rows_of(janitor.json("usage", "--job", job, "--by", "kind"))
    assert by_kind == {"scratch-file": 1234}
    lever = levers_of(janitor.json("advise"))[RULE]
    assert (lever["bytes"], lever["apply"]) == (1000, ON.strip())
    assert "Removes old files whose name ends in .scratch." in janitor.run("advise").stdout
    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        metrics = daemon.metrics()
    assert metrics[f"disabled_rule_bytes{{{RULE}}}"] == 1000
    assert metrics["spool_kind_bytes{scratch-file}"] == 1234


def test_the_man_page_describes_a_new_rule_and_its_keys(janitor):
    page = janitor.run("manual").stdout.replace("\\-", "-").replace("\\&", "")
    assert f"{RULE}\\fR\nRemoves old files whose name ends in .scratch." in page
    assert f'rules.{RULE}.age = "3d"\\fR\nNewer scratch files stay.' in page


def test_once_a_new_rule_is_on_it_takes_files_and_they_can_be_restored(pool, janitor, job):
    janitor.configure(ON)
    planned = janitor.job(job, "--dry-run")
    assert (planned["rule"], planned["remove"]) == (RULE, ["old.scratch"])
    (row,) = janitor.json("usage", "--job", job, "--by", "kind")["rows"]
    assert (row["key"], row["bytes"], row["reclaimable_bytes"]) == ("scratch-file", 1234, 1000)
    janitor.configure(ON, mode="commit")
    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        assert daemon.metrics()[f"rule_quarantined_bytes_total{{{RULE}}}"] == 1000
    assert spools.quarantined(pool.spool) == ["old.scratch"]
    janitor.run("quarantine", "restore", job)
    assert janitor.job(job, "--dry-run")["remove"] == []


def test_a_new_rule_obeys_its_constraint(janitor, job):
    janitor.configure(f'{ON}rules.{RULE}.constraint = "false"')
    assert janitor.json("--dry-run")["totals"]["files"] == 0


def test_the_service_rereads_an_unchanged_job_once_a_file_is_old_enough_for_a_rule(pool, janitor):
    _, directory = vanilla_job(pool)
    write(directory / "file.scratch", size=1000, when=time.time())
    janitor.configure(f'{ON}rules.{RULE}.age = "1h"')
    # The service reads its clock from this file, so that the test need not wait for an hour.
    ahead = write(janitor.home / "seconds-ahead", "60")
    clock = f"time.time = lambda real=time.time: real() + float(open('{ahead}').read())"
    (janitor.home / "source/sitecustomize.py").write_text(f"import time\n{clock}\n")

    def reclaimable_after_a_sweep(daemon):
        count = len(daemon.events("sweep"))
        daemon.process.send_signal(signal.SIGUSR1)
        wait_for(lambda: len(daemon.events("sweep")) > count, "a sweep")
        return daemon.metrics()[f"rule_reclaimable_bytes{{{RULE}}}"]

    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        assert reclaimable_after_a_sweep(daemon) == 0
        write(janitor.home / "next", "3601").replace(ahead)
        assert reclaimable_after_a_sweep(daemon) == 1000
