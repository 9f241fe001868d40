package script

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/probe"
)

// span is a [coll.Span] in a script. Starlark's own slices would clamp a range
// that leaves it, and so hide the fault; it has a method instead.
type span coll.Span

func (span) Type() string                               { return "span" }
func (s span) String() string                           { return coll.Span(s).String() }
func (span) Freeze()                                    {}
func (s span) Truth() starlark.Bool                     { return s.Len != 0 }
func (s span) Hash() (uint32, error)                    { return uint32(s.Off*31 + s.Len), nil }
func (span) AttrNames() []string                        { return spanClass.names() }
func (s span) Attr(name string) (starlark.Value, error) { return spanClass.attr(s, name) }

func spanMethod(params string, body func(s coll.Span, in arguments) starlark.Value) *function {
	return define(params, func(in arguments) starlark.Value { return body(coll.Span(in.self.(span)), in) })
}

var spanClass = class[span]{
	fields: map[string]func(span) starlark.Value{
		"len": func(s span) starlark.Value { return starlark.MakeInt(s.Len) },
		"off": func(s span) starlark.Value { return starlark.MakeInt(s.Off) },
	},
	methods: map[string]*function{
		"slice": spanMethod("lo hi", func(s coll.Span, in arguments) starlark.Value {
			return span(s.Slice(in.int(0), in.int(1)))
		}),
		"first": spanMethod("n", func(s coll.Span, in arguments) starlark.Value { return span(s.First(in.int(0))) }),
		"overlaps": spanMethod("other", func(s coll.Span, in arguments) starlark.Value {
			return starlark.Bool(s.Overlaps(in.span(0)))
		}),
		"split": spanMethod("n", func(s coll.Span, in arguments) starlark.Value {
			return &blocks{cut: s.Split(in.int(0))}
		}),
		"split_by": spanMethod("counts", func(s coll.Span, in arguments) starlark.Value {
			return &blocks{cut: s.SplitBy(in.ints(0))}
		}),
	},
}

// blocks is a [coll.Blocks] in a script: a list of spans whose index wraps around.
type blocks struct {
	opaque
	cut coll.Blocks
}

func (*blocks) Type() string                               { return "blocks" }
func (b *blocks) String() string                           { return fmt.Sprintf("blocks(%d)", b.Len()) }
func (b *blocks) Len() int                                 { return b.cut.Len() }
func (b *blocks) Iterate() starlark.Iterator               { return &blockIterator{b.cut, 0} }
func (*blocks) AttrNames() []string                        { return blocksClass.names() }
func (b *blocks) Attr(name string) (starlark.Value, error) { return blocksClass.attr(b, name) }

func (b *blocks) Get(index starlark.Value) (starlark.Value, bool, error) {
	if n, ok := index.(starlark.Int); ok && b.Len() > 0 {
		if i, fits := n.Int64(); fits {
			return span(b.cut.At(int(i))), true, nil
		}
	}
	return nil, false, fmt.Errorf("%v has no block %.60s: give a whole number, and divide with //", b, brief(index))
}

type blockIterator struct {
	cut  coll.Blocks
	next int
}

func (*blockIterator) Done() {}

func (it *blockIterator) Next(v *starlark.Value) bool {
	if it.next >= it.cut.Len() {
		return false
	}
	*v, it.next = span(it.cut.At(it.next)), it.next+1
	return true
}

var blocksClass = class[*blocks]{
	fields: map[string]func(*blocks) starlark.Value{
		"longest": func(b *blocks) starlark.Value { return starlark.MakeInt(b.cut.Longest()) },
	},
	methods: map[string]*function{
		"range": define("lo hi", func(in arguments) starlark.Value {
			return span(in.self.(*blocks).cut.Range(in.int(0), in.int(1)))
		}),
		"on": define("span", func(in arguments) starlark.Value {
			return &blocks{cut: in.self.(*blocks).cut.On(in.span(0))}
		}),
	},
}

// args is a [coll.Args] in a script.
type args struct {
	opaque
	coll.Args
	of  *coll.Algorithm
	log *probe.Log
}

func (*args) Type() string                               { return "args" }
func (a *args) String() string                           { return fmt.Sprintf("args(src=%v, dst=%v)", a.Src, a.Dst) }
func (*args) AttrNames() []string                        { return argsClass.names() }
func (a *args) Attr(name string) (starlark.Value, error) { return argsClass.attr(a, name) }

func argsMethod(params string, body func(a *args, in arguments) starlark.Value) *function {
	return define(params, func(in arguments) starlark.Value { return body(in.self.(*args), in) })
}

var argsClass = class[*args]{
	fields: map[string]func(*args) starlark.Value{
		"src":       func(a *args) starlark.Value { return span(a.Src) },
		"dst":       func(a *args) starlark.Value { return span(a.Dst) },
		"count":     func(a *args) starlark.Value { return starlark.MakeInt(a.Count) },
		"root":      func(a *args) starlark.Value { return starlark.MakeInt(a.Root) },
		"op":        func(a *args) starlark.Value { return starlark.String(a.Op.String()) },
		"dtype":     func(a *args) starlark.Value { return starlark.String(a.DType.String()) },
		"elem_size": func(a *args) starlark.Value { return starlark.MakeInt(a.DType.Size()) },
		"memory":    func(a *args) starlark.Value { return starlark.String(a.Memory.String()) },
		"inplace":   func(a *args) starlark.Value { return starlark.Bool(a.InPlace()) },
		"displaced": func(a *args) starlark.Value { return starlark.Bool(a.Displaced) },
		"repeat": func(a *args) starlark.Value {
			a.log.See()
			return starlark.MakeInt(a.Repeat)
		},
		"nodes":  func(a *args) starlark.Value { return starlark.MakeInt(a.Nodes.Nodes()) },
		"params": func(a *args) starlark.Value { return params{args: a} },
	},
	methods: map[string]*function{
		"src_blocks": argsMethod("c", func(a *args, in arguments) starlark.Value {
			return &blocks{cut: a.SrcBlocks(in.comm(0).Comm)}
		}),
		"dst_blocks": argsMethod("c", func(a *args, in arguments) starlark.Value {
			return &blocks{cut: a.DstBlocks(in.comm(0).Comm)}
		}),
		"extent": argsMethod("n", func(a *args, in arguments) starlark.Value {
			return starlark.MakeInt(a.Vector.Extent(in.int(0)))
		}),
		"node_ranks": argsMethod("node", nodeRanks),
	},
}

func nodeRanks(a *args, in arguments) starlark.Value {
	node := in.int(0)
	if node < 0 || node >= a.Nodes.Nodes() {
		failf("there is no node %d: give 0 to %d", node, a.Nodes.Nodes()-1)
	}
	ranks := make([]starlark.Value, a.Nodes.Size(node))
	if a.log != nil {
		a.log.Spend(len(ranks) / 16)
	}
	for i := range ranks {
		ranks[i] = starlark.MakeInt(a.Nodes.Rank(node, i))
	}
	return starlark.NewList(ranks)
}

// params has an attribute for each declared parameter.
type params struct {
	opaque
	args *args
}

func (params) Type() string     { return "params" }
func (p params) String() string { return fmt.Sprint("params", p.AttrNames()) }

func (p params) AttrNames() (names []string) {
	for _, declared := range p.args.of.Params {
		names = append(names, declared.Name)
	}
	return names
}

func (p params) Attr(name string) (starlark.Value, error) {
	declared, err := p.args.of.Param(name)
	switch {
	case err != nil:
		return nil, err
	case declared.Choices != nil:
		return starlark.String(p.args.Params.Text(name)), nil
	}
	return starlark.MakeInt(p.args.Params.Int(name)), nil
}
