package msccl

import (
	"cmp"
	"fmt"
	"math"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
)

// This file holds a file to the rules of MSCCL's loader and kernel, as of commit b23e9cd of microsoft/msccl.
// A refusal is a reason why the file does not load. A misrun is a reason why it hangs or computes something else.

// The sizes of the loader's tables.
const (
	mostGPUs      = 1024
	mostElements  = 4095 // <algo>, every <gpu>, and all that is inside one of them
	mostBlocks    = 216
	mostChannels  = 32
	mostOnChannel = 32
	mostSteps     = 256
	mostChunks    = 71
	mostFused     = 16
)

// lineFlaw returns a flaw of an element that is no step. Its text follows the place.
func (m *File) lineFlaw(line int, format string, args ...any) *coll.Flaw {
	text := fmt.Sprintf("%s:%d %s", m.name, line, fmt.Sprintf(format, args...))
	return &coll.Flaw{Kind: string(fault.LoaderLimit), Message: text, File: m.name, Line: line}
}

// over returns a refusal if n is more than most.
func (m *File) over(line, n, most int, what string) *coll.Flaw {
	if n <= most {
		return nil
	}
	return m.lineFlaw(line, "has %d %s, and MSCCL's loader takes %d; some of its forks take more", n, what, most)
}

// firstRefusal returns the first reason why the loader would refuse the file, or nil.
func (m *File) firstRefusal() *coll.Flaw {
	flaw := m.over(m.line, len(m.gpus), mostGPUs, "GPUs")
	for i := 0; i < len(m.gpus) && flaw == nil; i++ {
		g := &m.gpus[i]
		flaw = cmp.Or(m.refusedBlocks(g), m.refusedBuffers(g), m.refusedSteps(g))
		if flaw != nil {
			flaw.Rank = new(g.id)
		}
	}
	return cmp.Or(flaw, m.refusal)
}

func (m *File) refusedBlocks(g *gpu) *coll.Flaw {
	flaw := m.over(g.line, len(g.blocks), mostBlocks, "thread blocks on a GPU")
	elements := 1 + len(m.gpus) + len(g.blocks)
	senders, receivers := map[int]int{}, map[int]int{} // by channel
	for i, b := range g.blocks {
		elements += len(b.steps)
		if b.send >= 0 {
			senders[b.channel]++
		}
		if b.recv >= 0 {
			receivers[b.channel]++
		}
		switch {
		case flaw != nil:
			return flaw
		case b.id != i:
			return m.lineFlaw(b.line, "has tb %d, but no tb %d, and MSCCL's loader refuses a gap: "+
				"number a GPU's thread blocks from 0", b.id, i)
		case b.send == g.id || b.recv == g.id:
			return m.lineFlaw(b.line, "has gpu %d as its own peer, which MSCCL's loader refuses: use a cpy", g.id)
		case b.channel > mostChannels:
			return m.lineFlaw(b.line, "has chan=\"%d\", which MSCCL's loader refuses: give 0 to %d",
				b.channel, mostChannels-1)
		}
		flaw = cmp.Or(
			m.over(b.line, max(senders[b.channel], receivers[b.channel]), mostOnChannel, "thread blocks on a channel"),
			m.over(b.line, len(b.steps), mostSteps, "steps in a thread block"))
	}
	return cmp.Or(flaw, m.over(g.line, elements, mostElements, "elements for one GPU to read"))
}

func (m *File) refusedBuffers(g *gpu) *coll.Flaw {
	for _, buffer := range []byte("io") {
		want := m.length(g.id, buffer)
		if m.custom {
			want = m.chunks
		}
		if n := g.declared[buffer]; n > 0 && n != want {
			return m.lineFlaw(g.line,
				"has %c_chunks=\"%d\", which MSCCL's loader refuses with nchunksperloop=\"%d\": give %d",
				buffer, n, m.chunks, want)
		}
	}
	return nil
}

func (m *File) refusedSteps(g *gpu) *coll.Flaw {
	var before place
	afterWaitingNop := false
	for p := range g.places {
		afterWaitingNop = afterWaitingNop && p.block == before.block
		before = p
		if p.isNop() {
			afterWaitingNop = afterWaitingNop || p.depBlock >= 0
			continue
		}
		if afterWaitingNop && p.depBlock < 0 {
			return m.stepFlaw(p, fault.LoaderLimit,
				"MSCCL's loader refuses a step without a dependency after a nop that has one: "+
					"move the last nop's depid and deps to this step")
		}
		afterWaitingNop = false
		if flaw := m.over(p.line, p.count, mostChunks, "chunks in a step"); flaw != nil {
			flaw.Step = new(p.index)
			return flaw
		}
		for _, ref := range [...]chunkRef{p.src, p.dst} {
			// The loader looks at the first chunk alone, and not at all at an rrc.
			if n := g.declared[ref.buffer]; ref.buffer != 0 && ref.off >= n && p.name != "rrc" {
				return m.stepFlaw(p, fault.LoaderLimit,
					"MSCCL's loader refuses a use of %c[%d] where %[1]c_chunks is %[3]d: "+
						"declare the buffer's chunks", ref.buffer, ref.off, n)
			}
		}
	}
	return nil
}

// firstMisrun returns the first reason why MSCCL would hang or compute something
// else, given links of any capacity, or nil.
func (m *File) firstMisrun() *coll.Flaw {
	if m.misreading != nil {
		return m.misreading
	}
	if m.channels > mostChannels {
		return m.lineFlaw(m.line, "has nchannels=\"%d\", which overruns MSCCL's table of %d channels: use fewer",
			m.channels, mostChannels)
	}
	for p := range m.places() {
		if flaw := m.checkWidths(p); flaw != nil {
			return flaw
		}
	}
	for _, g := range m.gpus {
		for _, b := range g.blocks {
			if flaw := m.checkFusion(b); flaw != nil {
				return flaw
			}
		}
	}
	w, flaw := m.newWalk(asKernel)
	if flaw != nil {
		return flaw
	}
	w.run()
	if w.stuck() == nil {
		return nil
	}
	return w.flaw(fault.LoaderLimit, "in MSCCL a nop never signals, and has no number unless it has a dependency; "+
		"so a wait ends later than written, and thread blocks wait for each other")
}

// checkWidths finds a number of a step that does not fit where MSCCL keeps it.
func (m *File) checkWidths(p place) *coll.Flaw {
	off := max(p.src.off, p.dst.off)
	switch {
	case off > math.MaxInt16:
		return m.stepFlaw(p, fault.LoaderLimit,
			"MSCCL keeps an offset in 16 signed bits, so %d becomes %d: keep offsets below %d",
			off, int16(off), math.MaxInt16+1)
	case p.depBlock > math.MaxInt8:
		return m.stepFlaw(p, fault.LoaderLimit, "MSCCL keeps depid in 8 signed bits, so %d becomes %d: "+
			"give the thread blocks that others wait for the ids 0 to %d", p.depBlock, int8(p.depBlock), math.MaxInt8)
	case (p.sends || p.receives) && p.block.channel >= m.channels:
		return m.stepFlaw(p, fault.LoaderLimit, "MSCCL connects only the channels below nchannels=\"%d\", "+
			"so a message on channel %d never arrives: raise nchannels", m.channels, p.block.channel)
	}
	return nil
}

// checkFusion looks at the runs of re steps that the loader makes into one
// reduction. They have the same dst and source buffer, and only nops stand between them.
func (m *File) checkFusion(b *threadBlock) *coll.Flaw {
	var last *step // the end of the run that the next re may join
	waited := false
	length, total := 0, 0
	for i := range b.steps {
		s := &b.steps[i]
		if s.isNop() {
			waited = waited || s.depBlock >= 0
			continue
		}
		if s.name != "re" {
			last = nil
			continue
		}
		total++
		length++
		harm := ""
		switch {
		case last == nil || s.dst != last.dst || s.src.buffer != last.src.buffer || s.depBlock >= 0:
			length = 1
		case waited:
			harm = "skips the wait of the nop between them: give this step the dependency"
		case s.count != last.count:
			harm = "uses the last cnt for all of them: give them one cnt"
		case s.src.buffer == s.dst.buffer && s.src.off < s.dst.off+s.count && s.dst.off < s.src.off+s.count:
			harm = "reads this one's src before the earlier ones have written it"
		case length > mostFused:
			harm = fmt.Sprintf("has room for %d of them", mostFused)
		}
		if harm != "" {
			return m.stepFlaw(place{b, s}, fault.LoaderLimit,
				"MSCCL joins re steps in a row that have the same dst, and %s; "+
					"hasdep=\"1\" on the earlier step keeps them apart", harm)
		}
		last, waited = s, false
		if s.signals || total == mostFused { // the loader counts through the thread block, not the run
			last = nil
		}
	}
	return nil
}
