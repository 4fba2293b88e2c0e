"""Checks whether the "start gate" is still in HTCondor's configuration.

The start gate is a hook that release 1.1.0 asked admins to install, and that HTCondor runs whenever
a job starts. janitor does not need the hook, and the hook can harm jobs.
"""

from janitor.commands.check.finding import Finding, warning
from janitor.condor.messages import OldGate, Site

_HARM = (
    "With any shadow hook, HTCondor can lose a condor_hold that arrives while a job starts. "
    "Also, a job whose token is missing starts again and again."
)


def examine(site: Site) -> Finding:
    match site.old_gate:
        case OldGate.ABSENT:
            return Finding("gate", "HTCondor does not run the old start hook of janitor 1.1.0")
        case OldGate.OWN_HOOK:
            return warning(
                "gate",
                f"Remove the old start gate, which janitor no longer needs. {_HARM} Delete the "
                "file that `condor_config_val -v JANITOR_HOOK_SHADOW_PREPARE_JOB` names, usually "
                "99-janitor-gate.conf, and run condor_reconfig.",
            )
        case OldGate.CALLED_BY_SITE:
            return warning(
                "gate",
                "Remove the old start gate, which janitor no longer needs. Take the call to "
                "janitor-gate.sh out of your own shadow hook, delete 99-janitor-gate.conf and the "
                f"line JANITOR_GATE_CALLED_BY, and run condor_reconfig. {_HARM}",
            )
