package real

import (
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
)

func synchronises(part coll.Part) bool { return !part.Call.Collective.HasData() }

// checkSynchronisation checks the calls that have no data. It runs the operations of each
// again, with messages that list the ranks of which their sender has had word. Every call has a
// list of its own, so that the messages of one cannot make up for those that another lacks.
func (r *rank) checkSynchronisation(p *coll.Program, start int) (fault string, err error) {
	if !slices.ContainsFunc(p.Parts(), synchronises) {
		return "", nil
	}
	g := gossip{width: (p.Ranks() + 7) / 8}
	for _, part := range p.Parts() {
		if !synchronises(part) || part.Call.Members().Member(r.id) < 0 {
			continue
		}
		alone := p
		if part.Algorithm != nil && len(p.Parts()) > 1 {
			if alone, err = coll.Bind(part.Algorithm, part.Call, part.Settings); err != nil {
				return "", err
			}
		}
		stream, err := alone.RankAfter(r.id, start)
		if err != nil {
			return "", err
		}
		g.add(part, stream.Ops)
	}
	lists, err := r.spread(&g)
	if err != nil {
		return "", err
	}
	for i, part := range g.parts {
		members := part.Call.Members()
		for first, last := part.Layout.Awaited(members.Member(r.id)); first <= last; first++ {
			if peer := members.Rank(first); lists[i*g.width+peer/8]>>(peer%8)&1 == 0 {
				return fmt.Sprintf("rank %d leaves the %v without having heard from rank %d",
					r.id, part.Call.Collective, peer), nil
			}
		}
	}
	return "", nil
}

// gossip is the operations of one rank that pass on its lists. Those lie in dst, with a bit for each rank.
type gossip struct {
	parts []coll.Part
	ops   []coll.Op
	// width is the bytes of a list, and room those of the scratch in which lists arrive.
	width, room int
}

// add has each send of a call carry a copy of its list, and each receive add to that before it counts as complete.
func (g *gossip) add(part coll.Part, ops []coll.Op) {
	list := coll.Span{Buf: coll.DstBuffer.At(0), Off: len(g.parts) * g.width, Len: g.width}
	g.parts = append(g.parts, part)
	starts, ends := make([]int, len(ops)), make([]int, len(ops))
	renumbered := func(old, by []int) (fresh []int) {
		for _, i := range old {
			fresh = append(fresh, by[i])
		}
		return fresh
	}
	for i, old := range ops {
		op := coll.Op{Peer: old.Peer, Tag: old.Tag}
		op.After, op.AfterStart = renumbered(old.After, ends), renumbered(old.AfterStart, starts)
		starts[i] = len(g.ops)
		switch old.Kind {
		case coll.OpSend:
			op.Kind, op.A = coll.OpSend, list
			op.Buffered = true
		case coll.OpRecv:
			op.Kind, op.Dst = coll.OpRecv, coll.Span{Buf: coll.ScratchBuffer.At(0), Off: g.room, Len: g.width}
			g.room += g.width
			g.ops = append(g.ops, op)
			op = coll.Op{Kind: coll.OpReduce, Dst: list, A: list, B: op.Dst, After: []int{starts[i]}}
		default:
		}
		ends[i] = len(g.ops)
		g.ops = append(g.ops, op)
	}
}

// spread runs the gossip of all ranks, and returns this one's lists.
func (r *rank) spread(g *gossip) ([]byte, error) {
	call := coll.Call{
		Collective: coll.Allreduce, Ranks: r.team.config.Ranks, Count: len(g.parts) * g.width,
		DType: coll.Uint8, Op: coll.BOr, InPlace: true,
	}
	schedule := coll.Schedule{Calls: []coll.Call{call}, Programs: make([]coll.RankProgram, call.Ranks)}
	schedule.Programs[r.id] = coll.RankProgram{Ops: g.ops, Scratch: []coll.Scratch{{Len: g.room}}}
	program, err := schedule.Program()
	if err != nil {
		return nil, err
	}
	compiled, memory, err := r.ownPlan(program, firstProgramID)
	if err != nil {
		return nil, err
	}
	lists := memory.Region(coll.Span{Buf: coll.DstBuffer.At(0), Len: call.Count}).Host
	for i := range g.parts {
		lists[i*g.width+r.id/8] = 1 << (r.id % 8)
	}
	if _, err := r.vote(ballot{}); err != nil {
		return nil, err
	}
	_, err = r.start(compiled, nil)
	return lists, err
}
