"""One projected query to this machine's schedd. Runs in the child process."""

import re
from functools import cache
from typing import Any

from janitor.condor import ads, constraint, settings
from janitor.condor.messages import AskJobs, Rules
from janitor.errors import ScheddError
from janitor.model import Job

_OLDEST_BINDINGS = (24, 0, 20)  # known to work with a 23.x schedd


@cache
def _reader(rules: Rules) -> ads.Reader:
    return ads.Reader(rules, settings.setting("ALTERNATE_JOB_SPOOL"))


@cache
def _schedd() -> Any:
    """Found by its address file alone: another machine's queue says nothing of this spool."""
    import classad2

    path = settings.setting("SCHEDD_ADDRESS_FILE")
    try:
        with open(path, encoding="utf-8", errors="replace") as stream:
            address, version = stream.readline().strip(), stream.readline().strip()
    except OSError as error:
        raise ScheddError(
            f"Cannot find the schedd: {error.strerror}: {path or 'SCHEDD_ADDRESS_FILE'}. "
            "Start HTCondor on this machine, and see whether `condor_q` works."
        ) from error
    location = classad2.ClassAd({"MyAddress": address, "CondorVersion": version})
    return settings.bindings().Schedd(location), version


def query(request: AskJobs) -> list[Job]:
    htcondor = settings.bindings()
    reader = _reader(request.rules)
    schedd, version = _schedd()
    wanted = constraint.covering(request.ids)
    if request.with_alternates and reader.alternate is not None:
        wanted += f" || isString({reader.alternate})"
    try:
        found = schedd.query(wanted, reader.projection)
    except htcondor.HTCondorException as error:
        raise ScheddError(refusal(str(error), version, htcondor.version())) from error
    jobs = []
    while found:  # Each ad is freed as soon as it is read.
        jobs.append(reader.job(found.pop()))
    return jobs


def refusal(error: str, schedd_version: str, bindings_version: str) -> str:
    cause = error.partition("errmsg=")[2].strip() or "it closed the connection"
    theirs, ours = (
        tuple(map(int, re.findall(r"[0-9]+", version)[:3]))
        for version in (schedd_version, bindings_version)
    )
    if "Directory name doesn't match" in cause and () < theirs < ours:
        matching = _dotted(max(theirs, _OLDEST_BINDINGS))
        return (
            f"The schedd refused the query ({cause}). The htcondor bindings ({_dotted(ours)}) are "
            f"newer than the schedd ({_dotted(theirs)}), which breaks FS authentication. Install "
            f"matching ones: `make install BINDINGS={matching}`, or in janitor's environment "
            f"`pip install 'htcondor=={matching}'`."
        )
    return (
        f"Cannot query the schedd ({cause}). See whether it is running, "
        "and whether `condor_q` works for this account."
    )


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
