package verify_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/traces"
	"github.com/collsim/collsim/verify"
)

// file reads a schedule file with the given call, and the operations of each rank.
func file(t *testing.T, call string, ranks ...string) *coll.Program {
	t.Helper()
	text := fmt.Sprintf(
		`{"format": "collsim-schedule", "version": 1, "ranks": %d, %s, "programs": [{"scratch": 4, "ops": [%s]}]}`,
		len(ranks), call, strings.Join(ranks, `]}, {"scratch": 4, "ops": [`))
	return testkit.Must(testkit.Must(traces.ReadSchedule(strings.NewReader(text), "test.json"))(t).Program())(t)
}

// The contract's example: each rank sends its input, and adds the other's.
const (
	allreduce4 = `"collective": "allreduce", "count": 4, "dtype": "float32", "op": "sum", "root": 0, "inplace": false`
	exchange0  = `
		{"op": "send", "peer": 1, "tag": 0, "src": ["src", 0, 4]},
		{"op": "recv", "peer": 1, "tag": 0, "dst": ["scratch", 0, 4]},
		{"op": "reduce", "dst": ["dst", 0, 4], "a": ["src", 0, 4], "b": ["scratch", 0, 4], "after": [1]}`
	exchange1 = `
		{"op": "send", "peer": 0, "tag": 0, "src": ["src", 0, 4]},
		{"op": "recv", "peer": 0, "tag": 0, "dst": ["scratch", 0, 4]},
		{"op": "reduce", "dst": ["dst", 0, 4], "a": ["scratch", 0, 4], "b": ["src", 0, 4], "after": [1]}`
)

// edit replaces old by new in text, for each pair of them.
func edit(text string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			panic("there is no " + pairs[i] + " to replace")
		}
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return text
}

func TestOneSlipInAFile(t *testing.T) {
	const send, recv, sum = `"src": ["src", 0, 4]`, `"dst": ["scratch", 0, 4]`, `"after": [1]}`
	for _, c := range []struct {
		name        string
		edits       []string // to rank 0
		kinds, says string
	}{
		{"none", nil, "", ""},
		{"a nop and a calc between",
			[]string{`{"op": "reduce"`, `{"op": "nop", "after": [1]}, {"op": "calc", "ns": 5, "after": [2]}, {"op": "reduce"`,
				`4], "after": [1]}`, `4], "after": [3]}`}, "", ""},
		{"doubled", []string{`"a": ["src", 0, 4]`, `"a": ["scratch", 0, 4]`}, "wrong-result",
			"rank 0, dst[0:4] lacks rank 0's input and holds rank 1's input twice"},
		{"misplaced", []string{`"dst": ["dst", 0, 4], "a": ["src", 0, 4], "b": ["scratch", 0, 4]`,
			`"dst": ["dst", 0, 3], "a": ["src", 0, 3], "b": ["scratch", 1, 3]`},
			"wrong-result", "dst[0:3] lacks rank 1's input[0:3] and holds rank 1's input[1:4]"},
		{"divided", []string{sum, sum + `, {"op": "divide", "dst": ["dst", 1, 1], "by": 2, "after": [2]}`}, "wrong-result",
			"dst[1:2] has terms divided by 2, where none should be"},
		{"garbage", []string{`"a": ["src", 0, 4]`, `"a": ["dst", 0, 4]`}, "uninitialized",
			"holds uninitialised data from rank 0's dst"},
		{"no wait", []string{`, "after": [1]`, ``}, "race", "step 1 writes scratch[0:4] and step 2 reads it"},
		{"a wait for the start", []string{`"after"`, `"after_start"`}, "race",
			"step 1 writes scratch[0:4] and step 2 reads it"},
		{"partial overlap", []string{sum,
			sum + `, {"op": "copy", "dst": ["scratch", 1, 3], "src": ["scratch", 0, 3], "after": [2]}`}, "race",
			"overlaps it in part"},
		{"another tag", []string{`"tag": 0`, `"tag": 7`}, "unmatched",
			"rank 1 hangs on a message that rank 0 never sends, and rank 0 sends a message that rank 1 never receives"},
		{"a buffered send too many", []string{sum, sum +
			`, {"op": "send", "peer": 1, "src": ["src", 0, 1], "buffered": true}`}, "unmatched", "never receives"},
		{"shorter", []string{send, `"src": ["src", 0, 3]`}, "size-mismatch",
			"rank 0 sends 3 elements, but the matching receive of rank 1 is for 4"},
		{"longer", []string{recv, `"dst": ["scratch", 0, 3]`}, "size-mismatch",
			"rank 1 sends 4 elements, but the matching receive of rank 0 is for 3"},
		{"unequal operands", []string{`"a": ["src", 0, 4]`, `"a": ["src", 0, 2]`}, "size-mismatch",
			"different lengths, 4 and 2"},
		{"past the end", []string{recv, `"dst": ["scratch", 1, 4]`}, "out-of-bounds",
			"scratch[1:5], but scratch has 4 elements"},
		{"negative offset", []string{send, `"src": ["src", -1, 4]`}, "out-of-bounds", "src[-1:3]"},
		{"negative length", []string{send, `"src": ["src", 0, -4]`}, "out-of-bounds", "negative length"},
		{"an end that wraps", []string{send, `"src": ["src", 9223372036854775807, 4]`}, "out-of-bounds",
			"src has 4 elements"},
		{"no such buffer", []string{recv, `"dst": ["scratch3", 0, 4]`}, "out-of-bounds", "no such buffer"},
		{"into the input", []string{recv, `"dst": ["src", 0, 4]`}, "input-modified", "rank 0 writes src[0:4]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := check(t, file(t, allreduce4, edit(exchange0, c.edits...), exchange1), verify.Options{Target: "test.json"})
			expect(t, r.Faults, c.kinds, c.says)
			if !r.OK() && r.Faults[0].Reproduce != "collsim verify test.json" {
				t.Errorf("reproduce is %q", r.Faults[0].Reproduce)
			}
			expect(t, r.Warnings, "")
		})
	}
}

func TestDeadlockInAFile(t *testing.T) {
	sendFirst := func(ops, after string) string {
		return edit(ops, `"dst": ["scratch", 0, 4]}`, `"dst": ["scratch", 0, 4], "`+after+`": [0]}`)
	}
	recvFirst := func(peer int) string {
		return fmt.Sprintf(`{"op": "recv", "peer": %d, "dst": ["dst", 0, 4]}, {"op": "send", "peer": %[1]d, "src": ["src", 0, 4], "after": [0]}`, peer)
	}
	faults := func(ranks ...string) []verify.Finding {
		return check(t, file(t, allreduce4, ranks...), verify.Options{}).Faults
	}
	first, second := sendFirst(exchange0, "after"), sendFirst(exchange1, "after")
	expect(t, faults(first, second), "deadlock", "ranks 0, 1 wait for each other; eager sends would hide it",
		"needs its match, rank 1 step 1: recv")
	expect(t, faults(edit(first, `"tag": 0`, `"tag": 0, "buffered": true`), second), "")
	expect(t, faults(sendFirst(exchange0, "after_start"), sendFirst(exchange1, "after_start")), "")
	expect(t, faults(recvFirst(1), recvFirst(0)), "deadlock", "even if every send is eager")
}

// Rank 0 sends from scratch, hears from rank 2, and overwrites scratch without
// waiting for its send. That is safe if rank 2 speaks only once the message has arrived.
func TestOrderThroughOtherRanks(t *testing.T) {
	const (
		bcast = `"collective": "bcast", "count": 4`
		root  = `
			{"op": "copy", "dst": ["scratch", 0, 4], "src": ["dst", 0, 4]},
			{"op": "send", "peer": 1, "src": ["scratch", 0, 4], "after": [0]},
			{"op": "recv", "peer": 2, "dst": ["dst", 0, 0]},
			{"op": "copy", "dst": ["scratch", 0, 2], "src": ["dst", 2, 2], "after": [2]}`
		middle = `{"op": "recv", "peer": 0, "dst": ["dst", 0, 4]}, {"op": "send", "peer": 2, "src": ["dst", 0, 4], "after": [0]}`
		last   = `{"op": "recv", "peer": 1, "dst": ["dst", 0, 4]}, {"op": "send", "peer": 0, "src": ["dst", 0, 0], "after": [0]}`
	)
	expect(t, check(t, file(t, bcast, root, middle, last), verify.Options{}).Faults, "")
	expect(t, check(t, file(t, bcast, root, middle, edit(last, `"after"`, `"after_start"`)), verify.Options{}).Faults,
		"race", "on rank 0, step ")
}

// A receive may be posted on a buffer that is still being read, if its send waits for that.
func TestAReceiveWritesOnlyOnceItsSendHasStarted(t *testing.T) {
	const (
		inPlace = `"collective": "allreduce", "count": 4, "inplace": true`
		leaf    = `{"op": "send", "peer": 1, "src": ["dst", 0, 4]}, {"op": "recv", "peer": 1, "dst": ["dst", 0, 4]}`
		adder   = `
			{"op": "recv", "peer": 0, "dst": ["scratch", 0, 4]},
			{"op": "reduce", "dst": ["dst", 0, 4], "a": ["scratch", 0, 4], "b": ["dst", 0, 4], "after": [0]},
			{"op": "send", "peer": 0, "src": ["dst", 0, 4], "after": [1]}`
	)
	expect(t, check(t, file(t, inPlace, leaf, adder), verify.Options{}).Faults, "")
	early := edit(adder, `"src": ["dst", 0, 4], "after": [1]`, `"src": ["dst", 0, 4]`)
	expect(t, check(t, file(t, inPlace, leaf, early), verify.Options{}).Faults, "race")
}

// A send that has completed may only have been buffered, so it says nothing of its receiver.
func TestACompletedSendOrdersNothing(t *testing.T) {
	const barrier, send, recv = `"collective": "barrier"`, `{"op": "send", "peer": 1, "src": ["dst", 0, 0]}`,
		`{"op": "recv", "peer": 0, "dst": ["dst", 0, 0]}`
	expect(t, check(t, file(t, barrier, send, recv), verify.Options{}).Faults, "wrong-result",
		"rank 0 can return from the barrier before rank 1 has entered it")
	expect(t, check(t, file(t, `"collective": "fanout"`, send, recv), verify.Options{}).Faults, "")
	expect(t, check(t, file(t, `"collective": "fanin"`, send, recv), verify.Options{}).Faults, "wrong-result")
	expect(t, check(t, file(t, `"collective": "fanin", "root": 1`, send, recv), verify.Options{}).Faults, "")
}

func TestAWriteOutsideTheActiveSet(t *testing.T) {
	p := file(t, `"collective": "bcast", "count": 4, "active_set": {"start": 0, "stride": 1, "size": 1}`,
		`{"op": "send", "peer": 1, "src": ["dst", 0, 4]}`, `{"op": "recv", "peer": 0, "dst": ["dst", 0, 4]}`)
	expect(t, check(t, p, verify.Options{}).Faults, "out-of-bounds",
		"rank 1 touches dst[0:4], but is outside the active set")
}

func TestAvgIsDividedExactlyOnce(t *testing.T) {
	avg, halve := edit(allreduce4, `"sum"`, `"avg"`), `, {"op": "divide", "dst": ["dst", 0, 4], "by": 2, "after": [2]}`
	faults := func(tail string) []verify.Finding {
		return check(t, file(t, avg, exchange0+tail, exchange1+halve), verify.Options{}).Faults
	}
	expect(t, faults(halve), "")
	expect(t, faults(""), "wrong-result", "not divided, where avg divides each by 2")
	expect(t, faults(halve+edit(halve, "[2]", "[3]")), "wrong-result", "divided by 4 in all")
}

func TestAScheduleWithoutACollective(t *testing.T) {
	span := coll.Span{Buf: coll.DstBuffer.At(0), Len: 8}
	send, recv := coll.Op{Kind: coll.OpSend, Peer: 1, A: span}, coll.Op{Kind: coll.OpRecv, Dst: span}
	faults := func(second ...coll.Op) []verify.Finding {
		s := coll.Schedule{Programs: []coll.RankProgram{{Ops: []coll.Op{send}}, {Ops: second}}}
		return check(t, testkit.Must(s.Program())(t), verify.Options{}).Faults
	}
	expect(t, faults(recv), "")
	expect(t, faults(recv, recv), "unmatched")
}

func TestAFileKeepsTheFaultsOfItsAlgorithm(t *testing.T) {
	for name, kinds := range map[string]string{
		"allreduce ring": "", "reduce srg": "", "allreduce broken_remainder": "wrong-result",
		"allgather broken_send_first":       "deadlock",
		"allreduce broken_fragment_scratch": "race", "reduce broken_uninitialized": "uninitialized",
		"reduce broken_input_modified": "input-modified",
	} {
		t.Run(name, func(t *testing.T) {
			var text bytes.Buffer
			if err := traces.WriteSchedule(&text,
				bind(t, find(t, name), coll.Call{Ranks: 5, Count: 13, Root: 2, Op: coll.Avg}, nil)); err != nil {
				t.Fatal(err)
			}
			p := testkit.Must(testkit.Must(traces.ReadSchedule(&text, name))(t).Program())(t)
			expect(t, check(t, p, verify.Options{}).Faults, kinds)
		})
	}
}
