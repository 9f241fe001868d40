package job

import (
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"io"
	"time"
)

// serve admits a connection if it knows the token, and passes on its frames until it hangs up.
func (h *hub) serve(conn io.ReadWriteCloser, own bool) {
	l := newLink(conn)
	hungUp := make(chan struct{})
	admitted := make(chan struct{})
	defer close(hungUp)
	h.links.Go(func() {
		defer l.close()
		if own { // which always hangs up, however late
			<-hungUp
		} else {
			h.linger(l, admitted, hungUp)
		}
	})
	nonce := rand.Text()
	l.send(frame{Kind: challenge, Nonce: nonce})
	f, err := l.greeting()
	if err != nil {
		h.endIfFinal(err)
		return
	}
	if f.Kind != hello || !hmac.Equal(f.Proof, prove(h.Token, hello, nonce)) {
		l.send(frame{Kind: verdict})
		_, _ = l.greeting() // until it has read that it is not welcome
		return
	}
	close(admitted)
	l.send(frame{Kind: welcome, Proof: prove(h.Token, welcome, f.Nonce)})
	member, members := f.Member, f.Members
	if !h.post(func() { h.seat(l, member, members) }) && h.last != nil {
		l.send(*h.last) // which went out before this member had a seat
	}
	for {
		f, err := l.receive()
		if err != nil {
			h.endIfFinal(err)
			break
		}
		h.post(func() { h.handle(member, &f) })
	}
	if !h.Launched { // or else the process's exit will say more
		h.post(func() { h.lose(member, "has died, or lost its connection") })
	}
}

// endIfFinal ends the job if a connection has failed because the rendezvous is of no use.
func (h *hub) endIfFinal(err error) {
	if final, ok := errors.AsType[*Error](err); ok {
		h.post(func() { h.end(final.Text, final.Usage) })
	}
}

// linger returns when a link may be closed. The other side should hang up
// first, since closing a folder's connection removes what it has not read yet.
func (h *hub) linger(l *link, admitted, hungUp <-chan struct{}) {
	select {
	case <-admitted:
	case <-hungUp:
		return
	case <-h.over:
		select {
		case <-admitted:
		case <-hungUp:
			return
		case <-time.After(patience / 2):
			return
		}
	case <-time.After(h.Timeout):
		return
	}
	select {
	case <-h.over:
	case <-hungUp:
		return
	}
	select {
	case <-hungUp:
	case <-time.After(h.timeToRead(l)):
	}
}

// timeToRead is how long a member gets to take the last frame of a job that is over.
func (h *hub) timeToRead(l *link) time.Duration {
	if h.last == nil {
		return h.Timeout
	}
	for _, s := range h.seats {
		if s.link == l && h.deadline != nil && !s.answered { // it hangs, or has died unnoticed
			return patience / 2
		}
	}
	return 2 * patience
}
