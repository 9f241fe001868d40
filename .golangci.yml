version: "2"

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      # Files that are written go through internal/textfile, which checks them.
      exclude-functions: ["(*os.File).Close", fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check]
        - name: package-comments
        - name: context-as-argument
        - name: error-return
        - name: error-strings
        - name: unreachable-code
        - name: var-naming
        - name: redefines-builtin-id
    # The import rules of docs/architecture.md. Each rule refuses all of the
    # project but what it allows; tests may import anything.
    depguard:
      rules:
        plumbing:
          list-mode: lax
          files:
            - "**/internal/{coro,crew,flow,heap,hugepage,launcher,packed,schema,site,stuck,suggest,sweep,table,textfile,units}/*.go"
            - "!$test"
          allow:
            - github.com/collsim/collsim/internal/coro
            - github.com/collsim/collsim/internal/hugepage
            - github.com/collsim/collsim/internal/launcher
            - github.com/collsim/collsim/internal/suggest
            - github.com/collsim/collsim/internal/textfile
            - github.com/collsim/collsim/internal/units
          deny: &project
            - pkg: github.com/collsim/collsim
              desc: see the import rules in docs/architecture.md
        coll:
          list-mode: lax
          files: ["**/coll/*.go", "!$test"]
          allow: [github.com/collsim/collsim/internal/]
          deny: *project
        over-coll:
          list-mode: lax
          files:
            - "**/{algos,model,verify,traces}/*.go"
            - "**/internal/{benchlog,estimate,goal}/*.go"
            - "!$test"
          allow: [github.com/collsim/collsim/coll, github.com/collsim/collsim/internal/]
          deny: *project
        real:
          list-mode: lax
          files: ["**/real/*.go", "**/real/internal/{cuda,dl,host,inproc,job,kernel,pattern,plan,transport,ucx}/*.go", "!$test"]
          allow: [github.com/collsim/collsim/coll, github.com/collsim/collsim/internal/, github.com/collsim/collsim/real/internal/]
          deny: *project
        sim:
          list-mode: lax
          files: ["**/sim/*.go", "**/internal/{loggopsim,network}/*.go", "!$test"]
          allow: [github.com/collsim/collsim/coll, github.com/collsim/collsim/model, github.com/collsim/collsim/internal/]
          deny: *project
        plots:
          list-mode: lax
          files: ["**/plots/*.go", "!$test"]
          allow: [github.com/collsim/collsim/internal/units]
          deny: *project
        gallery:
          list-mode: lax
          files: ["**/internal/gallery/*.go", "!$test"]
          allow: [github.com/collsim/collsim/coll, github.com/collsim/collsim/algos]
          deny: *project
        script:
          list-mode: lax
          files: ["**/internal/script/*.go", "!$test"]
          allow: [github.com/collsim/collsim/coll, github.com/collsim/collsim/internal/]
          deny: *project
        # What is internal must not be a way round the rules above.
        upper-layers:
          files: ["**/{coll,algos,model,sim,verify,traces,real}/*.go", "!$test"]
          deny:
            - { pkg: github.com/collsim/collsim/internal/compare, desc: it is built on the back ends }
            - { pkg: github.com/collsim/collsim/internal/calib, desc: it is built on the back ends }
            - { pkg: github.com/collsim/collsim/internal/explain, desc: it is built on the back ends }
            - { pkg: github.com/collsim/collsim/internal/figures, desc: it is built on the back ends }
            - { pkg: github.com/collsim/collsim/internal/measure, desc: it is built on the back ends }
            - { pkg: github.com/collsim/collsim/internal/tune, desc: it is built on the back ends }
            - { pkg: github.com/collsim/collsim/internal/report, desc: it is built on the back ends }
            - { pkg: github.com/collsim/collsim/internal/gallery, desc: it is built on the algorithms }
            - { pkg: github.com/collsim/collsim/internal/script, desc: it is an algorithm like any other }
            - { pkg: github.com/collsim/collsim/internal/testkit, desc: it is for tests }
        studies:
          files: ["**/internal/{calib,compare,explain,figures,measure,report,tune}/*.go", "!$test"]
          deny:
            - { pkg: github.com/collsim/collsim/algos, desc: the caller passes the registry }

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
