"""The pieces of HTCondor configuration that `janitor fragment` prints."""

from janitor.condor.versions import dotted
from janitor.config import Config
from janitor.core import QUARANTINE, notice, units
from janitor.core.limits import (
    CEILING_SUBCODE,
    LIMITS_FILE,
    LIMITS_READ_SECONDS,
    OLDEST_SCHEDD_FOR_WAITING,
)
from janitor.limits.waiting import SUBMITTED_BY_HTCONDOR

PREEN_LINE = f"VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) {QUARANTINE}"
_PREEN = f"""\
# For HTCondor's configuration directory, usually /etc/condor/config.d.
# condor_preen deletes every name in SPOOL that it does not know, the quarantine included.
{PREEN_LINE}
"""
_PREEN_FOR_LIMITS = "VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) janitor-limits* janitor-reserve*\n"

_CEILING = """\
# Hold a job that takes more than {size} in the spool, as janitor last measured it.
# A hold ends the run, and loses the job's work since its last checkpoint.
# Save this in HTCondor's configuration directory, and run condor_reconfig.
# Then run `janitor check`, which tells whether your other settings would remove such a job.
# A job that is running already keeps the ceiling that it started with, if any.
PROTECTED_JOB_ATTRS = $(PROTECTED_JOB_ATTRS) JanitorSpoolBytes JanitorStatus JanitorHoldAfter
SYSTEM_PERIODIC_HOLD_NAMES = $(SYSTEM_PERIODIC_HOLD_NAMES) JanitorCeiling
# Only idle, running and suspended jobs: a hold would keep a finished job's results in the spool.
# janitor sets JanitorHoldAfter once it has seen that no policy would remove the held job.
# A job is not held while it sends files, or after it has sent its results.
# DAGMan is never held, because its nodes would go on writing. Nor is another job of the scheduler
# universe once it has ended.
SYSTEM_PERIODIC_HOLD_JanitorCeiling = \\
  isInteger(JanitorSpoolBytes) && JanitorSpoolBytes > {limit} && member(JobStatus, {{1, 2, 7}}) \\
  && (time() >= JanitorHoldAfter) =?= true \\
  && (JobStatus != 1 && (TransferringOutput =?= true || (JobCurrentStartDate < ( \\
      isInteger(SuccessCheckpointExitCode) || JobUniverse == 13 \\
        ? JobCurrentFinishTransferOutputDate : TransferOutFinished)) =?= true \\
    || ExitCode != SuccessCheckpointExitCode && time() - TransferOutFinished < 60)) =!= true \\
  && (JobUniverse == 7 && (JobStatus == 2 && isInteger(ExitCode) \\
      || OtherJobRemoveRequirements =!= undefined || regexp("dagman$", Cmd))) =!= true
SYSTEM_PERIODIC_HOLD_JanitorCeiling_SUBCODE = {subcode}
SYSTEM_PERIODIC_HOLD_JanitorCeiling_REASON = strcat( \\
  "This job takes ", JanitorSpoolBytes / {unit_bytes}, " {unit} in the spool,", \\
  " and the limit is {size}. `janitor explain ", ClusterId, ".", ProcId, "` shows its files.", \\
  isString(SUBMIT_Iwd) \\
    ? " It was sent with -spool, so janitor cannot tell its checkpoints from its results." \\
    : JanitorSeries =!= undefined || JanitorDropDeleted =!= undefined || JanitorSkip =?= true \\
      || JanitorFileList =!= undefined || member(JobUniverse, {{7, 11, 12, 13}}) \\
    ? " Keep its newest checkpoint, which it needs to resume." \\
    : strcat(" Keep its newest checkpoint, which it needs to resume. janitor can remove", \\
      " older ones. If the job deletes them itself, set +JanitorFileList. If not, set", \\
      " +JanitorSeries, but they are then lost as results too."), \\
  " Delete the files that you do not need, or ask your administrator. When `condor_q ", \\
  ClusterId, ".", ProcId, " -af JanitorStatus` says that it is under the limit,", \\
  " run `condor_release ", ClusterId, ".", ProcId, "`.")
"""

_BY_ITS_OWNER = " \\\n".join(f"  && TARGET.{name} =?= undefined" for name in SUBMITTED_BY_HTCONDOR)
LIMITS = f"""\
# Refuse a submission whose files will not fit in the spool. The sizes are not in this file, but
# under [limits] in janitor's configuration. While janitor does not run, nothing is refused.
# Save this in HTCondor's configuration directory, and run `condor_restart -schedd`, because
# the schedd starts a new cron job only then. Jobs on execute nodes go on, unless they have no
# lease. Those, and jobs in the local and scheduler universes, such as DAGMan, start again.
SCHEDD_CRON_JOBLIST = $(SCHEDD_CRON_JOBLIST) JanitorLimits
SCHEDD_CRON_JanitorLimits_EXECUTABLE = /bin/cat
SCHEDD_CRON_JanitorLimits_CWD = $(SPOOL)
SCHEDD_CRON_JanitorLimits_ARGS = {LIMITS_FILE}
SCHEDD_CRON_JanitorLimits_PERIOD = {LIMITS_READ_SECONDS}s
# condor_submit has measured the inputs if DiskUsage fits TransferInputSizeMB. Otherwise DiskUsage
# is missing, or is the owner's figure for the execute node.
JANITOR_DISK_KB = (TARGET.DiskUsage_RAW ?: TARGET.DiskUsage)
JANITOR_PROGRAM_KB = ((TARGET.ExecutableSize_RAW ?: TARGET.ExecutableSize) ?: 0)
JANITOR_IS_MEASURED = \\
  (member(TARGET.TransferInputSizeMB - $(JANITOR_DISK_KB) / 1024, {{0, 1}}) =?= true)
# The inputs of one job, with its executable if that is sent, times the number of jobs.
# Without a measurement this is the least that it can be, and 1 if the job sends unknown files.
JANITOR_BYTES_TO_SEND = max({{ \\
  1024 * TARGET.TotalSubmitProcs * (($(JANITOR_IS_MEASURED) ? $(JANITOR_DISK_KB) \\
      : max({{1024 * (TARGET.TransferInputSizeMB ?: 0) - 1024, $(JANITOR_PROGRAM_KB)}})) \\
    - (TARGET.TransferExecutable =?= false ? $(JANITOR_PROGRAM_KB) : 0)), \\
  !$(JANITOR_IS_MEASURED) && (TARGET.TransferExecutable =!= false \\
    || (TARGET.TransferInput ?: "") != "" || (TARGET.In ?: "/dev/null") != "/dev/null") ? 1 : 0}})
# Hold code 16 means that files are about to be sent. The next four attributes mark the jobs that
# the job router, Condor-C, DAGMan and a factory submit. Any doubt accepts the submission.
SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) JanitorLimits
SUBMIT_REQUIREMENT_JanitorLimits = ( \\
  TARGET.HoldReasonCode =?= 16 \\
{_BY_ITS_OWNER} \\
  && MY.JanitorLimits.Written <= time() && time() < MY.JanitorLimits.Expires \\
  && $(JANITOR_BYTES_TO_SEND) > 0 \\
  && ($(JANITOR_BYTES_TO_SEND) > MY.JanitorLimits.Limit - MY.JanitorLimits.Used \\
      || $(JANITOR_BYTES_TO_SEND) > MY.JanitorLimits.Spare)) =!= true
# Turns a number of Bytes into Words, such as "1.5 GB".
JANITOR_IN_WORDS = Power = Bytes < 1e6 ? 1 : Bytes < 1e9 ? 2 : Bytes < 1e12 ? 3 : 4; \\
  Tenths = round(Bytes * 10.0 / pow(1000, Power)); \\
  Words = strcat(Tenths / 10, ".", Tenths % 10, " ", substr("kMGT", Power - 1, 1), "B")
JANITOR_SEE_USAGE = strcat("To see the sizes of your jobs, run `janitor usage ", \\
  JanitorLimits.Flag ?: "--owner", " ", \\
  regexp("[^-A-Za-z0-9_.@]", JanitorLimits.Name) ? "NAME" : JanitorLimits.Name, \\
  "` on the access point.")
SUBMIT_REQUIREMENT_JanitorLimits_REASON = strcat( \\
  "There is no room in the spool for this submission", \\
  $(JANITOR_IS_MEASURED) \\
    ? strcat(" of about ", [Bytes = $(JANITOR_BYTES_TO_SEND); $(JANITOR_IN_WORDS)].Words) : "", \\
  ". ", JanitorLimits.Name, \\
  JanitorLimits.Used > 0 \\
    ? strcat(" already uses ", [Bytes = JanitorLimits.Used; $(JANITOR_IN_WORDS)].Words) \\
    : " uses little or nothing yet", \\
  isInteger(JanitorLimits.Limit) \\
    ? strcat(", and the limit is ", [Bytes = JanitorLimits.Limit; $(JANITOR_IN_WORDS)].Words) \\
    : "", \\
  ($(JANITOR_BYTES_TO_SEND) > JanitorLimits.Spare) =?= true \\
    ? strcat(". The spool's disk must keep some space free, so its limit for anyone is ", \\
      [Bytes = JanitorLimits.Spare; $(JANITOR_IN_WORDS)].Words, " more") \\
    : "", \\
  ". ", $(JANITOR_SEE_USAGE), \\
  $(JANITOR_IS_MEASURED) ? strcat(" The size is an estimate that takes every job to be as", \\
    " large as the largest, so submit large jobs apart from small ones.") : "", \\
  " Space that you free can take some minutes to count.")
"""

WAIT = f"""\
# While there is no room, keep new jobs that would write into the spool idle. janitor's figures say
# which jobs, and for how long. While janitor does not run, no job waits.
if version >= {dotted(OLDEST_SCHEDD_FOR_WAITING)}
  JANITOR_SOME_WAIT = (SCHEDD.JanitorLimits.Wait > 0 \\
    && SCHEDD.JanitorLimits.Written <= time() && time() < SCHEDD.JanitorLimits.Expires)
  # eval() makes the schedd work this out itself, and not pass it on to the negotiator.
  JANITOR_JOB_WAITS = eval("evalInEachContext(SCHEDD.JanitorLimits.WaitIf, {{JOB}})[0] =?= true")
  # The schedd first tries this without a job. If it were true then, a claim would run any job.
  JANITOR_MAY_START = ($(JANITOR_SOME_WAIT) =!= true \\
    || JOB.JobUniverse > 0 && $(JANITOR_JOB_WAITS) =!= true)
  START_VANILLA_UNIVERSE = ($(START_VANILLA_UNIVERSE:true)) && $(JANITOR_MAY_START)
  # Otherwise a job that may start would also ask for slots for similar jobs that wait.
  ADD_SIGNIFICANT_ATTRIBUTES = $(ADD_SIGNIFICANT_ATTRIBUTES) \\
    NumJobStarts LastHoldReasonCode SuccessCheckpointExitCode WhenToTransferOutput
  SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) JanitorWait
  SUBMIT_REQUIREMENT_JanitorWait_IS_WARNING = true
  SUBMIT_REQUIREMENT_JanitorWait = \\
    (TARGET.ProcId == 0 && $(JANITOR_SOME_WAIT) && $(JANITOR_JOB_WAITS)) =!= true
  SUBMIT_REQUIREMENT_JanitorWait_REASON = strcat( \\
    "These jobs will stay idle until there is room in the spool, but for at most ", \\
    JanitorLimits.WaitInWords, ". ", (JanitorLimits.Used > JanitorLimits.Limit) =?= true \\
      ? strcat(JanitorLimits.Name, " is over the limit. ") \\
      : "The spool's disk is short of space. ", \\
    $(JANITOR_SEE_USAGE))
  SCHEDD_CRON_JanitorLimits_PERIOD = 2s
  # The schedd takes up new figures only at this interval. After twice as long, jobs flock without
  # waiting for the negotiator, and before 25.12 the negotiator's session key expires.
  if version >= 25.12.2
    JANITOR_INTERVAL = 10
  else
    JANITOR_INTERVAL = 30
  endif
  SCHEDD_INTERVAL = min({{$(SCHEDD_INTERVAL:300), "$(FLOCK_TO)" == "" ? $(JANITOR_INTERVAL) : 60}})
endif
"""

NOTICE = f"""\
# Remove a held or completed job on the date of its notice, which the commands of `janitor advise
# --notice` write into its ad. No other job is removed. A job also stays if it has changed its state
# since the notice, or has JanitorSkip. A notice lapses {notice.DAYS_TO_LAPSE} days after its date.
# Save this in HTCondor's configuration directory, and run condor_reconfig.
{notice.configuration()}
"""

SUBMIT = """\
# Lets owners write janitor's attributes as submit commands, with no + and no quotes.
# Tell them to write the + all the same, as in +JanitorSkip = true. DAGMan before 23.10 and the
# first Python bindings silently drop a line without it. Each value here gives the command's type.
# Save this in HTCondor's configuration directory, and run condor_reconfig.
EXTENDED_SUBMIT_COMMANDS @=end
  $(EXTENDED_SUBMIT_COMMANDS)
  JanitorSeries = "string"
  JanitorKeep = 1
  JanitorPointers = "string"
  JanitorSkip = true
  JanitorDropDeleted = true
  JanitorFileList = "string"
@end
"""


def ceiling(limit: int) -> str:
    """The configuration for a ceiling: HTCondor holds a job that has more than `limit` bytes."""
    # The hold message shows the job's size as a whole number. Choose the largest unit in which the
    # limit has at least three digits, so that rounding loses little.
    unit = next((u for u in ("GB", "MB", "kB") if limit >= 100 * units.parse_size(f"1{u}")), "B")
    return _CEILING.format(
        size=units.human_size(limit),
        limit=limit,
        unit=unit,
        unit_bytes=units.parse_size(f"1{unit}"),
        subcode=CEILING_SUBCODE,
    )


def preen(config: Config) -> str:
    has_more_files = config.limits.refuses_submissions or config.reserve.size
    return _PREEN + (_PREEN_FOR_LIMITS if has_more_files else "")


def everything(config: Config) -> str:
    pieces = [preen(config), SUBMIT, NOTICE]
    if config.limits.job:
        pieces.append(ceiling(config.limits.job.bytes))
    if config.limits.refuses_submissions:
        pieces.append(LIMITS)
    if config.limits.wait:
        pieces.append(WAIT)
    return "\n".join(pieces)
