//go:build linux

package bench_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/traces"
)

// turns is how often ours and the peer run in turn. The best of each counts.
const turns = 3

type realResult struct {
	Min    float64 `json:"min_ns"`
	Median float64 `json:"median_ns"`
}

// realRunner returns a function that runs collsim run over shared memory.
func realRunner(b *testing.B) func(b *testing.B, line string) []realResult {
	b.Setenv("UCX_TLS", "sm,self")
	b.Setenv("UCX_NET_DEVICES", "lo")
	collsim := buildCollsim(b)
	return func(b *testing.B, line string) []realResult {
		var out struct{ Results []realResult }
		file := filepath.Join(b.TempDir(), "out.json")
		collsim(b, 1, "run --json "+line, "-o", file)
		if err := json.Unmarshal(testkit.Must(os.ReadFile(file))(b), &out); err != nil {
			b.Fatal(err)
		}
		return out.Results
	}
}

func scheduleFile(b *testing.B, s *coll.Schedule) string {
	f := testkit.Must(os.Create(filepath.Join(b.TempDir(), "schedule.json")))(b)
	defer f.Close()
	if err := traces.WriteSchedule(f, testkit.Must(s.Program())(b)); err != nil {
		b.Fatal(err)
	}
	return f.Name()
}

// numbersIn returns the lines of an output that are one number each.
func numbersIn(output string) (numbers []float64) {
	for line := range strings.Lines(output) {
		if n, err := strconv.ParseFloat(strings.TrimSpace(line), 64); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// BenchmarkRealAllreduce reports our time over Open MPI's, with the same
// algorithm on two ranks. Open MPI gets the better of its own shared memory and UCX.
func BenchmarkRealAllreduce(b *testing.B) {
	testkit.NeedProgram(b, "mpicc", "install Debian's openmpi-bin and libopenmpi-dev")
	run := realRunner(b)
	peer := filepath.Join(b.TempDir(), "allreduce")
	sizes := []int{64 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20}
	measure(b, 1, "mpicc", "-O2", "-o", peer, "testdata/allreduce.c")
	for _, algorithm := range []string{"ring", "recursive_doubling", "rabenseifner"} {
		b.Run(algorithm, func(b *testing.B) {
			ours := slices.Repeat([]float64{math.Inf(1)}, len(sizes))
			theirs := slices.Clone(ours)
			for range turns {
				for i, r := range run(b, "allreduce ompi_"+algorithm+" -n 2 --transport ucx --sizes "+units.Ints(sizes)) {
					ours[i] = min(ours[i], r.Median)
				}
				for _, layer := range []string{"ob1 --mca btl self,vader",
					"ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self"} {
					args := strings.Fields("-n 2 --allow-run-as-root --mca plm isolated --mca oob_tcp_if_include lo --mca pml " +
						layer +
						" --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce_algorithm " + algorithm)
					times := numbersIn(measure(b, 1, "mpirun",
						slices.Concat(args, []string{peer}, strings.Split(units.Ints(sizes), ","))...).output)
					for i := range sizes {
						theirs[i] = min(theirs[i], times[i])
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			for i, size := range sizes {
				b.ReportMetric(ours[i]/theirs[i], "x-time-"+strings.ReplaceAll(units.Size(size), " ", ""))
			}
			b.Logf("ns for %v bytes: ours %.0f, Open MPI %.0f", sizes, ours, theirs)
		})
	}
}

// BenchmarkRealLatency reports what an 8-byte message costs beyond ucx_perftest's, in a ping-pong.
func BenchmarkRealLatency(b *testing.B) {
	testkit.NeedProgram(b, "ucx_perftest", "install Debian's ucx-utils")
	const trips = 100
	s := coll.Schedule{Programs: make([]coll.RankProgram, 2)}
	for rank := range s.Programs {
		for i := range 2 * trips {
			op := coll.Op{Kind: coll.OpRecv, Peer: 1 - rank, Dst: coll.Span{Len: 8}}
			if i%2 == rank {
				op = coll.Op{Kind: coll.OpSend, Peer: 1 - rank, A: coll.Span{Len: 8}}
			}
			if i > 0 {
				op.After = []int{i - 1}
			}
			s.Programs[rank].Ops = append(s.Programs[rank].Ops, op)
		}
	}
	// The server listens on every interface, so it gets a network of its own.
	const perftest = `ip link set lo up; timeout 30 ucx_perftest -c 0 >/dev/null & sleep 0.3
		ucx_perftest 127.0.0.1 -c 1 -t tag_lat -s 8 -n 500000 -f | awk 'END { print 1000 * $2 }'; wait`
	run := realRunner(b)
	file := scheduleFile(b, &s)
	ours := math.Inf(1)
	theirs := math.Inf(1)
	for range 2 * turns {
		ours = min(ours, run(b, file+" --transport ucx")[0].Median/(2*trips))
		output := measure(b, 1, "unshare", "--map-root-user", "--net", "sh", "-c", perftest).output
		if median := numbersIn(output); len(median) != 1 || median[0] == 0 {
			b.Fatalf("ucx_perftest: %s", output)
		}
		theirs = min(theirs, numbersIn(output)[0])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "our-ns")
	b.ReportMetric(theirs, "peer-ns")
	b.ReportMetric(ours-theirs, "extra-ns")
}

// BenchmarkRealSum reports the time of our float32 sum, as operations of a plan, over that of gcc's loop.
func BenchmarkRealSum(b *testing.B) {
	testkit.NeedProgram(b, "gcc", "install Debian's gcc")
	run, peer := realRunner(b), filepath.Join(b.TempDir(), "sum")
	measure(b, 1, "gcc", "-O3", "-march=native", "-o", peer, "testdata/sum.c")
	for _, size := range []int{8 << 10, 256 << 10, 16 << 20} {
		b.Run(strings.ReplaceAll(units.Size(size), " ", ""), func(b *testing.B) {
			n, sums := size/4, max(1, (4<<20)/size)
			third := func(i int) coll.Span { return coll.Span{Buf: coll.ScratchBuffer.At(0), Off: i * n, Len: n} }
			ops := slices.Repeat([]coll.Op{{Kind: coll.OpReduce, Dst: third(0), A: third(1), B: third(2)}}, sums)
			for i := range ops[1:] {
				ops[i+1].After = []int{i}
			}
			file := scheduleFile(b, &coll.Schedule{
				Calls:    []coll.Call{{Collective: coll.Allreduce, Ranks: 1}},
				Programs: []coll.RankProgram{{Scratch: []coll.Scratch{{Len: 3 * n}}, Ops: ops}},
			})
			ours, theirs := math.Inf(1), math.Inf(1)
			for range turns {
				ours = min(ours, run(b, file+" --repeats 100")[0].Min)
				theirs = min(theirs, numbersIn(measure(b, 1, peer, fmt.Sprint(n), fmt.Sprint(sums)).output)[0])
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(size*sums)/ours, "our-GB/s")
			b.ReportMetric(float64(size*sums)/theirs, "peer-GB/s")
			b.ReportMetric(ours/theirs, "x-time")
		})
	}
}
