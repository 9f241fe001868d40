package measure

import (
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real"
)

// A sample is the median time of a program, in picoseconds, in each of several runs. It is sorted.
type sample []float64

func (s sample) median() float64 { return (s[(len(s)-1)/2] + s[len(s)/2]) / 2 }

// spread is the range as a fraction of the median.
func (s sample) spread() float64 { return (s[len(s)-1] - s[0]) / s.median() }

// A batch is programs to time together. Each runs once before any runs again, so
// that a disturbance spoils only one run of each. Those of one size follow each
// other, so that a machine whose speed drifts treats them alike.
type batch []entry

type entry struct {
	program *coll.Program
	bytes   int
	done    func(sample)
}

func (b batch) run(team Team, runs int, o real.Options) error {
	slices.SortStableFunc(b, func(x, y entry) int { return x.bytes - y.bytes })
	programs, all, progress := make([]*coll.Program, len(b)), make([]sample, len(b)), o.Progress
	for i := range b {
		programs[i] = b[i].program
	}
	for run := range runs {
		if o.Fresh = true; progress != nil {
			o.Progress = func(done float64) { progress((float64(run) + done) / float64(runs)) }
		}
		results, err := team.Run(programs, o)
		if err != nil {
			return err
		}
		for i, r := range results {
			all[i] = append(all[i], 1e3*float64(max(r.Median, 1)))
		}
	}
	for i := range b {
		slices.Sort(all[i])
		b[i].done(all[i])
	}
	return nil
}
