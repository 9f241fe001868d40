package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
)

func TestProbeRefusesWhatItCannotMeasure(t *testing.T) {
	work := filepath.Dir(saved(t, "bench.c", "mine"))
	t.Chdir(t.TempDir())
	for line, want := range map[string]string{
		"-o job":                                 "give --library",
		"--library ompi":                         "give -o",
		"--library ompi -o job allreduce":        "add --machine",
		"--library ompi -o job --ppn 4":          "add --machine",
		"--library ompi -o job --dtype int8":     "takes no --dtype",
		"--library ompi -o job --size 6":         "multiples of 4",
		"--library ompi -o job -n 1":             "2 or more",
		"--library ompi -o " + work:              "may hold your work",
		"--library nccl -o job --machine laptop": "GPUs",
	} {
		if status, _, errs := command(t, "probe "+line); status != 2 || !strings.Contains(errs, want) {
			t.Errorf("probe %s exits with %d: %s", line, status, errs)
		}
	}
	if left := testkit.Must(os.ReadDir("."))(t); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

const finalsTable = `collective,algorithm,ranks,mapping,bytes,time_us,machine
reduce,ompi_default,16,core,2048,10,thin
reduce,ompi_default,16,core,4096,30,thin
reduce,ompi_rabenseifner,16,core,2048,12,thin
reduce,ompi_rabenseifner,16,core,4096,15,thin
reduce,ompi_rabenseifner,16,socket,4096,900,thin
`

func TestTuneGoesByAMeasurementTable(t *testing.T) {
	const line = "tune --library ompi --sizes 2K:4K --measured"
	got := decoded[struct {
		Tables   []struct{ Points []predicted }
		Notes    []string
		Settings string
	}](t, line, saved(t, "table.csv", finalsTable), "--machine", fittedMachine(t))
	if p := got.Tables[0].Points; p[0] != (predicted{Bytes: 2048, Time: 10e3}) || p[1].Time != 15e3 {
		t.Errorf("the points are %+v", p)
	}
	if !strings.Contains(got.Settings, "\n4096 7 0 0") || !strings.HasPrefix(got.Notes[0], "line 6 is not used") {
		t.Errorf("the notes are %q, and the settings\n%s", got.Notes, got.Settings)
	}
	for _, c := range [][3]string{
		{"time_us", "took", "line 1: the header has no column time_us"},
		{"ompi_rabenseifner", "ompi_rabensiefner", `line 4: unknown reduce algorithm "ompi_rabensiefner"`},
		{"ompi_rabenseifner", "mine.c", `line 4: "mine.c" is no algorithm of a library`},
		{"15,thin", "15,epyc", `line 5 is of the machine "epyc"`},
		{"ompi_default", "ucc_default", "line 2 of the table is of ucc_default"},
		{"ompi_default", "ompi_chain", "lines 2-5 are not used, for lack of a time of the library's default"},
	} {
		table := saved(t, "table.csv", strings.ReplaceAll(finalsTable, c[0], c[1]))
		if status, _, errs := command(t, line, table); status != 2 || !strings.Contains(errs, c[2]) {
			t.Errorf("with %s, tune exits with %d: %s", c[1], status, errs)
		}
	}
}
