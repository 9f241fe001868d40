package verify

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
	"github.com/collsim/collsim/internal/base/suggest"
)

// Kind classifies a finding.
type Kind string

// The kinds that are always faults.
const (
	OutOfBounds        = Kind(fault.OutOfBounds)
	InputModified      = Kind(fault.InputModified)
	Panic         Kind = "panic"
	Timeout       Kind = "timeout"
	Unmatched          = Kind(fault.Unmatched)
	SizeMismatch       = Kind(fault.SizeMismatch)
	Deadlock           = Kind(fault.Deadlock)
	Race               = Kind(fault.Race)
	Uninitialized      = Kind(fault.Uninitialized)
	WrongResult        = Kind(fault.WrongResult)
	Symmetry      Kind = "symmetry" // the ranks do not do the same, as the algorithm claims
)

// The kinds that are warnings, unless Options.Require or the algorithm's own
// declaration makes them faults.
const (
	RankOrder Kind = "rank-order" // operands are not reduced in rank order
	Identical Kind = "identical"  // ranks hold differently associated sums
	Int32     Kind = "int32"      // a byte count or offset is past 2^31-1

	Displacements Kind = "displacements" // it fails if a v-collective's blocks have gaps or another order
	MixedTypes    Kind = "mixed-types"   // it fails if ranks describe the same data by different datatypes
	SendOverlap   Kind = "send-overlap"  // a send's buffer is reused before the send is waited for
)

// The kinds of warning that come from the reader of a file; docs/formats.md explains them.
const (
	MessageOrder = Kind(fault.MessageOrder) // only the order of lines says which messages match
	LinkSlots    = Kind(fault.LinkSlots)    // links need more slots than the protocol has; always a fault
	InputReused  = Kind(fault.InputReused)  // the input buffer serves as scratch
	LoaderLimit  = Kind(fault.LoaderLimit)  // MSCCL would refuse the file; a fault if it would run it wrongly
)

var warnings = []Kind{
	RankOrder, Identical, Int32, Displacements, MixedTypes, SendOverlap, MessageOrder, LinkSlots, InputReused, LoaderLimit,
	Kind(fault.OrderUnchecked), Kind(fault.OneNIC),
}

// kinds is the order of reporting: a cause before what may follow from it.
var kinds = []Kind{
	OutOfBounds, InputModified, Panic, Timeout, Unmatched, SizeMismatch, Deadlock, Race, Uninitialized, WrongResult,
	Symmetry, Displacements, MixedTypes, SendOverlap, RankOrder, Identical, Int32,
}

func (k Kind) isWarning() bool { return slices.Contains(warnings, k) }

// ParseWarning returns the kind of warning with the given name.
func ParseWarning(name string) (Kind, error) {
	if k := Kind(name); k.isWarning() {
		return k, nil
	}
	var names []string
	for _, k := range warnings {
		names = append(names, string(k))
	}
	return "", suggest.Unknown("kind of warning", name, names)
}

// A Finding is a fault or a warning.
type Finding struct {
	Kind Kind `json:"kind"`
	// Message says what is wrong in its first line. Further lines give the
	// operations involved, each with its rank, step and source line.
	Message string `json:"message"`
	// Reproduce is a command line that finds it again.
	Reproduce string `json:"reproduce"`
	// Pattern, after a sweep, says which cases show it.
	Pattern string `json:"pattern,omitempty"`
	// File, Line, Rank and Step place the first operation that the message names,
	// as far as they are known. Step is its index in the rank's listing.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Rank *int   `json:"rank,omitempty"`
	Step *int   `json:"step,omitempty"`

	program *coll.Program
	steps   *[]step // a pointer keeps findings comparable
}

// Steps yields the rank and the index of each operation that the message describes.
func (f Finding) Steps() iter.Seq2[int, int] {
	return func(yield func(rank, index int) bool) {
		if f.steps == nil {
			return
		}
		for _, s := range *f.steps {
			if !yield(s.rank, s.index) {
				return
			}
		}
	}
}

// Program returns the program that shows the finding, or nil if the call has none.
func (f Finding) Program() *coll.Program { return f.program }

func (f Finding) String() string {
	text := fmt.Sprintf("%s: %s", f.Kind, f.Message)
	if f.Pattern != "" {
		text += "\nseen on " + f.Pattern
	}
	return strings.ReplaceAll(text+"\nreproduce: "+f.Reproduce, "\n", "\n  ")
}

// A Report lists the first finding of each kind.
type Report struct {
	Faults, Warnings []Finding
}

// OK reports whether there is no fault.
func (r Report) OK() bool { return len(r.Faults) == 0 }

// finding is a Finding whose text is put together only when it is wanted.
type finding struct {
	kind Kind
	text func(*teller) string
	// call is the number of the call that shows it.
	call int
	// flaw is set if a file's reader has found it.
	flaw *coll.Flaw
}

// findings holds at most one finding of each kind.
type findings []finding

func (fs findings) has(k Kind) bool {
	return slices.ContainsFunc(fs, func(f finding) bool { return f.kind == k })
}

func (fs findings) hasFault() bool {
	return slices.ContainsFunc(fs, func(f finding) bool { return !f.kind.isWarning() })
}

func (fs *findings) add(k Kind, text func(*teller) string) { fs.put(finding{kind: k, text: text}) }

func (fs *findings) put(f finding) {
	if !fs.has(f.kind) {
		*fs = append(*fs, f)
	}
}

// inTermsOf puts the warnings of a file's reader first, and gives the findings the kinds of its format.
func (fs findings) inTermsOf(s *coll.Schedule) (all findings) {
	if s == nil {
		return fs
	}
	for i := range s.Warnings {
		w := &s.Warnings[i]
		all.put(finding{kind: Kind(w.Kind), flaw: w, text: func(*teller) string { return w.Message }})
	}
	for _, f := range fs {
		f.kind = cmp.Or(Kind(s.Kinds[string(f.kind)]), f.kind)
		all.put(f)
	}
	return all
}

// settled orders the findings. It drops those about values if the order of
// operations is at fault, or the run was cut short before that was known: they
// might hold for one interleaving only.
func (fs findings) settled(cutShort bool) findings {
	slices.SortFunc(fs, func(a, b finding) int { return slices.Index(kinds, a.kind) - slices.Index(kinds, b.kind) })
	if !cutShort && !fs.has(Race) && !fs.has(Unmatched) {
		return fs
	}
	return slices.DeleteFunc(fs, func(f finding) bool {
		return f.kind == WrongResult || f.kind == Uninitialized || f.kind == RankOrder || f.kind == Identical
	})
}
