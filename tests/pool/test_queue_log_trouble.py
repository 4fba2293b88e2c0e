"""A queue's log that has filled a volume of its own, or that the schedd cannot read."""

import re

import pytest

from tests.support import spools
from tests.support.faults import real_queue
from tests.support.full_volumes import (
    edit_until_the_schedd_dies,
    small_volume,
    start_schedd,
    stop_schedd,
)
from tests.support.janitor import Janitor
from tests.support.limits import findings
from tests.support.pool import BACKED_OFF, Pool
from tests.support.reports import ADMINISTERED, shell

pytestmark = pytest.mark.by_version


@pytest.mark.root
def test_the_volume_of_the_queues_log_counts_as_much_as_the_spools(tmp_path):
    with (
        small_volume("size=4m") as volume,
        Pool(f"{ADMINISTERED}{BACKED_OFF}JOB_QUEUE_LOG = {volume}/job_queue.log") as pool,
    ):
        janitor, log = Janitor(pool, tmp_path), volume / "job_queue.log"
        job, _ = spools.vanilla_job(pool)
        (healthy,) = findings(janitor, "queue-log")
        assert healthy.startswith(f"ok: {volume} has")
        while log.stat().st_size < 3_850_000:
            pool.edit(job, Remark=f'"{log.stat().st_size}{"x" * 60_000}"')

        nearly_full, no_room = findings(janitor, "queue-log")
        assert re.match(rf"warning: {volume} is 9\d% full", nearly_full)
        assert "may be unable to start again" in no_room
        with janitor.serve() as daemon:
            daemon.wait_for("sweep", result="success")
            metrics = daemon.metrics()
        assert metrics[f"spool_size_bytes{{{volume}}}"] == 4 * 2**20
        assert metrics[f"spool_free_bytes{{{volume}}}"] < 400_000
        assert metrics[f"queue_log_volume{{{volume}}}"] == 1
        assert metrics["queue_log_bytes"] >= 3_850_000

        edit_until_the_schedd_dies(pool, job)

        for command in ("usage", "advise"):
            shown = janitor.run(command).stdout
            assert f"{volume} (holds the job queue log): 0 B free of 4.2 MB (100% full)" in shown
            assert f"The likely cause is {log}." in shown
            found = janitor.json(command)
            assert [root["path"] for root in found["roots"]] == [str(pool.spool)]
            assert found["queue_log"]["own_volume"]["free_bytes"] == 0


@pytest.fixture
def stopped():
    """A pool with two jobs, whose schedd is down."""
    with Pool(ADMINISTERED + BACKED_OFF) as pool:
        for _ in range(2):
            spools.vanilla_job(pool, r'+Odd = "a \"b\" c\d é"' + "\n+List = {1, 2.5E+03}")
        stop_schedd(pool)
        yield pool


def append(pool, text):
    """Returns the number of the first new line."""
    log = pool.spool / "job_queue.log"
    before = log.read_bytes()
    log.write_bytes(before + text.encode())
    return before.count(b"\n") + 1


LATER = "103 2.0 Later 42\n106 \n"
# A write was cut short, and the next transaction's 105 landed on the same line.
REFUSED = {
    "in-an-expression": "103 1.0 PeriodicHold ( NumJobStarts > 7 ) 105 \n",
    "in-a-string": '103 1.0 Remark "half105 \n',
    "in-a-name": "103 1.0 Rem105 \n",
    "in-the-number": "10105 \n",
    "without-the-space": "105\n103 1.0 PeriodicHold ( NumJobStarts > 7 ) 105\n",
}


@pytest.mark.parametrize("torn", REFUSED.values(), ids=REFUSED)
def test_a_log_that_the_schedd_refuses_is_reported_and_the_way_out_works(stopped, tmp_path, torn):
    janitor, log = Janitor(stopped, tmp_path), stopped.spool / "job_queue.log"
    line = append(stopped, f"105 \n{torn}{LATER}") + 1
    damaged = log.read_bytes()
    assert not start_schedd(stopped)

    said = f"{log} is damaged at line {line}. The schedd will refuse to start"
    shown = janitor.run("advise").stdout
    assert said in shown
    assert torn.splitlines()[-1].strip() in shown
    assert said in janitor.run("usage").stdout
    assert said in findings(janitor, "queue-log", code=1)[0]
    assert log.read_bytes() == damaged

    stop, confirm, edit, _ = (
        step["command"] for step in janitor.json("advise")["by_hand"]["repair"]
    )
    edit = edit.replace("ELSEWHERE", str(tmp_path))
    shell(stopped, janitor, f"{stop} && {confirm} && {edit} && ! ( {edit} )")
    assert [copy.read_bytes() for copy in tmp_path.glob("job_queue.log.*")] == [damaged]
    assert janitor.json("advise")["log_damage"] is None
    assert start_schedd(stopped)
    assert (stopped.ad("1.0")["JobStatus"], stopped.ad("2.0")["Later"]) == (5, 42)


@pytest.mark.parametrize("end", ["", '105 \n103 1.0 Remark "ha', "105 \n103 1.0 Hold ( 1 \n"])
def test_a_log_that_is_torn_only_at_its_end_is_not_called_damaged(stopped, tmp_path, end):
    append(stopped, end)
    assert "damaged" not in Janitor(stopped, tmp_path).run("advise").stdout
    assert start_schedd(stopped)


def test_zeros_after_which_the_schedd_forgets_the_rest_are_reported(stopped, tmp_path):
    line = append(stopped, "\0" * 4096 + f"105 \n{LATER}")
    found = Janitor(stopped, tmp_path).json("advise")
    damage = found["log_damage"]
    assert "may have held whole jobs" in str(found["by_hand"]["repair"])
    assert (damage["lines"][0]["line"], damage["refused"]) == (line, False)
    assert start_schedd(stopped)
    assert "Later" not in stopped.ad("2.0")


@pytest.mark.parametrize(
    "value", [r"'a\'b'", "(" * 600 + "1" + ")" * 600, "[a = {1}].a[0] ?: -1"], ids=len
)
def test_an_odd_value_that_the_schedd_may_accept_is_not_called_damage(janitor, tmp_path, value):
    log = tmp_path / "job_queue.log"
    log.write_text(f"107 1 CreationTimestamp 1\n105 \n103 1.0 Odd {value}\n106 \n")
    janitor.env["_CONDOR_JOB_QUEUE_LOG"] = str(log)
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(tmp_path / "none")
    assert janitor.json("advise")["log_damage"] is None
    log.write_text(log.read_text().replace(value, "( 1"))
    assert janitor.json("advise")["log_damage"]["bad_lines"] == 1


def test_the_log_answers_if_the_schedd_fails_in_the_middle_of_a_report(pool, janitor):
    job, _ = spools.vanilla_job(pool)
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(janitor.home / "none")
    with real_queue(janitor) as queue:
        (found,) = queue.or_its_log(lambda each: each.matching(["true"]))
    assert list(map(str, found)) == [job]
