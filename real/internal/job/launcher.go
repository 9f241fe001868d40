package job

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/internal/base/launcher"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/real/internal/host"
)

// The environment variables of a job.
const (
	TokenVariable = "COLLSIM_TOKEN"

	rankVariable   = "COLLSIM_RANK"
	sizeVariable   = "COLLSIM_SIZE"
	jobVariable    = "COLLSIM_JOB"
	parentVariable = "COLLSIM_PARENT" // the address of the hub, in a process that Launch started
)

// settable are the launchers whose variables a user or a container may have set too.
var settable = []launcher.Launcher{
	{Name: "the environment", Rank: rankVariable, Size: sizeVariable},
	{
		Name: "torchrun", Rank: "RANK", Size: "WORLD_SIZE", SizeHere: "LOCAL_WORLD_SIZE",
		Job: []string{"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"},
	},
}

// A Place is what a launcher has told this process.
type Place struct {
	launcher.Place
	// Parent is the hub's address, if Launch started the process.
	Parent Address
	// Ignored tells of variables that give another place, and why they do not count.
	Ignored string
}

// FindPlace reads the environment.
func FindPlace() (Place, error) {
	inner, err := launcher.Find(os.Getenv, settable...)
	if parent := os.Getenv(parentVariable); err != nil || parent != "" && inner.Launcher != nil {
		return Place{Place: inner, Parent: Address(parent)}, err
	}
	outer, err := launcher.Find(os.Getenv, launcher.All...)
	shell := outer.Size == 1 && outer.Launcher.Name == "srun" && os.Getenv("SLURM_PTY_PORT") != ""
	switch {
	case inner.Launcher == nil && shell:
		return Place{Ignored: outer.Variables() + " are ignored, since they are those of a shell from srun"}, nil
	case inner.Launcher == nil:
		return Place{Place: outer}, err
	case outer.Launcher == nil || shell || !inherited(inner, outer):
		return Place{Place: inner}, nil
	case inner.Rank == outer.Rank && inner.Size == outer.Size: // a wrapper has copied them
		return Place{Place: outer}, nil
	}
	ignored := fmt.Sprintf("%s are ignored, since %s has started this process", inner.Variables(), outer.Launcher.Name)
	return Place{Place: outer, Ignored: ignored}, nil
}

// inherited reports whether settable variables are more likely left over from before the
// outer launcher than set after it. A launcher within another only adds to the processes.
func inherited(inner, outer launcher.Place) bool {
	switch {
	case inner.Size == 1:
		return outer.Size != 1
	case inner.Launcher.Rank == rankVariable || os.Getenv("TORCHELASTIC_RUN_ID") != "":
		return false
	}
	return outer.Size >= inner.Size && os.Getenv("SLURM_PTY_PORT") == "" || outer.Launcher.Name == launcher.MPIRun.Name
}

// Seat makes sure that the place is one in a team of the given size.
func (p *Place) Seat(ranks int) error {
	name := p.Launcher.Name
	here, _ := strconv.Atoi(os.Getenv(p.Launcher.SizeHere)) // 0 if it is not known
	switch {
	case p.Size == 0 && max(p.Rank+1, here) > ranks:
		return fmt.Errorf("%s has started more ranks than the call's %d: make Config.Ranks their number", name, ranks)
	case p.Size != 0 && p.Size != ranks:
		return fmt.Errorf("%s has started %s, but the call is for %d: make Config.Ranks agree; %s",
			name, units.Plural(p.Size, "rank"), ranks, p.disown())
	}
	return nil
}

func (p *Place) disown() string {
	return "if this process is no rank of such a job, unset " + p.Variables()
}

// Advice says what may help if ranks do not find each other.
func (p *Place) Advice() string {
	if p.Parent != "" {
		return ""
	}
	if p.jobName() == "" {
		return "if they did start, set " + jobVariable + " to the same name on all of them; " + p.disown()
	}
	return p.disown()
}

// hosts reports whether a team of the given size is known to be on one host, or on several.
func (p *Place) hosts(ranks int) (one, several bool) {
	if here := os.Getenv(p.Launcher.SizeHere); here != "" {
		return here == strconv.Itoa(ranks), here != strconv.Itoa(ranks)
	}
	hosts := os.Getenv(p.Launcher.Hosts)
	return hosts == "1", hosts != "1" && hosts != ""
}

// jobName is empty if nothing names the job.
func (p *Place) jobName() string {
	var words []string
	for _, variable := range slices.Concat(p.Launcher.Job, []string{jobVariable}) {
		words = append(words, os.Getenv(variable))
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

// starter names the process that has started the ranks of this host, past any wrapper such as timeout.
func (p *Place) starter() string {
	setting := p.Launcher.Rank + "=" + os.Getenv(p.Launcher.Rank)
	return strconv.Itoa(host.Ancestor(func(environment, args []string) bool {
		return slices.Contains(environment, setting) || slices.Contains(args, setting)
	}))
}

// Rendezvous returns where a team of the given size meets, given what the user wrote, and the job's token.
func (p *Place) Rendezvous(text string, ranks int) (r Rendezvous, token string, err error) {
	token = os.Getenv(TokenVariable)
	address, isAddress := ParseAddress(text)
	oneHost, severalHosts := p.hosts(ranks)
	name := p.jobName()
	switch {
	case name != "":
	case oneHost || text == "":
		name = p.starter()
	case p.Launcher.Name == "mpiexec": // it passes the variables of its batch job on to all hosts
		name = os.Getenv("SLURM_JOB_ID") + os.Getenv("PBS_JOBID") + os.Getenv("LSB_JOBID")
	}
	switch {
	case p.Parent != "":
		return p.Parent, token, nil
	case isAddress && token == "":
		return nil, "", errors.New("a rendezvous over TCP admits only ranks with the job's token: set " +
			TokenVariable + " to the same secret on all of them")
	case isAddress:
		return address, token, nil
	case text != "":
		return Folder{Path: text, Job: name}, token, nil
	case severalHosts:
		return nil, "", fmt.Errorf("%s has started ranks on several hosts: "+
			"give Config.Rendezvous a shared folder, or HOST:PORT on rank 0's host", p.Launcher.Name)
	}
	return socketFor(name), token, nil
}
