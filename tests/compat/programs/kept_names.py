"""Usage: kept_names.py

Uses every name that janitor keeps only for release 1.0.0, on the only job in the spool. Prints
the results by name.
"""

import json
import os
import pwd
import time
from contextlib import closing

from janitor import checkpoints, config, custody, parallel, plan, survey, sweep, usage
from janitor.checkpoints import series
from janitor.checkpoints.evidence import Evidence
from janitor.cli import reports
from janitor.cli.terminal import Page
from janitor.condor import ads, adsfile, attributes, constraint, eventlog, queue, schedd, settings
from janitor.control import Control
from janitor.quarantine import commit, store
from janitor.spool import listing
from janitor.spool.directory import JobDirectory


def verdicts(assessment):
    return [(g.name, g.verdict, g.size) for g in assessment.generations]


def of_jobs(found):
    """Releases differ in how they divide HTCondor's own files into kinds."""
    shares = [share for share in found.shares if share.job == str(job.id)]
    return sorted((share.kind, share.size, share.files, share.reclaimable) for share in shares)


def with_meter(appraisal):
    meter = usage.Meter(seen, control)
    meter.job(appraisal)
    return of_jobs(meter.usage)


configured, control = config.load(config.locate(None)), Control()
policy = configured.policy
with closing(queue.ScheddQueue(configured, control)) as jobs:
    main = survey.main_root(jobs)
    seen = survey.take(jobs, main)
    (place,) = seen.places
    job = seen.jobs[place.id]
    appraisal, _ = usage.appraise(seen, place, policy)
    observed = []
    with JobDirectory(place) as directory:
        evidence = Evidence(job, directory.entries(), directory, time.time())
        assessment = checkpoints.assess(evidence)
        results = {
            "checkpoints.assess": verdicts(assessment),
            "checkpoints.series.assess": verdicts(series.assess(evidence)),
            "plan.plan_job": plan.plan_job(place.path, evidence, assessment, None, policy).remove,
            "plan.objection": plan.objection(job),
            "spool.directory.JobDirectory.transfer": directory.transfer(time.time()),
            "spool.listing.measure": listing.measure(directory.fd, "step-1"),
        }
    examined = seen.examine(place, policy, lambda e, _: observed.extend(e.entries))
    measured = usage.measure(seen, policy, control)
    reports.usage(Page(), measured, usage.By.JOB, None)
    results |= {
        "survey.findings.Survey.examine": (examined.remove, len(observed)),
        "usage.appraise": (appraisal.totals, appraisal.gain),
        "usage.measure": of_jobs(measured),
        "usage.meter.Meter.job": with_meter(appraisal),
        "usage.meter.Appraisal": sum(share[1] for share in with_meter(usage.Appraisal(place))),
        "parallel.map_items": sorted(parallel.map_items(abs, range(-600, 0), control, ""))[-1],
        "condor.queue.read_runs": [run.host for run in queue.read_runs(job, control)],
        "cli.reports": reports.DEFAULT_TOP,
    }
    sweep.run(configured, jobs, control, config.Mode.COMMIT)

custody.restore(configured, main, control, job.id, None, None)
results |= {
    "quarantine.store.pins": [sorted(names) for names in store.pins(main, job)],
    "quarantine.store.BLOCK": store.BLOCK,
    "quarantine.commit.WINDOW": commit.WINDOW,
    "condor.ads": "cmd" in ads.FILE_ATTRIBUTES,
    "condor.adsfile": adsfile.MAX_BYTES,
    "condor.attributes": attributes.MAX_COST,
    "condor.constraint": constraint.covering([]),
    "condor.schedd": schedd.refusal("errmsg=no", "23.0.0", "23.0.0"),
    "condor.settings": settings.site().spool == main.path,
    "condor.eventlog": eventlog.MAX_BYTES,
    # This comes last, because it makes the process give up root.
    "condor.worker.eventlog.runs": [run.host for run in eventlog.runs(job)],
}
assert pwd.getpwuid(os.geteuid()).pw_name == job.owner
print(json.dumps(results))
