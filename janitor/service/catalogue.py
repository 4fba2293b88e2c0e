"""Defines every metric and its help text. docs/monitoring.md lists the same metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, disable_created_metrics


class Catalogue:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.gauges: dict[str, Gauge] = {}
        self.counters: dict[str, Counter] = {}
        gauge, counter = self._gauge, self._counter

        self.size = gauge(
            "spool_size_bytes",
            "The size of a volume that holds a spool directory or the job queue log.",
            "root",
        )
        self.free = gauge("spool_free_bytes", "The free bytes on that volume.", "root")
        self.inodes = gauge(
            "spool_inodes", "The number of inodes on that volume, or 0 if it is not fixed.", "root"
        )
        self.free_inodes = gauge("spool_free_inodes", "The free inodes on that volume.", "root")
        self.queue_log = gauge("queue_log_bytes", "The size of the job queue log.")
        self.queue_log_lost = gauge(
            "queue_log_lost", "1 if the job queue log is no longer the file that the schedd uses."
        )
        self.queue_log_volume = gauge(
            "queue_log_volume",
            "1 if the volume holds the job queue log and no spool, else 0.",
            "root",
        )

        self.last_measurement = gauge(
            "last_measurement_timestamp_seconds",
            "When the spool was last measured, which needs no schedd; 0 before the first time.",
        )
        self.by_state = gauge(
            "spool_bytes", "Bytes in the spool, by the state of their job.", "state"
        )
        self.by_kind = gauge("spool_kind_bytes", "Bytes in the spool, by what they are.", "kind")
        self.by_owner = gauge(
            "owner_spool_bytes", "Bytes in the job directories of the ten largest owners.", "owner"
        )
        self.by_job = gauge("job_spool_bytes", "Bytes of the ten largest jobs.", "job_id", "owner")
        self.owner_growth = gauge(
            "owner_growth_bytes_per_second", "How fast the ten fastest owners grow.", "owner"
        )
        self.cluster_growth = gauge(
            "cluster_growth_bytes_per_second",
            "How fast the ten fastest clusters grow.",
            "cluster_id",
            "owner",
        )
        self.in_quarantine = gauge("quarantine_bytes", "Bytes in the quarantine.")
        self.quarantine_by_owner = gauge(
            "owner_quarantine_bytes", "Bytes in the quarantine of its ten largest owners.", "owner"
        )

        self.reclaimable = gauge(
            "reclaimable_bytes",
            "Bytes that janitor could remove, and that the last sweep left in place.",
        )
        self.rule_reclaimable = gauge(
            "rule_reclaimable_bytes", "Bytes that janitor could remove, by rule.", "rule"
        )
        self.disabled_rule = gauge(
            "disabled_rule_bytes",
            "How many more bytes a sweep would remove if this rule were on.",
            "rule",
        )
        self.quarantined = counter(
            "quarantined_bytes_total",
            "Bytes moved to the quarantine, where they still use disk space.",
        )
        self.rule_quarantined = counter(
            "rule_quarantined_bytes_total", "Bytes moved to the quarantine, by rule.", "rule"
        )
        self.freed = counter("freed_bytes_total", "Bytes deleted or purged.")
        self.rule_freed = counter(
            "rule_freed_bytes_total",
            "Bytes deleted or purged, by the rule that removed them.",
            "rule",
        )

        self.limits_configured = gauge("limits_configured", "1 if [limits] can refuse submissions.")
        self.limits_in_force = gauge(
            "limits_in_force", "1 if the schedd applied the limits at the last sweep."
        )
        self.limit = gauge(
            "limit_bytes",
            "The limits of the ten owners or groups with the least space left.",
            "owner",
        )
        self.limit_used = gauge(
            "limit_used_bytes", "The bytes that those owners or groups use.", "owner"
        )
        self.excess = gauge(
            "limit_excess_bytes",
            "By how much a limit is exceeded, for the ten largest cases of each limit.",
            "limit",
            "name",
            "owner",
        )
        self.waiting = gauge("waiting_jobs", "New jobs that wait for room in the spool.")
        self.ceiling_held = gauge(
            "ceiling_held_jobs", "Jobs that are held for exceeding limits.job."
        )
        self.ceiling_releasable = gauge(
            "ceiling_releasable_jobs",
            "Jobs that are held for exceeding limits.job, and are now under it.",
        )
        self.reserve = gauge("reserve_bytes", "The disk space that a reserve holds.", "directory")
        self.reserve_wanted = gauge(
            "reserve_wanted_bytes", "The configured size of that reserve.", "directory"
        )
        self.reserve_needed = gauge(
            "reserve_needed_bytes", "The space that the schedd needs there to start.", "directory"
        )

        self.last_success = gauge(
            "last_success_timestamp_seconds",
            "When the last complete sweep ended; 0 before the first.",
        )
        self.sweeps = counter("sweeps_total", "Sweeps, by how they ended.", "result")
        self.duration = gauge("sweep_duration_seconds", "How long the last sweep took.")
        self.schedd_up = gauge("schedd_up", "1 if the schedd answered the last time it was asked.")
        self.commit_mode = gauge("commit_mode", "1 if sweeps commit, 0 in dry-run.")
        self.standby = gauge(
            "standby", "1 while the other host of a failover pair runs the schedd."
        )
        self.skipped = gauge("jobs_skipped", "Jobs that the last sweep skipped.", "reason")
        self.unjudged = gauge(
            "unjudged_jobs", "Running jobs of which deleted-by-job cannot tell what they delete."
        )
        self.rollbacks = counter("rollbacks_total", "Jobs whose files were moved and put back.")
        self.errors = counter("errors_total", "Errors, by what failed.", "kind")
        self.edits = counter("published_edits_total", "Edits of job ads.")
        self.deferred_edits = gauge("deferred_edits", "Edits of job ads left for a later sweep.")
        self.started = gauge("start_timestamp_seconds", "When the service last started.")
        self.build = gauge(
            "build_info", "Always 1; the labels give the versions.", "version", "python"
        )

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        name = f"janitor_{name}"
        self.gauges[name] = Gauge(name, meaning, labels, registry=self.registry)
        return self.gauges[name]

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        name = f"janitor_{name}"
        self.counters[name] = Counter(name, meaning, labels, registry=self.registry)
        return self.counters[name]
