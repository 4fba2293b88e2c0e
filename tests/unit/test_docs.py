"""The manual keeps in step with the product."""

import json
import re

import click
import msgspec
import pytest

from benchmarks.guards import GUARDS
from janitor import config, model
from janitor.cli.main import main
from janitor.cli.manual import EXIT_MEANINGS, contexts
from janitor.errors import ExitCode
from janitor.reasons import Cause, Reason
from janitor.usage import By, Kind
from tests.support.janitor import REPOSITORY, Janitor
from tests.support.manual import code, rows, section

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CHANGELOG.md",
    *sorted(REPOSITORY.glob("docs/*.md")),
]
COMMANDS = [c for c in contexts(main) if not c.parent or not isinstance(c.command, click.Group)]


def name_of(context):
    return f"{name_of(context.parent)} {context.info_name}" if context.parent else "janitor"


def flags_of(context):
    return {flag for param in context.command.params for flag in param.opts if flag[:2] == "--"}


def test_commands_and_flags():
    documented = {
        re.sub(r" [A-Z\[].*", "", name): {*code(flags), "--config"}
        for name, flags in rows(section("reference", "Commands")).items()
        if name.startswith("janitor")
    }
    assert documented == {name_of(context): flags_of(context) for context in COMMANDS}
    assert list(main.commands["usage"].params[0].type.choices) == list(By)


def test_the_man_page_has_every_command_and_flag(tmp_path):
    page = Janitor(None, tmp_path).run("manual").stdout.replace("\\-", "-")
    assert page.startswith(".TH JANITOR 8")
    for context in COMMANDS:
        assert all(word in page for word in (name_of(context), *flags_of(context)))


def test_exit_codes():
    documented = {int(k): v.strip() for k, v in rows(section("reference", "Exit codes")).items()}
    assert documented == {code: EXIT_MEANINGS[code] for code in ExitCode}


def test_keys_and_defaults():
    documented = rows(section("reference", "Configuration"))
    assert documented.keys() == set(config.keys())
    lines = [f"{key} = {code(default)[0]}" for key, default in documented.items() if code(default)]
    given, defaults = config.parse("\n".join(lines).encode()), config.Config()
    assert msgspec.to_builtins(given, enc_hook=str) == msgspec.to_builtins(defaults, enc_hook=str)


@pytest.mark.parametrize(
    ("page", "title", "codes"),
    [
        ("reference", "Verdicts", Reason),
        ("reference", "Why a job is left alone", Cause),
        ("operating", "Who fills the spool", Kind),
    ],
)
def test_codes(page, title, codes):
    assert rows(section(page, title)).keys() == set(codes)


def test_limits():
    text = section("safety", "Limits")
    assert all(
        f"{limit:,}" in text for limit in (model.MAX_NAMES, model.MAX_TREE_ENTRIES, model.MAX_DEPTH)
    )
    assert all(
        f"{limit // 2**20} MiB" in text for limit in (model.MAX_FILE_READ, model.MAX_JOB_READ)
    )


def test_the_readme_shows_real_output(tmp_path):
    janitor = Janitor(None, tmp_path)
    janitor.env["TZ"] = "UTC"
    real = janitor.run("demo").stdout.splitlines()
    shown = re.search(r"```text\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1].splitlines()
    assert [line for line in shown if line not in real and line.strip() != "..."] == []
    assert json.loads(janitor.run("demo", "--json").stdout)["identical"]


def test_cited_tests_and_guards_exist():
    source = "".join(path.read_text() for path in REPOSITORY.glob("tests/*/test_*.py"))
    cited = [
        name for name in code(section("safety", "Promises")) if re.fullmatch(r"test_\w+", name)
    ]
    assert [name for name in cited if f"def {name}(" not in source] == []
    for guard in GUARDS:
        assert (REPOSITORY / "janitor" / guard.file).read_text().count(guard.on) == 1, guard.name
        assert f"def {guard.test.split()[0]}" in source


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
