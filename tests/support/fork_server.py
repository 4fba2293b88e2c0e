"""Runs the installed `janitor` script in forks of a process that has already imported janitor.

The tests run thousands of commands, and imports take most of a command's time. Each fork gets the
caller's arguments, environment, directory and output files. test_fork_server.py compares the
results with those of a new process.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import traceback
from pathlib import Path

COMMAND = str(Path(sys.executable).parent / "janitor")
# Python and the libraries read many variables when they start, so a fork can change only a few.
ENVIRONMENT = {"LANG": "C.UTF-8"} | {
    name: os.environ[name] for name in os.environ.keys() & {"PYTHONPATH"}
}
_READ_LATER = ("_CONDOR_", "CONDOR_CONFIG", "JANITOR_", "PATH", "TERM")


def can_run(environment):
    return {k: v for k, v in environment.items() if not k.startswith(_READ_LATER)} == ENVIRONMENT


class Fork:
    """Like subprocess.Popen of the command. When it has ended, `peak` is its most memory in kB."""

    def __init__(self, arguments, environment, stdout, stderr):
        self.returncode = self.peak = None
        self._news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        request = json.dumps([arguments, environment, os.getcwd()]).encode()
        with theirs:
            socket.send_fds(_server(), [request], [f.fileno() for f in (theirs, stdout, stderr)])
        self.pid = int(self._news.recv(20))

    def poll(self, seconds=0):
        if self.returncode is None and select.select([self._news], [], [], seconds)[0]:
            with self._news:
                self.returncode, self.peak = json.loads(self._news.recv(100))
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(COMMAND, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def run(arguments, environment, timeout):
    """Like subprocess.run of the command, with its output as text, and with the fork's `peak`."""
    with open(os.memfd_create("out")) as stdout, open(os.memfd_create("error")) as stderr:
        fork = Fork(arguments, environment, stdout, stderr)
        try:
            fork.wait(timeout)
        finally:
            fork.kill()
            fork.wait()
        stdout.seek(0)
        stderr.seek(0)
        done = subprocess.CompletedProcess(arguments, fork.returncode, stdout.read(), stderr.read())
    done.peak = fork.peak
    return done


@functools.cache
def _server():
    """The server ends when this socket closes."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=theirs, stdout=subprocess.PIPE, env=ENVIRONMENT
        )
    atexit.register(process.communicate)
    atexit.register(ours.shutdown, socket.SHUT_RDWR)
    return ours


def _serve():
    caller = socket.socket(fileno=os.dup(0))
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    _import_janitor()
    subprocess.Popen = _ForkingPopen
    gc.freeze()  # A collection in a fork would otherwise copy every page.
    running = {}
    while True:
        for ready in select.select([caller, *running], [], [])[0]:
            if ready in running:
                _tell_of_the_end(*running.pop(ready))
                os.close(ready)
                continue
            request, files, *_ = socket.recv_fds(caller, 2**20, 3)
            if not request:
                return
            news, *outputs = files
            if (pid := os.fork()) == 0:
                _run_command(*json.loads(request), outputs)
            for output in outputs:
                os.close(output)
            os.write(news, b"%d" % pid)
            running[os.pidfd_open(pid)] = pid, news


def _tell_of_the_end(pid, news):
    _, status, usage = os.wait4(pid, 0)
    os.write(news, json.dumps([os.waitstatus_to_exitcode(status), usage.ru_maxrss]).encode())
    os.close(news)


def _import_janitor():
    """The child finds the bindings loaded, and so has them read HTCondor's configuration again."""
    os.environ["CONDOR_CONFIG"] = os.devnull
    importlib.import_module("htcondor2")
    for module in pkgutil.walk_packages(importlib.import_module("janitor").__path__, "janitor."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    importlib.import_module("inotify_simple").INotify().close()  # The first one runs ldconfig.


def _run_command(arguments, environment, directory, outputs):
    for number, output in enumerate(outputs, start=1):
        os.dup2(output, number)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.chdir(directory)
    sys.argv = [COMMAND, *arguments]
    _run_and_exit(runpy.run_path, COMMAND, environment)


class _ForkingPopen(subprocess.Popen):
    """Runs `python -P -m MODULE`, which is janitor's own child, in the fork and without an exec."""

    def __init__(self, arguments, **options):
        environment = dict(options.get("env") or os.environ)
        # A child that must search for a configuration, or for other bindings, has to import them.
        may_fork = "CONDOR_CONFIG" in environment and "JANITOR_BUNDLED_BINDINGS" not in environment
        if may_fork and arguments[:3] == [sys.executable, "-P", "-m"]:
            options["preexec_fn"] = lambda: _run_module(arguments[3:], environment)
        super().__init__(arguments, **options)


def _run_module(arguments, environment):
    """Begins by dropping the descriptors and signal handlers that an exec would drop."""
    gc.freeze()
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    sys.stdout, sys.stderr, sys.argv = sys.__stdout__, sys.__stderr__, arguments
    _run_and_exit(runpy.run_module, arguments[0], environment)


def _run_and_exit(runner, program, environment):
    """Ends as Python does, but does not take the imported modules apart, which is slow."""
    code = 1
    try:
        os.environ.clear()
        os.environ.update(environment)
        runner(program, run_name="__main__")
        code = 0
    except SystemExit as stop:
        code = int(stop.code or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


if __name__ == "__main__":
    _serve()
