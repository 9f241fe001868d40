package real

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/real/internal/job"
	"github.com/collsim/collsim/real/internal/transport"
)

func ring(count int) []*coll.Program {
	alg, err := algos.Registry().Find(coll.Allreduce, "ring")
	p, other := coll.Bind(alg, coll.Call{Collective: coll.Allreduce, Ranks: 2, Count: count, Op: coll.Avg}, nil)
	if err != nil || other != nil {
		panic(errors.Join(err, other))
	}
	return []*coll.Program{p}
}

// CheckAllocations fails if the timed loop of two ranks allocates. All that
// the process allocates counts, so it takes the least of several tries.
func CheckAllocations(transport Transport) error {
	team, err := Start(context.Background(), Config{Ranks: 2, Transport: transport})
	if err != nil {
		return err
	}
	team.info.Crowded = 2 // the ranks must be able to sleep, see below
	for _, count := range []int{2, 100_000} {
		if _, err := team.prepare(ring(count)); err != nil {
			return err
		}
		least, err := gather(team, job.Step{}, func(r *rank) (least float64, err error) {
			plans, err := r.compile(ring(count)[0], r.place(r.surveys[0]))
			times := make([]int64, 0, 10)
			loop := func() {
				if err == nil {
					_, err = r.repeat(plans[1], newLoop(cap(times), 0, 0, 0), times)
				}
			}
			least, r.Spin = math.Inf(1), 0 // AllocsPerRun leaves one core
			for range 5 {
				if transport == InProc && r.id > 0 {
					loop()
					loop()
				} else {
					least = min(least, testing.AllocsPerRun(1, loop))
				}
			}
			return min(least, 1e9), err
		})
		if err != nil {
			return err
		}
		if least[0] > 0 {
			return fmt.Errorf("10 repeats on %d elements allocate %v times", count, least[0])
		}
	}
	return team.Close()
}

func TestTheTimedLoopDoesNotAllocate(t *testing.T) {
	if err := CheckAllocations(InProc); err != nil {
		t.Error(err)
	}
}

// vandal is a transport that damages memory near each message of a program.
type vandal struct {
	transport.Endpoint
	damage func(m *transport.Message)
}

func (v vandal) Start(m *transport.Message) (bool, error) {
	if m.ID >= firstProgramID {
		v.damage(m)
	}
	return v.Endpoint.Start(m)
}

func TestChecksCatchAFaultyTransport(t *testing.T) {
	outside := func(m *transport.Message, at int) *byte {
		return (*byte)(unsafe.Add(unsafe.Pointer(&m.Data.Host[0]), at))
	}
	for want, at := range map[string]func(m *transport.Message) *byte{
		"guard bytes after":            func(m *transport.Message) *byte { return outside(m, m.Data.Len) },
		"guard bytes before":           func(m *transport.Message) *byte { return outside(m, -1) },
		"input of rank 0 has changed:": func(m *transport.Message) *byte { return &m.Data.Host[3] },
	} {
		src, room := coll.Span{Buf: coll.SrcBuffer.At(0), Len: 5}, coll.Span{Buf: coll.ScratchBuffer.At(0), Len: 5}
		p := testkit.Must((&coll.Schedule{
			Calls: []coll.Call{{Collective: coll.Allreduce, Ranks: 1, Count: 5}},
			Programs: []coll.RankProgram{{Scratch: []coll.Scratch{{Len: 5}}, Ops: []coll.Op{
				{Kind: coll.OpCopy, Dst: coll.Span{Buf: coll.DstBuffer.At(0), Len: 5}, A: src}, {Kind: coll.OpSend, A: src},
				{Kind: coll.OpRecv, Dst: room},
			}}},
		}).Program())(t)
		team := testkit.Must(Start(t.Context(), Config{Ranks: 1}))(t)
		testkit.Must(team.Run([]*coll.Program{p}, Options{Repeats: 1}))(t)
		team.ranks[0].Endpoint = vandal{team.ranks[0].Endpoint, func(m *transport.Message) { *at(m)++ }}
		if _, err := team.Run([]*coll.Program{p}, Options{Repeats: 1}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if err := team.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestTheTimelineUndoesAnotherHostsClock(t *testing.T) {
	team := testkit.Must(Start(t.Context(), Config{Ranks: 2}))(t)
	team.info.Hosts[1], team.ranks[1].Clock = 1, team.ranks[1].Clock.Shifted(-int64(time.Hour))
	team.ranks[0].aligned, team.ranks[1].aligned = false, false
	timeline := testkit.Must(team.Run(ring(2), Options{Repeats: 1, Timeline: true}))(t)[0].Timeline
	if apart := (timeline[1][0].Start - timeline[0][0].Start).Abs(); apart > time.Minute {
		t.Errorf("the ranks start %v apart", apart)
	}
	if err := team.Close(); err != nil {
		t.Error(err)
	}
}

func TestAHugeTeamIsRefusedBeforeAllOfItIsRead(t *testing.T) {
	const ranks = 2000
	defer func(own func() int64) { freeMemory = own }(freeMemory)
	freeMemory = func() int64 { return 1 << 20 }
	var read, busy, crowded atomic.Int64
	p, err := coll.Bind(&coll.Algorithm{Collective: coll.Barrier, Name: "long", Run: func(c coll.Comm, _ coll.Args) {
		read.Add(1)
		if busy.Add(1) > int64(max(16, runtime.GOMAXPROCS(0))) {
			crowded.Add(1)
		}
		defer busy.Add(-1)
		runtime.Gosched()
		room := c.Scratch(2)
		for range 100 {
			c.Wait(c.Recv((c.Rank()+ranks-1)%ranks, room.Slice(0, 1)), c.Send((c.Rank()+1)%ranks, room.Slice(1, 2)))
		}
	}}, coll.Call{Collective: coll.Barrier, Ranks: ranks}, nil)
	if err != nil {
		t.Fatal(err)
	}
	team, err := Start(t.Context(), Config{Ranks: ranks})
	if err != nil {
		t.Fatal(err)
	}
	if _, err = team.Run([]*coll.Program{p}, Options{}); err == nil || !strings.Contains(err.Error(), "are free") {
		t.Errorf("got %v, want a refusal", err)
	}
	if read.Load() > ranks/2 || crowded.Load() > 0 {
		t.Errorf("%d streams were read, %d of them among too many others", read.Load(), crowded.Load())
	}
	if err := team.Close(); err != nil {
		t.Error(err)
	}
	if all := []*coll.Program{p}; !hopeless(all, 50<<20) || hopeless(all, 200<<20) {
		t.Error("400 MB of operations are hopeless in 50 MiB, and not in 200")
	}
}

func TestACheckWithoutRoomForWideDataSaysSo(t *testing.T) {
	defer func(own func() int64) { freeMemory = own }(freeMemory)
	freeMemory = func() int64 { return 4 << 20 }
	team := testkit.Must(Start(t.Context(), Config{Ranks: 2}))(t)
	results := testkit.Must(team.Run(append(ring(10), ring(100_000)...), Options{Repeats: 1}))(t)
	if results[0].Partial != "" || !strings.Contains(results[1].Partial, "memory is too short") {
		t.Errorf("the results are %+v", results)
	}
	if err := team.Close(); err != nil {
		t.Error(err)
	}
}
