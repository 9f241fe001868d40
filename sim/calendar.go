package sim

import (
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

type eventKind uint32

const (
	// A rank's own events.
	wake         eventKind = iota // ref is a lane to resume, or an operation of a graph that completes
	cpuReady                      // ref is a request that now needs the CPU, or 0 if a port may be idle
	resourceFree                  // ref is a port of the Hockney model, or else a parcel
	enter                         // the rank enters the call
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
	number int32
	slot   **bucket // its place among the recent
}

const (
	chunkEvents = 16
	recentBits  = 10
)

// calendar holds future events by epoch, a stretch of time so short that no message
// can arrive in the one in which it was sent. So within one the ranks are independent, and a bucket
// only has to be grouped by rank, never sorted.
type calendar struct {
	width   model.Time
	events  []event
	free    []int32 // chunks
	buckets []*bucket
	// An open bucket is among the recent, by a hash of its start, until another displaces it.
	recent    [1 << recentBits]*bucket
	displaced map[model.Time]*bucket
	last      *bucket // the one found last
	starts    timers  // of the open buckets, each with its number
	spare     []*bucket

	taken  *bucket
	heads  []int32 // by rank: its first event in the bucket taken, or 0
	active []int32 // the ranks that have one
}

func newCalendar(width model.Time, heads []int32) calendar {
	return calendar{
		width: width, displaced: map[model.Time]*bucket{}, heads: heads,
		last: &bucket{start: closed},
	}
}

// closed is the start of a bucket that takes no events.
const closed = -2 * model.MaxTime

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

// find returns the bucket for time t, which it opens if need be.
func (c *calendar) find(t model.Time) *bucket {
	checkTime(t)
	start := t - model.Time(uint64(t)%uint64(c.width))
	slot := &c.recent[uint64(start)*0x9e3779b97f4a7c15>>(64-recentBits)]
	if old := *slot; old == nil || old.start != start {
		*slot = c.open(start)
		if old != nil {
			c.displaced[old.start] = old
		}
	}
	c.last = *slot
	c.last.slot = slot
	return c.last
}

// open returns the bucket of an epoch that is not among the recent.
func (c *calendar) open(start model.Time) (b *bucket) {
	if b = c.displaced[start]; b != nil {
		delete(c.displaced, start)
		return b
	}
	if n := len(c.spare); n > 0 {
		b, c.spare = c.spare[n-1], c.spare[:n-1]
	} else {
		b = &bucket{number: int32(len(c.buckets))}
		c.buckets = append(c.buckets, b)
	}
	*b = bucket{start: start, chunks: b.chunks[:0], number: b.number}
	c.starts.push(timer{time: start, ref: b.number})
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
	if len(c.starts) == 0 || c.starts[0].time != start {
		return
	}
	b := c.buckets[c.starts.pop().ref]
	if *b.slot == b {
		*b.slot = nil
	} else {
		delete(c.displaced, start)
	}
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
