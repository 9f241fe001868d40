package coll_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

func src(lo, hi int) coll.Span { return coll.Span{Buf: coll.SrcBuffer.At(0), Off: lo, Len: hi - lo} }
func dst(lo, hi int) coll.Span { return coll.Span{Buf: coll.DstBuffer.At(0), Off: lo, Len: hi - lo} }

func idle(coll.Comm, coll.Args) {}

func bind(t *testing.T, call coll.Call, run func(coll.Comm, coll.Args)) *coll.Program {
	t.Helper()
	return testkit.Must(coll.Bind(&coll.Algorithm{Collective: call.Collective, Name: "test", Run: run}, call, nil))(t)
}

// allreduce returns a call on which tests issue whatever they like.
func allreduce(ranks int) coll.Call {
	return coll.Call{Collective: coll.Allreduce, Ranks: ranks, Count: 4}
}

// record returns the operations of one rank.
func record(t *testing.T, call coll.Call, rank int, run func(coll.Comm, coll.Args)) []coll.Op {
	t.Helper()
	return testkit.Must(bind(t, call, run).Rank(rank))(t).Ops
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("got %s, want %s", text, want)
	}
}
