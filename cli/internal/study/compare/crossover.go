package compare

import (
	"context"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/model"
)

// Crossover bisects between a call on which the first of two contenders is
// faster and one with a larger count on which it is not. It returns a call on
// which it still is, within 1% of one on which it no longer is.
func Crossover(ctx context.Context, pair [2]Contender, wins coll.Call, losesAt int, m model.Model) (coll.Call, error) {
	ctx = sweep.Whole(ctx)
	for losesAt-wins.Count > max(1, wins.Count/100) {
		middle := wins
		middle.Count += (losesAt - wins.Count) / 2
		rows, err := Times(ctx, pair[:], []coll.Call{middle}, m, func(float64) {})
		if err != nil {
			return wins, err
		}
		if cells := rows[0].Cells; Beats(&cells[0], &cells[1]) {
			wins = middle
		} else {
			losesAt = middle.Count
		}
	}
	return wins, nil
}

// Beats reports whether one cell has a result, and the other a slower one or none.
func Beats(a, b *Cell) bool {
	return a.Program != nil && (b.Program == nil || a.Result.Time < b.Result.Time)
}
