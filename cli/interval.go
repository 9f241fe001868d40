package cli

import (
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// interval returns the 80% interval of a run's time. A workload's computation is the user's own figure, so
// only the communication that nothing hides is in doubt.
func (it *timedProgram) interval(m model.Model, r *sim.Result) compare.Interval {
	if it.program == nil {
		return compare.Interval{}
	}
	doubt := compare.DoubtOfRun(m, it.program, r)
	if it.training == nil || doubt.Spread == 0 {
		return doubt.Around(r.Time.Nanoseconds())
	}
	exposed := it.training.report.Communication
	likely, given := doubt.Around(exposed.Nanoseconds()), (r.Time - exposed).Nanoseconds()
	return compare.Interval{Low: given + likely.Low, High: given + likely.High}
}

// withInterval writes a time, and its interval if it has one.
func withInterval(time string, likely compare.Interval) string {
	if !likely.Known() {
		return time
	}
	return time + " (80%: " + likely.Text() + ")"
}

// known returns a number for CSV, or an empty cell for 0.
func known(v float64) any {
	if v == 0 {
		return nil
	}
	return number(v)
}
