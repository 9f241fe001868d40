package calib

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// A Result is a machine, and how well it predicts some curves.
type Result struct {
	Machine     *model.Machine
	Comparisons []Comparison // one for each curve that has a prediction
	// Tiers are those that were fitted.
	Tiers []NamedTier
	// Notes say what was assumed, left out or not determined.
	Notes []string
	// Undetermined has the keys of the costs that a fit has little more than assumed,
	// and Advice says which measurements would help most.
	Undetermined, Advice []string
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

func validate(curves []Curve) error {
	if len(curves) == 0 {
		return errors.New("there is no curve to fit: give one at least")
	}
	for _, c := range curves {
		if len(c.Points) == 0 || slices.ContainsFunc(c.Points,
			func(p Point) bool { return p.Bytes < 0 || !(p.Time >= 1 && p.Time < 1e16) }) {
			return fmt.Errorf("%s has no points, or a time outside 1 ps to 10,000 s: check its unit", c.where())
		}
	}
	return nil
}

// Check simulates on the options' Base what the curves measured.
func Check(ctx context.Context, curves []Curve, o Options) (*Result, error) {
	if err := errors.Join(validate(curves), o.Base.Validate()); err != nil {
		return nil, err
	}
	m, err := o.shaped(curves)
	if err != nil {
		return nil, err
	}
	trials, notes, err := allTrials(curves, m)
	if err != nil {
		return nil, err
	}
	times, err := predictAll(ctx, trials, m, o.Progress)
	if err != nil {
		return nil, err
	}
	notes = slices.Concat(o.Names.Texts(slices.Concat(o.Notes, o.idleShape(curves))), notes, foldNote(trials))
	return &Result{Machine: m, Notes: notes, Comparisons: compare(trials, times, nil, m)}, nil
}

// foldNote returns a note if some prediction has used a symmetry.
func foldNote(trials []trial) []string {
	if !slices.ContainsFunc(trials, func(t trial) bool { return t.folded }) {
		return nil
	}
	return []string{"by symmetry, a few ranks stood for all in some predictions, which is right within 1%"}
}

// predictAll simulates as many trials at a time as there are cores and memory for.
func predictAll(ctx context.Context, trials []trial, m *model.Machine, progress func(float64)) ([]float64, error) {
	times, memory := make([]float64, len(trials)), semaphore.NewWeighted(estimate.Memory)
	var mutex sync.Mutex
	done, total := 0.0, cost(trials)
	err := inParallel(ctx, len(trials), func(ctx context.Context, i int) error {
		t, need := &trials[i], int64(0)
		if t.messages > 1e5 {
			demand, err := sim.Estimate(t.program, m)
			if err != nil {
				return fmt.Errorf("%s: %w", t.curve.where(), err)
			}
			need = min(int64(demand.FullBytes), estimate.Memory)
		}
		err := memory.Acquire(ctx, need)
		if err != nil {
			return err
		}
		defer memory.Release(need)
		times[i], err = t.predict(ctx, m, nil)
		mutex.Lock()
		defer mutex.Unlock()
		done += cost(trials[i : i+1])
		if progress != nil {
			progress(done / total)
		}
		return err
	})
	return times, err
}

func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i)
		})
	}
	return group.Wait()
}

// cost returns the work of simulating some trials, in messages.
func cost(trials []trial) (total float64) {
	const setUp = 100
	for _, t := range trials {
		total += t.messages + setUp
	}
	return total
}

// compare sets the times of trials beside their curves' points. heldOut may be nil, or 0 for some.
func compare(trials []trial, times, heldOut []float64, m *model.Machine) (all []Comparison) {
	for i, t := range trials {
		if i == 0 || t.curve != trials[i-1].curve {
			all = append(all, Comparison{Name: t.curve.Name, Family: t.curve.family(), Ranks: t.call.Ranks})
		}
		c, spread := &all[len(all)-1], m.Spread(t.call.Ranks, t.nodes(), int64(t.call.Count*t.call.DType.Size()))
		for _, p := range t.curve.Points {
			if p.Bytes != t.Bytes {
				continue
			}
			c.Residuals = append(c.Residuals, Residual{p, times[i], spread, t.aside})
			if heldOut != nil && heldOut[i] > 0 {
				c.HeldOut = append(c.HeldOut, Residual{p, heldOut[i], spread, t.aside})
			}
		}
	}
	return all
}
