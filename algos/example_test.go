package algos_test

import (
	"context"
	"fmt"
	"log"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/sim"
)

func ExampleRegistry() {
	ring, err := algos.Registry().Find(coll.Allreduce, "ring")
	if err != nil {
		log.Fatal(err)
	}
	program, err := coll.Bind(ring, coll.Call{Collective: coll.Allreduce, Ranks: 8, Count: 1024},
		coll.Settings{"bidir": 0})
	if err != nil {
		log.Fatal(err)
	}
	cost, err := sim.Cost(context.Background(), program)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%g α + %g nβ + %g nγ\n", cost.Alpha, cost.Beta, cost.Gamma)
	// Output: 14 α + 1.75 nβ + 0.875 nγ
}
