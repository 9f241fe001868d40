package pattern

import "github.com/collsim/collsim/coll"

// KnomialAllgather multiplies what a rank holds by k at each distance.
//
// Cost: (k-1)·log_k(p)·α + (p-1)/p·nβ. No scratch.
func KnomialAllgather(c coll.Comm, a coll.Args, radix int) {
	x, blocks := NewKnomial(c.Size(), radix), a.DstBlocks(c)
	PlaceOwn(c, a, blocks.At(c.Rank()))
	role, partner := x.Role(c.Rank())
	if role == Proxy {
		c.Wait(c.Recv(partner, blocks.At(partner)))
	}
	if role == Extra {
		c.Wait(c.Send(partner, blocks.At(c.Rank())))
	} else {
		loop := x.View(c)
		for d := range x.Rising() {
			g := x.Group(loop.Rank(), d)
			g.Share(loop, func(digit int) coll.Span { return x.blocks(blocks, g.rank(digit), d) })
		}
	}
	x.HandOut(c, a.Dst)
}

// NeighborAllgather is the neighbour exchange of Chen, Zhang, Zhang and Yuan.
//
// Cost: p/2·α + (p-1)/p·nβ. No scratch.
func NeighborAllgather(c coll.Comm, a coll.Args) {
	me, p := c.Rank(), c.Size()
	blocks, pairs := a.Dst.Split(p), a.Dst.Split(p/2)
	PlaceOwn(c, a, blocks.At(me))
	Exchange(c, me^1, blocks.At(me), me^1, blocks.At(me^1))
	newest := pairs.At(me / 2)
	for step := 1; step < p/2; step++ {
		side := 1 - (me+step)%2*2
		peer, arriving := Mod(me+side, p), pairs.At(me/2+side*((step+1)/2))
		Exchange(c, peer, newest, peer, arriving)
		newest = arriving
	}
}

// BruckAllgather gathers the blocks in an order that starts with the rank's own.
//
// Cost: ⌈lg p⌉·α + (p-1)/p·nβ. Scratch: the whole vector.
func BruckAllgather(c coll.Comm, a coll.Args) {
	held := NewRotation(c, a.DstBlocks(c))
	PlaceOwn(c, a, held.Span(0, 1))
	for d := 1; d < c.Size(); d *= 2 {
		held.Extend(c, d, min(2*d, c.Size()))
	}
	held.Store(c, a.DstBlocks(c))
}

// BruckAlltoall keeps the block for rank r+i in slot i, and at distance d
// forwards the slots whose number has bit d set.
//
// Cost: ⌈lg p⌉·(α + n/2·β). Scratch: twice the vector. Each rank makes
// about 3p copies, since the slots that travel together are not neighbours.
func BruckAlltoall(c coll.Comm, a coll.Args) {
	me, p := c.Rank(), c.Size()
	rotation := NewRotation(c, a.SrcBlocks(c))
	rotation.Load(c, a.SrcBlocks(c))
	slots := rotation.room
	out, in := c.Scratch(p/2*a.Count), c.Scratch(p/2*a.Count)
	for d := 1; d < p; d *= 2 {
		// The slots with bit d set lie in runs of d, with as many others in between.
		width, packed := d*a.Count, 0
		for at := width; at < slots.Len; at += 2 * width {
			run := slots.Slice(at, min(at+width, slots.Len))
			c.Copy(out.Slice(packed, packed+run.Len), run)
			packed += run.Len
		}
		Exchange(c, (me+d)%p, out.First(packed), Mod(me-d, p), in.First(packed))
		for at := 0; at < packed; at += width {
			run := in.Slice(at, min(at+width, packed))
			c.Copy(slots.Slice(2*at+width, 2*at+width+run.Len), run)
		}
	}
	for i := range p {
		to := Mod(me-i, p) * a.Count
		c.Copy(a.Dst.Slice(to, to+a.Count), slots.Slice(i*a.Count, (i+1)*a.Count))
	}
}

// DisseminationBarrier doubles the ranks that each has heard of in every round.
//
// Cost: ⌈lg p⌉·α.
func DisseminationBarrier(c coll.Comm, _ coll.Args) {
	me, p := c.Rank(), c.Size()
	for d := 1; d < p; d *= 2 {
		Exchange(c, (me+d)%p, coll.Span{}, Mod(me-d, p), coll.Span{})
	}
}

// KnomialReduceScatter generalises recursive halving to groups of k. If
// direct is set, the last step sums into the output, and else that is copied.
//
// Cost: (k-1)·log_k(p)·α + (p-1)/p·n(β+γ). Scratch: up to three vectors.
func KnomialReduceScatter(c coll.Comm, a coll.Args, x Knomial, direct bool) {
	role, partner := x.Role(c.Rank())
	if role == Extra {
		x.ReduceIn(c, a.Src, coll.Span{}, coll.Span{})
		x.HandOut(c, a.Dst)
		return
	}
	// A rank's part of a group is twice another's if only it stands for extras.
	sums, room := c.Scratch(a.Src.Len), c.Scratch(2*a.Src.Len)
	share, _ := x.ReduceIn(c, a.Src, sums, room)
	loop, blocks := x.View(c), a.SrcBlocks(c)
	for d := range x.Falling() {
		g := x.Group(loop.Rank(), d)
		part := func(digit int) coll.Span { return x.blocks(blocks.On(share), g.rank(digit), d) }
		if d == 1 && direct && role != Proxy {
			g.Reduce(loop, Downward, part, a.Dst, part(g.me), room)
			Average(c, a, a.Dst)
			return
		}
		g.Reduce(loop, Downward, part, x.blocks(blocks.On(sums), loop.Rank(), d), part(g.me), room)
		share = sums
	}
	blocks = blocks.On(sums)
	Average(c, a, x.blocks(blocks, loop.Rank(), 1))
	c.Copy(a.Dst, blocks.At(c.Rank()))
	if role == Proxy {
		x.HandOut(c, blocks.At(partner))
	}
}
