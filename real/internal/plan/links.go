package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/mix"
	"github.com/collsim/collsim/internal/base/units"
)

// A Link is the messages that one rank sends to, or receives from, another under one tag.
type Link struct {
	Start, From, To int
	Tag             int64
	Send            bool
}

// Traffic sums up the messages of a link.
type Traffic struct {
	Messages, Bytes int
	// Digest depends on the length of each, in order.
	Digest uint64
	// Lengths has the elements of each, if the program lets a receive be longer than its message.
	Lengths []int `json:",omitzero"`
	// Exact then marks the messages of several spans, whose receives must not be longer.
	Exact []bool `json:",omitzero"`
}

func (s *Survey) count(start int, op *coll.Op, bytes int) {
	link := Link{start, op.Peer, s.Rank, op.Tag, op.Kind == coll.OpSend}
	if link.Send {
		link.From, link.To = link.To, link.From
	}
	t := s.Links[link]
	t.Messages++
	t.Bytes += bytes
	t.Digest = mix.Add(t.Digest, uint64(bytes))
	if s.longerReceives {
		t.Lengths = append(t.Lengths, op.Len())
		t.Exact = append(t.Exact, op.InMessage)
	}
	s.Links[link] = t
}

// Balance returns a number whose sum over all ranks is 0 if each send has a receive of its length.
func (s *Survey) Balance() (sum uint64) {
	for link, traffic := range s.Links {
		digest := traffic.Digest
		for _, n := range [...]int64{
			int64(link.Start), int64(link.From), int64(link.To), link.Tag, int64(traffic.Messages), int64(traffic.Bytes),
		} {
			digest = mix.Add(digest, uint64(n))
		}
		if link.Send {
			digest = -digest
		}
		sum += digest
	}
	return sum
}

// Match names the first link whose sends and receives do not fit, given the links of all ranks.
func Match(links map[Link]Traffic) error {
	for _, link := range slices.SortedFunc(maps.Keys(links), func(a, b Link) int {
		return cmp.Or(a.Start-b.Start, a.From-b.From, a.To-b.To, cmp.Compare(a.Tag, b.Tag))
	}) {
		link.Send = false
		received := links[link]
		link.Send = true
		sent := links[link]
		fit, detail := sent.fits(received)
		if !fit {
			return fmt.Errorf("sends and receives do not match: under tag %d rank %d sends %s with %d bytes "+
				"to rank %d, which receives %d with %d%s", link.Tag, link.From, units.Plural(sent.Messages, "message"),
				sent.Bytes, link.To, received.Messages, received.Bytes, detail)
		}
	}
	return nil
}

// fits reports whether the messages fit their receives, and if not, any reason that their sums do not show.
func (t Traffic) fits(received Traffic) (fit bool, detail string) {
	switch {
	case t.Messages != received.Messages || t.Lengths == nil && t.Bytes != received.Bytes:
		return false, ""
	case t.Lengths == nil:
		return t.Digest == received.Digest, ", cut differently"
	}
	for i, n := range t.Lengths {
		if n > received.Lengths[i] || n < received.Lengths[i] && received.Exact[i] {
			return false, fmt.Sprintf("; message %d has %d elements, and its receive %d", i+1, n, received.Lengths[i])
		}
	}
	return true, ""
}

// Trim returns a stream whose receives are as long as the messages in s.Arriving, if that is set.
// The rest of each then stays as it was, on any transport and through any staging.
func (s *Survey) Trim(stream coll.RankProgram, start int) coll.RankProgram {
	if s.Arriving == nil {
		return stream
	}
	stream.Ops = slices.Clone(stream.Ops)
	matched := map[Link]int{}
	for i := range stream.Ops {
		if op := &stream.Ops[i]; op.Kind == coll.OpRecv {
			link := Link{start, op.Peer, s.Rank, op.Tag, true}
			op.Dst.Len = s.Arriving[link].Lengths[matched[link]]
			matched[link]++
		}
	}
	return stream
}
