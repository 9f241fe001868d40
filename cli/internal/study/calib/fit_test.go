package calib_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

func machine(t *testing.T, body string) *model.Machine {
	t.Helper()
	return testkit.Must(model.ReadMachine(strings.NewReader("format: collsim-machine\nversion: 1\n"+body), "truth"))(t)
}

const threePieces = `
reduce: 10GB/s
copy: 20GB/s
tiers:
  network:
    {L: 1.1us, o: 200ns, g: 250ns, G: 5GB/s, S: 16383, from: {256: {L: 2us}, 16KiB: {L: 3us, G: 11GB/s}}}
`

// measure returns the curve as the simulator gives it on a machine, at the powers of two from 4 B to 4 MiB.
func measure(t *testing.T, m *model.Machine, c calib.Curve) calib.Curve {
	t.Helper()
	c.Name, c.Points = "synthetic", nil
	for bytes := 4; bytes <= 4<<20; bytes *= 2 {
		c.Points = append(c.Points, calib.Point{Bytes: bytes, Time: 1})
	}
	exact := check(t, m, c)
	c.Points = nil
	for _, r := range exact {
		c.Points = append(c.Points, calib.Point{Bytes: r.Bytes, Time: r.Predicted})
	}
	return c
}

func check(t *testing.T, m *model.Machine, c calib.Curve) calib.Residuals {
	t.Helper()
	return testkit.Must(calib.Check(t.Context(), []calib.Curve{c}, calib.Options{Base: m}))(t).Residuals()
}

// disturb adds noise, and triples the times at some sizes.
func disturb(c calib.Curve, seed uint64, noise float64, outliers ...int) calib.Curve {
	random := rand.New(rand.NewPCG(seed, 0))
	c.Points = slices.Clone(c.Points)
	for i := range c.Points {
		c.Points[i].Time *= math.Exp(noise * random.NormFloat64())
		if slices.Contains(outliers, c.Points[i].Bytes) {
			c.Points[i].Time *= 3
		}
	}
	return c
}

func fit(t *testing.T, o calib.Options, curves ...calib.Curve) *calib.Result {
	t.Helper()
	return testkit.Must(calib.Fit(t.Context(), curves, o))(t)
}

// reproduces fails unless a machine is within a tolerance of a curve at every size but one. That may lie
// at a step of the truth, whose pieces the smooth curves of a fit cannot follow.
func reproduces(t *testing.T, m *model.Machine, c calib.Curve, tolerance float64) {
	t.Helper()
	all := check(t, m, c)
	step := all.Worst()
	worst := slices.DeleteFunc(all, func(r calib.Residual) bool { return r == step }).Worst()
	if math.Abs(worst.Miss()) > tolerance {
		t.Errorf("the fit misses by %+.1f%% at %d bytes", 100*worst.Miss(), worst.Bytes)
	}
}

func notes(t *testing.T, r *calib.Result, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(strings.Join(r.Notes, "\n"), want) || !strings.Contains(r.Machine.Source, want) {
			t.Errorf("the notes or the source lack %q:\n%s", want, r.Machine.Source)
		}
	}
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got/want-1) > tolerance {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func collective(t *testing.T, kind coll.Collective, name string, ranks int) calib.Curve {
	return calib.Curve{Algorithm: calib.TargetOf(testkit.Must(algos.Registry().Find(kind, name))(t), nil), Ranks: ranks}
}

func TestCheckMeasuresAsTheBenchmarksDo(t *testing.T) {
	m := machine(t, "tiers: {network: {L: 1us, o: 100ns, g: 300ns}}")
	bcast := collective(t, coll.Bcast, "knomial", 2)
	for want, c := range map[float64]calib.Curve{
		1200e3:                     {},
		(2*1200e3 + 9*300e3) / 10.: {Stream: true, Window: 10},
		(100e3 + 1200e3) / 2:       bcast, // the root's time and the receiver's
	} {
		near(t, "the time", measure(t, m, c).Points[0].Time, want, 1e-9)
	}
}

func TestLatencyGivesTheProtocolAndTheRate(t *testing.T) {
	exact := measure(t, machine(t, threePieces), calib.Curve{})
	for seed := range uint64(5) {
		r := fit(t, calib.Options{}, disturb(exact, seed, 0.015, 32, 256<<10))
		reproduces(t, r.Machine, exact, 0.12)
		tier := r.Machine.Tiers[model.Network]
		if tier.EagerLimit < 8192 || tier.EagerLimit > 16383 {
			t.Fatalf("seed %d: the tier is %+v", seed, tier)
		}
		near(t, "G", float64(tier.Pieces[0].ByteGap), 1e3/11, 0.05)
		notes(t, r, "distrusts 2 of 21 rows", "synthetic at 32 B", "synthetic at 256 KiB", "measure next: collectives")
		if !slices.Contains(r.Undetermined, "tiers.network.o") || slices.Contains(r.Undetermined, "tiers.network.G") {
			t.Errorf("a ping-pong determines G and not o, and the fit leaves open %v", r.Undetermined)
		}
		c := r.Comparisons[0]
		if len(c.HeldOut) != len(c.Residuals)-2 || c.HeldOut.MedianError() <= c.Residuals.MedianError() {
			t.Errorf("%d sizes were held out, with the error %g", len(c.HeldOut), c.HeldOut.MedianError())
		}
	}
}

func TestBandwidthGivesTheGap(t *testing.T) {
	truth := machine(t, threePieces)
	for _, window := range []int{16, 0} {
		latency, stream := measure(t, truth, calib.Curve{}), measure(t, truth, calib.Curve{Stream: true, Window: window})
		r := fit(t, calib.Options{}, disturb(latency, 1, 0.01), disturb(stream, 2, 0.01, 2048))
		p := r.Machine.Tiers[model.Network].Pieces[0] // a stream cannot tell which of the two holds it back
		near(t, "g or o", float64(max(p.Gap, p.Overhead)), 250e3, 0.03)
		reproduces(t, r.Machine, latency, 0.15) // a fit has fragments, and this truth has none
		reproduces(t, r.Machine, stream, 0.1)
	}
	notes(t, fit(t, calib.Options{}, measure(t, truth, calib.Curve{Stream: true, Window: 64})),
		"a ping-pong between nodes")
}

func TestGivenOverheadAndLimitGiveL(t *testing.T) {
	exact := measure(t, machine(t, threePieces), calib.Curve{})
	tier := fit(t, calib.Options{Overhead: 200e3, EagerLimit: new(int64(16383))}, exact).Machine.Tiers[model.Network]
	near(t, "L", float64(tier.Pieces[0].Latency), 1.1e6, 0.03)
	near(t, "o", float64(tier.Pieces[0].Overhead+tier.Receive.Overhead), 400e3, 0)
	// Limits beyond either end of the curve, and in the middle of a piece.
	flat := measure(t, machine(t, "tiers: {network: {L: 3us, G: 10GB/s, S: 0}}"), calib.Curve{})
	for _, limit := range []int64{0, 1 << 20, 1 << 30, model.Unlimited} {
		m := fit(t, calib.Options{EagerLimit: &limit}, flat).Machine
		reproduces(t, m, flat, 0.1)
		if got := m.Tiers[model.Network].EagerLimit; got != limit {
			t.Errorf("S is %d, want %d", got, limit)
		}
	}
}

func TestEachTierOfAPresetIsRecovered(t *testing.T) {
	truth := testkit.Must(model.Preset("h100"))(t)
	var curves []calib.Curve
	for _, device := range []bool{false, true} {
		for d := model.Socket; d <= model.Network; d++ {
			curves = append(curves, measure(t, truth, calib.Curve{Device: device, Distance: d}))
		}
	}
	m := fit(t, calib.Options{RanksPerNode: 8}, curves...).Machine
	for _, c := range curves {
		reproduces(t, m, c, 0.03)
	}
}

func TestRefiningKeepsTheRest(t *testing.T) {
	base := testkit.Must(testkit.Must(model.Preset("h100"))(t).With(
		"topology={kind: torus, dimensions: [4, 4], hop_latency: 200ns}", "nic.bandwidth=1GB/s"))(t)
	before := *base.GPU
	host := measure(t, machine(t, threePieces), calib.Curve{})
	device := host
	device.Device, device.Distance = true, model.Node
	r := fit(t, calib.Options{Base: base}, host, device)
	m := r.Machine
	notes(t, r, "nic.bandwidth is raised")
	if m.Description != "refitted from h100" {
		t.Errorf("the machine is described as %q", m.Description)
	}
	reproduces(t, m, host, 0.03) // the hop and the slow NIC do not add to what was measured
	reproduces(t, m, device, 0.03)
	if m.Tiers[model.Node] != base.Tiers[model.Node] || m.GPU.Launch != before.Launch || m.NIC.Rails != 8 ||
		*base.GPU != before {
		t.Errorf("the base changed, or the machine lost some of it: %+v", m)
	}
}

func TestRefiningTheNodeOfAMachineWithOneSocket(t *testing.T) {
	base := testkit.Must(model.Preset("laptop"))(t)
	truth := testkit.Must(base.With("tiers.socket.L=2us"))(t)
	pair := measure(t, truth, calib.Curve{Distance: model.Node})
	m := fit(t, calib.Options{Base: base}, pair).Machine
	pair.Distance = model.Socket // as all of its ranks are
	reproduces(t, m, pair, 0.02)
}

func TestARefitAddsANetworkToOneNode(t *testing.T) {
	far := measure(t, machine(t, threePieces), calib.Curve{})
	within := far
	within.Distance = model.Node
	base := fit(t, calib.Options{RanksPerNode: 4}, within).Machine
	if m := fit(t, calib.Options{Base: base}, far).Machine; base.Capacity() != 4 || m.Capacity() != 0 {
		t.Errorf("the machine has room for %d ranks, and with a network for %d", base.Capacity(), m.Capacity())
	}
}

func TestWhatWasNotMeasuredIsNoted(t *testing.T) {
	far := measure(t, machine(t, threePieces), calib.Curve{})
	within := far
	within.Distance = model.Socket
	notes(t, fit(t, calib.Options{RanksPerNode: 4, Sockets: 2}, within, far),
		"a ping-pong from one socket to another in the same node")
	r := fit(t, calib.Options{RanksPerNode: 4}, far)
	notes(t, r, "nothing was measured inside a node", "a ping-pong inside one node")
	if inside, between := r.Machine.Spread(2, 1, 8), r.Machine.Spread(2, 2, 8); inside < 5 || between > 1.6 {
		t.Errorf("the interval is a factor of %.2f inside a node, and %.2f between nodes", inside, between)
	}
}

func TestTimesInTheWrongUnit(t *testing.T) {
	scaled := func(factor float64) calib.Curve {
		c := measure(t, machine(t, threePieces), calib.Curve{})
		for i := range c.Points {
			c.Points[i].Time *= factor
		}
		return c
	}
	if r := fit(t, calib.Options{}, scaled(1)); strings.Contains(r.Machine.Source, "unit") {
		t.Errorf("right times are doubted:\n%s", r.Machine.Source)
	}
	notes(t, fit(t, calib.Options{}, scaled(1e3)), "check the unit of the times")
	notes(t, fit(t, calib.Options{}, scaled(1e-3)), "check the unit of the times")
	_, err := calib.Fit(t.Context(), []calib.Curve{scaled(1e-6)}, calib.Options{})
	if err == nil || !strings.Contains(err.Error(), "no machine explains") {
		t.Errorf("seconds for microseconds give the error %v", err)
	}
}

func TestTheIntervalOfAPoorFitHoldsItsOwnRows(t *testing.T) {
	ring := measure(t, machine(t, threePieces), collective(t, coll.Allgather, "ring", 4))
	rows := fit(t, calib.Options{RanksPerNode: 1}, disturb(ring, 1, 1.5)).Residuals()
	outside := slices.DeleteFunc(slices.Clone(rows), func(r calib.Residual) bool {
		return r.Time > r.Predicted/r.Spread && r.Time < r.Predicted*r.Spread
	})
	if len(outside) > len(rows)/5 {
		t.Errorf("%d of %d rows are outside their interval", len(outside), len(rows))
	}
}

// Whatever the numbers, a fit ends with a machine that a file can hold, or with an error.
func TestAnyCurveGivesAValidMachine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 30 {
		c := calib.Curve{Name: "random", Stream: i%3 == 1, Window: 64 * (i % 2), Device: i%5 == 0}
		if i%3 == 2 {
			c = collective(t, []coll.Collective{coll.Allreduce, coll.Barrier}[i%2], "knomial", 3)
		}
		for range 1 + random.IntN(10) {
			c.Points = append(c.Points,
				calib.Point{Bytes: 4 * random.IntN(1<<random.IntN(30)), Time: math.Pow(10, 4+6*random.Float64())})
		}
		if _, err := calib.Fit(t.Context(), []calib.Curve{c}, calib.Options{RanksPerNode: 1}); err != nil &&
			!strings.Contains(err.Error(), "no call that moves data") && !strings.Contains(err.Error(), "no machine explains") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestDenseCurve(t *testing.T) {
	truth, dense := machine(t, threePieces), calib.Curve{Name: "dense"}
	for bytes := 8; bytes < 1<<20; bytes += 8 + bytes/50 {
		dense.Points = append(dense.Points, calib.Point{Bytes: bytes, Time: 1})
	}
	for i, r := range check(t, truth, dense) {
		dense.Points[i].Time = r.Predicted
	}
	if miss := check(t, fit(t, calib.Options{}, disturb(dense, 1, 0.03)).Machine, dense).MedianError(); miss > 0.015 {
		t.Errorf("the median miss is %.1f%%", 100*miss)
	}
}
