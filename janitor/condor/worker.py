"""The child process. It and the modules it imports are the only users of the bindings."""

import gc
import math
import os
import signal
import sys

import msgspec

from janitor.condor import messages
from janitor.errors import JanitorError
from janitor.text import printable

_REQUEST = msgspec.msgpack.Decoder(
    messages.CheckRules
    | messages.AskSite
    | messages.AskJobs
    | messages.AskAdsFile
    | messages.AskRuns
)


def _answer(request: messages.Request) -> messages.Answer:
    if not isinstance(request, messages.AskSite | messages.AskJobs):
        # These do not need the site's configuration, and the bindings read it on import.
        os.environ["CONDOR_CONFIG"] = os.devnull
    match request:
        case messages.CheckRules():
            from janitor.condor import ads

            ads.Reader(request.rules)
            return messages.Answer()
        case messages.AskSite():
            from janitor.condor import ads, settings

            ads.Reader(request.rules)  # A bad expression is reported before anything else.
            return messages.Answer(site=settings.site())
        case messages.AskJobs():
            from janitor.condor import schedd

            return messages.Answer(jobs=schedd.query(request))
        case messages.AskAdsFile():
            from janitor.condor import adsfile

            return messages.Answer(jobs=adsfile.read(os.fsdecode(request.path), request.rules))
        case messages.AskRuns():
            from janitor.condor import eventlog

            return messages.Answer(runs=eventlog.runs(request.job))
    raise TypeError(request)


def main() -> None:
    gc.disable()  # Ads form no cycles, and this process lives for one sweep.
    requests = sys.stdin.buffer
    with os.fdopen(os.dup(1), "wb") as answers, open(os.devnull, "wb") as nowhere:
        # Whatever the bindings print must stay out of the answers.
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
        while header := requests.read(messages.LENGTH.size):
            request = _REQUEST.decode(requests.read(*messages.LENGTH.unpack(header)))
            # Ends this process even if its parent was killed while the schedd hangs.
            signal.alarm(min(math.ceil(request.seconds) + 5, 2**31 - 1))
            try:
                answer = _answer(request)
            except Exception as error:
                expected = isinstance(error, JanitorError)
                failure = str(error) if expected else f"The HTCondor bindings failed: {error!r}."
                answer = messages.Answer(printable(failure), type(error).__name__)
            signal.alarm(0)
            body = msgspec.msgpack.encode(answer)
            answers.write(messages.LENGTH.pack(len(body)) + body)
            answers.flush()


if __name__ == "__main__":
    main()
