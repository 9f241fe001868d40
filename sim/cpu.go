package sim

import (
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// cpus is what only some simulations need to know of their CPUs. A rank's first
// CPU has the rank's number, and further ones the numbers after all of those.
type cpus struct {
	// prompt is when each is free for a request or a reply: when it would be
	// free if the bytes of rendezvous data cost it nothing.
	prompt  []model.Time
	further []model.Time // when each is free
	byOp    []int32      // of a stored schedule; nil if there are no further ones
}

// newCPUs returns nil unless a rank has several CPUs, or handshakes have bulk data to pass.
func newCPUs(p *coll.Program, bulkNeedsCPU bool) *cpus {
	c := &cpus{}
	if s := p.Stored(); s != nil {
		c.number(s)
	}
	if !bulkNeedsCPU && c.byOp == nil {
		return nil
	}
	c.prompt = make([]model.Time, p.Ranks()+len(c.further))
	return c
}

// number finds the further CPUs of a schedule. An operation on a rank's first has 0 in byOp.
func (c *cpus) number(s *coll.Schedule) {
	total := 0
	for _, program := range s.Programs {
		total += len(program.Ops)
	}
	first := 0
	for _, program := range s.Programs {
		numbers := map[uint8]int32{}
		for i := range program.Ops {
			cpu := program.Ops[i].CPU
			if cpu == 0 {
				continue
			}
			if c.byOp == nil {
				c.byOp = make([]int32, total)
			}
			if numbers[cpu] == 0 {
				numbers[cpu] = int32(len(s.Programs) + len(c.further))
				c.further = append(c.further, 0)
			}
			c.byOp[first+i] = numbers[cpu]
		}
		first += len(program.Ops)
	}
}

// A slot is a job's time on a CPU.
type slot struct {
	cpu        int32
	start, end model.Time
	// early is when a handshake could have started in its place.
	early model.Time
	// When the CPU is free afterwards, for all work and for handshakes.
	free, prompt model.Time
}

// occupy reserves a CPU of the current rank for a duration d, and returns when
// the slot starts and ends. bulk is the part of d that handshakes may pass.
// Claims come in the order of service, so none ever has to be retried.
func (e *engine) occupy(j *job, d, bulk model.Time) (start, end model.Time) {
	if !e.simpleCPU {
		return e.occupyInFull(j, d, bulk)
	}
	start = e.rank.work(e.now, d)
	checkTime(e.rank.cpu)
	return start, e.rank.cpu
}

// occupyInFull is occupy with all that a simulation may have. The job is nil only in a shortcut.
func (e *engine) occupyInFull(j *job, d, bulk model.Time) (start, end model.Time) {
	t := slot{cpu: e.me}
	free, prompt := &e.rank.cpu, &e.rank.cpu
	if c := e.cpus; c != nil {
		if c.byOp != nil && c.byOp[j.owner] != 0 {
			t.cpu = c.byOp[j.owner]
			free = &c.further[int(t.cpu)-len(e.ranks)]
		}
		prompt = &c.prompt[t.cpu]
	}
	t.start, t.early = max(e.now, *free), max(e.now, *prompt)
	t.free = t.start
	if j != nil && j.stage.isControl() {
		t.start = t.early
	}
	fixed := d - bulk
	if e.whatIf.slowness != nil {
		d, fixed = e.whatIf.stretch(e.me, t.start, d), e.whatIf.stretch(e.me, t.start, fixed)
	}
	t.end, t.prompt = t.start+d, t.early+fixed
	t.free += d
	checkTime(t.free)
	*prompt = t.prompt
	*free = t.free
	if e.observer != nil {
		e.observer.slot(e, j, t)
	}
	return t.start, t.end
}

// delayHandshakes notes a slot of length d that a shortcut has given the current rank's CPU.
func (e *engine) delayHandshakes(d model.Time) {
	if e.cpus != nil {
		e.cpus.prompt[e.me] = max(e.now, e.cpus.prompt[e.me]) + d
	}
}
