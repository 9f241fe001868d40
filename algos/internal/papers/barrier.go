package papers

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

var barrierDissemination = coll.Algorithm{
	Collective: coll.Barrier, Name: "dissemination", Aliases: []string{"ompi_bruck"},
	Source:   "Hensgen, Finkel and Manber",
	Summary:  "in round s, rank r signals rank r+2^s; no folding at any team size",
	Run:      pattern.DisseminationBarrier,
	Symmetry: pattern.ShiftSymmetry,
}
