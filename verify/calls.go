package verify

import (
	"cmp"
	"fmt"
	"math/bits"
	"runtime"
	"slices"

	"github.com/collsim/collsim/coll"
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
	s := newSkim(p, later, m.pulse)
	defer s.stop()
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
		mark, ends := s.fingerprint(number, m.ranks)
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
		for _, f := range s.symmetry() {
			found.put(f)
		}
	}
	return found.settled(false), cmp.Or(err, p.ctx.Err())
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

// A fingerprint stands for a list of operations. Two different lists share one by a chance of about 2^-64.
type fingerprint uint64

func (f *fingerprint) add(a, b int) {
	hi, lo := bits.Mul64(uint64(*f)^uint64(a)^0x9e3779b97f4a7c15, uint64(b)^0xd6e8feb86659fd93)
	*f = fingerprint(hi ^ lo)
}

// addOp gives each field of an operation a random odd weight, which is quicker than to hash one after the other.
func (f *fingerprint) addOp(op *coll.Op) {
	what := uint64(op.Dst.Off)*0xa0761d6478bd642f + uint64(op.Dst.Len)*0xe7037ed1a0b428db +
		uint64(op.A.Off)*0x8ebc6af09c88c6e3 + uint64(op.A.Len)*0x589965cc75374cc3 +
		uint64(op.Dst.Buf)*0x1d8e4e27c47d124f + uint64(op.A.Buf)*0xeb44accab455d165
	how := uint64(op.Peer<<8 | int(op.Kind))
	if op.Kind == coll.OpReduce {
		what += uint64(op.B.Off)*0xbf58476d1ce4e5b9 + uint64(op.B.Len)*0x94d049bb133111eb +
			uint64(op.B.Buf)*0xff51afd7ed558ccd
	}
	for _, d := range op.After {
		how = how*0xc4ceb9fe1a85ec53 + uint64(2*d+1)
	}
	for _, d := range op.AfterStart {
		how = how*0xc4ceb9fe1a85ec53 + uint64(2*d+2)
	}
	f.add(int(what), int(how))
	if op.Tag|op.N != 0 || op.Gaps || op.Buffered || op.InMessage || op.Class != (coll.Class{}) {
		f.addRarities(op)
	}
}

// addRarities takes in the fields that most operations leave empty.
func (f *fingerprint) addRarities(op *coll.Op) {
	flags, c := 0, &op.Class
	for i, set := range [...]bool{op.Gaps, op.Buffered, op.InMessage} {
		if set {
			flags |= 1 << i
		}
	}
	f.add(int(op.Tag), int(op.N))
	f.add(flags, int(c.Protocol)|int(c.Port)<<8|int(c.Worker)<<16|int(c.Slots)<<24|int(c.Group)<<32)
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
