package coll_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// listing gives each operation with what it waits for to complete, and to start.
func listing(ops []coll.Op) string {
	var lines []string
	for i := range ops {
		lines = append(lines, fmt.Sprint(&ops[i], " ", ops[i].After, ops[i].AfterStart))
	}
	return strings.Join(lines, "\n")
}

func TestStraightLineCodeBecomesDependencies(t *testing.T) {
	ops := record(t, allreduce(3), 0, func(c coll.Comm, a coll.Args) {
		room := c.Scratch(4)
		send, recv := c.Send(1, a.Src), c.Recv(2, room)
		c.Wait(recv, coll.Request{})
		c.Reduce(a.Dst, room, a.Src)
		c.Wait(send, recv)
		c.Divide(a.Dst, 3)
		c.Copy(room, a.Dst)
		// None of these is an operation.
		c.Copy(a.Dst, a.Dst)
		c.Copy(a.Dst.First(0), a.Src.First(0))
		c.Reduce(a.Dst.First(0), a.Src.First(0), c.Scratch(0))
		c.Divide(a.Dst, 1)
	})
	wantText(t, listing(ops), `send src[0:4] to rank 1 [] []
recv scratch[0:4] from rank 2 [] [0]
reduce dst[0:4] = scratch[0:4] + src[0:4] [1] []
divide dst[0:4] by 3 [0 2] []
copy scratch[0:4] = dst[0:4] [3] []`)
}

func TestRecorderListsScratchAndUnwaitedRequests(t *testing.T) {
	call := allreduce(2)
	call.Memory = coll.CUDA
	p := bind(t, call, func(c coll.Comm, a coll.Args) {
		c.Wait(c.Recv(1, c.Scratch(2+a.Repeat)))
		c.Send(1, c.ScratchIn(coll.Host, 5))
	})
	r := coll.Recorder{Visit: func(*coll.Op) {}}
	for r.Repeat = range 2 {
		if err := r.Record(p, 0); err != nil {
			t.Fatal(err)
		}
		wantText(t, []any{r.Scratch, r.Unwaited}, fmt.Sprintf("[[{%d cuda} {5 host}] [1]]", 2+r.Repeat))
	}
}

// follows reports whether operation i cannot start before operation j has completed.
func follows(ops []coll.Op, i, j int) bool {
	return slices.Contains(ops[i].After, j) ||
		slices.ContainsFunc(slices.Concat(ops[i].After, ops[i].AfterStart), func(d int) bool { return follows(ops, d, j) })
}

// Lanes have two implementations: the recorder's, and the simulator's.
func TestLanesWindowsAndEvents(t *testing.T) {
	// Step i is an exchange with rank i+1, which takes one latency.
	const steps = 6
	step := func(c coll.Comm, i int) { c.Wait(c.Send(i+1, coll.Span{}), c.Recv(i+1, coll.Span{})) }
	for name, c := range map[string]struct {
		run    func(coll.Comm)
		rounds model.Time
		before [steps]string // the steps that each waits for
	}{
		"all at once": {func(c coll.Comm) { c.Window(steps, 99, step) }, 1, [steps]string{}},
		"window":      {func(c coll.Comm) { c.Window(steps, 2, step) }, 3, [steps]string{"", "", "0", "1", "02", "13"}},
		"fork and join": {func(c coll.Comm) {
			step(c, 0)
			c.Window(0, 0, step)
			c.Lanes(
				func(c coll.Comm) { step(c, 1); step(c, 2) },
				func(coll.Comm) {},
				func(c coll.Comm) { c.Window(2, 2, func(c coll.Comm, i int) { step(c, 3+i) }) },
			)
			step(c, 5)
		}, 4, [steps]string{"", "0", "01", "0", "0", "01234"}},
		"events": {func(c coll.Comm) {
			var turn coll.Events
			c.Window(3, 3, func(c coll.Comm, i int) {
				c.Await(&turn, i-1)
				step(c, 2*i)
				c.Signal(&turn, i)
				step(c, 2*i+1)
			})
		}, 4, [steps]string{"", "0", "0", "02", "02", "024"}},
	} {
		p := bind(t, allreduce(steps+1), func(comm coll.Comm, _ coll.Args) {
			if comm.Rank() == 0 {
				c.run(comm)
			} else {
				comm.Wait(comm.Recv(0, coll.Span{}))
				comm.Wait(comm.Send(0, coll.Span{}))
			}
		})
		ops := testkit.Must(p.Rank(0))(t).Ops
		find := func(kind coll.OpKind, step int) int {
			return slices.IndexFunc(ops, func(op coll.Op) bool { return op.Kind == kind && op.Peer == step+1 })
		}
		var before [steps]string
		for i := range steps {
			for j := range steps {
				if follows(ops, find(coll.OpSend, i), find(coll.OpRecv, j)) {
					before[i] += fmt.Sprint(j)
				}
			}
		}
		if before != c.before {
			t.Errorf("%s: the steps wait for %q, want %q", name, before, c.before)
		}
		m := model.LogGP{Latency: 500, EagerLimit: model.Unlimited}
		if got := testkit.Must(sim.Run(t.Context(), p, m, sim.Options{}))(t).Time; got != c.rounds*1000 {
			t.Errorf("%s: it takes %d ps, want %d round trips of 1000", name, got, c.rounds)
		}
	}
}

func TestEveryPathOfKeysIsItsOwnChannel(t *testing.T) {
	var descend func(c coll.Comm, depth int)
	descend = func(c coll.Comm, depth int) {
		c.Wait(c.Send(0, coll.Span{}))
		for key := 0; depth > 0 && key < 9; key++ {
			descend(c.Channel(key), depth-1)
		}
	}
	tags := map[int64]bool{}
	for _, op := range record(t, allreduce(1), 0, func(c coll.Comm, _ coll.Args) { descend(c, 3) }) {
		tags[op.Tag] = true
	}
	if want := 1 + 9 + 9*9 + 9*9*9; len(tags) != want {
		t.Errorf("%d channels have %d tags", want, len(tags))
	}
}

func TestViews(t *testing.T) {
	call := allreduce(8)
	call.Nodes = []int{5, 1, 5, 9, 1, 9, 5, 1}
	for want, view := range map[string]func(c coll.Comm, nodes *coll.Placement) coll.Comm{
		"6 of [6 7 0 1 2 3 4 5]": func(c coll.Comm, _ *coll.Placement) coll.Comm { return c.Shift(6) },
		"1 of [7 4 1]": func(c coll.Comm, _ *coll.Placement) coll.Comm {
			return c.Subset(coll.ActiveSet{Start: 7, Stride: -3, Size: 3})
		},
		"4 of [0 1 2 3 4]": func(c coll.Comm, _ *coll.Placement) coll.Comm {
			return c.Subset(coll.ActiveSet{Stride: 1, Size: 5})
		},
		"2 of [0 1 4]": func(c coll.Comm, _ *coll.Placement) coll.Comm {
			return c.View(3, 2, func(i int) int { return i * i })
		},
		"4 of [0 2 6 1 4 7 3 5]": func(c coll.Comm, nodes *coll.Placement) coll.Comm { return c.ByNode(nodes) },
		"1 of [1 4 7]":           func(c coll.Comm, nodes *coll.Placement) coll.Comm { return c.Node(nodes) },
		"1 of [2 4 5]":           func(c coll.Comm, nodes *coll.Placement) coll.Comm { return c.Rail(nodes) },
		"2 of [7 1 4]":           func(c coll.Comm, nodes *coll.Placement) coll.Comm { return c.Node(nodes).Shift(2) },
		"0 of [4 6 0]": func(c coll.Comm, _ *coll.Placement) coll.Comm {
			return c.Shift(3).Subset(coll.ActiveSet{Start: 1, Stride: 2, Size: 3})
		},
	} {
		var me int
		var peers []int
		for _, op := range record(t, call, 4, func(c coll.Comm, a coll.Args) {
			c = view(c, a.Nodes)
			for peer := range c.Size() {
				c.Wait(c.Send(peer, coll.Span{}))
			}
			me = c.Rank()
		}) {
			peers = append(peers, op.Peer)
		}
		wantText(t, fmt.Sprint(me, " of ", peers), want)
	}
}

func TestMisuseIsAnErrorWithItsSourceLine(t *testing.T) {
	for part, misuse := range map[string]func(c coll.Comm, s coll.Span){
		"peer 2 is not a rank":      func(c coll.Comm, s coll.Span) { c.Send(2, s) },
		"peer -1 is not a rank":     func(c coll.Comm, s coll.Span) { c.Recv(-1, s) },
		"root 2 is not a rank":      func(c coll.Comm, _ coll.Span) { c.Shift(2) },
		"the subset 0:1:1 lacks":    func(c coll.Comm, _ coll.Span) { c.Subset(coll.ActiveSet{Stride: 1, Size: 1}) },
		"is not number 0 of a view": func(c coll.Comm, _ coll.Span) { c.View(2, 0, func(i int) int { return i }) },
		"a view maps a peer to":     func(c coll.Comm, s coll.Span) { c.View(3, 1, func(i int) int { return i }).Send(2, s) },
		"channel key -1":            func(c coll.Comm, _ coll.Span) { c.Channel(-1) },
		"too large at this depth":   func(c coll.Comm, _ coll.Span) { c.Channel(1 << 20).Channel(1 << 21) },
		"the length is negative":    func(c coll.Comm, _ coll.Span) { c.Scratch(-1) },
		"divisor must be positive":  func(c coll.Comm, s coll.Span) { c.Divide(s, 0) },
		"Split into 0 blocks":       func(_ coll.Comm, s coll.Span) { s.Split(0) },
		"need not be consecutive":   func(_ coll.Comm, s coll.Span) { coll.BlocksOf(1, s.First).Range(0, 1) },
		"at depth 0":                func(c coll.Comm, _ coll.Span) { c.Window(2, 0, func(coll.Comm, int) {}) },
		"no earlier lane signals":   func(c coll.Comm, _ coll.Span) { c.Await(&coll.Events{}, 0) },
		"signalled twice":           func(c coll.Comm, _ coll.Span) { e := &coll.Events{}; c.Signal(e, 0); c.Signal(e, 0) },
		"a request of another lane": func(c coll.Comm, s coll.Span) {
			r := c.Send(0, s)
			c.Lanes(func(c coll.Comm) { c.Wait(r) })
		},
		"the Comm of its parent": func(c coll.Comm, s coll.Span) { c.Lanes(func(coll.Comm) { c.Send(0, s) }) },
	} {
		_, err := bind(t, allreduce(2), func(c coll.Comm, a coll.Args) { misuse(c, a.Src) }).Rank(1)
		wantError(t, err, part)
		if e, ok := errors.AsType[*coll.PanicError](err); !ok || e.Rank != 1 || !strings.Contains(e.Site, "comm_test.go:") {
			t.Errorf("%s: got %v, want a PanicError of rank 1 in this file", part, err)
		}
	}
}
