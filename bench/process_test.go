//go:build unix

// These benchmarks run whole processes, ours beside a peer's, and report ratios.
// docs/performance.md has the commands and the current figures.
package bench_test

import (
	"bytes"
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

func (u usage) orFaster(other usage) usage {
	if u.wall == 0 || other.wall < u.wall {
		return other
	}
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
	b.ReportMetric(u.megabytes, who+"-MB")
}

// reportBeside reports how many times faster and smaller a run is than a peer's.
func (u usage) reportBeside(b *testing.B, peer usage) (faster, smaller float64) {
	faster, smaller = float64(peer.wall)/float64(u.wall), peer.megabytes/u.megabytes
	u.report(b, "our")
	peer.report(b, "peer")
	b.ReportMetric(faster, "x-faster")
	b.ReportMetric(smaller, "x-smaller")
	return faster, smaller
}
