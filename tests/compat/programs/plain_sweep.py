"""Usage: plain_sweep.py

A dry run, a commit and another dry run.
"""

import json
from contextlib import closing

from janitor import config, sweep
from janitor.condor.queue import ScheddQueue
from janitor.config import Mode
from janitor.control import Control

settings, control = config.load(config.locate(None)), Control()
with closing(ScheddQueue(settings, control)) as queue:
    sweeps = [
        sweep.run(settings, queue, control, mode)
        for mode in (Mode.DRY_RUN, Mode.COMMIT, Mode.DRY_RUN)
    ]

results = [
    {
        "exit_code": done.exit_code,
        "removed": sorted(name for plan in done.swept for name in plan.remove),
        "plans": [(plan.assessment.kind, plan.state, plan.total, plan.gain) for plan in done.plans],
        "amounts": (done.files, done.gain, done.quarantined, done.freed, done.held),
        "changed_spool": done.changed_spool,
    }
    for done in sweeps
]
print(json.dumps(results))
