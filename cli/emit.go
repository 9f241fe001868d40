package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/capture"
	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/cli/internal/study/emit"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/format/mpi"
)

const mpiFormat, mscclFormat = "mpi", "msccl"

// unemittable are the flags for calls that neither format has.
var unemittable = []string{"counts", "displs", "mem-ranks", "vector", "active-set", "grid", "along", "with"}

type emitter struct {
	*selection
	format string
}

func (a *app) emitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "emit TARGET",
		Short: "Write an algorithm as C for MPI, or as MSCCL XML",
		Long: `Prove an algorithm, write it as code, and prove that code by reading it back.

--format mpi writes one C file with a function collsim_COLL, which has the arguments of
MPI's collective. It serves the team sizes of -n, every root, in place or not, and any
count from some count on. All other calls go to the library. Built with -DCOLLSIM_PMPI,
it stands in for MPI's own function under LD_PRELOAD, and with -DCOLLSIM_TRACE it says
which calls it runs. Reading the file back needs a C compiler, and no MPI.

--format msccl writes XML for one team size, root and mode. Its shape is that of a call
of about a megabyte, or of --size.`,
		Example: `  collsim emit my_ring.star --format mpi -n 2:8 -o my_ring.c
  collsim emit allreduce swing --format mpi -n 16,32 -o swing.c
  collsim emit allreduce ring --format msccl -n 8 --inplace -o ring.xml`,
	}
	e := &emitter{selection: a.newSelection(cmd, 1)}
	for _, name := range unemittable {
		must(cmd.Flags().MarkHidden(name))
	}
	formats := []string{mpiFormat, mscclFormat}
	cmd.Flags().Func("format", "write this `FORMAT`: mpi or msccl (default by the name of -o, .c or .xml)",
		func(text string) error {
			if e.format = strings.ToLower(text); !slices.Contains(formats, e.format) {
				return suggest.Unknown("format", text, formats)
			}
			return nil
		})
	completeWith(cmd, "format", formats, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := e.checkFlags(cmd); err != nil {
			return err
		}
		return e.run(cmd.Context(), args)
	}
	return cmd
}

func (e *emitter) checkFlags(cmd *cobra.Command) error {
	byName := map[string]string{".c": mpiFormat, ".xml": mscclFormat}[strings.ToLower(filepath.Ext(e.output))]
	e.format = cmp.Or(e.format, byName)
	switch i := slices.IndexFunc(unemittable, cmd.Flags().Changed); {
	case i >= 0:
		return fmt.Errorf("emit takes no --%s, since it writes plain calls of a whole team: leave it out", unemittable[i])
	case e.format == "":
		return errors.New("say what to write: give --format mpi or --format msccl")
	case byName != "" && byName != e.format:
		return fmt.Errorf("the name %s does not suit --format %s: end it in .c for mpi, and in .xml for msccl",
			e.output, e.format)
	case e.format == mpiFormat && (e.count != nil || e.size != nil):
		return errors.New("a C file serves every count: leave out --count and --size")
	case e.format == mscclFormat && len(e.ranks) > 1:
		return errors.New("an MSCCL file is for one team size: give one -n")
	}
	return e.checkEmitFlags(e.format)
}

// checkEmitFlags refuses what no command that writes code can take.
func (s *selection) checkEmitFlags(format string) error {
	switch {
	case s.csv || s.json && s.output == "":
		return errors.New("the code takes standard output: give -o FILE to have the verdict there, as text or --json")
	case valueOr(s.op, coll.Sum) == coll.Avg:
		return errors.New("neither MPI nor MSCCL divides in a collective: leave out --op avg")
	case format == mpiFormat && valueOr(s.memory, coll.Host) != coll.Host:
		return errors.New("the C file copies and reduces in host memory: leave out --mem, or use --format msccl")
	}
	return nil
}

func (e *emitter) run(ctx context.Context, args []string) error {
	t, err := e.target(args)
	if err != nil {
		return err
	}
	info := t.About()
	teams := e.teams(info.Collective)
	if teams == nil && info.Takes != target.AnyCall && info.Computes {
		teams = []int{info.Own[0].Ranks}
	}
	switch {
	case !info.Computes:
		return fmt.Errorf("%s does not compute just one collective, so there is no function to write", info.Name)
	case checkEmittable(info.Collective) != nil:
		return checkEmittable(info.Collective)
	case e.format == mpiFormat && info.Takes == target.OneCall:
		return fmt.Errorf("%s holds one count, and a C file serves all: write the algorithm as a script", info.Name)
	case teams == nil:
		return errors.New("say which team sizes to serve: give -n")
	}
	if err := checkEmitTeams(teams); err != nil {
		return err
	}
	var out *emit.Output
	if err = e.sweepFirst(ctx, t, teams); err == nil && e.format == mpiFormat {
		out, err = e.emitC(ctx, t, teams)
	} else if err == nil {
		out, err = e.emitMSCCL(ctx, t, teams[0])
	}
	if err != nil {
		return e.refuseToEmit(info.Label, err)
	}
	return e.saveCode(ctx, e.format, info.Label, out)
}

func checkEmittable(kind coll.Collective) error {
	if mpi.Function(kind) == "" {
		return fmt.Errorf("%v cannot be emitted: choose allreduce, reduce, bcast, allgather, reduce_scatter or alltoall",
			kind)
	}
	return nil
}

func checkEmitTeams(teams []int) error {
	const mostRanks, mostInAll = 1024, 20_000
	total := 0
	for _, ranks := range teams {
		total += ranks
	}
	if slices.Max(teams) > mostRanks || total > mostInAll {
		return fmt.Errorf("code is written for teams of up to %d ranks, and %d in all: give fewer or smaller ones",
			mostRanks, mostInAll)
	}
	return nil
}

// sweepFirst proves a target on some teams as the verify command would, with the same flags.
func (s *selection) sweepFirst(ctx context.Context, t target.Target, teams []int) error {
	if t.About().Proved {
		return nil
	}
	own := *s // verifying changes its flags
	v := verifier{selection: &own, random: 24}
	v.verifies = true
	v.options.SelfTimed = t.About().Bounds != nil
	err := s.withProgress("verifying", func(progress func(float64)) error {
		v.options.Progress = progress
		variant, ok := t.(*target.Variant)
		if !ok {
			return v.checkPrograms(ctx, t.About().Name, t)
		}
		v.ranks = teams
		v.count, v.size = nil, nil
		if variant.Bounds != nil {
			v.dtype = cmp.Or(v.dtype, variant.Bounds.DType)
		}
		return v.sweep(ctx, []*target.Variant{variant}, nil)
	})
	if err == nil {
		err = v.addCaveats()
	}
	if err == nil && !v.ok() {
		return &emit.FaultError{Name: t.About().Label, Finding: v.total().Faults[0]}
	}
	return err
}

// source returns a target on one team.
func (s *selection) source(t target.Target, ranks int) (*emit.Source, error) {
	info := t.About()
	call, err := s.call(info.Collective, ranks, 0)
	source := &emit.Source{Name: info.Label, Bind: t.Bind, Call: call, Root: s.root, InPlace: s.inPlace}
	if b := info.Bounds; b != nil {
		source.Call.DType = valueOr(cmp.Or(s.dtype, b.DType), call.DType)
		source.Largest = 1<<18 - 1
	}
	if info.Takes != target.AnyCall {
		own := info.Own[0]
		if info.Takes == target.OneCall {
			source.Call = own
		}
		source.Root, source.Multiple = &own.Root, own.Count
		source.Bind = func(call coll.Call) (*coll.Program, error) {
			if info.Takes == target.AnyCount && call.Count%own.Count != 0 {
				return nil, &coll.UnsupportedError{
					Algorithm: &coll.Algorithm{File: info.Name}, Reason: fmt.Errorf("it has %d equal chunks", own.Count),
				}
			}
			return t.Bind(call)
		}
	}
	return source, err
}

func (e *emitter) emitC(ctx context.Context, t target.Target, teams []int) (*emit.Output, error) {
	var plans []*emit.Plan
	var skipped []string
	var refusal error
	steps := 0
	for _, ranks := range slices.Backward(teams) { // the largest is the likeliest to be refused
		source, err := e.source(t, ranks)
		if err != nil {
			return nil, err
		}
		plan, err := emit.Infer(ctx, source)
		if unsupported, ok := errors.AsType[*coll.UnsupportedError](err); ok {
			refusal = fmt.Errorf("on %d ranks %w", ranks, unsupported)
			skipped = append(skipped, fmt.Sprintf("the library serves teams of %d, since %v", ranks, unsupported))
			continue
		} else if err != nil {
			return nil, fmt.Errorf("on %d ranks %w", ranks, err)
		}
		plans = slices.Insert(plans, 0, plan)
		steps += plan.Steps()
		if steps > emit.MostSteps {
			break
		}
	}
	if plans == nil {
		return nil, refusal
	}
	info := t.About()
	title := fmt.Sprintf("%v by %s", info.Collective, info.Label)
	out, err := emit.C(ctx, title, []coll.Collective{info.Collective}, plans, compileEmitted(ctx))
	if err != nil {
		return nil, err
	}
	slices.Reverse(skipped)
	out.Notes = append(out.Notes, skipped...)
	if v, ok := t.(*target.Variant); ok && v.Algorithm.UsesPlacement && info.Bounds == nil && plans[0].Call.Nodes == nil {
		out.Notes = append(out.Notes, "it takes all ranks for one node, wherever they lie: --ppn gives a placement")
	}
	return out, nil
}

func (e *emitter) emitMSCCL(ctx context.Context, t target.Target, ranks int) (*emit.Output, error) {
	source, err := e.source(t, ranks)
	if err != nil {
		return nil, err
	}
	counts, err := e.counts()
	if info := t.About(); info.Takes != target.AnyCall && counts == nil {
		counts = []int{info.Own[0].Count}
	}
	if err == nil && len(counts) > 1 {
		err = errOneCall
	}
	if err != nil {
		return nil, err
	}
	return emit.MSCCL(ctx, source, counts)
}

// compileEmitted returns the way to read a C file back.
func compileEmitted(ctx context.Context) emit.Compiler {
	return func(text string, kind coll.Collective) (*coll.Algorithm, func(), error) {
		dir, err := os.MkdirTemp("", "collsim-")
		if err != nil {
			return nil, nil, fmt.Errorf("%w: set TMPDIR to a folder that can be written", err)
		}
		defer func() { _ = os.RemoveAll(dir) }() // nothing can be done about a failure
		path := filepath.Join(dir, "emitted.c")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return nil, nil, textfile.Explain(path, err)
		}
		source, err := capture.Compile(ctx, path, capture.Options{Function: "collsim_" + kind.String(), Collective: &kind})
		if err != nil {
			return nil, nil, err
		}
		return source.Algorithm, source.Close, nil
	}
}

// saveCode writes the code to the file of -o or to standard output, and the verdict to where the code does not go.
func (s *selection) saveCode(ctx context.Context, format, subject string, out *emit.Output) error {
	if err := s.write(ctx, func(w io.Writer) error {
		_, err := io.WriteString(w, out.Text)
		return err
	}); err != nil {
		return err
	}
	verdict := emitted{Output: out, format: format, subject: subject, path: s.output}
	if s.output == "" {
		return s.format(s.stderr, verdict)
	}
	return textfile.Explain("standard output", s.format(s.stdout, verdict))
}

// refuseToEmit reports why nothing is written.
func (s *selection) refuseToEmit(subject string, err error) error {
	wrong, ok := errors.AsType[*emit.FaultError](err)
	if !ok {
		return fmt.Errorf("cannot emit %s: %w", subject, err)
	}
	wrong.Reproduce = s.withCompilerFlags(s.byFile(wrong.Reproduce))
	to := s.stdout
	if s.output == "" {
		to = s.stderr
	}
	return cmp.Or(s.format(to, refused{wrong}), errFaults)
}
