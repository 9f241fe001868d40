package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/verify"
)

func (v *verifier) sweep(ctx context.Context, variants []*target.Variant, counts []int) error {
	space := verify.Space{
		Counts: counts, VCounts: v.vcounts, Root: v.root, InPlace: v.inPlace, Op: v.op, Set: v.set, DType: v.dtype,
		Memory: v.memory, MemoryRanks: v.memoryRanks, Vector: valueOr(v.vector, coll.Vector{}),
		Random: cmp.Or(v.random, -1), Seed: v.seed, Ranks: v.teams(variants[0].Collective),
		Displs: v.displs, MPILayout: valueOr(v.mpiLayout, false),
		Hardware: v.knownHardware(),
		Search:   cmp.Or(v.search, max(3000/len(variants), 100)),
	}
	v.sweepOnly = nil
	if v.size != nil { // the counts were worked out for one type
		space.DType = cmp.Or(v.dtype, new(coll.Float32))
	}
	v.keepWithin(variants[0].Bounds, &space)
	if v.vector == nil && slices.ContainsFunc(variants, stagesGaps) {
		space.Vector = coll.Vector{Block: 1, Stride: 1}
		v.missed = append(v.missed, "datatypes with gaps, which staging rewrites unless pack=1; --vector shows it")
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
		for len(algorithms) < len(rest) && maps.Equal(rest[len(algorithms)].Settings, rest[0].Settings) {
			algorithms = append(algorithms, rest[len(algorithms)].Algorithm)
		}
		options, before := v.options, len(variants)-len(rest)
		options.Progress = func(done float64) {
			v.options.Progress((float64(before) + done*float64(len(algorithms))) / float64(len(variants)))
		}
		space.Settings, rest = rest[0].Settings, rest[len(algorithms):]
		coverages, err := verify.Sweep(ctx, algorithms, space, options)
		if err != nil {
			return err
		}
		for _, c := range coverages {
			v.add(c.Algorithm.String(), c)
		}
	}
	v.describeSweep()
	if job := sweep.From(ctx); job.Sharded() && !job.ForMerge() {
		v.covered = append(v.covered, "of all that, only the share of shard "+job.Shard.String())
		if all := v.total(); all.Cases+all.Unsupported+all.Skipped == 0 {
			return fmt.Errorf("shard %v has no case to check: use fewer shards, or add --results and merge them", job.Shard)
		}
	}
	return nil
}

// stagesGaps reports whether a variant may copy whole buffers to the host and back, as Open MPI does.
func stagesGaps(v *target.Variant) bool { return v.Settings["staged"] == 1 && v.Settings["pack"] == 0 }

// describeSweep says what the sweep's cases really were.
func (v *verifier) describeSweep() {
	var coverages []verify.Coverage
	for _, e := range v.entries {
		coverages = append(coverages, e.Coverage)
	}
	covered, missed := verify.Scope(coverages...)
	var held []string
	for _, flag := range slices.Compact(slices.Sorted(slices.Values(v.given))) {
		if flag != "param" && flag != "ranks" {
			held = append(held, "--"+flag)
		}
	}
	if v.machine != nil {
		held = append(held, "the machine's placement")
	}
	if held = append(held, v.params...); len(held) > 0 {
		covered = append(covered, "held as given: "+strings.Join(held, ", "))
	}
	if n := v.total().Random; n > 0 {
		covered = append(covered, fmt.Sprintf("%s, from seed %d", units.Plural(n, "random case"), v.seed))
	}
	v.covered = covered
	v.missed = slices.Concat(v.missed, missed, []string{"other team sizes, counts and combinations"})
}

// checkCovered refuses to call it a pass when nothing was checked.
func (v *verifier) checkCovered() error {
	if v.total().Cases > 0 {
		return nil
	}
	for _, e := range v.entries {
		if e.Refusal != "" && e.Unsupported > 1 {
			return fmt.Errorf("%s does not support any call that the sweep has tried: %s; "+
				"name one that it takes, with flags such as -n, --count, --dtype, --mem and --ppn", e.name, e.Refusal)
		} else if e.Refusal != "" {
			return fmt.Errorf("%s does not support this call: %s", e.name, e.Refusal)
		}
	}
	if v.total().Skipped > 0 {
		return errors.New("every case is too large to verify: give fewer ranks or fragments")
	}
	return errors.New("no call fits these flags: check the counts, the root and the active set against the team sizes")
}
