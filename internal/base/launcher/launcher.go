// Package launcher knows the environment variables in which mpirun and its kin tell a process its place.
package launcher

import (
	"fmt"
	"strconv"
	"strings"
)

// A Launcher names its variables. All but Rank may be empty.
type Launcher struct {
	Name, Rank, Size string
	// Sizeless is set if the launcher may leave out the size.
	Sizeless bool
	// Sign tells the launcher from others that set the same Rank. It is a variable
	// that must be set too, as NAME, or as NAME=TEXT if its value must start with that.
	Sign string
	// SizeHere counts the ranks on this host, and Hosts the hosts.
	SizeHere, Hosts string
	// Job has those that tell one job from another.
	Job []string
}

// MPIRun is Open MPI's launcher.
var MPIRun = Launcher{
	Name: "mpirun", Rank: "OMPI_COMM_WORLD_RANK", Size: "OMPI_COMM_WORLD_SIZE",
	SizeHere: "OMPI_COMM_WORLD_LOCAL_SIZE", Job: []string{"PMIX_NAMESPACE"},
}

var (
	slurmStep = []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}
	fluxJob   = []string{"FLUX_JOB_ID"}
	pmixJob   = []string{"PMIX_NAMESPACE"}
)

// All has the innermost launchers first: each inherits the variables of those that started it.
var All = []Launcher{
	MPIRun,
	{Name: "mpiexec", Rank: "PMI_RANK", Size: "PMI_SIZE", Sign: "MPI_LOCALNRANKS", SizeHere: "MPI_LOCALNRANKS"},
	{Name: "mpiexec", Rank: "PMI_ID", Size: "PMI_SIZE", Sizeless: true, Sign: "PMI_PORT", SizeHere: "MPI_LOCALNRANKS"},
	{Name: "prterun", Rank: "PMIX_RANK", Sizeless: true, Sign: "PMIX_NAMESPACE=prte", Job: pmixJob},
	{
		Name: "PALS", Rank: "PALS_RANKID", Size: "PMI_SIZE", Sizeless: true,
		SizeHere: "PALS_LOCAL_SIZE", Job: []string{"PALS_APID"},
	},
	{Name: "flux", Rank: "FLUX_TASK_RANK", Size: "FLUX_JOB_SIZE", Hosts: "FLUX_JOB_NNODES", Job: fluxJob},
	{Name: "flux", Rank: "PMI_RANK", Size: "PMI_SIZE", Sign: "FLUX_JOB_ID", Hosts: "FLUX_JOB_NNODES", Job: fluxJob},
	{
		Name: "srun", Rank: "PMI_RANK", Size: "PMI_SIZE", Sign: "SLURM_STEP_ID",
		Hosts: "SLURM_STEP_NUM_NODES", Job: slurmStep,
	},
	{Name: "mpiexec", Rank: "PMI_RANK", Size: "PMI_SIZE", Hosts: "SLURM_STEP_NUM_NODES"},
	// The size is that of the step: SLURM_NTASKS is set in a plain batch script too.
	{Name: "srun", Rank: "SLURM_PROCID", Size: "SLURM_STEP_NUM_TASKS", Hosts: "SLURM_STEP_NUM_NODES", Job: slurmStep},
	{Name: "a PMIx launcher", Rank: "PMIX_RANK", Sizeless: true, Job: pmixJob},
}

// A Place is what a launcher has told a process. The zero value means that there is no launcher.
type Place struct {
	Launcher *Launcher
	// Size is 0 if the launcher does not tell it.
	Rank, Size int
}

// Find returns the place that the first of the launchers with variables in the environment gives.
func Find(getenv func(string) string, launchers ...Launcher) (Place, error) {
	for i := range launchers {
		if l := &launchers[i]; l.isPresent(getenv) {
			return l.place(getenv(l.Rank), getenv(l.Size))
		}
	}
	return Place{}, nil
}

func (l *Launcher) isPresent(getenv func(string) string) bool {
	sign, start, _ := strings.Cut(l.Sign, "=")
	signed := sign == "" || getenv(sign) != "" && strings.HasPrefix(getenv(sign), start)
	return signed && getenv(l.Rank) != "" && (l.Sizeless || getenv(l.Size) != "")
}

func (l *Launcher) place(rankText, sizeText string) (Place, error) {
	rank, badRank := strconv.ParseUint(rankText, 10, 30)
	size, badSize := strconv.ParseUint(sizeText, 10, 30)
	switch {
	case sizeText == "" && badRank != nil:
		return Place{}, fmt.Errorf("%s=%s is no rank: set it to a number from 0, or unset it", l.Rank, rankText)
	case sizeText != "" && (badRank != nil || badSize != nil || rank >= size):
		return Place{}, fmt.Errorf("%s=%s is no rank of %s=%s: set it to a number from 0 up to one less, or unset both",
			l.Rank, rankText, l.Size, sizeText)
	}
	return Place{l, int(rank), int(size)}, nil
}

// Variables names those from which the place was read.
func (p Place) Variables() string {
	if p.Size == 0 {
		return p.Launcher.Rank
	}
	return p.Launcher.Rank + " and " + p.Launcher.Size
}
