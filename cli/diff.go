package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/diff"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff COLL A B",
		Short: "Say whether two targets are the same algorithm",
		Long: `Say whether two targets are the same algorithm: each rank sends the same data to
the same ranks, and ends with the same sums. Scratch, tags, local copies and the
order of the messages and of a sum's operands do not count.

Given one -n and a count, it compares exactly that call. Otherwise it tries small
teams, counts and roots, in place and not, and stops at the smallest call that differs.`,
		Example: `  collsim diff allreduce my_allreduce.c ring:bidir=0
  collsim diff allgather bruck bruck@/opt/ucc
  collsim diff bcast knomial:radix=2 knomial:radix=4 -n 8 --count 1`,
	}
	s := a.newSelection(cmd, 2)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 3 && (len(args) != 2 || target.Path(args[0]) == "") {
			return errors.New(`give a collective and two targets, such as "allreduce ring my_ring.c"`)
		}
		if s.used() {
			return errors.New("diff compares one call at a time: leave out --grid and --with")
		}
		targets, err := s.targets(args)
		if err != nil {
			return err
		}
		if len(targets) != 2 || !targets[0].About().Computes {
			return errors.New("diff takes two targets that compute one collective: name the collective first")
		}
		c := &sameness{names: targets[0].About().Label + " and " + targets[1].About().Label}
		if err := s.diff(cmd.Context(), targets, c); err != nil {
			return err
		}
		if err := a.print(cmd.Context(), c); err != nil || len(c.Differences) == 0 {
			return err
		}
		return errFaults
	}
	return cmd
}

// A sameness is the result of the diff command.
type sameness struct {
	Same        bool         `json:"same"`
	Cases       int          `json:"cases"`
	Unsupported int          `json:"unsupported"`
	Differences []difference `json:"differences"`

	names, refusal string
	teams          []int
}

type difference struct {
	Message   string `json:"message"`
	Reproduce string `json:"reproduce"`
}

func (s *selection) diff(ctx context.Context, targets []target.Target, c *sameness) error {
	calls, err := s.diffCalls(targets)
	if err != nil {
		return err
	}
	c.Differences = []difference{}
	for _, call := range calls {
		text, err := s.diffCall(targets, call)
		_, tooLarge := errors.AsType[*estimate.TooLargeError](err)
		if refusal, ok := errors.AsType[*coll.UnsupportedError](err); ok || tooLarge {
			if ok {
				err = refusal
			}
			c.Unsupported++
			c.refusal = cmp.Or(c.refusal, err.Error())
			continue
		}
		if _, crashed := errors.AsType[*coll.PanicError](err); crashed {
			text, err = err.Error(), nil
		}
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		c.Cases++
		c.teams = append(c.teams, call.Ranks)
		if text != "" {
			c.Differences = append(c.Differences, difference{text, s.diffLine(targets, &call)})
			return nil
		}
	}
	if _, err := s.load().Caveats(); err != nil {
		return err
	}
	if c.Cases == 0 {
		return fmt.Errorf("there is no call that both take: %s", c.refusal)
	}
	c.Same = true
	return nil
}

func (s *selection) diffCall(targets []target.Target, call coll.Call) (string, error) {
	var sides [2]diff.Side
	for i, t := range targets {
		p, err := t.Bind(call)
		if err != nil {
			return "", err
		}
		sides[i] = diff.Side{Name: t.About().Label, Program: p}
		if t.About().Takes != target.AnyCall { // a file may have rounded the count up
			call = p.Parts()[0].Call
		}
	}
	if first, second := &sides[0].Program.Parts()[0].Call, &call; first.Count != second.Count {
		return s.diffCall(targets, call)
	}
	return diff.First(sides[0], sides[1])
}

// diffLine returns the command that compares one call.
func (s *selection) diffLine(targets []target.Target, call *coll.Call) string {
	words := []string{"collsim diff", call.Collective.String()}
	for _, t := range targets {
		words = append(words, shell.Path(t.About().Label))
	}
	if !slices.ContainsFunc(targets, func(t target.Target) bool { return t.About().Takes == target.OneCall }) {
		words = append(words, call.Flags())
	}
	for _, item := range s.params {
		words = append(words, "-p", shell.Word(item))
	}
	if name := s.load().C.Function; name != "" {
		words = append(words, "--function", shell.Word(name))
	}
	return s.withCompilerFlags(s.byFile(strings.Join(words, " ")))
}

// diffCalls returns the calls that the flags leave open, the smallest first.
func (s *selection) diffCalls(targets []target.Target) ([]coll.Call, error) {
	kind, teams := targets[0].About().Collective, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16}
	for _, t := range targets {
		info := t.About()
		if info.Takes != target.AnyCall {
			return s.callsOf(t, 0, smallCount)
		}
		if b := info.Bounds; b != nil {
			s.dtype = cmp.Or(s.dtype, b.DType)
			teams = slices.DeleteFunc(teams, func(p int) bool { return p > b.MostRanks })
		}
	}
	given, err := s.counts()
	if err != nil {
		return nil, err
	}
	teams = slices.Sorted(slices.Values(s.teams(kind, teams...)))
	calls, err := s.calls(kind, teams, diffCounts)
	if err != nil || len(teams) == 1 && (len(given) == 1 || s.vcounts != nil) {
		return calls, err
	}
	var all []coll.Call
	for _, call := range calls {
		all = append(all, s.variedCalls(call)...)
	}
	return all, nil
}

// diffCounts has counts around the team size, and on small teams some past the usual thresholds.
func diffCounts(p int) []int {
	counts := []int{1, 2, 3, p, p + 1, 2*p + 1, 4 * p, 64*p + 7}
	if p == 3 || p == 4 {
		counts = append(counts, p<<12, p<<16)
	}
	slices.Sort(counts)
	return slices.Compact(counts)
}

// variedCalls returns a call with the roots, the uneven counts and the choice of in place that no flag fixes.
func (s *selection) variedCalls(call coll.Call) []coll.Call {
	kind, members := call.Collective, call.Members()
	all := []coll.Call{call}
	vary := func(open bool, calls []coll.Call, change func(*coll.Call)) {
		for i := 0; open && i < len(calls); i++ {
			other := calls[i]
			change(&other)
			all = append(all, other)
		}
	}
	for _, member := range slices.Compact([]int{1, members.Size - 1}) {
		vary(kind.Rooted() && s.root == nil && members.Size > 1, all[:1], func(c *coll.Call) {
			c.Root = members.Rank(member)
		})
	}
	vary(kind.HasInPlace() && s.inPlace == nil, all, func(c *coll.Call) { c.InPlace = true })
	vary(kind.HasCounts() && s.vcounts == nil && s.displs == nil, all, func(c *coll.Call) {
		p := members.Size
		c.Counts = make([]int, p)
		if kind == coll.Alltoallv {
			c.Counts = make([]int, p*p)
		}
		for i := range c.Counts {
			c.Counts[i] = c.Count * ((i/p + i%p + 1) % 3)
		}
		c.Count = 0
	})
	return all
}

func (c *sameness) text() string {
	if !c.Same {
		d := c.Differences[0]
		return fmt.Sprintf("DIFFERENT: %s\n  %s\n  reproduce: %s\n", c.names, strings.ReplaceAll(d.Message, "\n", "\n  "),
			d.Reproduce)
	}
	text := fmt.Sprintf("same: %s have the same messages and sums in %s\n  team sizes %s\n", c.names,
		units.Plural(c.Cases, "case"), units.Runs(slices.Compact(c.teams), 16))
	if c.Unsupported > 0 {
		text += fmt.Sprintf("  %d more are not compared, for one: %s\n", c.Unsupported, c.refusal)
	}
	return text + "  not compared: the order of the messages and local copies, which can change the time\n" +
		"  not compared: the order in which a rank adds up its operands, which can change floating-point bits\n"
}

func (c *sameness) json() any { return c }

func (c *sameness) csv() *table.Table {
	t, first := table.New("same", ">cases", ">unsupported", "message", "reproduce"), difference{}
	if !c.Same {
		first = c.Differences[0]
	}
	t.Add(c.Same, c.Cases, c.Unsupported, first.Message, first.Reproduce)
	return t
}
