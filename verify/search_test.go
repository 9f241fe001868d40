package verify_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify"
)

// quick is a tenth of the search of one algorithm.
const quick = 300

// A field that no sweep varies would let a fault behind it pass as proved.
func TestASweepVariesEveryFieldOfTheArguments(t *testing.T) {
	var mutex sync.Mutex
	values := map[string]map[string]bool{}
	note := func(_ coll.Comm, a coll.Args) {
		mutex.Lock()
		defer mutex.Unlock()
		for field, value := range reflect.ValueOf(a).Fields() {
			if values[field.Name] == nil {
				values[field.Name] = map[string]bool{}
			}
			values[field.Name][fmt.Sprint(reflect.Indirect(value))] = true
		}
	}
	for _, name := range []string{"reduce knomial", "gatherv linear", "scatterv linear", "alltoallv pairwise"} {
		// One team, so that nothing varies merely with the team's size.
		sweep(t, before(t, name, note), verify.Space{Ranks: []int{4}, Random: -1, Search: 20}, verify.Options{})
	}
	forGPUs := before(t, "reduce knomial", note)
	forGPUs.UsesHardware = true
	sweep(t, forGPUs, verify.Space{Ranks: []int{4}, Random: -1, Search: 20}, verify.Options{})
	for field := range reflect.TypeFor[coll.Args]().Fields() {
		if len(values[field.Name]) < 2 {
			t.Errorf("no sweep varies Args.%s: give it an axis", field.Name)
		}
	}
}

// skipsIf returns an algorithm that does nothing at all on the calls for which bad holds.
func skipsIf(t *testing.T, name string, bad func(c coll.Comm, a coll.Args) bool) *coll.Algorithm {
	alg := find(t, name)
	run := alg.Run
	alg.Run = func(c coll.Comm, a coll.Args) {
		if !bad(c, a) {
			run(c, a)
		}
	}
	return alg
}

func TestNothingNeedsToBeDeclared(t *testing.T) {
	for want, bad := range map[string]func(c coll.Comm, a coll.Args) bool{
		"--ppn 1":      func(_ coll.Comm, a coll.Args) bool { return a.Nodes.Nodes() > 1 },
		"--mem cuda":   func(_ coll.Comm, a coll.Args) bool { return a.Memory == coll.CUDA },
		"--op minloc":  func(_ coll.Comm, a coll.Args) bool { return a.Op == coll.MinLoc },
		"--vector":     func(_ coll.Comm, a coll.Args) bool { return a.Vector.HasGaps(a.Count) },
		"--call 7":     func(_ coll.Comm, a coll.Args) bool { return a.Repeat == 7 },
		"-p radix=13":  func(_ coll.Comm, a coll.Args) bool { return a.Params.Int("radix") == 13 },
		"--dtype int8": func(_ coll.Comm, a coll.Args) bool { return a.DType == coll.Int8 && a.Op == coll.BXor },
	} {
		c := sweep(t, skipsIf(t, "reduce knomial", bad), verify.Space{Ranks: upTo(5), Search: 1000}, verify.Options{})
		if c.OK() || !strings.Contains(c.Faults[0].Reproduce, want) {
			t.Errorf("got %v, want a fault with %s", c.Faults, want)
		}
	}
}

// The branch is right in itself, holds for a seventh of a doubling, and is wrong in one corner.
func TestTheSearchCrossesANarrowBranch(t *testing.T) {
	alg, other := find(t, "reduce knomial"), find(t, "reduce dbt")
	usual := alg.Run
	alg.Run = func(c coll.Comm, a coll.Args) {
		node, _ := a.Nodes.Node(a.Root)
		switch bytes := a.Bytes(a.Src); {
		case bytes < 300_000 || bytes > 330_000:
			usual(c, a)
		case a.Root > 0 && a.Nodes.Size(node) == 1 && a.Nodes.Nodes() < c.Size() && a.InPlace():
		default:
			other.Run(c, a)
		}
	}
	c := sweep(t, alg, verify.Space{Random: -1, Search: 3000}, verify.Options{})
	if c.OK() || !strings.Contains(c.Faults[0].Reproduce, "--inplace") {
		t.Errorf("got %v", c.Faults)
	}
}

func TestTheSearchGoesToADeclaredLimit(t *testing.T) {
	alg := failsIf(t, func(ranks int, _ coll.Args) bool { return ranks == 200 })
	alg.Supports = func(ranks int, _ coll.Args) error {
		if ranks > 200 {
			return errors.New("too many")
		}
		return nil
	}
	expect(t, sweep(t, alg, verify.Space{Search: quick}, verify.Options{}).Faults, "panic", "-n 200 ")
}

func TestACostlyCountIsCutDownAndNamed(t *testing.T) {
	alg := &coll.Algorithm{Collective: coll.Bcast, Name: "pieces", Run: func(c coll.Comm, a coll.Args) {
		c = c.Shift(a.Root)
		for lo := 0; lo < a.Count && c.Size() > 1; lo += 1000 {
			piece := a.Dst.Slice(lo, min(lo+1000, a.Count))
			if c.Rank() > 0 {
				c.Wait(c.Recv(c.Rank()-1, piece))
			}
			if c.Rank() < c.Size()-1 {
				c.Wait(c.Send(c.Rank()+1, piece))
			}
		}
	}}
	c := sweep(t, alg, verify.Space{Ranks: []int{2, 3}, Set: &coll.ActiveSet{}, Search: quick}, verify.Options{})
	_, missed := verify.Scope(c)
	expect(t, c.Faults, "")
	if c.Skipped > 0 || !strings.Contains(fmt.Sprint(missed), "cut down; no count above") {
		t.Errorf("%d cases are skipped, and the verdict misses %q", c.Skipped, missed)
	}
	expect(t, slices.DeleteFunc(c.Warnings, func(f verify.Finding) bool { return f.Kind == verify.Int32 }),
		"mixed-types", "by elements of")
}

func TestAnEndlessLoopBehindAThresholdIsAFault(t *testing.T) {
	alg := before(t, "bcast knomial", func(c coll.Comm, a coll.Args) {
		for room := c.Scratch(2); a.Count > 70_000; {
			c.Copy(room.First(1), room.Slice(1, 2))
		}
	})
	c := sweep(t, alg, verify.Space{Ranks: []int{2}, Random: -1, Search: quick}, verify.Options{})
	expect(t, c.Faults, "timeout", "--count 70001")
}

func TestAnUnknownRequirementIsRefused(t *testing.T) {
	o, alg := verify.Options{Require: []verify.Kind{"rank_order"}}, find(t, "bcast knomial")
	_, swept := verify.Sweep(t.Context(), []*coll.Algorithm{alg}, verify.Space{}, o)
	_, checked := verify.Check(t.Context(), bind(t, alg, coll.Call{Ranks: 2}, nil), o)
	if swept == nil || checked == nil || !strings.Contains(swept.Error(), "rank-order") {
		t.Errorf("got %v and %v", swept, checked)
	}
}

func TestABufferThatIsReusedAfterAReplyDrawsAWarning(t *testing.T) {
	alg := &coll.Algorithm{Collective: coll.Bcast, Name: "reuses", Run: func(c coll.Comm, a coll.Args) {
		if c.Rank() == 1 {
			c.Wait(c.Recv(0, a.Dst))
			c.Wait(c.Send(0, coll.Span{}))
			return
		}
		room := c.Scratch(a.Count)
		c.Copy(room, a.Dst)
		sent := c.Send(1, room)
		c.Wait(c.Recv(1, coll.Span{}))
		c.Copy(room, a.Dst)
		c.Wait(sent)
	}}
	p := bind(t, alg, coll.Call{Ranks: 2, Count: 3}, nil)
	report := check(t, p, verify.Options{})
	expect(t, report.Faults, "")
	expect(t, report.Warnings, "send-overlap", "overwrites scratch[0:3]", "search_test.go")
	expect(t, check(t, p, verify.Options{Require: []verify.Kind{verify.SendOverlap}}).Faults, "send-overlap")
}

func TestBindKeepsNoneOfTheCallersMemory(t *testing.T) {
	call := coll.Call{Ranks: 2, Counts: []int{1, 2}, Displs: []int{3, 0}, Nodes: []int{0, 1}}
	p := bind(t, find(t, "allgatherv ring"), call, nil)
	before := p.String()
	call.Counts[0], call.Displs[0] = 9, 0
	call.Nodes[1] = 0
	expect(t, check(t, p, verify.Options{}).Faults, "")
	if p.String() != before {
		t.Errorf("%s has become %v", before, p)
	}
}
