package real_test

import (
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

// padded is a bcast of 4 elements on 3 ranks. Their last two go first, and then some from the front, into a given room.
func padded(memory coll.Memory, room, sent int) *coll.Program {
	run := func(c coll.Comm, a coll.Args) {
		if c.Rank() > 0 {
			c.Wait(c.Recv(0, a.Dst.Slice(2, 4)))
			c.Wait(c.Recv(0, a.Dst.Slice(0, room)))
		}
		for peer := 1; peer < c.Size() && c.Rank() == 0; peer++ {
			c.Wait(c.Send(peer, a.Dst.Slice(2, 4)))
			c.Wait(c.Send(peer, a.Dst.Slice(0, sent)))
		}
	}
	alg := &coll.Algorithm{Collective: coll.Bcast, Name: "padded", Run: run, LongerReceives: true}
	call := coll.Call{Collective: coll.Bcast, Ranks: 3, Count: 4, DType: coll.Int16, Memory: memory}
	return must(coll.Bind(alg, call, nil))
}

func TestLongerReceives(t *testing.T) {
	team := start(t, 3)
	judge(t, team, "a longer receive", padded(coll.Host, 4, 2), false)
	judge(t, team, "equal lengths", padded(coll.Host, 2, 2), false)
	judge(t, team, "a message that is too short", padded(coll.Host, 4, 1), true)
	wantFault(t, padded(coll.Host, 2, 3), "message 2 has 3 elements, and its receive 2")
}

// direct sends each block of a v-collective straight to where it belongs.
func direct(c coll.Comm, a coll.Args, whole bool) {
	room := c.Scratch(a.Src.Len)
	c.Copy(room, a.Src)
	var requests []coll.Request
	for peer := range c.Size() {
		out := room
		if whole {
			out = a.SrcBlocks(c).On(room).At(peer)
		}
		requests = append(requests, c.Recv(peer, a.DstBlocks(c).At(peer)), c.Send(peer, out))
	}
	c.Wait(requests...)
}

func TestGapsStayUntouched(t *testing.T) {
	team := start(t, 3)
	for _, collective := range []coll.Collective{coll.Allgatherv, coll.Alltoallv} {
		for _, inPlace := range []bool{false, true} {
			for _, swapsGaps := range []bool{false, true} {
				run := func(c coll.Comm, a coll.Args) {
					direct(c, a, collective == coll.Alltoallv)
					if gap := a.Dst.Slice(3, 4); swapsGaps && c.Rank() == 0 {
						c.Wait(c.Send(1, gap))
					} else if swapsGaps && c.Rank() == 1 {
						c.Wait(c.Recv(0, gap))
					}
				}
				call := coll.Call{Collective: collective, Ranks: 3, Count: 2, Displs: []int{7, 1, 4}, InPlace: inPlace}
				alg := &coll.Algorithm{Collective: collective, Name: "direct", Run: run}
				p := testkit.Must(coll.Bind(alg, call, nil))(t)
				judge(t, team, "another rank's gap", p, swapsGaps)
			}
		}
	}
}

func TestWhereAReduceScatterLeavesItsResult(t *testing.T) {
	ring := testkit.Must(algos.Registry().Find(coll.ReduceScatter, "ring"))(t)
	team := start(t, 3)
	for _, front := range []bool{false, true} {
		for _, mpi := range []bool{false, true} {
			run := func(c coll.Comm, a coll.Args) {
				own := a.SrcBlocks(c).At(c.Rank())
				a.Dst = own
				ring.Run(c, a)
				if front {
					c.Copy(a.Src.Slice(0, own.Len), own)
				}
			}
			alg := &coll.Algorithm{Collective: coll.ReduceScatter, Name: "placed", Run: run, Params: ring.Params}
			call := coll.Call{Collective: coll.ReduceScatter, Ranks: 3, Count: 2, InPlace: true, MPILayout: mpi}
			judge(t, team, "the other layout", testkit.Must(coll.Bind(alg, call, nil))(t), mpi && !front)
		}
	}
}

func TestAnExscanInPlaceKeepsTheFirstBuffer(t *testing.T) {
	dst := span(coll.DstBuffer, 0, 4)
	spoil := coll.Op{Kind: coll.OpCopy, Dst: dst, A: span(coll.ScratchBuffer, 0, 4), After: []int{0}}
	wantFault(t, stored(t, []coll.Call{{Collective: coll.Exscan, Ranks: 2, Count: 4, InPlace: true}},
		[]coll.Op{{Kind: coll.OpSend, Peer: 1, A: dst}, spoil}, []coll.Op{{Kind: coll.OpRecv, Dst: dst}},
	), "wrong result on rank 0")
}
