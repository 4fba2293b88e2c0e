"""Reading job ads from a file: saved output of `condor_q -long` or `-json`, or a history file."""

import json
import re
from collections.abc import Iterator
from typing import Any

import classad2

from janitor.condor.messages import AdminExpressions
from janitor.condor.worker import ads, raw_bytes
from janitor.core import Job, JobId, text
from janitor.core.errors import ConfigError, describe

MAX_BYTES = 2**30
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_.]*)\s*=\s*(\S.*)")
_BLANKS = re.compile(r"\s*")
_ID_ATTRIBUTES = ("clusterid", "procid")
# Maps an attribute's name in lower case to the name as it was written, and the value.
_Values = dict[str, tuple[str, Any]]


def read(path: str, admin: AdminExpressions) -> list[Job]:
    reader = ads.Reader(admin)
    jobs: dict[JobId, Job] = {}
    try:
        content = _load(path)
        parse = _json_ads if content.lstrip()[:1] in ("[", "{") else _long_ads
        for where, ad in parse(content):
            try:
                job = reader.job(ad)
            except ValueError as error:
                raise ValueError(f"{error} ({where})") from error
            if jobs.setdefault(job.id, job) != job:
                raise ValueError(f"job {job.id} appears twice, with different ads")
        if not jobs:
            # `condor_q > FILE` leaves a file without ads when condor_q fails. If janitor accepted
            # that file, every job would seem to have left the queue.
            raise ValueError("it holds no job ad" if content.strip() else "it is empty")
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
        return text.decode(stream.read(MAX_BYTES))


def _parse_ad(written: str, parser: Any) -> Any:
    """Parses an ad, with "?" in place of each byte that is not UTF-8.

    The JSON and old-syntax parsers have no escape for such a byte, so the caller must set the
    affected attributes again afterwards.
    """
    return classad2.parseOne(written.encode(errors="replace").decode(), parser)


def _json_items(content: str) -> Iterator[Any]:
    """Yields each ad. The file may hold several JSON documents, one per ad or one per query."""
    decoder = json.JSONDecoder(object_pairs_hook=_last_values)
    position = 0
    while blanks := _BLANKS.match(content, position):
        if blanks.end() == len(content):
            return
        document, position = decoder.raw_decode(content, blanks.end())
        yield from document if isinstance(document, list) else [document]


def _last_values(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: _Values = {}
    for name, value in pairs:
        if not _assign(values, name, value):
            raise ValueError(f"an ad sets {name} again, to another value")
    return dict(values.values())


def _assign(values: _Values, name: str, value: Any) -> bool:
    """Stores an attribute. As in HTCondor, a later value replaces an earlier value.

    Returns False if ClusterId or ProcId would change, which means that two ads were joined
    together.
    """
    key = name.lower()
    if key in _ID_ATTRIBUTES and key in values and values[key][1] != value:
        return False
    values[key] = name, value
    return True


def _json_ads(content: str) -> Iterator[tuple[str, Any]]:
    for number, item in enumerate(_json_items(content), start=1):
        if not isinstance(item, dict):
            raise ValueError("the JSON is not a list of ads")
        # HTCondor writes an expression as "\/Expr(...)\/". Python's json module drops those
        # backslashes, so put them back, or the expression would be read as a string.
        written = re.sub(
            r'": "/Expr\((.*)\)/"(,?)$',
            r'": "\\/Expr(\1)\\/"\2',
            json.dumps(item, indent=0, ensure_ascii=False, allow_nan=False),
            flags=re.MULTILINE,
        )
        ad = _parse_ad(written, classad2.ParserType.JSON)
        for name, value in item.items():
            if isinstance(value, str) and raw_bytes.RAW_BYTE.search(value):
                literal = json.dumps(value, ensure_ascii=False)
                ad[name] = classad2.ExprTree(raw_bytes.escaped(literal))
        yield f"ad number {number}", ad


def _long_ads(content: str) -> Iterator[tuple[str, Any]]:
    """Yields each ad in `condor_q -long` format, after a description of where the ad is.

    Ads are separated by blank lines, or in a history file by lines that begin with "***".
    """
    values: _Values = {}
    for number, raw in enumerate([*content.split("\n"), ""], start=1):
        line = raw.strip()
        if not line or line.startswith("***"):
            if values:
                where = f"the ad that ends at line {number - 1}"
                yield where, _long_ad(values, where)
            values = {}
        elif not line.startswith(("#", "--")):
            if not (match := _ASSIGNMENT.fullmatch(line)):
                raise ValueError(f"line {number} is not of the form Name = value")
            if not _assign(values, match[1], match[2]):
                raise ValueError(
                    f"line {number} sets {match[1]} again, with no blank line before it"
                )


def _long_ad(values: _Values, where: str) -> Any:
    lines = "".join(f"{name} = {value}\n" for name, value in values.values())
    try:
        ad = _parse_ad(lines, classad2.ParserType.Old)
    except classad2.ClassAdException:
        ad = {}
    if len(ad) != len(values):
        raise ValueError(f"{where} has a value that is not a ClassAd expression")
    for name, value in values.values():
        if raw_bytes.RAW_BYTE.search(value):
            ad[name] = classad2.ExprTree(raw_bytes.in_new_syntax(value + "\n"))
    return ad
