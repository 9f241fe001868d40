package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/internal/base/addrspace"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/sweep"
)

// sweepFlags split, resume and bound a long command.
type sweepFlags struct {
	*selection
	shard  sweep.Shard
	auto   bool
	path   string
	budget int64
}

// asSweep gives a finished command the flags of a large sweep.
func (s *selection) asSweep(cmd *cobra.Command) *cobra.Command {
	f, run := &sweepFlags{selection: s}, cmd.RunE
	cmd.Flags().StringVar(&f.path, "results", "", "save finished work in this `FILE`, and resume from it")
	cmd.Flags().Func("shard",
		"do only share `I/N` of the work, from 1/N; auto takes it from mpirun, srun or a Slurm array,\n"+
			"and adds it to the name of the --results file; collsim merge joins those files", func(text string) (err error) {
			if f.auto = text == "auto"; f.auto {
				if f.shard, err = sweep.Detect(os.Getenv); err != nil {
					return fmt.Errorf("%w; or give --shard I/N", err)
				}
				return nil
			}
			f.shard, err = sweep.ParseShard(text)
			return err
		})
	cmd.Flags().Func("memory", "run only as much at once as fits in `BYTES` (default 8G)", func(text string) error {
		n, err := units.ParseSize(text)
		f.budget = int64(n)
		if err == nil && n < 16<<20 {
			return errors.New("give 16M or more")
		}
		return err
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		results, err := f.open(cmd)
		if err != nil {
			return err
		}
		if f.budget > 0 { // or the collector would let the heap grow to twice what is in use
			defer debug.SetMemoryLimit(debug.SetMemoryLimit(min(f.budget, addrspace.Room())))
		}
		cmd.SetContext(sweep.With(cmd.Context(), sweep.NewJob(f.shard, results, cmp.Or(f.budget, sweep.DefaultMemory))))
		err = run(cmd, args)
		if errors.Is(err, sweep.ErrOverBudget) {
			err = fmt.Errorf("%w, or raise --memory", err)
		}
		if results == nil {
			return err
		}
		saved := errors.Is(err, sweep.ErrShardSaved)
		if err := results.Close(saved || err == nil || errors.Is(err, errFaults)); err != nil {
			return err
		}
		if saved {
			return s.print(cmd.Context(), savedShard{f.shard.String(), f.path, results.Len()})
		}
		if cmd.Context().Err() != nil && f.path != "" && results.Len() > 0 {
			fmt.Fprintf(s.stderr, "collsim: %s holds %s; the same command resumes\n", f.path,
				units.Plural(results.Len(), "result"))
		}
		return err
	}
	return cmd
}

// open returns the results to resume from or to merge, or nil.
func (f *sweepFlags) open(cmd *cobra.Command) (*sweep.Results, error) {
	merged, _ := cmd.Context().Value(mergedKey{}).(*sweep.Results)
	sharded := f.shard != sweep.Shard{}
	switch {
	case merged != nil && (sharded || f.path != ""):
		return nil, errors.New("merge takes neither --shard nor --results: leave them out")
	case f.path == "" && (f.auto || sharded && cmd.Name() == "tune"):
		return nil, errors.New("these shards must save their work for collsim merge: add --results FILE")
	case !sharded && sweep.Launched(os.Getenv) && !cmd.Flags().Changed("measure"):
		fmt.Fprintln(f.stderr,
			"collsim: every process of this launch does all the work; --shard auto --results FILE would divide it")
	}
	if f.auto {
		f.path = f.shard.Path(f.path)
	}
	if merged == nil && f.path == "" {
		return nil, nil
	}
	if merged == nil && f.output != "" && sameFile(f.path, f.output) {
		return nil, errors.New("-o would overwrite the results file: give them different names")
	}
	header, err := f.header(cmd)
	results := merged
	switch {
	case err != nil:
		return nil, err
	case merged == nil:
		if results, err = sweep.Open(f.path, header); err != nil {
			return nil, err
		}
	case merged.Differs(&header) != "":
		return nil, fmt.Errorf("the shards belong to %s: merge them with the files that they had, "+
			"and add only flags for the output", merged.Differs(&header))
	}
	if results.Build != header.Build {
		fmt.Fprintln(f.stderr,
			"collsim: warning: another build of collsim saved these results; start afresh if an algorithm has changed since")
	}
	return results, nil
}

// wholeOnly refuses to divide what is a single piece of work.
func wholeOnly(ctx context.Context) error {
	if sweep.From(ctx).Sharded() {
		return errors.New("one call or file cannot be divided into shards: leave out --shard, or give several team sizes")
	}
	return nil
}

// header says what the command's results belong to.
func (f *sweepFlags) header(cmd *cobra.Command) (h sweep.Header, err error) {
	h.Shard, h.Build = f.shard, sweep.Build()
	h.Command, h.Output = splitArguments(cmd, f.args)
	var machine bytes.Buffer
	if f.model.machine != nil {
		err = f.model.machine.Write(&machine)
	} else if cmd.Flag("model") != nil {
		machine.WriteString(f.model.String())
	}
	files := f.listPaths()
	for _, arg := range targetArguments(cmd, f.params) {
		files = append(files, target.Inputs(arg)...)
	}
	h.Machine, h.Inputs = sweep.Digest(machine.Bytes()), sweep.DigestFiles(files...)
	return h, err
}

// savedShard is the result of a shard whose work awaits a merge.
type savedShard struct {
	Shard string `json:"shard"`
	File  string `json:"file"`
	Saved int    `json:"saved"`
}

func (s savedShard) text() string {
	return fmt.Sprintf("shard %s is done: %s in %s, for collsim merge\n", s.Shard, units.Plural(s.Saved, "result"), s.File)
}

func (s savedShard) json() any { return s }

func (s savedShard) csv() *table.Table {
	t := table.New("shard", "file", "saved")
	t.Add(s.Shard, s.File, s.Saved)
	return t
}
