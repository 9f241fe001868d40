package site_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/site"
	"github.com/collsim/collsim/internal/testkit"
)

func TestHereNamesTheAlgorithmsLinesAndNoOthers(t *testing.T) {
	var line int
	helper := func(c coll.Comm, a coll.Args) {
		_, _, line, _ = runtime.Caller(0)
		c.Divide(a.Dst, 2)
	}
	alg := &coll.Algorithm{Collective: coll.Bcast, Name: "test", Run: func(c coll.Comm, a coll.Args) { helper(c, a) }}
	p := testkit.Must(coll.Bind(alg, coll.Call{Collective: coll.Bcast, Ranks: 1, Count: 1}, nil))(t)
	got := ""
	r := coll.Recorder{Visit: func(*coll.Op) { got = site.Here() }}
	if err := r.Record(p, 0); err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprintf("site/site_test.go:%d, from site/site_test.go:%d", line+1, line+3); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
