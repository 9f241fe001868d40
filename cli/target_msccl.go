package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/format/msccl"
	"github.com/collsim/collsim/verify"
)

// mscclParams declares the parameters of every MSCCL file.
var mscclParams = &coll.Algorithm{
	File:   "an MSCCL file",
	Params: []coll.Param{{Name: "slots", Default: coll.Inf, Min: 1, Doc: "one-chunk messages that a link holds"}},
}

// An mscclTarget is an MSCCL file with its parameters.
type mscclTarget struct {
	*msccl.File
	path  string
	slots int
}

// readMSCCL reads FILE or FILE:K=V,... and adds the -p flags; shared is as for parseSettings.
func (s *selection) readMSCCL(arg string, shared bool) (*mscclTarget, error) {
	path, own := cutFile(arg)
	settings, err := parseSettings(mscclParams, s.params, shared)
	if err == nil && own != "" {
		settings, err = parseSettings(mscclParams, strings.Split(own, ","), false)
	}
	if err := cmp.Or(err, s.alone(path)); err != nil {
		return nil, err
	}
	f, err := openSchedule(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	t := &mscclTarget{path: path}
	if settings["slots"] != coll.Inf {
		t.slots = settings["slots"]
	}
	t.File, err = msccl.Read(f, path)
	return t, err
}

// bindMSCCL returns the program for a call that Fit has made of the one that was asked for.
func (s *selection) bindMSCCL(t *mscclTarget, asked, fitted coll.Call) (*coll.Program, error) {
	if own, _ := t.Call(); fitted.Count != asked.Count {
		s.warnOnce(fmt.Sprintf("%s cuts its data into equal chunks, so counts are rounded up to a multiple of %d",
			t.path, own.Count))
	}
	schedule, err := t.Schedule(fitted, t.slots)
	if schedule == nil || err == nil {
		return s.replay(schedule, err)
	}
	// The file runs as it is written, but not in MSCCL.
	misrun := err
	p, err := s.replay(schedule, nil)
	switch {
	case err != nil:
		return nil, err
	case !s.verifies:
		s.warnOnce(misrun.Error())
	case !hasFault(p): // which would be the plainer one to report
		return nil, misrun
	}
	return p, nil
}

func hasFault(p *coll.Program) bool {
	report, err := verify.Check(context.Background(), p, verify.Options{Repeat: verify.RepeatNever})
	return err == nil && !report.OK()
}

// mscclProgram is program for an MSCCL file. Of two modes that the flags leave open, it takes the one in place.
func (s *selection) mscclProgram(arg string, count func(kind coll.Collective, members int) int) (*coll.Program, error) {
	programs, err := s.mscclPrograms(arg, count)
	if err != nil {
		return nil, err
	}
	return programs[0], nil
}

// mscclPrograms returns a program for each mode that an MSCCL file declares and the flags leave open, in place first.
// Only verify gets more than one. The flags scale and place the call.
func (s *selection) mscclPrograms(arg string, count func(coll.Collective, int) int) ([]*coll.Program, error) {
	t, err := s.readMSCCL(arg, false)
	if err != nil {
		return nil, err
	}
	own, named := t.Call()
	apart := t.OutOfPlace()
	bothModes := apart != nil && named && s.inPlace == nil && s.verifies
	if apart != nil && !valueOr(s.inPlace, true) {
		t.File = apart
	}
	s.adoptShape(&own)
	calls, err := s.calls(own.Collective, s.ranks, func(members int) []int {
		return []int{max(1, count(own.Collective, members)/own.Count) * own.Count}
	})
	if err != nil {
		return nil, err
	}
	if len(calls) > 1 {
		return nil, errors.New(
			"this command takes one team size and one count for an MSCCL file: use compare for several")
	}
	fitted, err := t.Fit(calls[0])
	if err != nil {
		return nil, fmt.Errorf("%w: leave out the flag that asks otherwise", err)
	}
	first, err := s.bindMSCCL(t, calls[0], fitted)
	if err != nil {
		return nil, err
	}
	if !bothModes {
		return []*coll.Program{first}, nil
	}
	t.File = apart
	fitted.InPlace = false
	second, err := s.bindMSCCL(t, calls[0], fitted)
	if err != nil {
		return nil, err
	}
	return []*coll.Program{first, second}, nil
}

// fileArguments returns the arguments that name a file's program again; p is nil if it has none.
func (s *selection) fileArguments(arg string, p *coll.Program) string {
	words := []string{shell.Path(arg)}
	if !isMSCCL(arg) {
		return words[0]
	}
	shaped := slices.ContainsFunc(s.given, func(flag string) bool { return flag != "param" })
	if p != nil && len(p.Parts()) > 0 && shaped {
		words = append(words, p.Parts()[0].Call.Flags())
	}
	if p != nil && msccl.IsSecondMode(p.Stored()) {
		words = append(words, "--inplace=false")
	}
	for _, item := range s.params {
		words = append(words, "-p", shell.Word(item))
	}
	return strings.Join(words, " ")
}
