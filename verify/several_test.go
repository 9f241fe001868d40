package verify_test

import (
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify"
)

func TestMessagesOfSeveralSpans(t *testing.T) {
	// Rank 0 sends the whole vector, and rank 1 receives it.
	type side func(c coll.Comm, v coll.Span)
	gather := func(c coll.Comm, v coll.Span) coll.Request { return c.SendSpans(1, v.Slice(3, 4), v.First(3)) }
	scatter := func(c coll.Comm, v coll.Span) coll.Request {
		return c.RecvSpans(0, v.Slice(3, 4), v.First(0), v.First(1), v.Slice(1, 3))
	}
	send := func(c coll.Comm, v coll.Span) { c.Wait(gather(c, v)) }
	receive := func(c coll.Comm, v coll.Span) { c.Wait(scatter(c, v)) }
	receiveInto := func(cuts ...int) side {
		return func(c coll.Comm, v coll.Span) {
			c.Wait(c.RecvSpans(0, v.Slice(cuts[0], cuts[1]), v.Slice(cuts[2], cuts[3])))
		}
	}
	for _, test := range []struct {
		name          string
		send, receive side
		kinds, phrase string
	}{
		{"cut differently", send, receive, "", ""},
		{"wrong order", send, receiveInto(0, 3, 3, 4), "wrong-result", "several_test.go"},
		{"out of bounds", send, receiveInto(4, 5, 0, 3), "out-of-bounds", "touches dst[4:5]"},
		{"overlap", send, receiveInto(2, 3, 0, 3), "race", "dst[0:3] and dst[2:3], which overlap"},
		{"too short", func(c coll.Comm, v coll.Span) { c.Wait(c.Send(1, v.First(3))) }, receive,
			"size-mismatch", "must fill all the spans"},
		{"written before the wait", func(c coll.Comm, v coll.Span) {
			saved := c.Scratch(1)
			c.Copy(saved, v.First(1))
			r := gather(c, v)
			c.Copy(v.First(1), saved)
			c.Wait(r)
		}, receive, "race", "in several spans, at verify/several_test.go"},
		{"read before the wait", send, func(c coll.Comm, v coll.Span) {
			r := scatter(c, v)
			c.Copy(c.Scratch(1), v.First(1))
			c.Wait(r)
		}, "race", "dst[0:1]"},
		{"written before the wait for the receive", send, func(c coll.Comm, v coll.Span) {
			r := scatter(c, v)
			c.Copy(v.Slice(2, 3), c.Scratch(1))
			c.Wait(r)
		}, "race", "dst[2:3]"},
		{"used after the wait, beside other work", send, func(c coll.Comm, v coll.Span) {
			r, other := scatter(c, v), c.Scratch(4)
			c.Copy(other, c.Scratch(4))
			c.Wait(r)
			c.Lanes(func(c coll.Comm) { c.Copy(other, v) })
			c.Copy(v, other)
		}, "", ""},
		{"never waited for", send, func(c coll.Comm, v coll.Span) { scatter(c, v) }, "race", "never waited for"},
	} {
		t.Run(test.name, func(t *testing.T) {
			alg := &coll.Algorithm{Collective: coll.Bcast, Name: "test", LongerReceives: true}
			alg.Run = func(c coll.Comm, a coll.Args) { []side{test.send, test.receive}[c.Rank()](c, a.Dst) }
			report := check(t, bind(t, alg, coll.Call{Ranks: 2, Count: 4}, nil), verify.Options{})
			expect(t, report.Faults, test.kinds, test.phrase)
		})
	}
}
