package traces_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/traces"
	"github.com/collsim/collsim/verify"
)

// lower returns the program of an MSCCL file with the given elements in each chunk.
func lower(t *testing.T, text string, chunk, slots int) (*coll.Program, error) {
	t.Helper()
	m := testkit.Must(traces.ReadMSCCL(strings.NewReader(text), "a.xml"))(t)
	call, _ := m.Call()
	call.Count *= chunk
	s, err := m.Schedule(call, slots)
	if s == nil {
		return nil, err
	}
	return testkit.Must(s.Program())(t), err
}

// judge returns the first fault of an MSCCL file as "kind: message", or else "ok" with its reader's warnings.
func judge(t *testing.T, text string, slots int) string {
	t.Helper()
	p, err := lower(t, text, 1, slots)
	if flaw, ok := errors.AsType[*coll.Flaw](err); ok {
		return flaw.Error()
	}
	report := testkit.Must(verify.Check(t.Context(), testkit.Must(p, err)(t), verify.Options{}))(t)
	if !report.OK() {
		return fmt.Sprintf("%s: %s", report.Faults[0].Kind, report.Faults[0].Message)
	}
	result := "ok"
	for _, w := range report.Warnings {
		if w.Kind != verify.RankOrder && w.Kind != verify.Identical {
			result += fmt.Sprintf(", %s: %s", w.Kind, w.Message)
		}
	}
	return result
}

var mscclPlace = regexp.MustCompile(`a\.xml:\d+ \(gpu \d+ tb \d+ step \d+`)

func TestPublicMSCCLFiles(t *testing.T) {
	dir := testkit.Shared(t, "oracles", "msccl")
	var expected map[string]struct {
		OK    bool
		Fault string
		Slots int `json:"min_link_slots"`
	}
	if err := json.Unmarshal(testkit.Must(os.ReadFile(filepath.Join(dir, "expected.json")))(t), &expected); err != nil ||
		len(expected) == 0 {
		t.Fatal("no verdicts: ", err)
	}
	for name, want := range expected {
		text := string(testkit.Must(os.ReadFile(filepath.Join(dir, name)))(t))
		got := judge(t, text, 0)
		if !want.OK {
			if !strings.HasPrefix(got, want.Fault+":") || !mscclPlace.MatchString(got) {
				t.Errorf("%s: want %s with its place, got %s", name, want.Fault, got)
			}
			continue
		}
		if bounded := judge(t, text, want.Slots); got != "ok" || bounded != "ok" {
			t.Errorf("%s is right, but got %s, and with %d slots %s", name, got, want.Slots, bounded)
		}
		if want.Slots > 1 && !strings.HasPrefix(judge(t, text, want.Slots-1),
			fmt.Sprintf("deadlock: links need %d slots", want.Slots)) {
			t.Errorf("%s does not need %d slots", name, want.Slots)
		}
		checkRoundTrip(t, testkit.Must(lower(t, text, 3, 0))(t))
	}
}

// Most of this file's dependencies are implied by paths through other GPUs.
func TestDroppedDependenciesGiveNoFalseRace(t *testing.T) {
	text := string(testkit.Must(os.ReadFile(testkit.Shared(t, "oracles", "msccl", "allreduce_hier_4x2.xml")))(t))
	verdicts := map[string]int{}
	for _, at := range regexp.MustCompile(`depid="\d+"`).FindAllStringIndex(text, -1) {
		kind, _, _ := strings.Cut(judge(t, text[:at[0]]+`depid="-1"`+text[at[1]:], 0), ":")
		verdicts[kind]++
	}
	if verdicts["ok"] != 56 || verdicts["race"] != 24 {
		t.Errorf("got %v, want 56 that are harmless and 24 races", verdicts)
	}
}

// edit replaces text on one line.
func edit(t *testing.T, text string, line int, from, to string) string {
	t.Helper()
	lines := strings.SplitAfter(text, "\n")
	if !strings.Contains(lines[line-1], from) {
		t.Fatalf("line %d lacks %s", line, from)
	}
	lines[line-1] = strings.Replace(lines[line-1], from, to, 1)
	return strings.Join(lines, "")
}

type mutation struct {
	line           int
	from, to, want string
}

func TestMSCCLFaults(t *testing.T) {
	for _, c := range []mutation{
		{1, "pair", "any", `^ok$`},
		{4, `dstoff="1"`, `dstoff="99"`, `^ok$`},
		{11, `dstoff="0"`, `dstoff="1"`, `^out-of-bounds: .*s\[1:2\].* a.xml:11 \(gpu 1 tb 0 step 0`},
		{4, `cnt="1"`, `cnt="2"`, `^out-of-bounds: .*i\[1:3\]`},
		{15, `cnt="1"`, `cnt="2"`, `^unmatched: .* 2 chunks meets a receive of 1.* a.xml:15 .* a.xml:5 `},
		{14, `chan="0"`, `chan="1"`, `^unmatched: .*0 sends and 2 receives.* a.xml:5 .*2 sends and 0 receives.* a.xml:15 `},
		{12, `type="r"`, `type="rcs"`, `^unmatched: .*send=-1.* a.xml:12 `},
		{11, `hasdep="1"`, `hasdep="0"`, `^deadlock: .*hasdep.* a.xml:16 `},
		{16, `depid="0"`, `depid="7"`, `^deadlock: .*tb 7.* a.xml:16 `},
		{11, `depid="-1" deps="-1"`, `depid="0" deps="0"`, `^deadlock: .*a.xml:11 .* waits for a.xml:11 `},
		{16, `depid="0"`, `depid="-1"`, `^race: .*a.xml:11 .* a.xml:16 `},
		{5, `rrcs`, `rcs`, `^wrong-result: .*lacks rank 0's input.* a.xml:5 `},
		{5, `rrcs`, `rrs`, `^wrong-result: rank 0, dst\[0:1\].* lacks rank 1's input.* a.xml:5 `},
		{11, `dstbuf="s" dstoff="0"`, `dstbuf="i" dstoff="1"`, `^wrong-result: .*uninitialised.* a.xml:16 `},
		{1, `inplace="1"`, `inplace="0"`, `^wrong-result: .*never written`},
	} {
		if got := judge(t, edit(t, sample(t, "allreduce.xml"), c.line, c.from, c.to),
			0); !regexp.MustCompile(`(?s)` + c.want).MatchString(got) {
			t.Errorf("line %d with %s: got %s\nwant %s", c.line, c.to, got, c.want)
		}
	}
}

// twoGPUs writes a file in which each GPU has one thread block. A step is "TYPE SRC DST COUNT", as in "cpy i0 o2 2".
func twoGPUs(attributes string, steps ...[]string) string {
	for name, preset := range map[string]string{"proto": "Simple", "inplace": "0"} {
		if !strings.Contains(attributes, name) {
			attributes += fmt.Sprintf(" %s='%s'", name, preset)
		}
	}
	header := regexp.MustCompile(`coll="(\w+)" nchunksperloop="(\d+)"`).FindStringSubmatch(attributes)
	in, out := header[2], header[2]
	switch header[1] {
	case "allgather", "gather":
		in = "1"
	case "reduce_scatter", "reducescatter", "scatter":
		out = "1"
	}
	text := fmt.Sprintf("<algo name='two' ngpus='2' nchannels='1' %s>\n", attributes)
	for id, own := range steps {
		text += fmt.Sprintf("<gpu id='%d' i_chunks='%s' o_chunks='%s' s_chunks='40'>", id, in, out)
		text += fmt.Sprintf("<tb id='0' send='%d' recv='%[1]d' chan='0'>\n", 1-id)
		for i, step := range own {
			f := strings.Fields(strings.ReplaceAll(step, "-", "i-1"))
			text += fmt.Sprintf("<step s='%d' type='%s' srcbuf='%c' srcoff='%s' dstbuf='%c' dstoff='%s' cnt='%s'",
				i, f[0], f[1][0], f[1][1:], f[2][0], f[2][1:], f[3])
			text += " depid='-1' deps='-1' hasdep='0'/>\n"
		}
		text += "</tb></gpu>\n"
	}
	return text + "</algo>"
}

func TestMSCCLCollectives(t *testing.T) {
	for _, c := range [][4]string{
		{`coll="allgather" nchunksperloop="2"`, "s i0 - 1, cpy i0 o0 1, r - o1 1", "s i0 - 1, cpy i0 o1 1, r - o0 1", "ok$"},
		{`coll="allgather" nchunksperloop="2" inplace="1"`, "s i0 - 1, r - o1 1", "s i0 - 1, r - o0 1", "ok$"},
		{`coll="allgather" nchunksperloop="2" inplace="1"`, "s i0 - 1, r - o1 1", "s i1 - 1, r - o0 1", "out-of-bounds"},
		{`coll="reduce_scatter" nchunksperloop="2" inplace="1"`, "s i1 - 1, rrc o0 o0 1", "s i0 - 1, rrc i1 o0 1", "ok$"},
		{`coll="reducescatter" nchunksperloop="2"`, "s i1 - 1, rrc i0 i0 1, cpy i0 o0 1", "s i0 - 1, rrc i1 o0 1",
			"ok, loader-limit.*reducescatter.*input-reused"},
		{`coll="alltoall" nchunksperloop="2" inplace="1"`, "s i1 - 1, r - o1 1", "s o0 - 1, r - i0 1", "ok$"},
		{`coll="broadcast" nchunksperloop="3"`, "s i0 - 3, cpy i0 o0 3", "r - o0 3", "ok$"},
		{`coll="broadcast" nchunksperloop="3"`, "s i0 - 3, cpy i0 o0 3", "r - i0 3", "wrong-result"},
		{`coll="broadcast" nchunksperloop="3" inplace="1" root="1"`, "r - i0 3", "s i0 - 3", "ok$"},
		{`coll="reduce" nchunksperloop="1"`, "rrc i0 o0 1", "cpy i0 o0 1, s o0 - 1", "ok$"},
		{`coll="gather" nchunksperloop="2"`, "cpy i0 o0 1, r - o1 1", "s i0 - 1",
			`ok, loader-limit: a.xml:1 has coll="gather"`},
		{`coll="scatter" nchunksperloop="2"`, "cpy i0 o0 1, s i1 - 1", "r - o0 1",
			`ok, loader-limit: a.xml:1 has coll="scatter"`},
		{`coll="custom" nchunksperloop="8"`, "s i5 - 1, r - o7 1", "rrs i0 - 1", "ok$"},
		{`coll="custom" nchunksperloop="1"`, "r - o0 1, s i0 - 1", "rcs - o0 1", "deadlock.*waits for a message"},
		{`coll="allreduce" nchunksperloop="3"`, "s i0 - 3, rrc i0 o0 3", "s i0 - 3, rrc i0 o0 3",
			"link-slots: links need 3 slots, and the protocol Simple has 2.*a.xml:3 .*waits for a slot"},
		{`coll="allreduce" nchunksperloop="3" proto="LL"`, "s i0 - 3, rrc i0 o0 3", "s i0 - 3, rrc i0 o0 3", "ok$"},
		{`coll="broadcast" nchunksperloop="72"`, "s i0 - 72", "r - o0 72", "ok, loader-limit: a.xml:3 has 72 chunks"},
	} {
		if got := judge(t, twoGPUs(c[0], strings.Split(c[1], ", "), strings.Split(c[2], ", ")),
			0); !regexp.MustCompile(`(?s)^` + c[3]).MatchString(got) {
			t.Errorf("%s with %s and %s: got %s, want %s", c[0], c[1], c[2], got, c[3])
		}
	}
}

func TestSlotsBoundTheLinksInTime(t *testing.T) {
	text := twoGPUs(`coll="broadcast" nchunksperloop="4"`, []string{"s i0 - 4"}, []string{"r - o0 4"})
	wire := testkit.Must(model.Parse("loggp:L=1000,o=0,g=0,G=0,O=0"))(t)
	// Each further round of chunks waits for its slots to come back.
	for slots, trips := range map[int]model.Time{0: 1, 4: 1, 2: 3, 1: 7} {
		if got := finish(t, testkit.Must(lower(t, text, 5, slots))(t), wire); got.Time != trips*1000*model.Nanosecond ||
			got.Bytes != 80 {
			t.Errorf("with %d slots: %+v, want %d latencies and 80 bytes", slots, got, trips)
		}
	}
}

func TestMSCCLSavedOtherwise(t *testing.T) {
	text := sample(t, "allreduce.xml")
	variants, lines := savedOtherwise(t, `<?xml version="1.0" encoding="UTF-16"?>`+text), strings.SplitAfter(text, "\n")
	variants["comments"] = "<!DOCTYPE algo>" + strings.ReplaceAll(text, "\n", "<!-- <gpu> -->\n")
	variants["one line"] = strings.NewReplacer("\n", "", `"`, "'", "/>", " later='1'></step>").Replace(text)
	variants["other elements"] = strings.ReplaceAll(text, "</gpu>", `<copy i_off="0" o_off="0"/><more><tb/></more></gpu>`)
	variants["another order"] = strings.Join(slices.Concat(lines[:1], lines[8:19], lines[1:8], lines[19:]), "")
	want := write(t, testkit.Must(lower(t, text, 1, 0))(t))
	for how, variant := range variants {
		if write(t, testkit.Must(lower(t, variant, 1, 0))(t)) != want {
			t.Errorf("%s gives another schedule", how)
		}
	}
}

func TestMSCCLErrors(t *testing.T) {
	text := sample(t, "allreduce.xml")
	for _, c := range []mutation{
		{1, `allreduce`, `alreduce`, `a.xml:1: unknown coll "alreduce": did you mean "allreduce"?`},
		{1, `Simple`, `Fast`, `a.xml:1: unknown proto "Fast"`},
		{1, `ngpus="2"`, ``, `a.xml:1: <algo> lacks the attribute ngpus`},
		{1, `ngpus="2"`, `ngpus="3"`, `a.xml:1: ngpus is 3, but there is no gpu 2`},
		{1, `ngpus="2" coll="allreduce"`, `ngpus="3" coll="alltoall"`, `a.xml:1: 2 chunks do not make 3 equal blocks`},
		{9, `id="1"`, `id="0"`, `a.xml:9: gpu 0 is there twice`},
		{14, `id="1"`, `id="0"`, `a.xml:14: gpu 1 has tb 0 twice`},
		{3, `send="1"`, `send="2"`, `a.xml:3: send is "2": give a whole number from -1 to 1`},
		{5, `s="1"`, `s="0"`, `a.xml:5: step 0 stands where step 1 belongs`},
		{5, `rrcs`, `ra`, `a.xml:5: MSCCL loads the type ra, but`},
		{5, `cnt="1"`, `cnt="1.5"`, `a.xml:5: cnt is "1.5"`},
		{5, `cnt="1"`, `cnt="1" cnt="2"`, `a.xml:5: <step> has the attribute cnt twice`},
		{5, `srcbuf="i"`, `srcbuf="x"`, `a.xml:5: unknown srcbuf "x"`},
		{5, `/>`, `><step/></step>`, `a.xml:5: <step> is out of place`},
		{7, `</tb>`, ``, `a.xml:8: this is not valid XML`},
		{7, `</tb>`, "<!--" + strings.Repeat(" ", 1<<20),
			`a.xml:7: a tag, a comment or the space between them is longer than 1 MiB`},
		{20, `</algo>`, "</algo>\nTrue", `a.xml:21: the text "True" stands outside any tag`},
		{20, `</algo>`, `</algo><algo/>`, `a.xml:20: this is a second <algo>`},
	} {
		_, err := traces.ReadMSCCL(strings.NewReader(edit(t, text, c.line, c.from, c.to)), "a.xml")
		if at, ok := errors.AsType[*textfile.PositionError](err); !ok || !strings.HasPrefix(at.Error(), c.want) {
			t.Errorf("line %d with %.40s: got %v\nwant %s", c.line, c.to, err, c.want)
		}
	}
	for n := range len(strings.TrimSpace(text)) {
		if _, err := traces.ReadMSCCL(strings.NewReader(text[:n]), "a.xml"); err == nil {
			t.Fatalf("the first %d bytes pass for a whole file", n)
		}
	}
}
