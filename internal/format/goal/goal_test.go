package goal_test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/format/goal"
	"github.com/collsim/collsim/internal/testkit"
)

func read(text string) (*goal.File, error) { return goal.Read(strings.NewReader(text), "f") }

// alone returns a file of one rank, whose statements start on line 3.
func alone(statements ...string) string {
	return "num_ranks 1\nrank 0 {\n" + strings.Join(statements, "\n") + "\n}\n"
}

func TestGrammar(t *testing.T) {
	got := testkit.Must(read(`/* a comment
over lines */ num_ranks 3
rank 0
{
a:send 8b to 1
	sender_2 : recv 16 b from -1 tag -1 cpu 2 nic 254 // indented, and a comment
calc 100 cpu 1
a: send 0b to 0 tag 9 nic 1
sender_2 requires a
a irequires sender_2
}
rank 1 {}
rank 2 {
a: calc 0 }`))(t)
	want := []goal.Block{
		{
			Ops: []goal.Op{
				{Kind: goal.Send, Size: 8, Peer: 1, Line: 5},
				{Kind: goal.Recv, Size: 16, Peer: goal.Any, Tag: goal.Any, CPU: 2, NIC: 254, Line: 6},
				{Kind: goal.Calc, Size: 100, CPU: 1, Line: 7},
				{Kind: goal.Send, Tag: 9, NIC: 1, Line: 8},
			},
			Deps: []goal.Dep{{Op: 1, On: 0}, {Op: 0, On: 1, Start: true}}, // of two equal labels the first counts
		},
		{},
		{Ops: []goal.Op{{Kind: goal.Calc, Line: 14}}},
	}
	if !reflect.DeepEqual(got.Blocks, want) {
		t.Errorf("got %+v, want %+v", got.Blocks, want)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for _, c := range [][2]string{
		{"", "f:1: there is no num_ranks line"},
		{"rank 0 {", `f:1: expected "num_ranks"`},
		{"num_ranks 0", "f:1: num_ranks is 0"},
		{"num_ranks 99999999999999999999", "f:1: the number of ranks is too large"},
		{"num_ranks 2\nrank 1 {\n}", "f:2: a block for rank 1 is out of place"},
		{"num_ranks 2\nrank 0 {\n}", "f:3: the file ends before the block of rank 1 is complete"},
		{alone() + "rank 1 {\n}", "f:5: a block for rank 1 is out of place"},
		{"num_ranks 1\nrank 0 {\nsend 8b to", "f:3: expected the destination, but the line ends; the file ends here"},
		{alone() + "/* open", "f:5: the file ends within a comment"},
		{alone("sned 8b to 0"), `f:3: expected send, recv, calc, a dependency or }, but found "sned 8b to 0"`},
		{alone("send 8 to 0"), `f:3: expected "b"`},
		{alone("send -8b to 0"), "f:3: expected the size"},
		{alone("send 8b to"), "f:3: expected the destination, but the line ends"},
		{alone("send 8b to -1"), "f:3: expected the destination"},
		{alone("send 8b to 1"), "f:3: the destination is too large: give at most 0"},
		{alone("recv 8b from 0 cpu 0 tag 1"), "f:3: expected the end of the line"},
		{alone("calc 1.5"), "f:3: expected the end of the line"},
		{alone("calc 1 cpu 255"), "f:3: the cpu is too large"},
		{alone("a: calc 1", "a requires b", "b: calc 1"), `f:4: the label "b" is not declared above`},
		{alone("a: calc 1", "a requires"), "f:4: expected a label"},
		{"num_ranks 2\nrank 0 {\na: calc 1\n}\nrank 1 {\nb: calc 1\nb requires a\n}",
			`f:7: the label "a" is not declared above in this block`},
		{alone(strings.Repeat(" ", 1<<20)), "f:3: the line is longer than"},
		// These are GOAL, but no schedule.
		{alone("calc 1", "recv 8b from -1"), "f:4: a wildcard source (from -1)"},
		{alone("a: calc 1", "b: calc 1", "a requires b", "b irequires a"),
			"deadlock: f:3: this operation of rank 0 can never start"},
		{alone("a: send 1b to 0", "b: send 2b to 0", "a requires b"), "f:3: this operation can never start"},
	} {
		f, err := read(c[0])
		if err == nil {
			_, err = f.Schedule()
		}
		if err == nil || !strings.HasPrefix(err.Error(), c[1]) {
			t.Errorf("%.80q:\n got %v\nwant %s", c[0], err, c[1])
		}
	}
}

func TestScheduleListsDependenciesFirst(t *testing.T) {
	f := testkit.Must(read(alone("a: send 8b to 0 tag 3", "b: calc 2", "c: recv 8b from 0 tag 3", "a requires b",
		"c irequires a")))(t)
	want := []coll.Op{
		{Kind: coll.OpCalc, N: 2000},
		{Kind: coll.OpSend, Tag: 3, A: coll.Span{Len: 8}, After: []int{0}},
		{Kind: coll.OpRecv, Tag: 3, Dst: coll.Span{Len: 8}, AfterStart: []int{1}},
	}
	if got := testkit.Must(f.Schedule())(t).Programs[0].Ops; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestCountedLabels(t *testing.T) {
	f := testkit.Must(read(alone("l30: calc 0", "l1: calc 1", "l01: calc 2", "l1: calc 3",
		strings.Repeat("calc 4\n", 20)+"l30: calc 5", "l01 requires l1", "l1 requires l30")))(t)
	if got, want := f.Blocks[0].Deps, []goal.Dep{{Op: 2, On: 1}, {Op: 1, On: 0}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v: of two equal labels the first counts", got, want)
	}
	if _, err := read("num_ranks 2\nrank 0 {\nl0: calc 1\n}\nrank 1 {\nl1: calc 1\nl1 requires l0\n}"); err == nil {
		t.Error("a label of one block is known in the next")
	}
}

func TestWarnsWhereOnlyLinesOrderMessages(t *testing.T) {
	for deps, warns := range map[string]bool{
		"": true, "c requires a": true, "a requires c\nb requires c": true,
		"b irequires a": false, "c requires a\nb irequires c": false,
	} {
		f := testkit.Must(read(alone("a: send 1b to 0", "b: send 2b to 0", "c: calc 1", "send 3b to 0 tag 1",
			"recv 1b from 0", deps)))(t)
		warnings := testkit.Must(f.Schedule())(t).Warnings
		if len(warnings) > 0 != warns ||
			warns && !strings.Contains(warnings[0].Message, "at f:3\nsend 2 bytes to rank 0, at f:4") {
			t.Errorf("with %q: got %v", deps, warnings)
		}
	}
}

// All of these messages are in order. Side branches cut the second file into short chains.
func TestLongSearchStatesNoFinding(t *testing.T) {
	const n = 4400
	for branch, want := range map[bool][]string{false: nil, true: {"order-unchecked"}} {
		var lines []string
		for i := range n {
			lines = append(lines, fmt.Sprintf("l%d: send 1b to 0 tag %d", i, i%(n/2)))
			if i > 0 {
				lines = append(lines, fmt.Sprintf("l%d requires l%d", i, i-1))
			}
			if branch {
				lines = append(lines, fmt.Sprintf("c%d: calc 1\nc%d requires l%d", i, i, i))
			}
		}
		var got []string
		for _, w := range testkit.Must(testkit.Must(read(alone(lines...)))(t).Schedule())(t).Warnings {
			got = append(got, w.Kind)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("with branches %v: the warnings are %v, want %v", branch, got, want)
		}
	}
}

func TestWrite(t *testing.T) {
	data, calc := coll.Span{Buf: coll.DstBuffer.At(0), Len: 2}, coll.Op{Kind: coll.OpCalc, N: 1500}
	for name, c := range map[string]struct {
		ops  []coll.Op
		want []string
	}{
		"a reduction hands on its dependencies, and tags are renumbered": {
			[]coll.Op{{Kind: coll.OpRecv, Tag: 1 << 40, Dst: data}, {Kind: coll.OpReduce, Dst: data, A: data, B: data,
				After: []int{0}}, {Kind: coll.OpSend, A: data, After: []int{1}}},
			[]string{"l0: recv 8b from 0 tag 1", "l1: send 8b to 0 tag 0", "l1 requires l0"},
		},
		"messages to one peer keep their order": {
			[]coll.Op{{Kind: coll.OpSend, A: data}, {Kind: coll.OpSend}},
			[]string{"l0: send 8b to 0 tag 0", "l1: send 0b to 0 tag 0", "l1 irequires l0"},
		},
		"a buffered send is complete once it has started": {
			[]coll.Op{{Kind: coll.OpSend, A: data, Buffered: true}, {Kind: coll.OpRecv, Dst: data, After: []int{0}}},
			[]string{"l0: send 8b to 0 tag 0", "l1: recv 8b from 0 tag 0", "l1 irequires l0"},
		},
		"a join of many stays": {
			[]coll.Op{calc, calc, calc, calc, calc, {After: []int{0, 1, 2, 3, 4}}},
			[]string{
				"l0: calc 2", "l1: calc 2", "l2: calc 2", "l3: calc 2", "l4: calc 2", "l5: calc 0",
				"l5 requires l0", "l5 requires l1", "l5 requires l2", "l5 requires l3", "l5 requires l4",
			},
		},
	} {
		s := coll.Schedule{Calls: []coll.Call{{Collective: coll.Bcast, Ranks: 1, Count: 2}},
			Programs: []coll.RankProgram{{Ops: c.ops}}}
		var out bytes.Buffer
		if err := goal.Write(&out, testkit.Must(s.Program())(t)); err != nil {
			t.Fatal(err)
		}
		if got := strings.Replace(out.String(), "\n\n", "\n", 1); got != alone(c.want...) {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}
