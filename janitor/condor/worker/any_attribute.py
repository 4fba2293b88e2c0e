"""Questions about job attributes that a sweep does not read, for the schedd or for its log."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from janitor.condor.messages import AdminExpressions
from janitor.condor.worker import expressions, logged_queue, queuelog
from janitor.condor.worker.attributes import Attributes, named_in
from janitor.condor.worker.schedd import Schedd
from janitor.core import JobId

_SET_FOR_A_JOB = re.compile(rb"\n103 (?:[1-9]|0[1-9])\S* (\w+) ")


def matching(constraints: list[str]) -> list[list[JobId]]:
    schedd = Schedd(AdminExpressions())
    return [schedd.ids(each) for each in constraints]


def logged_matching(constraints: list[str]) -> list[list[JobId]]:
    tests = [expressions.parse(each, "A constraint") for each in constraints]
    found: list[list[JobId]] = [[] for _ in tests]
    for job, ad in _logged_ads({name for test in tests for name in expressions.references(test)}):
        for test, ids in zip(tests, found, strict=True):
            if expressions.holds(test, ad):
                ids.append(job)
    return found


def values(ids: list[JobId], names: list[str]) -> list[tuple[JobId, list[str]]]:
    projection = sorted({"clusterid", "procid", *(named_in(name).lower() for name in names)})
    return list(
        Schedd(AdminExpressions()).fetch(ids, projection, lambda ad: _texts(ad, names)).items()
    )


def logged_values(ids: list[JobId], names: list[str]) -> list[tuple[JobId, list[str]]]:
    return [_texts(ad, names) for _, ad in _logged_ads(map(named_in, names), ids)]


def _texts(ad: Any, names: list[str]) -> tuple[JobId, list[str]]:
    attributes = Attributes(ad)
    job = JobId(attributes.value("ClusterId"), attributes.value("ProcId"))
    return job, [attributes.as_text(name) for name in names]


def names(ids: list[JobId]) -> list[str]:
    ads = Schedd(AdminExpressions()).whole_ads(ids)
    return sorted({name for ad in ads for name in Attributes(ad).names_as_written})


def logged_names() -> list[str]:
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
