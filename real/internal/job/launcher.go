package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/collsim/collsim/internal/base/launcher"
)

// The environment variables of a job.
const (
	TokenVariable = "COLLSIM_TOKEN"

	rankVariable   = "COLLSIM_RANK"
	sizeVariable   = "COLLSIM_SIZE"
	parentVariable = "COLLSIM_PARENT" // the address of the hub, in a process that Launch started
)

// launchers has the innermost first: each inherits the variables of those that started it.
var launchers = []launcher.Launcher{
	{Name: "the environment", Rank: rankVariable, Size: sizeVariable},
	launcher.TorchRun, launcher.MPIRun, launcher.MPIExec, launcher.SRun,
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
		rank, size := os.Getenv(l.Rank), os.Getenv(l.Size)
		if rank == "" || size == "" {
			continue
		}
		p := Place{Launcher: l.Name, Parent: Address(os.Getenv(parentVariable))}
		var badRank, badSize error
		p.Rank, badRank = strconv.Atoi(rank)
		p.Size, badSize = strconv.Atoi(size)
		if badRank != nil || badSize != nil || p.Rank < 0 || p.Rank >= p.Size {
			return Place{}, fmt.Errorf("%s=%s is no rank of %s=%s: set it to a number from 0 up to one less, or unset both", l.Rank, rank, l.Size, size)
		}
		if l.SizeHere != "" && os.Getenv(l.SizeHere) != "" {
			p.severalHosts = os.Getenv(l.SizeHere) != size
		} else {
			p.severalHosts = cmp.Or(os.Getenv(l.Hosts), "1") != "1"
		}
		for _, name := range l.Job {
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
