"""What the parent process may take from its child."""

import subprocess
import sys
from contextlib import closing

import pytest

from janitor.condor.calls import LENGTH
from janitor.condor.child import Child, NoAnswerError
from janitor.condor.worker import questions
from janitor.core.control import Control
from tests.support.jobs import make_job


def test_the_parent_does_not_load_the_bindings():
    program = "import sys, janitor.condor.queue; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "janitor.condor.worker.questions" in loaded
    assert not {"htcondor2", "classad2"} & set(loaded)


@pytest.mark.parametrize(
    "body",
    [b"", b"\xff", b"{}", b'{"result": {"runs": [{"host": 1}]}}', b"[" * 100_000],
    ids=["empty", "not text", "no result", "wrong type", "deep"],
)
def test_a_reply_that_is_not_the_declared_result_is_no_answer(tmp_path, monkeypatch, body):
    (tmp_path / "reply").write_bytes(LENGTH.pack(len(body)) + body)
    stand_in = tmp_path / "python"
    stand_in.write_text(f"#!/bin/sh\ncat {tmp_path}/reply\nexec sleep 60\n")
    stand_in.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(stand_in))
    with closing(Child(Control())) as child, pytest.raises(NoAnswerError, match="could not read"):
        child.ask(questions.history(make_job()), 60)
