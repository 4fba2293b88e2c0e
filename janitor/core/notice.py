"""A notice: two attributes in a job's ad which say that the schedd will remove the job on a date.

The admin sets them with the lines of `janitor advise --notice`. The texts here are ClassAd
expressions. They read an attribute with unparse() where its owner could make it costly to evaluate.
"""

GIVEN, REMOVE_AFTER = "JanitorNoticeGiven", "JanitorRemoveAfter"
# A notice lapses this long after its date, so a rule that is installed late removes nothing.
DAYS_TO_LAPSE = 3
LAPSES_AFTER = DAYS_TO_LAPSE * 24 * 3600
LATEST_DATE = 2**35  # An owner can write any number, and a later one cannot be printed as a date.

OPTED_OUT = '!member(unparse(JanitorSkip), {"", "undefined", "false", "0"})'
REMOVES_OTHERS = '!member(unparse(OtherJobRemoveRequirements), {"", "undefined"})'
MAY_GO = f"{OPTED_OUT.removeprefix('!')} && {REMOVES_OTHERS.removeprefix('!')}"
# The job has not changed its state since the notice, which has not lapsed.
STANDS = f"EnteredCurrentStatus <= {GIVEN} && time() < {REMOVE_AFTER} + {LAPSES_AFTER}"
_IS_DUE = f"time() >= {REMOVE_AFTER} && {STANDS} && {MAY_GO}"

REASON = "Removed to free the spool, as janitor advise proposed"
RULE_NAME = "JanitorNotice"
RULE = (
    f"(isInteger({REMOVE_AFTER}) && {REMOVE_AFTER} < {LATEST_DATE} && isInteger({GIVEN})"
    f" && member(JobStatus, {{4, 5}}) && {_IS_DUE}) =?= true"
)
# A removed job stays, with its files, while its leave_in_queue is true. With this added to that
# expression, the job leaves if the advice removed it, or if it was removed before its notice.
UNLESS_ADVISED = (
    f'(JobStatus == 3 && (regexp("as janitor advise", RemoveReason) =?= true || {_IS_DUE}))'
    " =!= true"
)
NAMES_SETTING, RULE_SETTING = "SYSTEM_PERIODIC_REMOVE_NAMES", f"SYSTEM_PERIODIC_REMOVE_{RULE_NAME}"


def configuration(names_key: str = NAMES_SETTING, rule_key: str = RULE_SETTING) -> str:
    """The lines that give HTCondor the rule. A key can have a prefix, as in SCHEDD.NAME."""
    return (
        f"{names_key} = $({names_key}) {RULE_NAME}\n"
        f"{rule_key} = {RULE}\n"
        f'{RULE_SETTING}_REASON = "{REASON}"'
    )
