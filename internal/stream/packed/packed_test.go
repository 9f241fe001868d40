package packed

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

type message struct {
	kind       Kind
	flags      Flags
	peer       int
	tag, bytes int64
	class      uint64
	thenWait   bool
}

// read returns all that a lane of messages issues, and in how many chunks.
func read(s *Source, tape Tape) (all []message, chunks int) {
	for ops := tape.Ops; ; ops = tape.Stream.Next() {
		chunks++
		for len(ops) > 0 {
			op, size, rest := Next(ops)
			tag := s.Channels.Tag(op.Channel())
			all = append(all, message{op.Kind(), op.Flags(), int(op.Peer()), tag, size, ClassOf(ops), op.ThenWait()})
			ops = rest
		}
		if !tape.Stream.Live() {
			return all, chunks
		}
	}
}

func TestMessagesComeBackAsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...int64) int64 { return values[random.IntN(len(values))] }
	s := &Source{Channels: &Channels{}}
	defer s.Close()
	// After enough short lanes, a long one is first tried without a coroutine.
	for _, n := range append(slices.Repeat([]int{3}, 20), 5*chunkOps, 1) {
		want := make([]message, n)
		for i := range want {
			want[i] = message{Kind(pick(0, 1)), Flags(pick(0, 0, 7)), int(pick(0, 1<<26-1)), pick(0, 0, 1<<62),
				pick(0, 1<<31, 1<<32-1, 1<<32, 1<<61), uint64(pick(0, 0, 1<<40-1)), pick(0, 1) == 1}
		}
		got, chunks := read(s, s.Open(func(w *Writer, _ int) {
			for _, m := range want {
				w.Post(m.kind, m.flags, m.peer, m.tag, m.bytes)
				if m.class != 0 {
					w.Classify(m.class)
				}
				if m.thenWait {
					w.WaitAll()
				}
			}
		}, 0))
		if !slices.Equal(got, want) || chunks > 1 != (n > chunkOps) {
			t.Fatalf("%d messages come back as %d in %d chunks, or changed", n, len(got), chunks)
		}
	}
}

func TestForkKeepsEachLane(t *testing.T) {
	s := &Source{Channels: &Channels{}}
	defer s.Close()
	lengths := []int{1, 2, 3 * chunkOps, 4}
	tape := s.Open(func(w *Writer, _ int) {
		w.Fork(len(lengths), 2, func(w *Writer, i int) {
			for range lengths[i] {
				w.Post(Send, 0, i, 0, 8)
				w.WaitAll()
			}
		})
	}, 0)
	for i, n := range lengths {
		got, _ := read(s, tape.Stream.Refs[0].(*Fork).Lane(s, i))
		if !slices.Equal(got, slices.Repeat([]message{{peer: i, bytes: 8, thenWait: true}}, n)) {
			t.Errorf("lane %d has %d messages, want %d of its own", i, len(got), n)
		}
	}
}

func TestRequestsAgreeWithASet(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var r Requests
	open := map[int64]bool{}
	for next := int64(0); next < 500; {
		if random.IntN(4) == 0 {
			open[r.Add()] = true
			next++
		} else if n := next - 1 - random.Int64N(8); n >= 0 {
			if r.Close(n) != open[n] {
				t.Fatalf("request %d: want Close to say %t", n, open[n])
			}
			delete(open, n)
		}
		if oldest := slices.Min(append(slices.Collect(maps.Keys(open)), next)); r.Open() != len(open) ||
			r.Oldest() != oldest {
			t.Fatalf("%d are open from %d on, want %d from %d", r.Open(), r.Oldest(), len(open), oldest)
		}
	}
}

func TestEventsFireInAnyOrder(t *testing.T) {
	var e Events
	if e.Await(0, 10) || e.Await(2, 12) || e.Await(2, 13) {
		t.Fatal("an event has fired by itself")
	}
	if ready := e.Fire(2, nil); !slices.Equal(ready, []int32{12, 13}) || !e.Await(2, 14) || e.Await(1, 11) {
		t.Fatalf("event 2 readies %v, or fires another", ready)
	}
	if ready := e.Fire(0, e.Fire(1, nil)); !slices.Equal(ready, []int32{11, 10}) || len(e.ahead) > 0 {
		t.Errorf("events 1 and 0 ready %v, and %v still take room", ready, e.ahead)
	}
}
