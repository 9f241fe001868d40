package msccl

import (
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/spans"
)

// This file finds the faults of a file that a schedule could not hold, or that are plainer in the file's own terms.

func (m *File) checkBounds() *coll.Flaw {
	for p := range m.places() {
		for _, ref := range [...]chunkRef{p.src, p.dst} {
			n := m.length(p.block.gpu, ref.buffer)
			if ref.buffer != 0 && (ref.off > n || !spans.Fits(coll.Span{Off: ref.off, Len: p.count}, n)) {
				return m.stepFlaw(p, fault.OutOfBounds, "gpu %d touches %c[%d:%d], but %c has %s",
					p.block.gpu, ref.buffer, ref.off, ref.off+p.count, ref.buffer, units.Plural(n, "chunk"))
			}
		}
	}
	return nil
}

// A linkKey names a FIFO between two GPUs.
type linkKey struct{ from, to, channel int }

func (k linkKey) String() string {
	return fmt.Sprintf("the link from gpu %d to gpu %d on channel %d", k.from, k.to, k.channel)
}

func (b *threadBlock) out() linkKey { return linkKey{b.gpu, b.send, b.channel} }
func (b *threadBlock) in() linkKey  { return linkKey{b.recv, b.gpu, b.channel} }

// A link lists its sends and its receives.
type link struct {
	linkKey
	sends, receives []place
}

// links returns the links in the order of their first use.
func (m *File) links() ([]*link, *coll.Flaw) {
	var all []*link
	byKey := map[linkKey]*link{}
	find := func(key linkKey) *link {
		if byKey[key] == nil {
			byKey[key] = &link{linkKey: key}
			all = append(all, byKey[key])
		}
		return byKey[key]
	}
	for p := range m.places() {
		b := p.block
		if p.sends && b.send < 0 || p.receives && b.recv < 0 {
			return nil, m.stepFlaw(p, fault.Unmatched,
				"a step needs a peer that its thread block lacks: that has send=%d and recv=%d", b.send, b.recv)
		}
		if p.sends {
			l := find(b.out())
			l.sends = append(l.sends, p)
		}
		if p.receives {
			l := find(b.in())
			l.receives = append(l.receives, p)
		}
	}
	return all, nil
}

func (m *File) checkLinks() *coll.Flaw {
	links, flaw := m.links()
	if flaw != nil {
		return flaw
	}
	if flaw := m.checkNumbers(links); flaw != nil {
		return flaw
	}
	for _, l := range links {
		for k, send := range l.sends {
			if recv := l.receives[k]; send.count != recv.count {
				return m.flawAt(send, fault.Unmatched,
					"on %v a send of %s meets a receive of %d\nthe send: %s\nthe receive: %s",
					l.linkKey, units.Plural(send.count, "chunk"), recv.count, m.at(send), m.at(recv))
			}
		}
	}
	for _, l := range links {
		for _, end := range [][]place{l.sends, l.receives} {
			if a, b := end[0], end[len(end)-1]; a.block != b.block {
				return m.flawAt(a, fault.Race, "two thread blocks share one end of %v, so its messages may swap; "+
					"give each its own channel\nat %s\nand %s", l.linkKey, m.at(a), m.at(b))
			}
		}
	}
	return nil
}

// checkNumbers finds the links that have more sends than receives, or fewer.
// It names two of them, since a wrong peer or channel upsets two.
func (m *File) checkNumbers(links []*link) *coll.Flaw {
	var flaw *coll.Flaw
	for _, l := range links {
		var extra place
		switch sends, receives := len(l.sends), len(l.receives); {
		case sends > receives:
			extra = l.sends[receives]
		case receives > sends:
			extra = l.receives[sends]
		default:
			continue
		}
		text := fmt.Sprintf("%v has %s and %s\nwithout a match: %s",
			l.linkKey, units.Plural(len(l.sends), "send"), units.Plural(len(l.receives), "receive"), m.at(extra))
		if flaw != nil {
			flaw.Message += "\nand " + text
			break
		}
		flaw = m.flawAt(extra, fault.Unmatched, "%s", text)
	}
	return flaw
}
