package real

import (
	"cmp"
	"fmt"

	"github.com/collsim/collsim/coll"
)

// checkSynchronisation checks a call that has no data. It runs the same
// operations with messages that say which ranks their sender has heard from,
// and returns fault, or else that this rank has not heard from one that it must await.
func (r *rank) checkSynchronisation(p *coll.Program, start int, fault string) (string, error) {
	stream, err := p.RankAfter(r.id, start)
	if err != nil {
		return "", err
	}
	heard := coll.Span{Buf: coll.DstBuffer.At(0), Len: (p.Ranks() + 7) / 8}
	schedule := coll.Schedule{
		Calls:    []coll.Call{{Collective: coll.Allreduce, Ranks: p.Ranks(), Count: heard.Len, DType: coll.Uint8, Op: coll.BOr, InPlace: true}},
		Programs: make([]coll.RankProgram, p.Ranks()),
	}
	schedule.Programs[r.id] = withGossip(stream, heard)
	gossip, err := schedule.Program()
	if err != nil {
		return "", err
	}
	compiled, memory, err := r.ownPlan(gossip, firstProgramID)
	if err != nil {
		return "", err
	}
	bits := memory.Region(heard).Host
	bits[r.id/8] = 1 << (r.id % 8)
	if _, err := r.vote(ballot{}); err != nil {
		return "", err
	}
	if _, err := r.start(compiled, nil); err != nil {
		return "", err
	}
	for _, part := range p.Parts() {
		members := part.Call.Members()
		if members.Member(r.id) < 0 {
			continue
		}
		for first, last := part.Layout.Awaited(members.Member(r.id)); first <= last; first++ {
			if peer := members.Rank(first); bits[peer/8]>>(peer%8)&1 == 0 {
				return cmp.Or(fault, fmt.Sprintf("rank %d leaves the %v without having heard from rank %d", r.id, part.Call.Collective, peer)), nil
			}
		}
	}
	return fault, nil
}

// withGossip has each send carry a copy of heard, and each receive add to it before it counts as complete.
func withGossip(stream coll.RankProgram, heard coll.Span) (out coll.RankProgram) {
	starts, ends, room := make([]int, len(stream.Ops)), make([]int, len(stream.Ops)), 0
	renumbered := func(old, by []int) (fresh []int) {
		for _, i := range old {
			fresh = append(fresh, by[i])
		}
		return fresh
	}
	for i, old := range stream.Ops {
		op := coll.Op{Peer: old.Peer, Tag: old.Tag, After: renumbered(old.After, ends), AfterStart: renumbered(old.AfterStart, starts)}
		starts[i] = len(out.Ops)
		switch old.Kind {
		case coll.OpSend:
			op.Kind, op.A, op.Buffered = coll.OpSend, heard, true
		case coll.OpRecv:
			op.Kind, op.Dst = coll.OpRecv, coll.Span{Buf: coll.ScratchBuffer.At(0), Off: room, Len: heard.Len}
			out.Ops, room = append(out.Ops, op), room+heard.Len
			op = coll.Op{Kind: coll.OpReduce, Dst: heard, A: heard, B: op.Dst, After: []int{starts[i]}}
		default:
		}
		ends[i], out.Ops = len(out.Ops), append(out.Ops, op)
	}
	out.Scratch = []coll.Scratch{{Len: room}}
	return out
}
