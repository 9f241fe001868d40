package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/traces"
)

// mscclParams declares the parameters of every MSCCL file.
var mscclParams = &coll.Algorithm{
	File:   "an MSCCL file",
	Params: []coll.Param{{Name: "slots", Default: coll.Inf, Min: 1, Doc: "one-chunk messages that a link holds"}},
}

// An mscclTarget is an MSCCL file with its parameters.
type mscclTarget struct {
	*traces.MSCCL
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
	if err = cmp.Or(err, s.alone(path)); err != nil {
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
	t.MSCCL, err = traces.ReadMSCCL(f, path)
	return t, err
}

// bindMSCCL returns the program for a call that Fit has made of the one that was asked for.
func (s *selection) bindMSCCL(t *mscclTarget, asked, fitted coll.Call) (*coll.Program, error) {
	if own, _ := t.Call(); fitted.Count != asked.Count {
		s.warnOnce(fmt.Sprintf("%s cuts its data into equal chunks, so counts are rounded up to a multiple of %d", t.path, own.Count))
	}
	return s.replay(t.Schedule(fitted, t.slots))
}

// mscclProgram is program for an MSCCL file. The flags scale and place its call.
func (s *selection) mscclProgram(arg string, count func(kind coll.Collective, members int) int) (*coll.Program, error) {
	t, err := s.readMSCCL(arg, false)
	if err != nil {
		return nil, err
	}
	own, _ := t.Call()
	s.adoptShape(&own)
	calls, err := s.calls(own.Collective, s.ranks, func(members int) []int {
		return []int{max(1, count(own.Collective, members)/own.Count) * own.Count}
	})
	if err != nil {
		return nil, err
	}
	if len(calls) > 1 {
		return nil, errors.New("this command takes one team size and one count for an MSCCL file: use compare for several")
	}
	fitted, err := t.Fit(calls[0])
	if err != nil {
		return nil, fmt.Errorf("%w: leave out the flag that asks otherwise", err)
	}
	return s.bindMSCCL(t, calls[0], fitted)
}

// fileArguments returns the arguments that name a file's program again; p is nil if it has none.
func (s *selection) fileArguments(arg string, p *coll.Program) string {
	words := []string{shellWord(arg)}
	if !isMSCCL(arg) {
		return words[0]
	}
	if p != nil && len(p.Parts()) > 0 && slices.ContainsFunc(s.given, func(flag string) bool { return flag != "param" }) {
		call := &p.Parts()[0].Call
		if words = append(words, call.Flags()); !call.InPlace && slices.Contains(s.given, "inplace") {
			words = append(words, "--inplace=false")
		}
	}
	for _, item := range s.params {
		words = append(words, "-p", item)
	}
	return strings.Join(words, " ")
}
