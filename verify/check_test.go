package verify_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/verify"
)

// before returns an algorithm of the catalogue that first runs something else.
func before(tb testing.TB, name string, first func(c coll.Comm, a coll.Args)) *coll.Algorithm {
	alg := find(tb, name)
	run := alg.Run
	alg.Run = func(c coll.Comm, a coll.Args) {
		first(c, a)
		run(c, a)
	}
	return alg
}

func TestWarningsAreFaultsOnRequestOrIfDeclaredAway(t *testing.T) {
	for _, c := range []struct {
		kind      verify.Kind
		algorithm string
		call      coll.Call
		says      string
		claim     func(*coll.Algorithm) *bool
	}{
		{verify.RankOrder, "reduce_scatter ring", coll.Call{Ranks: 2, Count: 1}, "is r1+r0", func(a *coll.Algorithm) *bool {
			return &a.RankOrder
		}},
		{verify.Identical, "allreduce broken_fold_order", coll.Call{Ranks: 3, Count: 1}, "(r0+r2)+r1 on rank 0",
			func(a *coll.Algorithm) *bool { return &a.Identical }},
		{verify.Int32, "bcast knomial", coll.Call{Ranks: 2, Count: 1 << 29}, "2147483648 bytes", nil},
	} {
		t.Run(string(c.kind), func(t *testing.T) {
			alg := find(t, c.algorithm)
			alg.RankOrder, alg.Identical = false, false
			p := bind(t, alg, c.call, nil)
			r := check(t, p, verify.Options{})
			expect(t, r.Faults, "")
			if r.Warnings[len(r.Warnings)-1].Kind != c.kind {
				t.Errorf("the warnings are %v", r.Warnings)
			}
			expect(t, check(t, p, verify.Options{Require: []verify.Kind{c.kind}}).Faults, string(c.kind), c.says,
				"--require "+string(c.kind))
			if c.claim != nil {
				*c.claim(alg) = true
				expect(t, check(t, bind(t, alg, c.call, nil), verify.Options{}).Faults, string(c.kind),
					"declaration claims otherwise")
			}
		})
	}
}

func TestNoWarningWithoutCause(t *testing.T) {
	// The last count that fits 31 bits, and two ranks that hold r0+r1 and r1+r0: the same bits.
	expect(t, check(t, bind(t, find(t, "bcast knomial"), coll.Call{Ranks: 2, Count: 1<<31 - 1, DType: coll.Uint8}, nil),
		verify.Options{}).Warnings, "")
	expect(t, check(t, bind(t, find(t, "allreduce broken_fold_order"), coll.Call{Ranks: 2, Count: 1}, nil),
		verify.Options{}).Warnings, "rank-order")
	expect(t, check(t, bind(t, find(t, "scan linear"), coll.Call{Ranks: 9, Count: 3}, nil), verify.Options{}).Warnings, "")
}

func TestRepeatedCalls(t *testing.T) {
	faults := func(ranks int, repeat verify.Repeat) []verify.Finding {
		return check(t, bind(t, find(t, "bcast broken_stale_state"), coll.Call{Ranks: ranks, Count: 1}, nil),
			verify.Options{Repeat: repeat}).Faults
	}
	expect(t, faults(verify.RepeatRanks, verify.RepeatSmall), "wrong-result", "in the second of two calls in a row")
	expect(t, faults(verify.RepeatRanks+1, verify.RepeatSmall), "wrong-result", "in the second of two calls")
	expect(t, faults(verify.RepeatRanks+1, verify.RepeatAlways), "wrong-result")
	expect(t, faults(2, verify.RepeatNever), "")
}

func TestPanics(t *testing.T) {
	for says, misuse := range map[string]func(c coll.Comm){
		"index out of range":   func(c coll.Comm) { _ = []int{}[c.Rank()] },
		"peer 9 is not a rank": func(c coll.Comm) { c.Send(9, coll.Span{}) },
		"in a lane":            func(c coll.Comm) { c.Lanes(func(coll.Comm) { panic("in a lane") }) },
	} {
		for rank := range 5 { // some of them are sampled for the size of the job, and some not
			alg := before(t, "allreduce ring", func(c coll.Comm, _ coll.Args) {
				if c.Rank() == rank {
					misuse(c)
				}
			})
			expect(t, check(t, bind(t, alg, coll.Call{Ranks: 5, Count: 5}, nil), verify.Options{}).Faults, "panic", says,
				"verify/check_test.go:")
		}
	}
}

// spinner returns an algorithm in which the last rank of a team of least or
// more hangs in its own code, after two operations, until the test is over.
func spinner(t *testing.T, least int) *coll.Algorithm {
	return before(t, "barrier knomial", func(c coll.Comm, _ coll.Args) {
		if me := c.Rank(); c.Size() >= least && me == c.Size()-1 {
			c.Wait(c.Send(me, coll.Span{}), c.Recv(me, coll.Span{}))
			<-t.Context().Done()
		}
	})
}

// patience is long enough that a busy machine does not stall a sound algorithm for it.
const patience = 700 * time.Millisecond

func TestALoopWithoutOperationsTimesOut(t *testing.T) {
	t.Parallel()
	r := check(t, bind(t, spinner(t, 3), coll.Call{Ranks: 3}, nil), verify.Options{Timeout: patience})
	expect(t, r.Faults, "timeout", "rank 2 computes for 700ms", "the last was rank 2 step 1: recv",
		"verify/check_test.go:", "--timeout 700ms")
}

func TestALoopOfOperationsTimesOut(t *testing.T) {
	alg := before(t, "bcast knomial", func(c coll.Comm, a coll.Args) {
		for c.Rank() == 1 { // not among those sampled
			c.Divide(a.Dst, 2)
		}
	})
	expect(t, check(t, bind(t, alg, coll.Call{Ranks: 8, Count: 1}, nil), verify.Options{}).Faults, "timeout",
		"rank 1 issues more than")
}

func TestAJobTooLargeIsRefused(t *testing.T) {
	_, err := verify.Check(t.Context(), bind(t, find(t, "allreduce ring"), coll.Call{Ranks: 50_000, Count: 1 << 20}, nil),
		verify.Options{})
	if _, ok := errors.AsType[*estimate.TooLargeError](err); !ok {
		t.Errorf("got %v", err)
	}
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p := bind(t, find(t, "allreduce ring"), coll.Call{Ranks: 200, Count: 1000}, nil)
	if _, err := verify.Check(ctx, p, verify.Options{Progress: func(float64) {
		cancel()
	}}); !errors.Is(err, context.Canceled) {
		t.Errorf("Check returns %v", err)
	}
	if _, err := verify.Sweep(ctx, []*coll.Algorithm{find(t, "allreduce ring")}, verify.Space{},
		verify.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("Sweep returns %v", err)
	}
}

func TestEventsOrderLanes(t *testing.T) {
	faults := func(await bool) []verify.Finding {
		alg := before(t, "allreduce ring", func(c coll.Comm, a coll.Args) {
			var copied coll.Events
			room := c.Scratch(a.Count)
			c.Window(40, 40, func(c coll.Comm, i int) {
				if await || i != 30 {
					c.Await(&copied, i-1)
				}
				c.Copy(room, a.Src)
				c.Signal(&copied, i)
			})
		})
		return check(t, bind(t, alg, coll.Call{Ranks: 2, Count: 2}, nil), verify.Options{}).Faults
	}
	expect(t, faults(true), "")
	expect(t, faults(false), "race", "writes scratch[0:2]")
}

func TestConcurrentCalls(t *testing.T) {
	// The rows and the columns of a 2x3 grid, of which the last column runs the given algorithm.
	faults := func(name string) []verify.Finding {
		var calls []*coll.Program
		for row := range 2 {
			calls = append(calls, bind(t, find(t, "bcast dbt"),
				coll.Call{Ranks: 6, Count: 7, Root: 3*row + 1, Set: coll.ActiveSet{Start: 3 * row, Stride: 1, Size: 3}}, nil))
		}
		for column, name := range []string{"allreduce ring", "barrier knomial", name} {
			calls = append(calls, bind(t, find(t, name),
				coll.Call{Ranks: 6, Count: 3, Set: coll.ActiveSet{Start: column, Stride: 3, Size: 2}}, nil))
		}
		return check(t, testkit.Must(coll.Together(calls...))(t), verify.Options{}).Faults
	}
	expect(t, faults("allreduce ring"), "")
	broken := faults("allreduce broken_remainder")
	expect(t, broken, "wrong-result", "dst4[2:3] is never written, and lacks the input of ranks 2, 5")
	if strings.Count(broken[0].Reproduce, "--with") != 4 {
		t.Errorf("reproduce is %q", broken[0].Reproduce)
	}
}

func TestFiveBillionElements(t *testing.T) {
	p := bind(t, find(t, "allreduce broken_remainder"), coll.Call{Ranks: 7, Count: 5e9}, nil)
	expect(t, check(t, p, verify.Options{}).Faults, "wrong-result", "dst[4999999998:5000000000] is never written")
}

// The verifier lists only a few operations ahead, and must not take that for a deadlock.
func TestManyRequestsInFlight(t *testing.T) {
	alg := before(t, "barrier knomial", func(c coll.Comm, _ coll.Args) {
		var requests []coll.Request
		for _, post := range []func(int, coll.Span) coll.Request{c.Recv, c.Send} {
			for range 1000 {
				requests = append(requests, post(1-c.Rank(), coll.Span{}))
			}
		}
		c.Wait(requests...)
	})
	expect(t, check(t, bind(t, alg, coll.Call{Ranks: 2}, nil), verify.Options{}).Faults, "")
}

// A ring that never waits for its sends is sound: a block is written again only
// after the sum that it went into has come all the way round.
func TestOrderAllTheWayRoundARing(t *testing.T) {
	const ranks = 48
	faults := func(forget coll.OpKind) []verify.Finding {
		s := testkit.Must(bind(t, find(t, "allreduce broken_inplace_alias"), coll.Call{Ranks: ranks, Count: ranks},
			nil).Schedule())(t)
		for _, program := range s.Programs {
			for i := range program.Ops {
				op := &program.Ops[i]
				op.After = slices.DeleteFunc(op.After, func(d int) bool { return program.Ops[d].Kind == forget })
			}
		}
		return check(t, testkit.Must(s.Program())(t), verify.Options{}).Faults
	}
	expect(t, faults(coll.OpSend), "")
	expect(t, faults(coll.OpRecv), "race")
}
