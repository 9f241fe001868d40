package coll

import (
	"errors"
	"fmt"
	"slices"
)

// A Schedule is a program with all of its operations written out.
type Schedule struct {
	// Calls are what it computes, all at once. Without any it only moves
	// bytes, in spans of no buffer.
	Calls []Call
	// Programs has one entry for each rank.
	Programs []RankProgram
	// LongerReceives lets a receive be longer than its message, as MPI does.
	LongerReceives bool

	// Source, if set, finds the operations in the file that they were read from.
	Source Source
	// Warnings are what its reader found, and the operations do not show.
	Warnings []Flaw
	// Kinds renames the verifier's kinds of fault, where the file's format has coarser ones.
	Kinds map[string]string
}

// A Source says where an operation was written, as in "ring.goal:12".
type Source interface {
	Where(rank, op int) string
}

// A Flaw is a finding of a file's reader, with a kind as package verify names
// them. As an error it says that the file is well formed, but cannot run.
type Flaw struct {
	Kind, Message string
	// File and Line say where it is, if that is known. The message says so too.
	File string
	Line int
	// Rank and Step are nil if they are not known. In an MSCCL file they are a
	// GPU and the index of a step in its thread block.
	Rank, Step *int
}

func (f *Flaw) Error() string { return f.Kind + ": " + f.Message }

// A RankProgram is what one rank does. It returns once all operations have completed.
type RankProgram struct {
	Scratch []Scratch
	Ops     []Op
}

// Previous returns for each send the index of the send before it with the same
// peer and tag, whose start it follows, and likewise for each receive. It has
// -1 where there is none.
func (p RankProgram) Previous() []int {
	type link struct {
		kind OpKind
		peer int
		tag  int64
	}
	previous, latest := make([]int, len(p.Ops)), map[link]int{}
	for i := range p.Ops {
		previous[i] = -1
		if op := &p.Ops[i]; op.IsMessage() {
			key := link{op.Kind, op.Peer, op.Tag}
			previous[i], latest[key] = latest[key]-1, i+1
		}
	}
	return previous
}

// Rank writes out one rank of the program.
func (p *Program) Rank(rank int) (RankProgram, error) { return p.RankAfter(rank, 0) }

// RankAfter is like Rank for the start that follows so many others, see [Args.Repeat].
func (p *Program) RankAfter(rank, repeat int) (RankProgram, error) {
	var out RankProgram
	r := Recorder{Repeat: repeat, Visit: func(op *Op) {
		kept := *op
		kept.After, kept.AfterStart = slices.Clone(op.After), slices.Clone(op.AfterStart)
		out.Ops = append(out.Ops, kept)
	}}
	err := r.Record(p, rank)
	out.Scratch = r.Scratch
	return out, err
}

// Schedule writes out the whole program, which takes about 200 bytes an operation.
func (p *Program) Schedule() (*Schedule, error) {
	s := &Schedule{Programs: make([]RankProgram, p.ranks)}
	for i := range p.parts {
		s.Calls = append(s.Calls, p.parts[i].Call)
	}
	for rank := range s.Programs {
		var err error
		if s.Programs[rank], err = p.Rank(rank); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Program returns the program that replays the schedule, which must not change
// afterwards. It checks the schedule's form; whether that is right, spans
// within their buffers included, is for the verifier to say.
func (s *Schedule) Program() (*Program, error) {
	p := &Program{ranks: len(s.Programs), stored: s}
	if p.ranks < 1 || p.ranks > MaxRanks {
		return nil, fmt.Errorf("the schedule has programs for %d ranks: give 1 to %d", p.ranks, MaxRanks)
	}
	for i, call := range s.Calls {
		if err := call.Validate(); err != nil {
			return nil, err
		}
		switch err := call.inPlaceConflict(); {
		case err != nil:
			return nil, err
		case call.Ranks != p.ranks:
			return nil, fmt.Errorf("the schedule is for %d ranks but has %d programs: give one for each rank", call.Ranks, p.ranks)
		case call.DType != s.Calls[0].DType || call.Vector != s.Calls[0].Vector:
			return nil, errors.New("the calls of a schedule must have the same dtype: give their sizes in one")
		}
		p.parts = append(p.parts, Part{Call: call, Layout: newLayout(call, i)})
	}
	for rank, program := range s.Programs {
		for _, scratch := range program.Scratch {
			if int(scratch.Memory) >= len(memoryNames) {
				return nil, fmt.Errorf("rank %d has scratch in an unknown memory space: use the constants of package coll", rank)
			}
			if scratch.Len < 0 || scratch.Len > MaxBytes {
				return nil, fmt.Errorf("rank %d has %d elements of scratch: give 0 to 2^56", rank, scratch.Len)
			}
		}
		for i := range program.Ops {
			if err := program.Ops[i].validate(i, p.ranks); err != nil {
				return nil, fmt.Errorf("rank %d, op %d: %w", rank, i, err)
			}
		}
	}
	return p, nil
}

func (o *Op) validate(index, ranks int) error {
	for _, deps := range [][]int{o.After, o.AfterStart} {
		for _, d := range deps {
			if d < 0 || d >= index {
				return fmt.Errorf("it depends on op %d, which is not an earlier one: list each operation after those it waits for", d)
			}
		}
	}
	switch {
	case int(o.Kind) >= len(opNames):
		return errors.New("its kind is unknown: use the constants of package coll")
	case o.IsMessage() && (o.Peer < 0 || o.Peer >= ranks):
		return fmt.Errorf("peer %d is not in the team: give 0 to %d", o.Peer, ranks-1)
	case o.Tag < 0:
		return fmt.Errorf("tag %d is negative, and there are no wildcards: give 0 or more", o.Tag)
	case o.Kind == OpCalc && o.N < 0:
		return errors.New("calc has a negative duration: give 0 or more")
	case o.Kind == OpDivide && o.N < 1:
		return fmt.Errorf("it divides by %d: give 1 or more", o.N)
	}
	return nil
}
