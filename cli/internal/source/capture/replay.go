package capture

import (
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/site"
)

// The lines of the replay are of no use in a finding.
func init() { site.Mark("", site.Hidden) }

// A player issues the steps of one rank in one call.
type player struct {
	steps    []step
	own, got coll.Args
	scratch  []coll.Span
	spans    []coll.Span
}

func (r *rankTrace) player(c coll.Comm, a coll.Args, call int) *player {
	p := &player{steps: r.calls[call], own: r.args, got: a}
	for _, n := range r.scratch[:r.used[call]] {
		p.scratch = append(p.scratch, c.Scratch(n))
	}
	return p
}

// span returns a recorded span among the buffers of this run.
func (p *player) span(s coll.Span) coll.Span {
	switch s.Buf.Kind() {
	case coll.SrcBuffer:
		return p.got.Src.Slice(s.Off, s.End())
	case coll.DstBuffer:
		return p.got.Dst.Slice(s.Off-p.own.Dst.Off, s.End()-p.own.Dst.Off)
	default:
		return p.scratch[s.Buf.Index()].Slice(s.Off, s.End())
	}
}

// issue starts a step other than a wait.
func (p *player) issue(c coll.Comm, s *step) coll.Request {
	p.spans = p.spans[:0]
	for _, span := range s.spans {
		p.spans = append(p.spans, p.span(span))
	}
	if s.channel > 0 {
		c = c.Channel(s.channel - 1)
	}
	switch s.kind {
	case sendStep:
		return c.SendSpans(s.peer, p.spans...)
	case recvStep:
		return c.RecvSpans(s.peer, p.spans...)
	case copyStep:
		c.Copy(p.spans[0], p.spans[1])
	case reduceStep:
		c.Reduce(p.spans[0], p.spans[1], p.spans[2])
	case divideStep:
		c.Divide(p.spans[0], s.peer)
	case waitStep:
	}
	return coll.Request{}
}

// inOrder issues the steps one after the other, and returns the requests of all.
func (p *player) inOrder(c coll.Comm, lines func(position) string) []coll.Request {
	var at position
	defer func() {
		r := recover()
		if stop, ok := r.(*site.Stop); ok {
			stop.Lines = lines(at)
		}
		if r != nil {
			panic(r)
		}
	}()
	requests := make([]coll.Request, len(p.steps))
	for i := range p.steps {
		s := &p.steps[i]
		at = s.at
		if s.kind == waitStep {
			c.Wait(requests[s.peer])
			requests[s.peer] = coll.Request{}
		} else {
			requests[i] = p.issue(c, s)
		}
	}
	return requests
}

// inLanes gives each step a lane of its own, which waits for what the step depends on.
func (p *player) inLanes(c coll.Comm) {
	needed := make([]bool, 2*len(p.steps))
	for i := range p.steps {
		for _, event := range p.steps[i].after {
			needed[event] = true
		}
	}
	var events coll.Events
	c.Window(len(p.steps), len(p.steps), func(c coll.Comm, i int) {
		for _, event := range p.steps[i].after {
			c.Await(&events, event)
		}
		own := *p // lanes may take turns in the middle of a step
		own.spans = nil
		request := own.issue(c, &p.steps[i])
		if needed[2*i] {
			c.Signal(&events, 2*i)
		}
		c.Wait(request)
		if needed[2*i+1] {
			c.Signal(&events, 2*i+1)
		}
	})
}
