"""A job ad as a Job. Owners choose the types of most attributes. Runs in the child process."""

import posixpath
import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

import classad2
from msgspec.structs import replace

from janitor import pattern
from janitor.condor.attributes import WORD, Attributes
from janitor.condor.messages import Rules
from janitor.errors import ConfigError, LeaveAloneError
from janitor.model import VM_UNIVERSE, Job, JobId, Series, Status
from janitor.reasons import Cause, Skip

# A projection takes no wildcard, so these are all the VMPARAM_* that HTCondor has defined
# and that can hold a file's name.
FILE_ATTRIBUTES = frozenset(
    """transferinput transferoutput transfercheckpoint cmd in out err userlog x509userproxy
    vmparam_vm_disk vmparam_xen_disk vmparam_kvm_disk vmparam_xen_kernel vmparam_xen_initrd
    vmparam_xen_root vmparam_xen_kernel_params vmparam_xen_bootloader vmparam_vmware_dir
    vmparam_vmware_vmx_file vmparam_vmware_vmdk_files""".split()  # noqa: SIM905 - reads better
)
STATE_ATTRIBUTES = frozenset(
    """clusterid procid owner qdate iwd jobuniverse jobstatus jobvmtype holdreasoncode
    numshadowstarts shadowbday jobcurrentstartdate jobcurrentstartexecutingdate transferringinput
    transferringoutput transferqueued janitorskip janitorseries janitorkeep
    janitorpointers""".split()  # noqa: SIM905 - reads better
)
_IDENTITY = ("ClusterId", "ProcId", "Owner", "JobStatus")
_STATUSES = {status.value: status for status in Status}


def _parse(text: str, origin: str) -> Any:
    """An expression, or None for one that is simply true."""
    if text.strip().lower() == "true":
        return None
    try:
        # Twice, in different brackets, so that text which closes one cannot pass.
        if len(classad2.ClassAd(f"[x = ({text}\n); y = {{{text}\n}}]")) == 2:
            return classad2.ExprTree(f"({text}\n)")
    except (classad2.ClassAdException, SyntaxError, ValueError):
        pass
    raise ConfigError(
        f"{origin} is not a ClassAd expression: {text!r}. Try it with `condor_q -constraint`."
    )


def _holds(expression: Any, ad: Any) -> bool:
    if expression is None:
        return True
    try:
        value = expression.eval(ad)
    except (classad2.ClassAdException, ValueError):
        return False
    return type(value) in (bool, int, float) and bool(value)


@lru_cache(maxsize=1024)
def _names_in(value: str) -> frozenset[str]:
    """Every top-level name that a path, a list of paths or a disk list could stand for."""
    names: set[str] = set()
    lowered = value.lower()
    items = {lowered, *lowered.split(","), *re.split(r"[,:\s]", lowered)}
    paths = {item.strip().strip('"').replace("\\", "/") for item in items}
    for path in paths | set(map(posixpath.normpath, paths)):
        parts = [part for part in path.split("/") if part != "."]
        # A path may also lead into a top-level directory, from the spool or from the sandbox.
        names.update(inner for outer, inner in pairwise(parts) if outer.endswith(".subproc0"))
        names.update(parts[:1], [part for part in parts if part][-1:])
    return frozenset(names - {""})


class Reader:
    def __init__(self, rules: Rules, alternate: str = "") -> None:
        self._policy = _parse(rules.policy, "policy.constraint")
        self._selection = _parse(rules.selection, "--constraint")
        self._series = [
            (_parse(constraint, f"series[{index}].constraint"), series)
            for index, (constraint, series) in enumerate(rules.series)
        ]
        try:
            self.alternate = _parse(alternate, "ALTERNATE_JOB_SPOOL") if alternate else None
        except ConfigError:
            self.alternate = None  # HTCondor too falls back to SPOOL.
        # Every word may be an attribute. The schedd adds those that they refer to in turn.
        texts = [rules.policy, rules.selection, alternate, *(text for text, _ in rules.series)]
        self._words = set(WORD.findall(" ".join(texts).lower())) - {"true"}
        self._has_rules = bool(rules.series) or any(text not in ("", "true") for text in texts)
        self.projection = sorted(FILE_ATTRIBUTES | STATE_ATTRIBUTES | self._words)

    def job(self, ad: Any) -> Job:
        attributes = Attributes(ad)
        cluster, proc, owner, status = map(attributes.value, _IDENTITY)
        if type(cluster) is not int or type(proc) is not int:
            raise ValueError("an ad has no whole numbers for ClusterId and ProcId")
        job = Job(
            JobId(cluster, proc),
            _STATUSES.get(status, Status.UNKNOWN) if type(status) is int else Status.UNKNOWN,
            owner if type(owner) is str else "",
        )
        try:
            if not attributes.readable:
                raise LeaveAloneError(Cause.BAD_AD, "its ad holds text that is not UTF-8")
            if self._has_rules:
                job = self._with_site_rules(job, ad, attributes)
            job = _with_state(job, attributes)
            series = self._declared(job, attributes)
            named = _named_files(attributes) if series or job.universe == VM_UNIVERSE else ()
        except LeaveAloneError as error:
            return replace(job, barred=error.skip)
        return replace(job, series=series, named=named, barred=self._bar(ad, attributes))

    def _with_site_rules(self, job: Job, ad: Any, attributes: Attributes) -> Job:
        if not attributes.affordable(self._words):
            raise LeaveAloneError(Cause.BAD_AD, "an expression in its ad is too costly to evaluate")
        return replace(
            job,
            selected=_holds(self._selection, ad),
            alternate_root=self._alternate_root(ad),
            site_rules=tuple(i for i, (rule, _) in enumerate(self._series) if _holds(rule, ad)),
        )

    def _alternate_root(self, ad: Any) -> str:
        try:
            root = None if self.alternate is None else self.alternate.eval(ad)
        except (classad2.ClassAdException, ValueError):
            return ""
        return root if type(root) is str else ""

    def _bar(self, ad: Any, attributes: Attributes) -> Skip | None:
        skip = attributes.value("JanitorSkip")
        if skip is not None and not (type(skip) in (bool, int) and not skip):
            return Skip(Cause.OPTED_OUT, "its owner set JanitorSkip")
        if not _holds(self._policy, ad):
            return Skip(Cause.CONSTRAINT, "it does not meet policy.constraint")
        return None

    def _declared(self, job: Job, attributes: Attributes) -> tuple[Series, ...]:
        own = attributes.get("JanitorSeries", "", Cause.BAD_SERIES).strip()
        bases = [Series(own)] if own else [self._series[index][1] for index in job.site_rules]
        declared = []
        for base in bases:
            listed = attributes.get("JanitorPointers", "", Cause.BAD_SERIES).split(",")
            series = Series(
                base.pattern,
                attributes.get("JanitorKeep", base.keep, Cause.BAD_SERIES),
                (*base.pointers, *(glob.strip() for glob in listed if glob.strip())),
            )
            try:
                pattern.validate(series)
            except ValueError as error:
                raise LeaveAloneError(Cause.BAD_SERIES, f"in its ad, {error}") from error
            declared.append(series)
        return tuple(declared)


def _with_state(job: Job, attributes: Attributes) -> Job:
    get = attributes.get
    if job.status is Status.UNKNOWN:
        raise LeaveAloneError(Cause.BAD_AD, "JobStatus in its ad is not a known state")
    log, directory = attributes.value("UserLog"), attributes.value("Iwd")
    if type(log) is str and type(directory) is str and not log.startswith("/"):
        log = f"{directory}/{log}"
    return replace(
        job,
        universe=get("JobUniverse", 0),
        submitted=get("QDate", 0),
        vm_type=get("JobVMType", "").lower(),
        hold_code=get("HoldReasonCode", 0),
        starts=get("NumShadowStarts", 0),
        started=get("JobCurrentStartDate", 0),
        has_shadow=get("ShadowBday", 0) > 0,
        executing=0 < get("JobCurrentStartDate", 0) <= get("JobCurrentStartExecutingDate", 0),
        transferring=get("TransferringInput", False)
        or get("TransferringOutput", False)
        or get("TransferQueued", False),
        event_log=log if type(log) is str else "",
    )


def _named_files(attributes: Attributes) -> tuple[str, ...]:
    names: set[str] = set()
    for name in attributes.values.keys() - STATE_ATTRIBUTES:
        if name in FILE_ATTRIBUTES:
            names |= _names_in(attributes.get(name, ""))
        elif name.startswith("vmparam_") and type(value := attributes.value(name)) is str:
            names |= _names_in(value)
    return tuple(sorted(names))
