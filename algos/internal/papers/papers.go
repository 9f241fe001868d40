// Package papers has algorithms from the literature, which no library of the catalogue ships.
package papers

import (
	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// Algorithms name their own sources, but for those of the textbooks.
var Algorithms = pattern.Declare("textbook",
	allgatherCirculant, allreduceSwing, allreduceCirculant, allreduceTorus, barrierDissemination,
	reduceScatterCirculant,
	declareDoubling(coll.Scan), declareLinear(coll.Scan), declareDoubling(coll.Exscan), declareLinear(coll.Exscan),
)
