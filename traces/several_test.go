package traces_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/traces"
	"github.com/collsim/collsim/verify"
)

// bruck is an allgather that needs no rotation, since each message lists the halves of its blocks.
var bruck = &coll.Algorithm{Collective: coll.Allgather, Name: "bruck", Run: func(c coll.Comm, a coll.Args) {
	p, me := c.Size(), c.Rank()
	blocks := a.DstBlocks(c)
	halves := func(first, n int) (spans []coll.Span) {
		for i := range n {
			half := blocks.At(first + i).Split(2)
			spans = append(spans, half.At(1), half.At(0))
		}
		return spans
	}
	c.Copy(blocks.At(me), a.Src)
	for d := 1; d < p; d *= 2 {
		n := min(d, p-d)
		c.Wait(c.SendSpans((me+p-d)%p, halves(me, n)...), c.RecvSpans((me+d)%p, halves(me+d, n)...))
	}
}}

func TestSeveralSpansKeepTheirTimeInAFile(t *testing.T) {
	slowCopies := model.LogGP{Latency: 1000, Overhead: 100, Gap: 50, ByteGap: 10, Copy: 1000}
	for ranks := 2; ranks <= 7; ranks++ {
		call := coll.Call{Collective: coll.Allgather, Ranks: ranks, Count: 5, Memory: coll.Memory(ranks % 2)}
		p := testkit.Must(coll.Bind(bruck, call, nil))(t)
		text := write(t, p)
		back := read(t, text)
		if strings.Count(text, `"copy"`) != ranks || strings.Contains(text, "scratch1") || write(t, back) != text {
			t.Fatalf("want one copy a rank, no scratch, and the same text from a second write:\n%s", text)
		}
		if got := verdict(t, p) + verdict(t, back); got != "[] [][] []" {
			t.Errorf("on %d ranks the verdicts are %s", ranks, got)
		}
		for _, m := range []model.Model{slowCopies, testkit.Must(model.Preset("h100"))(t)} {
			if got, want := finish(t, back, m), finish(t, p, m); !reflect.DeepEqual(got, want) {
				t.Errorf("the file gives %+v, and its algorithm %+v", got, want)
			}
		}
	}
}

// relay has rank 1 pass a vector on to rank 2. Its second send waits for the data only by following the first.
const relay = `{"format": "collsim-schedule", "version": 2, "collective": "bcast", "ranks": 3, "count": 3, "programs": [
{"ops": [{"op": "send", "peer": 1, "src": ["dst", 0, 3]}]},
{"ops": [{"op": "recv", "peer": 0, "dst": [["dst", 0, 1], ["dst", 1, 2]]},
         {"op": "send", "peer": 2, "src": ["dst", 1, 1], "after": [0]},
         {"op": "send", "peer": 2, "src": [["dst", 2, 1], ["dst", 0, 1]]}]},
{"ops": [{"op": "recv", "peer": 1, "dst": [["dst", 1, 1]]},
         {"op": "recv", "peer": 1, "dst": [["dst", 2, 1], ["dst", 0, 0], ["dst", 0, 1]]}]}]}`

func TestListsOfSpansInAFile(t *testing.T) {
	for _, c := range []struct {
		from, to string
		kind     verify.Kind
		line     int
	}{
		{"", "", "", 0},
		{`"after": [0]`, `"after_start": [0]`, verify.Race, 3},
		{`[["dst", 2, 1], ["dst", 0, 1]]`, `[["dst", 3, 1], ["dst", 0, 1]]`, verify.OutOfBounds, 5},
		{`"src": ["dst", 1, 1]`, `"src": ["scratch1", 1, 1]`, verify.OutOfBounds, 4},
	} {
		p := read(t, strings.Replace(relay, c.from, c.to, 1))
		var got verify.Finding
		if faults := testkit.Must(verify.Check(t.Context(), p, verify.Options{}))(t).Faults; faults != nil {
			got = faults[0]
		}
		if got.Kind != c.kind || got.Line != c.line {
			t.Errorf("with %s: got %v, want %q on line %d", c.to, got, c.kind, c.line)
		}
	}
}

func TestFileKeepsWhatCarriesAnOperationOut(t *testing.T) {
	want := coll.Op{Kind: coll.OpCalc, N: 1000, CPU: 2, NIC: 3,
		Class: coll.Class{Protocol: coll.Simple, Port: coll.PortAt(0), Worker: coll.OnBlock(0)}}
	s := coll.Schedule{Programs: []coll.RankProgram{{Ops: []coll.Op{want}}}}
	got := read(t, write(t, testkit.Must(s.Program())(t))).Stored().Programs[0].Ops[0]
	if fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestFieldTwiceInAnOperation(t *testing.T) {
	text := strings.Replace(sample(t, "allreduce.json"), `"peer": 0`, `"peer": 7, "Peer": 0`, 1)
	s := testkit.Must(traces.ReadSchedule(strings.NewReader(text), "s.json"))(t)
	if s.Programs[1].Ops[0].Peer != 0 || len(s.Notes) != 1 ||
		!strings.HasPrefix(s.Notes[0], `s.json:9: the field "peer" is there twice, and the last one counts`) {
		t.Errorf("got the peer %d and the notes %q", s.Programs[1].Ops[0].Peer, s.Notes)
	}
}
