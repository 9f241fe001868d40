package calib_test

import (
	"math"
	"slices"
	"testing"

	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// cluster differs from the usual values by up to three times.
const cluster = `
ranks_per_node: 4
reduce: 3GB/s
copy: 6GB/s
tiers:
  node: {L: 200ns, o: 120ns, O: 10GB/s, S: 8KiB, receive: {o: 80ns, O: 8GB/s}, fragment: 8KiB, setup: 600ns,
    rendezvous: pull, pull: {copy: 7GB/s, fresh: 4GB/s, group: 60GB/s}}
  network: {L: 2us, o: 500ns, G: 6GB/s, O: 12GB/s, S: 32767, receive: {o: 200ns, O: 12GB/s}, fragment: 8KiB, setup: 1us,
    rendezvous: rdma, transfers: interleaved, by_size: {L: {16: 1, 8KiB: 2}}}
`

func inLoop(t *testing.T, kind coll.Collective, name string, ranks int) calib.Curve {
	c := collective(t, kind, name, ranks)
	c.Loop.Barrier = collective(t, coll.Barrier, "ompi_default", ranks).Algorithm
	return c
}

func TestSomeCollectivesPredictOthers(t *testing.T) {
	truth := machine(t, cluster)
	var seen []calib.Curve
	for i, c := range []calib.Curve{
		{Distance: model.Node}, {Distance: model.Network}, inLoop(t, coll.Allreduce, "ompi_recursive_doubling", 8),
		inLoop(t, coll.Bcast, "ompi_basic_linear", 8), inLoop(t, coll.Allgather, "ring", 4),
		inLoop(t, coll.Alltoall, "pairwise", 8),
	} {
		seen = append(seen, disturb(measure(t, truth, c), uint64(i), 0.02, 4<<(2*i)))
	}
	var progress []float64
	record := func(done float64) { progress = append(progress, done) }
	r := fit(t, calib.Options{RanksPerNode: 4, Progress: record}, seen...)
	if !slices.IsSorted(progress) || progress[len(progress)-1] != 1 {
		t.Errorf("the progress is %v", progress)
	}
	notes(t, r, "distrusts 6 of 126 rows")
	if got := r.Machine.Tiers[model.Network].EagerLimit; got != 32767 {
		t.Errorf("rendezvous starts above %d bytes", got)
	}
	for _, c := range []calib.Curve{
		inLoop(t, coll.Allreduce, "ompi_rabenseifner", 16), inLoop(t, coll.Reduce, "ompi_binomial", 12),
		inLoop(t, coll.Scatter, "ompi_linear_nb", 24),
	} {
		unseen := check(t, r.Machine, measure(t, truth, c))
		outside := slices.DeleteFunc(slices.Clone(unseen), func(r calib.Residual) bool {
			return r.Time > r.Predicted/r.Spread && r.Time < r.Predicted*r.Spread
		})
		if miss := unseen.MedianError(); miss > 0.08 || len(outside) > len(unseen)/5 {
			t.Errorf("%s is missed by %.1f%%, with %d rows outside their interval", c.Algorithm.Name, 100*miss, len(outside))
		}
	}
	m := r.Machine
	if measured, far := m.Spread(8, 2, 1024), m.Spread(1024, 256, 1024); measured < 1.1 || measured > 1.4 || far < 1.8 {
		t.Errorf("the interval is a factor of %.2f where the machine was measured, and %.2f far from that", measured, far)
	}
	// One more row, which the machine already explains, leaves the rest of it as it was.
	row := measure(t, m, inLoop(t, coll.Allgather, "ring", 8))
	row.Points = row.Points[:1]
	again := fit(t, calib.Options{Base: m}, row).Machine
	for _, c := range seen {
		if worst := check(t, again, measure(t, m, c)).Worst(); math.Abs(worst.Miss()) > 0.02 {
			t.Errorf("a refit moves a time at %d bytes by %+.1f%%", worst.Bytes, 100*worst.Miss())
		}
	}
	if pairs := fit(t, calib.Options{RanksPerNode: 4}, seen[:2]...).Machine; pairs.Spread(2, 2, 1024) < 1.5 {
		t.Errorf("ping-pongs alone give an interval of %.2f", pairs.Spread(2, 2, 1024))
	}
}

// The root of a reduce reaches the barrier last and leaves it first, so it has to wait for its whole tree.
func TestALargeTeamHasTheSkewOfItsLoop(t *testing.T) {
	m := machine(t, "tiers: {network: {L: 1us, o: 10ns}}")
	c := collective(t, coll.Reduce, "ompi_binomial", 1024)
	c.Loop = calib.Loop{Slowest: true, Barrier: collective(t, coll.Barrier, "ompi_recursive_doubling", 1024).Algorithm}
	c.Points = []calib.Point{{Bytes: 4, Time: 1}}
	near(t, "the time", check(t, m, c)[0].Predicted, 20*1.02e6, 0.02)
}

func TestLoopsAndStatisticsWorkedByHand(t *testing.T) {
	m := machine(t, "tiers: {network: {L: 1us, o: 100ns}}")
	barrier := collective(t, coll.Barrier, "ompi_linear", 2).Algorithm
	for _, c := range []struct {
		loop calib.Loop
		want float64
	}{
		{calib.Loop{}, (100 + 1200) / 2},
		{calib.Loop{Slowest: true}, 1200},
		{calib.Loop{BackToBack: true}, 100}, // the root does not wait, so the calls overlap
		// The root leaves this barrier first, and its message comes just after that of the barrier.
		{calib.Loop{Barrier: barrier, Slowest: true}, 100},
	} {
		bcast := collective(t, coll.Bcast, "ompi_binomial", 2)
		bcast.Loop = c.loop
		near(t, "the time", measure(t, m, bcast).Points[0].Time, 1e3*c.want, 1e-9)
	}
}
