package compare

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// DefaultBaseline is the algorithm that gains are measured against, unless the user names another.
const DefaultBaseline = "ucc_default"

// Gain returns how many times faster than a baseline a cell is, or 0 if either has no time.
func (c *Cell) Gain(baseline *Cell) float64 {
	if baseline == nil || baseline.Program == nil || c.Result.Time == 0 {
		return 0
	}
	return float64(baseline.Result.Time) / float64(c.Result.Time)
}

// Find returns the cell with a label, or nil.
func (r *Row) Find(label string) *Cell {
	if i := slices.IndexFunc(r.Cells, func(c Cell) bool { return c.Label == label }); i >= 0 {
		return &r.Cells[i]
	}
	return nil
}

// Size returns the bytes by which a call is known: those of its count, or of all its counts.
func Size(call *coll.Call) int {
	if call.Counts != nil || !call.Collective.HasData() {
		return call.Bytes()
	}
	return call.Count * call.DType.Size()
}

// Bandwidths returns bytes a second as nccl-tests defines them: the whole vector
// over the time, and that scaled to what each rank's link must carry at least.
func Bandwidths(call *coll.Call, t model.Time) (algorithm, bus float64) {
	if t == 0 {
		return 0, 0
	}
	algorithm = float64(call.Bytes()) / float64(t) * 1e12
	p := float64(call.Members().Size)
	switch {
	case call.Collective == coll.Allreduce:
		return algorithm, algorithm * 2 * (p - 1) / p
	case call.Collective.HasBlocks():
		return algorithm, algorithm * (p - 1) / p
	}
	return algorithm, algorithm
}

// Choice returns the algorithm that the cell's stands for, if it does.
func (c *Cell) Choice() (name, reason string) {
	if c.Program == nil || len(c.Program.Parts()) == 0 {
		return "", ""
	}
	return c.Program.Parts()[0].Choice()
}

// Ranking returns the cells that have a result and no fault, fastest first. One that stands
// for another algorithm loses a tie, so that a winner is one to set. There is
// no ranking while a cell is unfinished.
func Ranking(cells []Cell) []*Cell {
	var ranking []*Cell
	for i := range cells {
		if cells[i].Unfinished {
			return nil
		}
		if cells[i].Program != nil && cells[i].Fault == "" {
			ranking = append(ranking, &cells[i])
		}
	}
	slices.SortStableFunc(ranking, func(a, b *Cell) int {
		x, _ := a.Choice()
		y, _ := b.Choice()
		return cmp.Or(cmp.Compare(a.Result.Time, b.Result.Time), len(x)-len(y))
	})
	return ranking
}

// EvenCount returns a large count that algorithms on a team of p cut without a
// remainder, so that its coefficients come out as in a textbook.
func EvenCount(kind coll.Collective, p int) int {
	const least, most = 1 << 18, 1 << 34
	if kind.HasBlocks() {
		return max(2, min(least, most/p&^1))
	}
	count := 2 * p
	for _, factor := range []int{2 << bits.Len(uint(p-1)), 9, 5, 7} {
		if multiple := count / gcd(count, factor) * factor; multiple <= most {
			count = multiple
		}
	}
	for count < least {
		count *= 2
	}
	return count
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
