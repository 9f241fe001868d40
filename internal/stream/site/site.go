// Package site finds the source lines of the algorithm that is running.
package site

import (
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// most is how many lines are given. An operation is often issued by a
// shared helper, and then the line that matters is a caller's.
const most = 3

// A Role says what the frames of some of collsim's own functions mean on an algorithm's stack.
type Role int

const (
	user Role = iota
	// Receiver frames take an operation from the algorithm.
	Receiver
	// Hidden frames lie between those of the algorithm, and are left out.
	Hidden
	// Driver frames run the algorithm, so no line of it lies beyond them.
	Driver
)

type mark struct {
	prefix string
	role   Role
}

// marks has the longest prefixes first.
var marks = []mark{{"runtime.", Hidden}}

// Mark gives a role to the functions of the calling package whose names start
// with prefix. A package calls it from init, so that it may move to any folder.
func Mark(prefix string, role Role) {
	pc, _, _, _ := runtime.Caller(1)
	name := runtime.FuncForPC(pc).Name()
	marks = append(marks, mark{name[:strings.LastIndex(name, "init.")] + prefix, role})
	slices.SortFunc(marks, func(a, b mark) int { return len(b.prefix) - len(a.prefix) })
}

func roleOf(function string) Role {
	for _, m := range marks {
		if strings.HasPrefix(function, m.prefix) {
			return m.role
		}
	}
	return user
}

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
		switch role := roleOf(f.Function); {
		case role == Driver:
			more = false
		case role == Receiver:
			inside = true
		case role == user && inside:
			dir, file := path.Split(f.File)
			lines = append(lines, fmt.Sprintf("%s:%d", path.Join(path.Base(dir), file), f.Line))
		}
	}
	return strings.Join(lines, ", from ")
}

// First returns the innermost of the source lines that [Here] or a file's reader has given.
func First(lines string) (file string, line int) {
	first, _, _ := strings.Cut(lines, ", from ")
	parts := position.FindStringSubmatch(first)
	if parts == nil {
		return "", 0
	}
	line, _ = strconv.Atoi(parts[2])
	return parts[1], line
}

var position = regexp.MustCompile(`(?s)^(.+?):(\d+)\b`)
