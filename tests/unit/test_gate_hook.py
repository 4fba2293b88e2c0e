"""The gate's script, run as the shadow runs it, against real signs."""

import contextlib
import fcntl
import os
import subprocess
import time

import pytest

from janitor.condor.messages import ShadowHook, Site
from janitor.errors import LeaveAloneError
from janitor.gate import hook, probe
from janitor.model import JobId
from janitor.quarantine import signs
from janitor.spool import fs
from janitor.spool.roots import Place, main_root
from tests.support.janitor import REPOSITORY, Janitor

AD = 'Owner = "alice"\nProcId = 3\nAutoClusterId = 9\nClusterId = 10007\nArgs = "ProcId = 4"\n'
SHELLS = ["/bin/sh", "/bin/bash"]  # The second is /bin/sh on EL9.


@pytest.fixture
def place(tmp_path):
    spool = tmp_path / "a spool"
    spool.mkdir()
    spool.chmod(0o755)
    place = Place(main_root(str(spool)), JobId(10007, 3))
    os.makedirs(place.path)
    return place


def begin(place, wait, shell="/bin/sh", ad=AD, script=hook.SCRIPT):
    command = [shell, "-c", script, signs.DIRECTORY, place.root.path, str(wait)]
    with contextlib.ExitStack() as stack:
        stdin = stack.enter_context(fs.Closing(os.memfd_create("ad")))
        os.pwrite(stdin, os.fsencode(ad), 0)
        return subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, text=True, env={})


def verdict(process):
    """Any other exit code would hold the job."""
    try:
        output = process.communicate(timeout=60)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return output.partition("\n")[0] or "start"


def leave_sign(place, seconds_ago=0):
    """As a janitor that was killed leaves it."""
    sign = f"{place.root.path}/{signs.DIRECTORY}/{place.id}"
    os.makedirs(os.path.dirname(sign), 0o755, exist_ok=True)
    os.symlink(place.path, sign)
    os.utime(sign, (0, time.time() - seconds_ago), follow_symlinks=False)
    return sign


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "ad", [AD, "", "ClusterId = x\n", "\udcff\0" * 100_000 + "\n" + AD], ids=range(4)
)
def test_a_job_starts_if_janitor_never_ran(place, shell, ad):
    assert verdict(begin(place, 600, shell, ad)) == "start"


@pytest.mark.parametrize("shell", SHELLS)
def test_a_start_waits_until_the_sign_is_down(place, shell):
    with signs.posted(place.root, place):
        start = begin(place, 600, shell)
        with pytest.raises(subprocess.TimeoutExpired):
            start.wait(0.5)
    assert verdict(start) == "start"


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("ad", [AD, AD.lower(), 'Env = "\udcff"\n' * 10_000 + AD], ids=range(3))
def test_a_stalled_janitor_sends_the_job_back_to_the_queue(place, shell, ad):
    with signs.posted(place.root, place):
        # However long it has been stalled.
        os.utime(f"{place.root.path}/{signs.DIRECTORY}/{place.id}", (0, 0), follow_symlinks=False)
        assert verdict(begin(place, 0, shell, ad)) == hook.REQUEUE


def test_a_sign_stops_no_other_job(place):
    with signs.posted(place.root, place):
        assert verdict(begin(place, 600, ad="ClusterId = 10007\nProcId = 30\n")) == "start"


@pytest.mark.parametrize("shell", SHELLS)
def test_a_dead_janitor_gets_time_to_come_back_and_no_more(place, shell):
    leave_sign(place)
    start = begin(place, 600, shell)
    with pytest.raises(subprocess.TimeoutExpired):
        start.wait(0.5)
    assert verdict(begin(place, 0, shell)) == "start"
    signs.clear(place.root)
    assert verdict(start) == "start"


def test_a_start_during_which_janitor_died_is_begun_again(place):
    """Its shadow may have listed files that are still out."""
    with fs.Closing(os.open(place.path, os.O_RDONLY)) as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
        leave_sign(place)
        start = begin(place, 2)
        time.sleep(0.2)
    assert verdict(start) == hook.REQUEUE
    assert verdict(begin(place, 2)) == "start"


@pytest.mark.parametrize("seconds_ago", [610, -3600], ids=["old", "the clock was set back"])
def test_the_sign_of_a_janitor_long_dead_delays_nothing(place, seconds_ago):
    leave_sign(place, seconds_ago)
    assert verdict(begin(place, 600)) == "start"


def test_a_sign_that_leads_nowhere_makes_no_file(place):
    leave_sign(place)
    os.rmdir(place.path)
    assert verdict(begin(place, 0)) == "start"
    assert not os.path.lexists(place.path)


def test_a_lock_of_someone_else_delays_neither_start_nor_sweep(place):
    with fs.Closing(os.open(place.path, os.O_RDONLY)) as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
        assert verdict(begin(place, 600)) == "start"
        with signs.posted(place.root, place):
            assert verdict(begin(place, 0)) == hook.REQUEUE


@pytest.mark.parametrize("shell", SHELLS)
def test_missing_programs_hold_no_job(place, shell):
    script = hook.SCRIPT.replace("/usr/bin:/bin", "/nowhere")
    with signs.posted(place.root, place):
        assert verdict(begin(place, 0, shell, script=script)) == "start"


def test_jobs_can_see_the_signs_whatever_the_umask(place):
    umask = os.umask(0o077)
    try:
        with signs.posted(place.root, place):
            assert os.stat(f"{place.root.path}/{signs.DIRECTORY}").st_mode & 0o777 == 0o755
    finally:
        os.umask(umask)


def test_signs_that_others_could_put_up_are_refused(place):
    os.chmod(os.path.dirname(leave_sign(place)), 0o777)
    with pytest.raises(LeaveAloneError, match="others can write"), signs.posted(place.root, place):
        pass
    assert probe.examine(site(place), commits=False).failed


def site(place, keyword="JANITOR", program="/bin/sh", script=hook.SCRIPT, spool=None):
    arguments = f"-c '{script}' {signs.DIRECTORY} '{spool or place.root.path}' 45"
    return Site(place.root.path, hook=ShadowHook(keyword, program, arguments))


def test_a_sound_gate_passes_its_trial_and_leaves_no_trace(place):
    state = probe.examine(site(place), commits=True)
    assert (state.failed, state.warning) == (False, False), state.detail
    assert os.listdir(place.root.path) == ["7"]


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"program": "/nowhere/sh"}, "/nowhere/sh"),
        ({"spool": "/another/spool"}, "is not the gate of"),
        ({"script": hook.SCRIPT.replace("flock", "no-such-program")}, "no-such-program"),
        ({"script": "exit 0"}, "the script was changed"),
    ],
)
def test_a_broken_gate_is_named(place, fault, named):
    state = probe.examine(site(place, **fault), commits=False)
    assert state.failed
    assert named in state.detail


@pytest.mark.parametrize("commits", [False, True])
@pytest.mark.parametrize("other", [ShadowHook(), ShadowHook("SITE", "/bin/true", "it's")])
def test_a_missing_gate_is_a_warning_once_janitor_commits(place, other, commits):
    bare = Site(place.root.path, hook=other)
    state = probe.examine(bare, commits)
    assert (state.failed, state.warning) == (False, commits)
    assert "janitor fragment gate" in state.detail
    assert other.keyword in state.detail
    assert not signs.are_heeded(bare)


def test_fragments_need_no_htcondor_and_no_file_of_janitors(tmp_path):
    janitor = Janitor(None, tmp_path)
    shipped = (REPOSITORY / "config/99-janitor.conf").read_text()
    assert janitor.run("fragment", "preen").stdout == shipped
    gate = janitor.run("fragment", "gate", "--config", janitor.config_file).stdout
    assert "PREPARE_JOB = /bin/sh\n" in gate
    assert str(REPOSITORY) not in gate
    missing = tmp_path / "missing.toml"
    assert str(missing) in janitor.fails("fragment", "gate", "--config", missing, code=2)


@pytest.mark.parametrize("size", ["50", "5%", "0GB", "-1GB", "999999PB", "50GB || true"])
def test_a_ceiling_must_be_a_size(tmp_path, size):
    done = Janitor(None, tmp_path).run("fragment", "ceiling", "--max", size, code=2)
    assert (done.stdout, size in done.stderr) == ("", True)
