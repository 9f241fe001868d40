package script

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"go.starlark.net/starlark"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/coro"
	"github.com/collsim/collsim/internal/stream/probe"
	"github.com/collsim/collsim/internal/stream/site"
)

// A run is one rank's pass through a script. Its lanes take turns, so they share it without locks.
type run struct {
	script *script
	rank   int // -1 at the top level and in supports
	args   coll.Args
	// kept lists the functions that the declaration holds on to.
	kept []starlark.Value
	// stalled counts the ticks of [Watch] since the interpreter last made progress.
	stalled atomic.Int32
	// log is set in a sweep.
	log *probe.Log
	meter
}

// A thread interprets one lane.
type thread struct {
	starlark.Thread
	run   *run
	depth int // of lanes within lanes
}

const threadKey = "t"

// threadOf returns the thread that calls a Go function, which must defer locate.
func threadOf(st *starlark.Thread) *thread {
	t := st.Local(threadKey).(*thread)
	t.run.stalled.Store(outside)
	return t
}

func (s *script) start(rank, ranks int, a coll.Args) *thread {
	return (&run{script: s, rank: rank, args: a, meter: newMeter(ranks, &a)}).newThread(0)
}

func (r *run) newThread(depth int) *thread {
	t := &thread{run: r, depth: depth}
	t.SetLocal(threadKey, t)
	t.SetMaxExecutionSteps(stride)
	t.OnMaxSteps = func(*starlark.Thread) { t.checkpoint() }
	t.Print = func(_ *starlark.Thread, text string) {
		if r.rank >= 0 {
			text = fmt.Sprintf("rank %d: %s", r.rank, text)
		}
		r.stalled.Store(outside) // the log may be a pipe that is full
		defer r.stalled.Store(0)
		r.script.printing.Lock()
		defer r.script.printing.Unlock()
		fmt.Fprintln(r.script.log, text)
	}
	return t
}

// lane returns the thread for a lane that t starts.
func (t *thread) lane() *thread {
	if t.depth == maxLaneDepth {
		failf("lanes are nested %d deep: end the recursion", maxLaneDepth)
	}
	t.run.idle = 0
	t.checkpoint() // a lane too short for one of its own counts as well
	return t.run.newThread(t.depth + 1)
}

// call runs a function of the script. It panics with a [*coll.PanicError] if that fails.
func (t *thread) call(f starlark.Callable, values ...starlark.Value) starlark.Value {
	if t.depth == 0 {
		defer t.run.watched()()
	}
	t.run.stalled.Store(0)
	defer t.run.stalled.Store(outside)
	result, err := starlark.Call(&t.Thread, f, values, nil)
	t.check(err)
	return result
}

// remedies complete Starlark's own errors, each found by a part of its text.
var remedies = [][2]string{
	{"frozen", "ranks and lanes run side by side, so globals and what lanes capture cannot change; " +
		"make a copy inside the function"},
	{"invalid slice operand span", "write s.slice(lo, hi)"},
	{"invalid slice operand blocks", "write blocks.range(lo, hi)"},
	{"invalid call of non-function (int)", "c.rank and c.size are numbers, so leave out the ( )"},
}

func (t *thread) check(err error) {
	if err == nil {
		return
	}
	crash := &coll.PanicError{Rank: t.run.rank, Value: err, Site: t.run.script.path}
	if failure, ok := errors.AsType[*starlark.EvalError](err); ok {
		crash.Site = lines("", failure.CallStack)
	}
	for _, remedy := range remedies {
		if strings.Contains(err.Error(), remedy[0]) {
			crash.Value = fmt.Errorf("%w: %s", err, remedy[1])
		}
	}
	panic(crash)
}

// locate, when deferred, returns to the interpreter, and adds the script's lines to a panic that passes through.
func (t *thread) locate() {
	t.run.stalled.Store(0)
	r := recover()
	switch e := r.(type) {
	case nil:
		return
	case *site.Stop:
		e.Lines = lines(e.Lines, t.CallStack())
	case *coll.PanicError:
		e.Rank, e.Site = t.run.rank, lines(e.Site, t.CallStack())
	default:
		if !coro.Stopped(r) {
			r = &coll.PanicError{Rank: t.run.rank, Value: r, Site: lines("", t.CallStack())}
		}
	}
	panic(r)
}

// lines continues a site with the innermost lines of a script's stack.
func lines(inner string, stack starlark.CallStack) string {
	const most, joint = 4, ", from "
	var all []string
	if inner != "" {
		all = strings.Split(inner, joint)
	}
	for i := 0; i < len(stack) && len(all) < most; i++ {
		at := stack.At(i).Pos
		if line := fmt.Sprintf("%s:%d", at.Filename(), at.Line); at.Line > 0 && (all == nil || all[len(all)-1] != line) {
			all = append(all, line)
		}
	}
	return strings.Join(all, joint)
}

// A script has lines of its own, which thread adds.
func init() { site.Mark("", site.Driver) }
