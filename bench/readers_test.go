//go:build unix

package bench_test

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/collsim/collsim/internal/format/goal"
	"github.com/collsim/collsim/internal/testkit"
)

// BenchmarkReadGOAL reads a 200 MB file beside LogGOPSim's converter. "parse" is what the
// loggopsim model needs; "schedule" adds the conversion for all other back ends.
func BenchmarkReadGOAL(b *testing.B) {
	converter, collsim := peerBinary(b, "TXT2BIN"), buildCollsim(b)
	path := filepath.Join(b.TempDir(), "s.goal")
	collsim(b, 1, "schedule allreduce ring -p bidir=0 -n 896 --size 1M -o", path)
	peer := measure(b, 3, converter, "-i", path, "-o", path+".bin")
	parse := time.Hour
	schedule := time.Hour
	cpu := time.Hour
	for range 3 {
		debug.FreeOSMemory() // as in a new process
		f := testkit.Must(os.Open(path))(b)
		start := time.Now()
		before := ownCPU(b)
		file := testkit.Must(goal.Read(f, path))(b)
		parse = min(parse, time.Since(start))
		testkit.Must(testkit.Must(file.Schedule())(b).Program())(b)
		schedule, cpu = min(schedule, time.Since(start)), min(cpu, ownCPU(b)-before)
		f.Close()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(testkit.Must(os.Stat(path))(b).Size())/1e6, "file-MB")
	b.ReportMetric(parse.Seconds(), "parse-s")
	b.ReportMetric(schedule.Seconds(), "schedule-s")
	b.ReportMetric(cpu.Seconds(), "schedule-cpu-s")
	b.ReportMetric(peer.wall.Seconds(), "peer-s")
	b.ReportMetric(peer.cpu.Seconds(), "peer-cpu-s")
	b.ReportMetric(float64(peer.wall)/float64(schedule), "x-faster")
}

func ownCPU(b *testing.B) time.Duration {
	var u syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		b.Fatal(err)
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// BenchmarkVerifyScript proves the ring of collsim new on 256 ranks, once and twice in a row.
func BenchmarkVerifyScript(b *testing.B) {
	collsim, path := buildCollsim(b), filepath.Join(b.TempDir(), "ring.star")
	collsim(b, 1, "new allreduce -o", path)
	u := collsim(b, 5, "verify -n 256 --count 1000", path)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(u.wall.Seconds(), "our-s")
	b.ReportMetric(u.cpu.Seconds(), "our-cpu-s")
}
