"""What triggers the inotify watch on a job's directory, and what does not."""

import contextlib
import os
from pathlib import Path

import pytest

from janitor.core.errors import LeaveAloneError
from janitor.quarantine.watch import Watch, Watcher


@pytest.fixture
def watch(tmp_path):
    """Makes a directory with one file, and gives its watch and its descriptor."""
    with contextlib.closing(Watcher()) as watcher, contextlib.ExitStack() as opened:

        def add(name):
            (tmp_path / name).mkdir()
            (tmp_path / name / "file").touch()
            fd = os.open(tmp_path / name, os.O_RDONLY)
            opened.callback(os.close, fd)
            return Watch(watcher, fd), fd

        yield add


def is_tripped(watch):
    try:
        watch.require_unopened()
    except LeaveAloneError:
        return True
    return False


def test_listing_a_directory_triggers_only_its_own_watch_which_stays_triggered(watch, tmp_path):
    (listed, _), (other, _) = watch("listed"), watch("other")
    os.listdir(tmp_path / "listed")
    assert [is_tripped(each) for each in (other, listed, listed)] == [False, True, True]


def test_janitors_own_work_through_the_open_descriptor_does_not_trigger_the_watch(watch, tmp_path):
    watched, fd = watch("job")
    os.listdir(fd)
    os.mkdir("inner", dir_fd=fd)
    os.listdir(tmp_path / "job/inner")
    (tmp_path / "job/file").read_text()
    os.rename("file", tmp_path / "moved", src_dir_fd=fd)
    assert not is_tripped(watched)


def overflow(directory):
    os.close(os.open("second", os.O_CREAT, dir_fd=directory))
    # inotify merges an event with the one before it if they are equal, so two files take turns.
    for count in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.close(os.open("file" if count % 2 else "second", os.O_RDONLY, dir_fd=directory))


def test_a_start_is_noticed_after_a_file_was_opened(watch, tmp_path):
    watched, _ = watch("job")
    (tmp_path / "job/file").read_text()
    assert not is_tripped(watched)
    os.listdir(tmp_path / "job")
    assert is_tripped(watched)


def test_an_inotify_overflow_triggers_existing_watches_but_not_a_later_one(watch, tmp_path):
    """The start of "used" is lost in the overflow, and its other watch has ended before."""
    (used, _), (busy, fd) = watch("used"), watch("busy")
    (tmp_path / "used/file").read_text()
    overflow(fd)
    os.listdir(tmp_path / "used")
    later, _ = watch("later")
    (tmp_path / "later/file").read_text()
    assert [is_tripped(each) for each in (used, busy, later)] == [True, True, False]


def test_an_overflow_neither_triggers_a_quiet_directory_nor_hides_its_start(watch, tmp_path):
    (quiet, _), (starting, _), (_, fd) = watch("quiet"), watch("starting"), watch("busy")
    overflow(fd)
    os.listdir(tmp_path / "starting")
    assert (is_tripped(quiet), is_tripped(starting)) == (False, True)
    os.listdir(tmp_path / "quiet")
    assert is_tripped(quiet)
