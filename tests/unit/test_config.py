"""The configuration file, as people save it."""

import msgspec
import pytest

from janitor import config
from janitor.errors import ConfigError
from tests.support.janitor import REPOSITORY
from tests.support.saved import SAVED_AS


def plain(settings):
    return msgspec.to_builtins(settings, enc_hook=str)


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_shipped_configuration_equals_the_defaults(form):
    text = (REPOSITORY / "config/janitor.toml").read_text()
    assert plain(config.parse(SAVED_AS[form](text))) == plain(config.Config())


def test_values_are_accepted_in_any_case_and_spacing():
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
        ("interval = 5m", "Use straight quotes"),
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
def test_a_configuration_error_names_the_key(tmp_path, content, message):
    (tmp_path / "c").write_text(content)
    with pytest.raises(ConfigError) as raised:
        config.load(tmp_path / "c")
    assert message in str(raised.value)
