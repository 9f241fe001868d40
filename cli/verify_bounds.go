package cli

import (
	"cmp"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/verify"
)

// keepWithin narrows a sweep to the bounds of its target, and notes what that leaves out.
func (v *verifier) keepWithin(b *target.Bounds, space *verify.Space) {
	if b == nil {
		return
	}
	space.Search = cmp.Or(v.search, b.Search)
	space.Room, space.MostRanks = b.Room, b.MostRanks
	space.Memory = cmp.Or(space.Memory, b.Memory)
	// Compiled code sees an active set only as another team size and root, which the user may have ruled out.
	space.Set = cmp.Or(space.Set, &coll.ActiveSet{})
	hasData := len(v.usage.kinds) == 1 && v.usage.kinds[0].HasData()
	if v.vector == nil && hasData {
		space.Vector = coll.Vector{Block: 1, Stride: 1}
		v.missed = append(v.missed, "a caller's datatype with gaps")
	}
	if b.Room > 0 && space.Counts == nil && hasData {
		v.missed = append(v.missed, "counts that take "+units.Volume(float64(b.Room))+
			" or more on all ranks together, where an int may overflow; --count tries one")
	}
}

// addCaveats puts first what the targets themselves say is not proved. One that cannot be proved at all is an
// error, unless a fault has been found in it.
func (v *verifier) addCaveats() error {
	lines, err := v.load().Caveats()
	if err != nil && v.ok() {
		return err
	}
	v.missed = append(lines, v.missed...)
	return nil
}
