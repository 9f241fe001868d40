// Package diff says whether two programs for one call are the same algorithm:
// each rank sends the same data to the same ranks in the same pieces, and ends
// with the same sums. Scratch, tags, local copies, timing and the order in which
// a rank adds up its operands do not count.
package diff

import (
	"errors"
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
)

// A Side is one of the two programs.
type Side struct {
	Name    string
	Program *coll.Program
}

// The most operations of a program, and the bytes that each takes here.
const (
	mostOps    = 1e7
	bytesPerOp = 500
)

// First returns the first difference in words, or "" if there is none. In the
// words, r2[0:4] stands for those elements of the input of rank 2.
func First(a, b Side) (string, error) {
	var ranks [2][]rank
	var stuck []string
	for i, side := range []Side{a, b} {
		size, err := estimate.Of(side.Program, nil)
		if err == nil {
			err = size.Check("compare", mostOps, bytesPerOp*size.Ops)
		}
		if err == nil {
			ranks[i], err = follow(side.Program)
		}
		if errors.Is(err, errStuck) {
			stuck = append(stuck, side.Name)
		} else if err != nil {
			return "", fmt.Errorf("%s: %w", side.Name, err)
		}
	}
	if stuck != nil {
		return stuck[0] + " waits for a message that never comes: collsim verify shows where", nil
	}
	if text := firstMessage([2]string{a.Name, b.Name}, ranks); text != "" {
		return text, nil
	}
	for i := range ranks[0] {
		x, y := ranks[0][i].result, ranks[1][i].result
		if x.mark() != y.mark() {
			return fmt.Sprintf("rank %d ends with %v in %s, and with %v in %s", i, x, a.Name, y, b.Name), nil
		}
	}
	return "", nil
}

// firstMessage describes the earliest message that only one side sends.
func firstMessage(names [2]string, ranks [2][]rank) (text string) {
	earliest := -1
	for i := range ranks[0] {
		extra := [2]*message{unshared(i, &ranks[0][i], &ranks[1][i]), unshared(i, &ranks[1][i], &ranks[0][i])}
		for side, m := range extra {
			if m == nil || earliest >= 0 && m.step >= earliest {
				continue
			}
			earliest = m.step
			text = fmt.Sprintf("in %s, rank %d sends %v to rank %d, at step %d\nin %s, ", names[side], i, m.content, m.to,
				m.step, names[1-side])
			if other := extra[1-side]; other != nil {
				text += fmt.Sprintf("it sends %v to rank %d instead, at step %d", other.content, other.to, other.step)
			} else {
				text += "it has no such message"
			}
		}
	}
	return text
}

// unshared returns the first message of a rank that has no like in another version of it.
func unshared(id int, r, other *rank) *message {
	type key struct {
		to   int
		mark uint64
	}
	left := map[key]int{}
	for _, m := range other.sent {
		if m != nil {
			left[key{m.to, m.content.mark()}]++
		}
	}
	for _, m := range r.sent {
		if m == nil || m.to == id { // a message to itself is a copy
			continue
		}
		k := key{m.to, m.content.mark()}
		if left[k] == 0 {
			return m
		}
		left[k]--
	}
	return nil
}
