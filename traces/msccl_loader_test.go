package traces_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
)

const (
	misrun  = `^loader-limit: `
	refusal = `^ok, loader-limit: `
)

func wantJudged(t *testing.T, what, text, want string) {
	t.Helper()
	if got := judge(t, text, 0); !regexp.MustCompile(`(?s)` + want).MatchString(got) {
		t.Errorf("%s: got %s\nwant %s", what, got, want)
	}
}

func TestFilesThatMSCCLWouldNotRunAsWritten(t *testing.T) {
	for name, want := range map[string]string{
		"order":         misrun + `.*step 2 would come before step 1.* a.xml:5 `,
		"nop_signals":   misrun + `.*for ever.* a.xml:9 `,
		"bare_nop":      misrun + `.*for ever.* a.xml:9 `,
		"offset":        misrun + `.*40000 becomes -25536.* a.xml:5 `,
		"nop_then_free": refusal + `.*after a nop.* a.xml:9 `,
		"gap":           refusal + `a.xml:7 has tb 2, but no tb 1`,
		"ichunks0":      refusal + `.*i_chunks is 0.* a.xml:4 `,
		"copy_element":  `^ok$`,
	} {
		wantJudged(t, name, sample(t, "loader/"+name+".xml"), want)
	}
}

func TestMisrunHasItsPlaceAndASchedule(t *testing.T) {
	p, err := lower(t, sample(t, "loader/order.xml"), 1, 0)
	flaw, ok := errors.AsType[*coll.Flaw](err)
	if !ok || p == nil {
		t.Fatalf("got %v and %v, want both a program and a flaw", p, err)
	}
	if got := fmt.Sprintln(flaw.File, flaw.Line, *flaw.Rank, *flaw.Step); got != "a.xml 5 0 2\n" {
		t.Errorf("the file, line, rank and step are %s", got)
	}
}

func TestRulesOfMSCCLsLoader(t *testing.T) {
	for _, c := range []mutation{
		{1, `name="pair"`, ``, refusal + `a.xml:1 lacks the attribute name`},
		{1, `Simple`, `simple`, refusal + `a.xml:1 .*write "Simple"`},
		{1, `ngpus`, `nthreads="100" ngpus`, refusal + `.*a multiple of 32`},
		{1, `ngpus`, `minBytes="134217729" ngpus`, refusal + `.*minBytes`},
		{1, `ngpus`, `nthreads="512" minBytes="134217728" ngpus`, `^ok$`},
		{1, `nchannels="1"`, `nchannels="32"`, `^ok$`},
		{1, `nchannels="1"`, `nchannels="33"`, misrun + `.*table of 32`},
		{1, `nchannels="1"`, `nchannels="0"`, misrun + `.*channel 0 never arrives`},
		{2, `o_chunks="0"`, `o_chunks="3"`, refusal + `a.xml:2 has o_chunks="3".*give 2`},
		{2, `s_chunks="0"`, `s_chunks="010"`, misrun + `.*octal`},
		{4, ` hasdep="0"`, ``, refusal + `a.xml:4 lacks the attribute hasdep`},
		{4, `dstbuf="i"`, `dstbuf="x"`, refusal + `a.xml:4 has dstbuf="x"`},
		{8, `</gpu>`, `<tb id="1" send="0" recv="-1" chan="0"/></gpu>`, refusal + `.*its own peer`},
		{8, `</gpu>`, `<tb id="1" send="-1" recv="-1" chan="33"/></gpu>`, refusal + `.*chan="33"`},
	} {
		wantJudged(t, c.to, edit(t, sample(t, "allreduce.xml"), c.line, c.from, c.to), c.want)
	}
}

// oneGPU writes a custom file. Each thread block is a list of steps "TYPE DEPID DEPS HASDEP", which move no chunk.
func oneGPU(blocks ...string) string {
	text := `<algo name="one" proto="LL" nchannels="1" nchunksperloop="1" ngpus="1" coll="custom" inplace="0">`
	text += `<gpu id="0" i_chunks="1" o_chunks="1" s_chunks="0">`
	for id, steps := range blocks {
		text += fmt.Sprintf(`<tb id="%d" send="-1" recv="-1" chan="0">`, id)
		for i, step := range strings.Split(steps, ",") {
			f := strings.Fields(step)
			text += fmt.Sprintf(`<step s="%d" type=%q depid=%q deps=%q hasdep=%q`, i, f[0], f[1], f[2], f[3])
			text += ` srcbuf="i" srcoff="0" dstbuf="o" dstoff="0" cnt="0"/>`
		}
		text += "</tb>"
	}
	return text + "</gpu></algo>"
}

func TestSignalsAsMSCCLsKernelCountsThem(t *testing.T) {
	const free, signal, bareNop = "cpy -1 -1 0", "cpy -1 -1 1", "nop -1 -1 0"
	signals := func(n int) []string { return slices.Repeat([]string{signal}, n) }
	long := func(steps int) string { return strings.Repeat(free+",", steps-1) + free }
	for what, c := range map[string]struct {
		blocks []string
		want   string
	}{
		"a nop that waits counts":   {[]string{signal, "nop 0 0 0, cpy 0 0 1", "cpy 1 1 0"}, `^ok$`},
		"a later signal stands in":  {[]string{bareNop + "," + signal + "," + signal, "cpy 0 1 0"}, `^ok$`},
		"the later one is too late": {[]string{"nop -1 -1 1, cpy 1 0 0," + signal, "cpy 0 0 1"}, misrun + `.*wait for each other`},
		"a last nop is dropped":     {[]string{"nop -1 -1 1", free + ", nop 0 0 0"}, `^ok$`},
		"depid 127":                 {append(signals(128), "cpy 127 0 0"), `^ok$`},
		"depid 128":                 {append(signals(129), "cpy 128 0 0"), misrun + `.*128 becomes -128`},
		"216 blocks":                {signals(216), `^ok$`},
		"217 blocks":                {signals(217), refusal + `.*217 thread blocks`},
		"256 steps":                 {[]string{long(256)}, `^ok$`},
		"257 steps":                 {[]string{long(257)}, refusal + `.*257 steps`},
		"4096 elements":             {slices.Repeat([]string{long(177)}, 23), refusal + `.*4096 elements`},
	} {
		wantJudged(t, what, oneGPU(c.blocks...), c.want)
	}
}

func TestReductionsThatMSCCLJoins(t *testing.T) {
	run := func(n int) string { return strings.Repeat("re s0 o0 1,", n) }
	for steps, want := range map[string]string{
		run(32):                             `^ok$`,
		run(33):                             misrun + `.*room for 16`,
		"re s0 o0 2, re s2 o0 1,":           misrun + `.*last cnt`,
		"re s0 o0 2, re s2 o1 1,":           `^ok$`,
		"re s1 s0 1, re s0 s0 1,":           misrun + `.*before the earlier ones`,
		"re s0 o0 2, cpy i0 s9 1," + run(1): `^ok$`,
	} {
		list := strings.Split(strings.TrimSuffix(steps, ","), ",")
		wantJudged(t, steps, twoGPUs(`coll="custom" nchunksperloop="2"`, list, nil), want)
	}
}
