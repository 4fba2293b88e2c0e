"""Usage: own_plan.py [KIND NAME ...]

Builds a plan for the only job in the spool, carries it out, and restores what moved. With no
arguments the plan is a copy of janitor's. Otherwise the program decides: those names go.
"""

import json
import os
import sys
from contextlib import closing

from janitor import config, custody, survey
from janitor.condor.queue import ScheddQueue
from janitor.control import Control
from janitor.model import Assessment, Generation, JobPlan, Verdict
from janitor.quarantine import commit
from janitor.quarantine.session import Ledger
from janitor.reasons import Reason
from janitor.spool import listing
from janitor.spool.directory import JobDirectory


def copy_of(plan):
    return JobPlan(
        plan.id,
        plan.owner,
        plan.path,
        plan.job,
        plan.assessment,
        plan.skip,
        plan.total,
        plan.gain,
        plan.files,
        plan.waiting,
        plan.fingerprint,
    )


def generation(name, verdict, reason, entries):
    size, files = sum(e.size for e in entries), tuple(e.name for e in entries)
    return Generation(name, verdict, reason, "the program says so", 0, size, files)


def decide(place, job, kind, *names):
    with JobDirectory(place) as directory:
        entries = directory.entries()
    going = [entry for entry in entries if entry.name in names]
    staying = [entry for entry in entries if entry.name not in names]
    generations = (
        generation("new", Verdict.KEEP, Reason.CURRENT, staying),
        generation("old", Verdict.REMOVE, Reason.SUPERSEDED, going),
    )
    return JobPlan(
        id=job.id,
        owner=job.owner,
        path=place.path,
        job=job,
        assessment=Assessment(kind, generations),
        skip=None,
        total=sum(entry.size for entry in entries),
        gain=sum(entry.size for entry in going),
        files=sum(entry.files for entry in going),
        waiting=0,
        fingerprint=listing.fingerprint(entries),
    )


settings, control, outcomes = config.load(config.locate(None)), Control(), {}
with closing(ScheddQueue(settings, control)) as queue:
    main = survey.main_root(queue)
    seen = survey.take(queue, main)
    (place,) = [place for place in seen.places if place.id in seen.jobs]
    if sys.argv[1:]:
        plan = decide(place, seen.jobs[place.id], *sys.argv[1:])
    else:
        plan = copy_of(seen.examine(place, settings.policy))
    before = set(os.listdir(place.path))
    with custody.recovered(settings, main, control, Ledger()) as session:
        commit.carry_out([(place, plan)], settings.policy.action, queue, session, outcomes)

outcome, held = outcomes[plan.id], custody.held([main], plan.id)
result = {
    "moved": sorted(before.difference(os.listdir(place.path))),
    "remove": sorted(outcome.remove),
    "skip": outcome.skip and (outcome.skip.cause, outcome.skip.detail),
    "amounts": (outcome.files, outcome.gain, outcome.waiting, sum(h.size for h in held)),
}
if held:
    restored = custody.restore(settings, main, control, plan.id, None, None)
    result["restored"] = (restored.files, restored.size, restored.errors)
print(json.dumps(result))
