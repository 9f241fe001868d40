//go:build unix

package bench_test

import "testing"

// BenchmarkTune tunes allreduce for 16 nodes of 32 ranks, from 8 B to 64 MiB, on two cores.
func BenchmarkTune(b *testing.B) {
	collsim := buildCollsim(b)
	for _, c := range [][2]string{{"ucc", "--format ucc"}, {"ucc_with_ring", "--format ucc --even-counts"},
		{"ompi", "--format ompi"}} {
		b.Run(c[0], func(b *testing.B) {
			u := collsim(b, 1, "tune allreduce --machine infiniband -n 512 --sizes 8:64M --threads 2 "+c[1])
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(u.wall.Seconds(), "wall-s")
			b.ReportMetric(u.cpu.Seconds(), "cpu-s")
			b.ReportMetric(u.megabytes, "MB")
		})
	}
}

// BenchmarkTuneCluster tunes allreduce and bcast in Open MPI for 64 nodes of 32 ranks, on two cores.
func BenchmarkTuneCluster(b *testing.B) {
	u := buildCollsim(b)(b, 1, "tune allreduce bcast --machine infiniband --set nodes=64 --format ompi --threads 2")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(u.wall.Seconds(), "wall-s")
	b.ReportMetric(u.cpu.Seconds(), "cpu-s")
	b.ReportMetric(u.megabytes, "MB")
}
