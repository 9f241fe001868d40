package real_test

import (
	"context"
	"fmt"
	"log"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real"
)

func Example() {
	ring, err := algos.Registry().Find(coll.Allreduce, "ring")
	if err != nil {
		log.Fatal(err)
	}
	program, err := coll.Bind(ring, coll.Call{Collective: coll.Allreduce, Ranks: 3, Count: 1000}, nil)
	if err != nil {
		log.Fatal(err)
	}
	team, err := real.Start(context.Background(), real.Config{Ranks: 3})
	if err != nil {
		log.Fatal(err)
	}
	results, err := team.Run([]*coll.Program{program}, real.Options{Repeats: 10})
	if err != nil {
		log.Fatal(err) // a *real.FaultError, if a result is wrong
	}
	fmt.Printf("%v: %d starts checked, %d timed\n", team.Info(), results[0].Checks, results[0].Repeats)
	if err := team.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: inproc, 3 ranks on 1 host: 2 starts checked, 10 timed
}
