package emit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/collsim/collsim/cli/internal/study/diff"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/format/msccl"
	"github.com/collsim/collsim/verify"
)

// MSCCL returns the XML of an algorithm, as it runs the first of some counts that fits the loader. If there are none,
// it takes counts of about a megabyte that most cuts divide. Unless the mode is given, it prefers out of place.
func MSCCL(ctx context.Context, s *Source, counts []int) (*Output, error) {
	call := s.Call
	if counts == nil {
		counts = roundCounts(call)
	}
	if s.Root != nil && call.Collective.Rooted() {
		call.Root = *s.Root
	}
	var first error
	for _, call.Count = range counts {
		p, err := s.Bind(call)
		if isRefusal(err) && s.InPlace == nil && call.Collective.HasInPlace() {
			inPlace := call
			inPlace.InPlace = true
			if other, failure := s.Bind(inPlace); failure == nil {
				p, err = other, nil
			}
		}
		var out *Output
		if err == nil {
			out, err = xmlOf(ctx, s.Name, p)
		}
		_, overLimit := errors.AsType[*msccl.LimitError](err)
		if !overLimit && !isRefusal(err) {
			return out, err
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// roundCounts returns some with many divisors. The vector of each has a megabyte or a few.
func roundCounts(call coll.Call) (counts []int) {
	p, elements := call.Ranks, 1<<20/call.DType.Size()
	if call.Collective.HasBlocks() {
		elements /= p
	}
	for _, count := range []int{p * 720, p, p * 5040, p * p, 1, p * max(1, p-1)} {
		for count < elements {
			count *= 2
		}
		counts = append(counts, count)
	}
	return counts
}

func xmlOf(ctx context.Context, name string, p *coll.Program) (*Output, error) {
	size, err := estimate.Of(p, nil)
	if err != nil {
		return nil, err
	}
	call := p.Parts()[0].Call
	if err := msccl.CheckSize(size.Ops, call.Ranks); err != nil {
		return nil, err
	}
	if report, err := verify.Check(ctx, p, verify.Options{Repeat: verify.RepeatNever, SelfTimed: true}); err != nil {
		return nil, err
	} else if !report.OK() {
		return nil, &FaultError{name, report.Faults[0]}
	}
	written, err := msccl.Write(name, p)
	if err != nil {
		return nil, err
	}
	if err := readXML(ctx, name, p, written); err != nil {
		return nil, err
	}
	mode := map[bool]string{true: "in place", false: "out of place"}[call.InPlace || !call.Collective.HasInPlace()]
	if call.Collective.Rooted() {
		mode += fmt.Sprint(", with root ", call.Root)
	}
	out := &Output{Text: written.Text, Sampled: 1, Proved: 1, ReadBack: 1}
	out.Serves = []string{
		fmt.Sprintf("%v on %s, %s, in the shape that it has at the %v count %d", call.Collective,
			units.Plural(call.Ranks, "rank"), mode, call.DType, call.Count),
		fmt.Sprintf("MSCCL takes it for calls of up to 128 MiB that divide into its %s",
			units.Plural(written.Chunks, "chunk")),
	}
	if written.Recut {
		out.Notes = append(out.Notes, "empty messages are left out and long ones are cut, as MSCCL needs")
	}
	return out, nil
}

// readXML holds a file to the loader's rules, to the verifier, and to the program that it was written from.
func readXML(ctx context.Context, name string, original *coll.Program, written *msccl.Written) error {
	call := original.Parts()[0].Call
	call.MPILayout = false
	file, err := msccl.Read(strings.NewReader(written.Text), "the file")
	if err != nil {
		return err
	}
	schedule, err := file.Schedule(call, 0)
	if err != nil {
		return misread(name, &call, err.Error())
	} else if len(schedule.Warnings) > 0 {
		return misread(name, &call, schedule.Warnings[0].Error())
	}
	program, err := schedule.Program()
	if err != nil {
		return err
	}
	if report, err := verify.Check(ctx, program, verify.Options{}); err != nil {
		return err
	} else if !report.OK() {
		return misread(name, &call, string(report.Faults[0].Kind)+": "+report.Faults[0].Message)
	} else if written.Recut {
		return nil
	}
	text, err := diff.First(diff.Side{Name: name, Program: original}, diff.Side{Name: "the file", Program: program})
	if text != "" {
		return misread(name, &call, text)
	}
	return err
}
