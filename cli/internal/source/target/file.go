package target

import (
	"errors"
	"fmt"
	"io"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/format/msccl"
	"github.com/collsim/collsim/traces"
)

// replay returns the program of a schedule that was read, and passes on what its reader has to say.
func (l *Loader) replay(s *coll.Schedule) (*coll.Program, error) {
	for _, note := range s.Notes {
		l.Note(note)
	}
	for i := range s.Warnings {
		l.Flawed(&s.Warnings[i])
	}
	return s.Program()
}

// A schedule is a JSON file.
type schedule struct {
	Info
	program *coll.Program
}

func (l *Loader) schedule(path, _ string) (Target, error) {
	stored, err := read(path, traces.ReadSchedule)
	if err != nil {
		return nil, err
	}
	own := coll.Call{Collective: coll.Barrier, Ranks: len(stored.Programs)}
	if len(stored.Calls) > 0 {
		own = stored.Calls[0]
	}
	s := &schedule{Info: Info{
		Name: path, Label: path, Takes: OneCall, Collective: own.Collective, Computes: len(stored.Calls) == 1,
		Own: []coll.Call{own}, RanksPerNode: stored.RanksPerNode,
	}}
	s.program, err = l.replay(stored)
	return s, err
}

// Bind takes any call that moves as much among the same ranks.
func (s *schedule) Bind(call coll.Call) (*coll.Program, error) {
	if own := &s.Own[0]; call.Ranks != own.Ranks || call.Members() != own.Members() || call.Bytes() != own.Bytes() {
		return nil, s.refusal(fmt.Errorf("the file holds another call, %s", own.Flags()))
	}
	return s.program, nil
}

// A GOAL file is read only when it is bound, since the loggopsim model reads it in a way of its own.
type GOAL struct {
	Info
	loader *Loader
}

func (l *Loader) goal(path, _ string) (Target, error) {
	return &GOAL{Info{Name: path, Label: path, Takes: AnyMemory, Own: []coll.Call{{Collective: coll.Barrier}}}, l}, nil
}

// Read hands the open file to a function.
func (g *GOAL) Read(parse func(io.Reader) error) error {
	_, err := read(g.Name, func(r io.Reader, _ string) (any, error) { return nil, parse(r) })
	return err
}

// Bind takes only the memory spaces from the call.
func (g *GOAL) Bind(call coll.Call) (*coll.Program, error) {
	stored, err := read(g.Name, traces.ReadGOAL)
	if err != nil {
		return nil, err
	}
	call.Ranks = len(stored.Programs)
	if call.MemoryRanks != nil {
		if err := call.Validate(); err != nil {
			return nil, err
		}
	}
	stored.PlaceData(call.MemoryOf)
	return g.loader.replay(stored)
}

// mscclParams declares the parameters of every MSCCL file.
var mscclParams = &coll.Algorithm{
	File:   "an MSCCL file",
	Params: []coll.Param{{Name: "slots", Default: coll.Inf, Min: 1, Doc: "one-chunk messages that a link holds"}},
}

type mscclFile struct {
	Info
	loader *Loader
	// apart is the file as it runs out of place, if that is a second mode.
	file, apart *msccl.File
	slots       int
}

func (l *Loader) msccl(path, own string) (Target, error) {
	settings, err := parseSettings(mscclParams, l.Params, true)
	if err == nil && own != "" {
		settings, err = parseSettings(mscclParams, items(own), false)
	}
	if err != nil {
		return nil, err
	}
	m := &mscclFile{loader: l}
	if settings["slots"] != coll.Inf {
		m.slots = settings["slots"]
	}
	if m.file, err = read(path, msccl.Read); err != nil {
		return nil, err
	}
	call, named := m.file.Call()
	m.Info = Info{
		Name: path, Label: label(path, own), Takes: AnyCount, Collective: call.Collective, Computes: named,
		Params: mscclParams.Params, Own: []coll.Call{call},
	}
	if m.apart = m.file.OutOfPlace(); m.apart != nil && named {
		call.InPlace = false
		m.Own = append(m.Own, call)
	}
	return m, nil
}

// Bind rounds the count up to whole chunks.
func (m *mscclFile) Bind(call coll.Call) (*coll.Program, error) {
	file := m.file
	if m.apart != nil && !call.InPlace {
		file = m.apart
	}
	fitted, err := file.Fit(call)
	if err != nil {
		return nil, m.refusal(err)
	}
	if fitted.Count != call.Count {
		m.loader.Note(fmt.Sprintf("%s cuts its data into equal chunks, so counts are rounded up to a multiple of %d",
			m.Name, m.Own[0].Count))
	}
	stored, err := file.Schedule(fitted, m.slots)
	if stored == nil {
		return nil, err
	}
	if flaw, ok := errors.AsType[*coll.Flaw](err); ok {
		m.Misrun = flaw
		m.loader.Flawed(flaw)
	}
	return m.loader.replay(stored)
}
