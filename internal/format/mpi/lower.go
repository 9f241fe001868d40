package mpi

import (
	"cmp"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/lockstep"
)

// A lowering makes a table of a family.
type lowering struct {
	*Table
	family *Family
	// columns has the table's column for each of the family's.
	columns []int
	// spare is where scratch starts that the algorithm does not use.
	spare Amount
	// known has the numbers of the programs so far, by their hash.
	known map[uint64][]int
	seed  maphash.Seed
}

// Lower returns the table of a family. It serves both modes for each root that the family has one for.
func Lower(f *Family) (*Table, error) {
	t := &Table{kind: f.Collective, ranks: f.Ranks, period: f.Period, remainders: f.Remainders}
	l := &lowering{Table: t, family: f, known: map[uint64][]int{}, seed: maphash.MakeSeed()}
	t.extras = [][]int{make([]int, len(f.Remainders))}
	for _, column := range f.Extras {
		if slices.Equal(column, t.extras[0]) {
			l.columns = append(l.columns, 0)
			continue
		}
		l.columns = append(l.columns, len(t.extras))
		t.extras = append(t.extras, column)
	}
	for _, room := range f.Rooms {
		t.need(l.amountAt(room))
	}
	l.spare = t.amount(t.roomPerQ, func(int) int { return t.room })
	for root, listings := range f.Listings {
		modes, err := l.bothModes(root, listings)
		if err != nil {
			return nil, err
		}
		for _, programs := range modes {
			for rank := range t.ranks {
				t.index = append(t.index, l.number(programs, rank))
			}
		}
	}
	return t, t.checkWidths()
}

func (l *lowering) amountAt(i int) Amount {
	a := l.family.Amounts[i]
	return Amount{a.PerQ, l.columns[a.Column]}
}

// number returns that of a rank's program among the distinct ones, or -1 if there are none.
func (l *lowering) number(programs [][]step, rank int) int {
	if programs == nil {
		return -1
	}
	var h maphash.Hash
	h.SetSeed(l.seed)
	for _, s := range programs[rank] {
		maphash.WriteComparable(&h, s)
	}
	for _, i := range l.known[h.Sum64()] {
		if slices.Equal(l.programs[i], programs[rank]) {
			return i
		}
	}
	l.known[h.Sum64()] = append(l.known[h.Sum64()], len(l.programs))
	l.programs = append(l.programs, programs[rank])
	return len(l.programs) - 1
}

// sequence returns the steps of each rank in a listing, or nil if that is nil.
func (l *lowering) sequence(listing *Listing) ([][]step, error) {
	if listing == nil {
		return nil, nil
	}
	times, err := lockstep.Times(listing.Programs)
	if err != nil {
		return nil, err
	}
	var tags []int64
	for _, p := range listing.Programs {
		for i := range p.Ops {
			if p.Ops[i].Kind == coll.OpDivide {
				return nil, errors.New("it divides, which MPI's operators cannot: divide only if the operator is avg")
			}
			tags = append(tags, p.Ops[i].Tag)
		}
	}
	slices.Sort(tags)
	tags = slices.Compact(tags)
	all := make([][]step, l.ranks)
	for rank, p := range listing.Programs {
		s := &sequencer{lowering: l, rank: rank, tags: tags, requestOf: map[int]int{}}
		all[rank] = s.run(p.Ops, times[rank])
		if !listing.LongerReceives {
			all[rank] = l.shortened(all[rank])
		}
		l.requests = max(l.requests, len(s.busy))
	}
	return all, nil
}

// A sequencer puts the operations of one rank in a row. It waits for a message only when a step needs it.
type sequencer struct {
	*lowering
	rank  int
	tags  []int64
	steps []step
	// requestOf has the request of each message in flight, by its operation.
	requestOf map[int]int
	busy      []bool
}

func (s *sequencer) run(ops []coll.Op, times []lockstep.Time) []step {
	order := make([]int, len(ops))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(times[a].Start, times[b].Start) })
	for _, i := range order {
		s.await(slices.DeleteFunc(slices.Clone(ops[i].After), func(before int) bool { return ops[before].Buffered }))
		s.add(i, &ops[i])
	}
	s.await(order)
	return s.steps
}

// await waits for those of some operations that are in flight. If one is the latest step, that becomes a blocking call.
func (s *sequencer) await(ops []int) {
	var requests []int
	for _, i := range ops {
		if request, inFlight := s.requestOf[i]; inFlight {
			delete(s.requestOf, i)
			s.busy[request] = false
			requests = append(requests, request)
		}
	}
	if requests == nil {
		return
	}
	if last := &s.steps[len(s.steps)-1]; last.kind <= irecv && slices.Contains(requests, last.request) {
		requests = slices.DeleteFunc(requests, func(request int) bool { return request == last.request })
		last.kind += send - isend
		last.request = 0
	}
	for _, request := range requests {
		s.steps = append(s.steps, step{kind: wait, request: request})
	}
}

func (s *sequencer) place(span coll.Span) place {
	return place{cmp.Or(span.Buf.Kind(), coll.ScratchBuffer), s.amountAt(span.Off)}
}

func (s *sequencer) add(i int, op *coll.Op) {
	local := func(kind stepKind, to, from coll.Span) {
		if s.place(to) != s.place(from) || kind == reduceStep {
			s.steps = append(s.steps, step{kind: kind, to: s.place(to), from: s.place(from), length: s.amountAt(to.Len)})
		}
	}
	switch op.Kind {
	case coll.OpSend:
		data := op.A
		if op.Buffered {
			local(copyStep, op.Dst, op.A)
			data = op.Dst
		}
		s.post(i, op, step{kind: isend, from: s.place(data), length: s.amountAt(data.Len)})
	case coll.OpRecv:
		s.post(i, op, step{kind: irecv, to: s.place(op.Dst), length: s.amountAt(op.Dst.Len)})
	case coll.OpCopy:
		local(copyStep, op.Dst, op.A)
	case coll.OpReduce: // MPI reduces into its right operand, and only operators that commute get here
		left, right := op.A, op.B
		if s.place(op.Dst) == s.place(left) {
			left, right = right, left
		}
		local(copyStep, op.Dst, right)
		local(reduceStep, op.Dst, left)
	case coll.OpNop, coll.OpCalc, coll.OpDivide:
	}
}

func (s *sequencer) post(i int, op *coll.Op, message step) {
	message.tag, _ = slices.BinarySearch(s.tags, op.Tag)
	message.peer = (op.Peer - s.rank + s.ranks) % s.ranks
	if 2*message.peer > s.ranks {
		message.peer -= s.ranks
	}
	message.request = slices.Index(s.busy, false)
	if message.request < 0 {
		message.request = len(s.busy)
		s.busy = append(s.busy, false)
	}
	s.busy[message.request] = true
	s.requestOf[i] = message.request
	s.steps = append(s.steps, message)
}
