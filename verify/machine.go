package verify

import (
	"context"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/spans"
	"github.com/collsim/collsim/internal/stream/coro"
	"github.com/collsim/collsim/internal/stream/probe"
)

// A plan says how to run a program.
type plan struct {
	ctx     context.Context
	program *coll.Program
	size    estimate.Size
	// later, if not 0, is the number of a call to run after the first.
	later          int
	longerReceives bool
	progress       func(float64)
	noDeviceCopies bool
	// history keeps every dependency, to follow paths through other ranks.
	history bool
	// inBursts is set for the quick run of bursts.go, which makes no graph.
	inBursts bool
	// listens tracks who has heard from whom, for collectives that only synchronise.
	listens bool
	// dataless is set for a schedule that computes no collective: its spans hold nothing.
	dataless bool
	// trace, if set, follows one contribution to explain a wrong result.
	trace *trace
	// log, if set, bounds the cost of the run and learns from it, for a sweep.
	log *probe.Log
}

func (p *plan) calls() int { return 1 + min(p.later, 1) }

// machine runs a program symbolically, with no send buffered, in one order
// that its dependencies allow. It holds only the operations in progress.
type machine struct {
	plan
	pulse *pulse
	pool  coro.Pool

	ranks   []*rankState
	nodes   arena[node]
	edges   arena[edge]
	links   []link
	byEnds  map[linkKey]int32
	ready   []int32
	values  values
	cells   int // in all buffers
	entries slab
	shifts  shifts
	reads   []readNote
	work    [3][]cell
	clocks  clockWork
	search  search
	shape   shape
	bursts  bursts

	found   findings
	stopped bool // by a finding or by err
	err     error
	// wantHistory stops a run that met a conflict which a rank's own order does not settle.
	wantHistory bool
	eager       bool // sends no longer wait for their receive
	clock       int32
	listed      int
	most32      int                 // the most elements whose bytes fit a signed 32-bit number
	references  map[int32]reference // by origin
}

// rankState is what the machine knows of one rank.
type rankState struct {
	id       int32
	stored   bool // it replays a schedule
	task     *coro.Task
	recorder coll.Recorder
	listed   int32 // operations, and returns
	burst    int   // operations listed since the task last yielded
	live     int   // operations listed but not complete

	burster

	ops       ledger
	observers map[int32][]int32 // beyond each operation's first
	strands   []strand
	past      []past
	pastDeps  []dep
	heard     [][2]runs // by operation, at its start and its completion
	recent    [2]recentLink

	// Indices run on through the calls. Each call ends with a return node.
	listingCall, runningCall int
	listingFrom, runningFrom int32 // the first index of those calls
	laterFrom                int32
	later                    int         // the number of the second call
	fingerprint              fingerprint // of the first

	spans   spans.Rank
	several several
	roles   []role
	scratch []memory
}

// A role is a rank's share in one part of the program.
type role struct {
	part, member int
	args         coll.Args
	input        int32 // its leaf in the call that is running
	dst          memory
}

// settle runs a plan, and again with history if a conflict calls for that.
func (m *machine) settle(p plan) (findings, error) {
	p.listens, p.dataless = synchronises(p.program), len(p.program.Parts()) == 0
	p.history = p.history || p.listens
	if !p.suitsBursts() || !m.runBursts(p) {
		m.run(p)
	}
	if m.wantHistory {
		p.history = true
		m.run(p)
	}
	return m.found.settled(m.stopped), m.err
}

// settleApart is settle on a machine of its own, which leaves this one's findings intact.
func (m *machine) settleApart(p plan) (findings, error) {
	other := machine{pulse: m.pulse}
	defer other.pool.Close()
	return other.settle(p)
}

// window is how many incomplete operations a rank lists ahead at first.
const window = 64

func (m *machine) run(p plan) {
	m.reset(p)
	listing := slices.Clone(m.ranks)
	// A later operation may be the one that others wait for, so when no rank is
	// within the limit, the limit grows.
	for limit := window; len(listing) > 0 && !m.stopped; {
		pulled := false
		listing = slices.DeleteFunc(listing, func(r *rankState) bool {
			if r.live >= limit || m.stopped {
				return false
			}
			pulled = true
			return m.pull(r)
		})
		limit *= 2
		if pulled {
			limit = max(window, limit/2)
		}
	}
	if len(listing) > 0 {
		m.pool.Close()
	}
	if !m.stopped {
		m.checkStuck()
	}
}

func (m *machine) reset(p plan) {
	n := p.program.Ranks()
	m.plan = p
	m.found = nil
	m.stopped = false
	m.err = nil
	m.wantHistory = false
	m.eager = false
	m.cells, m.entries = 0, slab{}
	m.clock = 0
	m.listed = 0
	m.most32 = math.MaxInt32 / p.program.DType().Size()
	m.nodes.reset()
	m.edges.reset()
	m.values.reset()
	m.values.integers = isInteger(p.program.DType())
	m.shape, m.shifts = shape{}, shifts{}
	m.links = m.links[:0]
	m.ready = m.ready[:0]
	m.reads = append(m.reads[:0], readNote{})
	if m.byEnds == nil || len(m.byEnds) > 16*n {
		m.byEnds = map[linkKey]int32{}
	}
	clear(m.byEnds)
	m.references = nil
	old := m.ranks[:cap(m.ranks)]
	m.ranks = slices.Grow(old, max(0, n-len(old)))[:n]
	perRank := int(1.02*p.size.Ops/float64(n)+2) * p.calls()
	for i, r := range m.ranks {
		if r == nil {
			r = &rankState{}
			r.recorder.Visit = func(op *coll.Op) { m.visit(r, op) }
			m.ranks[i] = r
		}
		*r = rankState{
			id: int32(i), later: p.later, stored: p.program.Stored() != nil, recorder: r.recorder,
			ops: r.ops, strands: r.strands[:0],
			past: r.past[:0], pastDeps: r.pastDeps[:0], roles: r.roles[:0], scratch: r.scratch[:0],
			spans: r.spans,
		}
		if p.inBursts {
			r.calm = make([]uint64, 0, perRank/64+1)
		} else {
			r.ops = r.ops.emptied(perRank)
		}
		r.recorder.Probe = p.log
		m.castRoles(r)
	}
}

func (m *machine) castRoles(r *rankState) {
	for i := range m.program.Parts() {
		part := &m.program.Parts()[i]
		member := part.Call.Members().Member(int(r.id))
		if member < 0 {
			continue
		}
		r.roles = slices.Grow(r.roles, 1)[:len(r.roles)+1]
		ro, a := &r.roles[len(r.roles)-1], part.Layout.Args(member)
		*ro = role{part: i, member: member, args: a, dst: ro.dst}
	}
	m.fillInputs(r)
}

// pull has a rank list more operations, runs all that can run, and reports
// whether the rank has listed its last.
func (m *machine) pull(r *rankState) (last bool) {
	if r.task == nil {
		r.task = m.pool.Go(func(*coro.Task) { m.list(r) })
	}
	m.pulse.beat(int(r.id), int(r.listed-r.listingFrom))
	last = r.task.Resume()
	m.pulse.at.Store(idle)
	m.drain()
	return last
}

// watch keeps a run within its limits. It is called now and then.
func (m *machine) watch() {
	const nodeBytes, cellBytes, valueBytes, opBytes, pastBytes = 150, 30, 24, 10, 50
	cells := m.cells + 2*len(m.shifts.far)
	bytes := nodeBytes*m.nodes.size() + cellBytes*cells + valueBytes*m.values.size() + opBytes*m.listed
	if m.history {
		bytes += pastBytes * m.listed
	}
	if bytes > estimate.Memory {
		m.fail(estimate.TooLarge("verify",
			units.Count(float64(m.cells))+" buffer ranges after "+units.Count(float64(m.listed))+" operations",
			units.Volume(estimate.Memory)+" of memory"))
	}
	if err := m.ctx.Err(); err != nil {
		m.fail(err)
	}
	if m.progress != nil {
		m.progress(min(1, float64(m.listed)/(m.size.Ops*float64(m.calls())+1)))
	}
}

func (m *machine) fail(err error) { m.err, m.stopped = err, true }

// stop records a finding after which the run cannot go on.
func (m *machine) stop(k Kind, text func(*teller) string) {
	if !m.stopped {
		m.found.add(k, text)
	}
	m.stopped = true
}
