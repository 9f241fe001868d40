package plan_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/real/internal/inproc"
	"github.com/collsim/collsim/real/internal/plan"
	"github.com/collsim/collsim/real/internal/transport"
)

func dst(off, n int) coll.Span { return coll.Span{Buf: coll.DstBuffer.At(0), Off: off, Len: n} }

func send(s coll.Span, tag int64, after ...int) coll.Op {
	return coll.Op{Kind: coll.OpSend, A: s, Tag: tag, After: after}
}

func recv(s coll.Span, tag int64, after ...int) coll.Op {
	return coll.Op{Kind: coll.OpRecv, Dst: s, Tag: tag, After: after}
}

// alone is a program of one rank that sums in place, on six bytes.
func alone(t *testing.T, longerReceives bool, ops ...coll.Op) *coll.Program {
	s := coll.Schedule{
		Calls:          []coll.Call{{Collective: coll.Allreduce, Ranks: 1, Count: 6, DType: coll.Uint8, InPlace: true}},
		Programs:       []coll.RankProgram{{Ops: ops}},
		LongerReceives: longerReceives,
	}
	return testkit.Must(s.Program())(t)
}

// compile returns the plan of such a program, and its buffer, which holds 1 to 6.
func compile(t *testing.T, p *coll.Program) (*plan.Plan, []byte) {
	survey := testkit.Must(plan.Take(p, 0))(t)
	if p.LongerReceives() {
		survey.Arriving = survey.Links
	}
	memory := survey.Place(false)
	memory.Arenas[coll.Host] = transport.OnHost(make([]byte, memory.Need[coll.Host]))
	driver := &plan.Driver{Endpoint: inproc.New(1, nil).Endpoint(0)}
	stream := survey.Trim(testkit.Must(p.RankAfter(0, 0))(t), 0)
	data := memory.Region(dst(0, 6)).Host
	copy(data, []byte{1, 2, 3, 4, 5, 6})
	return testkit.Must(driver.Compile(stream, memory, 0))(t), data
}

func TestTwoStartsOfAPlan(t *testing.T) {
	buffered := send(dst(0, 1), 0)
	buffered.Buffered = true
	add := coll.Op{Kind: coll.OpReduce, Dst: dst(0, 1), A: dst(0, 1), B: dst(1, 1), After: []int{0}}
	halve := coll.Op{Kind: coll.OpDivide, Dst: dst(4, 2), N: 2}
	for name, c := range map[string]struct {
		ops  []coll.Op
		want []byte
	}{
		"local work": {[]coll.Op{halve, add}, []byte{5, 2, 3, 4, 1, 1}},
		"messages match by tag, and then in order": {
			[]coll.Op{
				send(dst(0, 1), 7), send(dst(1, 1), 0), send(dst(2, 1), 7),
				recv(dst(3, 1), 0), recv(dst(4, 1), 7), recv(dst(5, 1), 7),
			},
			[]byte{1, 2, 3, 2, 1, 3},
		},
		"a buffered send copies": {[]coll.Op{buffered, add, recv(dst(5, 1), 0, 1)}, []byte{5, 2, 3, 4, 5, 3}},
		"a longer receive":       {[]coll.Op{send(dst(0, 2), 0), recv(dst(2, 4), 0)}, []byte{1, 2, 1, 2, 5, 6}},
	} {
		p, data := compile(t, alone(t, true, c.ops...))
		if err := errors.Join(p.Run(nil), p.Drain(), p.Run(nil), p.Drain()); err != nil || !bytes.Equal(data, c.want) {
			t.Errorf("%s: got %v and %v, want %v", name, data, err, c.want)
		}
	}
}

func TestAStuckPlanNamesItsReceive(t *testing.T) {
	p, _ := compile(t, alone(t, false,
		send(dst(0, 1), 0), recv(dst(1, 1), 1), send(dst(2, 1), 1, 0), recv(dst(3, 1), 0, 1)))
	err := p.Run(nil)
	if index, _ := p.Stuck(); !errors.Is(err, transport.ErrDeadlock) || index != 1 {
		t.Errorf("got %v at op %d", err, index)
	}
}

func TestLinks(t *testing.T) {
	for _, c := range []struct {
		longer bool
		ops    []coll.Op
		want   string
	}{
		{false, []coll.Op{send(dst(0, 2), 0), recv(dst(2, 2), 0)}, ""},
		{false, []coll.Op{send(dst(0, 2), 0), recv(dst(2, 3), 0)}, "with 2 bytes to rank 0, which receives 1 with 3"},
		{false, []coll.Op{send(dst(0, 1), 0), send(dst(1, 2), 0), recv(dst(3, 2), 0), recv(dst(5, 1), 0)}, "cut"},
		{true, []coll.Op{send(dst(0, 2), 0), recv(dst(2, 2), 1)}, "under tag 0 rank 0 sends 1 message"},
		{true, []coll.Op{send(dst(0, 3), 0), recv(dst(3, 2), 0)}, "has 3 elements, and its receive 2"},
	} {
		s := testkit.Must(plan.Take(alone(t, c.longer, c.ops...), 0))(t)
		err := plan.Match(s.Links)
		if (s.Balance() == 0) != (c.want == "") || (err == nil) != (c.want == "") ||
			err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: balance %d and %v, want %q", c.ops, s.Balance(), err, c.want)
		}
	}
}

func TestBuffersAndGuardsDoNotOverlap(t *testing.T) {
	run := func(c coll.Comm, a coll.Args) {
		room := c.Scratch(3)
		c.Copy(room, a.Src.Slice(0, 3))
	}
	call := coll.Call{Collective: coll.Allreduce, Ranks: 1, Count: 65, DType: coll.Int16}
	p := testkit.Must(coll.Bind(&coll.Algorithm{Collective: coll.Allreduce, Name: "copy", Run: run}, call, nil))(t)
	own := testkit.Must(plan.Take(p, 0))(t)
	for size, survey := range map[int]*plan.Survey{2: own, 8: own.Wide(coll.Sum)} {
		m := survey.Place(false)
		arena := make([]byte, m.Need[coll.Host])
		m.Arenas[coll.Host] = transport.OnHost(arena)
		for i, b := range m.Buffers {
			before, after := m.Guards(i)
			for _, region := range []transport.Region{before, m.Region(coll.Span{Buf: b.Buffer, Len: b.Len}), after} {
				copy(region.Host, bytes.Repeat([]byte{1}, region.Len))
			}
		}
		if got, want := bytes.Count(arena, []byte{1}), (65+65+3)*size+6*plan.Guard; got != want {
			t.Errorf("with elements of %d bytes they cover %d bytes, want %d", size, got, want)
		}
	}
}
