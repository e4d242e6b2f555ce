# Cases for `promtool test rules`. TestAlertRules in test/metrics_test.go runs them.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: FrazilDown fires for a gateway that stays down
    interval: 1m
    input_series:
      - {series: 'up{job="frazil", instance="a"}', values: 0x10}
      - {series: 'up{job="frazil", instance="b"}', values: 1 0 1x8}
      - {series: 'up{job="other", instance="c"}', values: 0x10}
    alert_rule_test:
      - {alertname: FrazilDown, eval_time: 1m, exp_alerts: []}
      - alertname: FrazilDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: frazil, instance: a}
            exp_annotations: {summary: "Gateway a does not answer."}
  - name: FrazilTablePaused leaves out outages and rebuilds
    interval: 1m
    input_series:
      - {series: 'frazil_fault{table="bad", cause="gap"}', values: 1x10}
      - {series: 'frazil_state{table="bad", state="rebuilding"}', values: 0x10}
      - {series: 'frazil_fault{table="waiting", cause="kafka"}', values: 1x10}
      - {series: 'frazil_fault{table="corrected", cause="rebuild"}', values: 1x10}
      - {series: 'frazil_state{table="corrected", state="rebuilding"}', values: 1x10}
    alert_rule_test:
      - {alertname: FrazilTablePaused, eval_time: 0m, exp_alerts: []}
      - alertname: FrazilTablePaused
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, table: bad, cause: gap}
            exp_annotations: {summary: "Table bad has stopped ingesting, with the cause gap."}
  - name: FrazilTableStale leaves out backfills and rebuilds
    interval: 1m
    input_series:
      - {series: 'frazil_stale{table="bad"}', values: 1x10}
      - {series: 'frazil_state{table="bad", state="backfilling"}', values: 0x10}
      - {series: 'frazil_state{table="bad", state="rebuilding"}', values: 0x10}
      - {series: 'frazil_stale{table="new"}', values: 1x10}
      - {series: 'frazil_state{table="new", state="backfilling"}', values: 1x10}
      - {series: 'frazil_stale{table="corrected"}', values: 1x10}
      - {series: 'frazil_state{table="corrected", state="rebuilding"}', values: 1x10}
    alert_rule_test:
      - {alertname: FrazilTableStale, eval_time: 4m, exp_alerts: []}
      - alertname: FrazilTableStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, table: bad}
            exp_annotations: {summary: "Reads of bad lack recent records."}
  - name: FrazilLongRebuild waits for six hours
    interval: 1m
    input_series:
      - {series: 'frazil_state{table="bad", state="rebuilding"}', values: 1x400}
      - {series: 'frazil_state{table="good", state="rebuilding"}', values: 1x100 0x300}
    alert_rule_test:
      - {alertname: FrazilLongRebuild, eval_time: 5h, exp_alerts: []}
      - alertname: FrazilLongRebuild
        eval_time: 6h10m
        exp_alerts:
          - exp_labels: {severity: warning, table: bad, state: rebuilding}
            exp_annotations: {summary: "Table bad is still rebuilding, and its reads lack recent records."}
  - name: FrazilTableIncomplete gives a table the time to heal
    interval: 1m
    input_series:
      - {series: 'frazil_incomplete{table="bad"}', values: 1x30}
      - {series: 'frazil_incomplete{table="healed"}', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: FrazilTableIncomplete, eval_time: 10m, exp_alerts: []}
      - alertname: FrazilTableIncomplete
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, table: bad}
            exp_annotations: {summary: "Table bad may lack rows, or hold deleted ones."}
  - name: FrazilUnavailableValues fires for an hour after a rise, and not when a table moves
    interval: 1m
    input_series:
      - {series: 'frazil_unavailable_values{table="good"}', values: 0x200}
      - {series: 'frazil_unavailable_values{table="rising"}', values: 0x90 2x110}
      - {series: 'frazil_unavailable_values{table="moved", instance="a"}', values: 3x95 stale}
      - {series: 'frazil_unavailable_values{table="moved", instance="b"}', values: _x96 3x105}
    alert_rule_test:
      - alertname: FrazilUnavailableValues
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, table: moved, instance: a}
            exp_annotations: {summary: "Table moved has nulls in place of values that its source left out."}
      - {alertname: FrazilUnavailableValues, eval_time: 80m, exp_alerts: []}
      - alertname: FrazilUnavailableValues
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning, table: rising}
            exp_annotations: {summary: "Table rising has nulls in place of values that its source left out."}
      - {alertname: FrazilUnavailableValues, eval_time: 170m, exp_alerts: []}
  - name: FrazilRejects fires for new rejects only
    interval: 1m
    input_series:
      - {series: 'frazil_rejects{table="bad"}', values: 0x10 4x40}
      - {series: 'frazil_rejects{table="old"}', values: 9x50}
      - {series: 'frazil_rejects{table="retried"}', values: 9x10 0x40}
    alert_rule_test:
      - alertname: FrazilRejects
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, table: bad}
            exp_annotations: {summary: "Records of bad cannot be decoded: see rejected.bad."}
      - {alertname: FrazilRejects, eval_time: 40m, exp_alerts: []}
  - name: FrazilDamage fires only for the table that has the mark
    interval: 1m
    input_series:
      - {series: 'frazil_damaged_chunks{table="bad"}', values: 1x90}
      - {series: 'frazil_damaged_chunks{table="good"}', values: 0x90}
    alert_rule_test:
      - alertname: FrazilDamage
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, table: bad}
            exp_annotations: {summary: "A file of bad fails its checksum."}
  - name: FrazilEraseOverdue fires only for a table whose mark lasts
    interval: 1m
    input_series:
      - {series: 'frazil_erase_overdue{table="bad"}', values: 1x90}
      - {series: 'frazil_erase_overdue{table="good"}', values: 0x90}
    alert_rule_test:
      - {alertname: FrazilEraseOverdue, eval_time: 10m, exp_alerts: []}
      - alertname: FrazilEraseOverdue
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, table: bad}
            exp_annotations: {summary: "Table bad may hold rows past erase_within."}
  - name: FrazilLakeFailing fires only for a table whose mark lasts
    interval: 1m
    input_series:
      - {series: 'frazil_lake_failing{table="bad"}', values: 1x90}
      - {series: 'frazil_lake_failing{table="good"}', values: 0x90}
    alert_rule_test:
      - {alertname: FrazilLakeFailing, eval_time: 10m, exp_alerts: []}
      - alertname: FrazilLakeFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, table: bad}
            exp_annotations: {summary: "Table bad is not being uploaded to the lake."}
  - name: FrazilLakeAtRisk fires only for the table that has the mark
    interval: 1m
    input_series:
      - {series: 'frazil_lake_at_risk{table="bad"}', values: 1x90}
      - {series: 'frazil_lake_at_risk{table="good"}', values: 0x90}
    alert_rule_test:
      - alertname: FrazilLakeAtRisk
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, table: bad}
            exp_annotations: {summary: "Kafka has dropped, or will soon drop, records of bad that the lake lacks."}
  - name: FrazilReloadFailed fires until the file is mended
    interval: 1m
    input_series:
      - {series: 'frazil_reload_failed{instance="a"}', values: 1x10 0x10}
    alert_rule_test:
      - alertname: FrazilReloadFailed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Gateway a has a bad config file, and would not start again."}
      - {alertname: FrazilReloadFailed, eval_time: 15m, exp_alerts: []}
  - name: FrazilWarnings fires only for a table whose mark lasts
    interval: 1m
    input_series:
      - {series: 'frazil_warnings{table="bad"}', values: 1x90}
      - {series: 'frazil_warnings{table="good"}', values: 0x90}
    alert_rule_test:
      - {alertname: FrazilWarnings, eval_time: 50m, exp_alerts: []}
      - alertname: FrazilWarnings
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: info, table: bad}
            exp_annotations: {summary: "A table has warnings: run frazil status bad."}
