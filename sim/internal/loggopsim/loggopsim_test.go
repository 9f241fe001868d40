package loggopsim

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collsim/collsim/internal/base/heap"
	"github.com/collsim/collsim/internal/format/goal"
	"github.com/collsim/collsim/model"
)

func TestAMailboxFindsTheOldestMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 30 {
		rarity := 1 + random.IntN(300)
		part := func() int64 {
			if random.IntN(rarity) == 0 {
				return goal.Any
			}
			return random.Int64N(15)
		}
		var box mailbox
		var plain []entry
		for step := range int32(3000) {
			a := address{part(), part()}
			if filling := step%1000 < 400; filling == (random.IntN(10) > 0) {
				box.put(entry{address: a, op: step})
				plain = append(plain, entry{address: a, op: step})
				continue
			}
			i := slices.IndexFunc(plain, func(e entry) bool { return e.matches(a) })
			got, found := box.take(a)
			if found != (i >= 0) || found && got.op != plain[i].op {
				t.Fatalf("%v takes %v, want entry %d of %v", a, got, i, plain)
			}
			if found {
				plain = slices.Delete(plain, i, i+1)
			}
		}
		if !slices.Equal(box.waiting(), plain) {
			t.Fatalf("%v are left, want %v", box.waiting(), plain)
		}
	}
}

// drive runs a file, and returns the events in the order of their handling and how many left the queue.
func drive(f *goal.File, m model.LogGOPSim, admit func(*simulation, event) bool) (handled []event, popped int) {
	s := &simulation{LogGOPSim: m, hosts: newHosts(f), lines: map[gate]*line{}}
	for r := range s.hosts {
		s.release(int32(r))
	}
	for ; len(s.queue) > 0; popped++ {
		var ev event
		s.queue, ev = heap.Pop(s.queue, sooner)
		if admit(s, ev) {
			handled = append(handled, event{time: ev.time, seq: ev.seq, rank: ev.rank, op: ev.op})
			other := s.handle(ev)
			s.release(min(ev.rank, other))
			s.release(max(ev.rank, other))
		}
	}
	return handled, popped
}

// requeue is LogGOPSim's way to wait.
func requeue(s *simulation, ev event) bool {
	g, found := s.gateOf(ev)
	if !found || g.opens() <= ev.time {
		return true
	}
	ev.time = g.opens()
	s.queue = heap.Push(s.queue, ev, sooner)
	return false
}

func TestLinesKeepTheOrderOfEvents(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 2))
		f := &goal.File{Blocks: make([]goal.Block, 2+random.IntN(4))}
		units := 1 + random.IntN(3)
		add := func(rank int, op goal.Op) {
			b := &f.Blocks[rank]
			op.CPU = uint8(random.IntN(units))
			op.NIC = uint8(random.IntN(units))
			if n := int32(len(b.Ops)); n > 0 && random.IntN(3) == 0 {
				b.Deps = append(b.Deps, goal.Dep{Op: n, On: random.Int32N(n), Start: random.IntN(2) == 0})
			}
			b.Ops = append(b.Ops, op)
		}
		for range 100 {
			from := random.IntN(len(f.Blocks))
			to := random.IntN(2)
			size := random.Int64N(4)
			add(from, goal.Op{Kind: goal.Send, Peer: int32(to), Size: size})
			add(to, goal.Op{Kind: goal.Recv, Peer: int32(from), Size: size})
			add(from, goal.Op{Kind: goal.Calc, Size: random.Int64N(3)})
		}
		time := func() model.Time { return model.Time(random.IntN(4)) * model.Nanosecond }
		m := model.LogGOPSim{
			Latency: time(), Overhead: time(), Gap: time(),
			ByteGap: model.PerByte(time()), ByteOverhead: model.PerByte(time()), EagerLimit: 2,
		}
		got, _ := drive(f, m, (*simulation).admit)
		if want, _ := drive(f, m, requeue); !slices.Equal(got, want) {
			t.Fatalf("seed %d on %v: the events come in another order", seed, m)
		}
	}
}

func TestAGatherQueuesEachEventOnlyAFewTimes(t *testing.T) {
	f := &goal.File{Blocks: make([]goal.Block, 2000)}
	for rank := 1; rank < len(f.Blocks); rank++ {
		f.Blocks[rank].Ops = []goal.Op{{Kind: goal.Send, Size: 8}}
		f.Blocks[0].Ops = append(f.Blocks[0].Ops, goal.Op{Kind: goal.Recv, Peer: int32(rank), Size: 8})
	}
	handled, popped := drive(f, model.LogGOPSim{Latency: 5000, Overhead: 1000, EagerLimit: 8}, (*simulation).admit)
	if popped > 3*len(handled) {
		t.Errorf("%d events leave the queue %d times", len(handled), popped)
	}
}
