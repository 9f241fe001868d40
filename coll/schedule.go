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
	// Later is nil, or has for each rank what it does in every start after the first, see [Args.Repeat].
	Later []RankProgram
	// RanksPerNode, if not 0, is how many ranks a full node has. A machine that
	// spreads a node's ranks over its sockets needs to be told.
	RanksPerNode int
	// LongerReceives lets a receive be longer than its message, as MPI does.
	LongerReceives bool

	// Source, if set, finds the operations in the file that they were read from, and LaterSource those of Later.
	Source, LaterSource Source
	// Notes tell people what its reader left out.
	Notes []string
	// Warnings are what its reader found, and the operations do not show.
	Warnings []Flaw
	// Kinds renames the verifier's kinds of fault, where the file's format has coarser ones.
	Kinds map[string]string
}

// Starts returns how many distinct starts of its calls the schedule holds: 2 if it has Later, or else 1.
func (s *Schedule) Starts() int {
	if s.Later != nil {
		return 2
	}
	return 1
}

// Start returns what the ranks do in the start that follows so many others, and its source, which may be nil.
func (s *Schedule) Start(repeat int) ([]RankProgram, Source) {
	if repeat > 0 && s.Later != nil {
		return s.Later, s.LaterSource
	}
	return s.Programs, s.Source
}

// PlaceData puts the spans of no buffer, which count as host memory, into each rank's given memory space.
// Where that is another one, they become spans of a new scratch buffer. It is for a schedule without calls.
func (s *Schedule) PlaceData(memoryOf func(rank int) Memory) {
	for _, programs := range [][]RankProgram{s.Programs, s.Later} {
		for rank := range programs {
			if memory := memoryOf(rank); memory != Host {
				programs[rank].placeData(memory)
			}
		}
	}
}

func (p *RankProgram) placeData(memory Memory) {
	room := Scratch{Memory: memory}
	for i := range p.Ops {
		op := &p.Ops[i]
		for _, span := range [...]*Span{&op.Dst, &op.A, &op.B} {
			if span.Buf.Kind() == NoBuffer && span.Off >= 0 && span.Len > 0 {
				*span = Span{Buf: ScratchBuffer.At(len(p.Scratch)), Len: span.Len}
				room.Len = max(room.Len, span.Len)
			}
		}
	}
	if room.Len > 0 {
		p.Scratch = append(p.Scratch, room)
	}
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

// Schedule writes out the program's first start, which takes about 200 bytes an operation.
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
			return nil, fmt.Errorf("the schedule is for %d ranks but has %d programs: give one for each rank",
				call.Ranks, p.ranks)
		case call.DType != s.Calls[0].DType || call.Vector != s.Calls[0].Vector:
			return nil, errors.New("the calls of a schedule must have the same dtype: give their sizes in one")
		}
		p.parts = append(p.parts, Part{Call: call, Layout: newLayout(call, i)})
	}
	if s.Later != nil && len(s.Later) != p.ranks {
		return nil, fmt.Errorf("the schedule has %d later programs for %d ranks: give one for each",
			len(s.Later), p.ranks)
	}
	for repeat := range s.Starts() {
		programs, _ := s.Start(repeat)
		for rank, program := range programs {
			if err := program.validate(rank, repeat, p.ranks); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

// An OpError says that an operation of a [Schedule] is malformed.
type OpError struct {
	// Repeat is as for [Schedule.Start].
	Rank, Repeat, Op int
	Err              error
}

func (e *OpError) Error() string { return fmt.Sprintf("rank %d, op %d: %v", e.Rank, e.Op, e.Err) }

func (e *OpError) Unwrap() error { return e.Err }

func (p RankProgram) validate(rank, repeat, ranks int) error {
	for _, scratch := range p.Scratch {
		if int(scratch.Memory) >= len(memoryNames) {
			return fmt.Errorf("rank %d has scratch in an unknown memory space: use the constants of package coll", rank)
		}
		if scratch.Len < 0 || scratch.Len > MaxBytes {
			return fmt.Errorf("rank %d has %d elements of scratch: give 0 to 2^56", rank, scratch.Len)
		}
	}
	for i := range p.Ops {
		if err := p.Ops[i].validate(i, ranks); err != nil {
			return &OpError{Rank: rank, Repeat: repeat, Op: i, Err: err}
		}
	}
	return nil
}

func (o *Op) validate(index, ranks int) error {
	for _, deps := range [][]int{o.After, o.AfterStart} {
		for _, d := range deps {
			if d < 0 || d >= index {
				return fmt.Errorf(
					"it depends on op %d, which is not an earlier one: list each operation after those it waits for", d)
			}
		}
	}
	switch {
	case int(o.Kind) >= len(opNames):
		return errors.New("its kind is unknown: use the constants of package coll")
	case int(o.Class.Protocol) >= len(protocolNames):
		return errors.New("its protocol is unknown: use the constants of package coll")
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
