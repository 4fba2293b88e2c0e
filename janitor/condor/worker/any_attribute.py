"""Questions about job attributes that a sweep does not read, for the schedd or for its log."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from janitor.condor.messages import AskAttributeNames, AskMatching, AskValues, Rules
from janitor.condor.worker import constraint, expressions, logged_queue, queuelog
from janitor.condor.worker.attributes import Attributes, named_in
from janitor.condor.worker.schedd import Schedd
from janitor.core import JobId

_SET_FOR_A_JOB = re.compile(rb"\n103 (?:[1-9]|0[1-9])\S* (\w+) ")


def matching(request: AskMatching) -> list[list[JobId]]:
    if not request.from_log:
        schedd = Schedd(Rules())
        return [schedd.ids(each) for each in request.constraints]
    tests = [expressions.parse(each, "A constraint") for each in request.constraints]
    found: list[list[JobId]] = [[] for _ in tests]
    for job, ad in _logged_ads({name for test in tests for name in expressions.references(test)}):
        for test, ids in zip(tests, found, strict=True):
            if expressions.holds(test, ad):
                ids.append(job)
    return found


def values(request: AskValues) -> list[tuple[JobId, list[str]]]:
    def convert(ad: Any, _is_plain: bool = False) -> tuple[JobId, list[str]]:
        attributes = Attributes(ad)
        job = JobId(attributes.value("ClusterId"), attributes.value("ProcId"))
        return job, [attributes.as_text(name) for name in request.names]

    wanted = [named_in(name) for name in request.names]
    if request.from_log:
        return [convert(ad) for _, ad in _logged_ads(wanted, request.ids)]
    projection = sorted({"clusterid", "procid", *map(str.lower, wanted)})
    return list(Schedd(Rules()).fetch(request.ids, projection, convert).items())


def names(request: AskAttributeNames) -> list[str]:
    if not request.from_log:
        ads = Schedd(Rules()).ask(constraint.covering(sorted(request.ids)))
        return sorted({name for ad in ads for name in Attributes(ad).names_as_written})
    with logged_queue.reading() as path, queuelog.opened(path) as file:
        log = queuelog.LogFile(file)
        blocks = (block for _, block in log.blocks(0, log.committed))
        found = {name for block in blocks for name in _SET_FOR_A_JOB.findall(block)}
    return sorted(name.decode() for name in found)


def _logged_ads(
    attributes: Iterable[str], ids: Collection[JobId] | None = None
) -> Iterator[tuple[JobId, Any]]:
    with logged_queue.reading() as path:
        log = queuelog.read(path, attributes, ids)
    for job, texts in log.jobs():
        yield job, logged_queue.parse_ad(texts) or logged_queue.parse_what_is_valid(texts)
