package pattern

import (
	"fmt"
	"math"

	"github.com/collsim/collsim/coll"
)

// The values of the parameter order.
const (
	sequential = iota
	ordered
	parallel
)

// WithPipeline adds UCC's pipeline parameters to others. Without thresh there is one fragment.
func WithPipeline(params ...coll.Param) []coll.Param {
	return append(params,
		coll.Param{Name: "thresh", Default: coll.Inf, Bytes: true, Try: []int{0, 64},
			Doc: "cut vectors above this many bytes into fragments; the other pipeline parameters need it"},
		coll.Param{Name: "fragsize", Default: coll.Inf, Min: 1, Bytes: true, Try: []int{100},
			Doc: "most bytes in a fragment"},
		coll.Param{Name: "nfrags", Default: 2, Min: 1, Try: []int{1, 3, 5}, Doc: "fewest fragments"},
		coll.Param{Name: "pdepth", Default: 2, Min: 1, Max: 4, Try: []int{1, 3, 4}, Doc: "fragments in flight"},
		coll.Param{Name: "order", Choices: []string{"sequential", "ordered", "parallel"},
			Doc: "a phase waits until that of the fragment before has finished, has started, or not at all"},
	)
}

// Pipeline cuts a vector into fragments that each run a whole algorithm.
type Pipeline struct {
	args             coll.Args
	fragments, depth int
}

// NewPipeline cuts a call as the parameters of [WithPipeline] say.
func NewPipeline(a coll.Args) Pipeline {
	p := Pipeline{args: a, fragments: 1, depth: 1}
	if bytes := a.Count * a.DType.Size(); bytes > a.Params.Int("thresh") {
		p.fragments = max(CeilDiv(bytes, a.Params.Int("fragsize")), a.Params.Int("nfrags"))
		p.depth = min(p.fragments, a.Params.Int("pdepth"))
	}
	return p
}

// PipelineFits refuses a call with too many fragments.
func PipelineFits(_ int, a coll.Args) error {
	if n := NewPipeline(a).fragments; n > math.MaxInt32 {
		return fmt.Errorf("it would take %d fragments; raise fragsize or lower nfrags", n)
	}
	return nil
}

// Longest returns the elements in the first fragment, which no other exceeds.
func (p Pipeline) Longest() int { return CeilDiv(p.args.Count, p.fragments) }

// IsEven reports whether the fragments are equally long, and can be cut into so many equal parts.
func (p Pipeline) IsEven(parts int) bool {
	return p.args.Count%p.fragments == 0 && p.Longest()%parts == 0
}

// A Phase is one stage of a fragment. room is the fragment's scratch, which it
// takes over from the fragment before it in its slot of the window.
type Phase func(c coll.Comm, fragment coll.Args, room coll.Span)

// Run allocates scratch once, room elements for each fragment in flight, and
// takes every fragment through the phases.
func (p Pipeline) Run(c coll.Comm, room int, phases ...Phase) {
	rooms := c.Scratch(p.depth * room).Split(p.depth)
	if p.fragments == 1 {
		for _, run := range phases {
			run(c, p.args, rooms.At(0))
		}
		return
	}
	order := p.args.Params.Int("order")
	turns := make([]coll.Events, len(phases))
	c.Window(p.fragments, p.depth, func(c coll.Comm, i int) {
		c = c.Channel(i % p.depth)
		fragment := p.args
		fragment.Src, fragment.Dst = p.args.Src.Split(p.fragments).At(i), p.args.Dst.Split(p.fragments).At(i)
		fragment.Count = fragment.Src.Len
		for n, run := range phases {
			if order != parallel || n == 0 { // fragments always start in order
				c.Await(&turns[n], i-1)
			}
			if order != sequential {
				c.Signal(&turns[n], i)
			}
			run(c, fragment, rooms.At(i))
			if order == sequential {
				c.Signal(&turns[n], i)
			}
		}
	})
}
