package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/stream/site"
	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [TARGET]",
		Short: "Prove algorithms right, or show a counterexample",
		Long: `Prove that an algorithm gives the right result, for all data and in every
interleaving. Bare, or with a collective alone, it takes every algorithm.

Given one -n and a count, it checks exactly that call. Otherwise it sweeps all that
the flags leave open and an algorithm can see: team sizes, roots, counts, parameters,
operators, datatypes, memory, placements, active sets, in place and the number of the
call. It also searches for the algorithm's own thresholds and limits.`,
		Example: `  collsim verify
  collsim verify allreduce ring -n 1:64
  collsim verify allreduce ompi_ring -n 4 --count 4 --require rank-order
  collsim verify allreduce broken_remainder     # collsim list --gallery has more
  collsim verify my_ring.star -n 1:64          # collsim new writes one
  collsim verify my_allreduce.c
  collsim verify my_schedule.json`,
	}
	v := verifier{selection: a.newSelection(cmd, 1)}
	v.define(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := cmp.Or(checkPlot(v.plot, ""), v.readOptions(cmd)); err != nil {
			return err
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
			err = v.addCaveats()
		}
		if err == nil {
			err = v.checkCovered()
		}
		if wrong, ok := errors.AsType[*textfile.PositionError](err); ok && a.json {
			return cmp.Or(a.print(cmd.Context(), unreadable(wrong)), err)
		}
		if err != nil {
			return err
		}
		for _, name := range v.sweepOnly {
			if cmd.Flags().Changed(name) {
				v.warnOnce("--" + name + " has no effect, since one call is no sweep")
			}
		}
		for _, e := range v.entries {
			for _, findings := range [][]verify.Finding{e.Faults, e.Warnings} {
				for i := range findings {
					findings[i].Reproduce = v.withCompilerFlags(v.byFile(findings[i].Reproduce))
				}
			}
		}
		err = a.print(cmd.Context(), &v.verdict)
		a.drawFinding(v.plot, v.total().Report)
		if err == nil && !v.ok() {
			return errFaults
		}
		return err
	}
	return v.asSweep(cmd)
}

func (v *verifier) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&v.require, "require", nil,
		"treat these `KINDS` of warning as faults: rank-order, identical, int32,\n"+
			"displacements, mixed-types, send-overlap, and for files message-order, input-reused, loader-limit")
	completeWith(cmd, "require", []string{
		string(verify.RankOrder), string(verify.Identical), string(verify.Int32),
		string(verify.Displacements), string(verify.MixedTypes), string(verify.SendOverlap),
	}, 0)
	flags.Func("allow", "accept `WHAT` MPI permits: longer-receive, a receive that is longer than its message",
		func(s string) error {
			if v.options.LongerReceives = s == longerReceive; !v.options.LongerReceives {
				return suggest.Unknown("thing to allow", s, []string{longerReceive})
			}
			return nil
		})
	completeWith(cmd, "allow", []string{longerReceive}, 0)
	flags.BoolVar(&v.repeat, "repeat", false, fmt.Sprintf(
		"check calls after the second of a row above %d ranks too; --repeat=false checks only the first", verify.RepeatRanks))
	flags.IntVar(&v.options.Call, "call", 0, "also check the call of a row that has the number `N`, from 0")
	flags.IntVar(&v.random, "random", 24, "draw `N` random cases for each algorithm in a sweep")
	flags.IntVar(&v.search, "search", 0, "search each algorithm for `N` thousand operations; 0 not at all\n"+
		"(default 3000 shared among the algorithms, and 100 for each at least)")
	v.options.Timeout = 5 * time.Second
	flags.Func("timeout", fmt.Sprintf("report an endless loop after this `TIME` without an operation (default %v)",
		v.options.Timeout), positiveTime(&v.options.Timeout))
	flags.BoolVar(&v.options.NoDeviceCopies, "no-device-copies", false,
		"copies of device memory cannot make progress, as under an NCCL plugin; implies --mem cuda")
	flags.StringVar(&v.plot, "plot", "", "draw the first counterexample into a .png, .svg or .pdf `FILE`")
}

const longerReceive = "longer-receive"

func (v *verifier) readOptions(cmd *cobra.Command) error {
	if v.options.NoDeviceCopies {
		v.memory = cmp.Or(v.memory, new(coll.CUDA))
	}
	for _, name := range v.require {
		kind, err := verify.ParseWarning(name)
		if err != nil {
			return err
		}
		v.options.Require = append(v.options.Require, kind)
	}
	if cmd.Flags().Changed("repeat") {
		v.options.Repeat = map[bool]verify.Repeat{true: verify.RepeatAlways, false: verify.RepeatNever}[v.repeat]
	}
	switch {
	case v.random < 0 || v.random > 1e6:
		return fmt.Errorf("--random is %d: give 0 to 1000000", v.random)
	case v.search < 0 || v.search > 1e6:
		return fmt.Errorf("--search is %d: give 0 to 1000000", v.search)
	case v.options.Call < 0:
		return fmt.Errorf("--call is %d: give 0 or more", v.options.Call)
	case v.search == 0 && cmd.Flags().Changed("search"):
		v.search = -1
	}
	v.sweepOnly = []string{"random", "search", "seed", "results"}
	return nil
}

type verifier struct {
	*selection
	verdict
	options        verify.Options
	require        []string
	repeat         bool
	random, search int
	plot           string
	// sweepOnly has the flags that have had no use so far.
	sweepOnly []string
}

func (v *verifier) run(ctx context.Context, args []string) error {
	v.verifies = true
	v.load().C.Timeout = v.options.Timeout
	var targets []target.Target
	var err error
	if v.used() {
		targets = make([]target.Target, 1)
		targets[0], err = v.target(args)
	} else {
		targets, err = v.targets(args)
	}
	if err == nil && len(targets) == 1 {
		if w, isWorkload := targets[0].(*target.Workload); isWorkload {
			return v.checkWorkload(ctx, w)
		}
	}
	v.options.SelfTimed = len(targets) == 1 && err == nil && targets[0].About().Bounds != nil
	if err == nil && len(targets) == 1 && (v.used() || targets[0].About().Takes != target.AnyCall) {
		err = v.checkPrograms(ctx, strings.Join(args, " "), targets[0])
	}
	if flaw, ok := errors.AsType[*coll.Flaw](err); ok {
		fault := findingOf(flaw, v.fileArguments(args[len(args)-1], nil, nil))
		v.add(args[0], verify.Coverage{Report: verify.Report{Faults: []verify.Finding{fault}}, Cases: 1, Failed: 1})
		v.missed = []string{"anything more, since the file cannot run to its end"}
		return nil
	}
	if err != nil || v.entries != nil {
		return err
	}
	var variants []*target.Variant
	for _, t := range targets {
		variant, ok := t.(*target.Variant)
		if !ok {
			return errors.New("verify takes one TARGET: give a file alone")
		}
		kind := variant.Collective
		if len(args) == 2 || (v.vcounts == nil || kind.HasCounts()) && (v.displs == nil || kind.HasDispls()) {
			variants = append(variants, variant)
		}
	}
	if len(variants) == 0 {
		return errors.New("no algorithm fits these arguments: give --counts and --displs only to a v-collective")
	}
	if b := variants[0].Bounds; b != nil {
		v.dtype = cmp.Or(v.dtype, b.DType)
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

// checkPrograms checks a file in each mode that the flags leave open, or calls that run at once.
func (v *verifier) checkPrograms(ctx context.Context, name string, t target.Target) error {
	if err := wholeOnly(ctx); err != nil {
		return err
	}
	info, modes := t.About(), []*bool{v.inPlace}
	if len(info.Own) > 1 && v.inPlace == nil {
		modes = []*bool{new(true), new(false)}
	}
	var all verify.Coverage
	var p *coll.Program
	for _, v.inPlace = range modes {
		var err error
		p, err = v.program(t, 16, func(kind coll.Collective, members int) []int {
			if info.Takes == target.AnyCount {
				return []int{0} // one element in each chunk, so that offsets read as in the file
			}
			return []int{smallCount(kind, members)[0] + 1}
		})
		if err != nil {
			return err
		}
		if p.Stored() != nil {
			v.options.Target = v.fileArguments(info.Label, info, p)
		}
		report, err := verify.Check(ctx, p, v.options)
		if err != nil {
			return err
		}
		if report.OK() && info.Misrun != nil { // any other fault is the plainer one
			report.Faults = []verify.Finding{findingOf(info.Misrun, v.options.Target)}
		}
		all.Cases++
		all.Failed += min(1, len(report.Faults))
		all.Faults = appendKinds(all.Faults, report.Faults)
		all.Warnings = appendKinds(all.Warnings, report.Warnings)
		v.covered = append(v.covered, v.title(t, p))
	}
	v.add(name, all)
	v.describeCalls(p.Ranks(), p.Stored())
	return nil
}

// appendKinds adds the findings of the kinds that are not there yet.
func appendKinds(all, more []verify.Finding) []verify.Finding {
	for _, f := range more {
		if !slices.ContainsFunc(all, func(other verify.Finding) bool { return other.Kind == f.Kind }) {
			all = append(all, f)
		}
	}
	return all
}

// describeCalls says which calls of a row a check of one program has covered. stored may be nil.
func (v *verifier) describeCalls(ranks int, stored *coll.Schedule) {
	later := v.options.LaterCalls(ranks)
	switch {
	case stored != nil && len(stored.Calls) == 0:
		v.missed = append(v.missed, "any result: it names no collective, so only matching and deadlock are checked")
	case len(later) == 0:
		v.missed = append(v.missed, "later calls of a row")
	case stored != nil && stored.Starts() == 1:
		v.covered = append(v.covered, "the one call that the file holds, however often it is repeated")
	case stored != nil:
		v.covered = append(v.covered, "both calls that the file holds, in a row with no barrier between")
	default:
		v.covered = append(v.covered, "as call 0 of a row with no barriers, and as number "+units.Runs(later, 8))
	}
}

// checkCall checks each algorithm on exactly one call.
func (v *verifier) checkCall(ctx context.Context, variants []*target.Variant, ranks, count int) error {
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
			coverage.Unsupported = 1
			coverage.Refusal = refusal.Reason.Error()
			err = nil
		} else if crash, ok := errors.AsType[*coll.PanicError](err); ok { // in Supports
			part := coll.Part{Algorithm: alg.Algorithm, Call: call, Settings: alg.Settings}
			coverage.Faults = []verify.Finding{{Kind: verify.Panic, Message: crash.Error(),
				Reproduce: "collsim verify " + part.String()}}
			coverage.Faults[0].File, coverage.Faults[0].Line = site.First(crash.Site)
			coverage.Cases = 1
			coverage.Failed = 1
			err = nil
		} else if err == nil {
			coverage.Report, err = verify.Check(ctx, p, v.options)
			coverage.Cases, coverage.Failed = 1, min(1, len(coverage.Faults))
		}
		if err != nil {
			return err
		}
		v.add(alg.Algorithm.String(), coverage)
		v.covered = []string{"exactly the call " + abridged(v.byFile(call.Flags()))}
	}
	v.describeCalls(ranks, nil)
	return nil
}
