package verify

import (
	"fmt"
	"math/bits"
	"runtime"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/probe"
)

// An algorithm sees how often its call has run before. Each call has new input,
// and must receive all that it sends, so a right one owes nothing to those
// before it. A later call is therefore proved once it has the same operations as
// a proved one; otherwise it is run after the first, on that one's scratch.

// laterCalls are the numbers checked after call 0. Real counters wrap at 2^8 and 2^16.
var laterCalls = []int{1, 2, 3, 1<<8 - 1, 1 << 8, 1<<16 - 1, 1 << 16}

// LaterCalls returns the numbers of the calls that [Check] proves on a team
// besides the first, which is number 0.
func (o *Options) LaterCalls(ranks int) []int {
	var numbers []int
	switch {
	case o.Repeat == RepeatNever:
	case o.Repeat == RepeatSmall && ranks > RepeatRanks:
		numbers = laterCalls[:1]
	default:
		numbers = laterCalls
	}
	if o.Call > 0 && !slices.Contains(numbers, o.Call) {
		return append(slices.Clip(numbers), o.Call)
	}
	return numbers
}

// settleCalls runs the first call of a plan, and the later ones that differ from it.
func (m *machine) settleCalls(p plan, later []int) (findings, error) {
	found, err := m.settle(p)
	proved := []fingerprint{m.fingerprint()}
	if p.log != nil && p.log.Source != nil && !p.log.SawNumber {
		later = nil // the script cannot tell them from the first
	}
	if len(later) > 0 && len(m.ranks) > 1<<12 && !found.hasFault() {
		m.shed()
	}
	for _, number := range later {
		if err != nil || found.hasFault() || len(p.program.Parts()) == 0 {
			break
		}
		mark, ends := m.fingerprintOf(p, number)
		if ends && slices.Contains(proved, mark) {
			continue
		}
		proved = append(proved, mark)
		p.later = number
		var more findings
		more, err = m.settleApart(p)
		for _, f := range more {
			found.put(f.inCall(number))
		}
	}
	if err == nil && !found.hasFault() {
		for _, f := range m.checkSymmetry(p) {
			found.put(f)
		}
	}
	return found.settled(false), err
}

// shed frees what only a run in progress needs, so that the next pass does not grow on top of it.
func (m *machine) shed() {
	m.pool.Close()
	m.nodes, m.edges = arena[node]{}, arena[edge]{}
	m.links, m.byEnds = nil, nil
	runtime.GC()
}

// inCall returns the finding as one of a later call.
func (f finding) inCall(number int) finding {
	when := fmt.Sprintf("in call %d of a row that starts with call 0, ", number)
	if number == 1 {
		when = "in the second of two calls in a row, "
	}
	return finding{kind: f.kind, call: number, text: func(t *teller) string { return when + f.text(t) }}
}

// A fingerprint stands for a list of operations. Two different lists share one by a chance of 2^-64.
type fingerprint uint64

func (f *fingerprint) add(a, b int) {
	hi, lo := bits.Mul64(uint64(*f)^uint64(a)^0x9e3779b97f4a7c15, uint64(b)^0xd6e8feb86659fd93)
	*f = fingerprint(hi ^ lo)
}

func (f *fingerprint) addOp(op *coll.Op) {
	kind := int(op.Kind) << 3
	if op.Gaps {
		kind |= 1
	}
	if op.Buffered {
		kind |= 2
	}
	if op.InMessage {
		kind |= 4
	}
	kind |= int(op.Class.Protocol)<<60 | int(op.Class.Port)<<8 | int(op.Class.Worker)<<16
	kind ^= int(op.Class.Slots)<<50 ^ int(op.Class.Group)<<56
	f.add(kind|op.Peer<<24, int(op.Tag)+int(op.N))
	spans, n := op.Spans()
	for i := range n {
		f.add(spans[i].Off, spans[i].Len)
		f.add(int(spans[i].Buf), 0)
	}
	for _, d := range op.After {
		f.add(d, 1)
	}
	for _, d := range op.AfterStart {
		f.add(d, 2)
	}
}

// addEnd takes in what a rank has left in its recorder.
func (f *fingerprint) addEnd(r *coll.Recorder) {
	for _, scratch := range r.Scratch {
		f.add(scratch.Len, int(scratch.Memory))
	}
	f.add(len(r.Unwaited), 3)
}

// fingerprint returns that of the first call, which the machine has just run.
func (m *machine) fingerprint() (all fingerprint) {
	for _, r := range m.ranks {
		all.add(int(r.fingerprint), 0)
	}
	return all
}

// fingerprintOf lists a later call without running it. It gives up if that
// fails or is much longer than the first, and a run then tells why.
func (m *machine) fingerprintOf(p plan, number int) (all fingerprint, ends bool) {
	defer m.pulse.at.Store(idle)
	var one fingerprint
	rank, ops := 0, 0
	recorder := coll.Recorder{Repeat: number, Probe: p.log, Visit: func(op *coll.Op) {
		ops++
		if ops > len(m.ranks[rank].ops) {
			panic(probe.ErrCostly)
		}
		one.addOp(op)
		m.pulse.beat(rank, ops)
	}}
	for ; rank < len(m.ranks); rank++ {
		one, ops = 0, 0
		m.pulse.beat(rank, 0)
		if recorder.Record(p.program, rank) != nil || p.ctx.Err() != nil {
			return 0, false
		}
		one.addEnd(&recorder)
		all.add(int(one), 0)
	}
	return all, true
}

// A shape sums up a run's operations without their lengths and offsets: which
// kinds a rank has with which peers and buffers, up to three of each, and how it
// starts. It changes where an algorithm takes another branch.
type shape struct {
	sum    fingerprint
	counts [1 << 10]uint8
}

func (s *shape) add(rank, index int32, op *coll.Op) {
	const start, alike = 8, 3
	var kind fingerprint
	kind.add(int(op.Kind)|int(op.Dst.Buf.Kind())<<8|int(op.A.Buf.Kind())<<10|int(op.B.Buf.Kind())<<12,
		int(rank)<<32|op.Peer)
	if count := &s.counts[kind%fingerprint(len(s.counts))]; *count < alike {
		*count++
		s.sum += kind
	}
	if index < start {
		kind.add(int(index), int(op.Tag))
		s.sum += kind
	}
}
