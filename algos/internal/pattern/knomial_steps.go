package pattern

import "github.com/collsim/collsim/coll"

// TreeStep moves the segments of distance d between each loop rank below d and
// its peers, which hang on it there. Their transfers decide which way.
func (x Knomial) TreeStep(loop coll.Comm, vector coll.Span, d int, parent, child Transfer) {
	me := loop.Rank()
	g, segments := x.Group(me, d), x.Segments(vector, me, d)
	if x.level(me) == d {
		loop.Wait(child(g.rank(0), segments.At(g.me)))
	} else if me < d {
		var requests []coll.Request
		for digit, peer := range g.peers(Upward) {
			requests = append(requests, parent(peer, segments.At(digit)))
		}
		loop.Wait(requests...)
	}
}

// ShareMissing is an allgather step that sends nothing to a rank of a lower
// level, which still has the data from the scatter.
func (x Knomial) ShareMissing(loop coll.Comm, vector coll.Span, d int) {
	me := loop.Rank()
	g, segments := x.Group(me, d), x.Segments(vector, me, d)
	var requests []coll.Request
	for digit, peer := range g.peers(Downward) {
		if x.level(peer) >= x.level(me) {
			requests = append(requests, loop.Send(peer, segments.At(g.me)))
		}
		if x.level(peer) <= x.level(me) {
			requests = append(requests, loop.Recv(peer, segments.At(digit)))
		}
	}
	loop.Wait(requests...)
}

// ScatterRoom returns the scratch that ScatterReduce needs for n elements.
func (x Knomial) ScatterRoom(n int) int { return max(n, (x.Radix-1)*CeilDiv(n, x.Radix)) }

// ScatterReduce is the first phase of sra_knomial and srg. Each loop rank ends
// with its segment of the result in its place in sum.
func (x Knomial) ScatterReduce(c coll.Comm, a coll.Args, sum, room coll.Span) {
	share, inLoop := x.ReduceIn(c, a.Src, sum, room)
	if !inLoop {
		return
	}
	loop := x.View(c)
	for d := range x.Rising() {
		g := x.Group(loop.Rank(), d)
		parts := share.Split(g.size)
		sum = sum.Split(g.size).At(g.me)
		g.Reduce(loop, Downward, parts.At, sum, parts.At(g.me), room)
		share = sum
	}
	Average(c, a, sum)
}
