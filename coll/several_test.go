package coll_test

import (
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
)

func TestSeveralSpansArePackedAsOneMessage(t *testing.T) {
	several, _ := pack(bind(t, allreduce(2), func(c coll.Comm, _ coll.Args) {
		c.Wait(c.SendSpans(1, src(3, 4), src(0, 2)), c.RecvSpans(1, dst(2, 4), dst(0, 0), dst(0, 2)))
	}))
	whole, _ := pack(bind(t, allreduce(2), func(c coll.Comm, _ coll.Args) {
		c.Wait(c.Send(1, src(0, 3)), c.Recv(1, dst(0, 4)))
	}))
	if !slices.Equal(several, whole) {
		t.Errorf("got %v, want %v", several, whole)
	}
}

func TestSeveralSpansAreRecordedAsCopies(t *testing.T) {
	ops := record(t, allreduce(2), 0, func(c coll.Comm, _ coll.Args) {
		receive := c.RecvSpans(1, dst(2, 4), dst(0, 1))
		c.Wait(receive, c.SendSpans(1, src(3, 4), src(0, 2)))
		c.Wait(c.SendSpans(1, src(1, 1), src(1, 2)), c.RecvSpans(1))
	})
	const part = " for a message of several spans "
	want := []string{
		"recv scratch[0:3] from rank 1 in several spans [] []",
		"copy dst[2:4] = scratch[0:2]" + part + "[0] []",
		"copy dst[0:1] = scratch[2:3]" + part + "[1] []",
		"copy scratch1[0:1] = src[3:4]" + part + "[] [0]",
		"copy scratch1[1:3] = src[0:2]" + part + "[3] []",
		"send scratch1[0:3] to rank 1 in several spans [4] []",
		"send src[1:2] to rank 1 [2 5] []",
		"recv nothing from rank 1 [] [6]",
	}
	if len(ops) != len(want) {
		t.Fatal(listing(ops))
	}
	for i := range ops {
		wantText(t, listing(ops[i:i+1]), want[i])
	}
}
