package real

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/real/internal/job"
)

// A Transport is how messages travel between ranks.
type Transport uint8

// The transports. The zero value is the default.
const (
	InProc Transport = iota // goroutines of this process
	UCX                     // a process for each rank, and tag messages through libucp
)

var transportNames = []string{"inproc", "ucx"}

func (t Transport) String() string { return transportNames[t] }

// ParseTransport returns the transport with the given name.
func ParseTransport(name string) (Transport, error) {
	i := slices.Index(transportNames, name)
	if i < 0 {
		return 0, suggest.Unknown("transport", name, transportNames)
	}
	return Transport(i), nil
}

// DefaultTimeout is the timeout of a team that is given none.
const DefaultTimeout = 30 * time.Second

// The most ranks of a team, and the most processes that Start starts itself.
const (
	mostRanks     = 1 << 14
	mostProcesses = 512
)

// A Config describes a team.
type Config struct {
	Ranks     int
	Transport Transport
	// Timeout ends a job in which no rank has got further for so long.
	Timeout time.Duration
	// Stage sends device buffers through pinned host memory, even if the transport could take them.
	Stage bool

	// Rendezvous is where the processes of a launcher meet: a folder that all can
	// write, HOST:PORT of rank 0, or :PORT on loopback. On one host it may be empty.
	Rendezvous string
	// Args and Stderr are for the processes that Start starts itself. If Args is
	// nil they get this one's. Their standard output is dropped.
	Args   []string
	Stderr io.Writer
}

func (c *Config) validate() error {
	switch {
	case int(c.Transport) >= len(transportNames):
		return errors.New("the transport is unknown: use the constants of package real")
	case c.Ranks < 1 || c.Ranks > mostRanks:
		return fmt.Errorf("a real run cannot have %d ranks: give 1 to %d, or simulate it", c.Ranks, mostRanks)
	case c.Timeout < 0:
		return fmt.Errorf("the timeout %v is negative: give a time such as 30s", c.Timeout)
	case c.Rendezvous != "" && c.Transport != UCX:
		return errors.New("the ranks of one process need no Config.Rendezvous: " +
			"leave it out, or use Config.Transport UCX")
	}
	return nil
}

// Options say how programs are run. The zero value suits most.
type Options struct {
	// Repeats is the number of timed starts. If it is 0, they go on for Budget,
	// but are at least 5 and at most 1000.
	Repeats int
	// Warmup is the number of untimed starts before those. If it is 0, they go
	// on for a fifth of Budget, but are at least 1 and at most 200. If it is negative, there are none.
	Warmup int
	// Budget is 0.2 s if 0.
	Budget time.Duration
	// Fresh has each rank write its host buffers between repeats, as an application
	// does. Otherwise, as in OSU's benchmarks, what it sends may still be in the receiver's cache.
	Fresh bool
	// Seed varies the input data.
	Seed int64
	// Timeline asks for [Result.Timeline].
	Timeline bool
	// Progress, if set, is told what fraction of the programs is done.
	Progress func(done float64)
}

const mostRepeats = 10_000_000

func (o *Options) validate() error {
	switch {
	case o.Repeats < 0 || max(o.Repeats, o.Warmup) > mostRepeats:
		return fmt.Errorf("%d repeats after a warm-up of %d are not possible: give at most %d of each", o.Repeats,
			max(o.Warmup, 0), mostRepeats)
	case o.Budget < 0:
		return fmt.Errorf("the budget %v is negative: give a time such as 1s", o.Budget)
	}
	return nil
}

// A Result is the time of a program that has passed its checks. The time of one
// repeat is that of its slowest rank.
type Result struct {
	Min, Median, Max time.Duration
	// Repeats counts the timed starts, and Checks those whose results were checked.
	Repeats, Checks int
	// Partial is empty if the checks were complete. Otherwise it says what they may have missed, and why.
	Partial string
	// Timeline has the operations of one more start, which is not timed, by rank
	// and as [coll.Program.Rank] lists them. Only the leading process gets it.
	Timeline [][]Interval
}

// An Interval is when an operation started and when its rank saw it complete,
// from the start of the first operation of any rank.
type Interval struct{ Start, End time.Duration }

// A FaultError says that a program is wrong, or that a run has failed. Any
// other error is a refusal to run.
type FaultError struct {
	// Program is the call that was being run, if any.
	Program string
	Message string
}

func (e *FaultError) Error() string {
	if e.Program == "" {
		return e.Message
	}
	return e.Program + ": " + e.Message
}

// A Launch is how a process came to be one rank of a job.
type Launch struct {
	// Launcher names who started it, such as "mpirun". It is empty for a process on its own.
	Launcher string
	// Ranks is 0 if the launcher does not tell how many it has started. [Config.Ranks] must then be right.
	Rank, Ranks int
	// Child is set if that was Start, in a process that will report all errors of the team.
	Child bool
	// Ignored, if not empty, tells of variables that give another place, and why they do not count.
	Ignored string
}

// Launched reads what a launcher has left in the environment.
func Launched() (Launch, error) {
	p, err := job.FindPlace()
	launch := Launch{Rank: p.Rank, Ranks: p.Size, Child: p.Parent != "", Ignored: p.Ignored}
	if p.Launcher != nil {
		launch.Launcher = p.Launcher.Name
	}
	return launch, err
}
