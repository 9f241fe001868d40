package msccl

import (
	"cmp"
	"maps"
	"slices"

	"github.com/collsim/collsim/coll"
)

// An arrangement gives the steps of an outline their thread blocks, and the dependencies between those.
type arrangement struct {
	*outline
	file *File
	// most is the steps after which a thread block gets no more. If share is set, there are few of them:
	// one sends and receives, and messages of all tags take the same link.
	most  int
	share bool
	gpus  []*gpuState
	// routes has the latest link for the messages of a tag, and taken the links that exist.
	routes map[route][2]*blockState
	taken  map[linkKey]bool
}

type route struct {
	from, to int
	tag      int64
}

type gpuState struct {
	blocks []*blockState
	// ends counts the thread blocks that send and that receive, by channel.
	ends map[int][2]int
	uses map[chunkRef]*use
}

type blockState struct {
	*threadBlock
	// known has for each thread block how many of its steps are known to be done. after has that after each own step.
	known map[int]int
	after []map[int]int
}

// A use has the step that last wrote a chunk, and the last of each thread block that has read it since.
type use struct {
	written stepRef
	read    map[int]int
}

// A stepRef names a step by how many of its thread block's are done with it. It is 0 for none.
type stepRef struct{ block, done int }

func (o *outline) arrange(most int, share bool) *File {
	m := &File{proto: "Simple", call: o.call, chunks: o.chunks(), channels: 1}
	m.call.Count /= o.chunk
	m.inPlace = o.call.InPlace || !o.call.Collective.HasInPlace()
	a := &arrangement{
		outline: o, file: m, most: most, share: share, routes: map[route][2]*blockState{}, taken: map[linkKey]bool{},
	}
	for rank := range o.call.Ranks {
		m.gpus = append(m.gpus, gpu{id: rank})
		m.gpus[rank].declared = map[byte]int{'i': m.length(rank, 'i'), 'o': m.length(rank, 'o'), 's': o.scratch[rank]}
		a.gpus = append(a.gpus, &gpuState{ends: map[int][2]int{}, uses: map[chunkRef]*use{}})
	}
	for _, action := range o.actions {
		var link [2]*blockState
		if action.parts[0].name == "s" {
			link = a.link(route{action.parts[0].rank, action.parts[1].rank, action.tag})
		}
		for i, p := range action.parts {
			a.add(p, link[i])
		}
	}
	for rank, g := range a.gpus {
		if g.blocks == nil { // a kernel needs a thread block
			idle := a.newBlock(rank, 0)
			idle.steps = []step{{name: "nop", depBlock: -1, depsOn: -1}}
		}
	}
	return m
}

func (a *arrangement) newBlock(rank, channel int) *blockState {
	g := a.gpus[rank]
	b := &threadBlock{id: len(g.blocks), gpu: rank, send: -1, recv: -1, channel: channel}
	g.blocks = append(g.blocks, &blockState{threadBlock: b, known: map[int]int{}})
	a.file.gpus[rank].blocks = append(a.file.gpus[rank].blocks, b)
	a.file.channels = max(a.file.channels, channel+1)
	return g.blocks[b.id]
}

func (a *arrangement) hasRoom(b *blockState) bool { return b != nil && len(b.steps) < a.most }

// link returns the thread blocks that send and receive the next message of a route.
func (a *arrangement) link(r route) [2]*blockState {
	if a.share {
		r.tag = 0
	}
	if ends := a.routes[r]; a.hasRoom(ends[0]) && a.hasRoom(ends[1]) {
		return ends
	}
	key := linkKey{r.from, r.to, 0}
	for a.taken[key] || max(a.gpus[r.from].ends[key.channel][0], a.gpus[r.to].ends[key.channel][1]) == mostOnChannel {
		key.channel++
	}
	a.taken[key] = true
	var ends [2]*blockState
	for side, rank := range []int{r.from, r.to} {
		g := a.gpus[rank]
		i := slices.IndexFunc(g.blocks, func(b *blockState) bool {
			return a.share && b.channel == key.channel && [2]int{b.send, b.recv}[side] < 0 && a.hasRoom(b)
		})
		if i >= 0 {
			ends[side] = g.blocks[i]
		} else {
			ends[side] = a.newBlock(rank, key.channel)
		}
		counts := g.ends[key.channel]
		counts[side]++
		g.ends[key.channel] = counts
	}
	ends[0].send, ends[1].recv = r.to, r.from
	a.routes[r] = ends
	return ends
}

// ref returns where a span starts. In place, all of the data lies in the buffer that holds the whole vector.
func (a *arrangement) ref(s coll.Span) chunkRef {
	switch kind := s.Buf.Kind(); {
	case s.Len == 0:
		return chunkRef{}
	case kind == coll.ScratchBuffer:
		return chunkRef{'s', s.Off / a.chunk}
	case kind == coll.SrcBuffer || a.file.inPlace && a.call.Collective == coll.ReduceScatter:
		return chunkRef{'i', s.Off / a.chunk}
	}
	return chunkRef{'o', s.Off / a.chunk}
}

// usesOf returns those of some chunks.
func (g *gpuState) usesOf(first chunkRef, count int) (uses []*use) {
	for i := 0; first.buffer != 0 && i < count; i++ {
		ref := chunkRef{first.buffer, first.off + i}
		if g.uses[ref] == nil {
			g.uses[ref] = &use{read: map[int]int{}}
		}
		uses = append(uses, g.uses[ref])
	}
	return uses
}

// add appends a part to a thread block, after the steps that use its chunks. If b is nil, it finds a block itself.
func (a *arrangement) add(p *part, b *blockState) {
	g := a.gpus[p.rank]
	s := step{
		stepType: stepTypes[p.name], name: p.name, src: a.ref(p.src), dst: a.ref(p.dst),
		count: max(p.src.Len, p.dst.Len) / a.chunk, depBlock: -1, depsOn: -1,
	}
	read, written := g.usesOf(s.src, s.count), g.usesOf(s.dst, s.count)
	needs := map[int]int{}
	for _, u := range slices.Concat(read, written) {
		needs[u.written.block] = max(needs[u.written.block], u.written.done)
	}
	for _, u := range written {
		for block, done := range u.read {
			needs[block] = max(needs[block], done)
		}
	}
	if b == nil {
		b = a.localBlock(p.rank, slices.Concat(read, written))
	}
	g.appendStep(b, s, needs)
	for _, u := range read {
		u.read[b.id] = len(b.steps)
	}
	for _, u := range written {
		u.written = stepRef{b.id, len(b.steps)}
		clear(u.read)
	}
}

// localBlock returns the thread block for a local step: one that has made its data, or else one without peers.
func (a *arrangement) localBlock(rank int, uses []*use) *blockState {
	blocks := a.gpus[rank].blocks
	for _, u := range uses {
		if u.written.done > 0 && a.hasRoom(blocks[u.written.block]) {
			return blocks[u.written.block]
		}
	}
	for _, b := range blocks {
		if b.send < 0 && b.recv < 0 && a.hasRoom(b) {
			return b
		}
	}
	return a.newBlock(rank, 0)
}

// appendStep adds a step that needs some steps of each thread block done. Nops carry all waits but the last.
func (g *gpuState) appendStep(b *blockState, s step, needs map[int]int) {
	var waits []stepRef
	for _, block := range slices.Sorted(maps.Keys(needs)) {
		if done := needs[block]; block != b.id && done > b.known[block] {
			waits = append(waits, stepRef{block, done})
		}
	}
	all := slices.Clone(waits)
	waits = slices.DeleteFunc(waits, func(w stepRef) bool {
		return slices.ContainsFunc(all, func(other stepRef) bool {
			return other != w && g.blocks[other.block].after[other.done-1][w.block] >= w.done
		})
	})
	if n := len(b.steps); n > 0 && s.name == "re" && b.steps[n-1].name == "re" {
		b.steps[n-1].signals = true // or the loader would join them
	}
	if len(waits) > 0 {
		b.known = maps.Clone(b.known)
	}
	for i := range cmp.Or(len(waits), 1) {
		next := step{name: "nop"}
		if i+1 >= len(waits) {
			next = s
		}
		if len(waits) > 0 {
			w := waits[i]
			other := g.blocks[w.block]
			other.steps[w.done-1].signals = true
			next.depBlock, next.depsOn = w.block, w.done-1
			for block, done := range other.after[w.done-1] {
				b.known[block] = max(b.known[block], done)
			}
			b.known[w.block] = max(b.known[w.block], w.done)
		}
		next.index = len(b.steps)
		b.steps = append(b.steps, next)
		b.after = append(b.after, b.known)
	}
}
