package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// An Error is why a job has ended early. Its first line gives the cause.
type Error struct {
	Text string
	// Usage is set if the job was started wrongly, and did not fail.
	Usage bool
}

func (e *Error) Error() string { return e.Text }

// A Wait is what a rank was doing when it was halted.
type Wait struct {
	Rank int
	// Peer is the rank that it waited for, or -1.
	Peer int
	// Text follows "rank N". It is empty if the rank does not answer.
	Text string
	// InOperation is set if Text names an operation of the program.
	InOperation bool
}

const mostLines = 8

// explain adds to a cause the ranks that do not answer, and what the others
// wait for. Those that wait for a suspect come first.
func explain(cause string, suspects []int, waits []Wait) string {
	for _, w := range waits {
		if w.Text == "" {
			suspects = append(suspects, w.Rank)
		}
	}
	order := func(w Wait) int {
		return slices.Index([]bool{w.Text == "", slices.Contains(suspects, w.Peer), w.InOperation, true}, true)
	}
	slices.SortFunc(waits, func(a, b Wait) int { return cmp.Or(order(a)-order(b), a.Rank-b.Rank) })
	lines := []string{cause}
	for _, w := range waits[:min(len(waits), mostLines)] {
		lines = append(lines, fmt.Sprintf("rank %d %s", w.Rank, cmp.Or(w.Text, "hangs: it does not answer")))
	}
	if len(waits) > mostLines {
		lines = append(lines, fmt.Sprintf("and %d more", len(waits)-mostLines))
	}
	return strings.Join(lines, "\n  ")
}
