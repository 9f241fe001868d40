package algos

import "github.com/collsim/collsim/coll"

// exchange sends one span and receives another, and waits for both.
func exchange(c coll.Comm, to int, out coll.Span, from int, in coll.Span) {
	c.Wait(c.Send(to, out), c.Recv(from, in))
}

// fold sets dst to the reduction of the operands from left to right. All but
// operands[own], which may be dst itself, are scratch that it may overwrite.
func fold(c coll.Comm, dst coll.Span, operands []coll.Span, own int) {
	sum, room := operands[0], dst
	if own > 0 {
		room = operands[0]
	}
	for i := 1; i < len(operands); i++ {
		if i == len(operands)-1 {
			room = dst
		}
		c.Reduce(room, sum, operands[i])
		sum = room
	}
	c.Copy(dst, sum)
}

// average turns a finished sum over c's ranks into the result of the operator.
func average(c coll.Comm, a coll.Args, sum coll.Span) {
	if a.Op == coll.Avg {
		c.Divide(sum, c.Size())
	}
}

// placeOwn moves the rank's own block of an allgather to where it belongs: by
// a local copy, or with loopback by a send to itself. That send is complete
// before any other starts, so no algorithm has to count it as a step.
func placeOwn(c coll.Comm, a coll.Args, to coll.Span) {
	if a.Params.Bool("loopback") && !a.InPlace() {
		exchange(c, c.Rank(), a.Src, c.Rank(), to)
	} else {
		c.Copy(to, a.Src)
	}
}

// windowed runs n steps that each start up to two requests, with at most width
// steps open: step i waits for step i-width. A width of 0 opens all at once.
func windowed(c coll.Comm, n, width int, step func(i int) (coll.Request, coll.Request)) {
	if width == 0 || width > n {
		width = n
	}
	open := make([]coll.Request, 2*width)
	for i, slot := 0, 0; i < n; i, slot = i+1, slot+2 {
		if slot == len(open) {
			slot = 0
		}
		if i >= width {
			c.Wait(open[slot], open[slot+1])
		}
		open[slot], open[slot+1] = step(i)
	}
	c.Wait(open...)
}

// sendAny and recvAny skip empty messages.
func sendAny(c coll.Comm, peer int, s coll.Span) coll.Request {
	if s.Len == 0 {
		return coll.Request{}
	}
	return c.Send(peer, s)
}

func recvAny(c coll.Comm, peer int, s coll.Span) coll.Request {
	if s.Len == 0 {
		return coll.Request{}
	}
	return c.Recv(peer, s)
}

// mod returns i modulo n, from 0.
func mod(i, n int) int {
	if uint(i) < uint(n) {
		return i
	}
	return (i%n + n) % n
}

func ceilDiv(a, b int) int {
	if a == 0 {
		return 0
	}
	return (a-1)/b + 1
}
