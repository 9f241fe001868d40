package verify_test

import (
	"context"
	"fmt"
	"log"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify"
)

// chain is a broadcast that forgets that the root need not be rank 0.
var chain = &coll.Algorithm{
	Collective: coll.Bcast, Name: "chain",
	Run: func(c coll.Comm, a coll.Args) {
		me := c.Rank() // c = c.Shift(a.Root) is missing before this
		if me > 0 {
			c.Wait(c.Recv(me-1, a.Dst))
		}
		if me+1 < c.Size() {
			c.Wait(c.Send(me+1, a.Dst))
		}
	},
}

func ExampleCheck() {
	program, err := coll.Bind(chain, coll.Call{Collective: coll.Bcast, Ranks: 1000, Count: 5e9}, nil)
	if err != nil {
		log.Fatal(err)
	}
	report, err := verify.Check(context.Background(), program, verify.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.OK(), report.Warnings[0].Kind)
	// Output: true int32
}

func ExampleSweep() {
	all, err := verify.Sweep(context.Background(), []*coll.Algorithm{chain}, verify.Space{}, verify.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, fault := range all[0].Faults {
		fmt.Println(fault.Kind)
		fmt.Println(fault.Reproduce)
	}
	// Output:
	// uninitialized
	// collsim verify bcast chain -n 2 --count 1 --root 1
	// wrong-result
	// collsim verify bcast chain -n 3 --count 1 --root 1
}
