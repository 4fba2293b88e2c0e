# promtool test rules janitor.rules.test.yml
# Each instance is named after its case; those not expected below must stay quiet.
rule_files:
  - janitor.rules.yml
evaluation_interval: 1m

tests:
  - name: the daemon is down
    interval: 1m
    input_series:
      - series: 'up{instance="down", job="janitor"}'
        values: 1x5 0x30
      - series: 'up{instance="restarted", job="janitor"}'
        values: 1x5 0x3 1x30
      - series: 'up{instance="another-job", job="node"}'
        values: 0x40
    alert_rule_test:
      - eval_time: 9m
        alertname: JanitorDown
        exp_alerts: []
      - eval_time: 20m
        alertname: JanitorDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: down, job: janitor}
            exp_annotations:
              summary: "janitor on down does not answer"
              description: "See `systemctl status janitor`, and metrics.listen."

  - name: no recent success
    interval: 1m
    input_series:
      - series: 'janitor_last_success_timestamp_seconds{instance="stuck"}'
        values: 0+60x10 600x200
      - series: 'janitor_last_success_timestamp_seconds{instance="healthy"}'
        values: 0+60x210
      - series: 'janitor_last_success_timestamp_seconds{instance="restarted"}'
        values: 0+60x109 0x15 7560+60x80
    alert_rule_test:
      - eval_time: 60m
        alertname: JanitorNoRecentSuccess
        exp_alerts: []
      - eval_time: 120m
        alertname: JanitorNoRecentSuccess
        exp_alerts:
          - exp_labels: {severity: warning, instance: stuck}
            exp_annotations:
              summary: "No sweep has run to its end on stuck for over an hour"
              description: "Run `janitor check`."

  - name: the schedd does not answer
    interval: 1m
    input_series:
      - series: 'janitor_schedd_up{instance="outage"}'
        values: 1x5 0x40
      - series: 'janitor_schedd_up{instance="brief"}'
        values: 1x5 0x10 1x30
    alert_rule_test:
      - eval_time: 15m
        alertname: JanitorScheddUnreachable
        exp_alerts: []
      - eval_time: 30m
        alertname: JanitorScheddUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, instance: outage}
            exp_annotations:
              summary: "janitor cannot query the schedd on outage"
              description: "Nothing is swept until it answers. Try `condor_q`."

  - name: errors
    interval: 1m
    input_series:
      - series: 'janitor_errors_total{instance="one-error", kind="job"}'
        values: 0x10 1x60
      - series: 'janitor_errors_total{instance="schedd-only", kind="schedd"}'
        values: 0+1x70
      - series: 'janitor_errors_total{instance="restarted", kind="job"}'
        values: 7x10 0x60
    alert_rule_test:
      - eval_time: 5m
        alertname: JanitorErrors
        exp_alerts: []
      - eval_time: 20m
        alertname: JanitorErrors
        exp_alerts:
          - exp_labels: {severity: warning, instance: one-error, kind: job}
            exp_annotations:
              summary: "janitor has job errors on one-error"
              description: "See `journalctl -u janitor`."
      - eval_time: 60m
        alertname: JanitorErrors
        exp_alerts: []

  - name: roll-backs
    interval: 1m
    input_series:
      - series: 'janitor_rollbacks_total{instance="thrice"}'
        values: 0x60 1x60 2x60 3x240
      - series: 'janitor_rollbacks_total{instance="twice"}'
        values: 0x60 1x60 2x300
    alert_rule_test:
      - eval_time: 150m
        alertname: JanitorRollbacks
        exp_alerts: []
      - eval_time: 6h
        alertname: JanitorRollbacks
        exp_alerts:
          - exp_labels: {severity: warning, instance: thrice}
            exp_annotations:
              summary: "janitor keeps putting files back on thrice"
              description: "Look for a slow schedd, and for jobs held with code 13."

  - name: the spool fills
    interval: 1m
    input_series:
      - series: 'janitor_spool_free_bytes{instance="filling", root="/spool"}'
        values: 1000e9-1e9x180
      - series: 'janitor_spool_free_bytes{instance="full", root="/spool"}'
        values: 0x180
      - series: 'janitor_spool_free_bytes{instance="slow", root="/spool"}'
        values: 1000e9-1e8x180
      - series: 'janitor_spool_free_bytes{instance="little-history", root="/spool"}'
        values: _x130 1000e9-5e9x50
    alert_rule_test:
      - eval_time: 45m
        alertname: JanitorSpoolFullWithinADay
        exp_alerts: []
      - eval_time: 3h
        alertname: JanitorSpoolFullWithinADay
        exp_alerts:
          - exp_labels: {severity: critical, instance: filling, root: /spool}
            exp_annotations:
              summary: "/spool on filling will be full within a day"
              description: "See `janitor usage` and `janitor quarantine list`."
          - exp_labels: {severity: critical, instance: full, root: /spool}
            exp_annotations:
              summary: "/spool on full will be full within a day"
              description: "See `janitor usage` and `janitor quarantine list`."

  - name: much to reclaim in dry-run
    interval: 1m
    input_series:
      - series: 'janitor_reclaimable_bytes{instance="much"}'
        values: 200e9x420
      - series: 'janitor_spool_free_bytes{instance="much", root="/spool"}'
        values: 9000e9x420
      - series: 'janitor_commit_mode{instance="much"}'
        values: 0x420
      - series: 'janitor_reclaimable_bytes{instance="tight"}'
        values: 20e9x420
      - series: 'janitor_spool_free_bytes{instance="tight", root="/spool"}'
        values: 40e9x420
      - series: 'janitor_commit_mode{instance="tight"}'
        values: 0x420
      - series: 'janitor_reclaimable_bytes{instance="little"}'
        values: 20e9x420
      - series: 'janitor_spool_free_bytes{instance="little", root="/spool"}'
        values: 9000e9x420
      - series: 'janitor_commit_mode{instance="little"}'
        values: 0x420
      - series: 'janitor_reclaimable_bytes{instance="committing"}'
        values: 200e9x420
      - series: 'janitor_spool_free_bytes{instance="committing", root="/spool"}'
        values: 40e9x420
      - series: 'janitor_commit_mode{instance="committing"}'
        values: 1x420
    alert_rule_test:
      - eval_time: 5h
        alertname: JanitorMuchReclaimableInDryRun
        exp_alerts: []
      - eval_time: 7h
        alertname: JanitorMuchReclaimableInDryRun
        exp_alerts:
          - exp_labels: {severity: info, instance: much}
            exp_annotations:
              summary: "janitor could sweep 200GB on much"
              description: "It is in dry-run. Review `janitor --dry-run`, then change its mode."
          - exp_labels: {severity: info, instance: tight}
            exp_annotations:
              summary: "janitor could sweep 20GB on tight"
              description: "It is in dry-run. Review `janitor --dry-run`, then change its mode."

  - name: a listed owner grows
    interval: 1m
    input_series:
      - series: 'janitor_spool_bytes{instance="ap", state="idle"}'
        values: 1000e9+2e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="fast"}'
        values: 10e9+2e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="large"}'
        values: 900e9+1e8x120
    alert_rule_test:
      - eval_time: 30m
        alertname: JanitorOwnerGrowingFast
        exp_alerts: []
      - eval_time: 90m
        alertname: JanitorOwnerGrowingFast
        exp_alerts:
          - exp_labels: {severity: warning, instance: ap, owner: fast}
            exp_annotations:
              summary: "fast added over 50 GB in an hour on ap"
              description: "See `janitor usage --by job`."

  - name: a new owner appears among few, or with janitor itself
    interval: 1m
    input_series:
      - series: 'janitor_spool_bytes{instance="ap", state="idle"}'
        values: 900e9x70 980e9x50
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="large"}'
        values: 900e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="new"}'
        values: _x71 80e9x50
      - series: 'janitor_spool_bytes{instance="just-installed", state="idle"}'
        values: _x71 900e9x50
      - series: 'janitor_owner_spool_bytes{instance="just-installed", owner="large"}'
        values: _x71 900e9x50
    alert_rule_test:
      - eval_time: 65m
        alertname: JanitorOwnerGrowingFast
        exp_alerts: []
      - eval_time: 100m
        alertname: JanitorOwnerGrowingFast
        exp_alerts:
          - exp_labels: {severity: warning, instance: ap, owner: new}
            exp_annotations:
              summary: "new added over 50 GB in an hour on ap"
              description: "See `janitor usage --by job`."

  - name: owners enter a full top ten
    interval: 1m
    input_series:
      - series: 'janitor_spool_bytes{instance="ap", state="idle"}'
        values: 2600e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="steady1"}'
        values: 300e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="steady2"}'
        values: 300e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="steady3"}'
        values: 300e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="steady4"}'
        values: 300e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="steady5"}'
        values: 300e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="steady6"}'
        values: 300e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="steady7"}'
        values: 300e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="steady8"}'
        values: 300e9x120
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="ninth"}'
        values: 100e9x70 stale
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="tenth"}'
        values: 100e9x70 stale
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="crept-in"}'
        values: _x71 101e9x50
      - series: 'janitor_owner_spool_bytes{instance="ap", owner="leapt-in"}'
        values: _x71 200e9x50
    alert_rule_test:
      - eval_time: 65m
        alertname: JanitorOwnerGrowingFast
        exp_alerts: []
      - eval_time: 100m
        alertname: JanitorOwnerGrowingFast
        exp_alerts:
          - exp_labels: {severity: warning, instance: ap, owner: leapt-in}
            exp_annotations:
              summary: "leapt-in added over 50 GB in an hour on ap"
              description: "See `janitor usage --by job`."
