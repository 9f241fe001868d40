package calib

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// A knob is a parameter of a search. At 0 it has its first value, and it is
// expected to stay within its spread of that, on a logarithmic scale.
type knob struct {
	// name is set if the user is to learn whether the data determine it.
	name   string
	spread float64
	set    func(x float64)
	// undo, if set, is called in the place of set(0) if they do not.
	undo func()
}

// The spreads of a parameter that has a sensible guess, and of one that the data are to give.
const guessSpread, freeSpread = 1, 3

// factor returns the knob that scales a value.
func factor(name string, v *float64, spread float64) knob {
	start := *v
	return knob{name, spread, func(x float64) { *v = start * math.Exp(x) }, nil}
}

// collectiveNoise is the miss that is normal for a collective, model error included.
const collectiveNoise = loss(0.05)

// A search is Levenberg and Marquardt's, on reweighted misses. gonum has no such
// method, and its general ones need ten times the simulations.
type search struct {
	knobs    []knob
	evaluate func() (Residuals, error)
	x        []float64
	misses   []float64
}

// refine turns the knobs to the least loss. A named knob goes back to its guess
// if the others can make up for it, and the notes say which did.
func refine(knobs []knob, progress func(float64), evaluate func() (Residuals, error)) (notes []string, err error) {
	const rounds, evidence = 20, 4 // the loss that a miss of two deviations adds
	s := &search{knobs: knobs, evaluate: evaluate, x: make([]float64, len(knobs))}
	if err := s.descend(rounds, progress); err != nil {
		return nil, err
	}
	for i, k := range slices.Backward(knobs) {
		if k.name == "" {
			continue
		}
		rest := &search{knobs: slices.Delete(slices.Clone(s.knobs), i, i+1), evaluate: evaluate,
			x: slices.Delete(slices.Clone(s.x), i, i+1)}
		k.set(0)
		if k.undo != nil {
			k.undo()
		}
		if err := rest.descend(rounds/5, nil); err != nil {
			return nil, err
		}
		if noise := s.noise(); rest.cost(rest.x, rest.misses, noise) > s.cost(s.x, s.misses, noise)+evidence {
			notes = append(notes, "fitted to the collective: "+k.name)
		} else {
			s, notes = rest, append(notes, "the collective does not tell "+k.name+" from what was assumed")
		}
		s.apply(s.x)
	}
	return notes, nil
}

func (s *search) apply(x []float64) {
	for i, k := range s.knobs {
		k.set(x[i])
	}
}

// noise is as large as the misses, since far from the data every point would count as an outlier.
func (s *search) noise() loss {
	sizes := make([]float64, len(s.misses))
	for i, miss := range s.misses {
		sizes[i] = math.Abs(miss)
	}
	return max(collectiveNoise, loss(1.5*median(sizes)))
}

// try returns the misses with the knobs at x.
func (s *search) try(x []float64) ([]float64, error) {
	s.apply(x)
	residuals, err := s.evaluate()
	misses := make([]float64, len(residuals))
	for i, r := range residuals {
		misses[i] = math.Log(max(r.Predicted, 1) / r.Time)
	}
	return misses, err
}

func (s *search) cost(x, misses []float64, noise loss) (total float64) {
	for _, miss := range misses {
		total += noise.of(miss)
	}
	for i, k := range s.knobs {
		total += x[i] * x[i] / (k.spread * k.spread)
	}
	return total
}

// descend leaves the knobs at the best values found.
func (s *search) descend(rounds int, progress func(float64)) (err error) {
	const tries = 6
	if s.misses, err = s.try(s.x); err != nil || len(s.knobs) == 0 {
		return err
	}
	n, damping := len(s.knobs), 1.0
	for round := range rounds {
		if progress != nil {
			progress(float64(round) / float64(rounds))
		}
		noise := s.noise()
		curvature, slope, err := s.linearise(noise)
		if err != nil {
			return err
		}
		before, gain := s.cost(s.x, s.misses, noise), 0.0
		for try := 0; try < tries && gain <= 0; try++ {
			damped := mat.NewSymDense(n, nil)
			step := mat.NewVecDense(n, nil)
			x := slices.Clone(s.x)
			damped.CopySym(curvature)
			for i := range n {
				damped.SetSym(i, i, curvature.At(i, i)+damping)
			}
			if err := step.SolveVec(damped, slope); err != nil {
				return err
			}
			for i := range x {
				x[i] -= min(max(step.AtVec(i), -1), 1)
			}
			misses, err := s.try(x)
			if err != nil {
				return err
			}
			gain, damping = before-s.cost(x, misses, noise), damping*5
			if gain > 0 {
				s.x = x
				s.misses = misses
				damping /= 25
			}
		}
		if gain < 0.1 {
			break
		}
	}
	s.apply(s.x)
	return nil
}

// linearise returns half the cost's second and first derivatives. Its steps are
// wide, since simulated times have kinks and parameters are rounded.
func (s *search) linearise(noise loss) (*mat.SymDense, *mat.VecDense, error) {
	const step = 0.05
	n, rows := len(s.knobs), len(s.misses)
	jacobian, weighted := mat.NewDense(n, rows+n, nil), mat.NewVecDense(rows+n, nil)
	for i, k := range s.knobs {
		x := slices.Clone(s.x)
		x[i] += step
		moved, err := s.try(x)
		if err != nil {
			return nil, nil, err
		}
		for j, miss := range s.misses {
			w := math.Sqrt(noise.weight(miss)) / float64(noise)
			jacobian.Set(i, j, w*(moved[j]-miss)/step)
			weighted.SetVec(j, w*miss)
		}
		jacobian.Set(i, rows+i, 1/k.spread)
		weighted.SetVec(rows+i, s.x[i]/k.spread)
	}
	curvature, slope := mat.NewSymDense(n, nil), mat.NewVecDense(n, nil)
	curvature.SymOuterK(1, jacobian)
	slope.MulVec(jacobian, weighted)
	return curvature, slope, nil
}
