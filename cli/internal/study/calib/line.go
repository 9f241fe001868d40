package calib

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// A line is the costs of the messages from one size up to the next line's. A lone
// message of m bytes takes lone + (m-1)·perByte, and each of many gap + (m-1)·perByte.
type line struct {
	from               int
	lone, gap, perByte float64
}

func (l line) vector() [3]float64 { return [3]float64{l.lone, l.gap, l.perByte} }

// A sample is a point of a latency curve or of a stream.
type sample struct {
	Point
	stream bool
	// smooth is the median of the time and its neighbours', which no lone outlier moves far.
	smooth float64
}

// terms returns what a line's three costs are multiplied by.
func (s *sample) terms() [3]float64 {
	if s.stream {
		return [3]float64{0, 1, float64(max(s.Bytes-1, 0))}
	}
	return [3]float64{1, 0, float64(max(s.Bytes-1, 0))}
}

func (l line) predict(s *sample) float64 {
	t := s.terms()
	return max(t[0]*l.lone+t[1]*l.gap+t[2]*l.perByte, 1e-3)
}

// A loss prices a miss, given as the logarithm of predicted over measured. Its
// value is the typical miss, the noise.
type loss float64

// of is the squared miss in units of the noise while that is small. It then grows
// only as a logarithm (Cauchy's loss), and not at all beyond ten times the noise.
func (noise loss) of(miss float64) float64 {
	z := min(math.Abs(miss)/float64(noise), 10)
	return 4 * math.Log1p(z*z/4)
}

// weight is that of the miss in iteratively reweighted least squares.
func (noise loss) weight(miss float64) float64 {
	z := miss / float64(noise)
	return 1 / (1 + z*z/4)
}

// fitLine returns the line of least loss whose costs are no lower than floor's,
// and that loss. What the samples leave open stays at guess, whose costs are above 0.
func fitLine(samples []sample, noise loss, floor, guess line) (line, float64) {
	const rounds = 8
	fitted := guess
	low := floor.vector()
	unit := guess.vector()
	for round := range rounds {
		// The unknowns are the costs above their floors, in units of the guess.
		var normal [3][3]float64
		var right [3]float64
		for i := range samples {
			s := &samples[i]
			expected := s.smooth
			if round > 0 {
				expected = fitted.predict(s)
			}
			scale := max(expected, s.smooth)
			w, t := noise.weight(math.Log(expected/s.Time))/(scale*scale), s.terms()
			rest := s.Time - t[0]*low[0] - t[1]*low[1] - t[2]*low[2]
			for j := range 3 {
				right[j] += w * t[j] * unit[j] * rest
				for k := range 3 {
					normal[j][k] += w * t[j] * unit[j] * t[k] * unit[k]
				}
			}
		}
		pull := 1e-12 * (normal[0][0] + normal[1][1] + normal[2][2])
		for j := range 3 {
			normal[j][j] += pull
			right[j] += pull * (1 - low[j]/unit[j])
		}
		x := solveNonNegative(normal, right)
		fitted = line{samples[0].Bytes, low[0] + x[0]*unit[0], low[1] + x[1]*unit[1], low[2] + x[2]*unit[2]}
	}
	total := 0.0
	for i := range samples {
		total += noise.of(math.Log(fitted.predict(&samples[i]) / samples[i].Time))
	}
	return fitted, total
}

// solveNonNegative solves normal equations with no unknown below 0. With so few
// unknowns it can try each set of them at 0.
func solveNonNegative(normal [3][3]float64, right [3]float64) (best [3]float64) {
	const all = 1<<3 - 1
	var factors mat.Cholesky
	a := mat.NewSymDense(3, nil)
	b := mat.NewVecDense(3, nil)
	x := mat.NewVecDense(3, nil)
	gain := 0.0
	for free := all; free > 0; free-- {
		var scale [3]float64 // to a diagonal of ones, and 0 for an unknown that is held
		for j := range 3 {
			scale[j] = float64(free>>j&1) / math.Sqrt(normal[j][j])
			for k := range j {
				a.SetSym(j, k, normal[j][k]*scale[j]*scale[k])
			}
			a.SetSym(j, j, 1)
			b.SetVec(j, right[j]*scale[j])
		}
		if !factors.Factorize(a) || factors.SolveVecTo(x, b) != nil || mat.Min(x) < 0 || mat.Dot(x, b) <= gain {
			continue
		}
		gain = mat.Dot(x, b)
		for j := range 3 {
			best[j] = x.AtVec(j) * scale[j]
		}
		if free == all {
			break
		}
	}
	return best
}
