package main

import "github.com/collsim/collsim/coll"

var twoChainsBcast = &coll.Algorithm{
	Collective: coll.Bcast, Name: "two_chains",
	Summary: "half the vector goes each way round the ring, in segments",
	Params:  []coll.Param{{Name: "segments", Default: 4, Min: 1, Try: []int{1, 3}, Doc: "segments in each half"}},
	Run: func(c coll.Comm, a coll.Args) {
		p := c.Size()
		n := a.Params.Int("segments")
		halves := a.Dst.Split(2)
		mirror := func(rank int) int { return (p - rank) % p }
		c.Shift(a.Root).Lanes(
			func(c coll.Comm) { chain(c.Channel(0), halves.At(0).Split(n)) },
			func(c coll.Comm) { chain(c.Channel(1).View(p, mirror(c.Rank()), mirror), halves.At(1).Split(n)) },
		)
	},
}

// chain passes the segments from rank 0 to rank 1, and so on.
func chain(c coll.Comm, segments coll.Blocks) {
	var sends []coll.Request
	for i := range segments.Len() {
		if c.Rank() > 0 {
			c.Wait(c.Recv(c.Rank()-1, segments.At(i)))
		}
		if c.Rank() < c.Size()-1 {
			sends = append(sends, c.Send(c.Rank()+1, segments.At(i)))
		}
	}
	c.Wait(sends...)
}
