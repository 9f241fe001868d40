package gallery

import (
	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
)

// These slips are made while staging device buffers through the host.

var stagedCopyBack = coll.Algorithm{
	Collective: coll.Allgather, Name: "staged_copy_back", UsesMemory: true,
	Summary: "host staging whose copy back to the device lacks the factor of the team size",
	Run: func(c coll.Comm, a coll.Args) {
		host := c.ScratchIn(coll.Host, c.Size()*a.Count)
		blocks := host.Split(c.Size())
		c.Copy(blocks.At(c.Rank()), a.Src)
		algos.AllgatherRing(c, blocks)
		c.Copy(a.Dst.First(a.Count), host.First(a.Count)) // SLIP: that is one block of the result
	},
}

var stagedDecision = coll.Algorithm{
	Collective: coll.Bcast, Name: "staged_decision", UsesMemory: true,
	Summary: "ranks with device buffers stage and take another tree than those without",
	Run: func(c coll.Comm, a coll.Args) {
		c = c.Shift(a.Root)
		if a.Memory == coll.Host { // SLIP: only this rank knows where its buffer is
			binomialBcast(c, a.Dst)
			return
		}
		host := c.ScratchIn(coll.Host, a.Count)
		if c.Rank() > 0 {
			c.Wait(c.Recv(0, host))
			c.Copy(a.Dst, host)
			return
		}
		c.Copy(host, a.Dst)
		for peer := 1; peer < c.Size(); peer++ {
			c.Wait(c.Send(peer, host))
		}
	},
}
