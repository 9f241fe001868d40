package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/stream/probe"
)

// A variation is another way to make the same call, which MPI allows and many
// algorithms never meet. A fault that only a variation shows is a warning.

var variationKinds = []Kind{Displacements, MixedTypes}

// appliesTo reports whether a kind of variation exists for a call. The ranks of
// a reduction must all name the same datatype.
func (k Kind) appliesTo(call *coll.Call) bool {
	kind := call.Collective
	if k == Displacements {
		return kind.HasDispls() && call.Displs == nil
	}
	return kind.HasData() && !kind.Reduces() && call.Displs == nil && call.Members().Size > 1
}

// checkVariations returns the first finding of a kind among the variations of a
// sound program, and how many it has checked. limit, if not 0, bounds the cost of each.
func (c *checker) checkVariations(ctx context.Context, p *coll.Program, k Kind, limit int) ([]Finding, int, error) {
	if p.Stored() != nil || len(p.Parts()) != 1 || !k.appliesTo(&p.Parts()[0].Call) {
		return nil, 0, nil
	}
	v := varier{checker: c, ctx: ctx, program: p, part: &p.Parts()[0], kind: k, limit: limit}
	if k == Displacements {
		v.displace()
	} else {
		v.mixTypes()
	}
	return v.found, v.checked, v.err
}

type varier struct {
	*checker
	ctx     context.Context
	program *coll.Program
	part    *coll.Part
	kind    Kind
	limit   int

	found   []Finding
	checked int
	err     error
}

// faults checks a program, and reports whether that was possible.
func (v *varier) faults(p *coll.Program, explain bool) ([]Finding, bool) {
	if v.err != nil || v.found != nil {
		return nil, false
	}
	a := attempt{explain: explain}
	if v.limit > 0 {
		a.log = &probe.Log{Limit: v.limit}
	}
	report, err := v.check(v.ctx, p, a)
	if refusalIn(err) == nil && !errors.Is(err, probe.ErrCostly) {
		v.err = err
	}
	return slices.DeleteFunc(report.Faults, func(f Finding) bool { return f.Kind.isWarning() }), err == nil
}

// try checks one variation; when says what it is.
func (v *varier) try(p *coll.Program, when string) {
	faults, ok := v.faults(p, false)
	if ok {
		v.checked++
	}
	if len(faults) == 0 {
		return
	}
	faults, _ = v.faults(p, true)
	if len(faults) > 0 {
		f := faults[0]
		f.Kind, f.Message = v.kind, fmt.Sprintf("%s, it has the fault %s: %s", when, f.Kind, f.Message)
		f.Reproduce = v.options.reproduce(v.program, finding{kind: v.kind})
		v.found = []Finding{f}
	}
}

// bind returns nil for a call that is not valid, or that the algorithm refuses.
func (v *varier) bind(call coll.Call) *coll.Program {
	p, _ := coll.Bind(v.part.Algorithm, call, v.part.Settings)
	return p
}

// displace tries blocks with gaps, in reverse, and rotated with gaps.
func (v *varier) displace() {
	call := v.part.Call
	p := call.Members().Size
	length := func(i int) int {
		if call.Counts == nil {
			return call.Count
		}
		return call.Counts[i]
	}
	for style := range 3 {
		call.Displs = displacements(p, style, length)
		if call.Collective == coll.Alltoallv { // each buffer has its own
			call.Displs = nil
			for row := range p {
				call.Displs = append(call.Displs, displacements(p, style+row, func(to int) int { return length(row*p + to) })...)
			}
			for row := range p {
				call.Displs = append(call.Displs, displacements(p, style+row+1, func(from int) int {
					return length(from*p + row)
				})...)
			}
		}
		if program := v.bind(call); program != nil {
			v.try(program, "with the blocks at the displacements "+units.Ints(call.Displs))
		}
	}
}

func displacements(p, style int, length func(block int) int) []int {
	starts, next := make([]int, p), 0
	for i := range p {
		block := []int{i, p - 1 - i, (i + 1) % p}[style%3]
		next += []int{1 + i%2, 0, 2}[style%3]
		starts[block] = next
		next += length(block)
	}
	return starts
}

// mixTypes has some ranks use a datatype with or without gaps, and then one of another size.
func (v *varier) mixTypes() {
	own := v.part.Call
	other := own
	other.Vector = vectors[number(!own.Vector.HasGaps(coll.MaxBytes))]
	v.mix(other, map[bool]string{true: "a datatype with gaps", false: "a datatype without gaps"}[other.Vector.Block > 0])
	for _, dtype := range []coll.DType{coll.Float64, coll.Uint8} {
		if other, ok := retyped(own, dtype); ok && dtype.Size() != own.DType.Size() {
			v.mix(other, fmt.Sprintf("elements of %s, not %d", units.Plural(dtype.Size(), "byte"), own.DType.Size()))
		}
	}
}

// retyped returns the call that has the same bytes in another type, if they are whole elements of it.
func retyped(call coll.Call, dtype coll.DType) (coll.Call, bool) {
	whole := true
	convert := func(count int) int {
		bytes := count * call.DType.Size()
		whole = whole && bytes%dtype.Size() == 0
		return bytes / dtype.Size()
	}
	call.Count, call.Counts = convert(call.Count), slices.Clone(call.Counts)
	for i, n := range call.Counts {
		call.Counts[i] = convert(n)
	}
	call.DType = dtype
	return call, whole
}

// mix has the first member, the last, and then all but the first make another call.
func (v *varier) mix(call coll.Call, what string) {
	other := v.bind(call)
	if other == nil {
		return
	}
	if faults, ok := v.faults(other, false); !ok || len(faults) > 0 {
		return // it is no fault of the mixture
	}
	members := call.Members()
	for _, odd := range unique([][2]int{{0, 1}, {members.Size - 1, members.Size}, {1, members.Size}}) {
		m := mixture(slices.Repeat([]*coll.Program{v.program}, call.Ranks))
		var ranks []int
		for member := odd[0]; member < odd[1]; member++ {
			m[members.Rank(member)] = other
			ranks = append(ranks, members.Rank(member))
		}
		slices.Sort(ranks)
		if p, err := m.program(); err == nil {
			v.try(p, fmt.Sprintf("where %s the same data by %s", ranksThat(ranks, " describes", " describe"), what))
		}
	}
}

// A mixture has the program that each rank follows.
type mixture []*coll.Program

// program writes the mixture out, in the smallest of its elements.
func (m mixture) program() (*coll.Program, error) {
	finest := slices.MinFunc(m, func(a, b *coll.Program) int { return a.DType().Size() - b.DType().Size() })
	s := &coll.Schedule{Calls: []coll.Call{finest.Parts()[0].Call}, Source: m, LongerReceives: finest.LongerReceives()}
	s.Calls[0].Vector = coll.Vector{}
	for rank, p := range m {
		own, err := p.Rank(rank)
		if err != nil {
			return nil, err
		}
		scale := p.DType().Size() / finest.DType().Size()
		for i := range own.Scratch {
			own.Scratch[i].Len *= scale
		}
		for i := range own.Ops {
			op := &own.Ops[i]
			for _, span := range []*coll.Span{&op.Dst, &op.A, &op.B} {
				span.Off, span.Len = span.Off*scale, span.Len*scale
			}
		}
		s.Programs = append(s.Programs, own)
	}
	return s.Program()
}

// Where implements [coll.Source].
func (m mixture) Where(rank, op int) string {
	t := teller{program: m[rank]}
	t.step(step{rank: rank, index: op})
	return t.site
}

// vary looks for a kind of variation's finding among the cases that a search has
// proved, and returns it for the smallest case. It reports whether it could check any.
func (h *hunt) vary(k Kind) (found []Finding, checked bool) {
	fails := func(tc testCase) bool {
		out, _ := h.within(tc, h.modest(tc.call.Ranks))
		p, err := coll.Bind(h.alg, tc.call, tc.settings)
		if err != nil || !out.checked() || len(out.faults) > 0 {
			return false
		}
		more, n, err := h.checker.checkVariations(h.ctx, p, k, 4*h.modest(tc.call.Ranks))
		h.spent += (2 + 2*n) * (out.cost + overhead + 10*tc.call.Ranks)
		checked = checked || n > 0
		if more != nil {
			found = more
		}
		h.err = errors.Join(h.err, err)
		return more != nil
	}
	h.until = h.spent + h.effort/10
	for _, tc := range h.varied() {
		if h.over() {
			break
		}
		if k.appliesTo(&tc.call) && fails(tc) {
			fails(h.shrink(tc, fails))
			break
		}
	}
	return found, checked
}

// varied returns the cases whose variations are tried: some plain ones, the leads, and then any.
func (h *hunt) varied() (cases []testCase) {
	var drafts []draft
	for i, d := range slices.Concat(h.supported, h.supported) {
		if h.countIsOpen() {
			d.count = []int{6, 1, 1 << 10, 2*d.ranks + 2, 1<<18 + 2}[i%5]
		}
		d.root, d.inPlace = i, i%2
		d.spread, d.salt = i/2%spreads, i
		drafts = append(drafts, d)
	}
	for _, d := range slices.Concat(drafts, h.leads) {
		if tc, ok := h.build(d); ok && d.ranks <= max(DefaultRanks, h.small[0]) {
			cases = append(cases, tc)
		}
	}
	for _, i := range h.random.Perm(len(h.outcomes)) {
		if o := &h.outcomes[i]; o.checked() && o.call.Ranks <= DefaultRanks {
			cases = append(cases, o.testCase)
		}
	}
	return cases
}
