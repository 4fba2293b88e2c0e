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
      - series: 'janitor_errors_total{instance="outage", kind="schedd"}'
        values: 0x5 1+1x40
      - series: 'janitor_errors_total{instance="brief", kind="schedd"}'
        values: 0x5 1x40
      - series: 'janitor_schedd_up{instance="never-asked"}'
        values: 0x45
      - series: 'janitor_errors_total{instance="never-asked", kind="schedd"}'
        values: 0x45
      - series: 'janitor_errors_total{instance="never-asked", kind="config"}'
        values: 0+1x45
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
              description: "Nothing is swept until it answers. Try `condor_q`. A full spool stops a schedd: run `janitor usage`."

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
              description: "Look for a slow schedd, and for jobs held with code 13 in `journalctl -p warning -u janitor`."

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
              description: &within-a-day "Run `janitor usage --since 6h --by cluster,owner` to see what is growing, and `janitor advise` to stop it. See docs/spool-is-full.md."
          - exp_labels: {severity: critical, instance: full, root: /spool}
            exp_annotations:
              summary: "/spool on full will be full within a day"
              description: *within-a-day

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
      - series: 'janitor_queue_log_volume{instance="tight", root="/spool"}'
        values: 0x420
      - series: 'janitor_commit_mode{instance="tight"}'
        values: 0x420
      - series: 'janitor_reclaimable_bytes{instance="little"}'
        values: 20e9x420
      - series: 'janitor_spool_free_bytes{instance="little", root="/spool"}'
        values: 9000e9x420
      - series: 'janitor_spool_free_bytes{instance="little", root="/fast"}'
        values: 5e9x420
      - series: 'janitor_queue_log_volume{instance="little", root="/fast"}'
        values: 1x420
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
              description: "Run `janitor usage --since 1h --by cluster,owner`."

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
              description: "Run `janitor usage --since 1h --by cluster,owner`."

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
              description: "Run `janitor usage --since 1h --by cluster,owner`."

  - name: errors count, also before the first scrape and across a gap
    interval: 1m
    input_series:
      - series: 'janitor_errors_total{instance="one-error", kind="job"}'
        values: 0x70 1x60
      - series: 'janitor_errors_total{instance="schedd-only", kind="schedd"}'
        values: 0+1x130
      - series: 'janitor_errors_total{instance="reset", kind="job"}'
        values: 7x70 0x60
      - series: 'janitor_errors_total{instance="reset-then-error", kind="job"}'
        values: 7x70 1x60
      - series: 'janitor_errors_total{instance="first-sweep", kind="job"}'
        values: _x71 1x60
      - series: 'janitor_errors_total{instance="in-a-gap", kind="job"}'
        values: 2x10 stale _x60 3x60
      - series: 'janitor_errors_total{instance="none-in-a-gap", kind="job"}'
        values: 2x10 stale _x60 2x60
    alert_rule_test:
      - eval_time: 60m
        alertname: JanitorErrors
        exp_alerts: []
      - eval_time: 80m
        alertname: JanitorErrors
        exp_alerts:
          - exp_labels: {severity: warning, instance: one-error, kind: job}
            exp_annotations:
              summary: "janitor has job errors on one-error"
              description: "See `journalctl -p warning -u janitor`."
          - exp_labels: {severity: warning, instance: reset-then-error, kind: job}
            exp_annotations:
              summary: "janitor has job errors on reset-then-error"
              description: "See `journalctl -p warning -u janitor`."
          - exp_labels: {severity: warning, instance: first-sweep, kind: job}
            exp_annotations:
              summary: "janitor has job errors on first-sweep"
              description: "See `journalctl -p warning -u janitor`."
          - exp_labels: {severity: warning, instance: in-a-gap, kind: job}
            exp_annotations:
              summary: "janitor has job errors on in-a-gap"
              description: "See `journalctl -p warning -u janitor`."
      - eval_time: 120m
        alertname: JanitorErrors
        exp_alerts: []

  - name: roll-backs before the first scrape count
    interval: 1m
    input_series:
      - series: 'janitor_rollbacks_total{instance="first-sweep"}'
        values: 3x420
    alert_rule_test:
      - eval_time: 10m
        alertname: JanitorRollbacks
        exp_alerts:
          - exp_labels: {severity: warning, instance: first-sweep}
            exp_annotations:
              summary: "janitor keeps putting files back on first-sweep"
              description: "Look for a slow schedd, and for jobs held with code 13 in `journalctl -p warning -u janitor`."
      - eval_time: 7h
        alertname: JanitorRollbacks
        exp_alerts: []

  - name: a spool that sits at a level
    interval: 1m
    input_series:
      - series: 'janitor_spool_free_bytes{instance="at-99", root="/spool"}'
        values: 1e9x30
      - series: 'janitor_spool_size_bytes{instance="at-99", root="/spool"}'
        values: 100e9x30
      - series: 'janitor_spool_free_bytes{instance="at-95", root="/spool"}'
        values: 5e9x30
      - series: 'janitor_spool_size_bytes{instance="at-95", root="/spool"}'
        values: 100e9x30
      - series: 'janitor_spool_free_bytes{instance="at-85", root="/spool"}'
        values: 15e9x30
      - series: 'janitor_spool_size_bytes{instance="at-85", root="/spool"}'
        values: 100e9x30
    alert_rule_test:
      - eval_time: 1m
        alertname: JanitorSpoolFull
        exp_alerts: []
      - eval_time: 20m
        alertname: JanitorSpoolFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: at-99, root: /spool}
            exp_annotations:
              summary: "/spool on at-99 is over 97% full"
              description: &make-room "Run `janitor usage` to see whose it is, and `janitor advise` to free it. See docs/spool-is-full.md."
      - eval_time: 10m
        alertname: JanitorSpoolNearlyFull
        exp_alerts: []
      - eval_time: 20m
        alertname: JanitorSpoolNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: at-99, root: /spool}
            exp_annotations:
              summary: "/spool on at-99 is over 90% full"
              description: *make-room
          - exp_labels: {severity: warning, instance: at-95, root: /spool}
            exp_annotations:
              summary: "/spool on at-95 is over 90% full"
              description: *make-room

  - name: inodes
    interval: 1m
    input_series:
      - series: 'janitor_spool_free_inodes{instance="few", root="/spool"}'
        values: 50x20
      - series: 'janitor_spool_inodes{instance="few", root="/spool"}'
        values: 1000x20
      - series: 'janitor_spool_free_inodes{instance="many", root="/spool"}'
        values: 500x20
      - series: 'janitor_spool_inodes{instance="many", root="/spool"}'
        values: 1000x20
      - series: 'janitor_spool_free_inodes{instance="not-fixed", root="/spool"}'
        values: 0x20
      - series: 'janitor_spool_inodes{instance="not-fixed", root="/spool"}'
        values: 0x20
    alert_rule_test:
      - eval_time: 2m
        alertname: JanitorSpoolLowOnInodes
        exp_alerts: []
      - eval_time: 10m
        alertname: JanitorSpoolLowOnInodes
        exp_alerts:
          - exp_labels: {severity: critical, instance: few, root: /spool}
            exp_annotations:
              summary: "/spool on few has used over 90% of its inodes"
              description: "Run `janitor usage` to see who has them."

  - name: a spool that fills in an hour, measured every 5 or 15 minutes, fires half-way
    interval: 1m
    input_series:
      - series: 'janitor_spool_free_bytes{instance="every-5", root="/spool"}'
        values: 600e9x64 550e9x4 500e9x4 450e9x4 400e9x4 350e9x4 300e9x4 250e9x4 200e9x4
      - series: 'janitor_spool_size_bytes{instance="every-5", root="/spool"}'
        values: 1000e9x110
      - series: 'janitor_spool_free_bytes{instance="every-15", root="/spool"}'
        values: 600e9x74 450e9x14 300e9x14 150e9x14
      - series: 'janitor_spool_size_bytes{instance="every-15", root="/spool"}'
        values: 1000e9x110
      - series: 'janitor_spool_free_bytes{instance="roomy", root="/spool"}'
        values: 1000e9x60 1000e9-12e9x40
      - series: 'janitor_spool_size_bytes{instance="roomy", root="/spool"}'
        values: 1000e9x110
      - series: 'janitor_spool_free_bytes{instance="slow", root="/spool"}'
        values: 400e9-1e9x110
      - series: 'janitor_spool_size_bytes{instance="slow", root="/spool"}'
        values: 1000e9x110
    alert_rule_test:
      - eval_time: 70m
        alertname: JanitorSpoolFillingFast
        exp_alerts: []
      - eval_time: 93m
        alertname: JanitorSpoolFillingFast
        exp_alerts:
          - exp_labels: {severity: critical, instance: every-5, root: /spool}
            exp_annotations:
              summary: "/spool on every-5 will be full within two hours"
              description: &within-hours "Run `janitor usage --since 30m --by cluster,owner` to see what is growing, and `janitor advise` to stop it. See docs/spool-is-full.md."
          - exp_labels: {severity: critical, instance: every-15, root: /spool}
            exp_annotations:
              summary: "/spool on every-15 will be full within two hours"
              description: *within-hours

  - name: a forecast needs a lasting fall on a volume that is getting full
    interval: 1m
    input_series:
      - series: 'janitor_spool_free_bytes{instance="one-drop-of-12", root="/spool"}'
        values: 10e12x360 8.5e12x240
      - series: 'janitor_spool_size_bytes{instance="one-drop-of-12", root="/spool"}'
        values: 12e12x600
      - series: 'janitor_spool_free_bytes{instance="one-drop-of-40", root="/spool"}'
        values: 10e12-1e8x360 8.46e12-1e8x240
      - series: 'janitor_spool_size_bytes{instance="one-drop-of-40", root="/spool"}'
        values: 40e12x600
      - series: 'janitor_spool_free_bytes{instance="roomy", root="/spool"}'
        values: 10e12-7e9x600
      - series: 'janitor_spool_size_bytes{instance="roomy", root="/spool"}'
        values: 12e12x600
    alert_rule_test:
      - eval_time: 365m
        alertname: JanitorSpoolFillingFast
        exp_alerts: []
      - eval_time: 380m
        alertname: JanitorSpoolFillingFast
        exp_alerts: []
      - eval_time: 420m
        alertname: JanitorSpoolFullWithinADay
        exp_alerts: []
      - eval_time: 480m
        alertname: JanitorSpoolFullWithinADay
        exp_alerts: []
      - eval_time: 520m
        alertname: JanitorSpoolFullWithinADay
        exp_alerts: []
      - eval_time: 590m
        alertname: JanitorSpoolFullWithinADay
        exp_alerts: []

  - name: a restart loop loses every tenth scrape
    interval: 1m
    input_series:
      - series: 'janitor_start_timestamp_seconds{instance="loop"}'
        values: 0x8 stale 600x8 stale 1200x8 stale 1800x8 stale 2400x8 stale 3000x8 stale 3600x8 stale 4200x8 stale 4800x8 stale 5400x8 stale
      - series: 'janitor_start_timestamp_seconds{instance="upgraded"}'
        values: 0x30 1800x5 2100x70
      - series: 'janitor_last_success_timestamp_seconds{instance="loop"}'
        values: 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale
      - series: 'janitor_schedd_up{instance="loop"}'
        values: 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale 0x8 stale
      - series: 'janitor_errors_total{instance="loop", kind="schedd"}'
        values: 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale 1x8 stale
      - series: 'janitor_owner_spool_bytes{instance="loop", owner="fast"}'
        values: 0e9x8 stale 20e9x8 stale 40e9x8 stale 60e9x8 stale 80e9x8 stale 100e9x8 stale 120e9x8 stale 140e9x8 stale 160e9x8 stale 180e9x8 stale
      - series: 'janitor_spool_free_bytes{instance="loop", root="/spool"}'
        values: 5e9x8 stale 5e9x8 stale 5e9x8 stale 5e9x8 stale 5e9x8 stale 5e9x8 stale 5e9x8 stale 5e9x8 stale 5e9x8 stale 5e9x8 stale
      - series: 'janitor_spool_size_bytes{instance="loop", root="/spool"}'
        values: 100e9x8 stale 100e9x8 stale 100e9x8 stale 100e9x8 stale 100e9x8 stale 100e9x8 stale 100e9x8 stale 100e9x8 stale 100e9x8 stale 100e9x8 stale
    alert_rule_test:
      - eval_time: 20m
        alertname: JanitorRestarting
        exp_alerts: []
      - eval_time: 99m
        alertname: JanitorRestarting
        exp_alerts:
          - exp_labels: {severity: warning, instance: loop}
            exp_annotations:
              summary: "janitor keeps restarting on loop"
              description: "See `journalctl -u janitor`."
      - eval_time: 99m
        alertname: JanitorNoRecentSuccess
        exp_alerts:
          - exp_labels: {severity: warning, instance: loop}
            exp_annotations:
              summary: "No sweep has run to its end on loop for over an hour"
              description: "Run `janitor check`."
      - eval_time: 99m
        alertname: JanitorScheddUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, instance: loop}
            exp_annotations:
              summary: "janitor cannot query the schedd on loop"
              description: "Nothing is swept until it answers. Try `condor_q`. A full spool stops a schedd: run `janitor usage`."
      - eval_time: 99m
        alertname: JanitorOwnerGrowingFast
        exp_alerts:
          - exp_labels: {severity: warning, instance: loop, owner: fast}
            exp_annotations:
              summary: "fast added over 50 GB in an hour on loop"
              description: "Run `janitor usage --since 1h --by cluster,owner`."
      - eval_time: 99m
        alertname: JanitorSpoolNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: loop, root: /spool}
            exp_annotations:
              summary: "/spool on loop is over 90% full"
              description: *make-room

  - name: of two instances on one host, the command names the right one
    interval: 1m
    input_series:
      - series: 'janitor_spool_free_bytes{instance="ap:9817", root="/spool"}'
        values: 50e9x20
      - series: 'janitor_spool_size_bytes{instance="ap:9817", root="/spool"}'
        values: 100e9x20
      - series: 'janitor_spool_free_bytes{instance="ap:9818", root="/spool", janitor="ce"}'
        values: 1e9x20
      - series: 'janitor_spool_size_bytes{instance="ap:9818", root="/spool", janitor="ce"}'
        values: 100e9x20
      - series: 'up{instance="ap:9817", job="janitor"}'
        values: 1x20
      - series: 'up{instance="ap:9818", job="janitor", janitor="ce"}'
        values: 0x20
    alert_rule_test:
      - eval_time: 15m
        alertname: JanitorSpoolFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: "ap:9818", root: /spool, janitor: ce}
            exp_annotations:
              summary: "/spool on ap:9818 is over 97% full"
              description: "Run `janitor usage --config /etc/janitor/ce.toml` to see whose it is, and `janitor advise --config /etc/janitor/ce.toml` to free it. See docs/spool-is-full.md."
      - eval_time: 15m
        alertname: JanitorDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: "ap:9818", job: janitor, janitor: ce}
            exp_annotations:
              summary: "janitor on ap:9818 does not answer"
              description: "See `systemctl status janitor@ce`, and metrics.listen."

  - name: limits that are configured but not in force, and a reserve that is too small
    interval: 1m
    input_series:
      - series: 'janitor_limits_configured{instance="lapsed"}'
        values: 1x80
      - series: 'janitor_limits_in_force{instance="lapsed"}'
        values: 1x20 0x60
      - series: 'janitor_schedd_up{instance="lapsed"}'
        values: 1x80
      - series: 'janitor_limits_configured{instance="new"}'
        values: 1x80
      - series: 'janitor_limits_in_force{instance="new"}'
        values: 0x15 1x65
      - series: 'janitor_limits_configured{instance="none"}'
        values: 0x80
      - series: 'janitor_limits_in_force{instance="none"}'
        values: 0x80
      - series: 'janitor_limits_configured{instance="no-schedd"}'
        values: 1x80
      - series: 'janitor_limits_in_force{instance="no-schedd"}'
        values: 0x80
      - series: 'janitor_schedd_up{instance="no-schedd"}'
        values: 0x80
      - series: 'janitor_reserve_bytes{instance="lapsed", directory="/spool"}'
        values: 0x80
      - series: 'janitor_reserve_needed_bytes{instance="lapsed", directory="/spool"}'
        values: 5e6x80
      - series: 'janitor_reserve_bytes{instance="new", directory="/spool"}'
        values: 1e9x80
      - series: 'janitor_reserve_needed_bytes{instance="new", directory="/spool"}'
        values: 5e6x80
    alert_rule_test:
      - eval_time: 45m
        alertname: JanitorLimitsNotInForce
        exp_alerts: []
      - eval_time: 55m
        alertname: JanitorLimitsNotInForce
        exp_alerts:
          - exp_labels: {severity: warning, instance: lapsed}
            exp_annotations:
              summary: "The spool's limits are not in force on lapsed"
              description: "Submissions are not refused, or new jobs do not wait. To see why, run `janitor check`."
      - eval_time: 55m
        alertname: JanitorReserveTooSmall
        exp_alerts: []
      - eval_time: 65m
        alertname: JanitorReserveTooSmall
        exp_alerts:
          - exp_labels: {severity: warning, instance: lapsed, directory: /spool}
            exp_annotations:
              summary: "The reserve in /spool on lapsed would not start the schedd"
              description: "Run `janitor check`."

  - name: limits that are exceeded, and jobs that wait
    interval: 1m
    input_series:
      - series: 'janitor_limit_excess_bytes{instance="ap", limit="owner", name="bin", owner="bin"}'
        values: 2e9x60
      - series: 'janitor_limit_excess_bytes{instance="ap", limit="job", name="1.0", owner="bin"}'
        values: 1e9x5 stale
      - series: 'janitor_waiting_jobs{instance="ap"}'
        values: 0x9 24x200
      - series: 'janitor_waiting_jobs{instance="briefly"}'
        values: 5x100 0x10 5x100
    alert_rule_test:
      - eval_time: 25m
        alertname: JanitorLimitExceeded
        exp_alerts: []
      - eval_time: 35m
        alertname: JanitorLimitExceeded
        exp_alerts:
          - exp_labels: {severity: warning, instance: ap, limit: owner, name: bin}
            exp_annotations:
              summary: "bin exceeds limits.owner on ap"
              description: "The excess is 2GB. To see who causes it, run `janitor check`."
      - eval_time: 185m
        alertname: JanitorJobsWaiting
        exp_alerts: []
      - eval_time: 195m
        alertname: JanitorJobsWaiting
        exp_alerts:
          - exp_labels: {severity: warning, instance: ap}
            exp_annotations:
              summary: "Jobs have waited for room in the spool for 3 hours on ap"
              description: "Waiting now: 24. To see which limit is exceeded, run `janitor check`."

  - name: a lost job queue log
    interval: 1m
    input_series:
      - series: 'janitor_queue_log_lost{instance="lost", janitor="ce"}'
        values: 0x9 1x10 0x10
      - series: 'janitor_queue_log_lost{instance="healthy"}'
        values: 0x30
    alert_rule_test:
      - eval_time: 9m
        alertname: JanitorQueueLogLost
        exp_alerts: []
      - eval_time: 10m
        alertname: JanitorQueueLogLost
        exp_alerts:
          - exp_labels: {severity: critical, instance: lost, janitor: ce}
            exp_annotations:
              summary: "The job queue log on lost was deleted, replaced or cut short"
              description: >-
                Do not stop or restart the schedd, because it could lose every job. To save the
                queue, run `janitor advise --config /etc/janitor/ce.toml` as root.
      - eval_time: 25m
        alertname: JanitorQueueLogLost
        exp_alerts: []
