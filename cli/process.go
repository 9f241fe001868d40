package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/collsim/collsim/cli/internal/source/script"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/addrspace"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// This file has what concerns the whole process: signals, limits and cores.

// grace is how long an interrupted command has to end by itself.
const grace = time.Second

// Main runs the process's command line, and returns its exit status. After an
// interrupt it returns even if the command is blocked, so the caller must exit.
func Main(registry *coll.Registry) int {
	defer textfile.Abandon()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer signal.Stop(signals)
	// A closed pipe is then an error like any other, and does not kill a command that has to clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	a := newApp(os.Args[1:], os.Stdout, os.Stderr)
	status := make(chan int, 1)
	go func() { status <- a.execute(ctx, registry) }()
	var first time.Time
	var overdue <-chan time.Time
	for waiting := true; waiting; {
		select {
		case s := <-status:
			return s
		case <-signals:
			if ctx.Err() == nil {
				interrupt()
				first = time.Now()
				overdue = time.After(grace)
			}
			// A second interrupt ends the process at once. But timeout(1) and a closing terminal send one signal twice.
			waiting = time.Since(first) < grace/2
		case <-overdue:
			waiting = a.cleansUp.Load()
		}
	}
	fmt.Fprintln(os.Stderr, "collsim: interrupted")
	return exitFault
}

// runWatched runs the command. It does not wait for it once a script is caught in a
// step that cannot be stopped, or the address space runs out.
func (a *app) runWatched(ctx context.Context) error {
	root := a.command()
	root.SetArgs(append([]string{}, a.args...))
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	addrspace.Room() // before the command takes any
	ended := make(chan error, 3)
	go func() { ended <- root.ExecuteContext(ctx) }()
	go func() { ended <- addrspace.Watch(watching) }()
	go func() {
		err := script.Watch(watching, &a.registry, func() bool { return !a.timesRanks.Load() })
		if crash, ok := errors.AsType[*coll.PanicError](err); ok && crash.Rank < 0 {
			err = fmt.Errorf("%s: %v", crash.Site, crash.Value) // bad input, as any script that does not load
		}
		ended <- err
	}()
	return <-ended
}

// checkRoom refuses a simulation that is not expected to fit under ulimit -v.
func checkRoom(p *coll.Program, m model.Model) error {
	if addrspace.Room() == addrspace.Unlimited {
		return nil
	}
	demand, err := sim.Estimate(p, m)
	if err != nil {
		return err
	}
	return addrspace.Check(demand.Bytes)
}

// cores remembers GOMAXPROCS as it was before the commands that are running.
var cores struct {
	sync.Mutex
	commands, before int
}

// borrowCores lets a command change GOMAXPROCS. The last one to end puts it back.
func borrowCores() (giveBack func()) {
	cores.Lock()
	defer cores.Unlock()
	if cores.commands == 0 {
		cores.before = runtime.GOMAXPROCS(0)
	}
	cores.commands++
	return func() {
		cores.Lock()
		defer cores.Unlock()
		cores.commands--
		if cores.commands == 0 && runtime.GOMAXPROCS(0) != cores.before {
			runtime.GOMAXPROCS(cores.before)
		}
	}
}
