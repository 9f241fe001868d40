package measure

import (
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real"
)

// A sample is the time of a program, in picoseconds, in each of several runs. It is sorted.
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

// A short program is timed in several passes of each run: its repeats are over
// in milliseconds, during which a processor may happen to be fast or slow.
const passes, longestShort = 4, 256 << 10

func (b batch) run(team Team, runs int, o real.Options) error {
	slices.SortStableFunc(b, func(x, y entry) int { return x.bytes - y.bytes })
	var programs []*coll.Program
	var owners []int
	for pass := range passes {
		for i, e := range b {
			if pass == passes-1 || e.bytes <= longestShort {
				programs, owners = append(programs, e.program), append(owners, i)
			}
		}
	}
	all, progress := make([]sample, len(b)), o.Progress
	for run := range runs {
		o.Fresh = true
		if progress != nil {
			o.Progress = func(done float64) { progress((float64(run) + done) / float64(runs)) }
		}
		results, err := team.Run(programs, o)
		if err != nil {
			return err
		}
		times := make([][]float64, len(b))
		for i, r := range results {
			times[owners[i]] = append(times[owners[i]], 1e3*float64(max(r.Median, 1)))
		}
		for i := range b {
			all[i] = append(all[i], meanButSlowest(times[i]))
		}
	}
	for i := range b {
		slices.Sort(all[i])
		b[i].done(all[i])
	}
	return nil
}

func meanButSlowest(times []float64) float64 {
	slices.Sort(times)
	kept, sum := times[:max(len(times)-1, 1)], 0.0
	for _, t := range kept {
		sum += t
	}
	return sum / float64(len(kept))
}
