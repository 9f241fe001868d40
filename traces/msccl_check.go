package traces

import (
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// This file finds the faults of an MSCCL file that a schedule could not hold,
// or that are plainer in the file's own terms.

func flawf(kind, format string, args ...any) *coll.Flaw {
	return &coll.Flaw{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (m *MSCCL) checkBounds() error {
	return m.eachStep(func(b *threadBlock, s *mscclStep) error {
		for _, ref := range [...]chunkRef{s.src, s.dst} {
			if n := m.length(b.gpu, ref.buffer); ref.buffer != 0 && (ref.off < 0 || ref.off+s.count > n) {
				return flawf("out-of-bounds", "gpu %d touches %c[%d:%d], but %c has %s\nat %s",
					b.gpu, ref.buffer, ref.off, ref.off+s.count, ref.buffer, units.Plural(n, "chunk"), m.at(b, s))
			}
		}
		return nil
	})
}

// A linkKey names a FIFO between two GPUs.
type linkKey struct{ from, to, channel int }

func (k linkKey) String() string {
	return fmt.Sprintf("the link from gpu %d to gpu %d on channel %d", k.from, k.to, k.channel)
}

func (b *threadBlock) out() linkKey { return linkKey{b.gpu, b.send, b.channel} }
func (b *threadBlock) in() linkKey  { return linkKey{b.recv, b.gpu, b.channel} }

// A place is a step with its thread block.
type place struct {
	block *threadBlock
	step  *mscclStep
}

// A link lists its sends and its receives.
type link struct {
	linkKey
	sends, receives []place
}

// links returns the links in the order of their first use.
func (m *MSCCL) links() (all []*link, err error) {
	byKey := map[linkKey]*link{}
	find := func(key linkKey) *link {
		if byKey[key] == nil {
			byKey[key] = &link{linkKey: key}
			all = append(all, byKey[key])
		}
		return byKey[key]
	}
	err = m.eachStep(func(b *threadBlock, s *mscclStep) error {
		if s.sends && b.send < 0 || s.receives && b.recv < 0 {
			return flawf("unmatched", "a step needs a peer that its thread block lacks: that has send=%d and recv=%d\nat %s", b.send, b.recv, m.at(b, s))
		}
		if s.sends {
			l := find(b.out())
			l.sends = append(l.sends, place{b, s})
		}
		if s.receives {
			l := find(b.in())
			l.receives = append(l.receives, place{b, s})
		}
		return nil
	})
	return all, err
}

func (m *MSCCL) checkLinks() error {
	links, err := m.links()
	if err != nil {
		return err
	}
	at := func(p place) string { return m.at(p.block, p.step) }
	first := ""
	for _, l := range links {
		longer, n := l.sends, min(len(l.sends), len(l.receives))
		if len(l.receives) > n {
			longer = l.receives
		}
		if len(longer) > n {
			text := fmt.Sprintf("%v has %s and %s\nwithout a match: %s", l.linkKey, units.Plural(len(l.sends), "send"), units.Plural(len(l.receives), "receive"), at(longer[n]))
			if first != "" { // a wrong peer or channel upsets two links
				return flawf("unmatched", "%v\nand %s", first, text)
			}
			first = text
		}
	}
	if first != "" {
		return flawf("unmatched", "%v", first)
	}
	for _, l := range links {
		for k, send := range l.sends {
			if recv := l.receives[k]; send.step.count != recv.step.count {
				return flawf("unmatched", "on %v a send of %s meets a receive of %d\nthe send: %s\nthe receive: %s",
					l.linkKey, units.Plural(send.step.count, "chunk"), recv.step.count, at(send), at(recv))
			}
		}
	}
	for _, l := range links {
		for _, end := range [][]place{l.sends, l.receives} {
			if a, b := end[0], end[len(end)-1]; a.block != b.block {
				return flawf("race", "two thread blocks share one end of %v, so its messages may swap; give each its own channel\nat %s\nand %s", l.linkKey, at(a), at(b))
			}
		}
	}
	return nil
}

// checkLoader returns the first limit of MSCCL's loader that the file exceeds, or nil.
func (m *MSCCL) checkLoader() *coll.Flaw {
	over := func(line, n, most int, what string) *coll.Flaw {
		return flawf("loader-limit", "%s:%d has %d %s, and MSCCL's loader takes %d; some of its forks take more", m.name, line, n, what, most)
	}
	const mostBlocks, mostOnChannel, mostSteps, mostChunks = 216, 32, 256, 71
	for _, g := range m.gpus {
		if len(g.blocks) > mostBlocks {
			return over(g.line, len(g.blocks), mostBlocks, "thread blocks on a GPU")
		}
		peers := map[[2]int]int{} // by channel and direction
		for _, b := range g.blocks {
			for direction, peer := range [...]int{b.send, b.recv} {
				if key := [2]int{b.channel, direction}; peer >= 0 {
					if peers[key]++; peers[key] > mostOnChannel {
						return over(b.line, peers[key], mostOnChannel, "thread blocks on a channel")
					}
				}
			}
			if len(b.steps) > mostSteps {
				return over(b.line, len(b.steps), mostSteps, "steps in a thread block")
			}
			for _, s := range b.steps {
				if s.count > mostChunks {
					return over(s.line, s.count, mostChunks, "chunks in a step")
				}
			}
		}
	}
	return nil
}
