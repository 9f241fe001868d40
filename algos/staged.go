package algos

import (
	"slices"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// stagingThresholds are the defaults of Open MPI's coll/accelerator.
var stagingThresholds = map[coll.Collective]int{
	coll.Bcast: 256, coll.Allgather: 65536, coll.Alltoall: 65536,
	coll.ReduceScatter: coll.Inf, coll.Reduce: coll.Inf, coll.Allreduce: coll.Inf,
}

// Staged returns alg with the further parameters staged, stage_thresh and pack.
// With staged=1 it works as under Open MPI's coll/accelerator: a rank with
// device buffers copies them to the host, runs alg there, and copies the result
// back. It returns nil unless the collective is bcast, allgather, alltoall,
// reduce_scatter, reduce or allreduce.
func Staged(alg *coll.Algorithm) *coll.Algorithm {
	threshold, ok := stagingThresholds[alg.Collective]
	if !ok {
		return nil
	}
	wrapped := *alg
	wrapped.UsesMemory = true
	wrapped.Params = append(slices.Clip(alg.Params),
		pattern.SwitchParam("staged", 0, "run on host copies of device buffers"),
		coll.Param{Name: "stage_thresh", Default: threshold, Try: []int{8, coll.Inf},
			Doc: "stage up to this many bytes of one rank's count, gaps included"},
		pattern.SwitchParam("pack", 0, "stage only what the call reads or writes, not whole buffers with their gaps"))
	wrapped.Run = func(c coll.Comm, a coll.Args) {
		// Each rank decides alone, which is safe since alg sends the same either way.
		if !a.Params.Bool("staged") || a.Memory == coll.Host ||
			a.Vector.Extent(a.Count)*a.DType.Size() > a.Params.Int("stage_thresh") {
			alg.Run(c, a)
		} else {
			runOnHost(c.In(coll.Host), alg, a)
		}
	}
	return &wrapped
}

func runOnHost(c coll.Comm, alg *coll.Algorithm, a coll.Args) {
	pack, host := a.Params.Bool("pack"), a
	mirror := func(n int) coll.Span {
		if pack {
			return c.Scratch(n)
		}
		return c.Scratch(a.Vector.Extent(n)).First(n)
	}
	host.Memory = coll.Host
	if a.InPlace() {
		both := mirror(max(a.Src.End(), a.Dst.End()))
		host.Src.Buf, host.Dst.Buf = both.Buf, both.Buf
	} else {
		host.Src, host.Dst = mirror(a.Src.Len), mirror(a.Dst.Len)
	}
	if pack {
		isBcast, isRoot := alg.Collective == coll.Bcast, c.Rank() == a.Root
		if !isBcast || isRoot {
			c.Copy(host.Src, a.Src)
		}
		alg.Run(c, host)
		if !isBcast || !isRoot {
			c.Copy(a.Dst, host.Dst)
		}
		return
	}
	// The output goes down too, so that its gaps come back as they were at the start.
	if !a.InPlace() || a.Src.Len > a.Dst.Len {
		c.CopyWithGaps(host.Src, a.Src)
	}
	if !a.InPlace() || a.Src.Len <= a.Dst.Len {
		c.CopyWithGaps(host.Dst, a.Dst)
	}
	alg.Run(c, host)
	c.CopyWithGaps(a.Dst, host.Dst)
}
