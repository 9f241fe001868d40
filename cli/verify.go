package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [TARGET]",
		Short: "Prove algorithms right, or show a counterexample",
		Long: `Prove that an algorithm gives the right result, for all data and in every
interleaving. Bare, or with a collective alone, it takes every algorithm.

Given one -n and a count, it checks exactly that call. Otherwise it sweeps what
the flags leave open: team sizes (1 to 16, and random ones to 128), roots,
counts, parameters, active sets, placements and in place.`,
		Example: `  collsim verify
  collsim verify allreduce ring -n 1:64
  collsim verify allreduce ompi_ring -n 4 --count 4 --require rank-order
  collsim verify allreduce broken_remainder     # collsim list --gallery has more
  collsim verify my_ring.star -n 1:64          # collsim new writes one
  collsim verify my_schedule.json`,
	}
	v := verifier{selection: a.newSelection(cmd, 1)}
	require := cmd.Flags().StringSlice("require", nil, "treat these `KINDS` of warning as faults: rank-order, identical, int32, and for files\nmessage-order, link-slots, input-reused, loader-limit")
	completeWith(cmd, "require", []string{string(verify.RankOrder), string(verify.Identical), string(verify.Int32)}, 0)
	repeat := cmd.Flags().Bool("repeat", false, fmt.Sprintf("check two calls in a row above %d ranks too; --repeat=false never does", verify.RepeatRanks))
	cmd.Flags().IntVar(&v.random, "random", 24, "draw `N` random cases for each algorithm in a sweep")
	v.options.Timeout = 5 * time.Second
	cmd.Flags().Func("timeout", fmt.Sprintf("report an endless loop after this `TIME` without an operation (default %v)", v.options.Timeout), positiveTime(&v.options.Timeout))
	cmd.Flags().BoolVar(&v.options.NoDeviceCopies, "no-device-copies", false, "copies of device memory cannot make progress, as under an NCCL plugin; implies --mem cuda")
	plot := cmd.Flags().String("plot", "", "draw the first counterexample into a .png, .svg or .pdf `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkPlot(*plot, ""); err != nil {
			return err
		}
		if v.options.NoDeviceCopies {
			v.memory = cmp.Or(v.memory, new(coll.CUDA))
		}
		for _, name := range *require {
			kind, err := verify.ParseWarning(name)
			if v.options.Require = append(v.options.Require, kind); err != nil {
				return err
			}
		}
		if cmd.Flags().Changed("repeat") {
			v.options.Repeat = map[bool]verify.Repeat{true: verify.RepeatAlways, false: verify.RepeatNever}[*repeat]
		}
		if v.random < 0 || v.random > 1e6 {
			return fmt.Errorf("--random is %d: give 0 to 1000000", v.random)
		}
		if len(args) > 2 {
			return errors.New("verify takes one TARGET: give one algorithm, or the collective alone for all of its algorithms")
		}
		err := a.withProgress("verifying", func(progress func(float64)) error {
			v.options.Progress = progress
			return v.run(cmd.Context(), args)
		})
		if err == nil && sweep.From(cmd.Context()).ForMerge() {
			return sweep.ErrShardSaved
		}
		if err == nil {
			err = v.checkCovered()
		}
		if err == nil {
			err = a.print(cmd.Context(), &v.verdict)
			a.drawFinding(*plot, v.total().Report)
		}
		if err == nil && !v.ok() {
			return errFaults
		}
		return err
	}
	return v.asSweep(cmd)
}

type verifier struct {
	*selection
	verdict
	options verify.Options
	random  int
}

func (v *verifier) run(ctx context.Context, args []string) error {
	if len(args) == 1 && isFile(args[0]) || v.used() {
		return v.checkProgram(ctx, args)
	}
	variants, err := v.variants(args)
	if err != nil {
		return err
	}
	if len(args) < 2 && v.vcounts != nil {
		variants = slices.DeleteFunc(variants, func(v variant) bool { return !v.Collective.HasCounts() })
	}
	if len(variants) == 0 {
		return errors.New("no algorithm fits these arguments: give a file alone, and --counts only to a v-collective")
	}
	counts, err := v.counts()
	if err != nil {
		return err
	}
	if teams := v.teams(variants[0].Collective); len(teams) == 1 && (len(counts) == 1 || v.vcounts != nil) {
		return v.checkCall(ctx, variants, teams[0], append(counts, 0)[0])
	}
	return v.sweep(ctx, variants, counts)
}

// checkProgram checks a file, or calls that run at once.
func (v *verifier) checkProgram(ctx context.Context, args []string) error {
	if err := wholeOnly(ctx); err != nil {
		return err
	}
	v.verifies = true
	p, err := v.program(args, 16, func(kind coll.Collective, members int) int {
		if isMSCCL(args[0]) {
			return 0 // one element in each chunk, so that offsets read as in the file
		}
		return smallCount(kind, members) + 1
	})
	if flaw, ok := errors.AsType[*coll.Flaw](err); ok {
		fault := verify.Finding{Kind: verify.Kind(flaw.Kind), Message: flaw.Message, Reproduce: "collsim verify " + v.fileArguments(args[0], nil)}
		v.add(args[0], verify.Coverage{Report: verify.Report{Faults: []verify.Finding{fault}}, Cases: 1, Failed: 1})
		v.scope = []string{"the file cannot run to its end, so nothing more was checked"}
		return nil
	} else if err != nil {
		return err
	}
	if p.Stored() != nil {
		v.options.Target = v.fileArguments(args[0], p)
	}
	report, err := verify.Check(ctx, p, v.options)
	v.add(args[0], verify.Coverage{Report: report, Cases: 1, Failed: min(1, len(report.Faults))})
	if p.Stored() == nil {
		v.entries[0].name = strings.Join(args, " ")
	}
	v.scope = []string{title(p, args), v.repeats(p.Ranks(), p.Ranks())}
	if len(p.Parts()) == 0 {
		v.scope[1] = "it names no collective and carries no data, so only matching and deadlock are checked"
	}
	return err
}

func shellWord(s string) string { return shell.Word(s) }

// checkCall checks each algorithm on exactly one call.
func (v *verifier) checkCall(ctx context.Context, variants []variant, ranks, count int) error {
	if err := wholeOnly(ctx); err != nil {
		return err
	}
	for _, alg := range variants {
		call, err := v.call(alg.Collective, ranks, count)
		if err != nil {
			return err
		}
		coverage := verify.Coverage{Algorithm: alg.Algorithm}
		p, err := v.bind(alg, call)
		if refusal, ok := errors.AsType[*coll.UnsupportedError](err); ok {
			coverage.Unsupported, coverage.Refusal, err = 1, refusal.Reason.Error(), nil
		} else if crash, ok := errors.AsType[*coll.PanicError](err); ok { // in Supports
			part := coll.Part{Algorithm: alg.Algorithm, Call: call, Settings: alg.settings}
			coverage.Faults = []verify.Finding{{Kind: verify.Panic, Message: crash.Error(), Reproduce: "collsim verify " + part.String()}}
			coverage.Cases, coverage.Failed, err = 1, 1, nil
		} else if err == nil {
			coverage.Report, err = verify.Check(ctx, p, v.options)
			coverage.Cases, coverage.Failed = 1, min(1, len(coverage.Faults))
		}
		if err != nil {
			return err
		}
		v.add(alg.String(), coverage)
		v.scope = []string{"exactly the call " + call.Flags(), v.repeats(ranks, ranks)}
	}
	return nil
}

func (v *verifier) sweep(ctx context.Context, variants []variant, counts []int) error {
	space := verify.Space{
		Counts: counts, VCounts: v.vcounts, Root: v.root, InPlace: v.inPlace, Op: v.op, Set: v.set, DType: v.dtype,
		Memory: v.memory, MemoryRanks: v.memoryRanks, Vector: valueOr(v.vector, coll.Vector{}),
		Random: cmp.Or(v.random, -1), Seed: v.seed, Ranks: v.teams(variants[0].Collective),
	}
	if v.ppn != nil || v.nodes != nil || v.machine != nil {
		space.Nodes = func(ranks int) []int {
			nodes, err := v.placement(ranks)
			if err != nil {
				return []int{} // too few for any team: the case is left out
			}
			return nodes
		}
	}
	// A name can mean different values in two algorithms, so those with -p go one by one.
	for rest := variants; len(rest) > 0; {
		algorithms := []*coll.Algorithm{rest[0].Algorithm}
		for len(algorithms) < len(rest) && maps.Equal(rest[len(algorithms)].settings, rest[0].settings) {
			algorithms = append(algorithms, rest[len(algorithms)].Algorithm)
		}
		options, before := v.options, len(variants)-len(rest)
		options.Progress = func(done float64) {
			v.options.Progress((float64(before) + done*float64(len(algorithms))) / float64(len(variants)))
		}
		space.Settings, rest = rest[0].settings, rest[len(algorithms):]
		coverages, err := verify.Sweep(ctx, algorithms, space, options)
		if err != nil {
			return err
		}
		for _, c := range coverages {
			v.add(c.Algorithm.String(), c)
		}
	}
	v.scope = v.sweepScope(&space)
	if job := sweep.From(ctx); job.Sharded() && !job.ForMerge() {
		v.scope = append(v.scope, "of all that, only the share of shard "+job.Shard.String())
		if all := v.total(); all.Cases+all.Unsupported+all.Skipped == 0 {
			return fmt.Errorf("shard %v has no case to check: use fewer shards, or add --results and merge them", job.Shard)
		}
	}
	return nil
}

// checkCovered refuses to call it a pass when nothing was checked.
func (v *verifier) checkCovered() error {
	if v.total().Cases > 0 {
		return nil
	}
	for _, e := range v.entries {
		if e.Refusal != "" {
			return fmt.Errorf("%s does not support this call: %s", e.name, e.Refusal)
		}
	}
	if v.total().Skipped > 0 {
		return errors.New("every case is too large to verify: give fewer ranks or fragments")
	}
	last := v.entries[0].Algorithm.Collective
	if _, err := v.call(last, slices.Max(v.teams(last, verify.DefaultRanks)), 0); err != nil {
		return err
	}
	return errors.New("no call fits these flags: check the counts, the root and the active set against the team sizes")
}
