package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/model"
)

func (a *app) listCommand() *cobra.Command {
	var gallery bool
	var machine modelFlag
	cmd := &cobra.Command{
		Use:   "list [COLL [ALGO]]",
		Short: "Show the algorithms, their parameters, and the machines",
		Example: `  collsim list
  collsim list allreduce        # with parameters and limits
  collsim list --gallery        # deliberately broken algorithms, to try the verifier on
  collsim list --machine h100 -o mine.yaml   # a machine file to start from`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: a.completeTarget(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("machine") || machine.overrides != nil {
				return a.showMachine(cmd, &machine)
			}
			l := listing{algorithms: slices.DeleteFunc(a.registry.All(), func(alg *coll.Algorithm) bool {
				return alg.Hidden != gallery
			})}
			if l.detailed = len(args) > 0; l.detailed {
				kind, err := coll.ParseCollective(args[0])
				if err != nil {
					return err
				}
				l.algorithms = slices.DeleteFunc(l.algorithms, func(alg *coll.Algorithm) bool { return alg.Collective != kind })
				if len(args) == 2 {
					alg, err := a.registry.Find(kind, args[1])
					l.algorithms = []*coll.Algorithm{alg}
					if err != nil {
						return err
					}
				}
			}
			return a.print(cmd.Context(), l)
		},
	}
	cmd.Flags().BoolVar(&gallery, "gallery", false, "show the deliberately broken algorithms instead")
	machine.defineMachine(cmd)
	return cmd
}

// showMachine writes a machine file: a preset as it stands, with its comments.
func (a *app) showMachine(cmd *cobra.Command, m *modelFlag) error {
	if a.json || a.csv || cmd.Flags().NArg() > 0 || cmd.Flags().Changed("gallery") {
		return errors.New("a machine is shown alone and as YAML: leave out the collective, --gallery, --json and --csv")
	}
	if err := m.resolve(cmd, &callFlags{}); err != nil {
		return err
	}
	return a.write(cmd.Context(), func(w io.Writer) error {
		file, err := model.PresetFile(m.name)
		if err != nil || m.overrides != nil {
			return m.machine.Write(w)
		}
		_, err = w.Write(file)
		return err
	})
}

type preset struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Source      string `json:"source"`
}

func presets() (all []preset) {
	for _, name := range model.PresetNames() {
		m, err := model.Preset(name)
		must(err)
		all = append(all, preset{name, m.Description, m.Source})
	}
	return all
}

type listing struct {
	algorithms []*coll.Algorithm
	detailed   bool
}

func (l listing) text() string {
	if !l.detailed {
		t := table.New("collective", "algorithm", "idea")
		for _, alg := range l.algorithms {
			t.Add(alg.Collective, alg.Name, alg.Summary)
		}
		machines := table.New("machine", "")
		for _, m := range presets() {
			machines.Add(m.Name, m.Description)
		}
		return fmt.Sprintf(
			"%v\n%v\ncollsim list COLL shows parameters and limits, and collsim list --machine NAME a machine's file.\n"+
				"Without one, the model is %s: %v\n", t, machines, model.DefaultName, model.Default())
	}
	var blocks []string
	for _, alg := range l.algorithms {
		text := fmt.Sprintf("%v: %s\n", alg, alg.Summary)
		for _, fact := range [][2]string{{"also named", strings.Join(alg.Aliases, ", ")}, {"after", alg.Source},
			{"limits", alg.Limits}, {"guarantees", guarantees(alg)}} {
			if fact[1] != "" {
				text += fmt.Sprintf("  %s: %s\n", fact[0], fact[1])
			}
		}
		blocks = append(blocks, text+paramLines(alg))
	}
	if len(l.algorithms) > 0 {
		if staged := algos.Staged(&coll.Algorithm{Collective: l.algorithms[0].Collective}); staged != nil {
			blocks = append(blocks, "With --mem cuda, any of them also takes:\n"+paramLines(staged))
		}
	}
	return strings.Join(blocks, "\n")
}

func paramLines(alg *coll.Algorithm) (text string) {
	width := 0
	for _, p := range alg.Params {
		width = max(width, len(p.Name+p.Format(p.Default))+2)
	}
	for _, p := range alg.Params {
		text += fmt.Sprintf("  -p %-*s %s (%s)\n", width, p.Name+"="+p.Format(p.Default), p.Doc, p.Range())
	}
	return text
}

func guarantees(alg *coll.Algorithm) string {
	var all []string
	if alg.RankOrder {
		all = append(all, "operands in rank order")
	}
	if alg.Identical {
		all = append(all, "identical results on all ranks")
	}
	return strings.Join(all, ", ")
}

func (l listing) json() any {
	type param struct {
		Name    string `json:"name"`
		Default any    `json:"default"`
		Range   string `json:"range"`
		Doc     string `json:"description"`
	}
	type algorithm struct {
		Collective string   `json:"collective"`
		Name       string   `json:"name"`
		Aliases    []string `json:"aliases,omitempty"`
		Summary    string   `json:"description"`
		Source     string   `json:"source,omitempty"`
		Limits     string   `json:"limits,omitempty"`
		RankOrder  bool     `json:"rank_order"`
		Identical  bool     `json:"identical"`
		Params     []param  `json:"params"`
	}
	all := []algorithm{}
	for _, alg := range l.algorithms {
		params := []param{}
		for _, p := range alg.Params {
			params = append(params, param{p.Name, paramValue(&p, p.Default), p.Range(), p.Doc})
		}
		all = append(all, algorithm{alg.Collective.String(), alg.Name, alg.Aliases, alg.Summary, alg.Source, alg.Limits,
			alg.RankOrder, alg.Identical, params})
	}
	return map[string]any{"algorithms": all, "machines": presets()}
}

func (l listing) csv() *table.Table {
	t := table.New("collective", "name", "params", "limits", "description")
	for _, alg := range l.algorithms {
		var params []string
		for _, p := range alg.Params {
			params = append(params, p.Name+"="+p.Format(p.Default))
		}
		t.Add(alg.Collective, alg.Name, strings.Join(params, " "), alg.Limits, alg.Summary)
	}
	return t
}
