package script

import (
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/collsim/collsim/coll"
)

// comm is a [coll.Comm] in a script.
type comm struct {
	opaque
	coll.Comm
	// nodes is the placement of these ranks, or nil in a view where it is not known.
	nodes *coll.Placement
	// bound keeps the attributes in use, since a loop asks for the same few again and again.
	bound []attribute
}

type attribute struct {
	name  string
	value starlark.Value
}

func (*comm) Type() string        { return "comm" }
func (c *comm) String() string    { return fmt.Sprintf("comm(rank %d of %d)", c.Rank(), c.Size()) }
func (*comm) AttrNames() []string { return commClass.names() }

func (c *comm) Attr(name string) (starlark.Value, error) {
	for i := range c.bound {
		if c.bound[i].name == name {
			return c.bound[i].value, nil
		}
	}
	v, err := commClass.attr(c, name)
	if err == nil {
		c.bound = append(c.bound, attribute{name, v})
	}
	return v, err
}

// placement returns which of the ranks share a node.
func (c *comm) placement() *coll.Placement {
	if c.nodes == nil {
		failf("this view does not know its nodes: take node(), rail() or by_node() first, and other views of that")
	}
	return c.nodes
}

type request struct {
	opaque
	coll.Request
}

func (request) Type() string   { return "request" }
func (request) String() string { return "request" }

type events struct {
	opaque
	coll.Events
}

func (*events) Type() string   { return "events" }
func (*events) String() string { return "events" }

// eventsOf returns the argument of signal or wait_for.
func eventsOf(in arguments) *coll.Events {
	e := argument[*events](in, 0, "made by events()")
	return &e.Events
}

func newEvents(in arguments) starlark.Value {
	if in.thread.run.rank < 0 {
		failf("events belong to one rank: make them inside the function that starts the lanes")
	}
	return &events{}
}

// method defines a method of comm.
func method(params string, body func(c *comm, in arguments) starlark.Value) *function {
	return define(params, func(in arguments) starlark.Value {
		result := body(in.self.(*comm), in)
		in.thread.run.idle = 0 // in a wait, other ranks may have had long turns
		return result
	})
}

// operation defines a method that does local work.
func operation(params string, body func(c *comm, in arguments)) *function {
	return define(params, func(in arguments) starlark.Value {
		body(in.self.(*comm), in)
		if dst := in.span(0); dst.Len != 0 && (len(in.values) > 2 || in.values[1] != in.values[0]) { // else it did nothing
			in.thread.run.operated()
		}
		return nil
	})
}

// message defines send or recv, which take a span or a list of them.
func message(post func(coll.Comm, int, coll.Span) coll.Request,
	postSeveral func(coll.Comm, int, ...coll.Span) coll.Request) *function {
	return define("peer span?", func(in arguments) starlark.Value {
		var r coll.Request
		c := in.self.(*comm).Comm
		if list, ok := in.values[1].(starlark.Iterable); ok {
			var spans []coll.Span
			for v := range starlark.Elements(list) {
				spans = append(spans, coll.Span(as[span](v, "an item of the list", "a span, such as blocks[i]")))
				in.thread.run.operated() // a back end keeps a copy for each
			}
			r = postSeveral(c, in.int(0), spans...)
		} else {
			r = post(c, in.int(0), in.span(1))
		}
		in.thread.run.operated()
		return request{Request: r}
	})
}

var commClass = class[*comm]{
	fields: map[string]func(*comm) starlark.Value{
		"rank": func(c *comm) starlark.Value { return starlark.MakeInt(c.Rank()) },
		"size": func(c *comm) starlark.Value { return starlark.MakeInt(c.Size()) },
	},
	methods: map[string]*function{
		"send":           message(coll.Comm.Send, coll.Comm.SendSpans),
		"recv":           message(coll.Comm.Recv, coll.Comm.RecvSpans),
		"wait":           method("*", wait),
		"reduce":         operation("dst a b", func(c *comm, in arguments) { c.Reduce(in.span(0), in.span(1), in.span(2)) }),
		"copy":           operation("dst src", func(c *comm, in arguments) { c.Copy(in.span(0), in.span(1)) }),
		"copy_with_gaps": operation("dst src", func(c *comm, in arguments) { c.CopyWithGaps(in.span(0), in.span(1)) }),
		"divide":         operation("span n", func(c *comm, in arguments) { c.Divide(in.span(0), in.int(1)) }),
		"scratch": method("n memory?", func(c *comm, in arguments) starlark.Value {
			if in.given(1) {
				return span(c.ScratchIn(must(coll.ParseMemory(in.text(1))), in.int(0)))
			}
			return span(c.Scratch(in.int(0)))
		}),

		"lanes":  method("*", lanes),
		"window": method("n depth lane", window),
		"signal": method("events i", func(c *comm, in arguments) starlark.Value {
			c.Signal(eventsOf(in), in.int(1))
			return nil
		}),
		"wait_for": method("events i", func(c *comm, in arguments) starlark.Value {
			c.Await(eventsOf(in), in.int(1))
			return nil
		}),
		"channel": method("key port? protocol? block?", channel),

		"shift": method("root", func(c *comm, in arguments) starlark.Value { return &comm{Comm: c.Shift(in.int(0))} }),
		"subset": method("start stride size", func(c *comm, in arguments) starlark.Value {
			return &comm{Comm: c.Subset(coll.ActiveSet{Start: in.int(0), Stride: in.int(1), Size: in.int(2)})}
		}),
		"view":    method("ranks", view),
		"by_node": method("", func(c *comm, _ arguments) starlark.Value { return &comm{Comm: c.ByNode(c.placement())} }),
		"node": method("", func(c *comm, _ arguments) starlark.Value {
			node := c.Node(c.placement())
			return &comm{Comm: node, nodes: coll.EvenPlacement(node.Size(), node.Size())}
		}),
		"rail": method("", rail),
	},
}

func wait(c *comm, in arguments) starlark.Value {
	var few [4]coll.Request
	requests := few[:0]
	for _, v := range in.values {
		if r, ok := v.(request); ok {
			requests = append(requests, r.Request)
			continue
		}
		const what, want = "an argument of wait", "what send or recv returned, or a list of those"
		for item := range starlark.Elements(as[starlark.Iterable](v, what, want)) {
			requests = append(requests, as[request](item, what, want).Request)
		}
	}
	c.Wait(requests...)
	return nil
}

// channel keeps what its arguments leave out of c's class.
func channel(c *comm, in arguments) starlark.Value {
	derived, class := c.Channel(in.int(0)), c.CurrentClass()
	if in.given(1) {
		class.Port = coll.PortAt(in.int(1))
	}
	if in.given(2) {
		class.Protocol = must(coll.ParseProtocol(in.text(2)))
	}
	if in.given(3) {
		class.Worker = coll.OnBlock(in.int(3))
	}
	if class != c.CurrentClass() {
		derived = derived.Class(class)
	}
	return &comm{Comm: derived, nodes: c.nodes}
}

func lanes(c *comm, in arguments) starlark.Value {
	bodies := make([]starlark.Callable, len(in.values))
	for i, v := range in.values {
		bodies[i] = asCallable(v, "a lane", 1, "lambda c: ...")
		freeze(v)
	}
	c.Window(len(bodies), len(bodies), func(own coll.Comm, i int) {
		in.thread.lane().call(bodies[i], &comm{Comm: own, nodes: c.nodes})
	})
	return nil
}

func window(c *comm, in arguments) starlark.Value {
	body := in.callable(2, 2, "lambda c, i: ...")
	freeze(body)
	c.Window(in.int(0), in.int(1), func(own coll.Comm, i int) {
		in.thread.lane().call(body, &comm{Comm: own, nodes: c.nodes}, starlark.MakeInt(i))
	})
	return nil
}

func view(c *comm, in arguments) starlark.Value {
	ranks := in.ints(0)
	me := slices.Index(ranks, c.Rank())
	if me < 0 {
		failf("the view lacks this rank, %d: only its members may take it", c.Rank())
	}
	return &comm{Comm: c.View(len(ranks), me, func(i int) int { return ranks[i] })}
}

func rail(c *comm, _ arguments) starlark.Value {
	nodes := c.placement()
	_, local := nodes.Node(c.Rank())
	for node := 0; local > 0 && node < nodes.Nodes(); node++ {
		if nodes.Size(node) <= local {
			failf("node %d has no rank with this rank's index, %d: take rail() on leaders only, "+
				"or refuse uneven nodes in supports", node, local)
		}
	}
	return &comm{Comm: c.Rail(nodes), nodes: coll.EvenPlacement(nodes.Nodes(), 1)}
}
