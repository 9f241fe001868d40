package calib

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// This file finds out how far a fit can be trusted, from the loss around its minimum.

// eighty is how many deviations hold 80% of a normal distribution.
const eighty = 1.28

// A posterior is a fit's belief about its knobs.
type posterior struct {
	*solver
	*quadratic
	covariance mat.SymDense
}

func newPosterior(s *solver) *posterior {
	p := &posterior{solver: s, quadratic: s.expand(cauchy, s.x)}
	var factors mat.Cholesky
	factors.Factorize(p.curvature)       // the priors make it definite
	_ = factors.InverseTo(&p.covariance) // and keep it far from singular
	return p
}

// deviation returns that of a value with some slopes.
func (p *posterior) deviation(slopes mat.Vector) float64 {
	return math.Sqrt(max(0, mat.Inner(slopes, &p.covariance, slopes)))
}

// folds is the number of fits that each leave out some sizes of the curves between two ranks.
const folds = 6

// A fold is rows that are left out together: those of an algorithm, or of some sizes.
type fold struct {
	family string
	sizes  int
}

// heldOut returns each trial's miss, as a logarithm, in a fit without its fold. That fit
// is one step from the present one, on the sketch. It is NaN for a curve of too few sizes.
func (p *posterior) heldOut() []float64 {
	members, misses := map[fold][]int{}, make([]float64, len(p.trials))
	for i, t := range p.trials {
		misses[i] = math.NaN()
		if t.curve.Algorithm != nil {
			key := fold{family: t.curve.family()}
			members[key] = append(members[key], i)
		} else if sizes := pooled(t.curve.Points); len(sizes) >= folds {
			key := fold{sizes: 1 + slices.IndexFunc(sizes, func(p Point) bool { return p.Bytes == t.Bytes })%folds}
			members[key] = append(members[key], i)
		}
	}
	for _, rows := range members {
		without := *p.quadratic
		without.curvature = mat.NewSymDense(len(p.x), slices.Clone(p.curvature.RawSymmetric().Data))
		without.gradient = mat.NewVecDense(len(p.x), nil)
		for _, row := range rows {
			without.count(row, -1)
		}
		way := mat.NewVecDense(len(p.x), without.step())
		for _, row := range rows {
			misses[row] = p.quadratic.misses[row] + mat.Dot(p.slopes.RowView(row), way)
		}
	}
	return misses
}

// The least factors of error. No fit has done better than the first on algorithms that it had not
// seen, and the second is usual for one that has seen fewer than two, so that none could be left out.
const (
	leastError   = 1.1
	untriedError = 1.5
)

// guessedNode is the least factor for calls inside a node whose messages cost what the network's do.
// Shared memory is usually about that much faster.
const guessedNode = 5

// errorOf returns the factor that holds 80% of some misses, which are logarithms, unless that is below least.
func errorOf(misses []float64, least float64) float64 {
	for i, miss := range misses {
		misses[i] = math.Abs(miss)
	}
	slices.Sort(misses)
	return threeDigits(min(max(math.Exp(stat.Quantile(0.8, stat.Empirical, misses, nil)), least), 100))
}

// uncertainty returns that of the fitted machine.
func (p *posterior) uncertainty(ctx context.Context, heldOut []float64) (*model.Uncertainty, error) {
	u := &model.Uncertainty{Error: errorOf(slices.Clone(p.quadratic.misses), untriedError)}
	if p.plan.isRefit() { // what the base has seen still counts as measured
		old := p.plan.Base.Uncertainty
		u.Ranks, u.Nodes = old.Ranks, old.Nodes
		u.Bytes = old.Bytes
	}
	var misses []float64
	algorithms, device := map[string]bool{}, true
	for i, t := range p.trials {
		u.Ranks, u.Nodes = max(u.Ranks, t.call.Ranks), max(u.Nodes, t.nodes())
		u.Bytes = max(u.Bytes, t.call.Count*t.call.DType.Size())
		device = device && t.curve.Device
		if t.curve.Algorithm != nil {
			misses = append(misses, heldOut[i])
			algorithms[t.curve.family()] = true
		}
	}
	if len(algorithms) > 1 {
		u.Error = errorOf(misses, leastError)
	}
	m := p.plan.build(p.x)
	var err error
	if perNode := min(max(m.RanksPerNode, 1), probeRanks); perNode > 1 {
		u.InNode, err = p.leftOpen(ctx, coll.BlockNodes(perNode, perNode), device)
	}
	for i := 0; i < len(u.InNode) && lacksNodeTier(m); i++ {
		u.InNode[i].Factor = max(u.InNode[i].Factor, guessedNode)
	}
	if err == nil && m.Nodes != 1 {
		perNode := min(max(m.RanksPerNode, 1), 4)
		ranks := perNode * min(probeRanks/perNode, max(m.Nodes, u.Nodes, 2))
		u.Across, err = p.leftOpen(ctx, coll.BlockNodes(ranks, perNode), device)
	}
	return u, err
}

// probeRanks is the most ranks of the calls that stand for all in leftOpen.
const probeRanks = 16

// typical stands for any algorithm: it sums up a tree and sends the result down again.
var typical = &coll.Algorithm{Collective: coll.Allreduce, Name: "typical", Run: func(c coll.Comm, a coll.Args) {
	rank, below := c.Rank(), 1<<bits.TrailingZeros(uint(c.Rank()|probeRanks))
	for step := 1; step < below && rank+step < c.Size(); step *= 2 {
		c.Wait(c.Recv(rank+step, a.Dst))
		c.Reduce(a.Dst, a.Dst, a.Src)
	}
	if rank > 0 {
		c.Wait(c.Send(rank-below, a.Dst))
		c.Wait(c.Recv(rank-below, a.Dst))
	}
	var sends []coll.Request
	for step := below / 2; step > 0; step /= 2 {
		if rank+step < c.Size() {
			sends = append(sends, c.Send(rank+step, a.Dst))
		}
	}
	c.Wait(sends...)
}}

// leftOpen returns by size the factor by which the time of a typical call is not determined.
func (p *posterior) leftOpen(ctx context.Context, nodes []int, device bool) (open model.Curve, err error) {
	c := Curve{Name: "a typical call", Algorithm: TargetOf(typical, nil), Ranks: len(nodes), Nodes: nodes, Device: device}
	for bytes := 8; bytes <= 256<<20; bytes *= 8 {
		c.Points = append(c.Points, Point{Bytes: bytes, Time: 1})
	}
	trials := p.trials // the blocks of a kernel have costs of their own, which only its algorithms pay
	if !device || !p.plan.kernels {
		if trials, _, err = c.trials(p.plan.start); err != nil {
			return nil, err
		}
	}
	s, err := simulate(ctx, p.plan, trials, p.x)
	if err != nil {
		return nil, err
	}
	all := slopes(p.x, s.logTimes(p.x), s.logTimes)
	var points []Point
	for i, t := range trials {
		points = append(points, Point{Bytes: max(t.Bytes, 1), Time: p.deviation(all.RowView(i))})
	}
	for _, at := range pooled(points) {
		open = append(open, model.Knot{Bytes: int64(at.Bytes), Factor: threeDigits(min(math.Exp(eighty*at.Time), 100))})
	}
	return open, nil
}

// undetermined returns the keys of the costs that keep more than a third of the variance of their prior.
func (p *posterior) undetermined() (keys []string) {
	values := func(x []float64) (logs []float64) {
		for _, parameter := range p.plan.build(x).Parameters() {
			logs = append(logs, math.Log(max(parameter.Value(), parameter.Min)))
		}
		return logs
	}
	all := slopes(p.x, values(p.x), values)
	for i, parameter := range p.plan.build(p.x).Parameters() {
		prior := 0.0
		for j, k := range p.knobs {
			prior += math.Pow(all.At(i, j)*k.deviation, 2)
		}
		if left := p.deviation(all.RowView(i)); prior > 0 && left*left > prior/3 {
			keys = append(keys, parameter.Key)
		}
	}
	return keys
}
