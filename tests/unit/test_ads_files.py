"""Files of ads, read as HTCondor would read them."""

from pathlib import Path

import pytest

from janitor.condor.messages import AdminExpressions
from janitor.condor.worker import adsfile
from janitor.core import Status
from janitor.core.errors import ConfigError
from tests.support.saved import SAVED_AS

DATA = Path(__file__).parents[1] / "data/inputs"
ONE, TWO = (f"ClusterId = {cluster}\nProcId = 0\nJobStatus = 1\n" for cluster in (1, 2))
JSON_ONE, JSON_TWO = (
    f'{{"ClusterId": {cluster}, "ProcId": 0, "JobStatus": 1}}' for cluster in (1, 2)
)


@pytest.fixture
def states(tmp_path):
    def read(content, save=str.encode):
        (tmp_path / "ads").write_bytes(save(content))
        return {
            str(job.id): job.status
            for job in adsfile.read(str(tmp_path / "ads"), AdminExpressions())
        }

    return read


@pytest.mark.parametrize(
    "content",
    [
        (DATA / "repeated-attribute.ads").read_text(),
        ONE + "JOBSTATUS = 2\nJobStatus = 4\njobstatus=5\n",
        ONE + "clusterid=1\nProcId   = 0\nJobStatus = 5\n",
        JSON_ONE[:-1] + ', "jobstatus": 2, "ProcId": 0, "JobStatus": 5}',
    ],
)
def test_the_last_value_of_a_repeated_attribute_counts(states, content):
    for save in SAVED_AS.values():
        assert states(content, save) == {"1.0": Status.HELD}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ONE + TWO, "line 4 sets ClusterId again"),
        (ONE + "procid = 1\n", "line 4 sets procid again"),
        (JSON_ONE[:-1] + ', "ProcId": 1}', "sets ProcId again"),
        (JSON_ONE[:-1] + ', "clusterid": 2}', "sets clusterid again"),
    ],
)
def test_two_ads_with_no_separator_are_an_error(states, content, message):
    with pytest.raises(ConfigError, match=message):
        states(content)


@pytest.mark.parametrize(
    "content",
    [
        (DATA / "banners.ads").read_text(),
        f"***\n{ONE}***\n{TWO}",
        f"{ONE}\n*** ProcId = 0 ClusterId = 1\n\n{TWO}*** EPOCH ClusterId=2 ProcId=0\n***",
        f"\n-- Schedd: a : <127.0.0.1:1>\n{ONE}\n-- Schedd: b : <127.0.0.1:2>\n{TWO}",
        f"{JSON_ONE}\n{JSON_TWO}\n",
        f"[{JSON_ONE}]\n[]\n[{JSON_TWO}]\n",
    ],
)
def test_every_separator_that_htcondor_puts_between_ads_is_understood(states, content):
    for save in SAVED_AS.values():
        assert states(content, save) == {"1.0": Status.IDLE, "2.0": Status.IDLE}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        (" \n\t\n", "it is empty"),
        ("[]", "it holds no job ad"),
        ("[\n]\n", "it holds no job ad"),
        ("# saved today\n-- Schedd: a\n***\n", "it holds no job ad"),
    ],
)
def test_a_file_with_no_ad_is_an_error_and_not_an_empty_queue(states, content, message):
    for save in SAVED_AS.values():
        with pytest.raises(ConfigError, match=message):
            states(content, save)


@pytest.mark.parametrize(
    ("content", "where"),
    [
        (ONE + " \nJanitorSkip = true\n", "the ad that ends at line 5"),
        (f'[{JSON_ONE}, {{"ClusterId": "2", "ProcId": 0}}]', "ad number 2"),
    ],
)
def test_an_ad_with_no_id_is_pointed_out(states, content, where):
    with pytest.raises(ConfigError, match=f"ClusterId and ProcId .{where}"):
        states(content)
