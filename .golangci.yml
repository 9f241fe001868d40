version: "2"

run:
  relative-path-mode: cfg

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  exclusions:
    rules:
      # A test may hold a file's text as it stands.
      - { linters: [lll], path: _test\.go, source: "`" }
  settings:
    errcheck:
      # Files that are written go through textfile, which checks them.
      exclude-functions: ["(*os.File).Close", fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocritic:
      enabled-checks: [ruleguard]
      settings:
        ruleguard: { rules: "${base-path}/internal/lintrules/rules.go", failOn: all }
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
    # What each package may import of the project; docs/architecture.md has the reasons. Tests may import anything.
    depguard:
      rules:
        # A package that has no rule of its own may import only the plumbing.
        others: &rule
          list-mode: lax
          allow: [&base github.com/collsim/collsim/internal/base/]
          deny: [{ pkg: github.com/collsim/collsim, desc: "decide whether it belongs, and add it in .golangci.yml" }]
          files:
            - $all
            - "!$test"
            - "!${base-path}/examples/**"
            - "!${base-path}/algos/*.go"
            - "!${base-path}/algos/internal/nccl/*.go"
            - "!${base-path}/algos/internal/ompi/*.go"
            - "!${base-path}/algos/internal/papers/*.go"
            - "!${base-path}/algos/internal/pattern/*.go"
            - "!${base-path}/algos/internal/ucc/*.go"
            - "!${base-path}/cli/*.go"
            - "!${base-path}/cli/internal/present/figures/*.go"
            - "!${base-path}/cli/internal/present/report/*.go"
            - "!${base-path}/cli/internal/source/benchlog/*.go"
            - "!${base-path}/cli/internal/source/capture/*.go"
            - "!${base-path}/cli/internal/source/script/*.go"
            - "!${base-path}/cli/internal/source/script/frugal/*.go"
            - "!${base-path}/cli/internal/source/target/*.go"
            - "!${base-path}/cli/internal/source/workload/*.go"
            - "!${base-path}/cli/internal/study/calib/*.go"
            - "!${base-path}/cli/internal/study/compare/*.go"
            - "!${base-path}/cli/internal/study/diff/*.go"
            - "!${base-path}/cli/internal/study/emit/*.go"
            - "!${base-path}/cli/internal/study/explain/*.go"
            - "!${base-path}/cli/internal/study/exposure/*.go"
            - "!${base-path}/cli/internal/study/measure/*.go"
            - "!${base-path}/cli/internal/study/probe/*.go"
            - "!${base-path}/cli/internal/study/proof/*.go"
            - "!${base-path}/cli/internal/study/tune/*.go"
            - "!${base-path}/cmd/collsim/*.go"
            - "!${base-path}/coll/*.go"
            - "!${base-path}/internal/estimate/*.go"
            - "!${base-path}/internal/fabric/*.go"
            - "!${base-path}/internal/format/goal/*.go"
            - "!${base-path}/internal/format/mpi/*.go"
            - "!${base-path}/internal/format/msccl/*.go"
            - "!${base-path}/internal/format/schedule/*.go"
            - "!${base-path}/internal/gallery/*.go"
            - "!${base-path}/internal/lockstep/*.go"
            - "!${base-path}/internal/spans/*.go"
            - "!${base-path}/internal/stream/coro/*.go"
            - "!${base-path}/internal/stream/order/*.go"
            - "!${base-path}/internal/stream/packed/*.go"
            - "!${base-path}/internal/stream/probe/*.go"
            - "!${base-path}/internal/stream/site/*.go"
            - "!${base-path}/internal/sweep/*.go"
            - "!${base-path}/internal/testkit/*.go"
            - "!${base-path}/model/*.go"
            - "!${base-path}/plots/*.go"
            - "!${base-path}/real/*.go"
            - "!${base-path}/real/internal/cuda/*.go"
            - "!${base-path}/real/internal/dl/*.go"
            - "!${base-path}/real/internal/host/*.go"
            - "!${base-path}/real/internal/inproc/*.go"
            - "!${base-path}/real/internal/job/*.go"
            - "!${base-path}/real/internal/kernel/*.go"
            - "!${base-path}/real/internal/pattern/*.go"
            - "!${base-path}/real/internal/plan/*.go"
            - "!${base-path}/real/internal/rig/*.go"
            - "!${base-path}/real/internal/transport/*.go"
            - "!${base-path}/real/internal/ucx/*.go"
            - "!${base-path}/sim/*.go"
            - "!${base-path}/sim/internal/crew/*.go"
            - "!${base-path}/sim/internal/flow/*.go"
            - "!${base-path}/sim/internal/loggopsim/*.go"
            - "!${base-path}/sim/internal/stuck/*.go"
            - "!${base-path}/traces/*.go"
            - "!${base-path}/verify/*.go"
            - "!${base-path}/verify/verifytest/*.go"
        algos:
          <<: *rule
          files: ["${base-path}/algos/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/algos/internal/nccl$
            - github.com/collsim/collsim/algos/internal/ompi$
            - github.com/collsim/collsim/algos/internal/papers$
            - github.com/collsim/collsim/algos/internal/pattern$
            - github.com/collsim/collsim/algos/internal/ucc$
            - github.com/collsim/collsim/coll$
        algos-internal-nccl:
          <<: *rule
          files: ["${base-path}/algos/internal/nccl/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/algos/internal/pattern$
            - github.com/collsim/collsim/coll$
        algos-internal-ompi:
          <<: *rule
          files: ["${base-path}/algos/internal/ompi/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/algos/internal/pattern$
            - github.com/collsim/collsim/coll$
        algos-internal-papers:
          <<: *rule
          files: ["${base-path}/algos/internal/papers/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/algos/internal/pattern$
            - github.com/collsim/collsim/coll$
        algos-internal-pattern:
          <<: *rule
          files: ["${base-path}/algos/internal/pattern/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
        algos-internal-ucc:
          <<: *rule
          files: ["${base-path}/algos/internal/ucc/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/algos/internal/pattern$
            - github.com/collsim/collsim/coll$
        cli:
          <<: *rule
          files: ["${base-path}/cli/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/algos$
            - github.com/collsim/collsim/cli/internal/present/figures$
            - github.com/collsim/collsim/cli/internal/present/report$
            - github.com/collsim/collsim/cli/internal/source/benchlog$
            - github.com/collsim/collsim/cli/internal/source/capture$
            - github.com/collsim/collsim/cli/internal/source/script$
            - github.com/collsim/collsim/cli/internal/source/target$
            - github.com/collsim/collsim/cli/internal/source/workload$
            - github.com/collsim/collsim/cli/internal/study/calib$
            - github.com/collsim/collsim/cli/internal/study/compare$
            - github.com/collsim/collsim/cli/internal/study/diff$
            - github.com/collsim/collsim/cli/internal/study/emit$
            - github.com/collsim/collsim/cli/internal/study/explain$
            - github.com/collsim/collsim/cli/internal/study/exposure$
            - github.com/collsim/collsim/cli/internal/study/measure$
            - github.com/collsim/collsim/cli/internal/study/probe$
            - github.com/collsim/collsim/cli/internal/study/proof$
            - github.com/collsim/collsim/cli/internal/study/tune$
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/internal/format/mpi$
            - github.com/collsim/collsim/internal/format/schedule$
            - github.com/collsim/collsim/internal/gallery$
            - github.com/collsim/collsim/internal/spans$
            - github.com/collsim/collsim/internal/stream/order$
            - github.com/collsim/collsim/internal/stream/site$
            - github.com/collsim/collsim/internal/sweep$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/plots$
            - github.com/collsim/collsim/real$
            - github.com/collsim/collsim/sim$
            - github.com/collsim/collsim/traces$
            - github.com/collsim/collsim/verify$
        cli-internal-present-figures:
          <<: *rule
          files: ["${base-path}/cli/internal/present/figures/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/cli/internal/study/calib$
            - github.com/collsim/collsim/cli/internal/study/compare$
            - github.com/collsim/collsim/cli/internal/study/explain$
            - github.com/collsim/collsim/cli/internal/study/measure$
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/plots$
            - github.com/collsim/collsim/sim$
            - github.com/collsim/collsim/verify$
        cli-internal-present-report:
          <<: *rule
          files: ["${base-path}/cli/internal/present/report/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/cli/internal/present/figures$
            - github.com/collsim/collsim/cli/internal/study/compare$
            - github.com/collsim/collsim/cli/internal/study/tune$
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/plots$
            - github.com/collsim/collsim/verify$
        cli-internal-source-benchlog:
          <<: *rule
          files: ["${base-path}/cli/internal/source/benchlog/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
        cli-internal-source-capture:
          <<: *rule
          files: ["${base-path}/cli/internal/source/capture/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/internal/stream/probe$
            - github.com/collsim/collsim/internal/stream/site$
        cli-internal-source-script:
          <<: *rule
          files: ["${base-path}/cli/internal/source/script/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/cli/internal/source/script/frugal$
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/internal/stream/coro$
            - github.com/collsim/collsim/internal/stream/probe$
            - github.com/collsim/collsim/internal/stream/site$
        cli-internal-source-script-frugal:
          <<: *rule
          files: ["${base-path}/cli/internal/source/script/frugal/*.go", "!$test"]
        cli-internal-source-target:
          <<: *rule
          files: ["${base-path}/cli/internal/source/target/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/algos$
            - github.com/collsim/collsim/cli/internal/source/capture$
            - github.com/collsim/collsim/cli/internal/source/script$
            - github.com/collsim/collsim/cli/internal/source/workload$
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/format/msccl$
            - github.com/collsim/collsim/traces$
        cli-internal-source-workload:
          <<: *rule
          files: ["${base-path}/cli/internal/source/workload/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/stream/order$
        cli-internal-study-calib:
          <<: *rule
          files: ["${base-path}/cli/internal/study/calib/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/cli/internal/source/benchlog$
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/internal/fabric$
            - github.com/collsim/collsim/internal/stream/order$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/sim$
        cli-internal-study-compare:
          <<: *rule
          files: ["${base-path}/cli/internal/study/compare/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/internal/sweep$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/sim$
            - github.com/collsim/collsim/verify$
        cli-internal-study-diff:
          <<: *rule
          files: ["${base-path}/cli/internal/study/diff/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
        cli-internal-study-emit:
          <<: *rule
          files: ["${base-path}/cli/internal/study/emit/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/cli/internal/study/diff$
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/internal/format/mpi$
            - github.com/collsim/collsim/internal/format/msccl$
            - github.com/collsim/collsim/verify$
        cli-internal-study-explain:
          <<: *rule
          files: ["${base-path}/cli/internal/study/explain/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/fabric$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/sim$
        cli-internal-study-exposure:
          <<: *rule
          files: ["${base-path}/cli/internal/study/exposure/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/cli/internal/source/workload$
            - github.com/collsim/collsim/internal/stream/order$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/sim$
        cli-internal-study-measure:
          <<: *rule
          files: ["${base-path}/cli/internal/study/measure/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/cli/internal/study/calib$
            - github.com/collsim/collsim/cli/internal/study/compare$
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/real$
            - github.com/collsim/collsim/sim$
        cli-internal-study-probe:
          <<: *rule
          files: ["${base-path}/cli/internal/study/probe/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/cli/internal/study/tune$
        cli-internal-study-proof:
          <<: *rule
          files: ["${base-path}/cli/internal/study/proof/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/internal/sweep$
            - github.com/collsim/collsim/verify$
        cli-internal-study-tune:
          <<: *rule
          files: ["${base-path}/cli/internal/study/tune/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/cli/internal/study/compare$
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/internal/fabric$
            - github.com/collsim/collsim/internal/sweep$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/sim$
        cmd-collsim:
          <<: *rule
          files: ["${base-path}/cmd/collsim/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/algos$
            - github.com/collsim/collsim/cli$
        coll:
          <<: *rule
          files: ["${base-path}/coll/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/internal/stream/coro$
            - github.com/collsim/collsim/internal/stream/order$
            - github.com/collsim/collsim/internal/stream/packed$
            - github.com/collsim/collsim/internal/stream/probe$
            - github.com/collsim/collsim/internal/stream/site$
        internal-estimate:
          <<: *rule
          files: ["${base-path}/internal/estimate/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
        internal-fabric:
          <<: *rule
          files: ["${base-path}/internal/fabric/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/model$
        internal-format-goal:
          <<: *rule
          files: ["${base-path}/internal/format/goal/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
        internal-format-mpi:
          <<: *rule
          files: ["${base-path}/internal/format/mpi/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/lockstep$
        internal-format-msccl:
          <<: *rule
          files: ["${base-path}/internal/format/msccl/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/lockstep$
            - github.com/collsim/collsim/internal/spans$
        internal-format-schedule:
          <<: *rule
          files: ["${base-path}/internal/format/schedule/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/spans$
        internal-gallery:
          <<: *rule
          files: ["${base-path}/internal/gallery/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/algos$
            - github.com/collsim/collsim/coll$
        internal-lockstep:
          <<: *rule
          files: ["${base-path}/internal/lockstep/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
        internal-spans:
          <<: *rule
          files: ["${base-path}/internal/spans/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
        internal-stream-coro:
          <<: *rule
          files: ["${base-path}/internal/stream/coro/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/internal/stream/site$
        internal-stream-order:
          <<: *rule
          files: ["${base-path}/internal/stream/order/*.go", "!$test"]
        internal-stream-packed:
          <<: *rule
          files: ["${base-path}/internal/stream/packed/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/internal/stream/coro$
            - github.com/collsim/collsim/internal/stream/site$
        internal-stream-probe:
          <<: *rule
          files: ["${base-path}/internal/stream/probe/*.go", "!$test"]
        internal-stream-site:
          <<: *rule
          files: ["${base-path}/internal/stream/site/*.go", "!$test"]
        internal-sweep:
          <<: *rule
          files: ["${base-path}/internal/sweep/*.go", "!$test"]
        internal-testkit:
          <<: *rule
          files: ["${base-path}/internal/testkit/*.go", "!$test"]
        model:
          <<: *rule
          files: ["${base-path}/model/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
        plots:
          <<: *rule
          files: ["${base-path}/plots/*.go", "!$test"]
        real:
          <<: *rule
          files: ["${base-path}/real/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/real/internal/cuda$
            - github.com/collsim/collsim/real/internal/dl$
            - github.com/collsim/collsim/real/internal/host$
            - github.com/collsim/collsim/real/internal/inproc$
            - github.com/collsim/collsim/real/internal/job$
            - github.com/collsim/collsim/real/internal/kernel$
            - github.com/collsim/collsim/real/internal/pattern$
            - github.com/collsim/collsim/real/internal/plan$
            - github.com/collsim/collsim/real/internal/transport$
            - github.com/collsim/collsim/real/internal/ucx$
        real-internal-cuda:
          <<: *rule
          files: ["${base-path}/real/internal/cuda/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/real/internal/dl$
            - github.com/collsim/collsim/real/internal/kernel$
            - github.com/collsim/collsim/real/internal/transport$
        real-internal-dl:
          <<: *rule
          files: ["${base-path}/real/internal/dl/*.go", "!$test"]
        real-internal-host:
          <<: *rule
          files: ["${base-path}/real/internal/host/*.go", "!$test"]
        real-internal-inproc:
          <<: *rule
          files: ["${base-path}/real/internal/inproc/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/real/internal/cuda$
            - github.com/collsim/collsim/real/internal/transport$
        real-internal-job:
          <<: *rule
          files: ["${base-path}/real/internal/job/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/real/internal/host$
        real-internal-kernel:
          <<: *rule
          files: ["${base-path}/real/internal/kernel/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
        real-internal-pattern:
          <<: *rule
          files: ["${base-path}/real/internal/pattern/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/real/internal/kernel$
        real-internal-plan:
          <<: *rule
          files: ["${base-path}/real/internal/plan/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/spans$
            - github.com/collsim/collsim/real/internal/cuda$
            - github.com/collsim/collsim/real/internal/host$
            - github.com/collsim/collsim/real/internal/kernel$
            - github.com/collsim/collsim/real/internal/transport$
        real-internal-rig:
          <<: *rule
          files: ["${base-path}/real/internal/rig/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/internal/testkit$
            - github.com/collsim/collsim/real/internal/dl$
        real-internal-transport:
          <<: *rule
          files: ["${base-path}/real/internal/transport/*.go", "!$test"]
        real-internal-ucx:
          <<: *rule
          files: ["${base-path}/real/internal/ucx/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/real/internal/dl$
            - github.com/collsim/collsim/real/internal/host$
            - github.com/collsim/collsim/real/internal/transport$
        sim:
          <<: *rule
          files: ["${base-path}/sim/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/internal/fabric$
            - github.com/collsim/collsim/internal/format/goal$
            - github.com/collsim/collsim/internal/stream/order$
            - github.com/collsim/collsim/internal/stream/packed$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/sim/internal/crew$
            - github.com/collsim/collsim/sim/internal/flow$
            - github.com/collsim/collsim/sim/internal/loggopsim$
            - github.com/collsim/collsim/sim/internal/stuck$
        sim-internal-crew:
          <<: *rule
          files: ["${base-path}/sim/internal/crew/*.go", "!$test"]
        sim-internal-flow:
          <<: *rule
          files: ["${base-path}/sim/internal/flow/*.go", "!$test"]
        sim-internal-loggopsim:
          <<: *rule
          files: ["${base-path}/sim/internal/loggopsim/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/internal/format/goal$
            - github.com/collsim/collsim/model$
            - github.com/collsim/collsim/sim/internal/stuck$
        sim-internal-stuck:
          <<: *rule
          files: ["${base-path}/sim/internal/stuck/*.go", "!$test"]
        traces:
          <<: *rule
          files: ["${base-path}/traces/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/format/goal$
            - github.com/collsim/collsim/internal/format/msccl$
            - github.com/collsim/collsim/internal/format/schedule$
        verify:
          <<: *rule
          files: ["${base-path}/verify/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/internal/estimate$
            - github.com/collsim/collsim/internal/spans$
            - github.com/collsim/collsim/internal/stream/coro$
            - github.com/collsim/collsim/internal/stream/packed$
            - github.com/collsim/collsim/internal/stream/probe$
            - github.com/collsim/collsim/internal/stream/site$
            - github.com/collsim/collsim/internal/sweep$
        verify-verifytest:
          <<: *rule
          files: ["${base-path}/verify/verifytest/*.go", "!$test"]
          allow:
            - *base
            - github.com/collsim/collsim/coll$
            - github.com/collsim/collsim/verify$

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
