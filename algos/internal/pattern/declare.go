// Package pattern holds the trees, rings and exchanges that algorithms share.
// Each has a worked example in example_test.go.
//
// In the costs, here and in the packages that use it, p is the number of ranks,
// n the bytes of the whole vector and k the radix. They are those of a team
// that needs no folding.
package pattern

import (
	"cmp"
	"errors"
	"slices"

	"github.com/collsim/collsim/coll"
)

// Declare returns a list of algorithms, ready for the registry. Those that name no source get the given one.
func Declare(source string, algorithms ...coll.Algorithm) (list []*coll.Algorithm) {
	for _, alg := range algorithms {
		alg.Source = cmp.Or(alg.Source, source)
		list = append(list, WithShortcuts(alg))
	}
	return list
}

// WithShortcuts completes an algorithm with the shortcut that UCC and Open MPI take
// before they choose one: a team of one only copies, and a count of 0 sends
// nothing. The reduce-scatters and v-collectives do send their empty blocks.
// On a device, loopback holds for a team of one too, where a copy could block.
func WithShortcuts(alg coll.Algorithm) *coll.Algorithm {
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
			PlaceOwn(c, a, a.Dst)
		case kind != coll.Exscan:
			c.Copy(a.Dst, a.Src)
		}
	}
	if symmetry := alg.Symmetry; symmetry != nil {
		alg.Symmetry = func(ranks int, a coll.Args) coll.Symmetry {
			if ranks == 1 || kind.HasData() && a.Count == 0 {
				return coll.Symmetry{}
			}
			return symmetry(ranks, a)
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

// RadixParam returns the k of a k-nomial tree or exchange.
func RadixParam(preset int) coll.Param {
	return coll.Param{Name: "radix", Default: preset, Min: 2, Try: []int{2, 3, 4, 5, 8, 11},
		Doc: "ranks in a group, clamped to the team size"}
}

// SwitchParam returns a parameter that is 0 or 1.
func SwitchParam(name string, preset int, doc string) coll.Param {
	return coll.Param{Name: name, Default: preset, Max: 1, Doc: doc}
}

// PostsParam limits the messages in flight, as the width of [Windowed] does.
var PostsParam = coll.Param{Name: "posts", Try: []int{1, 2, 5},
	Doc: "most sends, and receives, open at a time; 0 for all"}

// ReorderParam asks for the view that lists the ranks node after node.
var ReorderParam = SwitchParam("reorder", 0, "renumber the ranks so that those of a node are neighbours")

// LoopbackParam returns the switch that [PlaceOwn] reads.
func LoopbackParam(preset int) coll.Param {
	return SwitchParam("loopback", preset, "place the own block by a send to oneself, not by a local copy")
}

// Renumbered returns the blocks of which number i is number order(i) of the given ones.
func Renumbered(blocks coll.Blocks, order func(int) int) coll.Blocks {
	return coll.BlocksOf(blocks.Len(), func(i int) coll.Span { return blocks.At(order(i)) })
}

// NotInPlace refuses an alltoall in place.
func NotInPlace(_ int, a coll.Args) error {
	if a.InPlace() {
		return errors.New("in place it would receive into blocks that it has yet to send; use two buffers")
	}
	return nil
}

// Call runs another algorithm as a step of this one, with default parameters
// except for those in settings.
func Call(c coll.Comm, alg *coll.Algorithm, a coll.Args, settings coll.Settings) {
	var err error
	if a.Params, err = alg.Resolve(settings, c.Size(), a.Nodes); err != nil {
		panic(err)
	}
	alg.Run(c, a)
}

// SymmetryOf returns what an algorithm claims when [Call] runs it.
func SymmetryOf(alg *coll.Algorithm, ranks int, a coll.Args, settings coll.Settings) coll.Symmetry {
	var err error
	if a.Params, err = alg.Resolve(settings, ranks, a.Nodes); err != nil || alg.Symmetry == nil {
		return coll.Symmetry{}
	}
	return alg.Symmetry(ranks, a)
}

// Named returns the algorithm of a list with the given collective, and name or alias.
func Named(list []*coll.Algorithm, kind coll.Collective, name string) *coll.Algorithm {
	for _, alg := range list {
		if alg.Collective == kind && (alg.Name == name || slices.Contains(alg.Aliases, name)) {
			return alg
		}
	}
	panic("the catalogue has no " + kind.String() + " " + name)
}
