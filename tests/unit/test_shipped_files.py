"""The sample configuration and the systemd units."""

import re
import tomllib

import msgspec

from janitor import config
from tests.support.janitor import REPOSITORY, Janitor


def keys_of(table, prefix=""):
    for name, value in table.items():
        inner = value[0] if name == "series" else value
        is_table = isinstance(inner, dict) and name != "owners"
        yield from keys_of(inner, f"{prefix}{name}.") if is_table else [prefix + name]


def test_the_sample_configuration_shows_every_key_and_its_examples_are_valid():
    text = (REPOSITORY / "config/janitor.toml").read_text()
    uncommented = re.sub(r"^# (\w+ = |\[\[?[\w.]+\]\]?$)", r"\1", text, flags=re.MULTILINE)
    assert sorted(keys_of(tomllib.loads(uncommented))) == sorted(config.keys())
    (series,) = config.parse(uncommented.encode()).series
    bare = config.SeriesTable(series.patterns, constraint=series.constraint)
    assert msgspec.to_builtins(series) == msgspec.to_builtins(bare)


def test_the_template_unit_differs_from_the_main_unit_only_in_per_instance_settings():
    first, template = (
        set(re.findall(r"^(\w+)=(.*)", (REPOSITORY / "systemd" / name).read_text(), re.MULTILINE))
        for name in ("janitor.service", "janitor@.service")
    )
    assert {key for key, _ in first ^ template} == {
        *("Description", "After", "RequiresMountsFor", "ExecStart"),
        *("SyslogIdentifier", "StateDirectory", "RuntimeDirectory", "ReadWritePaths"),
    }


def test_fragment_all_has_just_what_the_configuration_needs(tmp_path):
    janitor = Janitor(None, tmp_path)

    def printed(*arguments):
        return janitor.run("fragment", *arguments).stdout

    always = f"{printed('preen')}\n{printed('submit')}\n{printed('notice')}"
    assert printed("preen") == (REPOSITORY / "config/99-janitor.conf").read_text()
    assert printed("all") == always
    assert "Give --max" in janitor.fails("fragment", "ceiling", code=2)
    janitor.configure('limits.job = "50GB"')
    assert printed("all") == f"{always}\n{printed('ceiling', '--max', '50GB')}"
    assert printed("all") == f"{always}\n{printed('ceiling')}"
    janitor.configure('limits.owner = "1GB"')
    with_limits = printed("all")
    assert "SUBMIT_REQUIREMENT_JanitorLimits" in with_limits
    assert "JanitorCeiling" not in with_limits
    janitor.configure('[limits]\nkeep_free = "1%"\nby = "AcctGroup"')
    assert printed("all") == with_limits
    janitor.configure('reserve.size = "1GB"')
    assert "janitor-reserve*" in printed("preen")
    assert printed("all") == f"{printed('preen')}\n{printed('submit')}\n{printed('notice')}"
