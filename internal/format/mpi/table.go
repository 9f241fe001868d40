// Package mpi writes algorithms as one C file on top of MPI's point-to-point calls. The file has a table of
// steps for each rank, whose offsets are functions of the count, and a small interpreter from the folder runtime.
package mpi

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
)

// An Amount is an offset or a length for the count q·Period + r: PerQ·q, plus a column's entry for r.
type Amount struct{ PerQ, Column int }

// A Family is what an algorithm does on one team for all counts that give it the same shape.
type Family struct {
	Collective    coll.Collective
	Ranks, Period int
	// From and To bound the counts that it serves, and Remainders has theirs. Each column of Extras
	// has an entry for each remainder.
	From, To   int
	Remainders []int
	Extras     [][]int
	// Amounts are what the listings' offsets and lengths stand for, and Rooms the scratch of each rank in each.
	Amounts []Amount
	Rooms   []int
	// Listings has for each root the call out of place and in place. Either is nil if it is not supported.
	Listings [][2]*Listing
}

// A Listing is one call. In its spans, Off and Len are indices of [Family.Amounts], and all scratch is one
// buffer. The Dst of a buffered send is room for its copy.
type Listing struct {
	Programs []coll.RankProgram
	// AtFront is [coll.Call.MPILayout].
	AtFront bool
	// LongerReceives is set if a receive may leave the end of its span as it was.
	LongerReceives bool
}

// A Table is a family as the C file holds it.
type Table struct {
	kind          coll.Collective
	ranks, period int
	remainders    []int
	extras        [][]int
	// programs are distinct. index has the number of one by root, mode and rank, or -1.
	programs [][]step
	index    []int
	// The scratch of any rank is at most roomPerQ·q + room.
	roomPerQ, room int
	requests       int
}

type stepKind uint8

const (
	isend stepKind = iota
	irecv
	send
	recv
	wait
	copyStep
	reduceStep
)

type step struct {
	kind               stepKind
	request, peer, tag int
	to, from           place
	length             Amount
}

type place struct {
	buffer coll.BufferKind
	at     Amount
}

// ownTag is for a rank's messages to itself that pack data. It is the largest tag that every MPI has.
const ownTag = 32767

// Steps returns how many the table holds.
func (t *Table) Steps() (n int) {
	for _, p := range t.programs {
		n += len(p) + 1
	}
	return n
}

// Remainders returns the table's period, and the remainders of the counts that it serves.
func (t *Table) Remainders() (period int, served []int) { return t.period, t.remainders }

// Serves reports whether the table has steps for a count and a root.
func (t *Table) Serves(count, root int) bool {
	return t.index[2*root*t.ranks] >= 0 && slices.Contains(t.remainders, count%t.period)
}

// amount returns perQ·q + extra(r).
func (t *Table) amount(perQ int, extra func(row int) int) Amount {
	column := make([]int, len(t.remainders))
	for row := range column {
		column[row] = extra(row)
	}
	i := slices.IndexFunc(t.extras, func(other []int) bool { return slices.Equal(other, column) })
	if i < 0 {
		i = len(t.extras)
		t.extras = append(t.extras, column)
	}
	return Amount{perQ, i}
}

// blocks returns n times the count.
func (t *Table) blocks(n int) Amount {
	return t.amount(n*t.period, func(row int) int { return n * t.remainders[row] })
}

// plus returns the sum of two amounts.
func (t *Table) plus(a, b Amount) Amount {
	return t.amount(a.PerQ+b.PerQ, func(row int) int { return t.extras[a.Column][row] + t.extras[b.Column][row] })
}

// need makes sure that there is scratch up to an amount.
func (t *Table) need(a Amount) {
	t.roomPerQ = max(t.roomPerQ, a.PerQ)
	t.room = max(t.room, slices.Max(t.extras[a.Column]))
}

// checkWidths refuses numbers that do not fit into the ints of the C file.
func (t *Table) checkWidths() error {
	most := max(t.room, t.roomPerQ)
	note := func(n int) { most = max(most, n, -n) }
	for _, column := range t.extras {
		note(slices.Min(column))
		note(slices.Max(column))
	}
	for _, program := range t.programs {
		for _, s := range program {
			if s.tag >= ownTag {
				return fmt.Errorf("it uses more than the %d channels that MPI has tags for: reuse some", ownTag)
			}
			note(s.length.PerQ)
			note(s.to.at.PerQ)
			note(s.from.at.PerQ)
		}
	}
	if most > math.MaxInt32 {
		return errors.New("an offset has a fixed part of 2^31 elements or more: use smaller pieces")
	}
	return nil
}
