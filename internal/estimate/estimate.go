// Package estimate sizes up a program from a sample of its ranks, and holds
// the limits above which a job is refused.
package estimate

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/addrspace"
	"github.com/collsim/collsim/internal/base/units"
)

// The limits; docs/limits.md lists them for users.
const (
	// RankOps is the most operations of one rank.
	RankOps = 1 << 24
	// Memory is the most bytes that a job may be expected to need.
	Memory = 8 << 30
	// SimOps, VerifyOps and StoredOps are the most operations to simulate, to
	// verify, and to write out or hold whole.
	SimOps    = 8e9
	VerifyOps = 2e8
	StoredOps = 1e8
)

// A Size is what a program is expected to amount to, over all ranks.
type Size struct {
	Ops, Messages float64
	// Open is the sum of the most requests that each rank has in flight.
	Open float64
	// Lanes is the sum of the most lanes that each rank has beside its main one.
	Lanes float64
	// Long is the number of lanes that run too long to be recorded in one go.
	Long float64
	// Blocks is set if the class of any operation names a block of a kernel.
	Blocks bool
	// Endless is set if a rank exceeds RankOps. The rest are then lower bounds.
	Endless bool
	// Longest is that rank.
	Longest int
}

// A TooLargeError refuses a job.
type TooLargeError struct {
	Reason string
	// Err is the error behind it, if there is one.
	Err error
}

func (e *TooLargeError) Unwrap() error { return e.Err }

func (e *TooLargeError) Error() string { return e.Reason }

// TooLarge returns the error for a job that has more of something than is allowed.
func TooLarge(job, has, limit string) error {
	return &TooLargeError{Reason: fmt.Sprintf("the job is too large to %s: it has %s, and the limit is %s; "+
		"use fewer ranks or fragments, or an algorithm with fewer steps", job, has, limit)}
}

// Check returns a [*TooLargeError] if the size exceeds ops, or memory exceeds Memory.
// It also refuses more memory than the process may map.
func (s Size) Check(job string, ops, memory float64) error {
	switch {
	case s.Endless:
		return TooLarge(job, "at least "+units.Count(s.Messages)+" messages and a rank "+
			"with more than "+units.Count(RankOps)+" operations", "that many for a rank")
	case s.Ops > ops:
		return TooLarge(job, "about "+units.Count(s.Messages)+" messages in "+units.Count(s.Ops)+" operations",
			units.Count(ops)+" operations")
	case memory > Memory:
		return TooLarge(job, "about "+units.Count(s.Messages)+" messages that need "+units.Volume(memory)+" of memory",
			units.Volume(Memory))
	}
	return addrspace.Check(memory)
}

// Of records the root and up to 12 other ranks. The error is a [*coll.PanicError].
// watch, if not nil, is told each rank as it starts and each of its operations.
func Of(p *coll.Program, watch func(rank, ops int)) (Size, error) {
	members, root := coll.ActiveSet{Stride: 1, Size: p.Ranks()}, 0
	if parts := p.Parts(); len(parts) == 1 && p.Stored() == nil {
		members = parts[0].Call.Members()
		if parts[0].Call.Collective.Rooted() {
			root = members.Member(parts[0].Call.Root)
		}
	}
	var size Size
	others := members.Size - 1
	samples := min(others, 1+others/64, 12)
	if p.Stored() != nil {
		samples = others
	}
	err := size.Add(p, members.Rank(root), 0, 1, watch)
	for i := 1; i <= samples && err == nil && !size.Endless; i++ {
		offset := i
		if samples < others { // the golden ratio keeps clear of the strides of trees
			_, fraction := math.Modf(float64(i) * math.Phi)
			offset = 1 + int(fraction*float64(others))
		}
		before := size.Ops
		err = size.Add(p, members.Rank((root+offset)%members.Size), 0, float64(others)/float64(samples), watch)
		if i == 1 && (size.Ops-before)*float64(samples) > SimOps && samples < others {
			size.Scale(float64(samples)) // far too large: more samples would only delay the refusal
			break
		}
	}
	return size, err
}

// Scale multiplies the counts.
func (s *Size) Scale(by float64) {
	s.Ops *= by
	s.Messages *= by
	s.Open *= by
	s.Lanes *= by
	s.Long *= by
}

var errEnough = errors.New("the rank has too many operations")

// longLane is about the number of operations from which a lane keeps a stack.
const longLane = 256

// Add counts one rank as weight ranks, in the call with the number repeat. watch is as for Of.
func (s *Size) Add(p *coll.Program, rank, repeat int, weight float64, watch func(rank, ops int)) error {
	if watch == nil {
		watch = func(int, int) {}
	}
	watch(rank, 0)
	var ops, messages, open, peak int
	var tags uint64 // which of 64 classes of channel are used: about the number of lanes
	r := coll.Recorder{Repeat: repeat, Visit: func(op *coll.Op) {
		open = max(0, open-len(op.After))
		if op.IsMessage() {
			open++
			peak, tags = max(peak, open), tags|1<<(op.Tag%64)
		}
		s.Blocks = s.Blocks || op.Class.Worker != coll.OnCPU
		if op.Kind == coll.OpSend {
			messages++
		}
		ops++
		if ops > RankOps {
			panic(errEnough)
		}
		watch(rank, ops)
	}}
	err := r.Record(p, rank)
	if errors.Is(err, errEnough) {
		s.Endless = true
		s.Longest = rank
		err = nil
	}
	s.Ops += weight * float64(ops)
	s.Messages += weight * float64(messages)
	s.Open += weight * float64(peak)
	s.Lanes += weight * float64(r.Lanes)
	if ops > longLane {
		s.Long += weight * float64(min(bits.OnesCount64(tags), 5))
	}
	return err
}
