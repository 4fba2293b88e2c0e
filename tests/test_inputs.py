"""Configuration and ads files, as people really save them."""

import msgspec
import pytest

from janitor import config
from janitor.errors import ConfigError
from tests.support.janitor import REPOSITORY
from tests.support.spools import vm_job

SAVED_AS = {
    "plain": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines around": lambda text: f"\n\n{text}\n\n\n".encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
}


def plain(settings):
    return msgspec.to_builtins(settings, enc_hook=str)


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_shipped_configuration_is_the_defaults(form):
    text = (REPOSITORY / "config/janitor.toml").read_text()
    assert plain(config.parse(SAVED_AS[form](text))) == plain(config.Config())


def test_values_in_any_case_and_spacing():
    parsed = config.parse(
        b'mode = "Dry Run"\ninterval = "5 Min"\npolicy.action = " DELETE"\n'
        b'policy.settle = "1h 30m"\n'
        b'quarantine.min_free = "10 GB"\nquarantine.retention = "1.5 days"'
    )
    assert (parsed.mode, parsed.policy.action) == ("dry-run", "delete")
    durations = parsed.interval, parsed.policy.settle, parsed.quarantine.retention
    assert [duration.seconds for duration in durations] == [300, 5400, 129_600]
    assert parsed.quarantine.min_free.of(0) == 10**10
    assert [config.Space(text).of(1000) for text in ("1 KiB", "2.5 %")] == [1024, 25]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("interval = 5", "interval: write the value with its unit"),
        ('interval = "5"', "interval: '5' is no duration"),
        ('interval = "0s"', "interval: must be longer"),
        ("interval = 5m", "need straight quotes"),
        ('mode = "yes"', "mode: 'yes' is neither dry-run nor commit"),
        ('Mode = "commit"', "unknown key Mode (did you mean mode?)"),
        ('[metrics]\nmode = "commit"', "unknown key metrics.mode (did you mean mode?)"),
        ('state_dir = "here"', "state_dir: 'here' is not an absolute path"),
        ('policy.settle = "-1m"', "policy.settle"),
        ("policy.max_jobs_per_sweep = 0", "policy.max_jobs_per_sweep"),
        ("policy.constraint = true", "policy.constraint"),
        ('quarantine.min_free = "1,5 GB"', "quarantine.min_free"),
        ('quarantine.min_free = "120%"', "quarantine.min_free"),
        ('metrics.listen = "9817"', "metrics.listen"),
        ("[series]\npattern = 'a{n}'", "series: Expected `array`"),
        ("[[series]]\nkeep = 1", "series[0]: Object missing required field `pattern`"),
        ("[[series]]\npattern = 'a*'", "series[0]: the pattern 'a*' must hold {n}"),
        pytest.param("#" * 2**21, "larger than 1 MiB", id="huge"),
    ],
)
def test_a_bad_configuration_names_its_key(tmp_path, content, message):
    (tmp_path / "c").write_text(content)
    with pytest.raises(ConfigError) as raised:
        config.load(tmp_path / "c")
    assert message in str(raised.value)


def test_the_flag_beats_the_environment(janitor, tmp_path):
    (tmp_path / "other").write_text('policy.action = "delete"')
    assert janitor.json("--config", tmp_path / "other")["action"] == "delete"
    janitor.config_file.write_text("[")
    janitor.run("--config", tmp_path / "other", "quarantine", "list")
    janitor.run("quarantine", "list", "--config", tmp_path / "other")


@pytest.mark.parametrize("style", ["-long", "-json"])
def test_saved_ads_give_the_schedds_own_plan(pool, janitor, tmp_path, style):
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
        ("ClusterId = 1\nProcId = 0\nJanitorSkip = 1 +\n", "no expression"),
        ("Owner = 1\n", "ClusterId"),
        ('[{"ClusterId": 1', "line 1"),
    ],
)
def test_bad_ads_name_the_cause(pool, janitor, tmp_path, content, message):
    (tmp_path / "ads").write_text(content)
    assert message in janitor.fails("--spool", pool.spool, "--ads", tmp_path / "ads", code=2)
