package script

import (
	"go.starlark.net/starlark"

	"github.com/collsim/collsim/coll"
)

// A step is an algorithm of the registry with its parameters, as a script calls it.
type step struct {
	opaque
	alg      *coll.Algorithm
	settings coll.Settings
	call     *starlark.Builtin
}

func newStep(in arguments) starlark.Value {
	alg := must(in.thread.run.script.registry.Find(must(coll.ParseCollective(in.text(0))), in.text(1)))
	s := &step{alg: alg, settings: coll.Settings{}}
	if in.given(2) {
		for key, v := range argument[*starlark.Dict](in, 2, `a dict, such as {"radix": 4}`).Entries() {
			p := must(alg.Param(string(as[starlark.String](key, "a parameter's name", "a string"))))
			s.settings[p.Name] = paramValue(p, v)
		}
	}
	s.call = define("c a? dst? src? root?", s.run).bind(alg.String(), nil)
	return s
}

func (*step) Type() string        { return "builtin" }
func (s *step) String() string    { return s.alg.String() }
func (s *step) Name() string      { return s.alg.String() }
func (*step) AttrNames() []string { return []string{"supports"} }

func (s *step) CallInternal(t *starlark.Thread, values starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	return s.call.CallInternal(t, values, named)
}

func (s *step) Attr(name string) (starlark.Value, error) {
	if name != "supports" {
		return nil, nil
	}
	return define("ranks a", func(in arguments) starlark.Value {
		in.thread.run.log.See()
		if _, refusal := s.prepare(in.int(0), s.whole(in, 1)); refusal != nil {
			return starlark.String(refusal.Error())
		}
		return nil
	}).bind(name, nil), nil
}

// prepare gives the arguments the step's parameters, and says if it refuses them.
func (s *step) prepare(ranks int, a coll.Args) (_ coll.Args, refusal error) {
	a.Params = must(s.alg.Resolve(s.settings, ranks, a.Nodes))
	if s.alg.Supports != nil {
		refusal = s.alg.Supports(ranks, a)
	}
	return a, refusal
}

// whole returns the script's own call, which argument i hands over.
func (s *step) whole(in arguments, i int) coll.Args {
	a := argument[*args](in, i, "the script's own a; give buffers by name, as dst= and src=")
	if a.of.Collective != s.alg.Collective {
		failf("%v cannot take over this %v: give its buffers by name, as dst= and src=", s.alg, a.of.Collective)
	}
	return a.Args
}

func (s *step) run(in arguments) starlark.Value {
	c := in.comm(0)
	var a coll.Args
	if !in.given(1) {
		a = s.part(c, in)
	} else if a = s.whole(in, 1); in.given(2) || in.given(3) || in.given(4) || c.nodes != a.Nodes {
		failf("a describes the whole call on the whole team: on a view or on other buffers, leave it out and give dst=, " +
			"src= and root=")
	}
	a, refusal := s.prepare(c.Size(), a)
	if refusal != nil {
		failf("%v does not support this call: %w; refuse such calls in the script's supports", s.alg, refusal)
	}
	in.thread.run.log.See()
	s.alg.Run(c.Comm, a)
	in.thread.run.operated()
	return nil
}

// part returns the arguments for buffers and a view of the script's choice. Such a step only sums.
func (s *step) part(c *comm, in arguments) coll.Args {
	outer := &in.thread.run.args
	kind := s.alg.Collective
	p := c.Size()
	a := coll.Args{
		Root: in.int(4), DType: outer.DType, Memory: outer.Memory, Vector: outer.Vector, Repeat: outer.Repeat,
		Nodes: c.nodes, Set: coll.ActiveSet{Stride: 1, Size: p},
	}
	if outer.Op != coll.Avg {
		a.Op = outer.Op
	}
	if a.Nodes == nil {
		a.Nodes = coll.EvenPlacement(p, p)
	}
	if a.Root < 0 || a.Root >= p {
		failf("root %d is not a rank of this team of %d", a.Root, p)
	}
	if !kind.HasData() {
		return a
	}
	form, isRoot := forms[kind], c.Rank() == a.Root
	var dst, src coll.Blocks
	if isRoot || !form.rootOut {
		a.Dst, dst = s.buffer(in, 2, form.manyOut, p)
	}
	if kind == coll.Bcast {
		a.Src = a.Dst
	} else if isRoot || !form.rootIn {
		a.Src, src = s.buffer(in, 3, form.manyIn, p)
	}
	// mine is the part of each buffer that is as long as the other, and in place the same.
	mine := [2]coll.Span{a.Dst, a.Src}
	a.Count = a.Src.Len
	if form.manyIn && !form.manyOut {
		a.Count = a.Dst.Len
	}
	switch {
	case form.manyIn && form.manyOut:
		a.Count /= p
	case !isRoot && (form.rootIn || form.rootOut):
		mine = [2]coll.Span{}
	case form.manyIn:
		mine[1] = src.At(c.Rank())
	case form.manyOut:
		mine[0] = dst.At(c.Rank())
	}
	if mine[0].Len != mine[1].Len && kind != coll.Alltoallv {
		failf("%v on %d ranks cannot take dst=%v with src=%v: their lengths do not fit", s.alg, p, a.Dst, a.Src)
	}
	if a.InPlace() && mine[0] != mine[1] {
		failf("dst=%v and src=%v share a buffer but are not in place: give the same range, or the rank's own block, "+
			"or two buffers", a.Dst, a.Src)
	}
	if kind.HasCounts() {
		a.Count = 0
		a.Displaced = !isPacked(src, a.Src) || !isPacked(dst, a.Dst)
		return a.WithBlocks(src, dst)
	}
	return a
}

// buffer reads the argument dst or src, which has a block for each of p ranks if many is set.
func (s *step) buffer(in arguments, i int, many bool, p int) (coll.Span, coll.Blocks) {
	name := in.of.params[i]
	if !in.given(i) {
		failf("%v needs a buffer: give %s=", s.alg, name)
	}
	if many && s.alg.Collective.HasCounts() {
		cut := argument[*blocks](in, i, "blocks, such as a.dst.split(c.size)").cut
		if cut.Len() != p {
			failf("%s has %d blocks: give one for each of the %d ranks", name, cut.Len(), p)
		}
		lo, hi := cut.At(0).Off, 0
		for block := range p {
			lo, hi = min(lo, cut.At(block).Off), max(hi, cut.At(block).End())
		}
		return coll.Span{Buf: cut.At(0).Buf, Off: lo, Len: hi - lo}, cut
	}
	whole := in.span(i)
	if many && whole.Len%p != 0 {
		failf("%s=%v does not cut into %d equal blocks: use %vv, and give it %s.split(c.size)", name, whole, p,
			s.alg.Collective, name)
	}
	return whole, whole.Split(p)
}

// isPacked reports whether blocks lie one after the other from the start of a span.
func isPacked(blocks coll.Blocks, whole coll.Span) bool {
	next := whole.Off
	for i := range blocks.Len() {
		if blocks.At(i).Off != next {
			return false
		}
		next = blocks.At(i).End()
	}
	return true
}

// forms says which buffers of a collective hold a block for each rank, and which only the root has.
var forms = map[coll.Collective]struct{ manyIn, manyOut, rootIn, rootOut bool }{
	coll.Allgather: {manyOut: true}, coll.Allgatherv: {manyOut: true},
	coll.Alltoall: {manyIn: true, manyOut: true}, coll.Alltoallv: {manyIn: true, manyOut: true},
	coll.Gather: {manyOut: true, rootOut: true}, coll.Gatherv: {manyOut: true, rootOut: true},
	coll.Scatter: {manyIn: true, rootIn: true}, coll.Scatterv: {manyIn: true, rootIn: true},
	coll.ReduceScatter: {manyIn: true}, coll.ReduceScatterv: {manyIn: true},
	coll.Reduce: {rootOut: true},
}
