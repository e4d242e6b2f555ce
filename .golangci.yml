version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - unconvert
    - unparam
  settings:
    # Imports point one way: each rule denies a layer those above it. docs/architecture.md lists them.
    depguard:
      rules:
        below-serve:
          list-mode: lax
          files: ["!$test", "**/internal/{schema,column,chunk,keyindex,disk,memory,kafka,auth,status,reader,table,decode,iceberg,lake,lookup,changes,query,inspect,verify,demo,config,ingest}/**"]
          deny:
            - {pkg: github.com/frazil-io/frazil/internal/cluster}
            - {pkg: github.com/frazil-io/frazil/internal/serve}
        below-settings:
          list-mode: lax
          files: ["!$test", "**/internal/{schema,column,chunk,keyindex,disk,memory,kafka,auth,status,reader,table,decode,iceberg,lake,lookup,changes,query,inspect,verify,demo}/**"]
          deny:
            - {pkg: github.com/frazil-io/frazil/internal/config}
            - {pkg: github.com/frazil-io/frazil/internal/ingest}
        core:
          list-mode: lax
          files: ["!$test", "**/internal/{schema,column,chunk,keyindex,disk,memory,kafka,auth,status,reader,table,decode,iceberg}/**"]
          deny:
            - {pkg: github.com/frazil-io/frazil/internal/lake}
            - {pkg: github.com/frazil-io/frazil/internal/lookup}
            - {pkg: github.com/frazil-io/frazil/internal/changes}
            - {pkg: github.com/frazil-io/frazil/internal/query}
            - {pkg: github.com/frazil-io/frazil/internal/inspect}
            - {pkg: github.com/frazil-io/frazil/internal/verify}
            - {pkg: github.com/frazil-io/frazil/internal/demo}
        leaves:
          list-mode: lax
          files: ["!$test", "**/internal/{schema,column,chunk,keyindex,disk,memory,kafka,auth,status,reader}/**"]
          deny:
            - {pkg: github.com/frazil-io/frazil/internal/table}
            - {pkg: github.com/frazil-io/frazil/internal/decode}
            - {pkg: github.com/frazil-io/frazil/internal/iceberg}
        table:
          list-mode: lax
          files: ["!$test", "**/internal/table/**"]
          deny:
            - {pkg: github.com/frazil-io/frazil/internal/kafka}
            - {pkg: github.com/frazil-io/frazil/internal/decode}
            - {pkg: github.com/frazil-io/frazil/internal/iceberg}
        serve:
          list-mode: lax
          files: ["!$test", "**/internal/serve/**"]
          deny:
            - {pkg: github.com/frazil-io/frazil/internal/config}
            - {pkg: github.com/frazil-io/frazil/internal/ingest}
            - {pkg: github.com/frazil-io/frazil/internal/cluster}
            - {pkg: github.com/frazil-io/frazil/internal/kafka}
        duckdb:
          list-mode: lax
          files: ["!**/internal/query/duck/**"]
          deny:
            - {pkg: github.com/duckdb}
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
