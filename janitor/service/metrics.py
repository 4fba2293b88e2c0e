"""Prometheus metrics. Sweeps set them, so a scrape does no I/O and waits for nothing."""

import os
import platform
import threading
import time
from collections import Counter as Tally
from collections.abc import Iterable
from pathlib import Path
from wsgiref.simple_server import WSGIServer

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    disable_created_metrics,
    generate_latest,
    start_http_server,
)
from prometheus_client.metrics_core import Metric
from prometheus_client.parser import text_string_to_metric_families

from janitor import __version__
from janitor.config import Address, Mode
from janitor.control import Control
from janitor.errors import ExitCode, JanitorError, ScheddError
from janitor.model import Status
from janitor.quarantine import disk
from janitor.reasons import Cause
from janitor.spool import fs
from janitor.sweep import Sweep
from janitor.text import printable
from janitor.usage import By, Kind, Usage

TOP_OWNERS = 10
RESULTS = {
    ExitCode.DONE: "success",
    ExitCode.PARTIAL: "partial",
    ExitCode.LOCKED: "locked",
    ExitCode.INTERRUPTED: "interrupted",
}
ERROR_KINDS = ("schedd", "config", "spool", "job", "metrics", "internal")
_STATES = [*(s.label for s in Status if s), Kind.ORPHAN, Kind.QUARANTINE, Kind.HTCONDOR, Kind.OTHER]


def result_of(sweep: Sweep) -> str:
    return RESULTS.get(sweep.failure.exit_code if sweep.failure else sweep.exit_code, "failure")


class Metrics:
    def __init__(self, mode: Mode) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._inner = CollectorRegistry()
        self._by_sample: dict[str, Gauge | Counter] = {}
        self._lock = threading.RLock()
        gauge, counter = self._gauge, self._counter
        self._last_success = gauge(
            "last_success_timestamp_seconds",
            "When the last sweep that ran to its end ended; 0 before the first.",
        )
        self._sweeps = counter("sweeps_total", "Sweeps, by how they ended.", "result")
        self._duration = gauge("sweep_duration_seconds", "How long the last sweep took.")
        self._schedd_up = gauge("schedd_up", "1 if the schedd answered the last time it was asked.")
        self._commit_mode = gauge("commit_mode", "1 if sweeps commit, 0 in dry-run.")
        self._skipped = gauge("jobs_skipped", "Jobs that the last sweep left alone.", "reason")
        self._reclaimable = gauge(
            "reclaimable_bytes", "Bytes that a sweep could take, and the last one left in place."
        )
        self._quarantined = counter(
            "quarantined_bytes_total", "Bytes moved to the quarantine, which frees none."
        )
        self._freed = counter("freed_bytes_total", "Bytes deleted or purged.")
        self._held = gauge("quarantine_bytes", "Bytes in the quarantine.")
        self._rollbacks = counter("rollbacks_total", "Jobs whose files were moved and put back.")
        self._errors = counter("errors_total", "Errors, by what failed.", "kind")
        self._spool = gauge(
            "spool_bytes", "Bytes in the spool, by the state of their job.", "state"
        )
        self._free = gauge("spool_free_bytes", "Free bytes on each spool root's volume.", "root")
        self._owners = gauge(
            "owner_spool_bytes", "Bytes in the job directories of the ten largest owners.", "owner"
        )
        build = gauge("build_info", "Always 1; the labels give the versions.", "version", "python")
        build.labels(__version__, platform.python_version()).set(1)
        # Present from the start, so that the first increase shows.
        for result in (*RESULTS.values(), "failure"):
            self._sweeps.labels(result)
        for kind in ERROR_KINDS:
            self._errors.labels(kind)
        self.set_mode(mode)
        self.registry = CollectorRegistry()
        self.registry.register(self)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        gauge = Gauge(f"janitor_{name}", meaning, labels, registry=self._inner)
        self._by_sample[f"janitor_{name}"] = gauge
        return gauge

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        counter = Counter(f"janitor_{name}", meaning, labels, registry=self._inner)
        self._by_sample[f"janitor_{name}"] = counter
        return counter

    def collect(self) -> Iterable[Metric]:
        """A scrape sees a sweep's figures all at once or not at all."""
        with self._lock:
            return list(self._inner.collect())

    def set_mode(self, mode: Mode) -> None:
        self._commit_mode.set(mode is Mode.COMMIT)

    def count_error(self, kind: str) -> None:
        self._errors.labels(kind).inc()

    def count_crash(self) -> None:
        self._sweeps.labels("failure").inc()
        self.count_error("internal")

    def record(self, sweep: Sweep, control: Control) -> None:  # noqa: ARG002 - released
        usage = sweep.usage
        with self._lock:
            result = result_of(sweep)
            self._sweeps.labels(result).inc()
            if sweep.mode is Mode.COMMIT:
                self._quarantined.inc(sweep.quarantined)
                self._freed.inc(sweep.freed)
            self._rollbacks.inc(sweep.ledger.rollbacks)
            self._errors.labels("job").inc(sum(plan.failed for plan in sweep.plans))
            self._errors.labels("spool").inc(len(sweep.ledger.errors))
            if isinstance(sweep.failure, ScheddError):
                self._schedd_up.set(0)
            elif sweep.survey:
                self._schedd_up.set(1)
            if sweep.failure is None:
                self._record_success(sweep)
            elif result == "failure":
                self.count_error(sweep.failure.kind)
            if usage:
                self._record_usage(usage)
                self._held.set(sweep.held)
            for volume in sweep.volumes:
                self._free.labels(printable(volume.root)).set(volume.free)

    def _record_success(self, sweep: Sweep) -> None:
        self._last_success.set(time.time())
        self._duration.set(sweep.seconds)
        self._held.set(sweep.held)
        self._free.clear()
        if not sweep.whole:
            return
        causes = Tally(plan.skip.cause for plan in sweep.plans if plan.skip)
        for cause in Cause:
            self._skipped.labels(cause).set(causes[cause])
        deferred = sum(p.waiting for p in sweep.plans if p.skip and p.skip.cause is Cause.DEFERRED)
        self._reclaimable.set(deferred + (sweep.gain if sweep.mode is Mode.DRY_RUN else 0))

    def _record_usage(self, usage: Usage) -> None:
        self._spool.clear()
        sizes = dict.fromkeys(_STATES, 0) | {row.key: row.size for row in usage.rows(By.STATE)}
        for state, size in sizes.items():
            self._spool.labels(state).set(size)
        self._owners.clear()
        owners = [row for row in usage.rows(By.OWNER) if not row.key.startswith("(")]
        for row in owners[:TOP_OWNERS]:
            self._owners.labels(printable(row.key) or "unknown").set(row.size)

    def resume(self, path: Path) -> None:
        """Go on from an earlier process's text file, so that a failure keeps the last success."""
        try:
            families = list(text_string_to_metric_families(path.read_text(errors="replace")))
        except (OSError, ValueError):
            return
        for sample in (sample for family in families for sample in family.samples):
            metric = self._by_sample.get(sample.name)
            if metric is None or sample.name in ("janitor_build_info", "janitor_commit_mode"):
                continue
            try:
                series = metric.labels(**sample.labels) if sample.labels else metric
                (series.inc if isinstance(series, Counter) else series.set)(sample.value)
            except ValueError:
                continue

    def write(self, path: Path) -> None:
        """Atomically, and readable by node_exporter whatever the umask."""
        try:
            with fs.Closing(os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)) as parent:
                disk.replace_durably(parent, path.name, generate_latest(self.registry), 0o644)
        except OSError as error:
            raise JanitorError(
                f"Cannot write metrics.textfile {path}: {error.strerror}."
            ) from error

    def serve(self, address: Address) -> WSGIServer | None:
        if address.endpoint is None:
            return None
        host, port = address.endpoint
        try:
            return start_http_server(port, host, self.registry)[0]
        except OSError as error:
            raise JanitorError(
                f"Cannot serve metrics on {address}: {error.strerror}. "
                "Stop what holds the port, or change metrics.listen."
            ) from error
