package sim

import (
	"fmt"

	"github.com/collsim/collsim/sim/internal/stuck"
)

func faultf(format string, args ...any) error { return &FaultError{fmt.Sprintf(format, args...)} }

// checkSize refuses a message whose ends disagree. A schedule that computes no
// collective, such as one from a GOAL file, goes by the sender's size.
func (e *engine) checkSize(to, from int32, sent, expected int64) {
	if sent != expected && e.checksSizes && (sent > expected || !e.program.LongerReceives()) {
		fail(sizeFault(to, from, sent, expected))
	}
}

func sizeFault(to, from int32, sent, expected int64) error {
	return faultf("rank %d sends %d bytes to rank %d, which receives %d", from, sent, to, expected)
}

// stuck explains a simulation that ran out of events with work left.
func (c *common) stuck() error {
	var waits []stuck.Wait
	for _, e := range c.engines {
		waits = e.appendWaits(waits)
	}
	return &FaultError{stuck.Explain(waits)}
}

func (e *engine) appendWaits(waits []stuck.Wait) []stuck.Wait {
	collect := func(r int32, box mailbox, posted bool) {
		for id := box.head; box.tail != indexed && id != 0; id = e.requests.all[id].next {
			q := &e.requests.all[id]
			w := stuck.Wait{Kind: stuck.ForSend, Rank: int(r), Peer: int(q.peer), Tag: e.source.Channels.Tag(q.channel),
				Bytes: q.bytes}
			if !posted {
				w.Rank, w.Peer = w.Peer, w.Rank
				w.Kind = stuck.Unreceived
				if q.stage == takeAsk {
					w.Kind = stuck.ForReceive
				}
			}
			waits = append(waits, w)
		}
	}
	for r := e.first; r < e.first+e.count; r++ {
		e.me, e.rank = r, &e.ranks[r]
		if e.rank.sole.peer != 0 {
			e.spill()
		}
		collect(r, e.ranks[r].posted, true)
		collect(r, e.ranks[r].unexpected, false)
	}
	for key, list := range e.requests.index {
		collect(key.rank, list, key.posted)
	}
	return waits
}
