"""The constraints in printed commands match exactly the listed jobs."""

import classad2
from hypothesis import given
from hypothesis import strategies as st

from janitor.commands.shared.lines import job_lists
from janitor.core import JobId

EVERY = [JobId(cluster, proc) for cluster in range(1, 16) for proc in range(8)]


@given(st.sets(st.sampled_from(EVERY), min_size=1))
def test_a_constraint_matches_the_listed_jobs_and_no_clusters_ad(ids):
    (text,) = job_lists.constraints(ids)
    test = classad2.ExprTree(text)

    def matches(**attributes):
        return test.eval(classad2.ClassAd(attributes)) is True

    assert {job for job in EVERY if matches(ClusterId=job.cluster, ProcId=job.proc)} == ids
    assert not any(matches(ClusterId=job.cluster) for job in ids)


def test_no_constraint_is_too_long_for_one_argument():
    ids = [JobId(10**9 + 2 * n, n % 3) for n in range(20_000)]
    assert 0 < max(map(len, job_lists.constraints(ids))) < 2**14
