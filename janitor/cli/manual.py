"""Generates the man page from the click commands and the types of the configuration."""

import inspect
import json
from collections.abc import Iterator
from typing import Any, get_args

import click
import msgspec

from janitor import __version__, rules
from janitor.config import Config, key_types
from janitor.errors import ExitCode

EXIT_MEANINGS = {
    ExitCode.DONE: "Done.",
    ExitCode.FAILED: "Failed, with nothing done.",
    ExitCode.USAGE: "Bad usage or configuration.",
    ExitCode.PARTIAL: "Done, but some jobs had errors.",
    ExitCode.LOCKED: "Another janitor holds the lock.",
    ExitCode.INTERRUPTED: "Interrupted.",
}
# The keys under [rules] are missing here, because each rule describes its own.
_KEY_MEANINGS = {
    "mode": 'Whether the service only reports ("dry-run") or acts ("commit")',
    "interval": "Time between the service's sweeps",
    "state_dir": "For the lock and audit log: /var/lib/janitor, or without root"
    " $XDG_STATE_HOME/janitor",
    "policy.action": '"quarantine" can be undone; "delete" frees space at once',
    "policy.settle": "Checkpoint rules wait until a job's newest file is this old",
    "policy.constraint": "The jobs to sweep, as a ClassAd expression",
    "policy.max_jobs_per_sweep": "The most jobs in one sweep, largest gain first",
    "quarantine.retention": "How long files can be restored",
    "quarantine.min_free": "Purge early below this share, or size, of free space",
    "schedd.timeout": "A query's deadline",
    "schedd.condor_config": "HTCondor's configuration; else $CONDOR_CONFIG",
    "schedd.local_name": "The schedd, where one master runs several",
    "metrics.listen": 'Where to answer Prometheus; "" for nowhere',
    "metrics.textfile": "A *.prom file for node_exporter",
    "series.pattern": "Required in each [[series]]: a pattern, or a list",
    "series.constraint": "The jobs that it is for; all if absent",
    "series.keep": "How many stay; 2 if absent",
    "series.pointers": "Globs of files that name what stays",
    "publish.enabled": "Writes sizes and statuses into job ads",
    "publish.min_size": "Smaller jobs get no size",
    "limits.owner": "Refuse a submission that would take its owner past this size",
    "limits.keep_free": "Refuse one that would leave less than this share, or size, free",
    "limits.job": "The ceiling: HTCondor holds a larger job. It turns [publish] on",
    "limits.by": "The job attribute that says whose limit a job counts against",
    "limits.owners": "A table of exceptions to limits.owner, each a name and its size",
    "reserve.size": "Space to set aside on the volumes of SPOOL and of the queue's log",
}
EXAMPLES = {
    "janitor usage --by owner,kind": "See who fills the spool, and with what.",
    "janitor advise --free 50GB": "Find the least harmful way to free 50 GB.",
    "janitor --dry-run": "See what a sweep would take, and why.",
    "janitor --commit --job 114.0": "Sweep one job.",
    "janitor quarantine restore 114.0": "Undo that.",
    "janitor quarantine purge --all --commit": "Free the quarantine's space now, for good.",
}
_CONFIGURATION = """
    The file is TOML, and every key is optional. The part of a key before its last dot is its
    table: policy.settle is settle under [policy]. Defaults are shown. Durations take ms, s, m, h,
    d or w. Sizes take B, kB to PB, or KiB to PiB.
"""
_FILES = {
    "/etc/janitor/janitor.toml": "The configuration; its comments explain each key.",
    "/var/lib/janitor/audit.jsonl": "One JSON line for each thing done to a user's files.",
    "$(SPOOL)/janitor-quarantine/": "What sweeps have moved and not yet purged.",
    "$(SPOOL)/janitor-limits": "The room that each owner has left, which the schedd reads.",
    "$(SPOOL)/janitor-reserve": "Space that `janitor reserve release` gives back.",
}
_ENVIRONMENT = {
    "JANITOR_CONFIG": "The configuration, where --config is not given.",
    "CONDOR_CONFIG": "HTCondor's configuration, which gives the spool and the schedd.",
}


def contexts(
    command: click.Command, name: str = "janitor", parent: click.Context | None = None
) -> Iterator[click.Context]:
    """Yields a click context for the command, and for each of its subcommands at any depth."""
    context = click.Context(command, parent, name)
    yield context
    if isinstance(command, click.Group):
        for child_name, child in command.commands.items():
            yield from contexts(child, child_name, context)


def _roff(text: str) -> str:
    return "\\&" + " ".join(text.replace("\\", "\\e").replace("-", "\\-").replace("`", "").split())


def _terms(terms: dict[str, str]) -> list[str]:
    # The term is made bold with \fB. The macro .B would treat quotes in the term as its own syntax,
    # and drop them.
    return [f".TP\n\\fB{_roff(term)}\\fR\n{_roff(meaning)}" for term, meaning in terms.items()]


def _paragraph(text: str) -> str:
    """Converts a paragraph of help to roff. After click's \\b marker, line breaks are kept."""
    first, *lines = text.split("\n")
    if first.strip(" ") != "\b":
        return _roff(text)
    verbatim = (_roff(line).replace("'", "\\(aq") for line in lines)
    return "\n".join([".RS", ".nf", *verbatim, ".fi", ".RE"])


def _body(context: click.Context) -> list[str]:
    command = context.command
    paragraphs = inspect.cleandoc(command.help or "").split("\n\n")
    options = [param for param in command.params if isinstance(param, click.Option)]
    flags = dict(filter(None, (option.get_help_record(context) for option in options)))
    return ["\n.PP\n".join(map(_paragraph, paragraphs)), *_terms(flags)]


def _synopsis(context: click.Context) -> str:
    names: list[str] = []
    step: click.Context | None = context
    while step:
        names.insert(0, step.info_name or "")
        step = step.parent
    return _roff(" ".join([*names, *context.command.collect_usage_pieces(context)]))


def _defaults(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _defaults(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _settings() -> dict[str, str]:
    """Maps each key, written with its default as in janitor.toml, to the key's meaning."""
    defaults = dict(_defaults(msgspec.to_builtins(Config(), enc_hook=str)))
    del defaults["state_dir"]  # This default depends on which user prints the page.
    terms = {}
    for key, meaning in key_meanings().items():
        term = key if defaults.get(key) is None else f"{key} = {json.dumps(defaults[key])}"
        terms[term] = f"{meaning}."
    return terms


def key_meanings() -> dict[str, str]:
    return {key: _KEY_MEANINGS.get(key) or _description(kind) for key, kind in key_types().items()}


def _description(kind: Any) -> str:
    """The description in a type that is written as Annotated[..., Meta(description=...)]."""
    descriptions = [meta.description for meta in get_args(kind) if isinstance(meta, msgspec.Meta)]
    return next(filter(None, descriptions), "A setting of this rule")


def _rules() -> dict[str, str]:
    terms = {}
    for rule in rules.RULES:
        when = "" if rule.defaults is None else " It is off by default."
        terms[rule.name] = f"Takes {rule.summary}.{when}"
    return terms


def man_page(main: click.Group) -> str:
    top, *commands = contexts(main)
    lines = [f'.TH JANITOR 8 "" "janitor {__version__}" "System Administration"', ".SH NAME"]
    lines += ["janitor \\- show who fills an HTCondor spool, and free what is safe"]
    lines += [".SH SYNOPSIS", _synopsis(top), ".SH DESCRIPTION", *_body(top), ".SH COMMANDS"]
    for context in commands:
        if not isinstance(context.command, click.Group):
            lines += [f".SS {_synopsis(context)}", *_body(context)]
    lines += [".SH RULES", *_terms(_rules())]
    lines += [".SH CONFIGURATION", _roff(_CONFIGURATION), *_terms(_settings())]
    lines += [".SH EXIT STATUS", *_terms({str(c.value): m for c, m in EXIT_MEANINGS.items()})]
    lines += [".SH ENVIRONMENT", *_terms(_ENVIRONMENT), ".SH FILES", *_terms(_FILES)]
    lines += [".SH EXAMPLES", *_terms(EXAMPLES)]
    return "\n".join([*lines, ".SH SEE ALSO", "condor_preen(1), condor_q(1)", ""])
