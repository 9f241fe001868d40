package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/suggest"
)

// concurrent is the flags that make several calls run at once.
type concurrent struct {
	rows, columns int
	along         string
	with          []string
}

func (c *concurrent) define(flags *pflag.FlagSet) {
	flags.Func("grid", "run the call at once on every row and column of a grid of `ROWSxCOLUMNS`, numbered row by row;\n"+
		"the roots are the ranks in the row and the column of --root", func(s string) error {
		rows, columns, _ := strings.Cut(strings.ToLower(s), "x")
		c.rows, _ = strconv.Atoi(rows)
		c.columns, _ = strconv.Atoi(columns)
		if min(c.rows, c.columns) < 1 || max(c.rows, c.columns) > 4096 {
			return errors.New("write ROWSxCOLUMNS, each from 1 to 4096, such as 4x8")
		}
		return nil
	})
	flags.StringVar(&c.along, "along", "both", "with --grid, `WHICH` to run on: rows, columns or both")
	flags.StringArrayVar(&c.with, "with", nil,
		"run another `CALL` at once, such as 'bcast dbt --active-set 0:2:4 --size 1K'; it shares\n"+
			"the team, dtype and placement, and the size unless it gives one; repeatable")
}

func (c *concurrent) used() bool { return c.rows > 0 || c.with != nil }

// sizeTeam takes the team size from the grid.
func (s *selection) sizeTeam() error {
	n := s.rows * s.columns
	switch choices := []string{"rows", "columns", "both"}; {
	case !slices.Contains(choices, s.along):
		return suggest.Unknown("value of --along", s.along, choices)
	case n == 0 && s.along != "both":
		return errors.New("--along needs a grid: add --grid ROWSxCOLUMNS")
	case n == 0:
		return nil
	case s.ranks != nil && !slices.Equal(s.ranks, []int{n}):
		return fmt.Errorf("a %dx%d grid has %d ranks: leave out -n, or make them agree", s.rows, s.columns, n)
	case s.set != nil || s.vcounts != nil || s.displs != nil:
		return errors.New("--grid makes its own active sets: leave out --active-set, --counts and --displs")
	}
	s.ranks = []int{n}
	return nil
}

// bind returns the program of a call, with those that run at the same time.
func (s *selection) bind(t target.Target, call coll.Call) (*coll.Program, error) {
	if info := t.About(); info.Takes != target.AnyCall {
		p, err := t.Bind(call)
		if err == nil && info.Takes == target.OneCall && !s.verifies && !s.runs {
			err = checkBounds(p, info.Name)
		}
		return p, err
	}
	var programs []*coll.Program
	for _, call := range s.spread(call) {
		p, err := t.Bind(call)
		if err != nil {
			return nil, err
		}
		programs = append(programs, p)
	}
	for _, text := range s.with {
		p, err := s.bindOther(text, call)
		if err != nil {
			return nil, fmt.Errorf("--with %q: %w", text, err)
		}
		programs = append(programs, p)
	}
	return coll.Together(programs...)
}

// spread returns the call on each row and column of the grid, or without one the call itself.
func (c *concurrent) spread(call coll.Call) []coll.Call {
	if c.rows == 0 {
		return []coll.Call{call}
	}
	var calls []coll.Call
	add := func(set coll.ActiveSet, root int) {
		line := call
		line.Set, line.Root = set, set.Rank(root)
		calls = append(calls, line)
	}
	for row := 0; row < c.rows && c.along != "columns"; row++ {
		add(coll.ActiveSet{Start: row * c.columns, Stride: 1, Size: c.columns}, call.Root%c.columns)
	}
	for column := 0; column < c.columns && c.along != "rows"; column++ {
		add(coll.ActiveSet{Start: column, Stride: c.columns, Size: c.rows}, call.Root/c.columns)
	}
	return calls
}

// bindOther reads the argument of --with.
func (s *selection) bindOther(text string, first coll.Call) (*coll.Program, error) {
	other := selection{app: s.app,
		callFlags: callFlags{dtype: s.dtype, memory: s.memory, memoryRanks: s.memoryRanks, vector: s.vector}}
	flags := pflag.NewFlagSet("with", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	other.callFlags.define(flags)
	words, err := shell.Split(text)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(flags.Parse(words), other.validate()); err != nil {
		return nil, err
	}
	t, err := other.target(flags.Args())
	if err != nil {
		return nil, err
	}
	if other.ranks == nil {
		other.ranks = []int{first.Ranks}
	}
	calls, err := other.calls(t.About().Collective, other.ranks, func(int) []int { return []int{first.Count} })
	if err != nil {
		return nil, err
	}
	if len(calls) > 1 {
		return nil, errors.New("it must be one call: give one team size and one count")
	}
	s.warnOfValues(givenFlags(flags, words))
	s.warnOfCall(&other.callFlags)
	if calls[0].Nodes == nil {
		calls[0].Nodes = first.Nodes
	}
	if calls[0].Hardware == (coll.Hardware{}) {
		calls[0].Hardware = valueOr(s.knownHardware(), coll.Hardware{})
	}
	return t.Bind(calls[0])
}
