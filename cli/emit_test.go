package cli_test

import (
	"encoding/xml"
	"os"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
)

// emitFolder moves into a new folder, and returns a way to save the script of `new allreduce` with some changes.
func emitFolder(t *testing.T) func(name string, changes ...string) {
	testkit.NeedProgram(t, "cc", "install gcc")
	t.Chdir(t.TempDir())
	ring := output(t, "new allreduce")
	return func(name string, changes ...string) { ownWrite(t, name, strings.NewReplacer(changes...).Replace(ring)) }
}

func TestEmitSaysWhatItServes(t *testing.T) {
	save := emitFolder(t)
	supports := func(condition string) []string {
		return []string{`"allreduce", run)`, `"allreduce", run, supports = lambda n, a: ` + condition + `)`}
	}
	save("even.star", supports("n % 2 == 0")...)
	save("round.star", supports("a.count % n == 0 and a.count < 100000")...)
	save("apart.star", supports("not a.inplace")...)
	for line, pattern := range map[string]string{
		"even.star -n 2:3":                `on 2 ranks, for float32 counts from 2 on\n.*library serves teams of 3`,
		"round.star -n 3":                 `counts from 1 to 99999 \(only 1 in every 3\)\n`,
		"apart.star -n 2":                 `from 2 on\n.*inferred from sample counts.*[1-9]\d* of the C file, compiled and read`,
		"bcast knomial -n 3 --root 2":     `from 1 on, with root 2\n`,
		"allreduce rab -n 4 --ppn 2":      `where the ranks lie on the nodes as given`,
		"allreduce ompi_ring -n 2 --json": `"ok": true.*"read_back_calls": [1-9]`,
	} {
		ownExpect(t, 0, "emit "+line+" -o out.c", pattern)
	}
}

func TestEmittedCIsRightOnEveryCall(t *testing.T) {
	emitFolder(t)
	// A sweep also tries what goes to the library: another team size, and the count 1, which keeps no state.
	output(t, "emit allreduce ompi_rabenseifner -n 3 -o out.c")
	ownExpect(t, 0, "verify out.c -n 2:3", "^ok: ")
}

func TestEmitRefusesWithoutAFile(t *testing.T) {
	save := emitFolder(t)
	save("short.star", "a.dst.split(p)", "a.dst.first(a.count // p * p).split(p)")
	save("rare.star", "a.dst.split(p)", "a.dst.first(a.count - int(a.count == 77777)).split(p)")
	for _, c := range []struct {
		status        int
		line, pattern string
	}{
		{1, "short.star -n 2 -o out.c", `wrong-result.*reproduce: collsim verify short.star -n 2 --count 1\n.*nothing is`},
		{1, "short.star -n 2 -o out.xml", `wrong-result`}, // though its count divides
		{1, "rare.star -n 2 -o out.c", `--count 77777`},
		{2, "allreduce ompi_segmented_ring -n 3 -o out.c", `shape is not fixed.*fixed number of segments`},
		{2, "allreduce nccl_nvls -n 6 -o out.c", `shape is not fixed`},
		{2, "allgather ompi_two_proc -n 3 -o out.c", `needs two ranks`},
		{2, "allreduce ring -n 3 --count 1000003 -o out.xml", `chunks, and MSCCL takes 32768`},
		{2, "barrier knomial -n 2 -o out.c", `barrier cannot be emitted`},
		{2, "allreduce ring -o out.c", `give -n`},
		{2, "allreduce ring -n 2 --count 4 -o out.c", `leave out --count`},
		{2, "allreduce ring -n 2 --op avg -o out.c", `leave out --op avg`},
		{2, "allreduce ring -n 2 --format mpi -o out.xml", `does not suit --format mpi`},
		{2, "allreduce ring -n 2,3 -o out.xml", `one team size`},
	} {
		ownExpect(t, c.status, "emit "+c.line, c.pattern)
		if files := testkit.Must(os.ReadDir("."))(t); len(files) != 2 {
			t.Fatalf("%s leaves %v", c.line, files)
		}
	}
}

func TestEmitKeepsNamesAsText(t *testing.T) {
	save := emitFolder(t)
	if err := os.Mkdir("a*", 0o755); err != nil {
		t.Skipf("this system has no such names: %v", err)
	}
	const name = `a*/*"<&??\.star`
	save(name)
	output(t, "emit -n 2 -o out.c", name)
	if text := ownRead(t, "out.c"); !strings.Contains(text, `a%2A/%2A"<&%3F%3F%5C.star`) || strings.Contains(text, "a*/") {
		t.Errorf("the name is not escaped:\n%.300s", text)
	}
	var algo struct {
		Name string `xml:"name,attr"`
	}
	if err := xml.Unmarshal([]byte(output(t, "emit -n 2 --format msccl", name)), &algo); err != nil || algo.Name != name {
		t.Errorf("the XML has the name %q: %v", algo.Name, err)
	}
}

func TestEmittedXMLFitsTheLoader(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, target := range []string{
		"allreduce swing -n 6", "allreduce ompi_rabenseifner -n 5 --inplace", "allgather bruck -n 5",
		"reduce_scatter ring -n 4 --inplace", "bcast dbt -n 7 --root 3", "reduce srg -n 4", "alltoall pairwise -n 40",
		"allreduce " + testkit.Root() + "/cli/testdata/emit/lanes.star -n 3",
	} {
		output(t, "emit "+target+" -o out.xml")
		if out := ownExpect(t, 0, "verify out.xml", "^ok: "); strings.Contains(strings.ToLower(out), "warning") {
			t.Errorf("%s: %s", target, out)
		}
	}
}

func TestTuneWritesTheWinnersAsC(t *testing.T) {
	emitFolder(t)
	ownExpect(t, 0, "tune bcast --format mpi -n 4 --sizes 8,1M -o out.c",
		`bcast by \S+ on 4 ranks, for float32 counts from \d+ to \d+; predicted up to .*[1-9]\d* of the C file`)
	if text := ownRead(t, "out.c"); strings.Count(text, "    {CS_BCAST, 4, ") < 2 {
		t.Errorf("it has no rule for each size:\n%.1000s", text)
	}
}
