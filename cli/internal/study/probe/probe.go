// Package probe writes a job that measures a real library on the user's cluster, and prints a measurement table.
package probe

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/textfile"
)

//go:embed job
var sources embed.FS

// The files of a job that users meet.
const (
	Script = "job.sh"
	Table  = "table.csv"
)

// marker is the line by which a job is known, so that nothing else is overwritten.
const marker = "# collsim probe wrote this job."

// A Job is what to measure.
type Job struct {
	Library *tune.Library
	Trials  []tune.Trial
	// Next is the command that takes the table. The table's path stands between its two parts.
	Next [2]string
	// LevelsFlag, if set, is added to that command with the levels that the job finds in a node.
	LevelsFlag string
}

// A backend is what the script has to know of a library.
type backend struct {
	header string
	// Build has the compiler's flags, Needs what they need, and Homes the variables that say where that is.
	Build, Needs string
	Homes        []string
	// Seat is what a rank gets, and Binding the same for mpirun.
	Seat, Binding string
	// Tunings matches the variables that change the library's own choice.
	Tunings string
}

// under returns the flags that find a library in the folder that a variable names, if it is set.
func under(home, lib string) string {
	return fmt.Sprintf(`${%[1]s:+-I"$%[1]s/include" -L"$%[1]s/%[2]s" -Wl,-rpath,"$%[1]s/%[2]s"} `, home, lib)
}

func openMPI(version int) backend {
	return backend{
		header: "ompi", Build: fmt.Sprint("-DVERSION=", version), Needs: "Open MPI", Seat: "core", Binding: "core",
		Tunings: "OMPI_MCA_coll[a-z_]*",
	}
}

var backends = map[*tune.Library]backend{
	tune.OpenMPI:  openMPI(4),
	tune.OpenMPI5: openMPI(5),
	tune.UCC: {
		header: "ucc", Build: under("UCC_HOME", "lib") + "-lucc", Needs: "an MPI and UCC", Homes: []string{"UCC_HOME"},
		Seat: "core", Binding: "core", Tunings: "UCC_[A-Z_]*(TUNE|RADIX|PIPELINE|POSTS)",
	},
	tune.NCCL: {
		header: "nccl", Build: under("NCCL_HOME", "lib") + under("CUDA_HOME", "lib64") + "-lnccl -lcudart",
		Needs: "an MPI, CUDA and NCCL", Homes: []string{"NCCL_HOME", "CUDA_HOME"}, Seat: "GPU", Binding: "none",
		Tunings: "NCCL_(ALGO|PROTO|TUNER_PLUGIN)",
	},
}

// Needs returns the nodes, and the ranks on each, that the job's teams take. Both are 0 if any will do.
func (j *Job) Needs() (nodes, perNode int) {
	for _, trial := range j.Trials {
		for _, t := range trial.Teams {
			if t.PerNode > 0 {
				nodes = max(nodes, (t.Ranks-1)/t.PerNode+1)
				perNode = max(perNode, min(t.PerNode, t.Ranks))
			}
		}
	}
	return nodes, perNode
}

// Submit returns the command that gives the script to Slurm.
func (j *Job) Submit(script string) string {
	if nodes, _ := j.Needs(); nodes > 0 {
		return "sbatch " + shell.Path(script)
	}
	if j.Library == tune.NCCL {
		return "sbatch --nodes 4 --ntasks-per-node GPUS --gpus-per-node GPUS " + shell.Path(script)
	}
	return "sbatch --nodes 4 --ntasks-per-node CORES " + shell.Path(script)
}

// Check reports what would keep a job from being written into a folder.
func Check(folder string) error {
	if info, err := os.Stat(folder); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, and the job needs a folder: give another name", folder)
	}
	script, _ := os.ReadFile(filepath.Join(folder, Script)) // then there is no job
	if strings.Contains(string(script), marker) {
		return nil
	}
	for _, name := range []string{Script, "bench.c", "seats.h", "library.h", "bench", "job.log", "last.log"} {
		if path := filepath.Join(folder, name); exists(path) {
			return fmt.Errorf("%s exists, and may hold your work: remove it, or give another folder", path)
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Write saves the job in a folder, which it makes if need be. It replaces an earlier job, but not its table.
func (j *Job) Write(folder string) error {
	whole, err := filepath.Abs(folder)
	if err = errors.Join(err, Check(folder)); err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return textfile.ExplainCreate(folder, err)
	}
	err = textfile.Write(filepath.Join(folder, Script), func(w io.Writer) error { return j.script(w, whole) })
	for name, source := range map[string]string{
		"bench.c": "bench.c", "seats.h": "seats.h", "library.h": "library_" + backends[j.Library].header + ".h",
	} {
		if err != nil {
			break
		}
		err = textfile.Write(filepath.Join(folder, name), func(w io.Writer) error {
			text, err := fs.ReadFile(sources, "job/"+source)
			if err == nil {
				_, err = w.Write(text)
			}
			return err
		})
	}
	return err
}

func (j *Job) script(w io.Writer, folder string) error {
	page := struct {
		backend
		Marker, Title, Submit, Folder, Name, Next string
		Batch, Trials                             []string
		Minutes                                   int
	}{
		backend: backends[j.Library], Marker: marker, Title: j.Library.Title, Submit: j.Submit(Script),
		Folder: shell.Word(folder), Name: shell.Word(filepath.Base(folder)), Minutes: 20 + len(j.Trials),
		Next: shell.Word(j.Next[0]+" ") + `"$(quoted "$table")"` + shell.Word(" "+j.Next[1]),
	}
	if j.LevelsFlag != "" {
		page.Next += `"${levels:+ ` + j.LevelsFlag + ` $levels}"`
	}
	if nodes, perNode := j.Needs(); nodes > 0 {
		page.Batch = []string{fmt.Sprint("--nodes=", nodes), fmt.Sprint("--ntasks-per-node=", perNode)}
		if j.Library == tune.NCCL {
			page.Batch = append(page.Batch, fmt.Sprint("--gpus-per-node=", perNode))
		}
	}
	for _, trial := range j.Trials {
		page.Trials = append(page.Trials, shell.Join(arguments(&trial)...))
	}
	return template.Must(template.ParseFS(sources, "job/"+Script)).Execute(w, page)
}

// arguments returns a trial as the script's measure takes it.
func arguments(trial *tune.Trial) []string {
	words := []string{trial.Collective, trial.Label, trial.Forced}
	for _, v := range trial.Variables {
		words = append(words, v.String())
	}
	for _, t := range trial.Teams {
		var sizes []string
		for _, size := range slices.Sorted(slices.Values(t.Sizes)) {
			sizes = append(sizes, fmt.Sprint(size))
		}
		words = append(words, teamWord(trial, &t)+":"+strings.Join(sizes, ","))
	}
	return words
}

func teamWord(trial *tune.Trial, t *tune.TrialTeam) string {
	switch {
	case trial.Collective == tune.PingPong:
		return "pairs"
	case t.Ranks == 0:
		return fmt.Sprintf("some/%d/%d", t.MostRanks, t.LeastElements)
	case t.PerNode == 0:
		return fmt.Sprint(t.Ranks)
	case t.Cyclic:
		return fmt.Sprintf("%d/%dc", t.Ranks, t.PerNode)
	}
	return fmt.Sprintf("%d/%d", t.Ranks, t.PerNode)
}
