# The times suit an interval of up to 15 minutes. After a change:
#   promtool test rules janitor.rules.test.yml
#
# Gauges are read through last_over_time(), since one lost scrape would reset a `for`.
# The label `root` is a root of the spool, or the directory of a queue's log on a volume of its own.
# The label `janitor` names a further instance on a host; see prometheus.yml.
groups:
  - name: janitor
    rules:
      - alert: JanitorSpoolFull
        # Below quarantine.min_free, at which janitor purges by itself.
        expr: |
          last_over_time(janitor_spool_free_bytes[15m]) / last_over_time(janitor_spool_size_bytes[15m])
          < 0.03
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.root }} on {{ $labels.instance }} is over 97% full"
          description: &make-room >-
            Run `janitor usage{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`
            to see whose it is, and
            `janitor advise{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`
            to free it. See docs/spool-is-full.md.

      - alert: JanitorSpoolNearlyFull
        expr: |
          last_over_time(janitor_spool_free_bytes[15m]) / last_over_time(janitor_spool_size_bytes[15m])
          < 0.10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.root }} on {{ $labels.instance }} is over 90% full"
          description: *make-room

      - alert: JanitorSpoolLowOnInodes
        # Where their number is not fixed, this is 0 / 0, which fires nothing.
        expr: |
          last_over_time(janitor_spool_free_inodes[15m]) / last_over_time(janitor_spool_inodes[15m])
          < 0.10
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.root }} on {{ $labels.instance }} has used over 90% of its inodes"
          description: >-
            Run `janitor usage{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`
            to see who has them.

      - alert: JanitorSpoolFillingFast
        # Each of the last two quarter hours took an eighth of what is left. One drop is in only one.
        expr: |
          last_over_time(janitor_spool_free_bytes[15m] offset 15m)
            - last_over_time(janitor_spool_free_bytes[15m])
            > last_over_time(janitor_spool_free_bytes[15m]) / 8
          and last_over_time(janitor_spool_free_bytes[15m] offset 30m)
            - last_over_time(janitor_spool_free_bytes[15m] offset 15m)
            > last_over_time(janitor_spool_free_bytes[15m]) / 8
          unless last_over_time(janitor_spool_free_bytes[15m]) / last_over_time(janitor_spool_size_bytes[15m])
            > 0.5
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.root }} on {{ $labels.instance }} will be full within two hours"
          description: >-
            Run `janitor usage --since 30m --by cluster,owner{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`
            to see what is growing, and
            `janitor advise{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`
            to stop it. See docs/spool-is-full.md.

      - alert: JanitorSpoolFullWithinADay
        # One drop bends the six hours' trend too, so two stretches must each keep half that pace.
        expr: |
          predict_linear(janitor_spool_free_bytes[6h], 86400) <= 0
          and deriv(janitor_spool_free_bytes[2h]) * -2 * 86400
            >= last_over_time(janitor_spool_free_bytes[15m])
          and deriv(janitor_spool_free_bytes[2h] offset 2h) * -2 * 86400
            >= last_over_time(janitor_spool_free_bytes[15m])
          unless last_over_time(janitor_spool_free_bytes[15m]) / last_over_time(janitor_spool_size_bytes[15m])
            > 0.4
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.root }} on {{ $labels.instance }} will be full within a day"
          description: >-
            Run `janitor usage --since 6h --by cluster,owner{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`
            to see what is growing, and
            `janitor advise{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`
            to stop it. See docs/spool-is-full.md.

      - alert: JanitorOwnerGrowingFast
        # Only the ten largest owners have a series. One who had none an hour ago then held at
        # most as much as the tenth, or nothing if fewer than ten were listed.
        expr: |
          (
            last_over_time(janitor_owner_spool_bytes[15m])
              - last_over_time(janitor_owner_spool_bytes[15m] offset 1h)
            or
            last_over_time(janitor_owner_spool_bytes[15m]) - ignoring (owner) group_left () (
              min without (owner) (last_over_time(janitor_owner_spool_bytes[15m] offset 1h))
                and count without (owner) (last_over_time(janitor_owner_spool_bytes[15m] offset 1h)) >= 10
              or 0 * sum without (state) (last_over_time(janitor_spool_bytes[15m] offset 1h))
            )
          ) > 50e9
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.owner }} added over 50 GB in an hour on {{ $labels.instance }}"
          description: >-
            Run `janitor usage --since 1h --by cluster,owner{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`.

      - alert: JanitorMuchReclaimableInDryRun
        # Over 100 GB, or over a quarter of what the fullest root has left.
        # A sweep frees nothing on a volume that has only the queue's log.
        expr: |
          (
            last_over_time(janitor_reclaimable_bytes[15m]) > 100e9
            or last_over_time(janitor_reclaimable_bytes[15m])
              > min without (root) (
                last_over_time(janitor_spool_free_bytes[15m])
                unless last_over_time(janitor_queue_log_volume[15m]) == 1
              ) / 4
          )
          and last_over_time(janitor_commit_mode[15m]) == 0
        for: 6h
        labels:
          severity: info
        annotations:
          summary: "janitor could sweep {{ $value | humanize }}B on {{ $labels.instance }}"
          description: >-
            It is in dry-run. Review
            `janitor --dry-run{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`,
            then change its mode.

      - alert: JanitorLimitsNotInForce
        # A schedd that is down has its own alert. The first figures show at the second sweep.
        expr: |
          last_over_time(janitor_limits_configured[15m]) > last_over_time(janitor_limits_in_force[15m])
          unless last_over_time(janitor_schedd_up[15m]) == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The spool's limits are not in force on {{ $labels.instance }}"
          description: >-
            Submissions are not refused, or new jobs do not wait. To see why, run
            `janitor check{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`.

      - alert: JanitorLimitExceeded
        # Without the owner, who can change on a volume that stays short of space.
        expr: |
          max without (owner) (last_over_time(janitor_limit_excess_bytes[15m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} exceeds limits.{{ $labels.limit }} on {{ $labels.instance }}"
          description: >-
            The excess is {{ $value | humanize }}B. To see who causes it, run
            `janitor check{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`.

      - alert: JanitorJobsWaiting
        expr: last_over_time(janitor_waiting_jobs[15m]) > 0
        for: 3h
        labels:
          severity: warning
        annotations:
          summary: "Jobs have waited for room in the spool for 3 hours on {{ $labels.instance }}"
          description: >-
            Waiting now: {{ $value }}. To see which limit is exceeded, run
            `janitor check{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`.

      - alert: JanitorReserveTooSmall
        # It was released and not made again, or the queue's log has outgrown it.
        expr: |
          last_over_time(janitor_reserve_bytes[15m]) < last_over_time(janitor_reserve_needed_bytes[15m])
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The reserve in {{ $labels.directory }} on {{ $labels.instance }} would not start the schedd"
          description: >-
            Run `janitor check{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`.

      - alert: JanitorQueueLogLost
        expr: last_over_time(janitor_queue_log_lost[15m]) == 1
        labels:
          severity: critical
        annotations:
          summary: "The job queue log on {{ $labels.instance }} was deleted, replaced or cut short"
          description: >-
            Do not stop or restart the schedd, because it could lose every job. To save the queue, run
            `janitor advise{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`
            as root.

      - alert: JanitorDown
        expr: up{job="janitor"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "janitor on {{ $labels.instance }} does not answer"
          description: >-
            See `systemctl status janitor{{ with $labels.janitor }}@{{ . }}{{ end }}`,
            and metrics.listen.

      - alert: JanitorRestarting
        expr: changes(janitor_start_timestamp_seconds[1h]) >= 4
        labels:
          severity: warning
        annotations:
          summary: "janitor keeps restarting on {{ $labels.instance }}"
          description: >-
            See `journalctl -u janitor{{ with $labels.janitor }}@{{ . }}{{ end }}`.

      - alert: JanitorNoRecentSuccess
        expr: time() - max_over_time(janitor_last_success_timestamp_seconds[15m]) > 3600
        # The timestamp is 0 until the first sweep ends.
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "No sweep has run to its end on {{ $labels.instance }} for over an hour"
          description: >-
            Run `janitor check{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`.

      - alert: JanitorScheddUnreachable
        # The gauge is also 0 before the first query.
        expr: |
          last_over_time(janitor_schedd_up[15m]) == 0
          and ignoring (kind) max_over_time(janitor_errors_total{kind="schedd"}[15m]) > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "janitor cannot query the schedd on {{ $labels.instance }}"
          description: >-
            Nothing is swept until it answers. Try `condor_q`. A full spool stops a schedd: run
            `janitor usage{{ with $labels.janitor }} --config /etc/janitor/{{ . }}.toml{{ end }}`.

      - alert: JanitorErrors
        # increase() misses what was counted before the first scrape, or during a long gap.
        # The schedd has its own alert, which sits out a restart.
        expr: |
          increase(janitor_errors_total{kind!="schedd"}[30m]) > 0
          or max_over_time(janitor_errors_total{kind!="schedd"}[30m]) > (
            last_over_time(janitor_errors_total[7d] offset 30m)
            or 0 * max_over_time(janitor_errors_total[30m])
          )
        labels:
          severity: warning
        annotations:
          summary: "janitor has {{ $labels.kind }} errors on {{ $labels.instance }}"
          description: >-
            See `journalctl -p warning -u janitor{{ with $labels.janitor }}@{{ . }}{{ end }}`.

      - alert: JanitorRollbacks
        # Three or more; increase() extrapolates. One is a job that started at a bad moment.
        expr: |
          increase(janitor_rollbacks_total[6h]) > 2.5
          or max_over_time(janitor_rollbacks_total[6h]) >= 3 + (
            last_over_time(janitor_rollbacks_total[7d] offset 6h)
            or 0 * max_over_time(janitor_rollbacks_total[6h])
          )
        labels:
          severity: warning
        annotations:
          summary: "janitor keeps putting files back on {{ $labels.instance }}"
          description: >-
            Look for a slow schedd, and for jobs held with code 13 in
            `journalctl -p warning -u janitor{{ with $labels.janitor }}@{{ . }}{{ end }}`.
