package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// The environment variables of a job.
const (
	TokenVariable = "COLLSIM_TOKEN"

	rankVariable   = "COLLSIM_RANK"
	sizeVariable   = "COLLSIM_SIZE"
	parentVariable = "COLLSIM_PARENT" // the address of the hub, in a process that Launch started
)

// A launcher is the variables in which one tells a process its place.
type launcher struct {
	name, rank, size string
	// sizeHere counts the ranks on this host, and hosts the hosts.
	sizeHere, hosts string
	job             []string
}

// launchers has the innermost first: each inherits the variables of those that started it.
var launchers = []launcher{
	{name: "the environment", rank: rankVariable, size: sizeVariable},
	{name: "torchrun", rank: "RANK", size: "WORLD_SIZE", sizeHere: "LOCAL_WORLD_SIZE", job: []string{"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"}},
	{name: "mpirun", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", sizeHere: "OMPI_COMM_WORLD_LOCAL_SIZE", job: []string{"PMIX_NAMESPACE"}},
	{name: "mpiexec", rank: "PMI_RANK", size: "PMI_SIZE", sizeHere: "MPI_LOCALNRANKS", hosts: "SLURM_STEP_NUM_NODES"},
	{name: "srun", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", hosts: "SLURM_STEP_NUM_NODES", job: []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}},
}

// A Place is what a launcher has told this process.
type Place struct {
	// Launcher is empty if there is none.
	Launcher   string
	Rank, Size int
	// Parent is the hub's address, if Launch started the process.
	Parent Address

	job          string
	severalHosts bool
}

// FindPlace reads the environment.
func FindPlace() (Place, error) {
	for _, l := range launchers {
		rank, size := os.Getenv(l.rank), os.Getenv(l.size)
		if rank == "" || size == "" {
			continue
		}
		p := Place{Launcher: l.name, Parent: Address(os.Getenv(parentVariable))}
		var badRank, badSize error
		p.Rank, badRank = strconv.Atoi(rank)
		p.Size, badSize = strconv.Atoi(size)
		if badRank != nil || badSize != nil || p.Rank < 0 || p.Rank >= p.Size {
			return Place{}, fmt.Errorf("%s=%s is no rank of %s=%s: set it to a number from 0 up to one less, or unset both", l.rank, rank, l.size, size)
		}
		if l.sizeHere != "" && os.Getenv(l.sizeHere) != "" {
			p.severalHosts = os.Getenv(l.sizeHere) != size
		} else {
			p.severalHosts = cmp.Or(os.Getenv(l.hosts), "1") != "1"
		}
		for _, name := range l.job {
			p.job += os.Getenv(name) + " "
		}
		return p, nil
	}
	return Place{}, nil
}

// Rendezvous returns where the ranks meet, given what the user wrote, and the job's token.
func (p Place) Rendezvous(text string) (r Rendezvous, token string, err error) {
	token = os.Getenv(TokenVariable)
	address, isAddress := ParseAddress(text)
	switch {
	case p.Parent != "":
		return p.Parent, token, nil
	case isAddress && token == "":
		return nil, "", errors.New("a rendezvous over TCP admits only ranks with the job's token: set " + TokenVariable + " to the same secret on all of them")
	case isAddress:
		return address, token, nil
	case text != "":
		return Folder{Path: text, Job: p.job}, token, nil
	case p.severalHosts:
		return nil, "", fmt.Errorf("%s has started ranks on several hosts: give --rendezvous a shared folder, or HOST:PORT on rank 0's host", p.Launcher)
	}
	// The ranks of a launcher that does not name its jobs at least have one parent.
	name := cmp.Or(strings.TrimSpace(p.job), strconv.Itoa(os.Getppid()))
	return socketFor(name), token, nil
}
