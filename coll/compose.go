package coll

import (
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/internal/stream/order"
)

// Together returns the program in which the calls of several bound programs
// run at once on one team, each with its own buffers and channel.
func Together(programs ...*Program) (*Program, error) {
	if len(programs) == 0 {
		return nil, errors.New("there are no calls to run together: give at least one")
	}
	all := &order.Task{}
	for _, p := range programs {
		all.End += len(p.parts)
	}
	return Compose(programs[0].ranks, &order.Plan{Tasks: []*order.Task{all}}, len(programs),
		func(i int) (*Program, error) { return programs[i], nil })
}

// Compose is [Together] for collsim's own workloads, whose plan puts the calls of n programs in an order.
func Compose(ranks int, plan *order.Plan, n int, bind func(i int) (*Program, error)) (*Program, error) {
	all := &Program{ranks: ranks, plan: plan}
	for i := range n {
		p, err := bind(i)
		switch {
		case err != nil:
			return nil, err
		case p.stored != nil:
			return nil, errors.New("a stored schedule cannot run together with other calls: bind its algorithm instead")
		case p.ranks != all.ranks:
			return nil, fmt.Errorf("calls on %d and on %d ranks cannot run together: give them one team, and active sets",
				all.ranks, p.ranks)
		case i > 0 && (p.DType() != all.DType() || p.Vector() != all.Vector()):
			return nil, errors.New("calls that run together must have the same dtype: give their sizes in one")
		}
		for _, part := range p.parts {
			all.add(part)
		}
	}
	all.members = newMembership(all.parts)
	return all, nil
}

// add makes a part of another program the last of this one.
func (p *Program) add(part Part) {
	layout := *part.Layout
	layout.index = len(p.parts)
	part.Layout = &layout
	if layout.index > 0 {
		part.usual = nil // its buffers have another number
		// Thousands of calls need only one copy of the placement.
		if nodes := p.parts[0].Call.Nodes; slices.Equal(nodes, part.Call.Nodes) {
			part.Call.Nodes, layout.call.Nodes = nodes, nodes
		}
	}
	p.parts = append(p.parts, part)
}

// A turn is a rank's share of a task.
type turn struct {
	place int   // in the plan
	parts []int // its calls
	// waits are for turns in other lanes. Each turn signals the event with its number in its lane.
	waits []laneEvent
}

type laneEvent struct{ lane, event int }

// turns returns what a rank does in each of the lanes that it has a use for.
func (p *Program) turns(rank int) (lanes [][]turn) {
	mine := p.members.of(p.parts, rank)
	numbers := map[int]int{} // of the plan's lanes
	for place, task := range p.plan.Tasks {
		first, _ := slices.BinarySearch(mine, task.First)
		end, _ := slices.BinarySearch(mine, task.End)
		if first == end && (task.Computes == nil || !task.Computes(rank)) {
			continue
		}
		t := turn{place: place, parts: mine[first:end]}
		for _, other := range append([]int{order.Foreground}, task.After...) {
			if lane, used := numbers[other]; used && other != task.Lane {
				t.waits = append(t.waits, laneEvent{lane, len(lanes[lane]) - 1})
			}
		}
		if _, used := numbers[task.Lane]; !used {
			numbers[task.Lane] = len(lanes)
			lanes = append(lanes, nil)
		}
		lanes[numbers[task.Lane]] = append(lanes[numbers[task.Lane]], t)
	}
	return lanes
}

// follow runs a rank's share of the plan.
func (p *Program) follow(c Comm, repeat int) {
	lanes := p.turns(c.Rank())
	if len(lanes) == 1 {
		for _, t := range lanes[0] {
			p.take(c, t, repeat)
		}
		return
	}
	ended := make([]Events, len(lanes))
	inherited := c.lane.buffers
	c.lane.interleave(lanes, func(l *lane, number, i int) {
		own := c
		own.lane, l.buffers = l, inherited
		t := lanes[number][i]
		for _, w := range t.waits {
			own.Await(&ended[w.lane], w.event)
		}
		p.take(own, t, repeat)
		own.Signal(&ended[number], i)
	})
}

func (p *Program) take(c Comm, t turn, repeat int) {
	if p.plan.Timed {
		c.lane.markTime(t.place, nil)
	}
	if task := p.plan.Tasks[t.place]; task.Duration > 0 {
		c.lane.calc(task.Duration, p.plan.Beside)
	}
	c.Window(len(t.parts), len(t.parts), func(c Comm, i int) { p.call(c.Channel(t.parts[i]), t.parts[i], repeat) })
	if p.plan.Timed {
		c.lane.markTime(t.place, t.parts)
	}
}

// interleave is like fork for lanes that wait for each other's turns. It lists
// the turns in the order of the plan, which puts each after those that it waits for.
func (g *graphLane) interleave(lanes [][]turn, take func(l *lane, number, i int)) {
	start := g.mark()
	children := make([]*lane, len(lanes))
	var all []laneEvent
	for number, turns := range lanes {
		children[number] = &lane{graph: graphLane{recorder: g.recorder, started: -1}}
		children[number].graph.follow(start)
		for i := range turns {
			all = append(all, laneEvent{number, i})
		}
	}
	slices.SortFunc(all, func(a, b laneEvent) int { return lanes[a.lane][a.event].place - lanes[b.lane][b.event].place })
	for _, next := range all {
		take(children[next.lane], next.lane, next.event)
	}
	for _, child := range children {
		g.follow(child.graph.mark())
		g.lanes += 1 + child.graph.lanes
	}
}
