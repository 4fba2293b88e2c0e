"""A private HTCondor pool on loopback."""

import contextlib
import itertools
import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.condor_release import release_dir, run

IS_ROOT = os.geteuid() == 0
ME = pwd.getpwuid(os.geteuid())
# Under root, the daemons and the jobs need other accounts. These exist on every Linux.
DAEMON = pwd.getpwnam("daemon") if IS_ROOT else ME
OWNER = pwd.getpwnam("bin") if IS_ROOT else ME
OTHER_OWNER = pwd.getpwnam("games") if IS_ROOT else ME
# A Python that those accounts may run.
PYTHON = "/usr/bin/python3" if IS_ROOT else sys.executable

CONFIG = """\
RELEASE_DIR = {release}
LIBEXEC = $(RELEASE_DIR)/libexec/condor
LOCAL_DIR = {home}
LOG = {home}/log
SPOOL = {home}/spool
EXECUTE = {home}/execute
LOCK = {home}/lock
RUN = {home}/lock
LOCAL_CONFIG_FILE = {home}/local.conf
LOCAL_CONFIG_DIR =
SEC_PASSWORD_DIRECTORY = {home}/secrets
SEC_TOKEN_SYSTEM_DIRECTORY = {home}/secrets
CONDOR_IDS = {daemon.pw_uid}.{daemon.pw_gid}
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = false
NETWORK_HOSTNAME = localhost
ENABLE_IPV6 = false
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:0
COLLECTOR_QUERY_WORKERS = 0
COLLECTOR_ADDRESS_FILE = $(LOG)/.collector_address
CONDOR_DEVELOPERS_COLLECTOR = NONE
CONDOR_DEVELOPERS = NONE
MAIL = /bin/true
USE_SHARED_PORT = true
SHARED_PORT_PORT = 0
UID_DOMAIN = localhost
TRUST_UID_DOMAIN = true
PREEN =
BASE_CGROUP =
ENABLE_KERNEL_TUNING = false
RUNBENCHMARKS = false
MOUNT_UNDER_SCRATCH =
SINGULARITY =
DOCKER =
JAVA =
STARTD_DETECT_GPUS =
if version >= 23.10.0
  use security:recommended
else
  use security:recommended_v9_0
endif
ALLOW_DAEMON = $(ALLOW_DAEMON) {daemon.pw_name}@*
ALLOW_NEGOTIATOR = $(ALLOW_NEGOTIATOR) {daemon.pw_name}@*
ALLOW_ADMINISTRATOR = $(ALLOW_ADMINISTRATOR) {me.pw_name}@*
DAEMON_LIST = MASTER, COLLECTOR, SCHEDD
NEGOTIATOR_INTERVAL = 1
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
SCHEDD_INTERVAL = 2
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 2
POLLING_INTERVAL = 1
SHADOW_QUEUE_UPDATE_INTERVAL = 1
STARTER_UPDATE_INTERVAL = 1
STARTER_INITIAL_UPDATE_INTERVAL = 1
MASTER_BACKOFF_CONSTANT = 1
MASTER_BACKOFF_CEILING = 1
"""

EXECUTE_NODE = """\
DAEMON_LIST = $(DAEMON_LIST), NEGOTIATOR, STARTD
NUM_CPUS = 8
MEMORY = 8192
"""

# The startd rewrites .update.ad in a running job's directory, by way of .update.ad.tmp. HTCondor 23
# sends both files with a checkpoint, and holds the job if the startd writes during a transfer. A
# directory with the temporary file's name stops the startd from writing, and is not sent.
JOB_WRAPPER = """\
#!/bin/sh
case $_CONDOR_SCRATCH_DIR in */execute/dir_*)
  until mkdir -p "$_CONDOR_SCRATCH_DIR/.update.ad.tmp" 2>/dev/null; do sleep 0.01; done
  rm -f "$_CONDOR_SCRATCH_DIR/.update.ad"
esac
exec "$@"
"""
USE_JOB_WRAPPER = """\
if version < 25.0
  USER_JOB_WRAPPER = $(LOCAL_DIR)/job-wrapper
endif
"""

# As after a night of failed restarts.
BACKED_OFF = "MASTER_BACKOFF_CONSTANT = 3600\nMASTER_BACKOFF_CEILING = 3600\n"

VM_JOB = """\
universe = vm
executable = vm
vm_type = kvm
vm_memory = 32
vm_disk = /dev/null:vda:w
vm_checkpoint = true
should_transfer_files = YES
when_to_transfer_output = ON_EXIT_OR_EVICT
request_disk = 1024
MY.JobVMType = "vmware"
"""


def wait_for(condition, what, seconds=120):
    """Many conditions start a program, so the pauses grow."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.7, 0.8)
    return result


def new_second():
    """Waits for the next second and returns it. The times in ads have no fractions."""
    second = int(time.time()) + 1
    wait_for(lambda: time.time() > second, "the next second")
    return second


def make_dir(path, account, mode=0o755):
    if not path.is_dir():
        path.mkdir()
        path.chmod(mode)
        os.chown(path, account.pw_uid, account.pw_gid)
    return path


def job_dir(root, job):
    """Create a job's directory the way the schedd does."""
    cluster, proc = map(int, job.split("."))
    level = make_dir(make_dir(root / str(cluster % 10000), DAEMON) / str(proc % 10000), DAEMON)
    make_dir(level / f"cluster{cluster}.proc{proc}.subproc0.tmp", OWNER, 0o700)
    return make_dir(level / f"cluster{cluster}.proc{proc}.subproc0", OWNER, 0o700)


def create_old_queue(spool):
    """An empty queue that began a year ago. Files that are older than the queue are no orphans."""
    log = spool / "job_queue.log"
    log.write_text(f"107 1 CreationTimestamp {int(time.time()) - 365 * 24 * 3600}\n")
    log.chmod(0o600)
    os.chown(log, DAEMON.pw_uid, DAEMON.pw_gid)


class Pool:
    def __init__(self, settings="", wait=True):
        self._wait = wait
        self.home = Path(tempfile.mkdtemp(prefix="janitor-pool-"))
        self.home.chmod(0o755)
        self.release = release_dir()
        for name in ("log", "spool", "execute", "lock"):
            make_dir(self.home / name, DAEMON)
        make_dir(self.home / "secrets", ME, 0o700)
        self.work = make_dir(self.home / "work", OWNER)
        self.spool = self.home / "spool"
        create_old_queue(self.spool)
        self.config = self.home / "condor_config"
        common = CONFIG.format(release=self.release, home=self.home, daemon=DAEMON, me=ME)
        self.config.write_text(common + USE_JOB_WRAPPER)
        (self.home / "job-wrapper").write_text(JOB_WRAPPER)
        (self.home / "job-wrapper").chmod(0o755)
        (self.home / "local.conf").write_text(settings.replace("@HOME@", str(self.home)))
        self.env = {"CONDOR_CONFIG": str(self.config), "PATH": "/usr/bin:/bin"}
        self.master = None

    def __enter__(self):
        self.master = subprocess.Popen(
            [self.release / "sbin/condor_master", "-f"], env=self.env, start_new_session=True
        )
        try:
            if self._wait:
                self.wait_for_schedd()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        run("rm", "-rf", "--one-file-system", self.home)

    def stop(self):
        if self.master.poll() is None:
            self.master.send_signal(signal.SIGQUIT)
            try:
                self.master.wait(60)
            except subprocess.TimeoutExpired:
                os.killpg(self.master.pid, signal.SIGKILL)
                self.master.wait()

    def wait_for_schedd(self):
        def answers():
            try:
                return (self.spool / ".schedd_address").exists() and self.tool("q", "-totals")
            except RuntimeError:
                return False

        wait_for(answers, "the schedd")

    def tool(self, name, *arguments, as_owner=False, **options):
        """`as_owner` is true for the usual owner of jobs, or else another account."""
        command = [shutil.which(f"condor_{name}", path=f"{self.release}/bin:{self.release}/sbin")]
        if as_owner and IS_ROOT:
            # With `user`, subprocess would have to copy the whole of the test's process.
            account = OWNER if as_owner is True else as_owner
            ids = f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"
            command[:0] = "setpriv", *ids
        return run(*command, *arguments, env=self.env, cwd=self.work, **options)

    def submit(self, description, count=1):
        """Returns the first job's id."""
        text = f"{description}\nqueue {count}\n"
        return self.tool("submit", "-terse", "-", as_owner=True, input=text).split()[0]

    def held_vm_job(self, extra=""):
        return self.submit(f"{VM_JOB}hold = true\n{extra}")

    def job_dir(self, job):
        return job_dir(self.spool, job)

    def ad(self, job):
        """The job's ad, or {} once it has left the queue."""
        return json.loads(self.tool("q", "-json", job) or "[{}]")[0]

    def edit(self, job, **attributes):
        self.tool("qedit", job, *itertools.chain(*attributes.items()))

    def clear(self):
        """If a job's directory is a link, the schedd empties the link's target, as root."""
        with contextlib.suppress(RuntimeError):  # It fails if the queue is empty.
            self.tool("rm", "-all")
        wait_for(lambda: not self.tool("q", "-allusers", "-af", "ClusterId"), "an empty queue")

    def schedd_pid(self):
        log = (self.home / "log/MasterLog").read_text()
        return int(re.findall(r'condor_schedd", pid and pgroup = (\d+)', log)[-1])
