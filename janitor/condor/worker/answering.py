"""The main loop of the child process: read a request, work out the answer, and write it."""

import errno
import gc
import math
import os
import signal
import sys

from janitor.condor import messages
from janitor.condor.versions import version_numbers
from janitor.condor.worker import choosing_bindings
from janitor.core.errors import JanitorError
from janitor.core.text import printable

# These requests do not need HTCondor's configuration.
_NEEDS_NO_CONFIG = messages.CheckRules | messages.AskAdsFile | messages.AskRuns
_ABOUT_LIMITS = (
    messages.AskKey | messages.AskLimitsInSchedd | messages.AskCeilingTrial | messages.AskConflicts
)
_ABOUT_ATTRIBUTES = messages.AskMatching | messages.AskValues | messages.AskAttributeNames
_ABOUT_JOBS = (
    messages.AskJobs | messages.AskChangedJobs | messages.AskExtraIds | messages.AskLiveClusters
)
_ANY_REQUEST = (
    _NEEDS_NO_CONFIG
    | _ABOUT_LIMITS
    | _ABOUT_ATTRIBUTES
    | _ABOUT_JOBS
    | messages.AskSite
    | messages.AskSettings
    | messages.AskScheddVersion
    | messages.AskRunningSchedd
    | messages.AskActiveHost
    | messages.AskUnknownAttributes
    | messages.AskMisspelt
    | messages.AskLog
    | messages.AskLogDamage
    | messages.Publish
)


def _answer_first(request: messages.Request) -> messages.Answer:
    """Chooses the bindings, which then stay for the life of this process."""
    needs_schedd = not isinstance(request, _NEEDS_NO_CONFIG)
    had_to_guess = choosing_bindings.choose(_schedd_version if needs_schedd else None)
    answer = _answer(request)
    if had_to_guess:
        # The parent starts a new child once it sees another stamp, even if the schedd has only
        # just come up.
        answer.schedd_start_stamp = 0
    return answer


def _schedd_version() -> str:
    from janitor.condor.worker import schedd

    return schedd.address()[1]


def _answer(request: messages.Request) -> messages.Answer:
    if isinstance(request, _ABOUT_LIMITS):
        return _answer_about_limits(request)
    if isinstance(request, _ABOUT_ATTRIBUTES):
        return _answer_about_attributes(request)
    if isinstance(request, _ABOUT_JOBS):
        return _answer_about_jobs(request)
    if not isinstance(request, _NEEDS_NO_CONFIG):
        return _answer_with_config(request)
    # The bindings load HTCondor's configuration when they are imported, so give them an empty file.
    os.environ["CONDOR_CONFIG"] = os.devnull
    match request:
        case messages.CheckRules():
            from janitor.condor.worker import ads

            ads.Reader(request.rules)
            return messages.Answer()
        case messages.AskAdsFile():
            from janitor.condor.worker import adsfile

            return messages.Answer(jobs=adsfile.read(os.fsdecode(request.path), request.rules))
        case messages.AskRuns():
            from janitor.condor.worker import eventlog

            runs, remarks = eventlog.history(request.job)
            return messages.Answer(runs=runs, notices=remarks)


def _answer_with_config(request: messages.Request) -> messages.Answer:
    from janitor.condor.worker import ads, edits, failover, schedd, settings

    answer = messages.Answer()
    match request:
        case messages.AskSite():
            # Parse the admin's expressions first, so that a mistake in them is the first error
            # reported.
            ads.Reader(request.rules)
            gc.collect(0)
            answer.site = settings.site()
            answer.address_file = settings.setting("SCHEDD_ADDRESS_FILE")
            answer.schedd_start_stamp = schedd.start_stamp()
        case messages.AskSettings():
            answer.settings = settings.several(request.names)
        case messages.AskScheddVersion():
            answer.schedd_version = version_numbers(schedd.address()[1])
        case messages.AskRunningSchedd():
            answer.running_schedd = schedd.running()
        case messages.AskActiveHost():
            answer.other_host = failover.other_host()
        case messages.AskUnknownAttributes():
            answer.names = schedd.unknown_attributes(request.rules)
        case messages.AskMisspelt():
            answer.names = schedd.misspelt(request.rules, request.job)
        case messages.Publish():
            edits.publish(request)
        case messages.AskLog():
            from janitor.condor.worker import logged_queue

            return logged_queue.answer(request)
        case messages.AskLogDamage():
            from janitor.condor.worker import log_damage

            answer.log_damage = log_damage.find()
    return answer


def _answer_about_jobs(request: _ABOUT_JOBS) -> messages.Answer:
    from janitor.condor.worker import changed_jobs, live_clusters, schedd

    match request:
        case messages.AskJobs():
            return messages.Answer(jobs=schedd.query(request))
        case messages.AskChangedJobs():
            return changed_jobs.find(request)
        case messages.AskExtraIds():
            ids = schedd.Schedd(request.rules).extra_ids(True, request.published)
            return messages.Answer(ids=ids)
        case messages.AskLiveClusters():
            return messages.Answer(live_clusters=live_clusters.find(request))


def _answer_about_attributes(request: _ABOUT_ATTRIBUTES) -> messages.Answer:
    from janitor.condor.worker import any_attribute

    match request:
        case messages.AskMatching():
            return messages.Answer(matching=any_attribute.matching(request))
        case messages.AskValues():
            return messages.Answer(values=any_attribute.values(request))
        case messages.AskAttributeNames():
            return messages.Answer(names=any_attribute.names(request))


def _answer_about_limits(request: _ABOUT_LIMITS) -> messages.Answer:
    from janitor.condor.worker import ceiling, limits, settings

    answer = messages.Answer()
    match request:
        case messages.AskKey():
            answer.names = [settings.key_for(request.name)]
        case messages.AskLimitsInSchedd():
            answer.limits_in_schedd = limits.in_schedd()
        case messages.AskCeilingTrial():
            answer.ceiling_trial = ceiling.trial()
        case messages.AskConflicts():
            answer.conflicts = ceiling.conflicts_of_job(request.rules, request.job)
    return answer


def main() -> None:
    try:
        _answer_until_the_input_ends()
    except MemoryError:
        os._exit(errno.ENOMEM)  # There may be no memory left to write an answer.


def _answer_until_the_input_ends() -> None:
    # Ads contain no reference cycles, so automatic garbage collection would only cost time. Other
    # garbage is collected when AskSite arrives, at the start of each sweep.
    gc.disable()
    requests, answer_to = sys.stdin.buffer, _answer_first
    with os.fdopen(os.dup(1), "wb") as answers, open(os.devnull, "wb") as devnull:
        # Discard stdout and stderr, so that text printed by the bindings cannot corrupt an answer.
        os.dup2(devnull.fileno(), 1)
        os.dup2(devnull.fileno(), 2)
        while header := requests.read(messages.LENGTH.size):
            request = messages.decode(requests.read(*messages.LENGTH.unpack(header)), _ANY_REQUEST)
            # The parent normally kills this process when time runs out. The alarm ends it even if
            # the parent was itself killed while the schedd was hanging.
            signal.alarm(min(math.ceil(request.seconds) + 5, 2**31 - 1))
            try:
                answer = answer_to(request)
            except MemoryError:
                raise
            except Exception as error:
                expected = isinstance(error, JanitorError)
                failure = str(error) if expected else f"The HTCondor bindings failed: {error!r}."
                answer = messages.Answer(printable(failure), type(error).__name__)
            signal.alarm(0)
            answer_to = _answer
            body = messages.encode(answer)
            answers.write(messages.LENGTH.pack(len(body)) + body)
            answers.flush()
