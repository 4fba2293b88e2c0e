"""HTCondor's account owns SPOOL, so janitor cannot trust what has the name of its limits file."""

import os

import pytest

from tests.support.limits import findings


@pytest.mark.parametrize("kind", ["pipe", "link"])
def test_a_pipe_or_a_link_is_replaced_and_never_read(pool, janitor, kind):
    path, other = pool.spool / "janitor-limits", pool.spool / "janitor-other"
    text = f"JanitorLimits = [Written = 1; Expires = {2**40};]\n"
    other.write_text(text)
    {"pipe": os.mkfifo, "link": lambda name: name.symlink_to(other)}[kind](path)

    assert findings(janitor, "limits", code=None) == []
    with janitor.serve() as daemon:
        daemon.wait_for("sweep")

    assert path.read_text().startswith("JanitorLimits = undefined")
    assert other.read_text() == text
