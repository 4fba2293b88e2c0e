"""What a job's ad says of the job and its run."""

import math

from janitor.condor.worker import named_files
from janitor.condor.worker.attributes import Attributes
from janitor.model import Job, JobId, Status
from janitor.reasons import Cause

ATTRIBUTES = frozenset(
    """clusterid procid owner osuser qdate iwd submit_iwd jobuniverse jobstatus jobvmtype
    enteredcurrentstatus holdreason holdreasoncode terminationpending numshadowstarts shadowbday
    numjobreconnects jobcurrentstartdate jobcurrentstartexecutingdate joblaststartdate
    lastremotewallclocktime transferringinput transferringoutput transferqueued transferoutstarted
    transferoutfinished whentotransferoutput successcheckpointexitcode
    checkpointdestination janitorspoolbytes janitorstatus""".split()  # noqa: SIM905 - reads better
)
_STATUSES = {status.value: status for status in Status}


def _job_id(attributes: Attributes) -> JobId:
    cluster, proc = attributes.value("ClusterId"), attributes.value("ProcId")
    if type(cluster) is not int or type(proc) is not int:
        raise ValueError("an ad has no whole numbers for ClusterId and ProcId")
    return JobId(cluster, proc)


def _status(attributes: Attributes) -> Status:
    return _STATUSES.get(attributes.lenient("JobStatus", 0), Status.UNKNOWN)


def read(attributes: Attributes, trust_os_user: bool) -> Job:
    get, lenient, value = attributes.get, attributes.lenient, attributes.value
    job, state = _job_id(attributes), _status(attributes)
    if state is Status.UNKNOWN:
        attributes.reject(Cause.BAD_AD, "JobStatus in its ad is not a known state")
    directory, log = get("Iwd", ""), lenient("UserLog", "")
    started, shadow = get("JobCurrentStartDate", 0), get("ShadowBday", 0)
    # A new shadow keeps the run's date. One that only lost its connection records no date at all.
    reconnected = shadow > started > 0 or get("NumJobReconnects", 0) > 0
    size, said = value("JanitorSpoolBytes"), value("JanitorStatus")
    names = named_files.read(attributes)
    return Job(
        job,
        state,
        (lenient("OsUser", "") if trust_os_user else "") or lenient("Owner", ""),
        universe=get("JobUniverse", 0),
        submitted=get("QDate", 0),
        vm_type=get("JobVMType", "").lower(),
        hold_code=get("HoldReasonCode", 0),
        starts=get("NumShadowStarts", 0),
        started=started,
        has_shadow=shadow > 0,
        executing=shadow > 0 and _executing(attributes, started),
        transferring=get("TransferringInput", False)
        or get("TransferringOutput", False)
        or get("TransferQueued", False),
        named=names.every,
        event_log=f"{directory}/{log}" if log and directory and not log.startswith("/") else log,
        since=lenient("EnteredCurrentStatus", 0),
        hold_reason=lenient("HoldReason", ""),
        # By its name alone, since a root can be reached by more than one path.
        in_spool="submit_iwd" in attributes.values or job.directory_name in directory,
        ended=value("TerminationPending") not in (None, False),
        upload_started=lenient("TransferOutStarted", 0),
        upload_finished=lenient("TransferOutFinished", 0),
        uploads_at_eviction=get("WhenToTransferOutput", "").upper() == "ON_EXIT_OR_EVICT",
        checkpoints_itself=type(value("SuccessCheckpointExitCode")) is int,
        checkpoints_elsewhere=value("CheckpointDestination") not in (None, ""),
        checkpoint_list=attributes.listing("TransferCheckpoint"),
        reconnected=max(shadow, started) if reconnected else 0,
        inputs=names.inputs,
        results=names.results,
        logs=names.logs,
        published_bytes=size if size is None or type(size) is int else -1,
        published_status=said if said is None or type(said) is str else "",
        raw_output_names=names.raw_output_names,
        lists_files=value("TransferCheckpoint") is not None or value("TransferOutput") is not None,
        clock_set_back=_clock_set_back(attributes, started, shadow > 0 and not reconnected),
    )


def _clock_set_back(attributes: Attributes, started: int, first_shadow: bool) -> bool:
    last_start = attributes.get("JobLastStartDate", 0)
    # Once a shadow of this run has ended, that is this run's time.
    lasted = attributes.lenient("LastRemoteWallClockTime", 0.0) if first_shadow else 0
    return last_start > started or (last_start > 0 and last_start + lasted > started + 1)


def _executing(attributes: Attributes, started: int) -> bool:
    """Dates outlive their run and are whole seconds, so those of the last run can pass for new."""
    began = attributes.get("JobCurrentStartExecutingDate", 0)
    last_start = attributes.get("JobLastStartDate", 0)
    if not 0 < started <= began:
        return False
    if last_start > started:  # The clock was set back: the last run's dates lie ahead of us.
        return began < last_start
    if max(began, attributes.lenient("TransferOutStarted", 0)) > started:
        return True
    # It began in the second of this start. Can that have been the last run?
    reconnects = attributes.get("NumJobReconnects", 0)
    if not last_start:
        return attributes.get("NumShadowStarts", 0) - reconnects <= 1
    lasted = attributes.lenient("LastRemoteWallClockTime", math.inf)  # since its last reconnect
    return not reconnects and last_start + lasted < started
