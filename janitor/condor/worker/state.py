"""Reading a job's status, and the facts about its latest run, from the job's ad.

A "shadow" is the process on the access point that looks after one running job. ShadowBday is the
time at which the job's present shadow started.
"""

import math

from janitor.condor.worker import named_files
from janitor.condor.worker.attributes import Attributes
from janitor.core import Job, JobId, Status, notice
from janitor.core.job import Checkpointing, Hold, LatestRun, Published
from janitor.core.reasons import Cause

ATTRIBUTES = frozenset(
    """clusterid procid owner osuser qdate iwd submit_iwd jobuniverse jobstatus jobvmtype
    enteredcurrentstatus holdreason holdreasoncode terminationpending numshadowstarts shadowbday
    numjobreconnects jobcurrentstartdate jobcurrentstartexecutingdate joblaststartdate
    lastremotewallclocktime transferringinput transferringoutput transferqueued transferoutstarted
    transferoutfinished whentotransferoutput successcheckpointexitcode checkpointdestination
    holdreasonsubcode janitorspoolbytes janitorstatus janitorholdafter stageoutfinish
    janitornoticegiven janitorremoveafter""".split()  # noqa: SIM905 - shorter than a list
)
_LONGEST_HOLD_REASON = 2000  # It is only shown, so the rest need not take memory.
_STATUSES = {status.value: status for status in Status}


def _job_id(attributes: Attributes) -> JobId:
    cluster, proc = attributes.value("ClusterId"), attributes.value("ProcId")
    if type(cluster) is not int or type(proc) is not int:
        raise ValueError("an ad has no whole numbers for ClusterId and ProcId")
    return JobId(cluster, proc)


def _status(attributes: Attributes) -> Status:
    return _STATUSES.get(attributes.lenient("JobStatus", 0), Status.UNKNOWN)


def read(attributes: Attributes, trust_os_user: bool) -> Job:
    get, lenient = attributes.get, attributes.lenient
    job, state = _job_id(attributes), _status(attributes)
    if state is Status.UNKNOWN:
        attributes.reject(Cause.BAD_AD, "JobStatus in its ad is not a known state")
    directory, log = get("Iwd", ""), lenient("UserLog", "")
    since = lenient("EnteredCurrentStatus", 0)
    return Job(
        job,
        state,
        (lenient("OsUser", "") if trust_os_user else "") or lenient("Owner", ""),
        universe=get("JobUniverse", 0),
        submitted=get("QDate", 0),
        since=since,
        event_log=f"{directory}/{log}" if log and directory and not log.startswith("/") else log,
        # Search Iwd (the job's working directory) only for the name of the job's spool directory,
        # and not for its full path, because several paths can lead to the same spool.
        in_spool="submit_iwd" in attributes.values or job.directory_name in directory,
        is_fetched=state is Status.COMPLETED and 0 < since <= lenient("StageOutFinish", 0),
        remove_after=_remove_after(attributes, state, since),
        run=_latest_run(attributes),
        hold=Hold(
            get("HoldReasonCode", 0),
            lenient("HoldReasonSubCode", 0),
            lenient("HoldReason", "")[:_LONGEST_HOLD_REASON],
        ),
        names=named_files.read(attributes),
        checkpointing=_checkpointing(attributes),
        published=_published(attributes),
    )


def _latest_run(attributes: Attributes) -> LatestRun:
    get, lenient = attributes.get, attributes.lenient
    started, shadow = get("JobCurrentStartDate", 0), get("ShadowBday", 0)
    # There are two kinds of reconnect. If a new shadow takes over a running job, the run's start
    # time stays the same, so ShadowBday is later than that time. If the same shadow only lost its
    # connection, no time is recorded, and only NumJobReconnects shows the reconnect.
    reconnected = shadow > started > 0 or get("NumJobReconnects", 0) > 0
    return LatestRun(
        starts=get("NumShadowStarts", 0),
        started=started,
        has_shadow=shadow > 0,
        executing=shadow > 0 and _executing(attributes, started),
        transferring=get("TransferringInput", False)
        or get("TransferringOutput", False)
        or get("TransferQueued", False),
        ended=attributes.value("TerminationPending") not in (None, False),
        upload_started=lenient("TransferOutStarted", 0),
        upload_finished=lenient("TransferOutFinished", 0),
        reconnected=max(shadow, started) if reconnected else 0,
        clock_set_back=_clock_set_back(attributes, started, shadow > 0 and not reconnected),
    )


def _checkpointing(attributes: Attributes) -> Checkpointing:
    get, value = attributes.get, attributes.value
    return Checkpointing(
        vm_type=get("JobVMType", "").lower(),
        uploads_at_eviction=get("WhenToTransferOutput", "").upper() == "ON_EXIT_OR_EVICT",
        has_exit_code=type(value("SuccessCheckpointExitCode")) is int,
        has_destination=value("CheckpointDestination") not in (None, ""),
        checkpoint_list=attributes.listing("TransferCheckpoint"),
        output_list=attributes.listing("TransferOutput"),
        lists_files=value("TransferCheckpoint") is not None or value("TransferOutput") is not None,
    )


def _published(attributes: Attributes) -> Published:
    has_status = attributes.value("JanitorStatus") is not None
    return Published(
        size=_published_number(attributes.value("JanitorSpoolBytes")),
        status=attributes.lenient("JanitorStatus", "") if has_status else None,
        hold_after=_published_number(attributes.value("JanitorHoldAfter")),
    )


def _remove_after(attributes: Attributes, state: Status, since: int) -> int:
    """Makes the tests of core/notice.py, apart from those that depend on the present time."""
    date, given = attributes.value("JanitorRemoveAfter"), attributes.value("JanitorNoticeGiven")
    if type(date) is not int or type(given) is not int or not 0 < date < notice.LATEST_DATE:
        return 0
    is_unchanged = state in (Status.REMOVED, Status.COMPLETED, Status.HELD) and since <= given
    is_spared = attributes.values.get("janitorskip") not in (None, False)
    return date if is_unchanged and not is_spared else 0


def _published_number(value: object) -> int | None:
    return value if value is None or type(value) is int else -1


def _clock_set_back(attributes: Attributes, started: int, has_first_shadow: bool) -> bool:
    """Whether the ad says that the latest run began before the previous run began or ended."""
    last_start = attributes.get("JobLastStartDate", 0)
    # LastRemoteWallClockTime is the length of the previous run only while the latest run still has
    # its first shadow. Once that shadow has ended, the value describes the latest run.
    lasted = attributes.lenient("LastRemoteWallClockTime", 0.0) if has_first_shadow else 0
    return last_start > started or (last_start > 0 and last_start + lasted > started + 1)


def _executing(attributes: Attributes, started: int) -> bool:
    """Whether the job's program has begun to execute in the run that started at `started`.

    The ad keeps the previous run's times until they are overwritten, and times are whole seconds.
    So a time that is left from the previous run can look as if it belongs to this run. In doubt,
    the answer is False.
    """
    began = attributes.get("JobCurrentStartExecutingDate", 0)
    last_start = attributes.get("JobLastStartDate", 0)
    if not 0 < started <= began:
        return False
    # In this case the clock was set back, so the previous run's times are later than this run's
    # start. `began` belongs to this run only if it is earlier than the previous run's start.
    if last_start > started:
        return began < last_start
    if max(began, attributes.lenient("TransferOutStarted", 0)) > started:
        return True
    # From here on, `began` and `started` are the same second. `began` belongs to this run only if
    # there was no previous run, or if the previous run is known to have ended in an earlier second.
    reconnects = attributes.get("NumJobReconnects", 0)
    if not last_start:
        # Each reconnect also counts as a start of a shadow, without being a new run.
        return attributes.get("NumShadowStarts", 0) - reconnects <= 1
    # After a reconnect, LastRemoteWallClockTime counts only the time since that reconnect. The end
    # of the previous run is then unknown, and the answer is False.
    lasted = attributes.lenient("LastRemoteWallClockTime", math.inf)
    return not reconnects and last_start + lasted < started
