package real

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/real/internal/dl"
	"github.com/collsim/collsim/real/internal/host"
	"github.com/collsim/collsim/real/internal/inproc"
	"github.com/collsim/collsim/real/internal/job"
)

// protocol changes whenever processes of two builds would not understand each other.
const protocol = 4

// A Team is a set of ranks that are ready to run programs. Its methods are for one goroutine.
type Team struct {
	config Config
	ctx    context.Context
	job    *job.Job
	leads  bool
	// ranks are those of this process. One that has started all others has none.
	ranks []*rank
	// fabric is nil unless all ranks are in this process.
	fabric *inproc.Fabric
	// halted is closed, and halt returns what the ranks waited for, when the job fails.
	halted chan struct{}
	halt   func() []job.Wait
	// turns has a token for each rank that is busy without waiting for others. With
	// thousands of those at once, an interrupt would queue behind them for minutes.
	turns chan struct{}
	// undo is run in reverse order when the team closes.
	undo []func()

	hosts     []hostOf
	info      Info
	connected bool
	closed    bool
}

// Start brings up a team. Cancelling ctx ends its job, on all ranks. The team must be closed.
func Start(ctx context.Context, c Config) (*Team, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	t := &Team{config: c, ctx: ctx, halted: make(chan struct{}),
		turns: make(chan struct{}, max(16, runtime.GOMAXPROCS(0)))}
	t.halt = sync.OnceValue(t.haltRanks)
	if err := t.join(); err != nil {
		t.release()
		return nil, t.translate(err, "")
	}
	stop := context.AfterFunc(ctx, func() { t.job.Fail(t.who() + " was interrupted") })
	t.undo = append(t.undo, func() { stop() })
	t.job.Busy.Store(true)
	defer t.job.Busy.Store(false)
	if err := t.settle(); err != nil {
		_ = t.Close() // it can only repeat err
		return nil, t.translate(err, "")
	}
	return t, nil
}

// join starts this process's ranks, and finds the other processes.
func (t *Team) join() (err error) {
	c := &t.config
	member := job.Config{Members: 1, Timeout: c.Timeout, Progress: t.progress, Halt: t.halt}
	if c.Transport == InProc {
		t.fabric = inproc.New(c.Ranks, t.halted)
		for id := range c.Ranks {
			t.ranks = append(t.ranks, newRank(t, id))
		}
		t.leads = true
		t.job, err = job.Lead(t.ctx, member, nil)
		return err
	}
	if !dl.Available {
		return fmt.Errorf("there is no ucx transport: %w; or use Config.Transport InProc", dl.ErrUnavailable)
	}
	place, err := job.FindPlace()
	if err != nil {
		return err
	}
	if place.Launcher == nil {
		return t.launch(member)
	}
	if err := place.Seat(c.Ranks); err != nil {
		return err
	}
	where, token, err := place.Rendezvous(c.Rendezvous, c.Ranks)
	if err != nil {
		return err
	}
	if runtime.GOMAXPROCS(0) < 2 { // bound to one core: the rank must not hold up the beats
		runtime.GOMAXPROCS(2)
	}
	t.ranks = []*rank{newRank(t, place.Rank)}
	member.Member, member.Members = place.Rank, c.Ranks
	member.Token, member.Where = token, where.String()
	member.Advice, member.Launched = place.Advice(), place.Parent != ""
	if member.Launched {
		member.Members++
	}
	if member.Launched || place.Rank > 0 {
		t.job, err = job.Follow(t.ctx, member, where)
		return err
	}
	listener, err := where.Listen()
	if err != nil {
		return err
	}
	t.leads = true
	t.job, err = job.Lead(t.ctx, member, listener)
	return err
}

// launch starts a process for each rank.
func (t *Team) launch(member job.Config) error {
	const processBytes = 32 << 20
	c := &t.config
	switch most := min(mostProcesses, host.FreeMemory()/processBytes); {
	case c.Rendezvous != "":
		return errors.New("Config.Rendezvous is for ranks that a launcher such as mpirun starts: " +
			"leave it out, or set COLLSIM_RANK and COLLSIM_SIZE")
	case int64(c.Ranks) > most:
		return fmt.Errorf("%s are too many processes for this host: "+
			"give at most %d, use Config.Transport InProc, or start them with mpirun",
			units.Plural(c.Ranks, "rank"), most)
	case c.Args == nil:
		c.Args = os.Args[1:]
	}
	j, wait, err := job.Launch(t.ctx, member, c.Ranks, c.Args, c.Stderr)
	if err == nil {
		t.job = j
		t.leads = true
		t.undo = append(t.undo, wait)
	}
	return err
}

// Leads reports whether this is the one process of the job that should report results.
func (t *Team) Leads() bool { return t.leads }

// Agree returns the leading process's value in every process, so that all can act on a decision of its own.
func (t *Team) Agree(value int) (int, error) {
	t.job.Busy.Store(true)
	defer t.job.Busy.Store(false)
	var mine []int
	if t.leads {
		mine = append(mine, value)
	}
	all, err := job.Exchange(t.job, job.Step{Label: "agree"}, mine)
	if err != nil {
		return 0, t.translate(err, "")
	}
	return all[0], nil
}

func (t *Team) who() string {
	if t.config.Transport == UCX && len(t.ranks) == 1 {
		return fmt.Sprint("rank ", t.ranks[0].id)
	}
	return "the run"
}

func (t *Team) progress() (sum uint64) {
	for _, r := range t.ranks {
		sum += r.Progress.Load()
	}
	return sum
}

func (t *Team) haltRanks() []job.Wait {
	for _, r := range t.ranks {
		r.Halt.Store(true)
	}
	close(t.halted)
	late, cancel := context.WithTimeout(context.Background(), 600*time.Millisecond)
	defer cancel()
	waits := make([]job.Wait, len(t.ranks))
	for i, r := range t.ranks {
		select {
		case <-r.gone:
		case <-late.Done():
		}
		waits[i] = (job.Wait{Rank: r.id, Peer: -1})
		if r.isGone() {
			waits[i] = r.wait
		}
	}
	return waits
}

// gather has each rank of this process do some work, and returns the values of all ranks of the team.
func gather[T any](t *Team, step job.Step, work func(r *rank) (T, error)) ([]T, error) {
	mine, finished := make([]T, len(t.ranks)), make(chan struct{}, len(t.ranks))
	for i, r := range t.ranks {
		select {
		case r.work <- func() (err error) {
			if mine[i], err = work(r); err == nil {
				finished <- struct{}{}
			}
			return err
		}:
		case <-t.job.Done():
			return nil, t.job.Err()
		}
	}
	for range t.ranks {
		select {
		case <-finished:
		case <-t.job.Done():
			return nil, t.job.Err()
		}
	}
	return job.Exchange(t.job, step, mine)
}

// together is gather for work that has no value.
func (t *Team) together(step job.Step, work func(r *rank) error) error {
	_, err := gather(t, step, func(r *rank) (bool, error) { return true, work(r) })
	return err
}

// translate turns the end of a job into the error that callers see.
func (t *Team) translate(err error, program string) error {
	if err != nil && t.ctx.Err() != nil {
		return t.ctx.Err()
	}
	if ended, ok := errors.AsType[*job.Error](err); ok && !ended.Usage {
		return &FaultError{program, ended.Text}
	}
	return err
}

// Close ends the team's processes and frees its memory. If the job has failed, it says why.
func (t *Team) Close() error {
	if t.closed {
		return nil
	}
	t.closed = true
	t.job.Busy.Store(true)
	// A rank that leaves early would break those that are still connecting to it.
	for i, work := range []func(r *rank) error{(*rank).flush, (*rank).disconnect, (*rank).close} {
		if t.together(job.Step{Label: fmt.Sprint("end, step ", i+1), Last: i == 2}, work) != nil {
			break
		}
	}
	err := t.job.Err()
	t.release()
	return t.translate(err, "")
}

func (t *Team) release() {
	t.halt()
	// After a failure, UCX or a rank that has not stopped may still use any rank's memory and events.
	if !slices.ContainsFunc(t.ranks, func(r *rank) bool { return !r.isGone() || r.worker != nil }) {
		var cleaner sync.WaitGroup
		cleaner.Go(t.freeRanks)
		cleaner.Wait()
	}
	for i := len(t.undo) - 1; i >= 0; i-- {
		t.undo[i]()
	}
}

// freeRanks frees what a failure has left. It ignores errors, since the job has its verdict.
func (t *Team) freeRanks() {
	runtime.LockOSThread()      // for good, so that the GPUs' contexts go with the thread
	for _, r := range t.ranks { // a stream may still be copying from another rank
		if r.Device != nil && r.Device.Adopt() == nil {
			_ = r.Device.Wait()
		}
	}
	for _, r := range t.ranks {
		_ = r.close()
	}
}
