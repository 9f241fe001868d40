package sim

import (
	"sync"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
)

// spareLinks keeps the arenas of accounts, since a fit asks for thousands in a row.
var spareLinks sync.Pool

// newLinks returns an arena that has only the start of the call.
func newLinks(spare bool) []link {
	if links, ok := spareLinks.Get().(*[]link); ok && spare {
		return (*links)[:1]
	}
	return make([]link, 1)
}

// settle fills in an account. Each link passes its weight on to the one before it, so that a
// cost is charged for every chain that it is part of.
func (o *observer) settle(e *engine, account *fabric.Account) {
	finish := make([]model.Time, len(e.ranks))
	for r := range finish {
		finish[r] = e.ranks[r].main.until
	}
	weights := make([]float64, len(o.links))
	for r, own := range account.Weigh(finish) {
		for i, at := range append(o.ranks[r].marks, o.at(int32(r), finish[r])) {
			weights[at] += own[i]
		}
	}
	memory := fabric.Host
	if parts := e.program.Parts(); len(parts) > 0 && parts[len(parts)-1].Call.Memory != coll.Host {
		memory = fabric.Device
	}
	account.Spent, account.Job = map[fabric.Charge]float64{}, e.fabric.Job()
	const negligible = 1e-9 // what is left where a start and an end cancel
	for at := len(o.links) - 1; at > 0; at-- {
		weight, l := weights[at], &o.links[at]
		if weight < negligible && weight > -negligible {
			continue
		}
		before := l.previous
		charge := o.charge(e, l, memory)
		if (charge.Term == fabric.Links || charge.Term == fabric.OpposedLinks) && o.links[before].term == fabric.Wire {
			before = o.links[before].previous // the links decide all of that time
		}
		weights[before] += weight
		if charge.Term != fabric.NoTerm {
			account.Spent[charge] += weight * float64(l.end-o.links[before].end)
		}
	}
}

func (o *observer) charge(e *engine, l *link, memory fabric.Memory) fabric.Charge {
	c := fabric.Charge{Term: l.term, Distance: l.level, Memory: memory, Bytes: l.bytes}
	if l.level == 0 {
		c.Distance = uint8(e.fabric.Distance(l.from, l.to))
	}
	if l.term != fabric.NoTerm {
		return c
	}
	c.Protocol = l.protocol
	switch local := l.from == l.to; {
	case l.cause == Overhead && local:
		c.Term = fabric.Launch
	case l.cause == Reduction, l.cause == Copying:
		c.Term = fabric.BlockWork
	case l.cause == Overhead:
		c.Term = fabric.Signal
	case l.cause == Latency:
		c.Term = fabric.SignalLatency
	case l.cause == Bandwidth && l.atTo:
		c.Term = fabric.Wire
	case l.cause == Bandwidth:
		c.Term = fabric.BlockPass
	}
	if e.kernels == nil { // only their steps name no term
		c.Term = fabric.NoTerm
	}
	return c
}
