package real

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real/internal/kernel"
	"github.com/collsim/collsim/real/internal/pattern"
	"github.com/collsim/collsim/real/internal/plan"
	"github.com/collsim/collsim/real/internal/transport"
)

const (
	// checkBudget is the bytes that checks after the second may touch, on all ranks together.
	checkBudget = 256 << 20
	// chunk is the bytes that are made or compared at a time.
	chunk     = 16 << 10
	guardByte = 0xc5
)

// poison fills what holds no input. It is in turn very large, very small and false.
var poison = [...]byte{0x7b, 0xfb, 0x00}

// A role is a rank's part in one call.
type role struct {
	*coll.Part
	*pattern.Pattern
	member int
}

// A trial is a series of starts of a program, each with new data, after which all results are compared.
type trial struct {
	program *coll.Program
	memory  *plan.Memory
	plans   [plan.Starts]*plan.Plan
	roles   []role
	rounds  int
	// wide is set if the data stands in for that of the call. The rounds then repeat the first starts.
	wide bool
}

// A finding is how a trial has ended.
type finding struct {
	// fault is what this rank has found, and faulty whether any rank has found something.
	fault  string
	faulty bool
}

// hasElements reports whether a call has data to compare.
func hasElements(call *coll.Call) bool {
	return call.Collective.HasData() && (call.Count > 0 || call.Counts != nil)
}

// A maker makes the data of a call.
type maker func(call *coll.Call, seed int64) (*pattern.Pattern, error)

// cast gives the trial the rank's roles, and as many rounds as their data needs.
func (t *trial) cast(rank int, seed int64, newData maker) error {
	t.roles = nil
	t.rounds = plan.Starts
	for i := range t.program.Parts() {
		part := &t.program.Parts()[i]
		data, err := newData(&part.Call, seed+int64(i)<<32)
		if err != nil {
			return err
		}
		if member := part.Call.Members().Member(rank); member >= 0 {
			t.roles = append(t.roles, role{part, data, member})
		}
		if hasElements(&part.Call) {
			t.rounds = max(t.rounds, data.Rounds())
		}
	}
	return nil
}

// try runs a trial until a rank finds a fault.
func (r *rank) try(t *trial) (finding, error) {
	c := r.newChecker(t.memory)
	c.roles, c.wide = t.roles, t.wide
	for round := range t.rounds {
		start := round
		if t.wide {
			start %= plan.Starts
		}
		fault, err := c.round(t, round, start)
		if err != nil {
			return finding{}, err
		}
		if fault != "" && start > 0 {
			fault += fmt.Sprintf(", in start %d of the same call", start+1)
		}
		all, err := r.vote(ballot{stop: int64(len(fault))})
		if all.stop != 0 || err != nil {
			return finding{fault, true}, err
		}
	}
	return finding{}, nil
}

func (c *checker) round(t *trial, round, start int) (fault string, err error) {
	if err := c.fill(round, start == 0); err != nil {
		return "", err
	}
	if _, err := c.start(t.plans[min(start, plan.Starts-1)], nil); err != nil {
		return "", err
	}
	fault, err = c.compare(round)
	if err != nil || t.wide || start >= plan.Starts {
		return fault, err
	}
	unheard, err := c.checkSynchronisation(t.program, start)
	return cmp.Or(fault, unheard), err
}

// A checker fills and compares the buffers of one rank.
type checker struct {
	*rank
	memory    *plan.Memory
	roles     []role
	wide      bool
	want, got []byte
}

func (r *rank) newChecker(memory *plan.Memory) *checker {
	n := min(chunk, max(memory.Need[coll.Host], memory.Need[coll.CUDA]))
	return &checker{rank: r, memory: memory, want: make([]byte, n), got: make([]byte, n)}
}

// A source makes the bytes of a region, from an element on.
type source func(dst []byte, from int)

func constant(b byte) source {
	return func(dst []byte, _ int) {
		dst[0] = b
		for n := 1; n < len(dst); n *= 2 {
			copy(dst[n:], dst[:n])
		}
	}
}

// blank returns what a buffer holds where it has no input.
func (c *checker) blank(b coll.Buffer, round int) source {
	if !c.wide {
		return constant(poison[round%len(poison)])
	}
	return func(dst []byte, from int) { pattern.Junk(dst, round, c.id, b, from) }
}

func (c *checker) write(to transport.Region, data source) error {
	for off := 0; off < to.Len; off += len(c.want) {
		piece := c.want[:min(len(c.want), to.Len-off)]
		data(piece, off/c.memory.DType.Size())
		if err := c.Copy(to.Slice(off, len(piece)), transport.OnHost(piece)); err != nil {
			return err
		}
		if err := c.advance("filling its buffers"); err != nil {
			return err
		}
	}
	return nil
}

// A difference is the first element of a region that is not as it should be, and how many are not.
type difference struct {
	at, count int
	got, want string
}

func (c *checker) read(from transport.Region, data source) (d difference, err error) {
	dtype, size := c.memory.DType, c.memory.DType.Size()
	for off := 0; off < from.Len && err == nil; off += len(c.want) {
		n := min(len(c.want), from.Len-off)
		want, got := c.want[:n], c.got[:n]
		data(want, off/size)
		if err = c.Copy(transport.OnHost(got), from.Slice(off, n)); err != nil {
			break
		}
		err = c.advance("checking its results")
		if bytes.Equal(got, want) {
			continue
		}
		for i := 0; i < n; i += size {
			if bytes.Equal(got[i:i+size], want[i:i+size]) {
				continue
			}
			d.count++
			if d.count == 1 {
				d.at = (off + i) / size
				d.got = kernel.Format(dtype, got[i:i+size])
				d.want = kernel.Format(dtype, want[i:i+size])
			}
		}
	}
	return d, err
}

// fill sets up a round. Scratch keeps its contents from one start to the next.
func (c *checker) fill(round int, first bool) error {
	type stroke struct {
		to   transport.Region
		data source
	}
	var strokes []stroke
	if first { // an untouched page would be read from one page of zeros
		strokes = append(strokes, stroke{c.memory.Source(), constant(poison[0])})
	}
	for i, b := range c.memory.Buffers {
		if first {
			before, after := c.memory.Guards(i)
			strokes = append(strokes, stroke{before, constant(guardByte)}, stroke{after, constant(guardByte)})
		}
		if b.Kind() == coll.DstBuffer || b.Kind() == coll.ScratchBuffer && first {
			whole := c.memory.Region(coll.Span{Buf: b.Buffer, Len: b.Len})
			strokes = append(strokes, stroke{whole, c.blank(b.Buffer, round)})
		}
	}
	for _, ro := range c.roles {
		if ro.Layout.HasInput(ro.member) {
			strokes = append(strokes, stroke{c.memory.Region(ro.Layout.Args(ro.member).Src), ro.input(round)})
		}
		for _, gap := range ro.gaps() {
			strokes = append(strokes, stroke{c.memory.Region(gap), ro.filler(round, gap)})
		}
	}
	for _, s := range strokes {
		if err := c.write(s.to, s.data); err != nil {
			return err
		}
	}
	return nil
}

func (ro role) input(round int) source {
	return func(dst []byte, from int) { ro.Input(dst, round, ro.member, from) }
}

// gaps returns the ranges of the rank's output that lie between its blocks.
func (ro role) gaps() (gaps []coll.Span) {
	if ro.Call.Displs == nil {
		return nil
	}
	dst := ro.Layout.Args(ro.member).Dst
	next := dst.Off
	byOffset := func(a, b coll.Piece) int { return a.At.Off - b.At.Off }
	for _, piece := range slices.SortedFunc(ro.Layout.Expected(ro.member), byOffset) {
		if piece.At.Len == 0 {
			continue
		}
		if piece.At.Off > next {
			gaps = append(gaps, coll.Span{Buf: dst.Buf, Off: next, Len: piece.At.Off - next})
		}
		next = piece.At.End()
	}
	if next < dst.End() { // an empty block lies beyond the others
		gaps = append(gaps, coll.Span{Buf: dst.Buf, Off: next, Len: dst.End() - next})
	}
	return gaps
}

// filler is the contents of a gap: the input of a member that does not exist, and another on each rank.
func (ro role) filler(round int, gap coll.Span) source {
	return func(dst []byte, from int) { ro.Input(dst, round, ro.Call.Ranks+ro.member, gap.Off+from) }
}

// compare returns the first fault that the rank's buffers show after a round.
func (c *checker) compare(round int) (fault string, err error) {
	for _, ro := range c.roles {
		for piece := range ro.Layout.Expected(ro.member) {
			d, err := c.read(c.memory.Region(piece.At), func(dst []byte, from int) {
				ro.Result(dst, round, piece.First, piece.Last, piece.From+from)
			})
			if d.count > 0 || err != nil {
				return fmt.Sprintf("wrong result on rank %d: %v[%d] is %s and should be %s; wrong elements in %v: %d",
					c.id, piece.At.Buf, piece.At.Off+d.at, d.got, d.want, piece.At, d.count), err
			}
		}
		for _, gap := range ro.gaps() {
			if d, err := c.read(c.memory.Region(gap), ro.filler(round, gap)); d.count > 0 || err != nil {
				return fmt.Sprintf("wrong result on rank %d: %v[%d] lies between the blocks, and was overwritten",
					c.id, gap.Buf, gap.Off+d.at), err
			}
		}
		if a := ro.Layout.Args(ro.member); !a.InPlace() {
			if d, err := c.read(c.memory.Region(a.Src), ro.input(round)); d.count > 0 || err != nil {
				return fmt.Sprintf("the input of rank %d has changed: %v[%d] is %s and was %s", c.id, a.Src.Buf, d.at, d.got,
					d.want), err
			}
		}
	}
	return c.guards()
}

func (c *checker) guards() (fault string, err error) {
	for i, b := range c.memory.Buffers {
		before, after := c.memory.Guards(i)
		for side, guard := range []transport.Region{before, after} {
			if d, err := c.read(guard, constant(guardByte)); d.count > 0 || err != nil {
				return fmt.Sprintf("the guard bytes %s %v on rank %d were overwritten", []string{"before", "after"}[side], b.Buffer,
					c.id), err
			}
		}
	}
	return "", nil
}
