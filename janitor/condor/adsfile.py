"""The saved output of `condor_q -long` or `-json`. Runs in the child process."""

import json
import re
from collections.abc import Iterator
from typing import Any

import classad2

from janitor import text
from janitor.condor import ads
from janitor.condor.messages import Rules
from janitor.errors import ConfigError, describe
from janitor.model import Job, JobId

MAX_BYTES = 2**30
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_.]*)\s*=\s*(\S.*)")


def read(path: str, rules: Rules) -> list[Job]:
    reader = ads.Reader(rules)
    jobs: dict[JobId, Job] = {}
    try:
        content = _load(path)
        for ad in _json_ads(content) if content.lstrip()[:1] in ("[", "{") else _long_ads(content):
            job = reader.job(ad)
            if jobs.setdefault(job.id, job) != job:
                raise ValueError(f"job {job.id} appears twice, with different ads")
    except (OSError, ValueError, RecursionError, classad2.ClassAdException) as error:
        raise ConfigError(
            f"Cannot read the ads in {path}: {describe(error)}. "
            "Save the output of `condor_q -allusers -long` or `-json` there."
        ) from error
    return list(jobs.values())


def _load(path: str) -> str:
    with open(path, "rb") as stream:
        if stream.seekable() and stream.seek(0, 2) > MAX_BYTES:
            raise ValueError("the file is larger than 1 GiB")
        if stream.seekable():
            stream.seek(0)
        content = text.decode(stream.read(MAX_BYTES))
    # The bindings take valid UTF-8 only.
    return content.encode(errors="replace").decode()


def _json_ads(content: str) -> Iterator[Any]:
    document = json.loads(content)
    for item in document if isinstance(document, list) else [document]:
        if not isinstance(item, dict):
            raise ValueError("the JSON is not a list of ads")
        # HTCondor marks an expression by escaping its slashes, which json drops.
        written = re.sub(
            r'": "/Expr\((.*)\)/"(,?)$',
            r'": "\\/Expr(\1)\\/"\2',
            json.dumps(item, indent=0, ensure_ascii=False),
            flags=re.MULTILINE,
        )
        yield classad2.parseOne(written, classad2.ParserType.JSON)


def _long_ads(content: str) -> Iterator[Any]:
    """Blank lines part the ads."""
    lines: dict[str, str] = {}
    for number, raw in enumerate([*content.split("\n"), ""], start=1):
        line = raw.strip()
        if not line and lines:
            yield _long_ad(lines, number)
            lines = {}
        if not line or line.startswith(("#", "--")):
            continue
        if not (match := _ASSIGNMENT.fullmatch(line)):
            raise ValueError(f"line {number} is not of the form Name = value")
        if lines.setdefault(match[1].lower(), line) != line:
            raise ValueError(f"line {number} sets {match[1]} again, with no blank line before it")


def _long_ad(lines: dict[str, str], end: int) -> Any:
    try:
        ad = classad2.parseOne("\n".join(lines.values()) + "\n", classad2.ParserType.Old)
    except classad2.ClassAdException:
        ad = {}
    if len(ad) != len(lines):
        raise ValueError(f"the ad that ends at line {end - 1} has a value that is no expression")
    return ad
