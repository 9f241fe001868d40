// Package stuck says who waits for whom in a simulation that cannot go on.
package stuck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Kind is what is missing.
type Kind uint8

// The kinds of wait.
const (
	ForSend    Kind = iota // a receive has no message
	ForReceive             // a send that is not eager has no receive
	Unreceived             // an eager message has no receive; its sender went on
)

// A Wait is a send or receive of Rank that never met its counterpart at Peer.
// A wildcard is -1.
type Wait struct {
	Kind       Kind
	Rank, Peer int
	Tag, Bytes int64
}

func (w Wait) String() string {
	tag, peer := "", fmt.Sprint("rank ", w.Peer)
	if w.Tag > 0 {
		tag = fmt.Sprintf(" with tag %d", w.Tag)
	}
	if w.Peer < 0 {
		peer = "any rank"
	}
	switch w.Kind {
	case ForSend:
		return fmt.Sprintf("rank %d waits for %s to send %d bytes%s", w.Rank, peer, w.Bytes, tag)
	case ForReceive:
		return fmt.Sprintf("rank %d waits for %s to receive %d bytes%s", w.Rank, peer, w.Bytes, tag)
	default:
		return fmt.Sprintf("%s never receives the %d bytes%s that rank %d sent", peer, w.Bytes, tag, w.Rank)
	}
}

// shown is the most waits that Explain spells out.
const shown = 6

// Explain follows the waits from the lowest rank until they close a cycle, or
// lead to a rank that waits for nobody.
func Explain(waits []Wait) string {
	if len(waits) == 0 {
		return "the schedule is stuck: operations of one rank wait for each other, or for an event that no lane signals"
	}
	slices.SortFunc(waits, func(a, b Wait) int {
		return cmp.Or(cmp.Compare(a.Kind/Unreceived, b.Kind/Unreceived), a.Rank-b.Rank, cmp.Compare(a.Kind, b.Kind),
			a.Peer-b.Peer, cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.Bytes, b.Bytes))
	})
	if waits[0].Kind == Unreceived {
		return fmt.Sprintf("the schedule leaves %d of its messages unmatched: %v", len(waits), waits[0])
	}
	first := map[int]Wait{}
	for _, w := range slices.Backward(waits) {
		if w.Kind != Unreceived {
			first[w.Rank] = w
		}
	}
	var chain []string
	seen, rank := map[int]bool{}, waits[0].Rank
	for w, ok := first[rank]; ok && !seen[rank]; w, ok = first[rank] {
		seen[rank] = true
		rank = w.Peer
		chain = append(chain, w.String())
	}
	if n := len(chain); n > shown {
		chain = append(chain[:shown-1], fmt.Sprintf("%d more wait in turn", n-shown), chain[n-1])
	}
	end := fmt.Sprintf(", which rank %d never does", rank)
	if seen[rank] {
		end = ", which closes a cycle"
	} else if rank < 0 {
		end = ", which none does"
	}
	return "the schedule is stuck: " + strings.Join(chain, "; ") + end
}
