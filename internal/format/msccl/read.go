package msccl

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"io"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/fault"
	"github.com/collsim/collsim/internal/base/textfile"
)

// The limits of a file; docs/limits.md lists them for users.
const (
	maxElements = 5_000_000
	maxToken    = 1 << 20 // bytes of one tag, comment or text
	maxChunks   = 1 << 24
	maxGPUs     = 1 << 20
	maxMoved    = 50_000_000
	maxOps      = 20_000_000 // of its schedule
)

// Read reads MSCCL's XML; name is for messages. The error is a [*textfile.PositionError].
func Read(r io.Reader, name string) (*File, error) {
	x := &reader{file: &File{name: name}, input: tokenLimiter{Reader: bufio.NewReader(textfile.Decode(r))}}
	x.decoder = xml.NewDecoder(&x.input)
	// All that counts is ASCII.
	x.decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	x.children("algo", x.algo)
	if x.file.line == 0 {
		x.failf("there is no <algo> element: give the XML that MSCCL's compiler prints")
	}
	if x.err != nil {
		return nil, x.err
	}
	return x.file, nil
}

var collectives = map[string]coll.Collective{
	"allreduce": coll.Allreduce, "allgather": coll.Allgather, "alltoall": coll.Alltoall,
	"reduce_scatter": coll.ReduceScatter, "reducescatter": coll.ReduceScatter,
	"broadcast": coll.Bcast, "reduce": coll.Reduce, "gather": coll.Gather, "scatter": coll.Scatter,
	"custom": coll.Allreduce,
}

func (x *reader) algo() {
	m := x.file
	if m.line != 0 {
		x.failf("this is a second <algo>: keep one in each file")
		return
	}
	m.line = x.line
	x.call()
	m.proto = choice(x, "proto", "Simple", protocolSlots)
	m.channels = x.loaderNumber("nchannels", mostChannels)
	x.loaderNeeds("name", "nchannels", "proto", "inplace")
	x.launch()
	x.children("gpu", x.gpu)
	slices.SortStableFunc(m.gpus, func(a, b gpu) int { return cmp.Compare(a.id, b.id) })
	for i := 0; i < max(m.call.Ranks, len(m.gpus)) && x.err == nil; i++ {
		if i < len(m.gpus) && m.gpus[i].id < i {
			x.failAt(m.gpus[i].line, "gpu %d is there twice: give each id once", m.gpus[i].id)
		} else if i >= len(m.gpus) || m.gpus[i].id > i {
			x.failAt(m.line, "ngpus is %d, but there is no gpu %d: add it", m.call.Ranks, i)
		}
	}
}

// call reads what <algo> says of the collective.
func (x *reader) call() {
	m := x.file
	kind := choice(x, "coll", "", collectives)
	if slices.Contains([]string{"reducescatter", "gather", "scatter"}, kind) {
		x.refusef("has coll=%q, which MSCCL's loader refuses; some of its forks take it", kind)
	}
	m.custom = kind == "custom"
	m.chunks = x.number("nchunksperloop", "", 1, maxChunks)
	m.inPlace = x.number("inplace", "0", 0, 1) == 1
	m.alsoApart = x.number("outofplace", "0", 0, 1) == 1 && m.inPlace
	call := coll.Call{Collective: collectives[kind], Ranks: x.number("ngpus", "", 1, maxGPUs), Count: m.chunks}
	call.InPlace = m.inPlace && call.Collective.HasInPlace()
	if root := x.number("root", "0", -1, call.Ranks-1); root > 0 && call.Collective.Rooted() {
		call.Root = root
	}
	if call.Collective.HasBlocks() {
		call.Count /= call.Ranks
		if m.chunks%call.Ranks != 0 {
			x.failf("%d chunks do not make %d equal blocks: nchunksperloop must be a multiple of ngpus",
				m.chunks, call.Ranks)
		}
	}
	m.call = call
}

// launch checks what <algo> says of when and how MSCCL starts the kernel.
func (x *reader) launch() {
	const warp, usualMaxBytes = 32, 128 << 20
	least, most := x.loaderNumber("minBytes", 0), x.loaderNumber("maxBytes", usualMaxBytes)
	if least < 0 || least > most {
		x.refusef("is for sizes from %d to %d bytes, which MSCCL's loader refuses: give a minBytes from 0 to maxBytes",
			least, most)
	}
	if threads := x.loaderNumber("nthreads", 0); threads%warp != 0 {
		x.refusef("has nthreads=\"%d\", which MSCCL's loader refuses: give a multiple of %d", threads, warp)
	}
}

func (x *reader) gpu() {
	g := gpu{line: x.line, id: x.number("id", "", 0, x.file.call.Ranks-1)}
	g.declared = map[byte]int{
		'i': x.loaderNumber("i_chunks", 0),
		'o': x.loaderNumber("o_chunks", 0),
		's': x.number("s_chunks", "0", 0, maxChunks),
	}
	x.loaderNeeds("i_chunks", "o_chunks", "s_chunks")
	x.children("tb", func() { g.blocks = append(g.blocks, x.threadBlock(g.id)) })
	slices.SortStableFunc(g.blocks, func(a, b *threadBlock) int { return cmp.Compare(a.id, b.id) })
	for i := 1; i < len(g.blocks); i++ {
		if b := g.blocks[i]; b.id == g.blocks[i-1].id {
			x.failAt(b.line, "gpu %d has tb %d twice: give each id once", g.id, b.id)
		}
	}
	x.file.gpus = append(x.file.gpus, g)
}

func (x *reader) threadBlock(gpu int) *threadBlock {
	m := x.file
	b := &threadBlock{
		line: x.line, gpu: gpu,
		id:      x.number("id", "", 0, maxElements),
		send:    x.number("send", "-1", -1, m.call.Ranks-1),
		recv:    x.number("recv", "-1", -1, m.call.Ranks-1),
		channel: x.number("chan", "0", 0, creditTag-1),
	}
	x.loaderNeeds("send", "recv", "chan")
	x.children("step", func() { b.steps = append(b.steps, x.step()) })
	for i := 1; i < len(b.steps) && m.misreading == nil; i++ {
		if early, late := &b.steps[i-1], &b.steps[i]; early.index > late.index {
			m.misreading = m.stepFlaw(place{b, early}, fault.LoaderLimit, "MSCCL runs steps in the order of the file, "+
				"so step %d would come before step %d: list them by their s", early.index, late.index)
		}
	}
	slices.SortStableFunc(b.steps, func(a, b step) int { return cmp.Compare(a.index, b.index) })
	for i, s := range b.steps {
		if s.index != i {
			x.failAt(s.line, "step %d stands where step %d belongs: number a thread block's steps from 0, each once",
				s.index, i)
		}
	}
	return b
}

var buffers = map[string]byte{"i": 'i', "o": 'o', "s": 's'}

func (x *reader) step() step {
	if x.text("type", "") == "ra" {
		x.failf("MSCCL loads the type ra, but its kernel does not execute it: use re or rrc")
	}
	s := step{line: x.line, index: x.number("s", "", 0, maxElements), name: choice(x, "type", "", stepTypes)}
	s.stepType = stepTypes[s.name]
	s.depBlock = x.number("depid", "-1", -1, maxElements)
	s.depsOn = x.number("deps", "-1", -1, maxElements)
	s.signals = x.number("hasdep", "0", 0, 1) == 1
	x.loaderNeeds("srcbuf", "srcoff", "dstbuf", "dstoff", "cnt", "depid", "deps", "hasdep")
	s.src = x.chunkRef("srcbuf", "srcoff", s.readsSrc)
	s.dst = x.chunkRef("dstbuf", "dstoff", s.writesDst)
	if !s.isNop() {
		s.count = x.number("cnt", "", 0, maxChunks)
	}
	x.file.steps++
	x.moved += s.count
	if x.moved > maxMoved {
		x.failf("the steps move more than %d chunks in all: compile it with fewer chunks", maxMoved)
	}
	x.children("", nil)
	return s
}

// chunkRef reads a buffer and an offset if the step uses them. Otherwise they hold the peer's coordinates, or -1.
func (x *reader) chunkRef(buffer, off string, used bool) chunkRef {
	if used {
		return chunkRef{buffers[choice(x, buffer, "", buffers)], x.number(off, "", -maxChunks, maxChunks)}
	}
	if name, found := x.attribute(buffer); found && buffers[name] == 0 {
		x.refusef("has %s=%.40q, which MSCCL's loader refuses even where it is not used: write i, o or s", buffer, name)
	}
	return chunkRef{}
}
