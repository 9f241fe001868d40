package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/collsim/collsim/cli/internal/study/probe"
	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
)

// The flags of a call that probe takes alone, and those that it takes only with --machine.
var (
	surveyFlags   = []string{"library", "output", "ranks", "size", "sizes", "machine"}
	finalistFlags = []string{"ppn", "placement", "hardware", "set", "min-gain", "even-counts", "commutative", "same-types"}
)

type probeFlags struct {
	tuneFlags
	folder string
}

func (a *app) probeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "probe [COLL...] --library LIBRARY -o DIR",
		Short: "Write a job that measures the real library on your cluster",
		Long: `Write a job for Slurm or plain mpirun, which builds a small benchmark, measures the
real library for a few minutes, and prints a measurement table.

Alone it measures what fit needs: ping-pongs at each distance, and known algorithms on
a few teams that suit the job, or on those of -n. With --machine it takes the flags of
tune, and times only its finalists and the library's default, for tune --measured.
All calls sum float32, out of place, with rank 0 as the root.`,
		Example: `  collsim probe --library ompi -o survey
  collsim probe allreduce bcast --library ompi --machine cluster.yaml -n 128 -o finals`,
	}
	f := &probeFlags{tuneFlags: tuneFlags{selection: a.newSelection(cmd, 0)}}
	cmd.ValidArgsFunction = cobra.FixedCompletions(tune.UCC.Names(), cobra.ShellCompDirectiveNoFileComp)
	libraryFlag(cmd, "library", "measure this `LIBRARY`: ompi (4.1), ompi5, ucc or nccl", &f.request.Library)
	cmd.Flags().StringVarP(&f.folder, "output", "o", "", "write the job into the folder `DIR`")
	f.defineGains(cmd)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains(surveyFlags, flag.Name) && !slices.Contains(finalistFlags, flag.Name)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return tuneError(f.run(cmd, args)) }
	return cmd
}

func (f *probeFlags) run(cmd *cobra.Command, args []string) (err error) {
	if err := f.check(cmd, args); err != nil {
		return err
	}
	job := probe.Job{Library: f.request.Library}
	if cmd.Flags().Changed("machine") {
		err = f.planFinals(cmd, args, &job)
	} else {
		err = f.planSurvey(&job)
	}
	if err != nil {
		return err
	}
	if err := job.Write(f.folder); err != nil {
		return err
	}
	return f.print(cmd.Context(), writtenJob{&job, f.folder})
}

func (f *probeFlags) check(cmd *cobra.Command, args []string) error {
	finals := cmd.Flags().Changed("machine")
	for _, flag := range givenFlags(cmd.Flags(), f.args) {
		switch {
		case flag.Hidden:
			return fmt.Errorf("probe takes no --%s: leave it out; the job's calls sum float32, out of place", flag.Name)
		case !finals && slices.Contains(finalistFlags, flag.Name):
			return fmt.Errorf("--%s is for the finalists of tune: add --machine, or leave it out", flag.Name)
		}
	}
	switch {
	case f.request.Library == nil:
		return fmt.Errorf("say which library to measure: give --library with one of %s",
			strings.Join(tune.LibraryNames(), ", "))
	case f.folder == "" || f.folder == "-":
		return errors.New("a job has several files: give -o with a folder for them")
	case max(1, len(f.ranks))*max(16, len(f.size)) > mostSurveyed:
		return fmt.Errorf("the team sizes and sizes make more than %d calls of each algorithm: give fewer", mostSurveyed)
	case slices.ContainsFunc(f.size, func(size int) bool { return size <= 0 || size > 1<<30 || size%4 != 0 }):
		return errors.New("these sizes cannot be measured: give multiples of 4 bytes, from 4 to 1G")
	case !finals && len(args) > 0:
		return errors.New("without --machine, probe chooses the collectives that fit needs: name none, or add --machine")
	}
	return probe.Check(f.folder)
}

func (f *probeFlags) planSurvey(job *probe.Job) (err error) {
	if slices.Contains(f.ranks, 1) {
		return errors.New("a team of one sends nothing: give -n 2 or more")
	}
	f.usage.addKind(coll.Allreduce)
	job.Next = [2]string{"collsim fit", "-o cluster.yaml"}
	job.LevelsFlag = "--levels"
	if job.Library.Memory != coll.Host {
		job.Next[1] = "--mem cuda " + job.Next[1]
	}
	job.Trials, err = job.Library.Survey(&f.registry, f.ranks, f.size)
	return err
}

// mostSurveyed keeps a trial within its time, and within the length of a command line.
const mostSurveyed = 2048

func (f *probeFlags) planFinals(cmd *cobra.Command, args []string, job *probe.Job) error {
	r := &f.request
	for _, arg := range args {
		kind, err := coll.ParseCollective(arg)
		if err != nil {
			return err
		}
		r.Collectives = append(r.Collectives, kind)
		f.usage.addKind(kind)
	}
	f.readPromises(cmd)
	if err := f.fillRequest(r); err != nil {
		return err
	}
	r.WantsTrials = true
	words := slices.Concat([]string{"collsim", "tune"}, args)
	for _, flag := range givenFlags(cmd.Flags(), f.args) {
		switch {
		case flag.Name == "library" || !slices.Contains(slices.Concat(surveyFlags, finalistFlags), flag.Name):
		case flag.NoOptDefVal != "":
			words = append(words, strings.TrimSuffix("--"+flag.Name+"="+flag.text, "=true"))
		case flag.Name != "output":
			words = append(words, "--"+flag.Name, flag.text)
		}
	}
	file := cmp.Or(map[*tune.Library]string{tune.UCC: "ucc.env", tune.NCCL: "nccl_tuner.conf"}[job.Library], "rules.conf")
	job.Next = [2]string{shell.Join(words...) + " --measured", "--format " + job.Library.Name + " -o " + file}
	return f.withProgress("tuning", func(progress func(float64)) error {
		r.Progress = progress
		result, err := tune.Run(cmd.Context(), *r)
		if err == nil {
			job.Trials = result.Trials
		}
		return err
	})
}

// A writtenJob is the result of the probe command.
type writtenJob struct {
	*probe.Job
	folder string
}

func (j writtenJob) script() string { return filepath.Join(j.folder, probe.Script) }

func (j writtenJob) table() string { return filepath.Join(j.folder, probe.Table) }

func (j writtenJob) text() string {
	launch := "[ARGUMENTS OF MPIRUN]"
	if nodes, perNode := j.Needs(); nodes > 0 {
		launch = fmt.Sprintf("-n %d --map-by ppr:%d:node [--hostfile FILE]", nodes*perNode, perNode)
	}
	next := j.Next[0] + " " + shell.Path(j.table()) + " " + j.Next[1]
	if j.LevelsFlag != "" && j.Library.Memory == coll.Host {
		next += "\nThe job's last line repeats that with the " + j.LevelsFlag + " that it has found."
	}
	return fmt.Sprintf("%s times %s of %s. Run it from a folder that all nodes see, with one of:\n"+
		"  %s\n  sh %s %s\nThen:\n  %s\n", j.script(), units.Plural(len(j.Trials), "trial"), j.Library.Title,
		j.Submit(j.script()), shell.Path(j.script()), launch, next)
}

func (j writtenJob) json() any {
	type trial struct {
		Collective string          `json:"collective"`
		Algorithm  string          `json:"algorithm"`
		Variables  []tune.Variable `json:"variables"`
	}
	var trials []trial
	for _, t := range j.Trials {
		trials = append(trials, trial{t.Collective, t.Label, append([]tune.Variable{}, t.Variables...)})
	}
	return map[string]any{"library": j.Library.Name, "script": j.script(), "table": j.table(), "trials": trials}
}

func (j writtenJob) csv() *table.Table {
	out := table.New("collective", "algorithm", "library_algorithm")
	for _, t := range j.Trials {
		out.Add(t.Collective, t.Label, t.Forced)
	}
	return out
}
