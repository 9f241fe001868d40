// Package probe lets a sweep look into one run of an algorithm. It bounds what
// the run may cost, and learns which way each condition of a script went.
package probe

import "errors"

// ErrCostly ends a run that has passed its limit.
var ErrCostly = errors.New("the case is too costly")

// An Outcome is a set of ways that a condition went.
type Outcome uint8

// The outcomes. A comparison of two numbers has one of the last three as well.
const (
	False Outcome = 1 << iota
	True
	Less
	Equal
	Greater
)

// A Log belongs to one run of all ranks, which take turns.
type Log struct {
	// Spent and Limit are in operations, or in work that takes about as long.
	Spent, Limit int
	// Outcomes has an entry for each condition of Source, and then one for each of
	// its numbers. So the rows of a table count apart, though one comparison serves them all.
	Outcomes []Outcome
	// Source is set by an algorithm that is a script.
	Source *Source
	// SawNumber is set once a script has read the number of its call, or has handed it on.
	SawNumber bool
}

// See notes that the script may depend on the number of its call. The log may be nil.
func (l *Log) See() {
	if l != nil {
		l.SawNumber = true
	}
}

// Spend adds to the run's cost, and reports whether that is still within the limit.
func (l *Log) Spend(cost int) bool {
	l.Spent += cost
	return l.Spent <= l.Limit
}

// A Source is what the text of a script tells before it runs.
type Source struct {
	Conditions []Condition
	// Numbers are those that it writes out, in ascending order.
	Numbers []int
}

// A Condition is a place where a script tests a value.
type Condition struct {
	// File is the script, or one that it loads.
	File string
	// Then and Else are the lines of the statements that run if it holds, and
	// if it does not. They are 0 where there are none, or they only fail.
	Then, Else int
}
