package benchlog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/internal/testkit"
)

func measured(tables []benchlog.Table) (lines []string) {
	for _, t := range tables {
		for _, r := range t.Rows {
			lines = append(lines, fmt.Sprintln(t.Measurements, t.Benchmark, r.Algorithm, r.Ranks, r.Nodes, r.PerNode,
				r.Mapping, r.Bytes, r.Elem, r.Time, r.Statistic, r.Loop, r.Distance))
		}
	}
	return lines
}

func TestMeasurementTable(t *testing.T) {
	want := []string{
		"true latency  2 1 24  8 1 0.25 half-round-trip ping-pong same-socket\n",
		"true latency  2 2 24  4096 1 2.5 half-round-trip ping-pong other-node\n",
		"true allreduce ompi_ring 8 2 24 node 65536 4 41.5 max barrier:ompi_recursive_doubling \n",
		"true allreduce sra_knomial:radix=4,frags=2 16 1 24 socket 1048576 8 1250.25 avg barrier \n",
		"true barrier  48 2 24 core 0 1 3.75 avg back-to-back \n",
	}
	text := sample(t, "measurements.csv")
	header, _, _ := strings.Cut(text, "\n")
	for name, form := range map[string]string{
		"plain":      text,
		"titled":     "Collective times, March,,\n\n" + text + ",,,\n# 2 nodes, 24, 3\n",
		"joined":     strings.Replace(text, "\nbarrier", "\n"+header+"\nbarrier", 1),
		"semicolons": strings.NewReplacer("4,f", "4,f", ",", ";", ".", ",").Replace(text),
		"respelt": strings.NewReplacer("time_us", "Time (µs)", "collective", "Collective", "ppn", "Ranks per node",
			"allreduce", "MPI_Allreduce", "avg", "Mean", "back-to-back", "Back to back", "same-socket", "Same socket",
			"65536,4", "64 KiB,float32", ",node,", ",Node,").Replace(text),
	} {
		tables, err := read(form, benchlog.Options{})
		if got := measured(tables); !slices.Equal(got, want) || tables[0].Notes != nil {
			t.Errorf("%s: %v\n%s%+v", name, err, strings.Join(got, ""), tables)
		}
	}
	tables := testkit.Must(read("\n"+text, benchlog.Options{Column: "time_us"}))(t)
	if rows := tables[1].Rows; tables[0].Kind != benchlog.Latency || rows[0].Line != 5 || rows[1].Line != 7 {
		t.Errorf("the tables are %+v", tables)
	}
}

func TestMeasurementTableRefusals(t *testing.T) {
	text := sample(t, "measurements.csv")
	for _, c := range [][3]string{
		{"collective,", "kind,", "line 1: the header has no column collective"},
		{",ranks", ",x", "line 1: the header has no column ranks"},
		{",bytes", ",x", "line 1: the header has no column bytes"},
		{",time_us", ",x", "line 1: the header has no column time_us"},
		{"allreduce,4", "alreduce,4", `line 4: unknown collective "alreduce": did you mean "allreduce"`},
		{",max,", ",median,", `line 4: unknown statistic "median"`},
		{"back-to-back", "tight", `line 5: unknown loop "tight"`},
		{"same-socket", "near", `line 2: unknown distance "near"`},
		{",48,", ",49,", "line 5: 49 ranks do not fit on 2 nodes"},
		{",48,", ",,", "line 5 has nothing under ranks"},
		{",48,", ",0,", `line 5: "0" under ranks`},
		{",48,", ",many,", `line 5: "many" under ranks`},
		{"3.75", "fast", `line 5: "fast" is not a number`},
		{"3.75", "0", "line 5: the time is 0"},
		{"3.75", "-1", `line 5: "-1" is negative`},
		{",65536,4,", ",,4,", "line 4"},
		{",65536,4,", ",65536,big,", `line 4: "big" under elem`},
		{"2,2,24", "2,1,24", "line 3: the distance is other-node"},
		{",max,", ",half-round-trip,", "line 4: ping-pong and half-round-trip are for"},
		{`"`, "", "line 6 has more cells"},
		{",run", ",cluster", `line 6 is of the machine "2", and line 2 of "1"`},
	} {
		_, err := read(strings.ReplaceAll(text, c[0], c[1]), benchlog.Options{})
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s for %s: got %v, want %q", c[1], c[0], err, c[2])
		}
	}
	if _, err := read("collective,ranks,bytes,time_us\n", benchlog.Options{}); err == nil ||
		!strings.Contains(err.Error(), "no row under the header") {
		t.Errorf("an empty table gives %v", err)
	}
}

func TestMeasurementsLeftOutAreNoted(t *testing.T) {
	text := sample(t, "measurements.csv")
	for form, want := range map[string]string{
		text + "bcast,,,8,2,24,core,8,1,1":               "line 7 is cut off",
		text + "slurmstepd: error: job cancelled\n":      "line 7 is no row",
		text + "bcast,,,8,2,24,core,8,1,N/A,avg,,,,,1\n": "line 7 lacks a measurement",
	} {
		tables := testkit.Must(read(form, benchlog.Options{}))(t)
		if len(measured(tables)) != 5 || !strings.Contains(fmt.Sprint(tables[0].Notes), want) {
			t.Errorf("got %+v, want the note %q", tables, want)
		}
	}
	plain := testkit.Must(read("collective,bytes,us\nbcast,8,1\n", benchlog.Options{TeamKnown: true}))(t)
	if plain[0].Measurements || plain[0].Benchmark != "bcast" {
		t.Errorf("a sheet whose team is known gives %+v", plain)
	}
}

func TestMethodsOfTools(t *testing.T) {
	for _, c := range [][3]string{
		{sample(t, "osu.txt"), "", "half-round-trip ping-pong| |avg barrier|avg barrier| | | |avg back-to-back"},
		{sample(t, "imb.txt"), "t_max", "half-round-trip ping-pong| | |max barrier|max back-to-back"},
		{sample(t, "ucc.txt"), "min", " barrier| barrier"},
		{sample(t, "oneccl.txt"), "", "avg barrier"},
		{sample(t, "nccl_doc.json"), "", "avg back-to-back"},
		{sample(t, "in_place.txt"), "in-place", "avg back-to-back"},
		{"collective,ranks,bytes,time_us,max_us,statistic\nbcast,2,8,1,2,avg\n", "max_us", "max "},
	} {
		var got []string
		lines := strings.Split(c[0], "\n")
		for _, table := range testkit.Must(read(c[0], benchlog.Options{Column: c[1]}))(t) {
			r := table.Rows[0]
			got = append(got, r.Statistic+" "+r.Loop)
			if r.Bytes > 0 && c[0][0] != '{' && !strings.Contains(lines[r.Line-1], fmt.Sprint(r.Bytes)) {
				t.Errorf("%v: line %d is not that of %+v", &table, r.Line, r)
			}
		}
		if strings.Join(got, "|") != c[2] {
			t.Errorf("got %q, want %q", strings.Join(got, "|"), c[2])
		}
	}
}

func TestPublicMeasurementTables(t *testing.T) {
	for _, name := range []string{"leonardo_ppn4.csv", "thin_barrier.csv", "marenostrum_nccl.csv"} {
		path := filepath.Join(testkit.Shared(t, "oracles", "clusters"), name)
		tables := testkit.Must(benchlog.ReadFile(path, benchlog.Options{}))(t)
		rows := strings.Count(string(testkit.Must(os.ReadFile(path))(t)), "\n") - 1
		if got := len(measured(tables)); got != rows || tables[0].Notes != nil {
			t.Errorf("%s has %d rows, want %d; notes: %v", name, got, rows, tables[0].Notes)
		}
	}
}
