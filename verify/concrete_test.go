package verify_test

import (
	"math/big"
	"math/rand/v2"
	"slices"

	"github.com/collsim/collsim/coll"
)

// This file is a second judge of schedules, which shares nothing with the
// verifier, not even coll's layouts. It moves numbers element by element, in
// many interleavings, and watches what happens.

type verdict string

const (
	harmless  verdict = "harmless"
	malformed verdict = "malformed" // a bad range or length
	stuck     verdict = "stuck"
	racy      verdict = "racy"
	wrong     verdict = "wrong"
)

// Elements are numbers modulo a prime, so that sums and divisions are exact.
const prime = 1<<31 - 1

func divide(x, by int64) int64 {
	return x * new(big.Int).ModInverse(big.NewInt(by), big.NewInt(prime)).Int64() % prime
}

// A task is an operation, or a rank's entry into the call.
type task struct {
	coll.Op
	rank              int
	after, afterStart []*task
	mate              *task

	eager         bool
	priority      int
	started, done int // the time, or 0
	message       []int64
}

type concrete struct {
	schedule *coll.Schedule
	call     coll.Call
	random   *rand.Rand
	tasks    []*task
	entries  []*task
	inputs   [][]int64 // by member
	buffers  []map[coll.Buffer][]int64
}

var srcBuffer, dstBuffer = coll.SrcBuffer.At(0), coll.DstBuffer.At(0)

func judge(s *coll.Schedule, random *rand.Rand) verdict {
	c := &concrete{schedule: s, call: s.Calls[0], random: random}
	c.fill()
	c.link()
	if slices.ContainsFunc(c.tasks, c.isMalformed) {
		return malformed
	}
	// Two accesses race unless the same one is over before the other begins, in every run.
	type conflict struct {
		a, b           *task
		aFirst, bFirst bool
	}
	var conflicts []conflict
	for i, a := range c.tasks {
		for _, b := range c.tasks[:i] {
			if a.rank == b.rank && (clobbers(a, b) || clobbers(b, a)) {
				conflicts = append(conflicts, conflict{a, b, true, true})
			}
		}
	}
	// First no send is buffered, then some, then all while each task in turn is as slow as can be.
	const mixed = 4
	result := harmless
	for run := range mixed + len(c.tasks) {
		for i, t := range c.tasks {
			t.eager = t.Buffered || run >= mixed || run > 0 && random.IntN(2) == 0
			t.priority = 1 + random.IntN(1000)
			if i == run-mixed {
				t.priority = 0
			}
		}
		if !c.run() {
			return stuck
		}
		for i := range conflicts {
			k := &conflicts[i]
			k.aFirst, k.bFirst = k.aFirst && k.a.done < k.b.begins(), k.bFirst && k.b.done < k.a.begins()
			if !k.aFirst && !k.bFirst {
				return racy
			}
		}
		if !c.isRight() {
			result = wrong
		}
	}
	return result
}

// begins returns when a task may first touch memory.
func (t *task) begins() int {
	if t.Kind == coll.OpRecv {
		return max(t.started, t.mate.started)
	}
	return t.started
}

func clobbers(a, b *task) bool {
	return a.Dst.Overlaps(b.Dst) || a.Dst.Overlaps(b.A) || a.Dst.Overlaps(b.B)
}

func (c *concrete) link() {
	type channel struct {
		kind     coll.OpKind
		from, to int
		tag      int64
	}
	queues := map[channel][]*task{}
	for rank, program := range c.schedule.Programs {
		entry := &task{rank: rank}
		c.entries, c.tasks = append(c.entries, entry), append(c.tasks, entry)
		first := len(c.tasks)
		for _, op := range program.Ops {
			t := &task{Op: op, rank: rank, after: []*task{entry}}
			for _, i := range op.After {
				t.after = append(t.after, c.tasks[first+i])
			}
			for _, i := range op.AfterStart {
				t.afterStart = append(t.afterStart, c.tasks[first+i])
			}
			c.tasks = append(c.tasks, t)
			if !op.IsMessage() {
				continue
			}
			own, other := channel{coll.OpSend, rank, op.Peer, op.Tag}, channel{coll.OpRecv, rank, op.Peer, op.Tag}
			if op.Kind == coll.OpRecv {
				own, other = channel{coll.OpRecv, op.Peer, rank, op.Tag}, channel{coll.OpSend, op.Peer, rank, op.Tag}
			}
			n := len(queues[own])
			if n > 0 {
				t.afterStart = append(t.afterStart, queues[own][n-1])
			}
			queues[own] = append(queues[own], t)
			if n < len(queues[other]) {
				t.mate, queues[other][n].mate = queues[other][n], t
			}
		}
	}
}

func (c *concrete) isMalformed(t *task) bool {
	spans, n := t.Spans()
	for _, s := range spans[:n] {
		outside := s.Off < 0 || s.Len < 0 || s.Len > 0 && s.End() > len(c.buffers[t.rank][s.Buf])
		if outside || s.Len != t.Len() || s != t.Dst && s.Overlaps(t.Dst) {
			return true
		}
	}
	return t.Dst.Len > 0 && t.Dst.Buf == srcBuffer || t.mate != nil && t.mate.Len() != t.Len()
}

// run reports whether every task completes, and every message is received.
func (c *concrete) run() bool {
	c.fill()
	for _, t := range c.tasks {
		t.started, t.done = 0, 0
	}
	left := slices.SortedFunc(slices.Values(c.tasks), func(a, b *task) int { return b.priority - a.priority })
	for now := 1; len(left) > 0; now++ {
		i := slices.IndexFunc(left, (*task).canAdvance)
		if i < 0 {
			return false
		}
		if t := left[i]; t.started == 0 {
			t.started = now
		} else {
			t.done, left = now, slices.Delete(left, i, i+1)
			c.perform(t)
		}
	}
	return true
}

func (t *task) canAdvance() bool {
	switch {
	case t.started == 0:
		return !slices.ContainsFunc(t.after, func(d *task) bool { return d.done == 0 }) &&
			!slices.ContainsFunc(t.afterStart, func(d *task) bool { return d.started == 0 })
	case t.Kind == coll.OpSend:
		return t.mate != nil && (t.eager || t.mate.started > 0)
	case t.Kind == coll.OpRecv:
		return t.mate != nil && t.mate.done > 0
	}
	return true
}

func (c *concrete) perform(t *task) {
	at := func(s coll.Span) []int64 {
		if s.Len == 0 {
			return nil
		}
		return c.buffers[t.rank][s.Buf][s.Off:s.End()]
	}
	dst := at(t.Dst)
	a := at(t.A)
	b := at(t.B)
	if t.Kind == coll.OpSend {
		t.message = append(t.message[:0], a...)
	}
	for i := range dst {
		switch t.Kind {
		case coll.OpRecv:
			dst[i] = t.mate.message[i]
		case coll.OpCopy:
			dst[i] = a[i]
		case coll.OpReduce:
			dst[i] = (a[i] + b[i]) % prime
		default:
			dst[i] = divide(dst[i], t.N)
		}
	}
}

// shape returns the lengths of a member's input and output, and their offsets if they share dst.
func (c *concrete) shape(member int) (in, out, inAt, outAt int, shared bool) {
	members, n := c.call.Members(), c.call.Count
	all, root := n*members.Size, members.Rank(member) == c.call.Root
	ifRoot := func(n int) int {
		if root {
			return n
		}
		return 0
	}
	switch c.call.Collective {
	case coll.Bcast:
		return ifRoot(n), n, 0, 0, true
	case coll.Reduce:
		return n, ifRoot(n), 0, 0, c.call.InPlace && root
	case coll.Gather:
		return n, ifRoot(all), member * n, 0, c.call.InPlace && root
	case coll.Allgather:
		return n, all, member * n, 0, c.call.InPlace
	case coll.Alltoall:
		return all, all, 0, 0, c.call.InPlace
	case coll.ReduceScatter:
		return all, n, 0, member * n, c.call.InPlace
	default:
		return n, n, 0, 0, c.call.InPlace
	}
}

// fill gives every buffer new random contents.
func (c *concrete) fill() {
	noise := func(n int) []int64 {
		data := make([]int64, n)
		for i := range data {
			data[i] = c.random.Int64N(prime)
		}
		return data
	}
	c.inputs, c.buffers = make([][]int64, c.call.Members().Size), nil
	for rank, program := range c.schedule.Programs {
		buffers := map[coll.Buffer][]int64{}
		for i, s := range program.Scratch {
			buffers[coll.ScratchBuffer.At(i)] = noise(s.Len)
		}
		if member := c.call.Members().Member(rank); member >= 0 {
			in, out, inAt, _, shared := c.shape(member)
			c.inputs[member] = noise(in)
			if shared {
				buffers[dstBuffer] = noise(max(in, out))
				copy(buffers[dstBuffer][inAt:], c.inputs[member])
			} else {
				buffers[srcBuffer], buffers[dstBuffer] = c.inputs[member], noise(out)
			}
		}
		c.buffers = append(c.buffers, buffers)
	}
}

func (c *concrete) isRight() bool {
	members := c.call.Members()
	for member := range members.Size {
		rank := members.Rank(member)
		_, out, _, outAt, shared := c.shape(member)
		if !shared {
			outAt = 0
		}
		for i := range out {
			if c.buffers[rank][dstBuffer][outAt+i] != c.expected(member, i) {
				return false
			}
		}
		for other := 0; other < members.Size && c.call.Collective == coll.Barrier; other++ {
			entered := c.entries[members.Rank(other)].done
			if !slices.ContainsFunc(c.tasks, func(t *task) bool { return t.rank == rank && t.done >= entered }) {
				return false
			}
		}
	}
	return true
}

func (c *concrete) expected(member, i int) int64 {
	n, summed := c.call.Count, c.inputs
	switch c.call.Collective {
	case coll.Bcast:
		return c.inputs[c.call.Members().Member(c.call.Root)][i]
	case coll.Gather, coll.Allgather:
		return c.inputs[i/n][i%n]
	case coll.Alltoall:
		return c.inputs[i/n][member*n+i%n]
	case coll.ReduceScatter:
		i += member * n
	case coll.Scan:
		summed = summed[:member+1]
	default:
	}
	sum := int64(0)
	for _, input := range summed {
		sum = (sum + input[i]) % prime
	}
	if c.call.Op == coll.Avg {
		return divide(sum, int64(len(summed)))
	}
	return sum
}
