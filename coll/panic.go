package coll

import (
	"errors"
	"fmt"

	"github.com/collsim/collsim/internal/stream/coro"
	"github.com/collsim/collsim/internal/stream/site"
)

// ErrEndless is within the [PanicError] of a script that was stopped at a limit of time or memory.
var ErrEndless = errors.New("look for a loop that does not end")

// A PanicError says that an algorithm panicked, or misused its [Comm].
type PanicError struct {
	// Rank is -1 where it is not known.
	Rank  int
	Value any
	// Site is the source line in the algorithm, with those of its callers.
	Site string
}

func (e *PanicError) Error() string {
	who := "the algorithm"
	if e.Rank >= 0 {
		who = fmt.Sprintf("rank %d", e.Rank)
	}
	where := ""
	if e.Site != "" {
		where = " at " + e.Site
	}
	if errors.Is(e, ErrEndless) {
		return fmt.Sprintf("%s is stopped%s: %v", who, where, e.Value)
	}
	return fmt.Sprintf("%s panics%s: %v", who, where, e.Value)
}

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

func asPanicError(rank int, recovered any) *PanicError {
	if coro.Stopped(recovered) {
		panic(recovered)
	}
	e, ok := recovered.(*PanicError)
	if !ok {
		e = &PanicError{Rank: rank, Value: recovered, Site: site.Here()}
	}
	return e
}

// catch, when deferred, turns a panic into an error.
func catch(rank int, err *error) {
	if r := recover(); r != nil {
		*err = asPanicError(rank, r)
	}
}

// rethrow, when deferred, notes where a panic arose before it leaves its
// coroutine, and the stack is lost.
func rethrow(rank int) {
	if r := recover(); r != nil {
		panic(asPanicError(rank, r))
	}
}

func init() {
	site.Mark("", site.Receiver)
	site.Mark("(*Program).", site.Driver)
}
