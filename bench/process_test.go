//go:build unix

// These benchmarks run whole processes, ours beside a peer's, and report ratios.
// docs/performance.md has the commands and the current figures.
package bench_test

import (
	"bytes"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/collsim/collsim/internal/testkit"
)

// usage is what a process took.
type usage struct {
	wall, cpu time.Duration
	megabytes float64
	output    string
}

// measure runs a command several times, and returns its fastest run, which is the least disturbed.
func measure(b *testing.B, runs int, program string, args ...string) (best usage) {
	b.Helper()
	// On Linux a child's peak memory starts from that of its parent, so reset ours.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil && runtime.GOOS == "linux" {
		b.Fatal(err)
	}
	for range runs {
		var output bytes.Buffer
		cmd, start := exec.CommandContext(b.Context(), program, args...), time.Now()
		cmd.Stdout, cmd.Stderr = &output, &output
		if err := cmd.Run(); err != nil {
			b.Fatalf("%v: %v\n%.2000s", cmd, err, &output)
		}
		state := cmd.ProcessState
		u := usage{time.Since(start), state.UserTime() + state.SystemTime(),
			float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1e3, output.String()}
		if runtime.GOOS == "darwin" { // which counts bytes
			u.megabytes /= 1e3
		}
		best = best.orFaster(u)
	}
	return best
}

// orFaster returns the faster of two runs, with the lesser CPU time.
func (u usage) orFaster(other usage) usage {
	if u.wall == 0 {
		return other
	}
	cpu := min(u.cpu, other.cpu)
	if other.wall < u.wall {
		u = other
	}
	u.cpu = cpu
	return u
}

// buildCollsim returns a function that measures the command on a line of arguments.
func buildCollsim(b *testing.B) func(b *testing.B, runs int, line string, more ...string) usage {
	binary := filepath.Join(b.TempDir(), "collsim")
	measure(b, 1, "go", "build", "-C", testkit.Root(), "-o", binary, "./cmd/collsim")
	return func(b *testing.B, runs int, line string, more ...string) usage {
		b.Helper()
		return measure(b, runs, binary, append(strings.Fields(line), more...)...)
	}
}

// peerBinary returns the program that a variable names.
func peerBinary(b *testing.B, variable string) string {
	if os.Getenv(variable) == "" {
		b.Skipf("set %s to the peer's binary", variable)
	}
	return os.Getenv(variable)
}

func (u usage) report(b *testing.B, who string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(u.wall.Seconds(), who+"-s")
	b.ReportMetric(u.cpu.Seconds(), who+"-cpu-s")
	b.ReportMetric(u.megabytes, who+"-MB")
}

// ratios collects those of several cases to their peers, by unit.
type ratios map[string][]float64

// add reports how many times faster and smaller a run is than a peer's. The units start with who.
func (r ratios) add(b *testing.B, who string, u, peer usage) {
	u.report(b, who)
	peer.report(b, "peer")
	for unit, ratio := range map[string]float64{
		who + "-x-faster":   float64(peer.wall) / float64(u.wall),
		who + "-x-less-cpu": float64(peer.cpu) / float64(u.cpu),
		who + "-x-smaller":  peer.megabytes / u.megabytes,
	} {
		b.ReportMetric(ratio, unit)
		r[unit] = append(r[unit], ratio)
	}
}

func (r ratios) reportGeomean(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, all := range r {
		mean := 1.0
		for _, ratio := range all {
			mean *= math.Pow(ratio, 1/float64(len(all)))
		}
		b.ReportMetric(mean, unit)
	}
}
