"""The long lists of files in jobs' ads take limited memory and time."""

import zlib

from janitor.condor import long_lists
from janitor.core.name_list import CompressedNames, compress
from tests.support.jobs import make_job


def job_with_list(owner, number):
    return make_job(owner=owner, named=CompressedNames((), (compress([f"file-{number}"]),)))


def test_one_owner_cannot_use_up_the_room_of_another(monkeypatch):
    monkeypatch.setattr(long_lists, "MOST_BYTES", 200)
    monkeypatch.setattr(long_lists, "BYTES_FOR_EACH_OWNER", 50)
    lists = long_lists.LongLists()
    greedy = [lists.fit(job_with_list("greedy", number)) for number in range(50)]
    modest = lists.fit(job_with_list("modest", 99))
    assert (greedy[0].barred, greedy[-1].barred.cause) == (None, "limit")
    assert (modest.barred, modest.mentions("file-99"), modest.mentions("x")) == (None, True, False)


def test_a_jobs_lists_are_expanded_once_however_many_it_has(monkeypatch):
    names = CompressedNames((), tuple(compress([f"of-list-{number}"]) for number in range(30)))
    expanded = []
    monkeypatch.setattr(
        zlib, "decompress", lambda data, real=zlib.decompress: expanded.append(data) or real(data)
    )
    assert [f"of-list-{number}" in names for number in range(60)] == [True] * 30 + [False] * 30
    assert len(expanded) == 30
