package traces

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"

	"github.com/collsim/collsim/coll"
)

// A Chrome writes a timeline in Chrome's trace format, which Perfetto opens. Each
// rank is a process, each of its tracks a thread, and each message an arrow.
// Nothing is kept but the names of the tracks, so a trace may exceed memory.
type Chrome struct {
	out     *bufio.Writer
	threads map[[2]int]int // by rank and track
	ranks   map[int]bool
}

// pathRank stands for the critical path, which is shown above the ranks.
const pathRank = -1

// NewChrome starts a trace. It is complete once Close has returned nil.
func NewChrome(w io.Writer, title string) *Chrome {
	c := &Chrome{out: bufio.NewWriter(w), threads: map[[2]int]int{}, ranks: map[int]bool{}}
	fmt.Fprintf(c.out, `{"displayTimeUnit":"ns","otherData":{"call":%s},"traceEvents":[`, jsonString(title))
	return c
}

func jsonString(s string) []byte {
	text, _ := json.Marshal(s) // a string always encodes
	return text
}

// Add writes an activity. Those of one track must not overlap.
func (c *Chrome) Add(a *coll.Activity) {
	pid, tid := c.thread(a.Rank, a.Track)
	name, args := a.Kind.String(), fmt.Sprintf(`"bytes":%d`, a.Bytes)
	switch {
	case a.Kind == coll.OpSend:
		name = fmt.Sprintf("send to %d", a.Peer)
	case a.Kind == coll.OpRecv:
		name = fmt.Sprintf("recv from %d", a.Peer)
	case a.Bytes == 0:
		args = ""
	}
	if a.Control {
		name = "rendezvous: " + name
	}
	start, end := c.slice(pid, tid, name, a.Kind.String(), args, a.Start, a.End)
	// An arrow attaches to the slice that encloses its end, and must not point back in time.
	const arrow = ",\n" + `{"ph":%s,"name":"message","cat":"message","id":%d,"pid":%d,"tid":%d,"ts":%v}`
	if a.Message != 0 && a.Kind == coll.OpSend {
		fmt.Fprintf(c.out, arrow, `"s"`, a.Message, pid, tid, start)
	} else if a.Message != 0 {
		fmt.Fprintf(c.out, arrow, `"f","bp":"e"`, a.Message, pid, tid, max(start, end-1))
	}
}

// AddStep writes a stretch of the critical path that passes on a rank, in picoseconds.
func (c *Chrome) AddStep(cause string, rank int, start, end int64) {
	pid, tid := c.thread(pathRank, 0)
	c.slice(pid, tid, cause, "path", fmt.Sprintf(`"rank":%d`, rank), start, end)
}

// Close ends the trace, and reports any error in writing it.
func (c *Chrome) Close() error {
	fmt.Fprint(c.out, "\n]}\n")
	return c.out.Flush()
}

// A tick is a nanosecond, which is Perfetto's resolution. It prints as microseconds.
type tick int64

func (t tick) String() string { return fmt.Sprintf("%d.%03d", int64(t/1000), int64(t%1000)) }

// slice rounds both ends and not the length, or neighbours would overlap, and Perfetto drop one.
func (c *Chrome) slice(pid, tid int, name, category, args string, from, to int64) (start, end tick) {
	start, end = tick((from+500)/1000), tick((to+500)/1000)
	fmt.Fprintf(c.out, ",\n"+`{"ph":"X","name":%s,"cat":%q,"pid":%d,"tid":%d,"ts":%v,"dur":%v,"args":{%s}}`,
		jsonString(name), category, pid, tid, start, end-start, args)
	return start, end
}

// thread returns the ids of a track, and names it at its first use. No id is 0, which stands for the kernel.
func (c *Chrome) thread(rank, track int) (pid, tid int) {
	pid, tid = rank-pathRank+1, c.threads[[2]int{rank, track}]
	if tid != 0 {
		return pid, tid
	}
	tid = coll.MaxRanks + 2 + len(c.threads) // apart from the pids: a thread that shares one counts as that process's own
	label := func(kind, name string, order int) {
		const both = "\n" + `{"ph":"M","name":"%[1]s_name","pid":%[2]d,"tid":%[3]d,"args":{"name":%[4]q}},` +
			"\n" + `{"ph":"M","name":"%[1]s_sort_index","pid":%[2]d,"tid":%[3]d,"args":{"sort_index":%[5]d}}`
		if len(c.ranks) > 0 {
			fmt.Fprint(c.out, ",")
		}
		fmt.Fprintf(c.out, both, kind, pid, tid, name, order)
	}
	process, thread := fmt.Sprintf("rank %d", rank), fmt.Sprintf("lane %d", track)
	switch {
	case rank == pathRank:
		process, thread = "critical path", "cause"
	case track == coll.OutTrack:
		thread = "network out"
	case track == coll.InTrack:
		thread = "network in"
	case track < coll.InTrack:
		thread = fmt.Sprintf("port %d out", coll.InTrack-track)
	}
	if !c.ranks[rank] {
		label("process", process, pid)
	}
	c.ranks[rank], c.threads[[2]int{rank, track}] = true, tid
	label("thread", thread, track-coll.InTrack)
	return pid, tid
}
