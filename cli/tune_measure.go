package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/real"
)

// realRunFlags are those of teamFlags.
var realRunFlags = []string{"transport", "rendezvous", "stage", "timeout", "budget"}

// measureFlags have tune run its finalists.
type measureFlags struct {
	*teamFlags
	on bool
	// follows is set in the processes of a team that leave the report to another.
	follows bool
}

func (a *app) newMeasureFlags(cmd *cobra.Command) *measureFlags {
	m := &measureFlags{}
	cmd.Flags().BoolVar(&m.on, "measure", false,
		"confirm the finalists by real runs; without -n on 4 ranks, or a launcher's")
	m.teamFlags = a.newTeamFlags(cmd, 100*time.Millisecond)
	return m
}

func (m *measureFlags) apply(cmd *cobra.Command, r *tune.Request) error {
	i := slices.IndexFunc(realRunFlags, cmd.Flags().Changed)
	switch {
	case !m.on && i >= 0:
		return fmt.Errorf("--%s is for real runs: add --measure", realRunFlags[i])
	case !m.on:
		return nil
	// Each process of a team runs this whole command.
	case m.config.Transport == real.UCX && (len(r.Ranks) > 1 ||
		cmd.Flags().Changed("results") && !cmd.Flags().Changed("shard")):
		return errors.New("--measure over ucx starts one team of processes: give -n one number, and leave out --results")
	case r.Ranks == nil:
		r.Ranks = []int{m.teamSize(4)}
	}
	r.Measure = m.measure
	return nil
}

func (m *measureFlags) measure(ctx context.Context, programs []*coll.Program) (times []model.Time, err error) {
	_, leads, err := m.withTeam(ctx, programs[0].Ranks(), "measuring", func(team *real.Team, o real.Options) error {
		results, err := team.Run(programs, o)
		for _, r := range results {
			times = append(times, model.Time(r.Median)*model.Nanosecond)
		}
		return err
	})
	m.follows = !leads
	return times, err
}
