version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forcetypeassert
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - wastedassign
  settings:
    depguard:
      rules:
        inventory:
          list-mode: lax
          files: ["${base-path}/inventory/**"]
          allow:
            - github.com/tessel-scheduler/tessel/inventory
          deny: &project
            - pkg: github.com/tessel-scheduler/tessel
              desc: imports follow the arrows in docs/architecture.md
        scheduler:
          list-mode: lax
          files: ["${base-path}/scheduler/**"]
          allow:
            - github.com/tessel-scheduler/tessel/inventory
            - github.com/tessel-scheduler/tessel/scheduler
          deny: *project
        accounting:
          list-mode: lax
          files: ["${base-path}/accounting/**"]
          allow:
            - github.com/tessel-scheduler/tessel/inventory
            - github.com/tessel-scheduler/tessel/scheduler
            - github.com/tessel-scheduler/tessel/accounting
            - github.com/tessel-scheduler/tessel/testsuite/postgres
          deny: *project
        test-server-is-for-tests:
          list-mode: lax
          files: ["${base-path}/accounting/**", "!$test"]
          deny:
            - {pkg: github.com/tessel-scheduler/tessel/testsuite, desc: only tests start a server}
        enforce:
          list-mode: lax
          files: ["${base-path}/enforce/**"]
          allow:
            - github.com/tessel-scheduler/tessel/inventory
            - github.com/tessel-scheduler/tessel/scheduler
            - github.com/tessel-scheduler/tessel/accounting
            - github.com/tessel-scheduler/tessel/enforce
          deny: *project
        tui:
          list-mode: lax
          files: ["${base-path}/tui/**"]
          allow:
            - github.com/tessel-scheduler/tessel/inventory$
            - github.com/tessel-scheduler/tessel/scheduler/api
            - github.com/tessel-scheduler/tessel/scheduler/budget
            - github.com/tessel-scheduler/tessel/scheduler/job
            - github.com/tessel-scheduler/tessel/scheduler/link
            - github.com/tessel-scheduler/tessel/scheduler/policy
            - github.com/tessel-scheduler/tessel/scheduler/rank
            - github.com/tessel-scheduler/tessel/scheduler/shell
            - github.com/tessel-scheduler/tessel/scheduler/usage
            - github.com/tessel-scheduler/tessel/tui
          deny: *project
        configs:
          list-mode: lax
          files: ["${base-path}/configs/**"]
          allow:
            - github.com/tessel-scheduler/tessel/inventory$
            - github.com/tessel-scheduler/tessel/scheduler/policy
            - github.com/tessel-scheduler/tessel/scheduler/alert
            - github.com/tessel-scheduler/tessel/scheduler/hook
            - github.com/tessel-scheduler/tessel/scheduler/job
            - github.com/tessel-scheduler/tessel/configs
          deny: *project
        submission-is-pure:
          list-mode: lax
          files: ["${base-path}/scheduler/submit/**", "${base-path}/scheduler/script/**", "${base-path}/scheduler/dialect/**", "!$test"]
          deny:
            - {pkg: os, desc: what comes from the process is passed in as a submit.Caller}
        planner-is-pure:
          list-mode: lax
          files: ["${base-path}/scheduler/plan/**", "${base-path}/scheduler/rank/**", "${base-path}/scheduler/forecast/**", "!$test"]
          deny:
            - {pkg: os, desc: planning is a pure function}
            - {pkg: net, desc: planning is a pure function}
            - {pkg: math/rand, desc: planning is a pure function}
    gocritic:
      # Extending a clipped or spent slice under a new name is meant.
      disabled-checks: [appendAssign]
    misspell:
      ignore-rules: [exportfs]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    # Closing what was only read, and printing, have no failure worth handling.
    presets: [std-error-handling]
    rules:
      # It finds this in the pointer checks that cgo generates.
      - {path: inventory/cuda/library.go, linters: [gocritic], text: dupSubExpr}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
