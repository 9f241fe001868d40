package real

import (
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real/internal/pattern"
	"github.com/collsim/collsim/real/internal/plan"
)

// An effort says how a program is checked. All ranks arrive at the same.
type effort struct {
	// weight is about the bytes that one check touches on all ranks.
	weight int
	// blurred is set if the call's own data can hide a fault, and widens if there is room for wide data then.
	blurred, widens bool
}

// blurred reports whether the types and operators of a program's calls can hide a fault.
func blurred(p *coll.Program) bool {
	return slices.ContainsFunc(p.Parts(), func(part coll.Part) bool {
		data, err := pattern.New(&part.Call, 0)
		return err == nil && hasElements(&part.Call) && !data.Telling()
	})
}

// makeRoomForWide grants each rank the memory for a program's wide data, unless a host
// would then give more than half of what it has free.
func (t *Team) makeRoomForWide(all []inventory, program int) bool {
	needs := map[int]int{}
	for id, have := range all {
		most := max(have.wide, have.Demands[program].Wide)
		for _, d := range have.Demands {
			most = max(most, d.Bytes[coll.Host])
		}
		host := t.info.Hosts[id]
		needs[host] = plan.Add(needs[host], max(0, most-have.Held[coll.Host])+have.mostOps()*plan.OpBytes)
		if needs[host] > have.Free[coll.Host]/2 {
			return false
		}
	}
	for id := range all {
		all[id].wide = max(all[id].wide, all[id].Demands[program].Wide)
	}
	return true
}

// check tries a program on its own data, and returns that trial. Wide data goes first, since
// it takes the same memory, but a fault is best told in the call's own terms.
func (r *rank) check(p *coll.Program, s *plan.Survey, e effort, seed int64, result *Result) (*trial, finding, error) {
	var hidden finding
	var err error
	if e.widens {
		if hidden, err = r.checkWide(p, s, seed); err != nil {
			return nil, finding{}, err
		}
	}
	own := &trial{program: p, memory: r.place(s)}
	if own.plans, err = r.compile(p, own.memory); err != nil {
		return nil, finding{}, err
	}
	if err := own.cast(r.id, seed, pattern.New); err != nil {
		return nil, finding{}, err
	}
	own.rounds = max(plan.Starts, min(own.rounds, checkBudget/e.weight))
	result.Checks = own.rounds
	if e.blurred && !e.widens {
		result.Partial = fmt.Sprintf("in %d starts, %v can hide a lost contribution, unwritten memory "+
			"or a wrong divisor, and memory is too short to try the same operations on int64",
			own.rounds, s.DType)
	}
	found, err := r.try(own)
	if !found.faulty {
		found = hidden
	}
	return own, found, err
}

// checkWide runs the operations of a program on int64, with an operator that hides nothing.
func (r *rank) checkWide(p *coll.Program, s *plan.Survey, seed int64) (finding, error) {
	found, err := r.tryWide(p, s, pattern.Counterpart(s.Op), seed, pattern.Wide)
	if found.faulty && err == nil && pattern.Idempotent(s.Op) { // a contribution that counts twice is no fault
		return r.tryWide(p, s, coll.BOr, seed, pattern.Sets)
	}
	return found, err
}

func (r *rank) tryWide(p *coll.Program, s *plan.Survey, op coll.Operator, seed int64, data maker) (finding, error) {
	t := &trial{program: p, memory: r.place(s.Wide(op)), wide: true}
	var err error
	if t.plans, err = r.compile(p, t.memory); err != nil {
		return finding{}, err
	}
	if err := t.cast(r.id, seed, data); err != nil {
		return finding{}, err
	}
	found, err := r.try(t)
	if found.fault != "" {
		found.fault += fmt.Sprintf("\n  this is from the same operations on int64 with %v, "+
			"since %v with %v can hide it", op, s.DType, s.Op)
	}
	return found, err
}
