package calib

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A loss says what a miss costs, and how much its row then weighs.
// It is given the square of the miss in units of the scale.
type loss func(square float64) (cost, weight float64)

// softL1 has one minimum, and so finds the way from afar. cauchy all but ignores an outlier.
func softL1(square float64) (cost, weight float64) {
	root := math.Sqrt(1 + square)
	return 2 * (root - 1), 1 / root
}

func cauchy(square float64) (cost, weight float64) { return math.Log1p(square), 1 / (1 + square) }

// trust says how much rows count against the priors.
type trust struct {
	// scale is the miss, as a logarithm, up to which a row counts in full, and worth multiplies its loss.
	scale, worth float64
}

// A solver looks for the settings of a plan's knobs that best explain some trials.
type solver struct {
	*sketch
	trials []trial
	knobs  []knob
	trust
	// spend is told of each simulation of the trials.
	spend func()
}

// on returns a solver for a plan and some trials. It starts from this one's settings of the knobs that both have.
func (s *solver) on(ctx context.Context, p *plan, trials []trial) (other *solver, err error) {
	other = &solver{trials: trials, knobs: p.knobs(), trust: s.trust, spend: s.spend}
	x := make([]float64, len(other.knobs))
	for i, k := range other.knobs {
		old := slices.IndexFunc(s.knobs, func(old knob) bool { return old.knobName == k.knobName })
		// Another mover has other usual costs, which the old factors do not suit.
		if old >= 0 && s.plan.protocols[k.kind].mover == p.protocols[k.kind].mover {
			x[i] = s.x[old]
		}
	}
	s.spend()
	other.sketch, err = simulate(ctx, p, trials, x)
	return other, err
}

// misses returns the logarithms of predicted over measured.
func (s *solver) misses(logTimes []float64) []float64 {
	all := make([]float64, len(logTimes))
	for i, t := range s.trials {
		all[i] = logTimes[i] - math.Log(t.Time)
	}
	return all
}

// total returns the loss of all rows and of the priors.
func (s *solver) total(l loss, x, logTimes []float64) (sum float64) {
	for _, miss := range s.misses(logTimes) {
		cost, _ := l(miss * miss / (s.scale * s.scale))
		sum += s.worth * cost
	}
	for i, k := range s.knobs {
		sum += x[i] * x[i] / (k.deviation * k.deviation)
	}
	return sum
}

func (s *solver) loss(l loss) float64 { return s.total(l, s.x, s.logTimes(s.x)) }

// A quadratic is the loss around some settings, to second order.
type quadratic struct {
	curvature *mat.SymDense
	gradient  *mat.VecDense
	// slopes are those of the rows' misses, which have some weights.
	slopes          *mat.Dense
	misses, weights []float64
}

func (s *solver) expand(l loss, x []float64) *quadratic {
	logTimes := s.logTimes(x)
	q := &quadratic{
		curvature: mat.NewSymDense(len(x), nil), gradient: mat.NewVecDense(len(x), nil),
		slopes: slopes(x, logTimes, s.logTimes), misses: s.misses(logTimes),
	}
	for i, k := range s.knobs {
		q.curvature.SetSym(i, i, 1/(k.deviation*k.deviation))
		q.gradient.SetVec(i, x[i]/(k.deviation*k.deviation))
	}
	for row, miss := range q.misses {
		_, weight := l(miss * miss / (s.scale * s.scale))
		q.weights = append(q.weights, s.worth*weight/(s.scale*s.scale))
		q.count(row, 1)
	}
	return q
}

// count adds a row, or with a sign of -1 takes it out.
func (q *quadratic) count(row int, sign float64) {
	q.curvature.SymRankOne(q.curvature, sign*q.weights[row], q.slopes.RowView(row))
	q.gradient.AddScaledVec(q.gradient, sign*q.weights[row]*q.misses[row], q.slopes.RowView(row))
}

// step returns the way to the minimum.
func (q *quadratic) step() []float64 {
	var factors mat.Cholesky
	way := mat.NewVecDense(q.gradient.Len(), nil)
	if factors.Factorize(q.curvature) { // the priors see to that
		_ = factors.SolveVecTo(way, q.gradient) // a poor step is found out by its loss
	}
	way.ScaleVec(-1, way)
	return way.RawVector().Data
}

// propose returns better settings by the sketch. The further they are from those simulated the less
// that holds, so distance is charged at a damping, as in the method of Levenberg and Marquardt.
func (s *solver) propose(l loss, damping float64) []float64 {
	const steps, halvings, longest = 3, 4, 1.5
	charged := func(x []float64) float64 {
		distance := floats.Distance(x, s.x, 2)
		return s.total(l, x, s.logTimes(x)) + damping*distance*distance
	}
	x, best := s.x, charged(s.x)
	for range steps {
		q := s.expand(l, x)
		for i := range x {
			q.curvature.SetSym(i, i, q.curvature.At(i, i)+damping)
			q.gradient.SetVec(i, q.gradient.AtVec(i)+damping*(x[i]-s.x[i]))
		}
		way, before := q.step(), best
		length := min(1, longest/floats.Norm(way, math.Inf(1)))
		for i := 0; i < halvings && best == before; i++ {
			next := floats.AddScaledTo(make([]float64, len(x)), x, length/float64(int(1)<<i), way)
			if total := charged(next); total < best {
				x, best = next, total
			}
		}
		if best > before*(1-settled) {
			break
		}
	}
	return x
}

// settled is the fraction of the loss below which a gain is not worth another step.
const settled = 0.002

const firstDamping = 2.0

// descend improves the settings with at most so many simulations of the trials.
func (s *solver) descend(ctx context.Context, l loss, simulations int) error {
	const mostDamping = 3000
	damping, best := firstDamping, s.loss(l)
	idle := 0
	for i := 0; i < simulations && damping < mostDamping && idle < 2; i++ {
		s.spend()
		next, err := simulate(ctx, s.plan, s.trials, s.propose(l, damping))
		if err != nil {
			return err
		}
		total := s.total(l, next.x, next.logTimes(next.x))
		if total > best {
			damping = 6*damping + 3
			continue
		}
		idle++
		if total < best*(1-2*settled) {
			idle = 0
		}
		s.sketch, best = next, total
		damping /= 2.5
	}
	return nil
}
