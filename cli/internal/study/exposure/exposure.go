// Package exposure tells how much of a workload's time is communication that nothing hides.
package exposure

import (
	"context"
	"fmt"

	"github.com/collsim/collsim/cli/internal/source/workload"
	"github.com/collsim/collsim/internal/stream/order"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// A Report splits the time of a workload among its steps.
type Report struct {
	// Rows has one for each step, in the order of the file.
	Rows []Row
	// Computation, Communication and Late add up to the workload's time. Late is the wait for ranks to enter.
	Computation, Communication, Late model.Time
	// Busiest is the longest that any one rank computes.
	Busiest model.Time
}

// A Row is what all runs of a step amount to.
type Row struct {
	*workload.Step
	Runs int
	// Own is how long they take, each alone on the machine. Exposed is their share of the workload's time.
	Own, Exposed model.Time
}

// Of returns the report on a simulation that has filled a log.
func Of(ctx context.Context, job *workload.Job, m model.Model, log order.Log,
	progress func(done float64)) (*Report, error) {
	own, err := ownTimes(ctx, job, m, progress)
	if err != nil {
		return nil, err
	}
	r := &Report{Rows: make([]Row, len(job.Steps))}
	rows := map[*workload.Step]*Row{}
	for i, s := range job.Steps {
		r.Rows[i].Step = s
		rows[s] = &r.Rows[i]
	}
	for _, site := range job.Runs {
		rows[site.Step].Runs++
		rows[site.Step].Own = min(rows[site.Step].Own+own[site], model.MaxTime)
	}
	h := newHistory(job.Runs, log)
	r.Busiest = h.busiest
	r.Late = h.walkBack(func(s *workload.Step, d model.Time) {
		rows[s].Exposed += d
		if s.Kind == workload.Compute {
			r.Computation += d
		} else {
			r.Communication += d
		}
	})
	return r, nil
}

// ownTimes simulates each site alone, with all ranks on time.
func ownTimes(ctx context.Context, job *workload.Job, m model.Model,
	progress func(float64)) (map[*workload.Site]model.Time, error) {
	if machine, ok := m.(*model.Machine); ok {
		punctual := *machine
		punctual.WhatIf.Skew, punctual.WhatIf.Late = 0, nil
		m = &punctual
	}
	own := map[*workload.Site]model.Time{}
	alike := map[string]model.Time{}
	for i, site := range job.Sites {
		if site.Kind == workload.Compute {
			own[site] = model.Time(site.Duration)
			continue
		}
		call := site.Call
		call.Counts = nil
		key := fmt.Sprintf("%q %q %q %v %v", site.Kind, site.Algorithm, site.CountsFile, call, site.Groups)
		if _, known := alike[key]; !known {
			p, err := job.Alone(site)
			if err != nil {
				return nil, err
			}
			result, err := sim.Run(ctx, p, m, sim.Options{Progress: func(done float64) {
				progress((float64(i) + done) / float64(len(job.Sites)))
			}})
			if err != nil {
				return nil, job.Errorf(site.Step, "%w", err)
			}
			alike[key] = result.Time
		}
		own[site] = alike[key]
	}
	return own, nil
}
