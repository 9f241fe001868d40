package calib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// Options say what measurements cannot. The zero value is fine.
type Options struct {
	// Base is the machine to refine. The tiers that were measured are replaced, and the rest is kept.
	Base *model.Machine
	// Name is that of the new machine, and Notes are what the caller assumed on the way to the curves.
	Name  string
	Notes []remark.Remark
	// Names are the caller's names for the options, for the notes of the result and of the machine's source.
	Names remark.Names
	// RanksPerNode and Sockets, unless 0, give the machine's shape.
	RanksPerNode, Sockets int
	// Overhead, unless 0, is o in each fitted tier, and EagerLimit, unless nil, is S.
	Overhead   model.Time
	EagerLimit *int64
	// Progress, if set, is called now and then with the estimated fraction done.
	Progress func(done float64)
}

// shaped returns a copy of the base, or an empty machine, with the shape that the options give.
func (o *Options) shaped() *model.Machine {
	m := *cmp.Or(o.Base, &model.Machine{})
	if o.RanksPerNode > 0 {
		m.RanksPerNode, m.Map = o.RanksPerNode, nil
	}
	m.Sockets = cmp.Or(o.Sockets, m.Sockets)
	return &m
}

// idleShape notes what of the shape, and of the collectives' tiers, a check has no use for.
func (o *Options) idleShape(curves []Curve) (notes []remark.Remark) {
	some := func(is func(c Curve) bool) bool { return slices.ContainsFunc(curves, is) }
	placed := func(c Curve) bool { return c.Nodes == nil || mostOnANode(c.Nodes) == min(o.RanksPerNode, c.Ranks) }
	if o.RanksPerNode > 0 && !some(func(c Curve) bool { return c.Algorithm != nil && placed(c) }) {
		notes = append(notes, remark.New("%v does not place the ranks: the logs do, or %v for two ranks",
			RanksPerNodeOption, TiersOption))
	}
	if o.Sockets > 0 && !some(func(c Curve) bool { return c.Algorithm != nil || c.Distance == model.Node }) {
		notes = append(notes, remark.New("%v changes no time of these logs", SocketsOption))
	}
	return notes
}

// wholeNode renames the socket tier of a machine with one socket to node, where
// the curves are about that. It would otherwise hide what is fitted there.
func wholeNode(m *model.Machine, curves []Curve) {
	measured := func(s slot) bool { return slices.ContainsFunc(curves, func(c Curve) bool { return c.slot() == s }) }
	for _, device := range []bool{false, true} {
		socket, node := slot{device, model.Socket}, slot{device, model.Node}
		if m.Sockets > 1 || socket.tiers(m)[model.Socket] == nil || measured(socket) || !measured(node) {
			continue
		}
		if device {
			m.GPU = new(*m.GPU)
		}
		tiers := socket.tiers(m)
		tiers[model.Socket], tiers[model.Node] = nil, tiers[model.Socket]
	}
}

// poorFit is the median error from which a machine does not even explain the curves that it was made from.
const poorFit = 0.15

// A fitter builds a machine, one tier after the other.
type fitter struct {
	Options
	machine *model.Machine
	tiers   []*tierFit
	notes   []remark.Remark
}

func (f *fitter) note(format string, args ...any) {
	f.notes = append(f.notes, remark.New(format, args...))
}

// Fit returns the machine that best explains the curves. Those between two ranks
// determine their tiers, by segmented regression. Those of collectives determine
// what is then left open, through the simulator.
func Fit(ctx context.Context, curves []Curve, o Options) (*Result, error) {
	if err := validate(curves); err != nil {
		return nil, err
	}
	f := &fitter{Options: o, machine: o.shaped()}
	f.machine.WhatIf = model.WhatIf{}
	wholeNode(f.machine, curves)
	if o.Base == nil {
		if err := f.startMachine(curves); err != nil {
			return nil, err
		}
	}
	start := *f.machine
	if err := f.fitPairs(ctx, curves); err != nil {
		return nil, err
	}
	if err := f.fitCollectives(ctx, curves); err != nil {
		return nil, err
	}
	result, err := Check(ctx, curves, Options{Base: f.machine, Notes: o.Notes, Names: o.Names})
	if err != nil {
		return nil, err
	}
	if err := f.holdOut(ctx, curves, &start, result); err != nil {
		return nil, err
	}
	for _, t := range f.tiers {
		t.describeOverhead()
		result.Notes = append(result.Notes, o.Names.Texts(t.notes)...)
		result.Tiers = append(result.Tiers, NamedTier{t.String(), t.tiers(f.machine)[t.distance]})
	}
	if f.machine.NIC.ByteGap != start.NIC.ByteGap {
		f.note("nic.bandwidth is raised to the fitted rate, %s", units.ExactPerByte(float64(f.machine.NIC.ByteGap)))
	}
	if miss := result.Residuals().MedianError(); miss > poorFit {
		f.note("the fit is poor, with a median error of %.0f%%: "+
			"check the algorithm, the ranks and their placement, and the costs that were not fitted", 100*miss)
	}
	result.Notes = append(result.Notes, o.Names.Texts(f.notes)...)
	f.sign(result)
	return result, result.Machine.Validate()
}

func validate(curves []Curve) error {
	if len(curves) == 0 {
		return errors.New("there is no curve to fit: give one at least")
	}
	for _, c := range curves {
		if len(c.Points) == 0 || slices.ContainsFunc(c.Points,
			func(p Point) bool { return p.Bytes < 0 || !(p.Time >= 1 && p.Time < 1e16) }) {
			return fmt.Errorf("%s has no points, or a time outside 1 ps to 10,000 s: check its unit", c.Name)
		}
	}
	return nil
}

// roomyNode is the ranks on a machine of one node whose size no one gave.
const roomyNode = 1024

// startMachine gives a machine without a base its shape, and estimates for what no curve is about.
func (f *fitter) startMachine(curves []Curve) error {
	m, estimates := f.machine, model.Default()
	var measured [model.Network + 1]bool
	var farthest, farthestHost model.Distance
	for i := range curves {
		c := &curves[i]
		if f.RanksPerNode == 0 {
			m.RanksPerNode = max(m.RanksPerNode, mostOnANode(c.Nodes))
		}
		d := c.slot().distance
		switch {
		case c.Algorithm == nil:
			measured[d] = true
		case c.Nodes == nil && f.RanksPerNode == 0:
			return remark.New("%s does not say how its ranks lay on nodes: add %v, or %v",
				c.Name, RanksPerNodeOption, BaseOption)
		case c.Nodes == nil && c.Ranks > f.RanksPerNode, mostOnANode(c.Nodes) < len(c.Nodes):
			d, measured[model.Network] = model.Network, true
		default:
			d = model.Node
		}
		farthest = max(farthest, d)
		if !c.Device {
			farthestHost = max(farthestHost, d)
		}
	}
	bothInner := measured[model.Socket] && measured[model.Node]
	if bothInner && m.RanksPerNode == 0 && !measured[model.Network] {
		return remark.New("with a socket and a node tier, a message's cost depends on where a socket ends: "+
			"add %v with the cores of a node", RanksPerNodeOption)
	}
	if bothInner && m.Sockets == 0 {
		m.Sockets = 2
		f.note("a node is taken to have 2 sockets; %v says otherwise", SocketsOption)
	}
	if m.Sockets > 1 && measured[model.Socket] && !measured[model.Node] && measured[model.Network] {
		f.note("nothing was measured between sockets, so those messages cost what the network's do; "+
			"add a log with %v node", TiersOption)
	}
	switch {
	case !measured[model.Network]:
		m.Nodes, m.RanksPerNode = 1, cmp.Or(m.RanksPerNode, roomyNode)
		f.note("nothing was measured between nodes, so the machine is one node, of up to %d ranks", m.RanksPerNode)
	case m.RanksPerNode == 0:
		f.note("each rank has a node to itself, and the nodes share one switch; %v says otherwise", RanksPerNodeOption)
	}
	m.Reduce, m.Copy = estimates.Gamma, estimates.Copy
	f.note("messages do not determine the rates of reduce and copy: they are estimates unless fitted to a collective")
	if slices.ContainsFunc(curves, func(c Curve) bool { return c.Device }) && farthestHost < farthest {
		m.Tiers = estimates.Machine().Tiers
		f.note("the logs do not cover host memory, whose network tier is an estimate for %s",
			strings.TrimSuffix(model.DefaultName, ", estimated"))
	}
	return nil
}

func mostOnANode(nodes []int) (most int) {
	counts := map[int]int{}
	for _, node := range nodes {
		counts[node]++
		most = max(most, counts[node])
	}
	return most
}

// fitPairs fits the tiers that have point-to-point curves. The host's come first,
// since a device's handshakes use them.
func (f *fitter) fitPairs(ctx context.Context, curves []Curve) error {
	old := *f.machine
	for _, device := range []bool{false, true} {
		for d := model.Socket; d <= model.Network; d++ {
			var own []*Curve
			for i := range curves {
				if c := &curves[i]; c.Algorithm == nil && c.slot() == (slot{device, d}) && len(c.Points) > 0 {
					own = append(own, c)
				}
			}
			if own == nil {
				continue
			}
			t, err := f.startTier(ctx, &old, slot{device, d})
			if err != nil {
				return err
			}
			t.fitPairs(own, f.EagerLimit)
			t.install(f.machine)
		}
		old.Tiers = f.machine.Tiers
	}
	return ctx.Err()
}

// startTier adds a tier to fit, whose guesses come from a machine.
func (f *fitter) startTier(ctx context.Context, from *model.Machine, s slot) (*tierFit, error) {
	t := newTierFit(from, s, &f.Options)
	if s.device && f.machine.GPU == nil {
		f.note("messages do not determine the GPU's copies, reductions and kernel launch, which cost nothing here; "+
			"refine a preset with %v to have estimates", BaseOption)
	}
	f.tiers = append(f.tiers, t)
	if s.distance != model.Network || from.Topology.HopLatency == 0 {
		return t, nil
	}
	free := *from
	free.Tiers = model.LogGP{Latency: 1, EagerLimit: model.Unlimited}.Machine().Tiers
	result, err := Check(ctx, []Curve{{Name: "the base machine", Points: []Point{{1, 1}}}}, Options{Base: &free})
	if err == nil {
		t.hops = result.Residuals()[0].Predicted - 1
	}
	return t, err
}

// folds is the number of fits that each leave out some sizes.
const folds = 6

// holdOut predicts each size of the point-to-point curves by a fit without it.
func (f *fitter) holdOut(ctx context.Context, curves []Curve, start *model.Machine, result *Result) error {
	var all []Point
	for _, c := range curves {
		if c.Algorithm == nil {
			all = append(all, c.Points...)
		}
	}
	foldOf := map[int]int{}
	for i, p := range pooled(all) {
		foldOf[p.Bytes] = i % folds
	}
	for fold := range folds {
		seen, unseen := slices.Clone(curves), map[int]Curve{}
		for i, c := range curves {
			kept := slices.DeleteFunc(slices.Clone(c.Points), func(p Point) bool { return foldOf[p.Bytes] == fold })
			c.Points = slices.DeleteFunc(slices.Clone(c.Points), func(p Point) bool { return foldOf[p.Bytes] != fold })
			if c.Algorithm == nil && len(curves[i].Points) >= folds && len(kept) > 0 && len(c.Points) > 0 {
				seen[i].Points, unseen[i] = kept, c
			}
		}
		machine := *start
		blind := fitter{Options: f.Options, machine: &machine}
		if err := blind.fitPairs(ctx, seen); err != nil {
			return err
		}
		for d, tier := range machine.Tiers { // a device's messages may need a host tier that a collective gave
			machine.Tiers[d] = cmp.Or(tier, f.machine.Tiers[d])
		}
		for i, c := range unseen {
			checked, err := Check(ctx, []Curve{c}, Options{Base: &machine})
			if err != nil {
				return err
			}
			result.Comparisons[i].HeldOut = append(result.Comparisons[i].HeldOut, checked.Residuals()...)
		}
	}
	return nil
}

// sign names the machine, and records in it where its numbers come from.
func (f *fitter) sign(result *Result) {
	var from []string
	for _, c := range result.Comparisons {
		from = append(from, fmt.Sprintf("%s (median error %.1f%%)", c.Name, 100*c.Residuals.MedianError()))
	}
	m, lines := result.Machine, slices.Concat([]string{"fitted to " + strings.Join(from, "; ")}, result.Notes)
	if f.Base != nil {
		// What the base says of itself, such as the speed of its network, may no longer hold.
		m.WhatIf, m.Description = f.Base.WhatIf, "refitted from "+f.Base.Name
		lines = append(lines, fmt.Sprintf("the rest is from %s: %s", f.Base.Name,
			cmp.Or(f.Base.Source, "no source given")))
	}
	m.Name, m.Source = cmp.Or(f.Name, "fitted"), strings.Join(lines, "\n")
}
