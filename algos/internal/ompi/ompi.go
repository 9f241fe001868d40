// Package ompi has the algorithms of Open MPI's coll/tuned, message for message.
package ompi

import (
	"fmt"

	"github.com/collsim/collsim/algos/internal/pattern"
	"github.com/collsim/collsim/coll"
)

// Algorithms are those of coll/tuned.
var Algorithms = pattern.Declare("Open MPI 4.1",
	allgatherDoubling, allreduceLinear, allreduceDoubling, allreduceRing, allreduceSegmented, allreduceRabenseifner,
	bcastBinomial, bcastBinary, bcastChain, bcastPipeline, reduceScatterHalving,
)

func needsCount(a coll.Args, least int, instead string) error {
	if a.Count < least {
		return fmt.Errorf("it needs at least %d elements on this team; use %s, as Open MPI does", least, instead)
	}
	return nil
}

func segsizeParam(preset int) coll.Param {
	return coll.Param{Name: "segsize", Default: preset, Bytes: true, Try: []int{16, 102},
		Doc: "bytes in a segment; 0 for the whole vector"}
}

// segmentLength returns the elements in a segment, rounded as Open MPI does.
func segmentLength(a coll.Args) int {
	size, elem := a.Params.Int("segsize"), a.DType.Size()
	if size < elem || size >= a.Count*elem {
		return a.Count
	}
	if size%elem > elem/2 {
		return size/elem + 1
	}
	return size / elem
}
