"""The hook, and the HTCondor configuration that runs it.

A hook that cannot be run holds the job. So the program is /bin/sh and the script is one of its
arguments: a start depends on no file of janitor's, which could be unreadable or half upgraded.
"""

import shlex

from janitor.quarantine.signs import DIRECTORY

KEYWORD = "JANITOR"
REQUEUE = "HookStatusCode = 300"
# Long enough for systemd to restart a killed janitor, and well short of the shadow's own 120 s.
WAIT_SECONDS = 45

# Its arguments are SPOOL and the seconds to wait; the job's ad is on standard input. A sign counts
# while janitor has the lock, or while it is younger than the wait. A start that has waited in vain
# goes back to the queue even if janitor has died, since its shadow may have listed files that are
# now out. The next shadow lists afresh, and finds the sign old.
#
# HTCondor reads this text first, so it may hold no single quote, and no dollar sign before a
# parenthesis.
SCRIPT = f"""\
trap "exit 0" EXIT
PATH=/usr/bin:/bin LC_ALL=C
for line in `grep -aixE "(ClusterId|ProcId) = [0-9]+" | tr -d " "`; do
  case $line in [Cc]*) cluster=${{line#*=}} ;; *) proc=${{line#*=}} ;; esac
done
sign=$1/{DIRECTORY}/$cluster.$proc
test -L "$sign" || exit
flock -s -n -E 75 "$sign/." true
test $? = 75 || test -n "`find "$sign" -newermt "$2 seconds ago" ! -newermt now`" || exit
for tenth in `seq "$2"0`; do
  sleep 0.1
  test -L "$sign" || exit
done
echo "{REQUEUE}"
echo "HookStatusMessage = \\"janitor is still moving files in the spool of this job\\""
"""

FRAGMENT = f"""\
# janitor's start gate. A job's start waits while janitor moves that job's files.
# Save this in HTCondor's configuration directory, and run condor_reconfig. Shadows that are
# running already can start further jobs without the gate for SHADOW_WORKLIFE, by default an hour.
VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) {DIRECTORY}

# After so many seconds the job goes back to the queue. If janitor is dead, its next start passes.
JANITOR_GATE_WAIT = {WAIT_SECONDS}
JANITOR_GATE_SCRIPT @=end
{SCRIPT}@end
{KEYWORD}_HOOK_SHADOW_PREPARE_JOB = /bin/sh
{KEYWORD}_HOOK_SHADOW_PREPARE_JOB_ARGS = \\
  -c '$(JANITOR_GATE_SCRIPT)' {DIRECTORY} '$(SPOOL)' $(JANITOR_GATE_WAIT)

# A site has one shadow keyword, and its own stays. See `janitor fragment gate --help`.
if ! defined SHADOW_JOB_HOOK_KEYWORD
  if ! defined SHADOW_DEFAULT_JOB_HOOK_KEYWORD
    SHADOW_JOB_HOOK_KEYWORD = {KEYWORD}
  endif
endif
"""


def standalone(spool: str) -> str:
    """The same script as a file, for a site's own hook to call."""
    return (
        "#!/bin/sh\n"
        "# janitor's start gate. Give it the ad. If it prints anything, print that and exit.\n"
        f'set -- {shlex.quote(spool)} "${{1:-{WAIT_SECONDS}}}"\n{SCRIPT}'
    )
