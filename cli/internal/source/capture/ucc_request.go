package capture

import (
	"slices"
	"strings"
	"time"

	"github.com/collsim/collsim/coll"
)

// These have UCC's numbers as their indices. The operators are numbered as in package coll.
var (
	uccCollectives = []coll.Collective{
		coll.Allgather, coll.Allgatherv, coll.Allreduce, coll.Alltoall, coll.Alltoallv, coll.Barrier, coll.Bcast,
		coll.Fanin, coll.Fanout, coll.Gather, coll.Gatherv, coll.Reduce, coll.ReduceScatter, coll.ReduceScatterv,
		coll.Scatter, coll.Scatterv,
	}
	uccTypes = []coll.DType{
		coll.Int8, coll.Int16, coll.Int32, coll.Int64, coll.Int128, coll.Uint8, coll.Uint16, coll.Uint32, coll.Uint64,
		coll.Uint128, coll.Float16, coll.Float32, coll.Float64, coll.BFloat16, coll.Float128, coll.Complex32,
		coll.Complex64, coll.Complex128,
	}
)

// uccRequest returns what native/ucc_main.c reads.
func uccRequest(j job, layout *coll.Layout, work int, timeout time.Duration) (r request) {
	call := &j.call
	settings := strings.Fields(j.params)
	r.add(call.Ranks, work, int(timeout.Milliseconds()), len(settings))
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		r.addText(name)
		r.addText(value)
	}
	r.add(number(call.Displs == nil), slices.Index(uccCollectives, call.Collective), slices.Index(uccTypes, call.DType),
		call.DType.Size(), int(call.Op), call.Root)
	for rank := range call.Ranks {
		wanted := !j.partial || rank == j.rank
		r.add(number(wanted))
		if wanted {
			r.addUCCArguments(call, rank, layout.Args(rank))
		}
	}
	return r
}

func (r *request) addText(text string) {
	r.add(len(text))
	for _, letter := range []byte(text) {
		r.add(int(letter))
	}
}

// A uccSide is the src or the dst of ucc_coll_args_t.
type uccSide struct {
	buffer       coll.Buffer
	bytes, count int
	// blocks has the counts and then the offsets, in a v-collective.
	blocks []int
}

func (r *request) addUCCArguments(call *coll.Call, rank int, a coll.Args) {
	kind, isRoot := call.Collective, rank == a.Root
	srcBytes, dstBytes := bufferBytes(a)
	src := uccSide{buffer: srcBuffer, bytes: srcBytes, count: a.Src.Len}
	dst := uccSide{buffer: dstBuffer, bytes: dstBytes, count: dstBytes / a.DType.Size()}
	if kind == coll.Alltoallv || kind == coll.Scatterv && isRoot {
		src.blocks = slices.Concat(blocksOf(a, call.Ranks, true))
	}
	switch {
	case kind == coll.ReduceScatterv:
		dst.blocks = slices.Concat(blocksOf(a, call.Ranks, true))
	case kind == coll.Alltoallv || kind == coll.Allgatherv || kind == coll.Gatherv && isRoot:
		dst.blocks = slices.Concat(blocksOf(a, call.Ranks, false))
	}
	switch {
	case kind == coll.Bcast || kind == coll.Scatterv && a.InPlace():
		src.buffer, src.bytes = dstBuffer, dstBytes
		dst.buffer = noData
	case a.InPlace():
		src.buffer = noData
	case !isRoot && kind == coll.Scatterv:
		src.buffer = noData
	case !isRoot && kind.Rooted():
		dst.buffer = noData
	}
	r.add(number(a.InPlace() && kind.HasInPlace()))
	for _, side := range []uccSide{src, dst} {
		r.add(int(side.buffer), side.bytes, side.count, len(side.blocks)/2)
		r.add(side.blocks...)
	}
}
