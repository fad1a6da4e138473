version: "2"

run:
  relative-path-mode: cfg
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    errcheck:
      exclude-functions: # the error of a write to a terminal has nowhere to go
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*database/sql.Rows).Close # Rows.Err reports it
    misspell:
      ignore-rules: [cancelled, cancelling, marshalled]
    nolintlint:
      require-explanation: true
      require-specific: true

    # Who may import what. scripts/lint also follows the imports of imports.
    depguard:
      rules:
        root:
          list-mode: strict
          files: ["${config-path}/*.go", "!$test"]
          allow: [$gostd, github.com/onceward/onceward/internal/]
        root-tests:
          list-mode: strict
          files: ["${config-path}/*_test.go"]
          allow: [$gostd, github.com/onceward/onceward]
        standard-library-only:
          list-mode: strict
          files:
            - ${config-path}/console/**
            - ${config-path}/consumer/**
            - ${config-path}/oncetest/**
            - ${config-path}/outbox/**
            - ${config-path}/store/internal/**
            - ${config-path}/store/memstore/**
            - ${config-path}/store/sqlstore/**
            - ${config-path}/store/storetest/**
            - "!$test"
          allow: [$gostd, github.com/onceward/onceward]
        sqlitestore:
          list-mode: strict
          files: ["${config-path}/store/sqlitestore/**", "!$test"]
          allow: [$gostd, github.com/onceward/onceward, modernc.org/sqlite, golang.org/x/sys/unix]
        pgxstore:
          list-mode: strict
          files: ["${config-path}/store/pgxstore/**", "!$test"]
          allow: [$gostd, github.com/onceward/onceward, github.com/jackc/pgx/v5]
        redisstore:
          list-mode: strict
          files: ["${config-path}/store/redisstore/**", "!$test"]
          allow: [$gostd, github.com/onceward/onceward, github.com/redis/go-redis/v9]
        config:
          list-mode: strict
          files: ["${config-path}/config/**", "!$test"]
          allow: [$gostd, github.com/onceward/onceward, github.com/magiconair/properties]
        adapters:
          list-mode: lax
          files:
            - ${config-path}/console/**
            - ${config-path}/consumer/**
            - ${config-path}/contrib/**
            - ${config-path}/journal/**
            - ${config-path}/oncehttp/**
            - ${config-path}/outbox/**
            - "!${config-path}/contrib/*/example/**"
            - "!${config-path}/contrib/internal/adaptertest/**"
            - "!$test"
          deny:
            - { pkg: github.com/onceward/onceward/store/, desc: the user chooses the store }
        internal:
          list-mode: lax
          files: ["${config-path}/internal/**", "!${config-path}/internal/operator/keys/**", "!${config-path}/internal/rpc/**", "!${config-path}/internal/spans/**", "!$test"]
          allow: [github.com/onceward/onceward/internal/]
          deny:
            - { pkg: github.com/onceward/onceward, desc: shared helpers lie below the product's packages }
        operator: # keys lies above the Guard and the middleware, and below the console and the program
          list-mode: strict
          files: ["${config-path}/internal/operator/keys/**", "!$test"]
          allow:
            - $gostd
            - github.com/onceward/onceward$
            - github.com/onceward/onceward/internal/
            - github.com/onceward/onceward/oncehttp$
        rpc: # rpc lies above the Guard, and below the gRPC and Connect interceptors
          list-mode: strict
          files: ["${config-path}/internal/rpc/**", "!$test"]
          allow:
            - $gostd
            - github.com/onceward/onceward$
            - github.com/onceward/onceward/internal/
            - golang.org/x/sync/semaphore
            - google.golang.org/protobuf/
        spans: # spans lies above the Guard, and below contrib/onceotel and the program
          list-mode: strict
          files: ["${config-path}/internal/spans/**", "!$test"]
          allow:
            - $gostd
            - github.com/onceward/onceward$
            - github.com/onceward/onceward/internal/
            - go.opentelemetry.io/otel
        opentelemetry:
          list-mode: lax
          files:
            - $all
            - "!${config-path}/internal/spans/**"
            - "!${config-path}/cmd/onceward/**"
            - "!${config-path}/contrib/**"
            - "!${config-path}/test/**"
            - "!${config-path}/bench/**"
          deny:
            - { pkg: go.opentelemetry.io/, desc: the library traces through internal/tracing }
        hdfs:
          list-mode: lax
          files:
            - $all
            - "!${config-path}/journal/hdfsfs/**"
            - "!${config-path}/cmd/**"
            - "!${config-path}/test/**"
            - "!${config-path}/bench/**"
          deny:
            - { pkg: github.com/colinmarc/hdfs, desc: only journal/hdfsfs uses the HDFS client }
        frameworks:
          list-mode: lax
          files: [$all, "!${config-path}/contrib/**", "!${config-path}/test/**", "!${config-path}/bench/**"]
          deny:
            - { pkg: connectrpc.com/, desc: it belongs in a contrib module }
            - { pkg: google.golang.org/grpc, desc: it belongs in a contrib module }
            - { pkg: github.com/gin-gonic/, desc: it belongs in a contrib module }
            - { pkg: github.com/labstack/, desc: it belongs in a contrib module }
            - { pkg: github.com/nats-io/, desc: it belongs in a contrib module }
            - { pkg: github.com/rabbitmq/, desc: it belongs in a contrib module }
            - { pkg: github.com/twmb/franz-go, desc: it belongs in a contrib module }

  exclusions:
    rules:
      - path: _test\.go$
        linters: [bodyclose]
      - path: _test\.go$
        linters: [errcheck]
        text: \.(Close|Shutdown|RemoveAll|Complete)` is not checked
      - linters: [revive]
        text: ^unused-parameter # a name documents a parameter that an interface imposes
      - path: _test\.go$
        linters: [gocritic]
        text: ^exitAfterDefer # examples end with log.Fatal, as programs do

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/onceward/onceward]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
