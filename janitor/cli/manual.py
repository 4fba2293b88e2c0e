"""The man page, generated from the commands."""

import inspect
from collections.abc import Iterator

import click

from janitor import __version__
from janitor.errors import ExitCode

EXIT_MEANINGS = {
    ExitCode.DONE: "Done.",
    ExitCode.FAILED: "Failed, with nothing done.",
    ExitCode.USAGE: "Bad usage or configuration.",
    ExitCode.PARTIAL: "Done, but some jobs had errors.",
    ExitCode.LOCKED: "Another janitor holds the lock.",
    ExitCode.INTERRUPTED: "Interrupted.",
}
_FILES = {
    "/etc/janitor/janitor.toml": "The configuration; its comments explain each key.",
    "/var/lib/janitor/audit.jsonl": "One JSON line for each thing done to a user's files.",
    "$(SPOOL)/janitor-quarantine/": "What sweeps have moved and not yet purged.",
}
_ENVIRONMENT = {
    "JANITOR_CONFIG": "The configuration, where --config is not given.",
    "CONDOR_CONFIG": "HTCondor's configuration, which gives the spool and the schedd.",
}


def contexts(
    command: click.Command, name: str = "janitor", parent: click.Context | None = None
) -> Iterator[click.Context]:
    """A command and all below it."""
    context = click.Context(command, parent, name)
    yield context
    if isinstance(command, click.Group):
        for child_name, child in command.commands.items():
            yield from contexts(child, child_name, context)


def _roff(text: str) -> str:
    return "\\&" + " ".join(text.replace("\\", "\\e").replace("-", "\\-").replace("`", "").split())


def _terms(terms: dict[str, str]) -> list[str]:
    return [f".TP\n.B {_roff(term)}\n{_roff(meaning)}" for term, meaning in terms.items()]


def _body(context: click.Context) -> list[str]:
    command = context.command
    paragraphs = inspect.cleandoc(command.help or "").split("\n\n")
    options = [param for param in command.params if isinstance(param, click.Option)]
    flags = dict(filter(None, (option.get_help_record(context) for option in options)))
    return ["\n.PP\n".join(map(_roff, paragraphs)), *_terms(flags)]


def _synopsis(context: click.Context) -> str:
    names: list[str] = []
    step: click.Context | None = context
    while step:
        names.insert(0, step.info_name or "")
        step = step.parent
    return _roff(" ".join([*names, *context.command.collect_usage_pieces(context)]))


def man_page(main: click.Group) -> str:
    top, *commands = contexts(main)
    lines = [f'.TH JANITOR 8 "" "janitor {__version__}" "System Administration"', ".SH NAME"]
    lines += ["janitor \\- remove superseded checkpoints from an HTCondor spool"]
    lines += [".SH SYNOPSIS", _synopsis(top), ".SH DESCRIPTION", *_body(top), ".SH COMMANDS"]
    for context in commands:
        if not isinstance(context.command, click.Group):
            lines += [f".SS {_synopsis(context)}", *_body(context)]
    lines += [".SH EXIT STATUS", *_terms({str(c.value): m for c, m in EXIT_MEANINGS.items()})]
    lines += [".SH ENVIRONMENT", *_terms(_ENVIRONMENT), ".SH FILES", *_terms(_FILES)]
    return "\n".join([*lines, ".SH SEE ALSO", "condor_preen(1), condor_q(1)", ""])
