package verify_test

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify"
)

// failsIf returns a bcast that panics on the calls for which bad holds.
func failsIf(t *testing.T, bad func(ranks int, a coll.Args) bool) *coll.Algorithm {
	return before(t, "bcast knomial", func(c coll.Comm, a coll.Args) {
		if bad(c.Size(), a) {
			panic("bad")
		}
	})
}

func TestASweepReachesWhatItPromises(t *testing.T) {
	var seen sync.Map
	alg := before(t, "reduce srg", func(c coll.Comm, a coll.Args) {
		p := c.Size()
		for _, fact := range []string{
			fmt.Sprint("root ", a.Root), fmt.Sprint("count ", a.Count), fmt.Sprint("remainder ", a.Count%p),
			fmt.Sprint("huge ", a.Count > 1<<32),
			fmt.Sprint("radix ", a.Params.Int("radix"), " ", a.Op),
			fmt.Sprint("radix ", a.Params.Int("radix"), " in place ", a.InPlace()),
		} {
			seen.Store(fmt.Sprint(p, ": ", fact), true)
		}
		seen.Store(fmt.Sprint("stride ", a.Set.Stride), true)
	})
	if c := sweep(t, alg, verify.Space{Ranks: []int{3, 7, 12}, Random: -1}, verify.Options{}); !c.OK() || c.Random > 0 {
		t.Fatalf("got %+v", c)
	}
	want := []string{"stride 1", "stride 2", "stride -1", "stride -3"}
	for _, p := range []int{3, 7, 12} {
		add := func(fact ...any) { want = append(want, fmt.Sprint(p, ": ", fmt.Sprint(fact...))) }
		for i := range p {
			add("root ", i)
			add("remainder ", i)
		}
		for _, count := range []int{0, 1, p - 1, p, p + 1} {
			add("count ", count)
		}
		for _, radix := range []int{2, 3, 4, 8} {
			add("radix ", radix, " avg")
			add("radix ", radix, " in place true")
		}
		add("huge true")
	}
	for _, fact := range want {
		if _, ok := seen.Load(fact); !ok {
			t.Errorf("no case has %s", fact)
		}
	}
}

func TestASweepTriesFragmentBorders(t *testing.T) {
	for _, count := range []int{249, 250, 251} {
		alg := failsIf(t, func(_ int, a coll.Args) bool { return a.Count == count })
		alg.Params = append(alg.Params, coll.Param{Name: "fragment", Default: 1000, Bytes: true})
		expect(t, sweep(t, alg, verify.Space{Ranks: []int{2}, Random: -1}, verify.Options{}).Faults, "panic",
			fmt.Sprint("--count ", count))
	}
}

func TestASweepHoldsWhatIsFixed(t *testing.T) {
	alg := before(t, "reduce srg", func(c coll.Comm, a coll.Args) {
		if a.Set.Rank(a.Root) != 2 || a.Count != 9 || a.Op != coll.Max || a.InPlace() || a.Params.Int("radix") != 3 ||
			a.DType != coll.Int8 {
			panic("it varies")
		}
	})
	c := sweep(t, alg, verify.Space{
		Ranks: upTo(6), Counts: []int{9}, Root: new(2), Op: new(coll.Max), InPlace: new(false), DType: new(coll.Int8),
		Settings: coll.Settings{"radix": 3},
	}, verify.Options{})
	expect(t, c.Faults, "")
	if !reflect.DeepEqual(c.Ranks, []int{3, 4, 5, 6}) {
		t.Errorf("the teams that have a rank 2 are not %v", c.Ranks)
	}
}

func TestARandomFailureIsShrunk(t *testing.T) {
	alg := failsIf(t, func(ranks int, a coll.Args) bool { return ranks >= 23 && a.Count >= 1000 })
	for seed := range int64(3) {
		faults := sweep(t, alg, verify.Space{Seed: seed}, verify.Options{}).Faults
		expect(t, faults, "panic", "random and searched cases alone")
		if faults[0].Reproduce != "collsim verify bcast knomial -n 23 --count 1000" {
			t.Errorf("seed %d shrinks to %q", seed, faults[0].Reproduce)
		}
	}
}

func TestPatterns(t *testing.T) {
	for want, bad := range map[string]func(p int, a coll.Args) bool{
		"every team size from 4 (of 1-12)": func(p int, _ coll.Args) bool { return p >= 4 },
		"every odd team size from 3 (of 1-12)": func(p int, _ coll.Args) bool {
			return p%2 == 1 && p > 1
		},
		"every even team size from 6 (of 1-12)": func(p int, _ coll.Args) bool {
			return p%2 == 0 && p > 4
		},
		"every power of two from 2 (of 1-12)": func(p int, _ coll.Args) bool {
			return p&(p-1) == 0 && p > 1
		},
		"every team size that is not a power of two, from 3 (of 1-12)": func(p int, _ coll.Args) bool { return p&(p-1) != 0 },
		"team sizes 5, 7, 11 (of 1-12)": func(p int, _ coll.Args) bool {
			return p == 5 || p == 7 || p == 11
		},
		"team size 6 (of 1-12); only with radix=3": func(p int, a coll.Args) bool {
			return p == 6 && a.Params.Int("radix") == 3
		},
		"team size 6 (of 1-12); only with a count of 0": func(p int, a coll.Args) bool {
			return p == 6 && a.Count == 0
		},
		"team size 6 (of 1-12); only with a root other than the first rank": func(p int, a coll.Args) bool {
			return p == 6 && a.Root > 0
		},
	} {
		c := sweep(t, failsIf(t, bad), verify.Space{Ranks: upTo(12), Random: -1}, verify.Options{})
		if want = fmt.Sprintf("%d of %d cases: %s", c.Failed, c.Cases, want); len(c.Faults) != 1 ||
			c.Faults[0].Pattern != want {
			t.Errorf("got %v, want the pattern %q", c.Faults, want)
		}
	}
}

func TestUnsupportedIsNoPass(t *testing.T) {
	space := verify.Space{Ranks: upTo(6), Set: &coll.ActiveSet{}, Random: -1}
	alg := failsIf(t, func(ranks int, _ coll.Args) bool { return ranks%2 == 1 })
	all := sweep(t, alg, space, verify.Options{})
	alg.Supports = func(ranks int, _ coll.Args) error {
		if ranks%2 == 1 {
			return errors.New("odd")
		}
		return nil
	}
	c := sweep(t, alg, space, verify.Options{})
	if !c.OK() || c.Unsupported < all.Failed/2 || c.Cases != all.Cases-all.Failed || c.Refusal != "odd" ||
		!reflect.DeepEqual(c.Ranks, []int{2, 4, 6}) {
		t.Errorf("of %d cases with %d odd ones, got %+v", all.Cases, all.Failed, c)
	}
}

func TestAPanicInSupportsIsAFault(t *testing.T) {
	alg := find(t, "bcast knomial")
	alg.Supports = func(int, coll.Args) error { panic("in Supports") }
	expect(t, sweep(t, alg, verify.Space{Ranks: []int{2}}, verify.Options{}).Faults, "panic", "in Supports",
		"bcast knomial -n 2")
}

func TestATimeoutEndsASweep(t *testing.T) {
	t.Parallel()
	c := sweep(t, spinner(t, 3), verify.Space{Ranks: []int{1, 2, 3, 4, 300}}, verify.Options{Timeout: patience})
	expect(t, c.Faults, "timeout", "-n 3 ", "after which the sweep stopped")
	if c.Failed != 1 || c.Skipped == 0 {
		t.Errorf("got %+v", c)
	}
}

func TestResultsDoNotDependOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, name := range []string{"allreduce broken_avg_last_round", "bcast broken_subset_root", "allgather neighbor"} {
		alg := find(t, name)
		on := func(threads int) verify.Coverage {
			runtime.GOMAXPROCS(threads)
			return sweep(t, alg, verify.Space{Ranks: upTo(9), Seed: 5, Search: 100}, verify.Options{})
		}
		if one, many := on(1), on(7); say(one) != say(many) {
			t.Errorf("one thread gives %+v, and seven %+v", one, many)
		}
	}
}

func TestABadSweepIsRefused(t *testing.T) {
	for says, space := range map[string]verify.Space{
		"not possible":           {Ranks: []int{0, 1}},
		"too large":              {Ranks: upTo(3000)},
		"radix is 1":             {Settings: coll.Settings{"radix": 1}},
		"unknown parameter":      {Settings: coll.Settings{"radiks": 2}},
		"empty list":             {Counts: []int{}},
		"negative":               {Counts: []int{-1}},
		"only the v-collectives": {VCounts: []int{1}},
		"active set":             {Set: &coll.ActiveSet{Start: 20, Stride: 1, Size: 2}},
		"one node for each rank": {Nodes: func(int) []int { return []int{} }},
	} {
		algorithms := []*coll.Algorithm{find(t, "allreduce knomial"), find(t, "allreduce ring")}
		if says == "too large" {
			algorithms = algorithms[1:]
		}
		if _, err := verify.Sweep(t.Context(), algorithms, space, verify.Options{}); err == nil ||
			!strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func say(c verify.Coverage) string {
	covered, missed := verify.Scope(c)
	return fmt.Sprint(c.Report, c.Cases, c.Failed, c.Unsupported, c.Skipped, c.Ranks, covered, missed)
}
