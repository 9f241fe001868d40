package algos

import (
	"slices"

	"github.com/collsim/collsim/coll"
)

// flat holds the algorithms that are not made of others.
var flat = []*coll.Algorithm{
	allgatherKnomial, allgatherRing, allgatherNeighbor, allgatherBruck, allgatherSparbit, allgatherLinear,
	allgatherBatched,
	allgatherCirculant, allgatherOMPIDoubling,
	allgathervRing, allgathervKnomial,
	allreduceKnomial, allreduceSRA, allreduceDBT, allreduceRing, allreduceSwing, allreduceCirculant, allreduceTorus,
	allreduceOMPILinear, allreduceOMPIDoubling, allreduceOMPIRing, allreduceOMPISegmented, allreduceOMPIRabenseifner,
	alltoallPairwise, alltoallBruck, alltoallvPairwise,
	barrierKnomial, barrierDissemination, faninKnomial, fanoutKnomial,
	bcastKnomial, bcastSAG, bcastDBT, bcastOMPIBinomial, bcastOMPIBinary, bcastOMPIChain, bcastOMPIPipeline,
	gatherKnomial, gathervLinear, scatterKnomial, scattervLinear,
	reduceKnomial, reduceDBT, reduceSRG,
	reduceScatterRing, reduceScatterKnomial, reduceScatterCirculant, reduceScatterOMPIHalving, reduceScattervRing,
	scanDoubling, scanLinear, exscanDoubling, exscanLinear,
}

// Registry returns a new registry with the whole catalogue. The caller may add to it.
func Registry() *coll.Registry {
	var r coll.Registry
	for _, alg := range slices.Concat(uccDefaults, flat, hierarchical) {
		own := *alg
		if err := r.Add(&own); err != nil {
			panic(err)
		}
	}
	return &r
}
