package coll

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/stream/order"
	"github.com/collsim/collsim/internal/stream/packed"
)

// A Program is what every rank of a team does: algorithms bound to calls, or
// a stored [Schedule]. It does not change, and may be used concurrently.
type Program struct {
	ranks  int
	parts  []Part
	stored *Schedule
	// plan and members are set by Compose.
	plan    *order.Plan
	members *membership
	fold    *view // set by Fold
}

// A Part is one call of a program.
type Part struct {
	Call   Call
	Layout *Layout
	// Algorithm is nil in a stored schedule.
	Algorithm *Algorithm
	// Settings are the parameters as given, Params all of them as used.
	Settings Settings
	Params   Params

	// usual has the arguments of all ranks but the root, if those are the same.
	usual *Args
}

// Bind returns the program in which alg computes call. Parameters that are not
// in settings have their defaults. If the algorithm declares the call beyond
// its limits, the error is an [*UnsupportedError].
func Bind(alg *Algorithm, call Call, settings Settings) (*Program, error) {
	if err := errors.Join(alg.Validate(), call.Validate()); err != nil {
		return nil, err
	}
	if call.Collective != alg.Collective {
		return nil, fmt.Errorf("%v cannot compute %v: set the call's Collective", alg, call.Collective)
	}
	call, settings = call.clone(), maps.Clone(settings)
	call.MPILayout = call.MPILayout || alg.MPILayout
	if !alg.UsesHardware {
		call.Hardware = Hardware{}
	}
	p := &Program{ranks: call.Ranks,
		parts: []Part{{Call: call, Layout: newLayout(call, 0), Algorithm: alg, Settings: settings}}}
	part := &p.parts[0]
	var err error
	if part.Params, err = alg.Resolve(settings, part.Layout.members.Size, part.Layout.nodes); err != nil {
		return nil, err
	}
	if err := p.checkSupport(part); err != nil {
		return nil, err
	}
	if call.Ranks > 1 && call.Set == (ActiveSet{}) && !call.InPlace && call.Counts == nil && call.MemoryRanks == nil &&
		call.Displs == nil {
		part.usual = new(part.args((part.Layout.root + 1) % call.Ranks))
	}
	return p, nil
}

func (p *Program) checkSupport(part *Part) (err error) {
	defer catch(-1, &err)
	reason := part.Call.inPlaceConflict()
	if supports := part.Algorithm.Supports; reason == nil && supports != nil {
		a := part.args(part.Layout.root)
		reason = supports(part.Layout.members.Size, a)
		if other, mixed := part.Call.otherMemory(a.Memory); reason == nil && mixed {
			a.Memory = other
			reason = supports(part.Layout.members.Size, a)
		}
	}
	if reason != nil {
		return &UnsupportedError{part.Algorithm, reason}
	}
	return nil
}

// otherMemory returns the memory space of a member whose buffers do not lie in m, if there is one.
func (c *Call) otherMemory(m Memory) (Memory, bool) {
	members := c.Members()
	for i := 0; c.MemoryRanks != nil && i < members.Size; i++ {
		if other := c.MemoryOf(members.Rank(i)); other != m {
			return other, true
		}
	}
	return m, false
}

// inPlaceConflict returns why input and output cannot share a buffer.
func (c *Call) inPlaceConflict() error {
	if c.Collective != Alltoallv || !c.InPlace {
		return nil
	}
	p := c.Members().Size
	for i, n := range c.Counts {
		if n != c.Counts[i%p*p+i/p] {
			return errors.New("in place, each pair of ranks must exchange equal counts")
		}
	}
	return nil
}

// Ranks returns the size of the team.
func (p *Program) Ranks() int { return p.ranks }

// Parts returns the program's calls; none for a schedule that computes no
// collective. The caller must not change them.
func (p *Program) Parts() []Part { return p.parts }

// Stored returns the schedule that the program replays, or nil if it runs algorithms.
func (p *Program) Stored() *Schedule { return p.stored }

// LongerReceives reports whether a receive may be longer than its message.
func (p *Program) LongerReceives() bool {
	if p.stored != nil {
		return p.stored.LongerReceives
	}
	return slices.ContainsFunc(p.parts, func(part Part) bool { return part.Algorithm.LongerReceives })
}

// DType returns the type of the elements that spans count: bytes if there is no call.
func (p *Program) DType() DType {
	if len(p.parts) == 0 {
		return Uint8
	}
	return p.parts[0].Call.DType
}

// Vector returns the layout of the src and dst buffers.
func (p *Program) Vector() Vector {
	if len(p.parts) == 0 {
		return Vector{}
	}
	return p.parts[0].Call.Vector
}

// MemoryOf returns where a buffer of a rank lies, given that rank's scratch
// buffers. One that does not exist counts as Host.
func (p *Program) MemoryOf(rank int, b Buffer, scratch []Scratch) Memory {
	switch i := b.Index(); {
	case i < 0 || b.Kind() == NoBuffer:
	case b.Kind() == ScratchBuffer && i < len(scratch):
		return scratch[i].Memory
	case b.Kind() != ScratchBuffer && i < len(p.parts):
		return p.parts[i].Call.MemoryOf(rank)
	}
	return Host
}

// String returns the calls as command-line arguments, those after the first behind --with.
func (p *Program) String() string {
	words := make([]string, len(p.parts))
	for i := range p.parts {
		words[i] = p.parts[i].String()
		if i > 0 {
			words[i] = "--with " + shell.Word(words[i])
		}
	}
	return strings.Join(words, " ")
}

// Pack issues a rank's operations in the simulator's private form. Other back
// ends use a [Recorder]. It panics with a [*PanicError] if the algorithm does.
func (p *Program) Pack(w *packed.Writer, rank int) {
	defer rethrow(rank)
	p.run(packedLane(w), rank, 0)
}

func (p *Program) run(l *lane, rank, repeat int) {
	c := Comm{lane: l, view: p.fold, seat: seat{int32(rank), int32(p.ranks)}}
	l.buffers, l.scratch = buffers{elem: int64(p.DType().Size()), tally: &l.scratch}, packed.Tally{}
	if p.isOneCall() {
		if p.parts[0].Layout.members.Member(rank) >= 0 {
			p.call(c, 0, repeat)
		}
		return
	}
	p.follow(c, repeat)
}

func (p *Program) isOneCall() bool {
	return len(p.parts) == 1 && (p.plan == nil || len(p.plan.Tasks) == 1 && !p.plan.Timed)
}

func (p *Program) call(c Comm, i, repeat int) {
	part := &p.parts[i]
	c.lane.call = uint16(i)
	c.lane.startCall()
	if usual := part.usual; usual != nil && repeat == 0 && c.Rank() != part.Layout.root {
		c.lane.memory, c.lane.vector = usual.Memory, usual.Vector
		part.Algorithm.Run(c, *usual)
		return
	}
	c = c.Subset(part.Layout.members)
	a := part.Layout.Args(c.Rank())
	c.lane.memory, c.lane.vector = a.Memory, a.Vector
	a.Params, a.Repeat = part.Params, repeat
	part.Algorithm.Run(c, a)
}

func (part *Part) args(member int) Args {
	a := part.Layout.Args(member)
	a.Params = part.Params
	return a
}

// Choice returns which algorithm the part's own stands for in this call, and
// why. Both are empty unless it has a Choose function.
func (part *Part) Choice() (name, reason string) {
	if part.Algorithm == nil || part.Algorithm.Choose == nil {
		return "", ""
	}
	return part.Algorithm.Choose(part.Layout.members.Size, part.args(part.Layout.root))
}

// String returns the part as command-line arguments: "allreduce ring -n 3 --count 8 -p bidir=0".
func (part *Part) String() string {
	if part.Algorithm == nil {
		return part.Call.Collective.String() + " " + part.Call.Flags()
	}
	words := []string{part.Algorithm.Collective.String(), shell.Word(part.Algorithm.Name)}
	if part.Algorithm.File != "" {
		words = []string{shell.Path(part.Algorithm.File)}
	}
	words = append(words, part.Call.Flags())
	for i := range part.Algorithm.Params {
		p := &part.Algorithm.Params[i]
		if v, ok := part.Settings[p.Name]; ok {
			words = append(words, "-p", shell.Word(p.Name+"="+p.Format(v)))
		}
	}
	return strings.Join(words, " ")
}
