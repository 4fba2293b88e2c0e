"""Generates the man page from the click commands and the types of the configuration."""

import inspect
import json
from collections.abc import Iterator
from typing import Any, get_args

import click
import msgspec

from janitor import __version__, rules
from janitor.config import Config, key_types
from janitor.core.errors import ExitCode

EXIT_MEANINGS = {
    ExitCode.DONE: "Success.",
    ExitCode.FAILED: "The command failed, and changed nothing.",
    ExitCode.USAGE: "The command line or the configuration is wrong.",
    ExitCode.PARTIAL: "The command finished, but some jobs had errors.",
    ExitCode.LOCKED: "Another janitor is running and holds the lock.",
    ExitCode.INTERRUPTED: "The command was interrupted.",
}
# The keys under [rules] are missing here, because each rule describes its own.
_KEY_MEANINGS = {
    "mode": 'Whether the service only reports ("dry-run") or removes files ("commit")',
    "interval": "How often the service sweeps the spool",
    "state_dir": "The directory for the lock, the audit log and the history. The default is "
    "/var/lib/janitor for root, and $XDG_STATE_HOME/janitor for other users",
    "policy.action": 'What happens to removed files. With "quarantine" they can be restored. With '
    '"delete" their space is free at once',
    "policy.settle": "janitor removes a job's checkpoints only when the job's newest file is at "
    "least this old",
    "policy.constraint": "janitor removes files only from the jobs that match this ClassAd "
    "expression",
    "policy.max_jobs_per_sweep": "The most jobs that one sweep cleans. The jobs with the most to "
    "remove come first",
    "quarantine.retention": "How long files stay in the quarantine, where they can be restored",
    "quarantine.min_free": "If less than this is free (a percentage or a size) above "
    "limits.keep_free, janitor deletes quarantined files before they expire",
    "schedd.timeout": "How long janitor waits for an answer from the schedd",
    "schedd.condor_config": "HTCondor's configuration file. The default is $CONDOR_CONFIG",
    "schedd.local_name": "The local name of the schedd, if one condor_master runs several schedds",
    "metrics.listen": 'The address at which the service offers metrics to Prometheus. Set it to "" '
    "to open no port",
    "metrics.textfile": "A file to which janitor writes its metrics for node_exporter. Its name "
    "must end in .prom",
    "series.pattern": 'The name of a job\'s numbered checkpoints, such as "step-{n}.pt", or a '
    "list of such names. Each [[series]] table needs this key",
    "series.constraint": "The series applies only to the jobs that match this ClassAd expression. "
    "The default is all jobs",
    "series.keep": "How many of the newest checkpoints stay. The default is 2",
    "series.pointers": "Files that name a checkpoint which must stay, such as the best one. Their "
    "names can contain *",
    "publish.enabled": "Whether janitor writes each job's size and a status message into the job's "
    "ad",
    "publish.min_size": "janitor does not write the size of a job that is smaller than this",
    "limits.owner": "HTCondor refuses a submission if its owner would then use more than this in "
    "the spool",
    "limits.keep_free": "HTCondor refuses a submission if less than this (a percentage or a size) "
    "would then be free",
    "limits.wait": "While limits.owner or limits.keep_free is exceeded, new jobs that would write "
    "into the spool stay idle, for at most this long after their submission. The most is 5d",
    "limits.job": "HTCondor holds a job that uses more than this in the spool. This limit is "
    "called the ceiling. Setting it also turns on [publish]",
    "limits.by": 'The job attribute that groups jobs for limits.owner, such as "AcctGroup"',
    "limits.owners": "A table of owners who have their own limit in place of limits.owner, such as "
    'alice = "2TB"',
    "reserve.size": "How much space janitor sets aside on the volumes of the spool and of the job "
    "queue log",
}
EXAMPLES = {
    "janitor usage": "See who fills the spool, and with what.",
    "janitor usage --by AcctGroup": "See how much each accounting group has.",
    "janitor advise --free 50GB": "Find the least harmful way to free 50 GB.",
    "janitor --dry-run": "See which files janitor would remove, and why.",
    "janitor --commit --job 114.0": "Move one job's old checkpoints to the quarantine.",
    "janitor quarantine restore 114.0": "Put those files back.",
    "janitor audit 114.0": "See what was removed from that job, and what can still be restored.",
    "janitor quarantine purge --all --commit": "Delete everything in the quarantine permanently, "
    "to free its space now.",
}
_CONFIGURATION = """
    The file is in TOML, and every key is optional. A name such as policy.settle means the key
    settle in the table [policy]. The values below are the defaults. Write a duration with one of
    the units ms, s, m, h, d or w, such as "5m". Write a size with a unit from B to PB, or from KiB
    to PiB, such as "50GB".
"""
_LISTED_LAST = {"libvirt": 1, "vmware": 2}
_WORDS = {
    "spool": "The directory on an access point where HTCondor keeps the files of queued jobs.",
    "schedd": "The HTCondor daemon that keeps the queue of jobs. It stops if the spool is full.",
    "job ad": "The attributes of one job, as condor_q -long prints them.",
    "job queue log": "The file job_queue.log, in which the schedd stores its queue.",
    "checkpoint": "Files that a job saves so that it can continue later from the same point.",
    "generation": "Files that janitor keeps or removes together, usually one checkpoint.",
    "sweep": "One pass of janitor over the spool, in which it removes what its rules allow.",
    "quarantine": "The directory to which a sweep moves files, so that they can be restored.",
    "purge": "To delete files from the quarantine permanently. Only this frees their space.",
    "orphan": "The files of a job that is no longer in the queue.",
    "ceiling": "The most space that one job may use in the spool. HTCondor holds a larger job.",
    "reserve": "A file that sets space aside. If the volume fills up, you can delete it.",
}
_FILES = {
    "janitor-setup": "A separate command. Use it to add a service for another schedd, or after "
    "HTCondor's paths have changed. See janitor-setup --help.",
    "/etc/janitor/janitor.toml": "The configuration file. Its comments explain each key.",
    "/var/lib/janitor/audit.jsonl": "The audit log. It has one line of JSON for each time that "
    "janitor moved, deleted or restored a user's files.",
    "$(SPOOL)/janitor-quarantine/": "The quarantine, which holds removed files until they are "
    "purged.",
    "$(SPOOL)/janitor-limits": "How much space each owner has left. The schedd reads this file.",
    "$(SPOOL)/janitor-reserve": "The reserve. `janitor reserve release` deletes it to free its "
    "space.",
}
_ENVIRONMENT = {
    "JANITOR_CONFIG": "The configuration file to read if --config is not given.",
    "CONDOR_CONFIG": "HTCondor's configuration file, from which janitor finds the spool and the "
    "schedd.",
    "JANITOR_HOST_BINDINGS": "If this is set to an empty value, janitor from a .deb or .rpm uses "
    "the HTCondor Python bindings that came with it, and not those of the host.",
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
    # Few sites still run virtual machines, so those rules come last.
    for rule in sorted(rules.RULES, key=lambda rule: _LISTED_LAST.get(rule.name, 0)):
        when = "" if rule.defaults is None else " It is off by default."
        terms[rule.name] = f"Removes {rule.summary}.{when}"
    return terms


def man_page(main: click.Command) -> str:
    top, *commands = contexts(main)
    lines = [f'.TH JANITOR 8 "" "janitor {__version__}" "System Administration"', ".SH NAME"]
    lines += ["janitor \\- show who fills an HTCondor spool, and free space safely"]
    lines += [".SH SYNOPSIS", _synopsis(top), ".SH DESCRIPTION", *_body(top)]
    lines += [".SH TERMS", *_terms(_WORDS), ".SH COMMANDS"]
    for context in commands:
        if not isinstance(context.command, click.Group):
            lines += [f".SS {_synopsis(context)}", *_body(context)]
    lines += [".SH RULES", *_terms(_rules())]
    lines += [".SH CONFIGURATION", _roff(_CONFIGURATION), *_terms(_settings())]
    lines += [".SH EXIT STATUS", *_terms({str(c.value): m for c, m in EXIT_MEANINGS.items()})]
    lines += [".SH ENVIRONMENT", *_terms(_ENVIRONMENT), ".SH FILES", *_terms(_FILES)]
    lines += [".SH EXAMPLES", *_terms(EXAMPLES)]
    return "\n".join([*lines, ".SH SEE ALSO", "condor_preen(1), condor_q(1)", ""])
