package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/table"
	"github.com/collsim/collsim/model"
)

func (a *app) listCommand() *cobra.Command {
	var gallery bool
	cmd := &cobra.Command{
		Use:   "list [COLL [ALGO]]",
		Short: "Show the algorithms and their parameters",
		Example: `  collsim list
  collsim list allreduce        # with parameters and limits
  collsim list --gallery        # deliberately broken algorithms, to try the verifier on`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: a.completeTarget(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			l := listing{algorithms: slices.DeleteFunc(a.registry.All(), func(alg *coll.Algorithm) bool { return alg.Hidden != gallery })}
			if l.detailed = len(args) > 0; l.detailed {
				kind, err := coll.ParseCollective(args[0])
				if err != nil {
					return err
				}
				l.algorithms = slices.DeleteFunc(l.algorithms, func(alg *coll.Algorithm) bool { return alg.Collective != kind })
				if len(args) == 2 {
					alg, err := a.registry.Find(kind, args[1])
					if l.algorithms = []*coll.Algorithm{alg}; err != nil {
						return err
					}
				}
			}
			return a.print(cmd.Context(), l)
		},
	}
	cmd.Flags().BoolVar(&gallery, "gallery", false, "show the deliberately broken algorithms instead")
	return cmd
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
		return fmt.Sprintf("%v\ncollsim list COLL shows parameters and limits.\nThe default model is %s: %v\n", t, model.DefaultName, model.Default())
	}
	var blocks []string
	for _, alg := range l.algorithms {
		text := fmt.Sprintf("%v: %s\n", alg, alg.Summary)
		for _, fact := range [][2]string{{"also named", strings.Join(alg.Aliases, ", ")}, {"after", alg.Source}, {"limits", alg.Limits}, {"guarantees", guarantees(alg)}} {
			if fact[1] != "" {
				text += fmt.Sprintf("  %s: %s\n", fact[0], fact[1])
			}
		}
		for _, p := range alg.Params {
			text += fmt.Sprintf("  -p %-20s %s (%s)\n", p.Name+"="+p.Format(p.Default), p.Doc, p.Range())
		}
		blocks = append(blocks, text)
	}
	return strings.Join(blocks, "\n")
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
		all = append(all, algorithm{alg.Collective.String(), alg.Name, alg.Aliases, alg.Summary, alg.Source, alg.Limits, alg.RankOrder, alg.Identical, params})
	}
	return map[string]any{"algorithms": all}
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
