// Package site finds the source lines of the algorithm that is running.
package site

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

const (
	module = "github.com/collsim/collsim/"
	// most is how many lines are given. An operation is often issued by a
	// shared helper, and then the line that matters is a caller's.
	most = 3
)

// A Stop is the panic with which a back end ends an algorithm at an operation, to
// learn its source lines. It starts with those of Here; a script that it passes adds its own.
type Stop struct{ Lines string }

// Here returns the innermost source lines of the algorithm on the calling
// stack, as in "algos/ring.go:21, from algos/allreduce.go:40". Those are the
// frames between the back end's call into package coll and the algorithm's.
func Here() string {
	var pcs [64]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	var lines []string
	inside := false // past the frames that received the operation
	for more := true; more && len(lines) < most; {
		var f runtime.Frame
		f, more = frames.Next()
		name, ours := strings.CutPrefix(f.Function, module)
		switch {
		case strings.HasPrefix(name, "coll.(*Program)."), strings.HasPrefix(name, "internal/coro."), strings.HasPrefix(name, "internal/script."):
			more = false
		case ours && strings.HasPrefix(name, "coll."):
			inside = true
		case inside && !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "internal/packed."):
			dir, file := path.Split(f.File)
			lines = append(lines, fmt.Sprintf("%s:%d", path.Join(path.Base(dir), file), f.Line))
		}
	}
	return strings.Join(lines, ", from ")
}
