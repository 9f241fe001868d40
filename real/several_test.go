package real_test

import (
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

func TestMessagesOfSeveralSpans(t *testing.T) {
	// bcast sends the first n elements, with the third of them in front.
	bcast := func(n int) *coll.Program {
		alg := &coll.Algorithm{Collective: coll.Bcast, Name: "several", LongerReceives: true}
		alg.Run = func(c coll.Comm, a coll.Args) {
			if v := a.Dst; c.Rank() == 0 {
				c.Wait(c.SendSpans(1, v.Slice(2, 3), v.First(2), v.Slice(3, n)))
			} else {
				c.Wait(c.RecvSpans(0, v.Slice(2, 3), v.First(1), v.Slice(1, 2), v.Slice(3, v.Len)))
			}
		}
		return testkit.Must(coll.Bind(alg, coll.Call{Collective: coll.Bcast, Ranks: 2, Count: 8}, nil))(t)
	}
	if _, err := start(t, 2).Run([]*coll.Program{bcast(8)}, once); err != nil {
		t.Error(err)
	}
	wantFault(t, bcast(7), "message 1 has 7 elements, and its receive 8")
}
