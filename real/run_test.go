package real_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/real"
)

func TestCatalogue(t *testing.T) {
	for _, ranks := range []int{1, 2, 5, 8} {
		programs := catalogue(ranks, coll.Host, 0, 3, 4999, 64)
		if results, err := start(t, ranks).Run(programs, once); err != nil || len(results) < 200 {
			t.Errorf("%d results on %d ranks: %v", len(results), ranks, err)
		}
	}
}

func TestEveryTypeAndOperator(t *testing.T) {
	if results, err := start(t, 3).Run(everyReduction(3, coll.Host), once); err != nil || len(results) != 2*(5*5+10*11) {
		t.Errorf("%d results: %v", len(results), err)
	}
}

func TestCallsTogether(t *testing.T) {
	bind := func(text string, call coll.Call) *coll.Program { return testkit.Must(bind(text, call, nil))(t) }
	both := testkit.Must(coll.Together(
		bind("allreduce ring",
			coll.Call{Ranks: 6, Count: 50, Op: coll.Max, Set: coll.ActiveSet{Start: 5, Stride: -2, Size: 3}}),
		bind("bcast dbt", coll.Call{Ranks: 6, Count: 33, Root: 2, Set: coll.ActiveSet{Start: 1, Stride: 1, Size: 4}}),
	))(t)
	testkit.Must(start(t, 6).Run([]*coll.Program{both,
		bind("alltoall bruck", coll.Call{Ranks: 6, Count: 5, DType: coll.Complex128})}, once))(t)
}

func TestGalleryFails(t *testing.T) {
	for _, c := range []struct {
		name string
		call coll.Call
		want string
	}{
		{"allreduce broken_remainder", coll.Call{Ranks: 3, Count: 100_000}, "dst[99999]"},
		{"allreduce broken_total_count", coll.Call{Ranks: 2, Count: 8}, "out of bounds"},
		{"allreduce broken_inplace_alias", coll.Call{Ranks: 3, Count: 3, InPlace: true, DType: coll.Int8}, "wrong result"},
		{"allreduce broken_inplace_second_call", coll.Call{Ranks: 2, Count: 2, InPlace: true}, "in start 2"},
		{"allreduce broken_avg_last_round", coll.Call{Ranks: 3, Count: 1, Op: coll.Avg, DType: coll.BFloat16},
			"wrong result"},
		{"allreduce broken_bcube", coll.Call{Ranks: 6, Count: 1, Op: coll.LAnd, DType: coll.Uint16}, "wrong result"},
		{"bcast broken_stale_state", coll.Call{Ranks: 2, Count: 1}, "in start 2"},
		{"bcast broken_segments", coll.Call{Ranks: 2, Count: 20}, "cut differently"},
		{"reduce broken_input_modified", coll.Call{Ranks: 2, Count: 1}, "which is the caller's input"},
		{"reduce broken_uninitialized", coll.Call{Ranks: 2, Count: 1}, "wrong result"},
		{"alltoall broken_early_return", coll.Call{Ranks: 2, Count: 1}, "without waiting"},
		{"alltoallv broken_skipped_empty", coll.Call{Ranks: 2, Counts: []int{1, 0, 1, 1}},
			"rank 0 sends 0 messages with 0 bytes to rank 1, which receives 1"},
		{"allgather broken_loopback_step", coll.Call{Ranks: 3, Count: 1}, "wrong result"},
		{"allgather broken_one_tag", coll.Call{Ranks: 2, Count: 2}, "wrong result"},
		{"allgather broken_send_first", coll.Call{Ranks: 3, Count: 1},
			"deadlock: every rank waits for another\n  rank 0 waits for op 1: send dst[0:1] to rank 1"},
		{"allgather broken_placement_index", coll.Call{Ranks: 4, Count: 1, Nodes: []int{0, 1, 0, 1}}, "wrong result"},
		{"barrier broken_short_barrier", coll.Call{Ranks: 3}, "rank 0 leaves the barrier without having heard from rank 1"},
		{"barrier broken_odd_pairs", coll.Call{Ranks: 3}, "rank 2 panics"},
	} {
		wantFault(t, testkit.Must(bind(c.name, c.call, nil))(t), c.want)
	}
	endless := coll.Algorithm{Collective: coll.Barrier, Name: "endless", Run: func(c coll.Comm, _ coll.Args) {
		for {
			c.Wait(c.Send(0, coll.Span{}))
		}
	}}
	wantFault(t, testkit.Must(coll.Bind(&endless, coll.Call{Collective: coll.Barrier, Ranks: 1}, nil))(t),
		"without coming to an end")
}

func span(kind coll.BufferKind, off, n int) coll.Span {
	return coll.Span{Buf: kind.At(0), Off: off, Len: n}
}

func stored(t *testing.T, calls []coll.Call, ranks ...[]coll.Op) *coll.Program {
	t.Helper()
	s := coll.Schedule{Calls: calls}
	for _, ops := range ranks {
		s.Programs = append(s.Programs, coll.RankProgram{Ops: ops, Scratch: []coll.Scratch{{Len: 4}}})
	}
	return testkit.Must(s.Program())(t)
}

func TestSpansOutsideTheirBuffersNeverRun(t *testing.T) {
	calls, src := []coll.Call{{Collective: coll.Allreduce, Ranks: 1, Count: 4}}, span(coll.SrcBuffer, 0, 4)
	for _, dst := range []coll.Span{
		span(coll.DstBuffer, 1, 4), span(coll.DstBuffer, -1, 4), span(coll.DstBuffer, 0, -4),
		span(coll.DstBuffer, math.MaxInt-1, 4),
		span(coll.DstBuffer, 0, math.MaxInt), span(coll.ScratchBuffer, 1, 4), span(coll.NoBuffer, 0, 4),
		{Buf: coll.ScratchBuffer.At(1), Len: 4}, {Buf: coll.ScratchBuffer.At(-1), Len: 4},
		{Buf: coll.DstBuffer.At(1), Len: 4},
	} {
		wantFault(t, stored(t, calls, []coll.Op{{Kind: coll.OpCopy, Dst: dst, A: src}}), "out of bounds")
	}
	wantFault(t, stored(t, calls, []coll.Op{{Kind: coll.OpCopy, Dst: span(coll.DstBuffer, 0, 3), A: src}}),
		"lengths, 3 and 4 elements")
	wantFault(t, stored(t, calls,
		[]coll.Op{{Kind: coll.OpCopy, Dst: span(coll.DstBuffer, 0, 3), A: span(coll.DstBuffer, 1, 3)}}), "overlaps")
}

var (
	bcastOf2      = []coll.Call{{Collective: coll.Bcast, Ranks: 2, Count: 2}}
	first, second = span(coll.DstBuffer, 0, 1), span(coll.DstBuffer, 1, 1)
)

// graphRules are schedules that are right only if a rule of the graph is kept.
func graphRules() map[string]*coll.Schedule {
	room, pause := span(coll.ScratchBuffer, 0, 1), int64(time.Millisecond)*1000
	send := func(s coll.Span, tag int64, after ...int) coll.Op {
		return coll.Op{Kind: coll.OpSend, Peer: 1, Tag: tag, A: s, After: after}
	}
	recv := func(s coll.Span, tag int64, after ...int) coll.Op {
		return coll.Op{Kind: coll.OpRecv, Tag: tag, Dst: s, After: after}
	}
	all := map[string]*coll.Schedule{}
	for name, ops := range map[string][2][]coll.Op{
		"listed order": {
			{{Kind: coll.OpCalc, N: pause}, send(first, 0, 0), send(second, 0)},
			{recv(first, 0), recv(second, 0)},
		},
		"tags that differ only in their top bits": {
			{send(first, 1<<62), send(second, 0)},
			{recv(second, 0), recv(first, 1<<62)},
		},
		"after_start does not wait for completion": {
			{send(first, 0), {Kind: coll.OpSend, Peer: 1, Tag: 1, A: second, AfterStart: []int{0}}},
			{recv(second, 1), recv(first, 0, 0)},
		},
		"a buffered send copies, and completes": {
			{
				{Kind: coll.OpCopy, Dst: room, A: first}, {Kind: coll.OpSend, Peer: 1, A: room, Buffered: true, After: []int{0}},
				{Kind: coll.OpCopy, Dst: room, A: second, After: []int{1}},
				{Kind: coll.OpSend, Peer: 1, Tag: 1, A: room, Buffered: true, After: []int{2}},
			},
			{recv(second, 1), recv(first, 0, 0)},
		},
		"ready together": {
			{
				{Kind: coll.OpNop}, {Kind: coll.OpCopy, Dst: room, A: second, AfterStart: []int{0}},
				{Kind: coll.OpCopy, Dst: room, A: first},
				send(room, 0, 1, 2), send(second, 0),
			},
			{recv(first, 0), recv(second, 0)},
		},
	} {
		all[name] = &coll.Schedule{Calls: bcastOf2,
			Programs: []coll.RankProgram{{Ops: ops[0], Scratch: []coll.Scratch{{Len: 1}}}, {Ops: ops[1]}}}
	}
	return all
}

func TestRulesOfTheGraph(t *testing.T) {
	for name, s := range graphRules() {
		if _, err := start(t, 2).Run([]*coll.Program{testkit.Must(s.Program())(t)}, once); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	// The second send may not start before the first, which waits for an answer to it.
	wantFault(t, stored(t, bcastOf2,
		[]coll.Op{{Kind: coll.OpRecv, Peer: 1}, {Kind: coll.OpSend, Peer: 1, A: first, After: []int{0}},
			{Kind: coll.OpSend, Peer: 1, A: second}},
		[]coll.Op{{Kind: coll.OpRecv, Dst: first}, {Kind: coll.OpRecv, Dst: second}, {Kind: coll.OpSend, After: []int{1}}},
	), "deadlock")
}

// relay has rank 0 compute for 2 ms, and then send to rank 1, which answers.
var relay = coll.Schedule{Programs: []coll.RankProgram{
	{Ops: []coll.Op{{Kind: coll.OpCalc, N: 2e9}, {Kind: coll.OpSend, Peer: 1, A: coll.Span{Len: 100}, After: []int{0}},
		{Kind: coll.OpRecv, Peer: 1}}},
	{Ops: []coll.Op{{Kind: coll.OpRecv, Dst: coll.Span{Len: 100}}, {Kind: coll.OpSend, After: []int{0}}}},
}}

// checkRelay holds the result of relay to what must be so on any machine.
func checkRelay(r real.Result) error {
	if len(r.Timeline) != 2 || len(r.Timeline[0]) != 3 || len(r.Timeline[1]) != 2 {
		return errors.New("the timeline lacks operations")
	}
	calc := r.Timeline[0][0]
	send := r.Timeline[0][1]
	recv := r.Timeline[1][0]
	answer := r.Timeline[1][1]
	switch {
	case r.Min < 2*time.Millisecond || r.Median < r.Min || r.Max < r.Median || r.Repeats != 3:
		return errors.New("the times are impossible")
	case calc.End-calc.Start < 2*time.Millisecond || min(calc.Start, recv.Start) != 0:
		return errors.New("the timeline does not start with the calc")
	case send.Start < calc.End || recv.End < send.Start || answer.Start < recv.End || r.Timeline[0][2].End < answer.Start:
		return errors.New("the timeline has an effect before its cause")
	}
	return nil
}

func TestTimesAndTimeline(t *testing.T) {
	results := testkit.Must(start(t, 2).Run([]*coll.Program{testkit.Must(relay.Program())(t)},
		real.Options{Repeats: 3, Timeline: true}))(t)
	if err := checkRelay(results[0]); err != nil {
		t.Errorf("%v: %+v", err, results[0])
	}
}

func TestRefusalsComeFirstAndLeaveTheTeamUsable(t *testing.T) {
	team := start(t, 2)
	fine := testkit.Must(bind("allreduce ring", coll.Call{Ranks: 2, Count: 4}, nil))(t)
	for want, call := range map[string]coll.Call{
		"are free":           {Ranks: 2, Count: 1 << 53},
		"integer Call.DType": {Ranks: 2, Count: 4, Op: coll.BXor},
		"use max or min":     {Ranks: 2, Count: 4, Op: coll.MaxLoc},
		"real-valued":        {Ranks: 2, Count: 4, DType: coll.Complex64},
		"on a GPU":           {Ranks: 2, Count: 4, DType: coll.Int128, Memory: coll.CUDA},
		"the team has 2":     {Ranks: 3, Count: 4},
	} {
		results, err := team.Run([]*coll.Program{fine, testkit.Must(bind("allreduce knomial", call, nil))(t)}, once)
		if _, isFault := errors.AsType[*real.FaultError](err); isFault || err == nil || results != nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v and %v, want a refusal with %q", call.Flags(), results, err, want)
		}
	}
	testkit.Must(team.Run([]*coll.Program{fine}, once))(t)
	if err := team.Close(); err != nil {
		t.Error(err)
	}
	if _, err := team.Run([]*coll.Program{fine}, once); err == nil {
		t.Error("a closed team runs")
	}
}

func TestHangs(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	stuck := testkit.Must(coll.Bind(&coll.Algorithm{Collective: coll.Fanin, Name: "stuck",
		Run: func(c coll.Comm, _ coll.Args) {
			if c.Rank() == 1 {
				<-release
			}
		}}, coll.Call{Collective: coll.Fanin, Ranks: 2}, nil))(t)
	slow := stored(t, nil, []coll.Op{{Kind: coll.OpRecv, Peer: 1}},
		[]coll.Op{{Kind: coll.OpCalc, N: 1e18}, {Kind: coll.OpSend, After: []int{0}}})
	for p, want := range map[*coll.Program]string{stuck: "rank 1 hangs",
		slow: "rank 0 waits for op 0: recv nothing from rank 1\n  rank 1 is in op 0: calc"} {
		team := testkit.Must(real.Start(t.Context(), real.Config{Ranks: 2, Timeout: 500 * time.Millisecond}))(t)
		if _, err := team.Run([]*coll.Program{p}, once); err == nil || !strings.Contains(err.Error(), want) ||
			team.Close() == nil {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	team, err := real.Start(ctx, real.Config{Ranks: 2, Timeout: time.Hour})
	if err == nil {
		defer team.Close() //nolint:errcheck // it repeats the error of Run
		_, err = team.Run([]*coll.Program{slow}, once)
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a cancelled run returns %v", err)
	}
}

func TestAnIdleTeamDoesNotTimeOut(t *testing.T) {
	team := testkit.Must(real.Start(t.Context(), real.Config{Ranks: 1, Timeout: 300 * time.Millisecond}))(t)
	time.Sleep(600 * time.Millisecond)
	if err := team.Close(); err != nil {
		t.Error(err)
	}
}
