package real

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/real/internal/cuda"
	"github.com/collsim/collsim/real/internal/host"
	"github.com/collsim/collsim/real/internal/job"
	"github.com/collsim/collsim/real/internal/kernel"
	"github.com/collsim/collsim/real/internal/pattern"
	"github.com/collsim/collsim/real/internal/plan"
	"github.com/collsim/collsim/real/internal/ucx"
)

// admit returns why a program cannot run, as far as its calls tell.
func (t *Team) admit(p *coll.Program) error {
	if p.Ranks() != t.config.Ranks {
		return fmt.Errorf("%s is for %s, but the team has %d: start one of that size", name(p),
			units.Plural(p.Ranks(), "rank"), t.config.Ranks)
	}
	if p.Vector() != (coll.Vector{}) {
		return errors.New("a real run has no datatypes with gaps: leave out Call.Vector, or simulate the call")
	}
	operators := map[coll.Operator]bool{}
	for _, part := range p.Parts() {
		call := &part.Call
		if _, err := pattern.New(call, 0); err != nil {
			return err
		}
		if !call.Collective.Reduces() {
			continue
		}
		if err := cuda.Supports(call.DType, call.Op); err != nil && call.Memory == coll.CUDA {
			return err
		}
		operators[call.Op] = true
	}
	if len(operators) > 1 {
		return errors.New("calls that run together on real data must have one operator: give all the same Call.Op")
	}
	return nil
}

// A demand is what one rank needs for one program.
type demand struct {
	Fault   string `json:",omitzero"`
	Balance uint64
	// Bytes is the arenas, and Ops the length of the stream.
	Bytes plan.Sizes
	Ops   int
	// Unstaged is the arena on the host if the transport takes device memory.
	Unstaged int
	// Wide is the bytes of host memory for the same operations on wide data.
	Wide int
}

// An inventory is what one rank needs for all programs, and what it has.
type inventory struct {
	Demands []demand
	// Refusal is why the rank can run nothing.
	Refusal string `json:",omitzero"`
	// Free is what is left of each memory space, and Held what the rank has of it already.
	Free, Held   plan.Sizes
	GPU, GPUName string `json:",omitzero"`

	// wide is the host memory that has been granted for wide data.
	wide int
}

func (have *inventory) mostOps() (ops int) {
	for _, d := range have.Demands {
		ops = max(ops, d.Ops)
	}
	return ops
}

// freeMemory is a variable for tests.
var freeMemory = host.FreeMemory

// hopeless reports whether a sample of the ranks puts the operations of a program far beyond the free memory.
func hopeless(programs []*coll.Program, free int64) bool {
	const margin = 4
	return slices.ContainsFunc(programs, func(p *coll.Program) bool {
		size, err := estimate.Of(p, nil)
		return err == nil && !size.Endless && size.Ops*plan.OpBytes > margin*float64(free)
	})
}

// prepare does all that can fail before a message is sent. It returns how to check each program.
func (t *Team) prepare(programs []*coll.Program) (efforts []effort, err error) {
	for _, p := range programs {
		if err := t.admit(p); err != nil {
			return nil, err
		}
	}
	free := sync.OnceValue(freeMemory)
	var planned atomic.Int64 // the bytes of the operations that this process's ranks have read
	all, err := gather(t, job.Step{Label: "survey"}, func(r *rank) (have inventory, err error) {
		if err := r.takeTurn(); err != nil {
			return have, err
		}
		defer r.endTurn()
		if r.id == 0 && len(t.ranks) > mostProcesses && hopeless(programs, free()) {
			planned.Add(free() + 1)
		}
		if planned.Load() > free() { // reading all of a large team could take hours
			return have, nil
		}
		have, err = r.survey(programs, int(free()))
		planned.Add(int64(have.mostOps()) * plan.OpBytes)
		return have, err
	})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(all, func(have inventory) bool { return len(have.Demands) < len(programs) }) {
		return nil, fmt.Errorf(
			"the operations of %d ranks need more than the %s of memory that are free: give fewer ranks, or simulate the call",
			len(all), units.Volume(float64(free())))
	}
	efforts = make([]effort, len(programs))
	for i, p := range programs {
		var balance uint64
		for _, have := range all {
			d := &have.Demands[i]
			if d.Fault != "" {
				return nil, &FaultError{name(p), d.Fault}
			}
			balance += d.Balance
			bytes := plan.Add(d.Bytes[coll.Host], d.Bytes[coll.CUDA])
			efforts[i].weight = plan.Add(efforts[i].weight, bytes+(d.Ops+8)*plan.OpBytes)
		}
		if balance == 0 { // each receive has the length of its message
			continue
		}
		if err := t.matchLinks(p, i); err != nil {
			return nil, err
		}
	}
	t.noteDevices(all)
	for _, have := range all {
		if have.Refusal != "" {
			return nil, errors.New(have.Refusal)
		}
	}
	t.joinDevices(all)
	if err := t.checkMemory(all); err != nil {
		return nil, err
	}
	for i, p := range programs {
		efforts[i].blurred = blurred(p)
		efforts[i].widens = efforts[i].blurred && t.makeRoomForWide(all, i)
	}
	if err := t.connect(); err != nil {
		return nil, err
	}
	return efforts, t.allocate(all)
}

func (r *rank) survey(programs []*coll.Program, free int) (have inventory, err error) {
	have.Demands, have.Free[coll.Host] = make([]demand, len(programs)), free
	r.surveys = make([]*plan.Survey, len(programs))
	var refusal error
	for i, p := range programs {
		if err := r.advance("reading its operations"); err != nil {
			return have, err
		}
		s, err := plan.Take(p, r.id)
		if errors.Is(err, coll.ErrEndless) { // another rank's loop may issue nothing, and never be stopped
			return have, err
		}
		if err == nil && s.Computes && kernel.Supports(s.DType, s.Op) != nil {
			err = fmt.Errorf("rank %d reduces elements of %v, in a call that has no operator", r.id, s.DType)
		}
		if err != nil {
			have.Demands[i].Fault = err.Error()
			return have, nil
		}
		r.surveys[i] = s
		wide := s.Wide(s.Op).Place(false).Need[coll.Host]
		have.Demands[i] = demand{Balance: s.Balance(), Bytes: r.place(s).Need, Ops: s.Ops, Wide: wide,
			Unstaged: s.Place(false).Need[coll.Host]}
		s.Links = nil // for all ranks and programs they could fill the memory before it is checked
		if s.UsesDevice() && r.Device == nil && refusal == nil {
			runtime.LockOSThread()
			r.Device, refusal = cuda.Open(r.onHost)
		}
	}
	if r.Device != nil {
		var free int64
		free, refusal = r.Device.FreeMemory()
		have.Free[coll.CUDA] = int(free)
		have.GPU = r.Device.ID
		have.GPUName = r.Device.Name
	}
	have.Held, have.Refusal = plan.Sizes{r.arenas[coll.Host].Len, r.arenas[coll.CUDA].Len}, r.refusal(refusal)
	return have, nil
}

// refusal words an error that is no fault, for all ranks to return.
func (r *rank) refusal(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("rank %d: %v", r.id, err)
}

// stages reports whether the rank's messages in device memory pass through host memory.
func (r *rank) stages() bool { return !r.direct || r.team.config.Stage }

// joinDevices lets the ranks of one process copy from each other's device memory, once all have a GPU.
func (t *Team) joinDevices(all []inventory) {
	if t.fabric == nil || t.config.Stage || slices.Contains(t.info.Devices, -1) {
		return
	}
	for _, r := range t.ranks {
		t.fabric.Attach(r.id, r.Device)
		r.direct, r.Streams = true, true
		for i, d := range all[r.id].Demands {
			all[r.id].Demands[i].Bytes[coll.Host] = d.Unstaged
		}
	}
}

func (r *rank) place(s *plan.Survey) *plan.Memory {
	m := s.Place(r.stages())
	m.Arenas = r.arenas
	return m
}

// matchLinks compares the links of all ranks in a program, and tells each rank what arrives in its longer receives.
func (t *Team) matchLinks(p *coll.Program, index int) error {
	type entry struct {
		plan.Link
		plan.Traffic
	}
	all, err := gather(t, job.Step{Label: "links"}, func(r *rank) (mine []entry, _ error) {
		s, err := plan.Take(p, r.id)
		if err != nil {
			return nil, err
		}
		for link, traffic := range s.Links {
			mine = append(mine, entry{link, traffic})
		}
		return mine, nil
	})
	if err != nil {
		return err
	}
	links := map[plan.Link]plan.Traffic{}
	for _, e := range slices.Concat(all...) {
		links[e.Link] = e.Traffic
	}
	if err := plan.Match(links); err != nil {
		return &FaultError{name(p), err.Error()}
	}
	if !p.LongerReceives() { // the balance has shown what the digests of the links have missed
		return &FaultError{name(p), "sends and receives do not match"}
	}
	for _, r := range t.ranks {
		r.surveys[index].Arriving = links
	}
	return nil
}

// checkMemory refuses programs that do not fit a host or a GPU.
func (t *Team) checkMemory(all []inventory) error {
	type pool struct {
		space coll.Memory
		host  int
		gpu   string
	}
	needs := map[pool]int{}
	for id, have := range all {
		for space, where := range []pool{{coll.Host, t.info.Hosts[id], ""}, {coll.CUDA, 0, have.GPU}} {
			most := 0
			for _, d := range have.Demands {
				most = max(most, d.Bytes[space])
			}
			needs[where] = plan.Add(needs[where], max(0, most-have.Held[space]))
			if where.space == coll.Host {
				needs[where] = plan.Add(needs[where], have.mostOps()*plan.OpBytes)
			}
		}
	}
	for id, have := range all {
		for space, where := range []pool{{coll.Host, t.info.Hosts[id], ""}, {coll.CUDA, 0, have.GPU}} {
			if needs[where] > have.Free[space] {
				return fmt.Errorf(
					"the run needs %s of %v memory where rank %d is, and %s are free: give a smaller size, or fewer ranks",
					units.Volume(float64(needs[where])), where.space, id, units.Volume(float64(have.Free[space])))
			}
		}
	}
	return nil
}

// connect starts the transport, the first time. That must follow the opening of a GPU.
func (t *Team) connect() error {
	if t.connected {
		return nil
	}
	type card struct {
		Address          []byte
		Version, Refusal string
	}
	cards, err := gather(t, job.Step{Label: "connect"}, func(r *rank) (_ card, err error) {
		if t.config.Transport == InProc {
			r.Endpoint = t.fabric.Endpoint(r.id)
			return card{}, nil
		}
		if r.worker == nil {
			if r.worker, err = ucx.Open(r.id, t.info.Crowded > 0); err != nil {
				return card{Refusal: r.refusal(err)}, nil
			}
		}
		r.Endpoint, r.direct = r.worker, r.Device != nil && r.worker.TakesDevice()
		return card{Address: r.worker.Address, Version: " " + r.worker.Version}, nil
	})
	if err != nil {
		return err
	}
	addresses := make([][]byte, len(cards))
	for id, c := range cards {
		addresses[id] = c.Address
		if c.Refusal != "" {
			return errors.New(c.Refusal)
		}
	}
	t.connected, t.info.Transport = true, t.info.Transport+cards[0].Version
	return t.together(job.Step{Label: "introduce"}, func(r *rank) (err error) {
		if r.worker != nil {
			r.worker.Introduce(addresses)
		}
		r.barrier, err = r.newBarrier()
		return err
	})
}

// allocate gets each rank the memory of its largest program.
func (t *Team) allocate(all []inventory) error {
	type answer struct {
		Refusal string
		Staged  bool
	}
	answers, err := gather(t, job.Step{Label: "allocate"}, func(r *rank) (answer, error) {
		need := plan.Sizes{coll.Host: all[r.id].wide}
		for _, s := range r.surveys {
			for space, n := range r.place(s).Need {
				need[space] = max(need[space], n)
			}
		}
		if err := r.reserve(need); err != nil {
			return answer{Refusal: r.refusal(fmt.Errorf("cannot get %s of memory: %w; give a smaller size",
				units.Volume(float64(need[0]+need[1])), err))}, nil
		}
		return answer{Staged: r.Device != nil && r.stages()}, nil
	})
	for _, a := range answers {
		t.info.Staged = t.info.Staged || a.Staged
		if a.Refusal != "" {
			return errors.New(a.Refusal)
		}
	}
	return err
}
