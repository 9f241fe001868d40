package pattern

import "github.com/collsim/collsim/coll"

// Transfer is a Comm's Send or Recv.
type Transfer func(peer int, s coll.Span) coll.Request

// Exchange sends one span and receives another, and waits for both.
func Exchange(c coll.Comm, to int, out coll.Span, from int, in coll.Span) {
	c.Wait(c.Send(to, out), c.Recv(from, in))
}

// Fold sets dst to the reduction of the operands from left to right. All but
// operands[own], which may be dst itself, are scratch that it may overwrite.
func Fold(c coll.Comm, dst coll.Span, operands []coll.Span, own int) {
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

// Average turns a finished sum over c's ranks into the result of the operator.
func Average(c coll.Comm, a coll.Args, sum coll.Span) {
	if a.Op == coll.Avg {
		c.Divide(sum, c.Size())
	}
}

// PlaceOwn moves the rank's own block of an allgather to where it belongs: by
// a local copy, or with loopback by a send to itself. That send is complete
// before any other starts, so no algorithm has to count it as a step.
func PlaceOwn(c coll.Comm, a coll.Args, to coll.Span) {
	if a.Params.Bool("loopback") && !a.InPlace() {
		Exchange(c, c.Rank(), a.Src, c.Rank(), to)
	} else {
		c.Copy(to, a.Src)
	}
}

// Windowed runs n steps that each start up to two requests, with at most width
// steps open: step i waits for step i-width. A width of 0 opens all at once.
func Windowed(c coll.Comm, n, width int, step func(i int) (coll.Request, coll.Request)) {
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

// SendAny is a send that skips an empty message.
func SendAny(c coll.Comm, peer int, s coll.Span) coll.Request {
	if s.Len == 0 {
		return coll.Request{}
	}
	return c.Send(peer, s)
}

// RecvAny is a receive that skips an empty message.
func RecvAny(c coll.Comm, peer int, s coll.Span) coll.Request {
	if s.Len == 0 {
		return coll.Request{}
	}
	return c.Recv(peer, s)
}

// Mod returns i modulo n, from 0.
func Mod(i, n int) int {
	if i < 0 {
		i += n
	}
	if uint(i) < uint(n) {
		return i
	}
	return (i%n + n) % n
}

// CeilDiv returns a divided by b, rounded up.
func CeilDiv(a, b int) int {
	if a == 0 {
		return 0
	}
	return (a-1)/b + 1
}
