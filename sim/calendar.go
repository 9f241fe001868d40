package sim

import (
	"github.com/collsim/collsim/internal/base/heap"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

type eventKind uint32

const (
	// A rank's own events.
	wake     eventKind = iota // ref is a lane to resume, or an operation of a graph that completes
	cpuReady                  // ref is a request that now needs the CPU, or 0 if a port may be idle
	portFree                  // ref is a port of the Hockney model
	enter                     // the rank enters the call
	// Messages that reach one of the rank's ports.
	eagerData   // ref is the port that it enters by
	sendRequest // ref is the send
	sendReply   // ref is the send, and bytes the receive
	bulkData    // ref is the receive; in place of a channel it has twice its port, plus 1 if more follows
)

// The parts of an event's code, from the lowest bits, which hold its kind.
const (
	deviceBit    = 1 << 3 // the message comes from device memory
	transitBit   = 1 << 4 // ref is a transit, which has the message's own ref
	channelShift = 5
)

// An event takes 32 bytes.
type event struct {
	time  model.Time
	bytes int64
	rank  int32 // while its bucket is grouped: the rank's next event
	from  int32
	ref   int32
	code  uint32
}

// set fills an event field by field. Copying one that was just put together would stall the processor.
func (ev *event) set(t model.Time, bytes int64, rank, from, ref int32, code uint32) {
	ev.time = t
	ev.bytes = bytes
	ev.rank = rank
	ev.from = from
	ev.ref = ref
	ev.code = code
}

func (ev *event) kind() eventKind     { return eventKind(ev.code % deviceBit) }
func (ev *event) flags() packed.Flags { return packed.Flags(ev.code/deviceBit) & packed.Device }
func (ev *event) channel() uint32     { return ev.code >> channelShift }

// A bucket holds the events of one epoch, unsorted, in chunks.
type bucket struct {
	start  model.Time
	chunks []int32 // where each starts in calendar.events
	next   int32   // the first free place; a multiple of chunkEvents if there is none
}

const (
	chunkEvents   = 16
	recentBuckets = 256
)

// calendar holds future events by epoch, a stretch of time so short that no message
// can arrive in the one in which it was sent. So within one the ranks are independent, and a bucket
// only has to be grouped by rank, never sorted.
type calendar struct {
	width   model.Time
	events  []event
	free    []int32 // chunks
	buckets map[model.Time]*bucket
	recent  [recentBuckets]*bucket // a cache of that map
	last    *bucket                // and of the cache
	starts  []model.Time           // heap
	spare   []*bucket

	taken  *bucket
	heads  []int32 // by rank: its first event in the bucket taken, or 0
	active []int32 // the ranks that have one
}

func newCalendar(width model.Time, heads []int32) calendar {
	return calendar{
		width: width, buckets: map[model.Time]*bucket{}, heads: heads,
		last: &bucket{start: closed},
	}
}

// closed is the start of a bucket that takes no events.
const closed = -2 * model.MaxTime

func earlier(a, b *model.Time) bool { return *a < *b }

// add returns the place for an event at time t. The caller fills all of it.
func (c *calendar) add(t model.Time) *event {
	b := c.last
	if uint64(t-b.start) >= uint64(c.width) {
		b = c.find(t)
	}
	if b.next%chunkEvents == 0 {
		c.grow(b)
	}
	b.next++
	return &c.events[b.next-1]
}

func (c *calendar) find(t model.Time) *bucket {
	checkTime(t)
	epoch := uint64(t) / uint64(c.width)
	start, slot := model.Time(epoch)*c.width, &c.recent[epoch*0x9e3779b97f4a7c15>>56]
	if *slot == nil || (*slot).start != start {
		if *slot = c.buckets[start]; *slot == nil {
			*slot = c.open(start)
		}
	}
	c.last = *slot
	return c.last
}

func (c *calendar) open(start model.Time) (b *bucket) {
	if n := len(c.spare); n > 0 {
		b, c.spare = c.spare[n-1], c.spare[:n-1]
	} else {
		b = &bucket{}
	}
	*b = bucket{start: start, chunks: b.chunks[:0]}
	c.buckets[start], c.starts = b, heap.Push(c.starts, start, earlier)
	return b
}

func (c *calendar) grow(b *bucket) {
	if n := len(c.free); n > 0 {
		b.next, c.free = c.free[n-1], c.free[:n-1]
	} else {
		b.next, c.events = int32(len(c.events)), extend(c.events, chunkEvents)
	}
	b.chunks = append(b.chunks, b.next)
}

// take frees the bucket taken before, and groups that of the earliest epoch by
// rank, if it has one. Each rank's events are linked in the order of their adding.
func (c *calendar) take(start model.Time, first, count int32) {
	if c.taken != nil {
		c.free, c.spare = append(c.free, c.taken.chunks...), append(c.spare, c.taken)
		c.taken = nil
	}
	c.active = c.active[:0]
	if len(c.starts) == 0 || c.starts[0] != start {
		return
	}
	c.starts, _ = heap.Pop(c.starts, earlier)
	b := c.buckets[start]
	delete(c.buckets, start)
	b.start, c.taken = closed, b
	active, heads := c.active, c.heads
	for i := len(b.chunks) - 1; i >= 0; i-- {
		first, end := b.chunks[i], b.chunks[i]+chunkEvents
		if i == len(b.chunks)-1 {
			end = b.next
		}
		for at := end - 1; at >= first; at-- {
			ev := &c.events[at]
			rank := ev.rank
			if heads[rank] == 0 {
				active = append(active, rank)
			}
			ev.rank, heads[rank] = heads[rank], at
		}
	}
	// Where many of the count ranks from first have an event, it pays to visit them in the order of memory.
	c.active = active
	if count > 2048 && len(active) > int(count/32) {
		active = append(active, 0)
		n := 0
		for i, head := range heads[first : first+count] {
			active[n] = first + int32(i)
			n += int(uint32(-head) >> 31)
		}
		c.active = active[:n]
	}
}
