package compare

import (
	"context"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/sweep"
	"github.com/collsim/collsim/model"
)

// A Lead is the last range of sizes in which one contender beats another, on one team.
type Lead struct {
	Ranks int
	// From is the smallest size compared in that range, and To its end. Both are -1 if there is none.
	From, To int
	// Open is set if To is the largest size compared, and not a crossover.
	Open bool
}

// Leads returns for each team size where the contender in one column beats that in another.
func Leads(ctx context.Context, rows []Row, first, second int, m model.Model) (leads []Lead, err error) {
	for _, team := range ByTeam(rows) {
		wins := func(i int) bool { return beats(&team[i].Cells[first], &team[i].Cells[second]) }
		last := len(team) - 1
		for last >= 0 && !wins(last) {
			last--
		}
		lead := Lead{Ranks: team[0].Call.Ranks, From: -1, To: -1, Open: last == len(team)-1}
		for i := last; i >= 0 && wins(i); i-- {
			lead.From, lead.To = Size(&team[i].Call), Size(&team[last].Call)
		}
		if last >= 0 && !lead.Open {
			pair := []Contender{*team[0].Cells[first].Contender, *team[0].Cells[second].Contender}
			call, err := crossover(ctx, pair, team[last].Call, team[last+1].Call.Count, m)
			if err != nil {
				return nil, err
			}
			lead.To = Size(&call)
		}
		leads = append(leads, lead)
	}
	return leads, nil
}

// ByTeam groups neighbouring rows that have the same team size.
func ByTeam(rows []Row) (teams [][]Row) {
	start := 0
	for i := range rows {
		if i+1 == len(rows) || rows[i+1].Call.Ranks != rows[i].Call.Ranks {
			teams = append(teams, rows[start:i+1])
			start = i + 1
		}
	}
	return teams
}

// crossover bisects between a call on which the first of two contenders is
// faster and one with a larger count on which it is not. It returns a call on
// which it still is, within 1% of one on which it no longer is.
func crossover(ctx context.Context, pair []Contender, wins coll.Call, losesAt int, m model.Model) (coll.Call, error) {
	ctx = sweep.Whole(ctx)
	for losesAt-wins.Count > max(1, wins.Count/100) {
		middle := wins
		middle.Count += (losesAt - wins.Count) / 2
		rows, err := Times(ctx, pair, []coll.Call{middle}, m, func(float64) {})
		if err != nil {
			return wins, err
		}
		if cells := rows[0].Cells; beats(&cells[0], &cells[1]) {
			wins = middle
		} else {
			losesAt = middle.Count
		}
	}
	return wins, nil
}

// beats reports whether one cell has a result, and the other a slower one or none.
func beats(a, b *Cell) bool {
	return a.Program != nil && (b.Program == nil || a.Result.Time < b.Result.Time)
}
