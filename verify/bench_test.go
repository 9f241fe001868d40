package verify_test

import (
	"slices"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/verify"
)

// BenchmarkCatalogue is the work of a bare `collsim verify`.
func BenchmarkCatalogue(b *testing.B) {
	benchmarkSweep(b, algos.Registry().All(), verify.Space{Seed: 1})
}

func BenchmarkSweepTo64(b *testing.B) {
	for _, alg := range []*coll.Algorithm{find(b, "allreduce ring"), find(b, "reduce srg")} {
		b.Run(alg.Name, func(b *testing.B) {
			benchmarkSweep(b, []*coll.Algorithm{alg}, verify.Space{Ranks: upTo(64), Seed: 1})
		})
	}
}

func benchmarkSweep(b *testing.B, algorithms []*coll.Algorithm, space verify.Space) {
	for b.Loop() {
		all := testkit.Must(verify.Sweep(b.Context(), algorithms, space, verify.Options{}))(b)
		if i := slices.IndexFunc(all, func(c verify.Coverage) bool { return !c.OK() }); i >= 0 {
			b.Fatal(all[i].Faults)
		}
	}
}

// BenchmarkOneWayRing shows that the cost follows the ranks, and not the count.
func BenchmarkOneWayRing(b *testing.B) {
	for _, size := range []struct {
		name         string
		ranks, count int
	}{{"256/100k", 256, 100_000}, {"256/5G", 256, 5e9}, {"2048/100k", 2048, 100_000}, {"2048/5G", 2048, 5e9}} {
		b.Run(size.name, func(b *testing.B) {
			p := bind(b, find(b, "allreduce ring"), coll.Call{Ranks: size.ranks, Count: size.count}, coll.Settings{"bidir": 0})
			b.ReportAllocs()
			for b.Loop() {
				if r := check(b, p, verify.Options{}); !r.OK() {
					b.Fatal(r.Faults)
				}
			}
		})
	}
}
