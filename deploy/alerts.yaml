# Prometheus rules, for a job called frazil that scrapes every node. docs/runbook.md says what to do about each.
groups:
  - name: frazil
    rules:
      - alert: FrazilDown
        expr: up{job="frazil"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Gateway {{ $labels.instance }} does not answer."}
      - alert: FrazilTablePaused
        expr: >-
          frazil_fault{cause!~"kafka|registry|lake"} == 1
          unless on (instance, table) frazil_state{state="rebuilding"} == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Table {{ $labels.table }} has stopped ingesting, with the cause {{ $labels.cause }}."}
      - alert: FrazilTableStale
        expr: frazil_stale == 1 unless on (table) frazil_state{state=~"backfilling|rebuilding"} == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Reads of {{ $labels.table }} lack recent records."}
      - alert: FrazilLongRebuild
        expr: frazil_state{state="rebuilding"} == 1
        for: 6h
        labels: {severity: warning}
        annotations: {summary: "Table {{ $labels.table }} is still rebuilding, and its reads lack recent records."}
      - alert: FrazilTableIncomplete
        expr: frazil_incomplete == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Table {{ $labels.table }} may lack rows, or hold deleted ones."}
      # The count never falls by itself, so this fires for an hour after it rises, or is first seen above 0.
      - alert: FrazilUnavailableValues
        expr: >-
          frazil_unavailable_values > 0
          unless on (table) frazil_unavailable_values
            <= on (table) group_left max by (table) (max_over_time(frazil_unavailable_values[1h] offset 1h))
        labels: {severity: warning}
        annotations: {summary: "Table {{ $labels.table }} has nulls in place of values that its source left out."}
      - alert: FrazilRejects
        expr: delta(frazil_rejects[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Records of {{ $labels.table }} cannot be decoded: see rejected.{{ $labels.table }}."}
      - alert: FrazilDamage
        expr: frazil_damaged_chunks > 0
        labels: {severity: critical}
        annotations: {summary: "A file of {{ $labels.table }} fails its checksum."}
      - alert: FrazilEraseOverdue
        expr: frazil_erase_overdue == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Table {{ $labels.table }} may hold rows past erase_within."}
      - alert: FrazilLakeFailing
        expr: frazil_lake_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Table {{ $labels.table }} is not being uploaded to the lake."}
      - alert: FrazilLakeAtRisk
        expr: frazil_lake_at_risk == 1
        labels: {severity: critical}
        annotations: {summary: "Kafka has dropped, or will soon drop, records of {{ $labels.table }} that the lake lacks."}
      - alert: FrazilReloadFailed
        expr: frazil_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Gateway {{ $labels.instance }} has a bad config file, and would not start again."}
      - alert: FrazilWarnings
        expr: frazil_warnings > 0
        for: 1h
        labels: {severity: info}
        annotations: {summary: "A table has warnings: run frazil status {{ $labels.table }}."}
