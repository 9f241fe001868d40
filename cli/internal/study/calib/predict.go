package calib

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// A trial is the program that does what the benchmark did for one point.
type trial struct {
	Point
	curve   *Curve
	program *coll.Program
	nodes   []int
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

// call returns what the curve's benchmark did, but for the count.
func (c *Curve) call(m *model.Machine) (target *Target, call coll.Call, err error) {
	target = c.Algorithm
	call = coll.Call{Ranks: c.Ranks, Nodes: c.Nodes, DType: coll.Uint8, Op: coll.Sum, InPlace: c.InPlace}
	if target == nil {
		target = TargetOf(messages(c.window(), c.Window > 0), nil)
		call.Ranks, call.Nodes = 2, []int{0, 0}
		if c.slot().distance == model.Network {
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
	if call.Collective.Reduces() && !slices.ContainsFunc(c.Points, func(p Point) bool { return p.Bytes%4 != 0 }) {
		call.DType = coll.Float32
	}
	return target, call, err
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

// trials returns the curve's points with their programs. It leaves out the calls
// that the algorithm does not support, and says so.
func (c *Curve) trials(m *model.Machine) (trials []trial, notes []string, err error) {
	target, call, err := c.call(m)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", c.Name, err)
	}
	var unsupported error
	var empty int
	for _, p := range c.Points {
		call.Count = p.Bytes / call.DType.Size()
		if c.Whole && call.Collective.HasBlocks() {
			call.Count /= c.Ranks
		}
		if c.Algorithm != nil && call.Collective.HasData() && call.Count == 0 { // libraries return at once
			empty++
			continue
		}
		program, err := target.bind(call)
		if isUnsupported(err) {
			unsupported = err
			continue
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", c.Name, err)
		}
		trials = append(trials, trial{p, c, program, call.Nodes})
	}
	switch {
	case trials == nil && unsupported != nil:
		return nil, nil, fmt.Errorf("%s: %w", c.Name, unsupported)
	case trials == nil:
		return nil, nil, fmt.Errorf("%s has no call that moves data: measure larger sizes", c.Name)
	case unsupported != nil:
		notes = append(notes, fmt.Sprintf("%s left out: %v", units.Plural(len(c.Points)-len(trials)-empty, "size"),
			unsupported))
	}
	if empty > 0 {
		notes = append(notes, units.Plural(empty, "size")+" left out, where a call moves no data")
	}
	if parts := trials[0].program.Parts(); target.Stored != nil && len(parts) > 0 {
		notes = append(notes, differences(&call, &parts[0].Call)...)
	}
	for i := range notes {
		notes[i] = c.Name + ": " + notes[i]
	}
	return trials, notes, nil
}

// predict returns the time that the benchmark would print on a machine.
func (t *trial) predict(ctx context.Context, m *model.Machine) (float64, error) {
	if t.curve.Algorithm == nil {
		pair := *m // on which ranks 0 and 1 are at the curve's distance
		pair.RanksPerNode, pair.Sockets = 2, 1
		pair.Map, pair.Cyclic = nil, false
		pair.Levels, pair.DealOver = nil, ""
		pair.Cores = 0
		switch t.curve.slot().distance {
		case model.Node:
			if m.Sockets > 1 || t.curve.slot().tiers(m)[model.Node] != nil {
				pair.Sockets = 2
			}
		case model.Network:
			pair.RanksPerNode, pair.Nodes = 1, max(m.Nodes, 2)
		}
		m = &pair
	}
	result, err := sim.Run(ctx, t.program, m, sim.Options{PerRank: true})
	if err != nil {
		return 0, fmt.Errorf("%s: %w", t.curve.Name, err)
	}
	if t.curve.Algorithm == nil {
		return float64(result.Time) / float64(t.curve.window()), nil
	}
	sum := 0.0
	for _, finish := range result.Finish {
		sum += float64(finish)
	}
	return sum / float64(len(result.Finish)), nil
}

// residuals simulates some trials at a time: several only if they are known to be small.
func residuals(ctx context.Context, trials []trial, m *model.Machine, atATime int) (Residuals, error) {
	all := make(Residuals, len(trials))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atATime)
	for i := range trials {
		group.Go(func() (err error) {
			if err := ctx.Err(); err != nil {
				return err
			}
			all[i].Point = trials[i].Point
			all[i].Predicted, err = trials[i].predict(ctx, m)
			return err
		})
	}
	return all, group.Wait()
}

// A Result is a machine, and how well it predicts some curves.
type Result struct {
	Machine     *model.Machine
	Comparisons []Comparison // one for each curve
	// Tiers are those that were fitted.
	Tiers []NamedTier
	// Notes say what was assumed, left out or not determined.
	Notes []string
}

// A NamedTier is a tier of a result's machine.
type NamedTier struct {
	Name string
	*model.Tier
}

// Residuals returns those of all curves together.
func (r *Result) Residuals() (all Residuals) {
	for _, c := range r.Comparisons {
		all = append(all, c.Residuals...)
	}
	return all
}

// Check simulates on the options' Base what the curves measured.
func Check(ctx context.Context, curves []Curve, o Options) (*Result, error) {
	if err := errors.Join(validate(curves), o.Base.Validate()); err != nil {
		return nil, err
	}
	m := o.shaped()
	result := &Result{Machine: m, Notes: o.Names.Texts(slices.Concat(o.Notes, o.idleShape(curves)))}
	for i := range curves {
		if o.Progress != nil {
			o.Progress(float64(i) / float64(len(curves)))
		}
		trials, notes, err := curves[i].trials(m)
		if err != nil {
			return nil, err
		}
		comparison := Comparison{Name: curves[i].Name}
		if comparison.Residuals, err = residuals(ctx, trials, m, 1); err != nil {
			return nil, err
		}
		result.Comparisons, result.Notes = append(result.Comparisons, comparison), append(result.Notes, notes...)
	}
	return result, nil
}
