package traces_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/traces"
	"github.com/collsim/collsim/verify"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	return string(testkit.Must(os.ReadFile(filepath.Join("testdata", name)))(t))
}

func read(t *testing.T, text string) *coll.Program {
	t.Helper()
	return testkit.Must(testkit.Must(traces.ReadSchedule(strings.NewReader(text), "s.json"))(t).Program())(t)
}

func write(t *testing.T, p *coll.Program) string {
	t.Helper()
	var out bytes.Buffer
	if err := traces.WriteSchedule(&out, p); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// verdict returns the kinds of fault, then those of warning.
func verdict(t *testing.T, p *coll.Program) string {
	t.Helper()
	report := testkit.Must(verify.Check(t.Context(), p, verify.Options{}))(t)
	var kinds [2][]verify.Kind
	for i, findings := range [][]verify.Finding{report.Faults, report.Warnings} {
		for _, f := range findings {
			kinds[i] = append(kinds[i], f.Kind)
		}
	}
	return fmt.Sprint(kinds[0], kinds[1])
}

func finish(t *testing.T, p *coll.Program, m model.Model) sim.Result {
	t.Helper()
	return testkit.Must(sim.Run(t.Context(), p, m, sim.Options{PerRank: true}))(t)
}

// programs binds an algorithm to calls that use every field of the file, as far as it supports them.
func programs(t *testing.T, alg *coll.Algorithm) []*coll.Program {
	t.Helper()
	kind := alg.Collective
	uneven := coll.Call{Ranks: 9, Count: 23, Root: 6, DType: coll.Int64, Memory: coll.CUDA,
		Set: coll.ActiveSet{Start: 8, Stride: -2, Size: 5}}
	for i := 0; kind.HasCounts() && (i < 5 || kind == coll.Alltoallv && i < 25); i++ {
		uneven.Count, uneven.Counts = 0, append(uneven.Counts, i*i%4*3)
	}
	var all []*coll.Program
	for i, call := range []coll.Call{
		{Ranks: 8, Count: 9001, Root: 3, Nodes: coll.CyclicNodes(8, 4)},
		{Ranks: 6, Count: 13, Root: 5, Op: coll.Avg, InPlace: kind.HasInPlace(), Nodes: coll.BlockNodes(6, 3)},
		{Ranks: 3, Count: 1},
		uneven,
		{Ranks: 2, Count: 3},
	} {
		call.Collective = kind
		settings := coll.Settings{}
		for name, v := range map[string]int{"thresh": 0, "nfrags": 3, "order": 1, "segsize": 8, "loopback": 1} {
			if _, err := alg.Param(name); err == nil && i == 1 {
				settings[name] = v
			}
		}
		p, err := coll.Bind(alg, call, settings)
		if _, refused := errors.AsType[*coll.UnsupportedError](err); !refused {
			all = append(all, testkit.Must(p, err)(t))
		}
	}
	if len(all) == 0 {
		t.Fatalf("%v supports none of the calls", alg)
	}
	return all
}

func checkRoundTrip(t *testing.T, p *coll.Program) {
	t.Helper()
	text := write(t, p)
	back := read(t, text)
	for i, part := range p.Parts() {
		if got := back.Parts()[i].Call; !reflect.DeepEqual(got, part.Call) {
			t.Errorf("%v: the call comes back as %+v", p, got)
		}
	}
	if got, want := verdict(t, back), verdict(t, p); got != want {
		t.Errorf("%v: the file's verdict is %s, the algorithm's %s", p, got, want)
	}
	for _, m := range []model.Model{model.Default(), model.Hockney{Alpha: 1000, Beta: 7, Gamma: 3}} {
		if got, want := finish(t, back, m), finish(t, p, m); !reflect.DeepEqual(got, want) {
			t.Errorf("%v on %v: the file gives %v, the algorithm %v", p, m, got, want)
		}
	}
	if again := write(t, back); again != text {
		t.Errorf("%v: a second write differs from the first", p)
	}
}

func TestRoundTripOfEveryAlgorithm(t *testing.T) {
	for _, alg := range algos.Registry().All() {
		for _, p := range programs(t, alg) {
			checkRoundTrip(t, p)
		}
	}
}

func TestRoundTripOfCallsTogether(t *testing.T) {
	bind := func(name string, call coll.Call) *coll.Program {
		return testkit.Must(coll.Bind(testkit.Must(algos.Registry().Find(call.Collective, name))(t), call, nil))(t)
	}
	checkRoundTrip(t, testkit.Must(coll.Together(
		bind("dbt", coll.Call{Collective: coll.Bcast, Ranks: 6, Count: 9, Root: 3,
			Set: coll.ActiveSet{Start: 5, Stride: -2, Size: 3}}),
		bind("ring", coll.Call{Collective: coll.Allreduce, Ranks: 6, Count: 20, Memory: coll.CUDA}),
		bind("knomial", coll.Call{Collective: coll.Reduce, Ranks: 6, Count: 2}),
	))(t))
}

func TestFileKeepsAnOverrunOfScratch(t *testing.T) {
	overrun := &coll.Algorithm{Collective: coll.Bcast, Name: "overrun", Run: func(c coll.Comm, a coll.Args) {
		first, _ := c.Scratch(1), c.Scratch(a.Count)
		c.Copy(first.First(a.Count), a.Dst) // it would fit, were the two buffers joined
	}}
	p := testkit.Must(coll.Bind(overrun, coll.Call{Collective: coll.Bcast, Ranks: 1, Count: 6}, nil))(t)
	if got := verdict(t, read(t, write(t, p))); got != "[out-of-bounds] []" {
		t.Errorf("the file's verdict is %s, want the overrun", got)
	}
}

func TestDocumentedExamples(t *testing.T) {
	page := string(testkit.Must(os.ReadFile(filepath.Join(testkit.Root(), "docs", "formats.md")))(t))
	for _, name := range []string{"allreduce.json", "pingpong.goal"} {
		if !strings.Contains(page, sample(t, name)) {
			t.Errorf("docs/formats.md does not show testdata/%s as it is", name)
		}
	}
	p := read(t, sample(t, "allreduce.json"))
	if got := verdict(t, p); got != "[] []" {
		t.Errorf("the verdict is %s, want no finding", got)
	}
	if got := finish(t, p, model.Hockney{Alpha: 1000, Beta: 10, Gamma: 1}).Time; got != 1000+16*10+16 {
		t.Errorf("it takes %d ps, want one exchange and one reduction of 16 bytes", got)
	}
}

func TestEveryKindOfOp(t *testing.T) {
	p := read(t, `{"$schema": "x", "name": "all", "comment": ["any", 1], "programs": [
	 {"comment": "", "scratch": 2, "more_scratch": [{"length": 3, "mem": "cuda"}, {"length": 1}], "ops": [
	  {"op": "send", "peer": 0, "tag": 5, "src": ["src", 0, 2], "buffered": true, "comment": "to itself"},
	  {"op": "recv", "peer": 0, "tag": 5, "dst": ["scratch1", 1, 2], "after_start": [0]},
	  {"op": "calc", "ns": 1.5, "after": null},
	  {"op": "nop", "after": [1, 2]},
	  {"op": "copy", "dst": ["dst", 0, 2], "src": ["scratch1", 1, 2], "after": [3]},
	  {"op": "divide", "dst": ["dst", 0, 2], "by": 1, "after": [4]}]}],
	 "collective": "allreduce", "ranks": 1, "count": 2, "version": 1, "format": "collsim-schedule"}`)
	src, dst := coll.Span{Buf: coll.SrcBuffer.At(0), Len: 2}, coll.Span{Buf: coll.DstBuffer.At(0), Len: 2}
	room := coll.Span{Buf: coll.ScratchBuffer.At(1), Off: 1, Len: 2}
	want := &coll.Schedule{
		Calls: []coll.Call{{Collective: coll.Allreduce, Ranks: 1, Count: 2}},
		Programs: []coll.RankProgram{{Scratch: []coll.Scratch{{Len: 2}, {Len: 3, Memory: coll.CUDA}, {Len: 1}},
			Ops: []coll.Op{
				{Kind: coll.OpSend, Tag: 5, A: src, Buffered: true},
				{Kind: coll.OpRecv, Tag: 5, Dst: room, AfterStart: []int{0}},
				{Kind: coll.OpCalc, N: 1500},
				{Kind: coll.OpNop, After: []int{1, 2}},
				{Kind: coll.OpCopy, Dst: dst, A: room, After: []int{3}},
				{Kind: coll.OpDivide, Dst: dst, N: 1, After: []int{4}},
			}}},
	}
	for _, got := range []*coll.Schedule{p.Stored(), read(t, write(t, p)).Stored()} {
		got.Source = nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestSpanOutsideItsBufferIsAFault(t *testing.T) {
	for _, span := range []string{`["scratch", 1, 4]`, `["scratch", -1, 4]`, `["scratch7", 0, 4]`} {
		text := strings.Replace(sample(t, "allreduce.json"), `["scratch", 0, 4]`, span, 1)
		if got := verdict(t, read(t, text)); !strings.HasPrefix(got, "[out-of-bounds") {
			t.Errorf("with %s the verdict is %s", span, got)
		}
	}
}

// savedOtherwise returns a text as other editors and shells would save it.
func savedOtherwise(t *testing.T, text string) map[string]string {
	t.Helper()
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"BOM": "\uFEFF" + text, "CRLF": crlf, "no last newline": strings.TrimSpace(text),
		"tabs":   strings.ReplaceAll(text, " ", "\t"),
		"UTF-16": testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf))(t),
	}
}

func TestScheduleSavedOtherwise(t *testing.T) {
	text := sample(t, "allreduce.json")
	variants := savedOtherwise(t, text)
	variants["capitals"] = strings.NewReplacer(`"peer"`, `"Peer"`, `"count"`, `"COUNT"`).Replace(text)
	variants["Latin-1"] = strings.Replace(text, `"root"`, "\"comment\": \"5 \xb5s\", \"root\"", 1)
	for how, variant := range variants {
		if got, err := traces.ReadSchedule(strings.NewReader(variant), "s.json"); err != nil ||
			!reflect.DeepEqual(got, read(t, text).Stored()) {
			t.Errorf("%s: got %+v, %v", how, got, err)
		}
	}
}

func TestScheduleWithComments(t *testing.T) {
	text := sample(t, "allreduce.json")
	commented := strings.NewReplacer(`"version": 1,`, `"version": /** "2", **/ 1, "name": "a \" // b\\", // {[`, `[1]`,
		`[/*0,*/1]`).Replace(text)
	got, err := traces.ReadSchedule(iotest.OneByteReader(strings.NewReader(commented)), "s.json")
	if err != nil || !reflect.DeepEqual(got, read(t, text).Stored()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTruncatedSchedule(t *testing.T) {
	text := strings.TrimSpace(sample(t, "allreduce.json"))
	for n := range len(text) {
		if _, err := traces.ReadSchedule(strings.NewReader(text[:n]), "s.json"); err == nil ||
			!strings.Contains(err.Error(), "cut off") {
			t.Fatalf("after %q: got %v, want an error that says it is cut off", text[:n], err)
		}
	}
}

func TestScheduleErrors(t *testing.T) {
	text := sample(t, "allreduce.json")
	for _, c := range [][3]string{
		{`"version": 1,`, `"version": 3, "novelty": 1,`,
			"s.json: the file has version 3, and this collsim reads versions 1 to 2"},
		{`"version": 1,`, `"version": 1.0,`, `s.json:1: found number 1.0 for "version": give a whole number`},
		{`"version": 1,`, `"version": "1",`, `s.json:1: found string for "version": give a whole number`},
		{`"version": 1,`, ``, "s.json: the version is missing"},
		{`collsim-schedule`, `other`, "s.json: this is not a schedule file"},
		{`"allreduce"`, `"alreduce"`, `s.json:2: unknown collective "alreduce": did you mean "allreduce"?`},
		{`"allreduce"`, `""`, `s.json: "collective" is missing`},
		{`"allreduce"`, `"none", "with": [{}]`, `s.json: a schedule without a collective`},
		{`"float32"`, `"float"`, `s.json:2: unknown dtype "float"`},
		{`"ranks": 2`, `"ranks": 3`, `s.json: "ranks" is 3, but "programs" has 2 entries`},
		{`"ranks": 2`, `"ranks": null`, `s.json: "ranks" is missing`},
		{`"ranks": 2`, `"ranks": 2, "ranks": 2`, `s.json:2: the field "ranks" is there twice`},
		{`"count": 4,`, ``, `s.json: "count" is missing`},
		{`"count": 4`, `"count": -4`, `s.json: the count -4 is negative`},
		{`"inplace"`, `"in_place"`, `s.json:2: the field "in_place" is unknown`},
		{`"programs": [`, `"programs": {`, `s.json:3: found an object for "programs": give a list in [ ]`},
		{`"scratch": 4`, `"scrap": 4`, `s.json:4: rank 0: the field "scrap" is unknown`},
		{`"scratch": 4`, `"scratch": -4`, `s.json: rank 0 has -4 elements of scratch`},
		{`"op": "recv"`, `"op": "receive"`, `s.json:6: rank 0, op 1: unknown op "receive"`},
		{`"op": "recv",`, ``, `s.json:6: rank 0, op 1: "op" is missing`},
		{`"op": "recv"`, `"op": "send"`, `s.json:6: rank 0, op 1: a send takes no field "dst"`},
		{`"peer": 0,`, ``, `s.json:9: rank 1, op 0: a send needs the field "peer"`},
		{`"peer": 0`, `"peer": 2`, `s.json:9: rank 1, op 0: peer 2 is not in the team`},
		{`"tag": 0`, `"tag": -1`, `s.json:5: rank 0, op 0: tag -1 is negative`},
		{`"after": [1]`, `"after": [2]`, `s.json:7: rank 0, op 2: it depends on op 2, which is not an earlier one`},
		{`"after": [1]`, `"after": 1`, `s.json:7: rank 0, op 2: 1 is not a list of operations`},
		{`"after": [1]`, `"after": [null]`, `s.json:7: rank 0, op 2: [null] is not a list of operations`},
		{`"scratch": 4`, `"scratch": 4, "scratch": 4`, `s.json:4: the field "scratch" is there twice`},
		{`"tag": 0`, `"port": 255`, `s.json:5: rank 0, op 0: there is no port 255: give 0 to 254`},
		{`"tag": 0`, `"protocol": "ll64"`, `s.json:5: rank 0, op 0: unknown protocol "ll64"`},
		{`["src", 0, 4]`, `[["src", 0, 4], ["src", 0]]`, `s.json:5: rank 0, op 0: ["src", 0] is not a span`},
		{`["src", 0, 4]`, `[["src", 0, 4], null]`, `s.json:5: rank 0, op 0: null is not a span`},
		{`["src", 0, 4]`, `[["src", 0, 4], ["src", 0, -1]]`, `s.json:5: rank 0, op 0: src[0:-1] has a negative`},
		{`"dst": ["dst", 0, 4]`, `"dst": [["dst", 0, 4]]`, `s.json:7: rank 0, op 2: a reduce takes no list of spans`},
		{`"float32"`, `4`, `s.json:2: found number for "dtype": give text in quotes`},
		{`"root": 0`, `"nodes": [0, "a"]`, `s.json:2: found string for an entry of "nodes": give a whole number`},
		{`"root": 0`, `"ppn": -1`, `s.json: "ppn" is -1`},
		{`"scratch": 4`, `"later": {"ops": [{"op": "nop", "after": [0]}]}`, `s.json:4: rank 0, op 0: it depends on op 0`},
		{`["src", 0, 4]`, `["src", null, 4]`, `s.json:5: rank 0, op 0: ["src", null, 4] is not a span`},
		{`["src", 0, 4]`, `["src", 0, 4, 1]`, `s.json:5: rank 0, op 0: ["src", 0, 4, 1] is not a span`},
		{`"after"`, `"afer"`, `s.json:7: rank 0, op 2: the field "afer" is unknown`},
		{`["src", 0, 4]`, `["src", 0]`, `s.json:5: rank 0, op 0: ["src", 0] is not a span`},
		{`["src", 0, 4]`, `["src", 0, 2.5]`, `s.json:5: rank 0, op 0: ["src", 0, 2.5] is not a span`},
		{`["src", 0, 4]`, `["input", 0, 4]`, `s.json:5: rank 0, op 0: there is no buffer "input"`},
		{`"ops": [`, `"ops": [{"op": "calc", "ns": -1},`, `s.json:4: rank 0, op 0: a calc cannot take -1 ns`},
		{`"peer": 0, "tag"`, `"peer": 0 "tag"`, `s.json:9: rank 1, op 0: this is not valid JSON`},
		{`"root": 0`, `"root": 0 / 1`, `s.json:2: a / stands outside a string`},
		{`"root": 0`, `"comment": ` + strings.Repeat("[", 40), `s.json:2: brackets nest more than 32 deep`},
		{`]}]}]}`, `]}]}]} /*`, `s.json:12: the file ends within a comment`},
		{`{"op": "send", "peer": 0`, "{\n\n" + `"op": "send", "peer": 2`,
			`s.json:9: rank 1, op 0: peer 2 is not in the team`},
		{`]}]}]}`, `]}]}]}{}`, `s.json:11: there is more text after the schedule`},
	} {
		_, err := traces.ReadSchedule(strings.NewReader(strings.Replace(text, c[0], c[1], 1)), "s.json")
		if at, ok := errors.AsType[*textfile.PositionError](err); !ok || !strings.HasPrefix(at.Error(), c[2]) {
			t.Errorf("with %s for %s:\n got %v\nwant %s", c[1], c[0], err, c[2])
		}
	}
}
