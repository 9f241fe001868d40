package verify

import (
	"context"

	"github.com/collsim/collsim/coll"
)

// Runs returns the kinds of finding for the first call of a program: by its graph, and in bursts unless they give up.
func Runs(p *coll.Program) (graph, inBursts []Kind, proved bool) {
	m := machine{pulse: &pulse{}}
	defer m.pool.Close()
	kinds := func(found findings) (all []Kind) {
		for _, f := range found {
			all = append(all, f.kind)
		}
		return all
	}
	plan := plan{ctx: context.Background(), program: p, longerReceives: p.LongerReceives()}
	proved = !synchronises(p) && m.runBursts(plan)
	inBursts = kinds(m.found.settled(false))
	found, _ := m.settle(plan) // it has no size, and so is too short for bursts
	return kinds(found), inBursts, proved
}
