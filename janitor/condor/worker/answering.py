"""The main loop of the child process: read a request, work out the answer, and write it."""

import gc
import math
import os
import signal
import sys

from janitor.condor import messages
from janitor.errors import JanitorError
from janitor.text import printable

_WITHOUT_SITE = messages.CheckRules | messages.AskAdsFile | messages.AskRuns
_REQUEST = (
    _WITHOUT_SITE
    | messages.AskSite
    | messages.AskSettings
    | messages.AskActiveHost
    | messages.AskJobs
    | messages.AskLiveClusters
    | messages.AskUnknownAttributes
    | messages.AskMisspelt
    | messages.AskLog
    | messages.Publish
)


def _answer(request: messages.Request) -> messages.Answer:
    if not isinstance(request, _WITHOUT_SITE):
        return _answer_from_site(request)
    os.environ["CONDOR_CONFIG"] = os.devnull  # The bindings read it on import.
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


def _answer_from_site(request: messages.Request) -> messages.Answer:
    from janitor.condor.worker import ads, edits, failover, live_clusters, schedd, settings

    answer = messages.Answer()
    match request:
        case messages.AskSite():
            ads.Reader(request.rules)  # A bad expression is reported before anything else.
            schedd.cache.begin_sweep()
            gc.collect(0)
            answer.site = settings.site()
            answer.incarnation = schedd.incarnation()
        case messages.AskSettings():
            answer.settings = settings.several(request.names)
        case messages.AskActiveHost():
            answer.other_host = failover.other_host()
        case messages.AskJobs():
            answer.jobs = schedd.query(request)
        case messages.AskLiveClusters():
            answer.live_clusters = live_clusters.find(request)
        case messages.AskUnknownAttributes():
            answer.names = schedd.unknown_attributes(request.rules)
        case messages.AskMisspelt():
            answer.names = schedd.misspelt(request.rules, request.job)
        case messages.Publish():
            edits.publish(request)
        case messages.AskLog():
            from janitor.condor.worker import logged_queue

            return logged_queue.answer(request)
    return answer


def main() -> None:
    gc.disable()  # Ads form no cycles. What else does is collected between sweeps.
    requests = sys.stdin.buffer
    with os.fdopen(os.dup(1), "wb") as answers, open(os.devnull, "wb") as nowhere:
        # Whatever the bindings print must stay out of the answers.
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
        while header := requests.read(messages.LENGTH.size):
            request = messages.decode(requests.read(*messages.LENGTH.unpack(header)), _REQUEST)
            # Ends this process even if its parent was killed while the schedd hangs.
            signal.alarm(min(math.ceil(request.seconds) + 5, 2**31 - 1))
            try:
                answer = _answer(request)
            except Exception as error:
                expected = isinstance(error, JanitorError)
                failure = str(error) if expected else f"The HTCondor bindings failed: {error!r}."
                answer = messages.Answer(printable(failure), type(error).__name__)
            signal.alarm(0)
            body = messages.encode(answer)
            answers.write(messages.LENGTH.pack(len(body)) + body)
            answers.flush()
