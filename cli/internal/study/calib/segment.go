package calib

import (
	"cmp"
	"math"
	"slices"
)

// The limits of a segmented regression; docs/fitting.md states them.
const (
	mostPieces = 8
	// leastNoise keeps a very clean curve from getting a piece for every bend.
	leastNoise, mostNoise = 0.02, 0.15
	// mostSizes bounds the work on a dense curve, which is thinned to that many.
	mostSizes = 64
)

// A regression cuts samples into pieces, each with a line.
type regression struct {
	samples []sample // by size
	noise   loss
	// floor and guess return fitLine's arguments for a piece that starts at a size.
	floor, guess func(from int) line
	// cut, unless 0, is a size at which a piece must start.
	cut int
}

func newRegression(latencies, streams []Point) *regression {
	r := &regression{floor: func(int) line { return line{} }}
	var bumps []float64
	for kind, points := range [][]Point{thinned(pooled(latencies)), thinned(pooled(streams))} {
		for i, p := range points {
			s := sample{Point: p, stream: kind == 1, smooth: p.Time}
			if len(points) > 3 {
				at := min(max(i, 1), len(points)-2)
				s.smooth = median([]float64{points[at-1].Time, points[at].Time, points[at+1].Time})
				if before, after := points[at-1], points[at+1]; at == i {
					between := before.Time +
						(after.Time-before.Time)*float64(p.Bytes-before.Bytes)/float64(after.Bytes-before.Bytes)
					bumps = append(bumps, math.Abs(math.Log(p.Time/between)))
				}
			}
			r.samples = append(r.samples, s)
		}
	}
	slices.SortStableFunc(r.samples, func(a, b sample) int { return cmp.Compare(a.Bytes, b.Bytes) })
	// With normal noise, a point's median distance from the line between its neighbours is 0.83 deviations.
	r.noise = loss(min(max(median(bumps)/0.83, leastNoise), mostNoise))
	return r
}

// thinned keeps, of each run of neighbouring points, the one with the median time.
func thinned(points []Point) []Point {
	if len(points) <= mostSizes {
		return points
	}
	// Half of the runs end by count and half by ratio, for sizes that step by either.
	ratio := math.Pow(float64(points[len(points)-1].Bytes+1)/float64(points[0].Bytes+1), 2.0/mostSizes)
	var kept []Point
	for start, end := 0, 1; start < len(points); end++ {
		if end == len(points) || (end-start)*mostSizes >= 2*len(points) ||
			float64(points[end].Bytes+1) > ratio*float64(points[start].Bytes+1) {
			run := slices.SortedFunc(slices.Values(points[start:end]),
				func(a, b Point) int { return cmp.Compare(a.Time, b.Time) })
			kept, start = append(kept, run[len(run)/2]), end
		}
	}
	return kept
}

// run returns the lines of least loss plus penalty, by dynamic programming over
// where pieces start. A piece costs 2·ln n. That is two thirds of what the
// Bayesian information criterion asks, since the loss makes less of a miss than
// squares do; it came closest to the truth on random curves with 1 to 10% noise.
func (r *regression) run() []line {
	var bounds []int // indices at which a piece may start or end
	forced := 0
	for i, s := range r.samples {
		if i > 0 && s.Bytes == r.samples[i-1].Bytes {
			continue
		}
		if i > 0 && r.samples[i-1].Bytes < r.cut && r.cut <= s.Bytes {
			forced = i
		}
		bounds = append(bounds, i)
	}
	n := len(r.samples)
	bounds = append(bounds, n)

	type plan struct {
		lines []line
		cost  float64
	}
	penalty := 2 * math.Log(float64(n))
	best := make([][mostPieces + 1]*plan, len(bounds)) // by where it ends, and its number of pieces
	best[0][0] = &plan{}
	for j, end := range bounds {
		for i, start := range bounds[:j] {
			piece, unavoidable := r.samples[start:end], (start == 0 || start == forced) && (end == n || end == forced)
			if start < forced && forced < end || !unavoidable && !enough(piece) {
				continue
			}
			l, cost := fitLine(piece, r.noise, r.floor(piece[0].Bytes), r.guess(piece[0].Bytes))
			if start == forced {
				l.from = r.cut
			}
			if start == 0 {
				l.from = 0
			}
			for k, before := range best[i][:mostPieces] {
				if after := &best[j][k+1]; before != nil &&
					(*after == nil || before.cost+cost+penalty < (*after).cost) {
					*after = &plan{append(slices.Clip(before.lines), l), before.cost + cost + penalty}
				}
			}
		}
	}
	plans := slices.DeleteFunc(best[len(best)-1][:], func(p *plan) bool { return p == nil })
	return slices.MinFunc(plans, func(a, b *plan) int { return cmp.Compare(a.cost, b.cost) }).lines
}

// enough reports whether there are more samples than costs to fit, so that a piece cannot just memorise them.
func enough(piece []sample) bool {
	costs := 2
	if slices.ContainsFunc(piece, func(s sample) bool { return s.stream != piece[0].stream }) {
		costs++
	}
	return len(piece) > costs
}

func lineAt(lines []line, bytes int) line {
	i := len(lines) - 1
	for lines[i].from > bytes {
		i--
	}
	return lines[i]
}
