package pattern_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real/internal/kernel"
	"github.com/collsim/collsim/real/internal/pattern"
)

// A term is a member's input from an offset on.
type term struct{ member, from int }

type trial struct {
	*pattern.Pattern
	call coll.Call
}

func trials(t *testing.T, teams []int, visit func(trial)) {
	for d := range coll.DType(len(coll.DTypeNames())) {
		for op := range coll.Avg + 1 {
			for _, p := range teams {
				call := coll.Call{Collective: coll.Allreduce, Ranks: p, DType: d, Op: op}
				data, err := pattern.New(&call, 1)
				if err == nil {
					visit(trial{data, call})
				} else if kernel.Supports(d, op) == nil {
					t.Errorf("%s: %v", call.Flags(), err)
				}
			}
		}
	}
}

// agrees reduces n elements of the terms, and compares them with the result of members 0 to last.
func (tr trial) agrees(round, n, last int, terms []term) bool {
	d := tr.call.DType
	got := make([]byte, n*d.Size())
	next := make([]byte, n*d.Size())
	reduce := kernel.Reduce(d, tr.call.Op)
	tr.Input(got, round, terms[0].member, terms[0].from)
	for _, t := range terms[1:] {
		tr.Input(next, round, t.member, t.from)
		reduce(got, got, next)
	}
	if tr.call.Op == coll.Avg {
		kernel.Divide(d, got, int64(last+1))
	}
	tr.Result(next, round, 0, last, 0)
	return bytes.Equal(got, next)
}

func upTo(n int) (terms []term) {
	for m := range n {
		terms = append(terms, term{member: m})
	}
	return terms
}

func TestResultsAreExactInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	trials(t, []int{1, 2, 3, 7, 30, 31, 127, 300}, func(tr trial) {
		for round, n := range []int{tr.call.Ranks, tr.call.Ranks, tr.call.Ranks/2 + 1, 1} {
			terms := upTo(n)
			random.Shuffle(n, func(i, j int) { terms[i], terms[j] = terms[j], terms[i] })
			if !tr.agrees(round, 200, n-1, terms) {
				t.Errorf("%s: the first %d members give another result", tr.call.Flags(), n)
			}
		}
	})
}

func TestOneWrongContributionShows(t *testing.T) {
	idempotent := []coll.Operator{coll.Min, coll.Max, coll.BAnd, coll.BOr, coll.LAnd, coll.LOr}
	trials(t, []int{2, 5, 40}, func(tr trial) {
		p := tr.call.Ranks
		for _, m := range []int{0, p / 2, p - 1} {
			without := slices.Delete(upTo(p), m, m+1)
			slips := map[string][]term{
				"missing":             without,
				"shifted":             append(slices.Clone(without), term{m, 1}),
				"replaced by another": append(slices.Clone(without), term{(m + 1) % p, 0}),
			}
			if !slices.Contains(idempotent, tr.call.Op) {
				slips["doubled"] = append(upTo(p), term{m, 0})
			}
			for name, terms := range slips {
				round := 0
				for round < tr.Rounds() && tr.agrees(round, 1, p-1, terms) {
					round++
				}
				if round == tr.Rounds() {
					t.Errorf("%s: one element does not show that member %d is %s", tr.call.Flags(), m, name)
				}
			}
		}
	})
}
