package benchlog_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/internal/testkit"
)

// summary gives a line for each table: what it is, its kind, its nodes and its rows.
func summary(tables []benchlog.Table) (lines []string) {
	for _, t := range tables {
		line := fmt.Sprintf("%v, %s", &t, []string{"unstated", "latency", "stream", "collective", "other"}[t.Kind])
		if t.Nodes != nil {
			line += fmt.Sprint(" ", t.Nodes)
		}
		for _, r := range t.Rows {
			line += fmt.Sprintf(" %d:%g", r.Bytes, r.Time)
		}
		lines = append(lines, line)
	}
	return lines
}

func read(text string, o benchlog.Options) ([]benchlog.Table, error) {
	return benchlog.Read(strings.NewReader(text), "log", o)
}

var samples = map[string][]string{
	"osu.txt": {
		"osu latency in device memory, latency 1:3.1 1024:3.9",
		"osu bw, stream 8:0.2 4096:0.5",
		"osu reduce_scatter on 12 ranks, collective 4:6 8:6.5",
		"osu alltoall, collective 1:20",
		"osu iallreduce, other 4:21",
		"osu mbw_mr, other 2:0.125",
		"osu put, other 1:2.25",
		"osu barrier on 3 ranks, collective [0 1 0] -1:9.75",
	},
	"imb.txt": {
		"imb pingpong on 2 ranks, latency 0:1.5 1024:2",
		"imb sendrecv on 4 ranks, other 64:2",
		"imb uniband on 2 ranks, stream 64:0.25",
		"imb bcast on 4 ranks, collective 4:2.5",
		"imb barrier on 4 ranks, collective -1:3.25",
	},
	"nccl.txt": {
		"nccl-tests all_gather on 3 ranks in device memory, collective [0 0 1] 48:30.5 3221225472:120000",
		"nccl-tests table on 2 ranks in device memory, collective [0 0] 8:12",
		"nccl-tests sendrecv on 2 ranks in device memory, latency [0 0] 1048576:250",
	},
	"ucc.txt": {
		"ucc_perftest reduce_scatter in device memory, collective 8:11 16:11.5",
		"ucc_perftest barrier, collective -1:4.5",
	},
	"ucx.txt": {
		"ucx_perftest tag_bw in device memory, stream 100000:25",
		"ucx_perftest tag_lat, latency 64:2",
		"ucx_perftest table, unstated 8:1 4096:4",
	},
}

func sample(t *testing.T, name string) string {
	return string(testkit.Must(os.ReadFile(filepath.Join("testdata", name)))(t))
}

func TestLogsAsTheyAreSaved(t *testing.T) {
	prefix := func(p string) func(string) string {
		return func(s string) string { return p + strings.ReplaceAll(s, "\n", "\n"+p) }
	}
	forms := map[string]func(string) string{
		"plain":       prefix(""),
		"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"no last end": strings.TrimSpace,
		"UTF-16": func(s string) string {
			return testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))(t)
		},
		"mpirun's tags": prefix("[1,0]<stdout>:"), "srun's labels": prefix(" 0: "), "quoted": prefix("> "),
		"coloured": prefix("\x1b[0m"),
	}
	for name, want := range samples {
		for form, change := range forms {
			if got := summary(testkit.Must(read(change(sample(t, name)), benchlog.Options{}))(t)); !slices.Equal(got, want) {
				t.Errorf("%s, %s: got\n%s", name, form, strings.Join(got, "\n"))
			}
		}
	}
}

// A log may end anywhere. Each time that is read must then be one of the whole log's.
func TestCutOffLogsGiveNoWrongTime(t *testing.T) {
	for name := range samples {
		text := sample(t, name)
		valid := map[[2]float64]bool{{100000, 20}: true, {64, 2.5}: true} // ucx_perftest's progress
		for _, table := range testkit.Must(read(text, benchlog.Options{}))(t) {
			for _, r := range table.Rows {
				valid[[2]float64{float64(r.Bytes), r.Time}] = true
			}
		}
		for end := range len(text) {
			tables, _ := read(text[:end], benchlog.Options{})
			for _, table := range tables {
				if r := table.Rows[len(table.Rows)-1]; !valid[[2]float64{float64(r.Bytes), r.Time}] {
					t.Errorf("%s cut after %q gives %+v", name, text[max(0, end-30):end], r)
				}
			}
		}
	}
}

func TestSheets(t *testing.T) {
	const rows = " 8:1.25 2048:1400.5"
	for _, c := range []struct {
		text string
		o    benchlog.Options
		want string
	}{
		{text: "bytes,time_us\n8,1.25\n2048,1400.5", want: rows},
		{text: "8,1.25\n2048,1400.5\n", want: rows},
		{text: "sep=;\nSize;Latency (µs)\n8;1,25\n2.048;1.400,5\n;\n", want: rows},
		{text: "Size;Latency (\xb5s)\n8;1,25\n2 048;1400,5\n", want: rows},
		{text: "Run 3,,\n,,\n,\"Time [ms]\",\"Size\"\n,1.25E-03,8\n,1.4005,\"2,048\"\n,,\n", want: rows},
		{text: "size\ttime\n8 B\t1250 ns\n2KiB\t1.4005ms\n", want: rows},
		{text: "size (KiB),min,avg,max\n0.0078125,1,1.25,2\n2,1,1400.5,2000\nMean,1,700,1001\n", want: rows},
		{text: "| size | time |\n|---|---|\n| 8 | 1.25 |\n| 2048 | 1400.5 |\n", want: rows},
		{text: "bytes,time\n8,1250\n64,n/a\n2048,1400500\n", o: benchlog.Options{Unit: "ns"}, want: rows},
		{text: "bytes,old time,new time\n8,1,1.25\n2048,2,1400.5\n", o: benchlog.Options{Column: "New time"}, want: rows},
		{text: "bytes,us\n4,\n8,1.25\n2048,1400.5\n", want: rows},
		{text: "run,bytes,us\na,8,1.25\nb,2048,1400.5\nTotal,2056,1401.75\n", want: rows},
		{text: "bytes,ms\n4,#N/A\n8,0.00125\n2048,1.4005\n", want: rows},
		{text: "bytes,time\n８,１.２５\n2048,1400.5\n", want: rows},
		{text: "8    1.25\n2048    1400.50\n4096    28", want: rows},
		{text: "bytes;us\n8;1,250\n", o: benchlog.Options{Decimal: "comma"}, want: " 8:1.25"},
		{text: "bytes,Bandwidth (GB/s)\n8,0.04\n", want: "stream 8:0.2"},
		{text: "place,bytes,us\nnear,8,1\nnear,16,2\nfar,8,3\nfar,16,4\n",
			want: "(near), unstated 8:1 16:2|csv table (far), unstated 8:3 16:4"},
		{text: "Latency to core 1\n1   0.20\n2   0.30\nLatency to core 12\n1   0.40\n2   0.50\n",
			want: "latency 1:0.2 2:0.3|osu latency (Latency to core 12), latency 1:0.4 2:0.5"},
	} {
		tables, err := read(c.text, c.o)
		if got := strings.Join(summary(tables), "|"); err != nil || !strings.HasSuffix(got, c.want) {
			t.Errorf("%q gives %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}

func TestAssumptionsAreNoted(t *testing.T) {
	for text, want := range map[string]string{
		"bytes,time\n8,1.5\n":                               "taken for microseconds",
		"bytes,us\n8,1.5\n16,\n32,2\n":                      "line 3 lacks",
		"bytes\tus\n8\t1.500\n":                             "taken for a decimal mark",
		"# Size   Latency (us)\n8     1.50\n16      1234.5": "line 3 is cut off",
	} {
		if notes := testkit.Must(read(text, benchlog.Options{}))(t)[0].Notes; !strings.Contains(fmt.Sprint(notes), want) {
			t.Errorf("%q has the notes %q, want %q", text, notes, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "no table",
		"Dear all,\nit ran.\n":             "no table",
		"PK\x03\x04\x00\x00":               "not text",
		"# Size  Latency (us)\n":           "no row",
		"bytes;us\n8;1,250\n":              "the decimal option",
		"bytes,us\n8,1,25\n":               "line 2 has more cells",
		"bytes,us\n8,about 1\n16,2\n":      "line 2",
		"bytes,us\n8,-1\n":                 "line 2: \"-1\" is negative",
		"bytes,us\n8.5,1\n":                "line 2: the size",
		"bytes,us\n8,1.2.3\n":              "line 2: \"1.2.3\"",
		"elements,us\n8,1\n":               "the dtype option",
		"N,ranks,us\n8,2,1\n":              "is a size",
		`{"results": [{"size": 8`:          "cut off",
		`{"name": "no log"}`:               "no size and time",
		"bytes,Gb/s\n8,1\n":                "not in MB/s",
		"1,8,1.5\n2,16,1.6\n":              "no header",
		"bytes,old time,new time\n8,1,2\n": "the column option",
		"1 5.00\n2 10.00\n4 20.00\n65536 9000.00\n131072 9500.00\n262144 9600.00\n": "like a bandwidth",
	} {
		if _, err := read(text, benchlog.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestPublicLogs(t *testing.T) {
	type row struct {
		Bytes     *int
		Time      float64 `json:"us"`
		Max       float64 `json:"max_us"`
		InPlace   float64 `json:"in_place_us"`
		Rate      float64 `json:"mb_per_s"`
		Ranks     int
		Algorithm string
	}
	var files map[string]struct {
		Tool   string
		Tables []struct {
			Benchmark   string
			Ranks, Rows int
			First, Last row
		}
	}
	folder := testkit.Shared(t, "oracles", "benchmarks")
	if err := json.Unmarshal(testkit.Must(os.ReadFile(filepath.Join(folder, "expected.json")))(t), &files); err != nil ||
		len(files) == 0 {
		t.Fatal("expected.json lists no file:", err)
	}
	same := func(got benchlog.Row, want row) bool {
		bytes := benchlog.NoSize
		if want.Bytes != nil {
			bytes = *want.Bytes
		}
		return got.Bytes == bytes && math.Abs(got.Time-want.Time) < 1e-4 && got.MaxTime == want.Max &&
			got.InPlaceTime == want.InPlace &&
			(want.Rate == 0 || got.MBPerSecond == want.Rate) && got.Ranks == want.Ranks && got.Algorithm == want.Algorithm
	}
	for name, file := range files {
		tables := testkit.Must(benchlog.ReadFile(filepath.Join(folder, name), benchlog.Options{}))(t)
		if len(tables) != len(file.Tables) {
			t.Errorf("%s has %d tables, want %d", name, len(tables), len(file.Tables))
			continue
		}
		for i, want := range file.Tables {
			got, tool := tables[i], strings.Fields(file.Tool)[0]
			if filepath.Ext(name) == ".csv" { // its tool and benchmark are known from elsewhere
				tool, want.Benchmark = "csv", ""
			}
			if got.Tool != tool || got.Benchmark != want.Benchmark || got.Ranks != want.Ranks || len(got.Rows) != want.Rows ||
				!same(got.Rows[0], want.First) || !same(got.Rows[len(got.Rows)-1], want.Last) {
				t.Errorf("%s: got %v with %+v\nwant %+v", name, &got, got.Rows, want)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range testkit.Must(filepath.Glob("testdata/*.*"))(f) {
		f.Add(string(testkit.Must(os.ReadFile(name))(f)))
	}
	f.Add("Run 1;;\nalgorithm;ranks;size (KiB);avg;max\nA;2;1;;\nA;4;2;1,5 ms;2\n")
	f.Add("Latency\n1  0.20\n2  0.30\n")
	f.Fuzz(func(t *testing.T, text string) {
		tables, err := read(text, benchlog.Options{})
		if (err == nil) == (len(tables) == 0) || slices.ContainsFunc(tables, func(t benchlog.Table) bool {
			return len(t.Rows) == 0
		}) {
			t.Fatalf("got %v and the error %v", summary(tables), err)
		}
		if _, err := json.Marshal(tables); err != nil { // a number is not finite
			t.Fatal(err)
		}
	})
}

func TestImpossibleTimeIsNoted(t *testing.T) {
	for _, value := range []string{"nan", "-1.00", "1e300"} {
		table := testkit.Must(read("# OSU MPI Latency Test\n# Size Latency (us)\n1 1.00\n8 "+value+"\n64 1.10\n",
			benchlog.Options{}))(t)[0]
		if len(table.Rows) != 2 || !strings.Contains(fmt.Sprint(table.Notes), "line 4 has "+value) {
			t.Errorf("with %s the table is %+v", value, table)
		}
	}
}
