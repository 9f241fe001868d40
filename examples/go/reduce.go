package main

import "github.com/collsim/collsim/coll"

var chainReduce = &coll.Algorithm{
	Collective: coll.Reduce, Name: "chain",
	Summary: "the running sum passes from rank to rank, and ends at the root",
	Run: func(c coll.Comm, a coll.Args) {
		c = c.Shift(a.Root) // from here on the root is rank 0
		me, sum := c.Rank(), a.Src
		if me < c.Size()-1 {
			sum = c.Scratch(a.Count)
			c.Wait(c.Recv(me+1, sum))
			c.Reduce(sum, a.Src, sum)
		}
		if me > 0 {
			c.Wait(c.Send(me-1, sum))
			return
		}
		c.Copy(a.Dst, sum)
		if a.Op == coll.Avg {
			c.Divide(a.Dst, c.Size())
		}
	},
}
