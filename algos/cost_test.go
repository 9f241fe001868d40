package algos_test

import (
	"math"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// evenCount can be cut evenly in every way that the teams of these tests cut it.
const evenCount = 128 * 27 * 5 * 13

// costs maps a variant to its coefficients of α, nβ and nγ.
type costs map[string][3]float64

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*max(1, b) }

// check compares the coefficients and, if timed, the time with all three at once.
func (all costs) check(t *testing.T, ranks int, timed bool) {
	t.Helper()
	for text, want := range all {
		p := bind(t, text, coll.Call{Ranks: ranks, Count: evenCount})
		if got := testkit.Must(sim.Cost(t.Context(), p))(t); !near(got.Alpha, want[0]) || !near(got.Beta, want[1]) ||
			!near(got.Gamma, want[2]) {
			t.Errorf("%v: the cost is %v, want %v", p, got, want)
		}
		if !timed {
			continue
		}
		m, n := model.Hockney{Alpha: 7 * model.Microsecond, Beta: 3, Gamma: 2}, float64(p.Parts()[0].Call.Bytes())
		formula := want[0]*float64(m.Alpha) + want[1]*n*float64(m.Beta) + want[2]*n*float64(m.Gamma)
		if got := testkit.Must(sim.Run(t.Context(), p, m, sim.Options{}))(t).Time; !near(float64(got), formula) {
			t.Errorf("%v: takes %d ps, want %.0f", p, got, formula)
		}
	}
}

// The formulas are those of Thakur, Rabenseifner and Gropp (2005) where the
// paper has the algorithm, and otherwise those of the doc comments.

func TestCostsOnAnyTeam(t *testing.T) {
	for _, ranks := range []int{2, 3, 6, 13, 16} {
		p := float64(ranks)
		lg, part := math.Ceil(math.Log2(p)), (p-1)/p
		costs{
			"allgather ring":              {p - 1, part},
			"allgatherv ring":             {p - 1, part},
			"allgather bruck":             {lg, part},
			"allgather circulant":         {lg, part},
			"allgather sparbit":           {p - 1, part},
			"allgather linear":            {p - 1, part},
			"allgather batched posts=2":   {p - 1, part},
			"alltoall pairwise":           {p - 1, part},
			"alltoall pairwise posts=1":   {p - 1, part},
			"gatherv linear":              {p - 1, part},
			"scatterv linear":             {p - 1, part},
			"barrier dissemination":       {lg},
			"bcast knomial radix=2":       {lg, lg},
			"bcast ompi_binomial":         {lg, lg},
			"bcast ompi_pipeline":         {p - 1, p - 1},
			"reduce_scatter ring bidir=0": {p - 1, part, part},
			"reduce_scatter circulant":    {lg, part, part},
			"allreduce ring bidir=0":      {2 * (p - 1), 2 * part, part},
			"allreduce ompi_ring":         {2 * (p - 1), 2 * part, part},
			"allreduce circulant":         {2 * lg, 2 * part, part},
			"allreduce ompi_basic_linear": {2 * (p - 1), 2 * (p - 1), p - 1},
			"scan linear":                 {p - 1, p - 1, p - 1},
			"scan recursive_doubling":     {lg, lg, lg},
			"exscan linear":               {p - 1, p - 1, p - 2},
		}.check(t, ranks, true)
		// The two directions of a ring share each rank's one port.
		costs{
			"reduce_scatter ring": {2 * (p - 1), part, part},
			"allreduce ring":      {3 * (p - 1), 2 * part, part},
		}.check(t, ranks, false)
	}
}

func TestCostsOnPowersOfTwo(t *testing.T) {
	for _, ranks := range []int{2, 8, 64} {
		p := float64(ranks)
		lg, part := math.Log2(p), (p-1)/p
		costs{
			"allgather ompi_recursive_doubling":     {lg, part},
			"allgather knomial radix=2":             {lg, part},
			"allgather neighbor":                    {p / 2, part},
			"alltoall bruck":                        {lg, lg / 2},
			"scatter knomial radix=2":               {lg, part},
			"gather knomial radix=2":                {lg, part},
			"bcast sag_knomial radix=2":             {2 * lg, 2 * part},
			"reduce knomial radix=2":                {lg, lg, lg},
			"reduce srg radix=2":                    {2 * lg, 2 * part, part},
			"reduce_scatter ompi_recursive_halving": {lg, part, part},
			"reduce_scatter knomial radix=2":        {lg, part, part},
			"allreduce ompi_recursive_doubling":     {lg, lg, lg},
			"allreduce knomial radix=2":             {lg, lg, lg},
			"allreduce swing halving=0":             {lg, lg, lg},
			"allreduce ompi_rabenseifner":           {2 * lg, 2 * part, part},
			"allreduce sra_knomial radix=2":         {2 * lg, 2 * part, part},
			"allreduce swing":                       {2 * lg, 2 * part, part},
		}.check(t, ranks, true)
	}
}

func TestCostsWithFolding(t *testing.T) {
	for _, ranks := range []int{6, 13} {
		lg := math.Floor(math.Log2(float64(ranks)))
		part := 1 - math.Exp2(-lg)
		costs{
			"allreduce ompi_recursive_doubling": {lg + 2, lg + 2, lg + 1},
			"allreduce ompi_rabenseifner":       {2*lg + 3, 2 + 2*part, 0.5 + part},
		}.check(t, ranks, true)
	}
}

func TestCostsInGroupsOfThree(t *testing.T) {
	const steps, part = (3 - 1) * 3, 26.0 / 27 // (k-1)·log_k(p) and (p-1)/p
	costs{
		"allgather knomial radix=3":      {steps, part},
		"allreduce knomial radix=3":      {steps, steps, steps},
		"allreduce sra_knomial radix=3":  {2 * steps, 2 * part, part},
		"allreduce torus_ring dims=3":    {2 * steps, 2 * part, part},
		"barrier knomial radix=3":        {steps},
		"bcast knomial radix=3":          {steps, steps},
		"bcast sag_knomial radix=3":      {2 * steps, 2 * part},
		"fanin knomial radix=3":          {steps},
		"fanout knomial radix=3":         {steps},
		"gather knomial radix=3":         {steps, part},
		"reduce knomial radix=3":         {steps, steps, steps},
		"reduce srg radix=3":             {2 * steps, 2 * part, part},
		"reduce_scatter knomial radix=3": {steps, part, part},
		"scatter knomial radix=3":        {steps, part},
	}.check(t, 27, true)
}

func TestCostsWithSegments(t *testing.T) {
	const p, segments, phases = 8, 16, 2 // of evenCount float32 elements
	costs{
		"bcast ompi_pipeline segsize=56160":           {p + segments - 2, (p + segments - 2.0) / segments},
		"allreduce ompi_segmented_ring segsize=56160": {(phases + 1) * (p - 1), 2 * (p - 1.0) / p, (p - 1.0) / p},
	}.check(t, p, true)
}

func TestWrappingSubtreeCostsAMessage(t *testing.T) {
	for _, text := range []string{"gather knomial radix=2", "scatter knomial radix=2"} {
		got := testkit.Must(sim.Cost(t.Context(), bind(t, text, coll.Call{Ranks: 8, Count: 1, Root: 2})))(t)
		if want := (sim.Coefficients{Alpha: 3 + 1, Beta: 7.0 / 8}); got != want {
			t.Errorf("%s: the cost is %v, want %v", text, got, want)
		}
	}
}

func TestDoubleBinaryTreeCosts(t *testing.T) {
	for _, ranks := range []int{15, 63, 255} {
		lg := math.Log2(float64(ranks + 1))
		for text, want := range map[string]float64{"bcast dbt": 3 * lg, "reduce dbt": 2 * lg} {
			got := testkit.Must(sim.Cost(t.Context(), bind(t, text, coll.Call{Ranks: ranks, Count: evenCount})))(t)
			if math.Abs(got.Alpha-want) > 2 || !near(got.Beta, got.Alpha/2) {
				t.Errorf("%s on %d ranks: the cost is %v, want about %v messages of half the vector", text, ranks, got, want)
			}
		}
	}
}

// The paper's form ends with a ring, where sag_knomial has recursive doubling.
func TestVanDeGeijnBroadcast(t *testing.T) {
	const p, lg = 16, 4
	scatter, _ := variant(t, "scatter knomial")
	ring, _ := variant(t, "allgather ring")
	alg := &coll.Algorithm{Collective: coll.Bcast, Name: "van_de_geijn", Run: func(c coll.Comm, a coll.Args) {
		own := a.Dst.Split(p).At(c.Rank())
		scatter.Run(c, coll.Args{Src: a.Dst, Dst: own, Count: own.Len,
			Params: testkit.Must(scatter.Resolve(coll.Settings{"radix": 2}, p, a.Nodes))(t)})
		ring.Run(c, coll.Args{Src: own, Dst: a.Dst, Count: own.Len, Params: testkit.Must(ring.Resolve(nil, p, a.Nodes))(t)})
	}}
	program := testkit.Must(coll.Bind(alg, coll.Call{Collective: coll.Bcast, Ranks: p, Count: evenCount}, nil))(t)
	if got, want := testkit.Must(sim.Cost(t.Context(), program))(t),
		(sim.Coefficients{Alpha: lg + p - 1, Beta: 2 * (p - 1.0) / p}); got != want {
		t.Errorf("the cost is %v, want %v", got, want)
	}
}
