# The times suit an interval of up to 15 minutes. After a change:
#   promtool test rules janitor.rules.test.yml
groups:
  - name: janitor
    rules:
      - alert: JanitorDown
        expr: up{job="janitor"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "janitor on {{ $labels.instance }} does not answer"
          description: "See `systemctl status janitor`, and metrics.listen."

      - alert: JanitorNoRecentSuccess
        expr: time() - janitor_last_success_timestamp_seconds > 3600
        # The timestamp is 0 until the first sweep ends.
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "No sweep has run to its end on {{ $labels.instance }} for over an hour"
          description: "Run `janitor check`."

      - alert: JanitorScheddUnreachable
        expr: janitor_schedd_up == 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "janitor cannot query the schedd on {{ $labels.instance }}"
          description: "Nothing is swept until it answers. Try `condor_q`."

      - alert: JanitorErrors
        # The schedd has its own alert, which sits out a restart.
        expr: increase(janitor_errors_total{kind!="schedd"}[30m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "janitor has {{ $labels.kind }} errors on {{ $labels.instance }}"
          description: "See `journalctl -u janitor`."

      - alert: JanitorRollbacks
        # Three or more; increase() extrapolates. One is a job that started at a bad moment.
        expr: increase(janitor_rollbacks_total[6h]) > 2.5
        labels:
          severity: warning
        annotations:
          summary: "janitor keeps putting files back on {{ $labels.instance }}"
          description: "Look for a slow schedd, and for jobs held with code 13."

      - alert: JanitorSpoolFullWithinADay
        # A trend needs an hour of history.
        expr: |
          predict_linear(janitor_spool_free_bytes[6h], 86400) <= 0
          and janitor_spool_free_bytes offset 1h
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.root }} on {{ $labels.instance }} will be full within a day"
          description: "See `janitor usage` and `janitor quarantine list`."

      - alert: JanitorMuchReclaimableInDryRun
        # Over 100 GB, or over a quarter of what the fullest root has left.
        expr: |
          (
            janitor_reclaimable_bytes > 100e9
            or janitor_reclaimable_bytes > min without (root) (janitor_spool_free_bytes) / 4
          )
          and janitor_commit_mode == 0
        for: 6h
        labels:
          severity: info
        annotations:
          summary: "janitor could sweep {{ $value | humanize }}B on {{ $labels.instance }}"
          description: "It is in dry-run. Review `janitor --dry-run`, then change its mode."

      - alert: JanitorOwnerGrowingFast
        # Only the ten largest owners have a series. One who had none an hour ago then held at
        # most as much as the tenth, or nothing if fewer than ten were listed.
        expr: |
          (
            janitor_owner_spool_bytes - janitor_owner_spool_bytes offset 1h
            or
            janitor_owner_spool_bytes - ignoring (owner) group_left () (
              min without (owner) (janitor_owner_spool_bytes offset 1h)
                and count without (owner) (janitor_owner_spool_bytes offset 1h) >= 10
              or 0 * sum without (state) (janitor_spool_bytes offset 1h)
            )
          ) > 50e9
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.owner }} added over 50 GB in an hour on {{ $labels.instance }}"
          description: "See `janitor usage --by job`."
