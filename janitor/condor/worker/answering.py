"""The main loop of the child process: read a request, work out the answer, and write it."""

import errno
import gc
import math
import os
import signal
import sys

from janitor.condor import calls
from janitor.condor.calls import Question, Reply, Request
from janitor.condor.worker import choosing_bindings, questions
from janitor.core.errors import JanitorError


def main() -> None:
    try:
        _answer_until_the_input_ends()
    except MemoryError:
        os._exit(errno.ENOMEM)  # There may be no memory left to write an answer.


def _answer_until_the_input_ends() -> None:
    # Ads contain no reference cycles, so automatic garbage collection would only cost time. Other
    # garbage is collected by the question `site`, at the start of each sweep.
    gc.disable()
    requests, is_first = sys.stdin.buffer, True
    with os.fdopen(os.dup(1), "wb") as answers, open(os.devnull, "wb") as devnull:
        # Discard stdout and stderr, so that text printed by the bindings cannot corrupt an answer.
        os.dup2(devnull.fileno(), 1)
        os.dup2(devnull.fileno(), 2)
        while header := requests.read(calls.LENGTH.size):
            request = calls.decode(requests.read(*calls.LENGTH.unpack(header)), Request)
            # The parent normally kills this process when time runs out. The alarm ends it even if
            # the parent was itself killed while the schedd was hanging.
            signal.alarm(min(math.ceil(request.seconds) + 5, 2**31 - 1))
            reply = _reply_to(request, is_first)
            signal.alarm(0)
            is_first = False
            answers.write(calls.encode(reply))
            answers.flush()


def _reply_to(request: Request, is_first: bool) -> Reply:
    try:
        question: Question[..., object] = getattr(questions, request.name)
        if is_first:
            choosing_bindings.choose(_schedd_version if question.needs_configuration else None)
        if not question.needs_configuration:
            # The bindings load the configuration when they are imported, so give them an empty one.
            os.environ["CONDOR_CONFIG"] = os.devnull
        return Reply(question.answer(request))
    except MemoryError:
        raise
    except Exception as error:
        expected = isinstance(error, JanitorError)
        failure = str(error) if expected else f"The HTCondor bindings failed: {error!r}."
        return Reply(failure=failure, failure_class=type(error).__name__)


def _schedd_version() -> str:
    from janitor.condor.worker import schedd

    return schedd.address()[1]
