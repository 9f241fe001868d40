package sim

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// This file looks at the operations of a few ranks of a program that claims a symmetry.

// fewSteps returns enough steps of a lap to meet every kind, or 0 for all.
func (f *folding) fewSteps() int {
	if f.Steady {
		return 3
	}
	return 0
}

// contacts has those of each rank of a period.
type contacts []map[packed.Contact]bool

func (all contacts) count() (n int) {
	for _, own := range all {
		n += len(own)
	}
	return n
}

// survey runs the ranks of one period, and holds a few others to the claim. Nobody may have verified that,
// and it says nothing of what only some machines charge for: new pages, and where pulled data comes from.
func (f *folding) survey(ctx context.Context, whole *fabric.Fabric) (all contacts, err error) {
	source := packed.Source{Channels: &packed.Channels{}, Touches: whole.Machine.PageFaults != model.PageFaults{}}
	for _, path := range whole.Priced {
		source.Origins = source.Origins || path.Rendezvous == model.Pulled
	}
	defer source.Close()
	defer func() {
		if r := recover(); r != nil {
			crash, ok := r.(*coll.PanicError)
			if !ok {
				panic(r)
			}
			err = crash
		}
	}()
	n, few := f.program.Ranks(), f.fewSteps()
	outline := func(rank, steps int, sends func(packed.Contact, int64)) packed.Outline {
		return source.Outline(f.program.Fold(coll.Fold{Steps: steps, Padded: f.Uneven}).Pack, rank, f.team, sends)
	}
	var period []packed.Outline
	for rank := 0; rank < f.Period && ctx.Err() == nil; rank++ {
		all = append(all, map[packed.Contact]bool{})
		period = append(period, outline(rank, few, func(c packed.Contact, _ int64) {
			all[rank][c] = true
			f.farthest = max(f.farthest, min(c.Offset, f.team.Size-c.Offset))
		}))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	const broken = asymmetry("the ranks do not all have the same work, though the algorithm claims so")
	for _, rank := range []int{f.Period, n / 3, n / 2, n - 2, n - 1} {
		if outline(rank, few, nil) != period[rank%f.Period] {
			return nil, broken
		}
	}
	if f.Steady && !outline(n-1, 0, nil).Continues(period[f.Period-1], outline(n-1, few+1, nil), f.lap()-few) {
		return nil, broken
	}
	if onBlocks := f.perRank.Blocks && whole.Kernel(f.program) != nil; f.Uneven && !onBlocks && f.isRagged(&source) {
		return nil, errLengths
	}
	return all, nil
}

// isRagged reports whether the first rank has a message so short that it may catch up with another, after more ranks
// than a probe has. A CPU that takes it first then holds the other up. In a single lane, one element is too little for
// that. Beside other lanes, a block may gain no more than a fraction of a step in a lap.
func (f *folding) isRagged(source *packed.Source) (ragged bool) {
	element, least := int64(f.program.DType().Size()), int64(0)
	if f.perRank.Lanes > 0 {
		least = 8 * int64(f.lap()) * element
	}
	var padded []int64
	source.Outline(f.program.Fold(coll.Fold{Padded: true}).Pack, 0, f.team, func(_ packed.Contact, bytes int64) {
		padded = append(padded, bytes)
	})
	source.Outline(f.program.Pack, 0, f.team, func(_ packed.Contact, bytes int64) {
		ragged = ragged || len(padded) == 0 || padded[0]-bytes > element || padded[0] > bytes && bytes < least
		padded = padded[min(1, len(padded)):]
	})
	return ragged
}

// messages visits each kind of message that the whole team sends, rank after rank.
func (f *folding) messages(whole *fabric.Fabric, all contacts) iter.Seq[fabric.Message] {
	type kind struct {
		offset int32
		memory fabric.Memory
		port   coll.Port
	}
	kinds := make([][]kind, len(all))
	for i, own := range all {
		found := map[kind]bool{}
		for c := range own {
			// Only bulk data goes by the port that its class names.
			for _, port := range []coll.Port{coll.AnyPort, coll.UnpackClass(c.Class).Port} {
				found[kind{c.Offset, fabric.Memory(c.Flags & packed.Device), port}] = true
			}
		}
		kinds[i] = slices.Collect(maps.Keys(found))
	}
	return func(visit func(fabric.Message) bool) {
		for from := range f.team.Size {
			for _, k := range kinds[f.team.Home(from)] {
				to := f.team.Add(from, k.offset)
				if !visit(fabric.Message{From: from, To: to, Path: whole.Path(from, to, k.memory), Port: k.port}) {
					return
				}
			}
		}
	}
}
