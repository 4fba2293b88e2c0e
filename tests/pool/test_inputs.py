"""Configuration, ads files and event logs, as people really save them."""

from pathlib import Path

import pytest

from tests.support.saved import SAVED_AS
from tests.support.spools import vm_job


def test_the_config_flag_overrides_the_environment(janitor, tmp_path):
    (tmp_path / "other").write_text('policy.action = "delete"')
    assert janitor.json("--config", tmp_path / "other")["action"] == "delete"
    janitor.config_file.write_text("[")
    janitor.run("--config", tmp_path / "other", "quarantine", "list")
    janitor.run("quarantine", "list", "--config", tmp_path / "other")


@pytest.mark.parametrize("style", ["-long", "-json"])
@pytest.mark.by_version
def test_saved_ads_give_the_same_plan_as_the_schedd(pool, janitor, tmp_path, style):
    vm_job(pool, '+JanitorSkip = Wish > 1\n+Wish = 0\n+Note = "a \\"b\\" C:\\x \u00e9"')
    vm_job(pool, "+JanitorSkip = Wish > 1\n+Wish = 2")
    vm_job(pool, '+VMPARAM_Future = "isoOLD000.iso"')
    live = janitor.json()["jobs"]
    text = pool.tool("q", "-allusers", style)
    del janitor.env["CONDOR_CONFIG"]
    for save in SAVED_AS.values():
        (tmp_path / "ads").write_bytes(save(text))
        saved = janitor.json("--spool", pool.spool, "--ads", tmp_path / "ads")["jobs"]
        assert (saved[0], saved[2]) == (live[0], live[2])
        assert len(saved[1]["remove"]) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ID OWNER SUBMITTED\n", "line 1 is not"),
        ("ClusterId = 1\nProcId = 0\nProcId = 1\n", "line 3 sets ProcId again"),
        ("ClusterId = 1\nProcId = 0\nJanitorSkip = 1 +\n", "not a ClassAd expression"),
        ("Owner = 1\n", "ClusterId"),
        ('[{"ClusterId": 1', "line 1"),
        ("", "it is empty"),
    ],
)
def test_a_bad_ads_file_gives_an_error_that_names_the_cause(
    pool, janitor, tmp_path, content, message
):
    (tmp_path / "ads").write_text(content)
    assert message in janitor.fails("--spool", pool.spool, "--ads", tmp_path / "ads", code=2)


@pytest.mark.parametrize(
    ("name", "ending", "shown"),
    [
        ("evicted-then-held", "evicted", "more memory"),
        ("new-year", "evicted", "2h"),
        ("neighbour-unreadable", "evicted", "Skipped 1 unreadable event"),
        ("run-never-ends", "lost", "the job is held"),
    ],
)
def test_explain_reads_awkward_event_logs(pool, janitor, name, ending, shown):
    job, _, _ = vm_job(pool, f"log = {name}.log")
    sample = (Path(__file__).parents[1] / f"data/inputs/{name}.log").read_text()
    events = sample.replace("(002.", "(999999.").replace("(001.", f"({job.split('.')[0]}.")
    (pool.work / f"{name}.log").write_bytes(events.replace("\n", "\r\n").encode("utf-8-sig"))
    assert [run["ending"] for run in janitor.json("explain", job)["runs"]] == [ending]
    assert shown in " ".join(janitor.run("explain", job).stdout.split())
