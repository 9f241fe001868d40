// Package explain says where the time of a simulated call goes, how far that is
// from the least that the machine allows, and why one variant beats another.
package explain

import (
	"cmp"
	"context"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// An Account is the explanation of one simulation.
type Account struct {
	// Fault is the kind of fault that its program is known to have.
	Fault string
	// Name tells it from another account of the same call.
	Name    string
	Program *coll.Program
	// Result has its Links in the order of their load, the busiest first.
	sim.Result
	// Parts add up to Time. They are indexed by cause.
	Parts [sim.Lateness + 1]Part
	// Ranks has every rank, the busiest first.
	Ranks []RankLoad
	Bound Bound

	fabric *fabric.Fabric
}

// A Part is what the critical path spends on one cause.
type Part struct {
	Time  model.Time
	Steps int
	// Each is the length of every step, or 0 if they differ.
	Each model.Time
}

// A RankLoad is what one rank does in the whole call.
type RankLoad struct {
	Rank int
	// CPU and Sending are how long its CPU and its busiest way out are busy.
	CPU, Sending   model.Time
	Sent, Received int64
	// OnPath is how much of the critical path passes on it.
	OnPath model.Time

	byPort    []model.Time // sending
	sentBy    []int64      // by port too
	receiving model.Time   // only hockney tells
	messages  [2]int       // sent and received
}

func (r *RankLoad) busy() model.Time { return max(r.CPU, r.Sending, r.receiving) }

func (r *RankLoad) add(a *coll.Activity) {
	switch d := model.Time(a.End - a.Start); {
	case a.Track == coll.InTrack:
		r.receiving += d
	case a.Track < 0:
		port := max(0, coll.InTrack-a.Track)
		r.byPort = append(r.byPort, make([]model.Time, max(0, port+1-len(r.byPort)))...)
		r.byPort[port] += d
		r.sentBy = append(r.sentBy, make([]int64, len(r.byPort)-len(r.sentBy))...)
		if !a.Control {
			r.sentBy[port] += a.Bytes
		}
		r.Sending = max(r.Sending, r.byPort[port])
	default:
		r.CPU += d
	}
	switch {
	case a.Message == 0:
	case a.Kind == coll.OpSend:
		r.Sent += a.Bytes
		r.messages[0]++
	default:
		r.Received += a.Bytes
		r.messages[1]++
	}
}

// Run simulates a program and accounts for its time.
func Run(ctx context.Context, name string, p *coll.Program, m model.Model, o sim.Options) (*Account, error) {
	a, observe := &Account{Name: name, Program: p}, o.Observe
	loads := func() []RankLoad { // not before the simulator has accepted the team's size
		if a.Ranks == nil {
			a.Ranks = make([]RankLoad, p.Ranks())
		}
		return a.Ranks
	}
	o.Explain, o.Observe = true, func(activity *coll.Activity) {
		loads()[activity.Rank].add(activity)
		if activity.Kind == coll.OpRecv && activity.Message == 0 { // pulled, so its sender shows nothing
			a.Ranks[activity.Rank].Received += activity.Bytes
			a.Ranks[activity.Peer].Sent += activity.Bytes
		}
		if observe != nil {
			observe(activity)
		}
	}
	var err error
	if a.Result, err = sim.Run(ctx, p, m, o); err != nil {
		return nil, err
	}
	messages := 0
	for rank, load := range loads() {
		a.Ranks[rank].Rank = rank
		messages = max(messages, load.messages[0], load.messages[1])
	}
	for _, step := range a.Path {
		part, d := &a.Parts[step.Cause], step.End-step.Start
		if part.Steps == 0 {
			part.Each = d
		} else if part.Each != d {
			part.Each = 0
		}
		part.Time, part.Steps = part.Time+d, part.Steps+1
		a.Ranks[step.Rank].OnPath += d
	}
	slices.SortStableFunc(a.Ranks, func(x, y RankLoad) int {
		return cmp.Or(cmp.Compare(y.busy(), x.busy()), cmp.Compare(y.OnPath, x.OnPath))
	})
	slices.SortStableFunc(a.Links, func(x, y sim.LinkLoad) int { return cmp.Compare(a.Load(y), a.Load(x)) })
	if a.fabric, err = fabric.For(p, m); err != nil {
		return nil, err
	}
	a.Bound, err = LowerBound(p, m, messages)
	return a, err
}

// Load returns the share of a link's capacity that the call uses, from start to end.
func (a *Account) Load(link sim.LinkLoad) float64 {
	return float64(link.Bytes) / link.Rate * 1e12 / float64(max(1, a.Time))
}

// causes returns those to show: two that only some programs and machines have are left out if unused.
func causes(accounts ...*Account) []sim.Cause {
	var shown []sim.Cause
	for c := range sim.Lateness + 1 {
		if c < sim.Computation || slices.ContainsFunc(accounts, func(a *Account) bool { return a.Parts[c].Time > 0 }) {
			shown = append(shown, c)
		}
	}
	return shown
}

// shares returns each part in tenths of a percent, rounded so that they add up to 1000.
func (a *Account) shares() []int {
	shares, left := make([]int, len(a.Parts)), 1000
	exact := func(c int) float64 { return 1000 * float64(a.Parts[c].Time) / float64(max(1, a.Time)) }
	for c := range shares {
		shares[c] = int(exact(c))
		left -= shares[c]
	}
	for ; left > 0 && a.Time > 0; left-- {
		most := 0
		for c := range shares {
			if exact(c)-float64(shares[c]) > exact(most)-float64(shares[most]) {
				most = c
			}
		}
		shares[most]++
	}
	return shares
}
