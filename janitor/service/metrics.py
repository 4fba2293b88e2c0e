"""The Prometheus metrics.

Each sweep sets their values, so a scrape reads no files and does not wait for a sweep.
"""

import contextlib
import platform
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.metrics_core import Metric
from prometheus_client.samples import Sample

from janitor import __version__, rules
from janitor.config import Config, Mode
from janitor.core import Kind, Plan, Status
from janitor.core.errors import ExitCode, JanitorError, ScheddError, StandbyError
from janitor.core.reasons import Cause
from janitor.core.text import printable
from janitor.inventory import quarantined
from janitor.inventory.history.outlook import Grower, Outlook
from janitor.inventory.query import Of
from janitor.inventory.rows import By, Sort
from janitor.inventory.usage import Usage
from janitor.quarantine import disk
from janitor.quarantine.session import Ledger
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.policy import Action
from janitor.service import textfile
from janitor.service.catalogue import Catalogue
from janitor.service.limit_metrics import LimitMetrics
from janitor.spool import queue_log
from janitor.spool.roots import Volume
from janitor.sweep import Sweep

TOP_OWNERS = 10
TOP_JOBS = 10
TOP_GROWERS = 10
RESULTS = {
    ExitCode.DONE: "success",
    ExitCode.PARTIAL: "partial",
    ExitCode.LOCKED: "locked",
    ExitCode.INTERRUPTED: "interrupted",
}
STANDBY = "standby"
ERROR_KINDS = ("schedd", "config", "spool", "job", "metrics", "internal", "publish", "limits")
_OF_NO_JOB = (Kind.ORPHAN, Kind.IN_DOUBT, Kind.QUARANTINE, Kind.RESERVE, Kind.HTCONDOR, Kind.OTHER)
_STATES = [*(status.label for status in Status if status), *_OF_NO_JOB]
_RULES = [rule.name for rule in rules.RULES]
_NOT_RESUMED = ("janitor_build_info", "janitor_commit_mode")


def result_of(sweep: Sweep) -> str:
    if isinstance(sweep.failure, StandbyError):
        return STANDBY
    return RESULTS.get(sweep.failure.exit_code if sweep.failure else sweep.exit_code, "failure")


def export(sweep: Sweep, config: Config) -> None:
    """Adds the result of a manual `janitor --commit` to the metrics file."""
    if sweep.exit_code is not ExitCode.LOCKED:
        _add_to_file(config, Mode.COMMIT, sweep.ledger, lambda m: m.record(sweep))


def export_purge(ledger: Ledger, config: Config) -> None:
    """Adds what a manual `janitor quarantine purge --commit` has freed to the metrics file."""
    _add_to_file(config, config.mode, ledger, lambda metrics: metrics.count_purged(ledger.purged))


def _add_to_file(
    config: Config, mode: Mode, ledger: Ledger, update: Callable[["Metrics"], None]
) -> None:
    """The service takes the counts over from that file when it starts, and after each sweep."""
    if not (path := textfile.path_for(config)):
        return
    metrics = Metrics(mode)
    metrics.resume(path)
    update(metrics)
    try:
        metrics.write(path)
    except JanitorError as error:
        # Without metrics.textfile, nobody asked for this file, so the command has not failed.
        (ledger.errors if config.metrics.textfile else ledger.notices).append(str(error))


class Metrics:
    def __init__(self, mode: Mode) -> None:
        self._all = Catalogue()  # Each metric is an attribute of this object.
        self._lock = threading.RLock()
        self.limits = LimitMetrics(self._all, self._lock)
        # Each counter's value in the metrics file, when this process last read or wrote the file.
        self._in_file: dict[object, float] = {}
        self._all.build.labels(__version__, platform.python_version()).set(1)
        # Every label starts at 0, because Prometheus cannot see an increase in a counter's very
        # first sample.
        for result in (*RESULTS.values(), "failure", STANDBY):
            self._all.sweeps.labels(result)
        for kind in ERROR_KINDS:
            self._all.errors.labels(kind)
        for rule in _RULES:
            self._all.rule_quarantined.labels(rule)
            self._all.rule_freed.labels(rule)
        self.set_mode(mode)
        self.registry = CollectorRegistry()
        self.registry.register(self)

    def collect(self) -> Iterable[Metric]:
        """Takes the lock, so that a scrape never sees only some of the values from a sweep."""
        with self._lock:
            return list(self._all.registry.collect())

    def set_mode(self, mode: Mode) -> None:
        self._all.commit_mode.set(mode is Mode.COMMIT)

    def count_start(self) -> None:
        self._all.started.set_to_current_time()

    def count_error(self, kind: str) -> None:
        self._all.errors.labels(kind).inc()

    def count_crash(self) -> None:
        self._all.sweeps.labels("failure").inc()
        self.count_error("internal")

    def record(self, sweep: Sweep) -> None:
        with self._lock:
            self._record_result(sweep)
            if sweep.mode is Mode.COMMIT:
                self._record_taken(sweep)
            if sweep.failure is None and sweep.whole:
                self._record_left(sweep)
                held, releasable = sweep.published.held_by_ceiling, sweep.published.releasable
                self._all.deferred_edits.set(sweep.published.deferred)
                self.limits.set_held_by_ceiling(held, releasable)
            if sweep.usage:
                self._all.in_quarantine.set(sweep.in_quarantine)
            if sweep.usage and sweep.whole:
                self._record_usage(sweep.usage)
                sizes = {each.rule: each.beyond_sweep.size for each in sweep.estimates}
                _set_all(self._all.disabled_rule, (rule.name for rule in rules.optional()), sizes)
            # A sweep that failed before its survey knows only the volume of SPOOL. The values for
            # the other roots are then kept.
            volumes = sweep.usage.volumes if sweep.usage else sweep.volumes
            volumes = queue_log.with_its_volume(volumes, sweep.queue_log)
            self._record_volumes(volumes, complete=bool(sweep.survey))
            if sweep.queue_log:
                self._record_queue_log(sweep.queue_log, volumes)

    def _record_result(self, sweep: Sweep) -> None:
        result = result_of(sweep)
        self._all.sweeps.labels(result).inc()
        self._all.rollbacks.inc(sweep.ledger.rollbacks)
        self._all.errors.labels("job").inc(sum(plan.failed for plan in sweep.plans))
        self._all.errors.labels("spool").inc(len(sweep.ledger.errors))
        self._all.errors.labels("publish").inc(bool(sweep.published.failure))
        self._all.errors.labels("limits").inc(sweep.limits_failed)
        self._all.edits.inc(sweep.published.edits)
        if isinstance(sweep.failure, ScheddError):
            self._all.schedd_up.set(0)
        elif sweep.survey:
            self._all.schedd_up.set(1)
            self._all.queue_log_lost.set(bool(sweep.survey.lost_log))
        if sweep.failure is None:
            self._all.last_success.set_to_current_time()
            self._all.duration.set(sweep.seconds)
        elif result == "failure":
            self.count_error(sweep.failure.metric_label)
        self._all.standby.set(result == STANDBY)
        if result == STANDBY:
            self._record_standby()

    def _record_standby(self) -> None:
        """Sets the metrics on the standby, the host of a failover pair that has no schedd now.

        It is correct for the standby not to sweep, so the metrics show success and raise no alert.
        """
        self._all.schedd_up.set(1)
        self._all.last_success.set_to_current_time()
        # The active host measures the spool. If the standby kept its old values, the sizes would
        # seem to jump at the next failover.
        self._all.reclaimable.set(0)
        self._all.unjudged.set(0)
        self._all.queue_log_lost.set(0)
        self._all.in_quarantine.set(0)
        self._all.quarantine_by_owner.clear()
        self.record_growth(Outlook())
        for gauge in (self._all.by_state, self._all.by_kind, self._all.by_owner, self._all.by_job):
            gauge.clear()
        for gauge in (self._all.rule_reclaimable, self._all.disabled_rule, self._all.skipped):
            gauge.clear()

    def _record_taken(self, sweep: Sweep) -> None:
        """Counts the bytes that a commit quarantined, deleted or purged."""
        for (rule, action), amount in sweep.by_rule.items():
            if action is Action.DELETE:
                self._count_freed(rule, amount.size)
            else:
                self._all.quarantined.inc(amount.size)
                self._all.rule_quarantined.labels(rule).inc(amount.size)
        self.count_purged(sweep.ledger.purged)

    def count_purged(self, entries: Iterable[QuarantineEntry]) -> None:
        for entry in entries:
            for item in entry.items:
                # A quarantine entry that release 1.0.0 wrote does not name a rule.
                self._count_freed(item.rule if item.rule in _RULES else "unknown", item.size)

    def _count_freed(self, rule: str, size: int) -> None:
        self._all.freed.inc(size)
        self._all.rule_freed.labels(rule).inc(size)

    def _record_left(self, sweep: Sweep) -> None:
        """Sets the numbers of skipped and unjudged jobs, and the reclaimable bytes that stay."""
        causes = Counter(plan.skip.cause for plan in sweep.plans if plan.skip)
        _set_all(self._all.skipped, Cause, {str(cause): n for cause, n in causes.items()})
        self._all.unjudged.set(sum(bool(plan.assessment.cannot_judge) for plan in sweep.plans))
        left = _deferred_by_rule(sweep.plans)
        if sweep.mode is Mode.DRY_RUN:
            for (rule, _), amount in sweep.by_rule.items():
                left[rule] += amount.size
        self._all.reclaimable.set(left.total())
        _set_all(self._all.rule_reclaimable, _RULES, left)

    def _record_usage(self, usage: Usage) -> None:
        self._all.last_measurement.set_to_current_time()
        rows = usage.inventory.rows
        states, kinds = (
            {row.key: row.amount.size for row in rows(by)} for by in (By.STATE, By.KIND)
        )
        _set_all(self._all.by_state, _STATES, states)
        _set_all(self._all.by_kind, rules.all_kinds(), kinds)
        self._all.by_owner.clear()
        for row in rows(By.OWNER, of=Of.OWNERS, most=TOP_OWNERS):
            self._all.by_owner.labels(_owner_label(row.key)).set(row.amount.on_disk)
        self._all.by_job.clear()
        for row in rows(By.JOB, of=Of.JOBS, most=TOP_JOBS):
            self._all.by_job.labels(row.key, _owner_label(row.owner)).set(row.amount.on_disk)
        self._all.quarantine_by_owner.clear()
        for owner, amount in list(quarantined.by_owner(usage).items())[:TOP_OWNERS]:
            self._all.quarantine_by_owner.labels(_owner_label(owner)).set(amount.on_disk)

    def record_growth(self, outlook: Outlook) -> None:
        of_bytes = [each for each in outlook.forecasts if each.sort is Sort.SIZE]
        owners = [owner for each in of_bytes for owner in each.owners]
        clusters = [cluster for each in of_bytes for cluster in each.clusters]
        with self._lock:
            _set_fastest(self._all.owner_growth, owners)
            _set_fastest(self._all.cluster_growth, clusters)

    def _record_volumes(self, volumes: list[Volume], complete: bool) -> None:
        for gauge, values in (
            (self._all.size, [volume.size for volume in volumes]),
            (self._all.free, [volume.free for volume in volumes]),
            (self._all.inodes, [volume.inodes for volume in volumes]),
            (self._all.free_inodes, [volume.free_inodes for volume in volumes]),
        ):
            if complete:
                gauge.clear()
            for volume, value in zip(volumes, values, strict=True):
                gauge.labels(printable(volume.root)).set(value)

    def _record_queue_log(self, log: queue_log.QueueLogFile, volumes: list[Volume]) -> None:
        self._all.queue_log.set(log.size)
        is_its_own = {printable(volume.root): volume is log.own_volume for volume in volumes}
        _set_all(self._all.queue_log_volume, (), is_its_own)

    def resume(self, path: Path) -> None:
        """Loads the values from the metrics file that an earlier process wrote.

        The time of the last successful sweep is then kept even if this process's sweeps fail.
        """
        try:
            with textfile.directory_of(path) as directory:
                samples = textfile.read(directory, path.name)
        except OSError:
            return  # The next call of `write` reports the error.
        self._add_counts(samples)
        for sample in samples:
            if (gauge := self._all.gauges.get(sample.name)) and sample.name not in _NOT_RESUMED:
                # ValueError means that the file has labels that this metric does not have.
                with contextlib.suppress(ValueError):
                    (gauge.labels(**sample.labels) if sample.labels else gauge).set(sample.value)

    def write(self, path: Path) -> None:
        """Replaces the metrics file atomically. node_exporter can read it whatever the umask.

        Another janitor process may have increased counters in the file. Those increases are first
        added to this process's counters, so that no counter in the file ever decreases.
        """
        try:
            with textfile.directory_of(path) as directory, textfile.locked(directory, path.name):
                self._add_counts(textfile.read(directory, path.name))
                try:
                    disk.replace_durably(
                        directory, path.name, generate_latest(self.registry), 0o644
                    )
                finally:
                    # Even a write that failed may have replaced the file.
                    written = textfile.read(directory, path.name)
                    self._in_file |= {_key(sample): sample.value for sample in written}
        except OSError as error:
            raise JanitorError(
                f"Cannot write the metrics to {path}: {error.strerror}. "
                "Check its directory, and metrics.textfile."
            ) from error

    def _add_counts(self, samples: Iterable[Sample]) -> None:
        """Adds to each counter what it has gained in the file since this process last saw it."""
        with self._lock:
            for sample in samples:
                counter = self._all.counters.get(sample.name)
                gained = sample.value - self._in_file.get(_key(sample), 0)
                if counter and gained > 0:
                    self._in_file[_key(sample)] = sample.value
                    with contextlib.suppress(ValueError):
                        (counter.labels(**sample.labels) if sample.labels else counter).inc(gained)


def _key(sample: Sample) -> object:
    return sample.name, *sorted(sample.labels.items())


def _owner_label(owner: str) -> str:
    return printable(owner) or "unknown"


def _set_all(gauge: Gauge, always: Iterable[str], values: Mapping[str, int]) -> None:
    """Replaces all values of a gauge. A label in `always` is set to 0 if `values` lacks it."""
    gauge.clear()
    for label, value in {**dict.fromkeys(always, 0), **values}.items():
        gauge.labels(label).set(value)


def _set_fastest(gauge: Gauge, growers: Iterable[Grower]) -> None:
    """An owner or a cluster can grow on several volumes."""
    rates: dict[tuple[str, ...], float] = {}
    for each in growers:
        labels = *([] if each.cluster is None else [str(each.cluster)]), _owner_label(each.owner)
        rates[labels] = rates.get(labels, 0) + each.per_second
    gauge.clear()
    for labels in sorted(rates, key=rates.__getitem__, reverse=True)[:TOP_GROWERS]:
        gauge.labels(*labels).set(rates[labels])


def _deferred_by_rule(plans: Iterable[Plan]) -> Counter[str]:
    """The bytes that each rule would have taken from jobs that max_jobs_per_sweep postponed."""
    sizes: Counter[str] = Counter()
    for plan in plans:
        if plan.is_skipped(Cause.DEFERRED):
            for claim in plan.assessment.waiting:
                if claim.held_back_by == plan.skip:
                    sizes[claim.rule] += claim.amount.size
    return sizes
