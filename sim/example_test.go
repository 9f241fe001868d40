package sim_test

import (
	"context"
	"fmt"
	"log"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

func Example() {
	ring, err := algos.Registry().Find(coll.Allreduce, "ring")
	if err != nil {
		log.Fatal(err)
	}
	program, err := coll.Bind(ring, coll.Call{Collective: coll.Allreduce, Ranks: 4, Count: 1000},
		coll.Settings{"bidir": 0})
	if err != nil {
		log.Fatal(err)
	}
	result, err := sim.Run(context.Background(), program, model.Hockney{Alpha: model.Microsecond, Beta: 1000},
		sim.Options{})
	if err != nil {
		log.Fatal(err)
	}
	cost, err := sim.Cost(context.Background(), program)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v for %d messages; %+v\n", result.Time, result.Messages, cost)
	// Output: 12.00 µs for 24 messages; {Alpha:6 Beta:1.5 Gamma:0.75}
}
