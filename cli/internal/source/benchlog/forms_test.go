package benchlog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

// prefixed puts a prefix before each line. Its times, written as for time.Format in braces, pass a new year.
func prefixed(text, prefix string) string {
	var out strings.Builder
	now := time.Date(2025, time.December, 31, 23, 59, 40, 0, time.UTC)
	for line := range strings.Lines(text) {
		now = now.Add(1300 * time.Millisecond)
		before, rest, _ := strings.Cut(prefix, "{")
		layout, after, _ := strings.Cut(rest, "}")
		out.WriteString(before + now.Format(layout) + after + line)
	}
	return out.String()
}

var commonPrefixes = []string{
	"{Mon Jan _2 15:04:05 2006}[1,0]<stdout>:", "{Mon Jan _2 15:04:05 2006}<stdout>:",
	"[{Mon Jan _2 15:04:05 2006}][prterun-n1-77@1,0]<stdout>: ", "  0: ", "[0] ", "[pod/nccl-launcher-x7k2p/main] ",
	"[pod/a/b] {2006-01-02T15:04:05.000000000Z} ", "bench-1  | ", "[default0]:", "[rank0]: ", "node017: ",
	"{2006-01-02T15:04:05.0000000Z} ", "[{2006-01-02T15:04:05.000Z}] ", "[{15:04:05}] ", "{Jan 02 15:04:05} ",
}

func TestAnyPrefixIsReadPast(t *testing.T) {
	rare := []string{
		"login: ", "mpi | ", "#8 {5.000} ", "17672{0405.000} ", "{Jan _2 15:04:05} n1 job[77]: ", "(Worker pid=12) ",
		"{2006-01-02 15:04:05,000} - INFO - ", "{2006-01-02T15:04:05.000000Z} 01O ", "build\tRun tests\t{15:04:05Z} ",
		"n1 ",
	}
	for _, name := range []string{"osu.txt", "imb.txt", "nccl.txt", "ucc.txt", "ucx.txt", "oneccl.txt",
		"split_groups.txt"} {
		want := summary(testkit.Must(read(sample(t, name), benchlog.Options{}))(t))
		for _, prefix := range slices.Concat(commonPrefixes, rare) {
			tables, err := read(prefixed(sample(t, name), prefix), benchlog.Options{})
			if got := summary(tables); !slices.Equal(got, want) {
				t.Errorf("%s after %q: %v\n%s", name, prefix, err, strings.Join(got, "\n"))
			}
		}
	}
}

func TestCommonPrefixesBeforeSheetsAndJSON(t *testing.T) {
	for _, name := range []string{"sheet.csv", "rccl_lines.json"} {
		want := summary(testkit.Must(read(sample(t, name), benchlog.Options{}))(t))
		for _, prefix := range commonPrefixes {
			tables, err := read(prefixed(sample(t, name), prefix), benchlog.Options{})
			if got := summary(tables); !slices.Equal(got, want) {
				t.Errorf("%s after %q: %v\n%s", name, prefix, err, strings.Join(got, "\n"))
			}
		}
	}
}

const (
	osuHeader  = "# OSU MPI Latency Test v7.4\n# Size   Latency (us)\n"
	ncclHeader = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
	ucxHeader  = "|    Stage     | # iterations | 50.0%ile | average | overall |\n"
	imbHeader  = "# Benchmarking Bcast\n #bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n"
)

func TestForms(t *testing.T) {
	const apart = " 262144:171.4 1048576:546.3 16777216:1915.2"
	const inPlace = " 262144:106.2 1048576:171.2 16777216:1316.4"
	column := func(name string) benchlog.Options { return benchlog.Options{Column: name} }
	doubles := benchlog.Options{DType: new(coll.Float64)}
	for _, c := range []struct {
		text string
		o    benchlog.Options
		want string
	}{
		{sample(t, "in_place.txt"), column("in-place"), "in place, collective [0 0]" + inPlace},
		{sample(t, "in_place.txt"), column("Out of place"), "memory, collective [0 0]" + apart},
		{sample(t, "nccl_doc.json"), column("in_place"), "in place, collective [0 1]" + inPlace},
		{sample(t, "rccl_lines.json"), column("inplace"), "in place, collective" + inPlace},
		{text: sample(t, "nccl_doc.json"), want: "all_reduce on 2 ranks in device memory, collective [0 1]" + apart},
		{text: sample(t, "rccl_lines.json"), want: "allreduce on 2 ranks in device memory, collective" + apart},
		{text: sample(t, "split_groups.txt"), want: "on 4 ranks in device memory, collective [0 1 2 3]" + apart},
		{text: sample(t, "oneccl.txt"), want: "oneccl allreduce on 4 ranks, collective 4:12 4096:16"},
		{text: "  backend: sycl\n  inplace: 1\n" + sample(t, "oneccl.txt"),
			want: "memory, in place, collective 4:12 4096:16"},
		{text: sample(t, "ucx_large.txt"), want: " 81920000:1671.351"},
		{text: ucxHeader + "Final: 10 3000000.000 3000000.000 3000000.000 341.33 341.33 0 0\n",
			want: " 1073741824:3e+06"},
		{ucxHeader + "Final: 1000 1.100 1.200 1.000 7.63 7.63 1000000 1000000\n", column("50.0%ile"), " 8:1.1"},
		{imbHeader + "4 1000 1.00 4.00 2.50\n", column("t_max"), " 4:4"},
		{sample(t, "ucc.txt"), column("max"), " -1:5"},
		{"# Size   Avg Latency(us)  Max Latency(us)\n8 1.00 2.00\n", column("max"), " 8:2"},
		{text: osuHeader + "1,7.32\n2, 7.43\n4096,9.1", want: " 1:7.32 2:7.43 4096:9.1"},
		{text: osuHeader + "1.0,7.32\n\"4,096\",\"1,209.1\"\n", want: " 1:7.32 4096:1209.1"},
		{text: osuHeader + "4.096;1.209,1\n8 192;1300\n", want: " 4096:1209.1 8192:1300"},
		{text: strings.ReplaceAll(osuHeader+"1    7.32\n", " ", "\u00a0"), want: "osu latency, latency 1:7.32"},
		{text: "# Size  Ranks  Latency (us)\n8  4  1.50\n", want: "on 4 ranks, unstated 8:1.5"},
		{text: "# Size  Latency (us)  Ranks\n8  1.50  4\n", want: "on 4 ranks, unstated 8:1.5"},
		{text: "size\tcount\ttype\ttime\tbusbw\tGPUs\n8\t2\tfloat\t1.5\t0\t4\n",
			want: "on 4 ranks in device memory, collective 8:1.5"},
		{text: "```json\n" + sample(t, "nccl_doc.json") + "\n```\n", want: apart},
		{text: osuHeader + "1;7,32\n2;8\n", want: " 1:7.32 2:8"},
		{text: osuHeader + "1    7,32\n2    7,43\n", want: " 1:7.32 2:7.43"},
		{text: osuHeader + "1    7.32\n2    8\n4    1e+01\n", want: " 1:7.32 2:8 4:10"},
		{text: "# OSU MPI Latency Test\n# Size,Latency (us)\n1,7.32\n", want: "osu latency, latency 1:7.32"},
		{text: imbHeader + "4,1000,1.00,4.00,2.50\n", want: "collective 4:2.5"},
		{text: ncclHeader + "[1,0]<stdout>: 8 2 float sum -1[1,0]<stdout>: 12.50 0.00 0.00 0\n", want: " 8:12.5"},
		{text: `[{"name": "AllGather", "ranks": 2, "gpusPerRank": 4, "size": 64, "time": 5, "busBw": 0.1}]`,
			want: "allgather on 8 ranks in device memory, collective 64:5"},
		{text: `{"config": {"nthreads": 1, "ngpus": 2, "devices": [{"rank": 0, "hostname": "a"}]},
			"results": [{"size": 8, "out_of_place": null, "in_place": {"cpu_time": 3}}]}`,
			want: "in place, collective [0 0] 8:3"},
		{"size,type,time,algbw,busbw,time,algbw,busbw\n8,float,2,0,0,1,0,0\n", column("in-place"),
			"in place, collective 8:1"},
		{text: "test,bytes,us,busbw,inplace_us\nall_reduce,8,2,0,1\nall_gather,16,3,0,1\n",
			want: "all_reduce in device memory, collective 8:2|csv all_gather in device memory, collective 16:3"},
		{text: "size,algbw,busbw\n8000,2,3.5\n", want: "collective 8000:4"},
		{text: "size(MB) tavg(usec) tmin(usec)\n0.10 120.0 100.0\n", want: " 104858:120"},
		{text: "bytes,us\n1.3 KiB,2\n", want: " 1331:2"},
		{"elements  min (us)  p50 (us)  p99 (us)\n10 100 120 180\n", doubles, " 80:120"},
		{"Size (elements),median_ms,p95_ms\n10,2,3\n", doubles, " 80:2000"},
		{text: "count,dtype,time_us\n10,bf16,2\n", want: " 20:2"},
		{text: "#ranks,collective,dtype_size,#elements/buffer,t_max[usec],t_avg[usec],wait_t_avg[usec]\n" +
			"4,bcast,4,10,3,2,1\n",
			want: "bcast on 4 ranks, collective 40:2"},
		{text: "bytes,latency_p50_us,total_time_s\n8,2,30\n", want: " 8:2"},
		{text: "Size  Duration\n1.5 KiB  12.3 ms\n2 KiB  1 s\n", want: " 1536:12300 2048:1e+06"},
		{text: "Processes,Size,Latency\n2,,0.25\n4,N/A,0.66\n", want: "collective 0:0.25 0:0.66"},
		{text: "segment size,message size,us\n1024,8,2\n", want: " 8:2"},
		{text: "Message Size    Avg Time (ms)\n8   2\n16   3\n", want: " 8:2000 16:3000"},
		{text: "algorithm ranks bytes us\nring 4 8 2\nring 4 16 3\n", want: "on 4 ranks, unstated 8:2 16:3"},
		{text: "date bytes us\n2025-03-03T10:00:00Z 8 2\n2025-03-03T10:00:01Z 16 3\n", want: " 8:2 16:3"},
		{text: "Algorithm,Processes,Latency\nbruck,2,0.25\nbruck,4,0.66\n", want: "collective 0:0.25 0:0.66"},
		{text: "collective,ranks,bytes,us\nbarrier,4,,2\n", want: "barrier on 4 ranks, collective 0:2"},
	} {
		tables, err := read(c.text, c.o)
		if got := strings.Join(summary(tables), "|"); err != nil || !strings.HasSuffix(got, c.want) {
			t.Errorf("%q gives %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}

func TestTeamColumns(t *testing.T) {
	for _, title := range []string{
		"Processors", "Cores", "Nodes", "num_procs", "NumRanks", "nprocs", "#CPUs", "GPUs", "PEs", "P", "np",
		"comm_size",
		"world size", "Number of processes", "ntasks", "core count",
	} {
		rows := testkit.Must(read(title+",Size(bytes),us\n2,8,1\n32,8,2\n", benchlog.Options{}))(t)[0].Rows
		if rows[0].Ranks != 2 || rows[1].Ranks != 32 || rows[1].Bytes != 8 {
			t.Errorf("under %s the rows are %+v", title, rows)
		}
	}
	for text, want := range map[string][2]int{
		"nodes,ppn,bytes,us\n4,8,8,1\n":                  {32, 8},
		"Nodes,Tasks per node,bytes,us\n4,8,8,1\n":       {32, 8},
		"nodes,ranks,cores,bytes,us\n4,8,64,8,1\n":       {8, 2},
		"ranks,nodes,bytes,us\n4,node[01-02],8,1\n":      {4, 0},
		"ranks,nodes,ranksPerNode,size,us\n2,1,24,8,1\n": {2, 24},
	} {
		row := testkit.Must(read(text, benchlog.Options{}))(t)[0].Rows[0]
		if got := [2]int{row.Ranks, row.PerNode}; got != want {
			t.Errorf("%q has the ranks and ranks per node %v, want %v", text, got, want)
		}
	}
}

func TestNothingIsIgnoredInSilence(t *testing.T) {
	const row = "1    1.00\n"
	for _, c := range []struct {
		text string
		o    benchlog.Options
		want string
	}{
		{text: "threads,bytes,us\n4,8,1\n", want: "under threads are not used"},
		{text: "bytes,us,extra\n8,1,\n16,2,3\n", want: "under extra are not used"},
		{text: osuHeader + row + "2[n1:77] warning\n     1.10\n", want: "line 4 is no whole row"},
		{text: osuHeader + row + "warning2       1.10\n", want: "line 4 is no whole row"},
		{text: osuHeader + "2\n" + row, want: "line 3 is no whole row"},
		{text: osuHeader + row + "2,1.50\n", want: "line 4 is no whole row"},
		{text: osuHeader + "1,1.5\n2,1,5\n", want: "line 4 is no whole row"},
		{text: osuHeader + "1   1.00   4\n", want: "line 3 has more numbers"},
		{text: osuHeader + row + strings.Repeat("2 nan\n", 8), want: "3 more lines, up to line 11"},
		{text: "8 1.50\n" + osuHeader + row, want: "line 1 stands under no known header"},
		{text: imbHeader + "4 1000 1.00 4.00 2.50\n8 time-out.\n", want: "line 4 is no whole row"},
		{text: ncclHeader + "8 2 float sum -1 12.50 0.00 0.00 0\n16 4 float sum -1\n", want: "line 3 has no time"},
		{text: ncclHeader + "8 2 float sum -1 12.50 0.00 0.00 0\n16 4 quad sum -1 1.0 0 0 0\n",
			want: "line 3 is no whole"},
		{text: sample(t, "ucx_large.txt") + "Final: 1000 12.5\n", want: "line 4 is no whole row"},
		{text: sample(t, "ucc.txt") + "  8  32\n", want: "is no whole row"},
		{text: sample(t, "rccl_lines.json") + `{"size": 8, "ti`, want: "line 7 is cut off"},
		{text: `{"results": [{"size": 8, "in_place": {"time": 3}}, {"size": 16}]}`, want: "1 of its 2 results"},
		{text: "bytes us\n8 1.5\n16 failed\n32 2\n", want: "line 3 lacks"},
		{text: "bytes,us\n8,1\nbytes,old time,new time\n8,1,2\n", want: "line 4 stands under no header"},
		{osuHeader + row, benchlog.Options{Column: "in-place"}, `the column option "in-place" names no`},
		{osuHeader + row, benchlog.Options{Unit: "ms"}, "the unit option does not apply"},
		{osuHeader + row, benchlog.Options{Decimal: "comma"}, "the decimal option does not apply"},
		{"bytes,us\n8,1\n", benchlog.Options{Unit: "ms"}, "the unit option does not apply"},
		{"bytes,us\n8,1\n", benchlog.Options{DType: new(coll.Int8)}, "the dtype option does not apply"},
		{"8,1\n16,2\n", benchlog.Options{Column: "time"}, "the column option does not apply"},
	} {
		tables, err := read(c.text, c.o)
		if err != nil {
			t.Errorf("%q: %v", c.text, err)
		} else if notes := fmt.Sprint(tables[len(tables)-1].Notes); !strings.Contains(notes, c.want) {
			t.Errorf("%q has the notes %s, want %q", c.text, notes, c.want)
		}
	}
}

func TestLargeFileIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large.txt")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, 257<<20); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := benchlog.ReadFile(path, benchlog.Options{})
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "256 MiB") ||
		used > 1<<20 {
		t.Errorf("got %v after taking %d bytes", err, used)
	}
}
