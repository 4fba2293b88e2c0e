"""The sample configuration and the systemd units."""

import re
import tomllib

import msgspec

from janitor import config
from tests.support.janitor import REPOSITORY


def keys_of(table, prefix=""):
    for name, value in table.items():
        inner = value[0] if name == "series" else value
        yield from (
            keys_of(inner, f"{prefix}{name}.") if isinstance(inner, dict) else [prefix + name]
        )


def test_the_sample_configuration_shows_every_key_and_its_examples_are_valid():
    text = (REPOSITORY / "config/janitor.toml").read_text()
    uncommented = re.sub(r"^# (\w+ = |\[\[)", r"\1", text, flags=re.MULTILINE)
    assert sorted(keys_of(tomllib.loads(uncommented))) == sorted(config.keys())
    (series,) = config.parse(uncommented.encode()).series
    bare = config.SeriesRule(series.pattern, constraint=series.constraint)
    assert msgspec.to_builtins(series) == msgspec.to_builtins(bare)


def test_the_template_unit_differs_from_the_main_unit_only_in_per_instance_settings():
    first, template = (
        set(re.findall(r"^(\w+)=(.*)", (REPOSITORY / "systemd" / name).read_text(), re.MULTILINE))
        for name in ("janitor.service", "janitor@.service")
    )
    assert {key for key, _ in first ^ template} == {
        *("Description", "After", "RequiresMountsFor", "ExecStart"),
        *("SyslogIdentifier", "StateDirectory", "ReadWritePaths"),
    }
