"""Runs the installed `janitor` script in forks of a process that has already imported janitor.

The tests run thousands of commands, and imports take most of a command's time. Each fork gets the
caller's arguments, environment, directory and output files. test_fork_server.py compares the
results with those of a new process.
"""

import atexit
import contextlib
import ctypes
import functools
import gc
import importlib
import importlib.util
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import threading
import traceback
from pathlib import Path

COMMAND = str(Path(sys.executable).parent / "janitor")
# Python and the libraries read many variables when they start, so a fork can change only a few.
ENVIRONMENT = {"LANG": "C.UTF-8"} | {
    name: os.environ[name] for name in os.environ.keys() & {"PYTHONPATH"}
}
_READ_LATER = ("_CONDOR_", "CONDOR_CONFIG", "JANITOR_CONFIG", "PATH")
_BINDINGS = ("htcondor2", "classad2")
_BUSY = threading.Lock()


def can_run(environment):
    return {k: v for k, v in environment.items() if not k.startswith(_READ_LATER)} == ENVIRONMENT


def run(arguments, environment, timeout):
    """Like subprocess.run of the command, with its output captured as text."""
    with _BUSY, _memory_file() as stdout, _memory_file() as stderr:
        server = _server()
        request = json.dumps([arguments, environment, os.getcwd()]).encode()
        socket.send_fds(server, [request], [stdout.fileno(), stderr.fileno()])
        server.settimeout(timeout)
        pid = int(server.recv(20))
        try:
            code = int(server.recv(20))
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            server.recv(20)
            raise
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(arguments, code, stdout.read(), stderr.read())


def _memory_file():
    return open(os.memfd_create("output"))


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
    while True:
        request, outputs, *_ = socket.recv_fds(caller, 2**20, 2)
        if not request:
            return
        if (pid := os.fork()) == 0:
            caller.close()
            _run_command(*json.loads(request), outputs)
        for output in outputs:
            os.close(output)
        caller.send(b"%d" % pid)
        caller.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _import_janitor():
    """The bindings read HTCondor's configuration on import, so only their libraries are loaded."""
    for name in _BINDINGS:
        for library in Path(importlib.util.find_spec(name).origin).parent.glob("*.so"):
            ctypes.CDLL(str(library))
        sys.modules[name] = None
    for module in pkgutil.walk_packages(importlib.import_module("janitor").__path__, "janitor."):
        if not module.name.endswith("__main__"):
            with contextlib.suppress(ModuleNotFoundError):
                importlib.import_module(module.name)
    for name in _BINDINGS:
        del sys.modules[name]
    importlib.import_module("inotify_simple").INotify().close()  # The first one runs ldconfig.


def _run_command(arguments, environment, directory, outputs):
    for number, output in enumerate(outputs, start=1):
        os.dup2(output, number)
        os.close(output)
    os.chdir(directory)
    sys.argv = [COMMAND, *arguments]
    _run_and_exit(runpy.run_path, COMMAND, environment)


class _ForkingPopen(subprocess.Popen):
    """Runs `python -P -m MODULE`, which is janitor's own child, in the fork and without an exec."""

    def __init__(self, arguments, **options):
        if arguments[:3] == [sys.executable, "-P", "-m"]:
            environment = dict(options.get("env") or os.environ)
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
