package algos

import (
	"errors"
	"slices"

	"github.com/collsim/collsim/coll"
)

const (
	fromUCC  = "UCC 1.8"
	fromHier = "UCC's CL/HIER"
	fromOMPI = "Open MPI 4.1"
)

// declare completes an algorithm with the shortcut that UCC and Open MPI take
// before they choose one: a team of one only copies, and a count of 0 sends
// nothing. The reduce-scatters and v-collectives do send their empty blocks.
// On a device, loopback holds for a team of one too, where a copy could block.
func declare(alg coll.Algorithm) *coll.Algorithm {
	kind := alg.Collective
	run := alg.Run
	supports := alg.Supports
	skipsEmpty := kind.HasData() && !kind.HasCounts() && kind != coll.ReduceScatter
	hasLoopback := slices.ContainsFunc(alg.Params, func(p coll.Param) bool { return p.Name == "loopback" })
	alg.Run = func(c coll.Comm, a coll.Args) {
		if c.Size() == 1 && a.Displaced {
			a = onlyBlocks(c, a, kind)
		}
		switch {
		case skipsEmpty && a.Count == 0:
		case c.Size() > 1:
			run(c, a)
		case hasLoopback && a.Memory == coll.CUDA:
			placeOwn(c, a, a.Dst)
		case kind != coll.Exscan:
			c.Copy(a.Dst, a.Src)
		}
	}
	if supports != nil {
		alg.Supports = func(ranks int, a coll.Args) error {
			if ranks == 1 || skipsEmpty && a.Count == 0 {
				return nil
			}
			return supports(ranks, a)
		}
	}
	return &alg
}

// onlyBlocks narrows the buffers of a team of one to their one block.
func onlyBlocks(c coll.Comm, a coll.Args, kind coll.Collective) coll.Args {
	if kind == coll.Scatterv || kind == coll.Alltoallv {
		a.Src = a.SrcBlocks(c).At(0)
	}
	if kind != coll.Scatterv {
		a.Dst = a.DstBlocks(c).At(0)
	}
	return a
}

func radixParam(preset int) coll.Param {
	return coll.Param{Name: "radix", Default: preset, Min: 2, Try: []int{2, 3, 4, 5, 8, 11},
		Doc: "ranks in a group, clamped to the team size"}
}

// derivedRadixParam is a radix that UCC takes from the placement where it can:
// with one rank on each node, the smallest from 3 that leaves no extra ranks.
func derivedRadixParam() coll.Param {
	p := radixParam(4)
	p.Doc += "; with one rank a node, by default the smallest from 3 that folds no rank"
	p.Derive = func(ranks int, nodes *coll.Placement) int {
		if nodes.Nodes() < ranks {
			return 4
		}
		k := max(2, min(3, ranks))
		for k < ranks && newKnomial(ranks, k).extras > 0 {
			k++
		}
		return k
	}
	return p
}

func switchParam(name string, preset int, doc string) coll.Param {
	return coll.Param{Name: name, Default: preset, Max: 1, Doc: doc}
}

func loopbackParam(preset int) coll.Param {
	return switchParam("loopback", preset, "place the own block by a send to oneself, not by a local copy")
}

var (
	bidirParam   = switchParam("bidir", 1, "send half of each block the other way round the ring")
	reorderParam = switchParam("reorder", 0, "renumber the ranks so that those of a node are neighbours")
)

// reordered returns the view and the blocks in which ranks are grouped by
// node, if the parameter reorder asks for that.
func reordered(c coll.Comm, a coll.Args, blocks coll.Blocks) (coll.Comm, coll.Blocks) {
	if !a.Params.Bool("reorder") {
		return c, blocks
	}
	return c.ByNode(a.Nodes), renumbered(blocks, a.Nodes.RankAt)
}

// renumbered returns the blocks of which number i is number order(i) of the given ones.
func renumbered(blocks coll.Blocks, order func(int) int) coll.Blocks {
	return coll.BlocksOf(blocks.Len(), func(i int) coll.Span { return blocks.At(order(i)) })
}

func notInPlace(_ int, a coll.Args) error {
	if a.InPlace() {
		return errors.New("in place it would receive into blocks that it has yet to send; leave out --inplace")
	}
	return nil
}

// call runs another algorithm as a step of this one, with default parameters
// except for those in settings.
func call(c coll.Comm, alg *coll.Algorithm, a coll.Args, settings coll.Settings) {
	var err error
	if a.Params, err = alg.Resolve(settings, c.Size(), a.Nodes); err != nil {
		panic(err)
	}
	alg.Run(c, a)
}

// named returns the algorithm of a list with the given collective and name.
func named(list []*coll.Algorithm, kind coll.Collective, name string) *coll.Algorithm {
	for _, alg := range list {
		if alg.Collective == kind && alg.Name == name {
			return alg
		}
	}
	panic("the catalogue has no " + kind.String() + " " + name)
}
