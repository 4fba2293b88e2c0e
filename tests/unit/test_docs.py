"""The manual matches the code."""

import ast
import fnmatch
import json
import re
import shlex

import click
import msgspec
import pytest

from janitor import config, core, rules
from janitor.commands.main import main
from janitor.commands.manual.page import EXAMPLES, EXIT_MEANINGS, contexts, key_meanings
from janitor.core.errors import ExitCode
from janitor.core.reasons import Cause, Reason
from janitor.inventory.rows import By, Sort
from tests.mutations.guards import GUARDS
from tests.support.janitor import REPOSITORY, Janitor
from tests.support.manual import code, rows, section, shown_output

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


def blocks_of(text):
    return "".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL))


def require_defaults(lines):
    """These lines set every key that has a default, and set it to that."""
    given, defaults = config.parse("\n".join(lines).encode()), config.Config()
    assert msgspec.to_builtins(given, enc_hook=str) == msgspec.to_builtins(defaults, enc_hook=str)
    unset = set(config.keys()) - {line.split()[0] for line in lines}
    without_default = {"state_dir", "schedd.condor_config", "metrics.textfile", "reserve.size"}
    without_default |= {f"limits.{key}" for key in ("owner", "keep_free", "wait", "job", "owners")}
    assert {key for key in unset if not key.startswith("series.")} == without_default


def test_the_reference_lists_every_command_and_flag():
    documented = {
        re.sub(r" [A-Z\[].*", "", name): {*code(cells[0]), "--config"}
        for name, cells in rows(section("reference", "Commands")).items()
        if name.startswith("janitor")
    }
    assert documented == {name_of(context): flags_of(context) for context in COMMANDS}
    params = {param.name: param for param in main.commands["usage"].params}
    by, sort = (list(params[name].type.choices) for name in ("by", "sort"))
    assert (by, sort) == ([*By, "file"], list(Sort))


def test_the_man_page_has_every_command_flag_and_key(tmp_path):
    page = Janitor(None, tmp_path).run("manual").stdout.replace("\\-", "-")
    assert page.startswith(".TH JANITOR 8")
    assert "\b" not in page
    for context in COMMANDS:
        assert all(word in page for word in (name_of(context), *flags_of(context)))
    assert [text for text in (*config.keys(), *EXAMPLES) if text not in page] == []
    require_defaults(re.findall(r"^\\fB\\&([\w.-]+ = .*)\\fR$", page, re.MULTILINE))


def test_each_command_that_is_shown_can_be_parsed():
    text = "\n".join(page.read_text() for page in PAGES)
    in_blocks = re.findall(r"^(?:[#$] )?(janitor (?:--|[a-z]+ ).*)", blocks_of(text), re.MULTILINE)
    assert in_blocks
    for line in (*EXAMPLES, *in_blocks):
        command, words = main, shlex.split(line.partition(">")[0], comments=True)[1:]
        while words and isinstance(command, click.Group) and words[0] in command.commands:
            command = command.commands[words.pop(0)]
        with command.make_context("janitor", words) as context:
            assert context.args == [], line


def test_the_reference_lists_every_exit_code():
    documented = {int(k): v[0] for k, v in rows(section("reference", "Exit codes")).items()}
    assert documented == {code: EXIT_MEANINGS[code] for code in ExitCode}


def test_the_reference_lists_every_config_key_with_its_default():
    documented = rows(section("reference", "Configuration"))
    keys = {pattern: fnmatch.filter(config.keys(), pattern) for pattern in documented}
    assert all(keys.values())
    assert {key: documented[p][1] for p in keys for key in keys[p]} == key_meanings()
    assert sorted(key for some in keys.values() for key in some) == sorted(config.keys())
    defaults = {pattern: code(cells[0]) for pattern, cells in documented.items()}
    require_defaults([f"{key} = {d[0]}" for p, d in defaults.items() if d for key in keys[p]])


def test_the_reference_lists_every_job_attribute():
    source = "".join(path.read_text() for path in REPOSITORY.glob("janitor/condor/worker/*.py"))
    read = set(re.findall(r'(?:get|value|texts)\("(Janitor\w+)"', source))
    assert {name.lstrip("+") for name in rows(section("reference", "Job attributes"))} == read


def test_the_rules_page_lists_every_rule():
    page = (REPOSITORY / "docs/rules.md").read_text()
    documented = re.findall(r"^\| \[?`([^`]+)`", page, re.MULTILINE)
    # That one only ever keeps.
    assert sorted(documented) == sorted(r.name for r in rules.RULES if r.name != "libvirt")


def test_the_safety_page_lists_every_function_that_removes_a_file():
    listed = code(section("safety", "Every call that removes a file"))
    removing, functions = set(), set()
    for path in REPOSITORY.glob("janitor/**/*.py"):
        module = ast.parse(path.read_text())
        classes = [(node.name, node) for node in module.body if isinstance(node, ast.ClassDef)]
        for scope, parent in ((path.stem, module), *classes):
            for node in (n for n in parent.body if isinstance(n, ast.FunctionDef)):
                functions.add(f"{scope}.{node.name}")
                if re.search(r"\bdisk\.(remove|replac)", ast.unparse(node)):
                    removing.add(f"{scope}.{node.name}")
    assert removing
    assert removing - set(listed) == set()
    assert {name for name in listed if re.fullmatch(r"\w+\.\w{3,}", name)} - functions == set()


@pytest.mark.parametrize(
    ("page", "title", "codes"),
    [
        ("reference", "Verdicts", [*Reason, *(rule.kind for rule in rules.RULES if rule.kind)]),
        ("reference", "Why a job is skipped", Cause),
        ("reference", "Kinds", rules.all_kinds()),
    ],
)
def test_the_reference_lists_every_verdict_skip_reason_and_kind(page, title, codes):
    assert rows(section(page, title)).keys() == set(codes)


def test_the_safety_page_states_the_real_limits():
    text = section("safety", "Limits")
    assert all(
        f"{limit:,}" in text for limit in (core.MAX_NAMES, core.MAX_TREE_ENTRIES, core.MAX_DEPTH)
    )
    assert all(f"{limit // 2**20} MiB" in text for limit in (core.MAX_FILE_READ, core.MAX_JOB_READ))


def undated(text):
    """The demo's job saved its checkpoints in the hours before now."""
    return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "DATE", text)


def test_the_readme_and_the_vmware_page_show_real_output(tmp_path):
    janitor = Janitor(None, tmp_path)
    real = undated(janitor.run("demo").stdout).splitlines()
    pages = PAGES[0].read_text() + (REPOSITORY / "docs/vmware.md").read_text()
    shown = shown_output(undated(pages), prompt="$")
    assert list(shown) == ["janitor --dry-run", "janitor --commit"]
    assert [line for lines in shown.values() for line in lines if line not in real] == []
    assert json.loads(janitor.run("demo", "--json").stdout)["identical"]


def test_each_guard_and_its_test_exist():
    source = "".join(path.read_text() for path in REPOSITORY.glob("tests/*/test_*.py"))
    for guard in GUARDS:
        assert (REPOSITORY / "janitor" / guard.file).read_text().count(guard.on) == 1, guard.name
        assert f"def {guard.test.split()[0]}" in source


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_in_the_manual_has_a_target(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.mark.parametrize("page", ["architecture", "safety"])
def test_each_path_of_the_source_that_a_page_names_exists(page):
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (REPOSITORY / f"docs/{page}.md").read_text())
    assert len(paths) > 20
    missing = [p for p in paths if not any((REPOSITORY / d / p).exists() for d in ("janitor", ""))]
    assert missing == []
