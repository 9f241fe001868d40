package coll_test

import (
	"fmt"
	"log"

	"github.com/collsim/collsim/coll"
)

// An allgather that passes each block around a ring, and what rank 1 of 3 does in it.
func Example() {
	ring := &coll.Algorithm{Collective: coll.Allgather, Name: "my_ring", Run: func(c coll.Comm, a coll.Args) {
		me := c.Rank()
		p := c.Size()
		blocks := a.DstBlocks(c)
		c.Copy(blocks.At(me), a.Src)
		for step := range p - 1 {
			c.Wait(
				c.Send((me+1)%p, blocks.At(me-step)),
				c.Recv((me+p-1)%p, blocks.At(me-step-1)),
			)
		}
	}}
	program, err := coll.Bind(ring, coll.Call{Collective: coll.Allgather, Ranks: 3, Count: 2}, nil)
	if err != nil {
		log.Fatal(err)
	}
	recorder := coll.Recorder{Visit: func(op *coll.Op) { fmt.Println(op) }}
	if err := recorder.Record(program, 1); err != nil {
		log.Fatal(err)
	}
	// Output:
	// copy dst[2:4] = src[0:2]
	// send dst[2:4] to rank 2
	// recv dst[0:2] from rank 0
	// send dst[0:2] to rank 2
	// recv dst[4:6] from rank 0
}
