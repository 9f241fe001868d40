package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
)

func (a *app) costCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cost COLL [ALGO...]",
		Short: "Derive the α, β and γ coefficients from the schedule",
		Long: `Derive T = alpha·α + beta·nβ + gamma·nγ from the schedule itself, where n is the
bytes of the whole vector. Each coefficient is the time on the hockney model with
the other two parameters at zero. Without a size, n is large and cuts evenly.

An ALGO may be a variant NAME:K=V,..., a script or a schedule file.`,
		Example: `  collsim cost allreduce -n 64
  collsim cost reduce srg:radix=2 srg:radix=4 knomial -n 13,16`,
	}
	s := a.newSelection(cmd, anyNumber)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		race, err := s.contest(cmd.Context(), args, 16, func(kind coll.Collective, members int) []int {
			return []int{compare.EvenCount(kind, members)}
		})
		if err != nil {
			return err
		}
		var rows costs
		if err := a.withProgress("simulating", func(progress func(float64)) (err error) {
			rows, err = compare.Costs(cmd.Context(), race.contenders, race.calls, progress)
			return err
		}); err != nil {
			return err
		}
		return a.print(cmd.Context(), rows)
	}
	return cmd
}

type costs []compare.Row

func (rows costs) text() string {
	short := func(v float64) string { return strconv.FormatFloat(v, 'g', 7, 64) }
	t := table.New("algorithm", ">ranks", ">n", ">alpha", ">beta", ">gamma", "")
	for _, row := range rows {
		n := units.Volume(float64(row.Call.Bytes()))
		for _, c := range row.Cells {
			if c.Program == nil {
				t.Add(c.Label, row.Call.Ranks, n, "-", "-", "-", "unsupported")
			} else {
				picked, _ := c.Choice()
				if c.Fault != "" {
					picked = "wrong: " + string(c.Fault)
				}
				t.Add(c.Label, row.Call.Ranks, n, number(c.Cost.Alpha), short(c.Cost.Beta), short(c.Cost.Gamma), picked)
			}
		}
	}
	return fmt.Sprintf("%v: T = alpha·α + beta·nβ + gamma·nγ, with n the bytes of the whole vector\n\n%v%s",
		rows[0].Call.Collective, t, refusalNotes(rows))
}

func (rows costs) json() any {
	type cost struct {
		cellName
		// N is the n of the formula. Bytes is only one block of it where there are blocks.
		N     int     `json:"vector_bytes"`
		Alpha float64 `json:"alpha"`
		Beta  float64 `json:"beta"`
		Gamma float64 `json:"gamma"`
	}
	all := []cost{}
	for _, row := range rows {
		for _, c := range row.Cells {
			if c.Program != nil {
				all = append(all, cost{nameCell(&row, &c), row.Call.Bytes(), c.Cost.Alpha, c.Cost.Beta, c.Cost.Gamma})
			}
		}
	}
	return map[string]any{"costs": all, "unsupported": refusals(rows)}
}

func (rows costs) csv() *table.Table {
	return cellTable(rows, []string{"alpha", "beta", "gamma"}, func(_ *compare.Row, c *compare.Cell) []float64 {
		return []float64{c.Cost.Alpha, c.Cost.Beta, c.Cost.Gamma}
	})
}
