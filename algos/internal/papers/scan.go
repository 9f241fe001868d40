package papers

import "github.com/collsim/collsim/coll"

func declareDoubling(kind coll.Collective) coll.Algorithm {
	return declareScan(kind, "recursive_doubling", "in round s, rank r adds in the partial sum of rank r-2^s",
		"Hillis and Steele", doublingScan)
}

func declareLinear(kind coll.Collective) coll.Algorithm {
	return declareScan(kind, "linear", "the running sum passes from each rank to the next", "textbook", linearScan)
}

// A prefix leaves in through, which starts as the rank's input, the sum up to
// and including this rank. Unless before is empty, that gets the sum of the
// lower ranks alone.
type prefix func(c coll.Comm, through, before coll.Span)

func declareScan(kind coll.Collective, name, summary, source string, run prefix) coll.Algorithm {
	return coll.Algorithm{
		Collective: kind, Name: name, Summary: summary, Source: source, RankOrder: true,
		Run: func(c coll.Comm, a coll.Args) {
			through := a.Dst
			before := coll.Span{}
			terms := c.Rank() + 1
			if kind == coll.Exscan {
				through = c.Scratch(a.Count)
				before = a.Dst
				terms = c.Rank()
			}
			c.Copy(through, a.Src)
			run(c, through, before)
			if a.Op == coll.Avg && terms > 0 {
				c.Divide(a.Dst, terms)
			}
		},
	}
}

// doublingScan doubles the ranks that a partial sum covers in each round.
//
// Cost: ⌈lg p⌉·(α + nβ + nγ); an exscan reduces twice a round. Scratch: a vector or two.
func doublingScan(c coll.Comm, through, before coll.Span) {
	me, room := c.Rank(), c.Scratch(through.Len)
	for d := 1; d < c.Size(); d *= 2 {
		var send coll.Request
		if me+d < c.Size() {
			send = c.Send(me+d, through)
		}
		if me < d {
			c.Wait(send)
			continue
		}
		c.Wait(send, c.Recv(me-d, room))
		if before.Len == 0 || me+2*d < c.Size() { // an exscan needs it only to send it on
			c.Reduce(through, room, through)
		}
		if before.Len > 0 && d == 1 {
			c.Copy(before, room)
		} else if before.Len > 0 {
			c.Reduce(before, room, before)
		}
	}
}

// linearScan is a chain.
//
// Cost: (p-1)(α + nβ + nγ). Scratch: one vector.
func linearScan(c coll.Comm, through, before coll.Span) {
	me, inclusive := c.Rank(), before.Len == 0
	if me > 0 {
		if inclusive {
			before = c.Scratch(through.Len)
		}
		c.Wait(c.Recv(me-1, before))
		if inclusive || me+1 < c.Size() {
			c.Reduce(through, before, through)
		}
	}
	if me+1 < c.Size() {
		c.Wait(c.Send(me+1, through))
	}
}
