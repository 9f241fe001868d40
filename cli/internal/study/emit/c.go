package emit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/study/diff"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/format/mpi"
	"github.com/collsim/collsim/verify"
)

// An Output is a file that has been read back and proved.
type Output struct {
	Text string
	// Serves and Notes say in a few lines which calls it runs itself, and what else its users must know.
	Serves, Notes []string
	// Sampled counts were compared with the algorithm, and Proved of its calls went through the verifier.
	// ReadBack calls of the file itself did too.
	Sampled, Proved, ReadBack int
}

// A Compiler makes an algorithm of the function collsim_COLL in a C text. The caller ends it with done.
type Compiler func(text string, kind coll.Collective) (alg *coll.Algorithm, done func(), err error)

const (
	// MostSteps is the most that a C file holds. A compiler needs about a gigabyte for them.
	MostSteps = 600_000
	// readBudget is the operations that reading back one rule may take, beyond its first two calls.
	readBudget = 60_000
)

// Steps returns how many a plan adds to a C file, at most.
func (p *Plan) Steps() (n int) {
	for _, r := range p.Rules {
		n += r.Table.Steps()
	}
	return n
}

// C returns the file with some plans, which have one dtype, and a function for each of kinds.
func C(ctx context.Context, title string, kinds []coll.Collective, plans []*Plan, compile Compiler) (*Output, error) {
	out, file := &Output{}, &mpi.File{Collectives: kinds, Word: 1}
	counted, steps := map[*Source]bool{}, 0
	for _, p := range plans {
		file.Word = p.Call.DType.Size()
		file.Rules = append(file.Rules, p.Rules...)
		if !counted[p.Source] { // an algorithm may win on several ranges
			steps += p.Steps()
			out.Sampled += p.Sampled
			out.Proved += p.Proved
		}
		counted[p.Source] = true
		out.Serves = append(out.Serves, p.describe()...)
		note := p.Name + " may give ranks different floating-point bits, since they group their sums differently"
		if p.Unequal && !slices.Contains(out.Notes, note) {
			out.Notes = append(out.Notes, note)
		}
	}
	if steps > MostSteps {
		return nil, fmt.Errorf("the file would hold %d steps, and the limit is %d: give fewer or smaller teams",
			steps, MostSteps)
	}
	file.Heading = heading(title, kinds, out)
	out.Text = file.String()
	for _, kind := range kinds {
		if err := out.readBack(ctx, kind, plans, compile); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func heading(title string, kinds []coll.Collective, out *Output) []string {
	lines := []string{title + ". Written by collsim; change the algorithm, not this file.", ""}
	for _, kind := range kinds {
		lines = append(lines, fmt.Sprintf("collsim_%v has the arguments of %s.", kind, mpi.Function(kind)))
	}
	lines = append(lines, "Buffers must be in host memory, and all ranks must have one byte order.", "",
		"Link it into a program, or have it stand in for MPI's own:",
		"    mpicc -O2 -shared -fPIC -DCOLLSIM_PMPI FILE.c -o libcollsim.so",
		`    mpiexec -n N env LD_PRELOAD="$PWD"/libcollsim.so ./program`,
		"Add -DCOLLSIM_TRACE to see which calls it runs.", "", "It runs")
	for _, line := range out.Serves {
		lines = append(lines, "    "+line)
	}
	lines = append(lines, "and likewise on other datatypes. All other calls go to the library,",
		"as do operators that do not commute.", "",
		"Offsets were inferred from sample counts, and checked on others. That is no proof for every count.")
	return append(lines, out.Notes...)
}

// describe says which calls a plan serves, in the terms of its own type.
func (p *Plan) describe() []string {
	type span struct{ from, to, period, remainders int }
	var spans []span
	var roots []int
	for _, r := range p.Rules {
		if r.Width != 0 {
			continue
		}
		from, to := p.countsOf(r)
		period, remainders := r.Table.Remainders()
		if n := len(spans); n > 0 && spans[n-1].from == from {
			spans[n-1].remainders += len(remainders)
		} else {
			spans = append(spans, span{from, to, period, len(remainders)})
		}
		roots = append(roots, p.roots(r)...)
	}
	var parts []string
	for i := 0; i < len(spans); i++ {
		s := spans[i]
		for ; i+1 < len(spans) && s.remainders == s.period && spans[i+1].from == s.to+1 &&
			spans[i+1].remainders == spans[i+1].period; i++ {
			s.to = spans[i+1].to
		}
		text := fmt.Sprintf("from %d to %d", s.from, s.to)
		if s.to >= math.MaxInt32 {
			text = fmt.Sprintf("from %d on", s.from)
		}
		if s.remainders < s.period {
			text += fmt.Sprintf(" (only %d in every %d)", s.remainders, s.period)
		}
		parts = append(parts, text)
	}
	if parts == nil {
		return nil
	}
	text := fmt.Sprintf("%v by %s on %s, for %v counts %s", p.Call.Collective, p.Name,
		units.Plural(p.Call.Ranks, "rank"), p.Call.DType, strings.Join(parts, " and "))
	slices.Sort(roots)
	if roots = slices.Compact(roots); p.Call.Collective.Rooted() && len(roots) < p.Call.Ranks {
		text += ", with root " + units.Runs(roots, 8)
	}
	if p.Rules[0].Nodes != nil {
		text += ", where the ranks lie on the nodes as given"
	}
	if p.Remark != "" {
		text += "; " + p.Remark
	}
	return []string{text}
}

// roots returns those that a rule serves.
func (p *Plan) roots(r mpi.Rule) (roots []int) {
	_, remainders := r.Table.Remainders()
	for root := range p.Call.Ranks {
		if (root == 0 || p.Call.Collective.Rooted()) && r.Table.Serves(remainders[0], root) {
			roots = append(roots, root)
		}
	}
	return roots
}

// readBack compiles the file, and holds one of its functions to the verifier and to its algorithms.
func (out *Output) readBack(ctx context.Context, kind coll.Collective, plans []*Plan, compile Compiler) error {
	alg, done, err := compile(out.Text, kind)
	if err != nil {
		return fmt.Errorf("the C file has to be compiled for its proof: %w", err)
	}
	defer done()
	for _, p := range plans {
		for i := 0; p.Call.Collective == kind && i < len(p.Rules); i++ {
			spent := 0.0
			for n, call := range p.callsOf(p.Rules[i]) {
				if n >= 2 && spent > readBudget {
					break
				}
				ops, err := p.readCall(ctx, alg, call)
				if _, tooLarge := errors.AsType[*estimate.TooLargeError](err); tooLarge && n > 0 {
					continue // the address space may be limited
				} else if err != nil {
					return err
				}
				spent += ops + 1000
				out.ReadBack++
			}
		}
	}
	return nil
}

// callsOf returns calls that a rule serves, the most telling first: both its ends, and each root and mode.
func (p *Plan) callsOf(r mpi.Rule) (calls []coll.Call) {
	call := p.Call
	if i := slices.IndexFunc(widths, func(d coll.DType) bool { return d.Size() == r.Width }); i >= 0 {
		call.DType = widths[i]
	}
	from, to := p.countsOf(r)
	to = min(to, math.MaxInt32)
	if !call.Collective.Reduces() || call.Collective.HasBlocks() { // it keeps the recorder's addresses within reach
		to = max(from, min(to, 3<<30/call.DType.Size()))
	}
	period, remainders := r.Table.Remainders()
	roots := p.roots(r)
	for i := range 4 + 2*len(roots) {
		start := from + (min(to-from, 1<<20))*(i/2)/(2+len(roots))
		if i == 1 {
			start = max(from, to-period+1)
		}
		call.Count = firstWith(start, period, remainders[(len(remainders)-1+i*7)%len(remainders)])
		call.Root = roots[(len(roots)-1+i/2)%len(roots)]
		call.InPlace = i%2 == 1 && call.Collective.HasInPlace()
		isWords := r.Width == 1 && !call.Collective.Reduces() && call.Count%p.Call.DType.Size() == 0
		if isWords && r.Table.Serves(call.Count+1, call.Root) {
			call.Count++
		} else if isWords {
			continue
		}
		if call.Count <= to && call.Count <= math.MaxInt32 {
			calls = append(calls, call)
		}
	}
	return calls
}

// readCall proves one call of the compiled file, compares it with the algorithm's, and returns its operations.
func (p *Plan) readCall(ctx context.Context, compiled *coll.Algorithm, call coll.Call) (ops float64, err error) {
	program, err := coll.Bind(compiled, call, nil)
	if err != nil {
		return 0, err
	}
	size, err := estimate.Of(program, nil)
	if err != nil {
		return 0, err
	}
	report, err := verify.Check(ctx, program, verify.Options{SelfTimed: true, Repeat: verify.RepeatNever, Call: 1})
	switch {
	case err != nil:
		return 0, err
	case !report.OK():
		return 0, misread(p.Name, &call, string(report.Faults[0].Kind)+": "+report.Faults[0].Message)
	case p.Largest != 0 && call.Count > p.Largest:
		return size.Ops, nil
	}
	difference := ""
	for range 2 { // a mode may be made of the other
		original, err := p.Bind(call)
		call.InPlace = !call.InPlace && call.Collective.HasInPlace()
		if isRefusal(err) {
			continue
		} else if err != nil {
			return 0, err
		}
		text, err := diff.First(diff.Side{Name: p.Name, Program: original}, diff.Side{Name: "the file", Program: program})
		if err != nil || text == "" {
			return size.Ops, err
		}
		difference = cmp.Or(difference, text)
	}
	return 0, misread(p.Name, &call, cmp.Or(difference, "the algorithm does not support that call"))
}

// misread returns the error for a file that is not the algorithm.
func misread(name string, call *coll.Call, what string) error {
	return fmt.Errorf("what was written departs from %s at %s, so its shape is not fixed there:\n%s",
		name, call.Flags(), what)
}
