//go:build linux

package bench_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/testkit"
)

// BenchmarkEmitted reports the time of emitted C over that of Open MPI's own version of the algorithm, on two ranks.
func BenchmarkEmitted(b *testing.B) {
	testkit.NeedProgram(b, "mpicc", "install Debian's openmpi-bin and libopenmpi-dev")
	collsim, dir := buildCollsim(b), b.TempDir()
	program := filepath.Join(dir, "emitted")
	measure(b, 1, "mpicc", "-O2", "-o", program, "testdata/emitted.c")
	sizes := []int{8, 64, 512, 4 << 10, 32 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20}
	for _, c := range []struct{ kind, algorithm, theirs string }{
		{"allreduce", "ompi_ring", "allreduce_algorithm ring"},
		{"allreduce", "ompi_recursive_doubling", "allreduce_algorithm recursive_doubling"},
		{"allreduce", "ompi_rabenseifner", "allreduce_algorithm rabenseifner"},
		{"reduce", "ompi_binomial", "reduce_algorithm binomial"},
		{"bcast", "ompi_binomial", "bcast_algorithm binomial"},
		{"allgather", "ompi_ring", "allgather_algorithm ring"},
		{"alltoall", "ompi_pairwise", "alltoall_algorithm pairwise"},
		{"reduce_scatter", "ompi_block_recursive_halving", "reduce_scatter_block_algorithm recursive_halving"},
	} {
		b.Run(c.kind+"/"+c.algorithm, func(b *testing.B) {
			file, library := filepath.Join(dir, "emitted.c"), filepath.Join(dir, "emitted.so")
			verdict := collsim(b, 1, fmt.Sprintf("emit %s %s -n 2 -o", c.kind, c.algorithm), file).output
			if !regexp.MustCompile(`counts from [12] on\n`).MatchString(verdict) {
				b.Fatalf("some sizes would go to the library:\n%s", verdict)
			}
			measure(b, 1, "mpicc", "-O2", "-shared", "-fPIC", "-DCOLLSIM_PMPI", file, "-o", library)
			args := strings.Fields("-n 2 --allow-run-as-root --mca plm isolated --mca oob_tcp_if_include lo --mca pml ob1 " +
				"--mca btl self,vader --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_" + c.theirs)
			ratios := numbersIn(measure(b, 1, "mpirun", slices.Concat(args,
				[]string{"-x", "LD_PRELOAD=" + library, program, c.kind}, strings.Split(units.Ints(sizes), ","))...).output)
			b.ReportMetric(0, "ns/op")
			for i, size := range sizes {
				b.ReportMetric(ratios[i]/1000, "x-"+strings.ReplaceAll(units.Size(size), " ", ""))
			}
			if worst := slices.Max(ratios) / 1000; worst > 1.1 {
				b.Errorf("it takes %.2f times Open MPI's time, and the target is 1.1: %v", worst, ratios)
			}
		})
	}
}
