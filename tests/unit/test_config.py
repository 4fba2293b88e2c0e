"""The configuration file, as people save it."""

import msgspec
import pytest

from janitor import config
from janitor.core.errors import ConfigError
from janitor.core.units import Space
from tests.support.janitor import REPOSITORY, Janitor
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
    assert [Space(text).of(1000) for text in ("1 KiB", "2.5 %")] == [1024, 25]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("interval = 5", "interval: write the value with its unit"),
        ('interval = "5"', "interval: '5' is not a duration"),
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
        ("[[series]]\npattern = 'a*'", "series[0]: the pattern 'a*' must contain {n}"),
        ("limits.owner = 500", "limits.owner: write the value with its unit"),
        ('limits.owner = "10%"', "limits.owner: '10%' is not a size"),
        ('limits.owner = "9999PB"', "less than 9 EB"),
        ('limits.wait = "2d"', "limits.wait: has no effect without limits.owner"),
        ('limits = {owner = "1GB", wait = "121h"}', "limits.wait: must be between 1s and 5d"),
        ('limits = {owner = "1GB", wait = "0s"}', "limits.wait: must be between 1s and 5d"),
        ('limits.job = "0B"', "limits.job: must be at least 1kB"),
        ('reserve.size = "0B"', "reserve.size: must be at least 1kB"),
        ('limits.by = "a || b"', "limits.by: 'a || b' is not the name of a job attribute"),
        ('limits.by = "Parent"', "limits.by: 'Parent' is not the name of a job attribute"),
        ('limits.owners = "1TB"', "limits.owners: Expected `object`"),
        ('limits.owners.jo.smith = "much"', "limits.owners.jo.smith: 'much' is not a size"),
        (
            '[limits.owners]\na.b = "1B"\n"a.b" = "2B"',
            "limits.owners.a.b: this name is given",
        ),
        ('[limits.owners]\n"a\\nb" = "1TB"', "cannot pass the name 'a\\nb'"),
        ('[limits]\nastro = "1TB"', "unknown key limits.astro"),
        pytest.param(
            "".join(f'limits.owners.o{n} = "1B"\n' for n in range(501)), "at most 500", id="many"
        ),
        pytest.param("#" * 2**21, "larger than 1 MiB", id="huge"),
    ],
)
def test_a_configuration_error_names_the_key(tmp_path, content, message):
    (tmp_path / "c").write_text(content)
    with pytest.raises(ConfigError) as raised:
        config.load(tmp_path / "c")
    assert message in str(raised.value)


@pytest.mark.parametrize("form", SAVED_AS)
def test_limits_take_names_with_dots_and_the_ceiling_turns_publishing_on(form):
    text = '[publish]\nenabled = false\n[limits]\nowner = "1 gb"\njob = "1MB"\n[limits.owners]\n'
    parsed = config.parse(SAVED_AS[form](f'{text}jo.smith = "2GB"\n"Jo.Smith" = "0B"\n'))
    assert [parsed.limits.of(name) for name in ("jo.smith", "Jo.Smith", "jo")] == [2e9, 0, 1e9]
    assert parsed.publish.enabled


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('state_dir = "/nowhere"\nschedd.condor_config = "/none"', 0),
        ('mode = "yes"', 2),
        ('policy.constraint = "1 +"', 2),
        ('metrics.textfile = "/nowhere/janitor.txt"', 2),
    ],
)
def test_check_config_only_judges_the_file_and_nothing_else(tmp_path, text, code):
    janitor = Janitor(None, tmp_path)
    janitor.env["CONDOR_CONFIG"] = str(tmp_path / "none")
    janitor.config_file.write_text(text)
    assert janitor.json("check", "--config-only", code=code)["ok"] == (code == 0)
