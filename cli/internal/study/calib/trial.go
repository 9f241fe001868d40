package calib

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// A trial is the program that does what the benchmark did for one size of a curve.
type trial struct {
	Point
	curve *Curve
	call  coll.Call
	rounds
	aside  bool // as in a Residual
	folded bool // a few ranks stood for all in its last prediction for a report
}

// endlessWindow stands for a stream without acknowledgements.
const endlessWindow = 1024

// messages returns an algorithm in which rank 0 sends rank 1 its buffer n times.
func messages(n int, acknowledged bool) *coll.Algorithm {
	return &coll.Algorithm{Collective: coll.Bcast, Name: "messages", Run: func(c coll.Comm, a coll.Args) {
		forth, back := c.Send, c.Recv
		peer := 1 - c.Rank()
		if c.Rank() == 1 {
			forth, back = back, forth
		}
		requests := make([]coll.Request, n)
		for i := range requests {
			requests[i] = forth(peer, a.Dst)
		}
		c.Wait(requests...)
		if acknowledged {
			c.Wait(back(peer, a.Dst.First(min(1, a.Dst.Len))))
		}
	}}
}

// window returns how many messages the program of a point-to-point curve sends.
func (c *Curve) window() int {
	switch {
	case !c.Stream:
		return 1
	case c.Window == 0:
		return endlessWindow
	}
	return c.Window
}

var typeOfElem = map[int]coll.DType{1: coll.Uint8, 2: coll.Float16, 4: coll.Float32, 8: coll.Float64, 16: coll.Float128}

// call returns what the curve's benchmark did, but for the count.
func (c *Curve) call(m *model.Machine) (target *Target, call coll.Call, err error) {
	target = c.Algorithm
	call = coll.Call{Ranks: c.Ranks, Nodes: c.Nodes, DType: coll.Uint8, Op: coll.Sum, InPlace: c.InPlace}
	if target == nil {
		target = TargetOf(messages(c.window(), c.Window > 0), nil)
		call.Ranks, call.Nodes = 2, []int{0, 0}
		if c.level() == model.Network.String() {
			call.Nodes[1] = 1
		}
	} else if call.Nodes == nil {
		call.Nodes, err = m.Place(c.Ranks)
	}
	call.Collective = target.Collective
	call.Hardware = m.Hardware()
	if c.Device {
		call.Memory = coll.CUDA
	}
	// The tools reduce floats, unless they print a size that no floats make.
	elem := c.Elem
	if elem == 0 && call.Collective.Reduces() {
		elem = 4
	}
	if t, ok := typeOfElem[elem]; ok && !slices.ContainsFunc(c.Points, func(p Point) bool { return p.Bytes%elem != 0 }) {
		call.DType = t
	}
	return target, call, err
}

// seated returns the machine with its ranks where the curve had them.
func (c *Curve) seated(m *model.Machine) *model.Machine {
	own := *m
	if c.Algorithm != nil {
		own.DealOver = cmp.Or(c.DealOver, m.DealOver)
		return &own
	}
	own.Map, own.Cyclic = nil, false
	if c.level() == model.Network.String() {
		if own.Nodes > 0 {
			own.Nodes = max(own.Nodes, 2)
		}
		return &own
	}
	// Dealt over the next level inwards, two ranks share just the one that is asked for.
	levels := m.AllLevels()
	at := slices.IndexFunc(levels, func(l model.Level) bool { return l.Name == c.level() })
	own.Cores, own.DealOver = 2*levels[1].Count, ""
	for _, l := range levels[1:at] {
		if l.Count > levels[at].Count {
			own.DealOver = l.Name
		}
	}
	return &own
}

// checkLevels refuses a curve that names a level which the machine lacks.
func (c *Curve) checkLevels(m *model.Machine) error {
	name := c.DealOver
	if c.Algorithm == nil {
		name = c.level()
	}
	if name == "" || slices.ContainsFunc(m.AllLevels()[1:], func(l model.Level) bool { return l.Name == name }) {
		return nil
	}
	return remark.New("%s names the level %s, which the machine lacks: "+
		"fit it with %v %s=N, for the N ranks that share one", c.where(), name, LevelsOption, name)
}

func isUnsupported(err error) bool {
	_, ok := errors.AsType[*coll.UnsupportedError](err)
	return ok
}

// bind is like Bind. A file that works only in place, or only out of place, stands for both.
func (t *Target) bind(call coll.Call) (*coll.Program, error) {
	program, err := t.Bind(call)
	if isUnsupported(err) && t.Stored != nil && t.Stored.InPlace != call.InPlace {
		call.InPlace = t.Stored.InPlace
		return t.Bind(call)
	}
	return program, err
}

// differences says in what a file's program is not the call that was measured.
func differences(measured, own *coll.Call) (notes []string) {
	if own.InPlace != measured.InPlace && own.Collective.HasInPlace() {
		places := map[bool]string{true: "in place", false: "out of place"}
		notes = append(notes, fmt.Sprintf("the file runs %s, and the times are %s", places[own.InPlace],
			places[!own.InPlace]))
	}
	if own.Memory != measured.Memory {
		notes = append(notes, fmt.Sprintf("the file uses %v memory, and the times are of %v", own.Memory,
			measured.Memory))
	}
	if own.Nodes != nil && !slices.Equal(own.Nodes, measured.Nodes) {
		notes = append(notes, "the file places its ranks otherwise than the log or the machine does")
	}
	return notes
}

// trials returns the curve's sizes with their programs. It leaves out the calls that the algorithm
// does not support, and says so. If that leaves none, the error is one that [isMissing].
func (c *Curve) trials(m *model.Machine) (trials []trial, notes []string, err error) {
	if err := c.checkLevels(m); err != nil {
		return nil, nil, err
	}
	target, call, err := c.call(m)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", c.where(), err)
	}
	var unsupported error
	var empty int
	sizes := pooled(c.Points)
	for _, p := range sizes {
		call.Count = p.Bytes / call.DType.Size()
		if c.Whole && call.Collective.HasBlocks() {
			call.Count /= c.Ranks
		}
		if c.Algorithm != nil && call.Collective.HasData() && call.Count == 0 { // libraries return at once
			empty++
			continue
		}
		t := trial{Point: p, curve: c, call: call}
		program, err := target.bind(call)
		if err == nil {
			t.rounds, err = c.Loop.around(program, call)
		}
		if isUnsupported(err) {
			unsupported = err
			continue
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", c.where(), err)
		}
		trials = append(trials, t)
	}
	switch {
	case trials == nil && unsupported != nil:
		return nil, nil, missing("%s: %v", c.Name, unsupported)
	case trials == nil:
		return nil, nil, missing("%s has no call that moves data: measure larger sizes", c.Name)
	case unsupported != nil:
		notes = append(notes, fmt.Sprintf("%s left out: %v", units.Plural(len(sizes)-len(trials)-empty, "size"),
			unsupported))
	}
	if empty > 0 {
		notes = append(notes, units.Plural(empty, "size")+" left out, where a call moves no data")
	}
	if parts := trials[0].program.Parts(); target.Stored != nil && len(parts) > 0 {
		notes = append(notes, differences(&call, &parts[len(parts)-1].Call)...)
	}
	for i := range notes {
		notes[i] = c.Name + ": " + notes[i]
	}
	return trials, notes, nil
}

// allTrials returns those of all curves. A curve that has none is left out with a note, unless all are such.
func allTrials(curves []Curve, m *model.Machine) (all []trial, notes []string, err error) {
	var lack error
	for i := range curves {
		trials, more, err := curves[i].trials(m)
		if isMissing(err) {
			lack = cmp.Or(lack, err)
			more = []string{"left out " + err.Error()}
		} else if err != nil {
			return nil, nil, err
		}
		all, notes = append(all, trials...), append(notes, more...)
	}
	if all == nil {
		return nil, nil, lack
	}
	return all, notes, nil
}

func (t *trial) nodes() int { return slices.Max(t.call.Nodes) + 1 }
