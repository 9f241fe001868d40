package job

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/collsim/collsim/internal/base/units"
)

// patience is how long a member gets to say what it waits for.
const patience = time.Second

// A hub serves the members of one job. Its state belongs to the goroutine in
// run, and anyone may read it once that is over.
type hub struct {
	Config
	listener Listener
	events   chan func()
	over     chan struct{} // closed when run has sent its last frame
	links    sync.WaitGroup

	seats   []seat
	joined  int
	offered int
	// idle counts the beats since any rank got further.
	idle  int
	ended bool
	// last is the verdict. A job that has ended without one has succeeded.
	last *frame

	// An inquiry is under way once deadline is set.
	deadline <-chan time.Time
	cause    string
	dead     []int
}

type seat struct {
	link     *link
	progress uint64
	busy     bool
	offer    *frame
	answered bool
	waits    []Wait
}

// startHub serves own, the connection of its own process's member, and those that the listener brings.
func startHub(c Config, listener Listener, own io.ReadWriteCloser) *hub {
	h := &hub{Config: c, listener: listener, events: make(chan func()), over: make(chan struct{}),
		seats: make([]seat, c.Members)}
	h.links.Go(func() { h.serve(own, true) })
	if listener != nil {
		h.links.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				h.links.Go(func() { h.serve(conn, false) })
			}
		})
	}
	go h.run()
	return h
}

// post has run call f, and reports false if run has ended.
func (h *hub) post(f func()) bool {
	select {
	case h.events <- f:
		return true
	case <-h.over:
		return false
	}
}

func (h *hub) run() {
	interval, beats := pulse(h.Timeout)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for !h.ended {
		select {
		case event := <-h.events:
			event()
		case <-h.deadline:
			h.conclude()
		case <-ticker.C:
			h.broadcast(frame{Kind: beat})
			// Between its calls, the hub's own process may take as long as it likes.
			h.idle++
			if !h.seats[h.Member].busy {
				h.idle = 0
			} else if h.idle >= beats {
				h.stall()
			}
		}
	}
	h.stopListening()
	close(h.over)
}

func (h *hub) stopListening() {
	if h.listener != nil {
		_ = h.listener.Close() // it holds nothing
		h.listener = nil
	}
}

func (h *hub) broadcast(f frame) {
	for _, s := range h.seats {
		if s.link != nil {
			s.link.send(f)
		}
	}
}

func (h *hub) end(text string, usage bool) {
	h.ended, h.last = true, &frame{Kind: verdict, Text: text, Usage: usage}
	h.broadcast(*h.last)
}

func (h *hub) seat(l *link, member, members int) {
	var text string
	switch {
	case members != h.Members || member < 0 || member >= members:
		text = fmt.Sprintf("ranks were started with different arguments: rank %d is one of %d, and rank 0 one of %d; "+
			"give all the same team size", member, members, h.Members)
	case h.seats[member].link != nil:
		text = fmt.Sprintf("two processes were started as rank %d: give each its own rank, and each job its own rendezvous",
			member)
	default:
		h.seats[member].link, h.idle = l, 0
		h.joined++
		if h.joined == h.Members {
			h.stopListening()
		}
		if h.deadline != nil {
			l.send(frame{Kind: halt})
		}
		return
	}
	l.send(frame{Kind: verdict, Text: text, Usage: true})
	h.end(text, true)
}

func (h *hub) handle(member int, f *frame) {
	switch s := &h.seats[member]; f.Kind {
	case beat:
		s.busy = f.Busy
		if f.Progress != s.progress {
			s.progress, h.idle = f.Progress, 0
		}
	case offer:
		s.offer, h.idle = f, 0
		h.offered++
		if h.offered == h.Members && h.deadline == nil {
			h.share()
		}
	case fail:
		h.inquire(f.Text)
	case state:
		s.answered, s.waits = true, f.Waits
		h.concludeIfAllAnswered()
	default:
	}
}

// share completes an exchange to which all members have brought their values.
func (h *hub) share() {
	step, payloads := h.seats[h.Member].offer.Step, make([]json.RawMessage, h.Members)
	for i := range h.seats {
		if theirs := h.seats[i].offer.Step; theirs != step {
			h.end(fmt.Sprintf("ranks were started with different arguments; give all the same\n  %s: %s\n  rank %d: %s",
				h.name(), step.Label, i, theirs.Label), true)
			return
		}
		payloads[i], h.seats[i].offer = h.seats[i].offer.Payload, nil
	}
	for i, s := range h.seats {
		if step.ToLeader && i != h.Member {
			s.link.send(frame{Kind: result, Step: Step{Last: step.Last}})
		} else {
			s.link.send(frame{Kind: result, Step: Step{Last: step.Last}, Payloads: payloads})
		}
	}
	h.offered, h.ended = 0, step.Last
}

func (h *hub) stall() {
	var missing []int
	for i, s := range h.seats {
		if s.link == nil {
			missing = append(missing, i)
		}
	}
	if missing == nil {
		h.inquire(fmt.Sprintf("no rank has completed an operation for %v (Config.Timeout)", h.Timeout))
		return
	}
	who := "rank "
	if len(missing) > 1 {
		who = "ranks "
	}
	h.end(fmt.Sprintf("%s%s never started: the others %s", who, units.Runs(missing, 8), h.waited()), false)
}

// lose notes the end of a member's process. A death explains more than any other cause.
func (h *hub) lose(member int, how string) {
	if h.seats[member].answered {
		return
	}
	cause := fmt.Sprintf("rank %d %s", member, how)
	if h.dead == nil {
		h.cause = cause
	}
	h.dead, h.seats[member].answered = append(h.dead, member), true
	h.inquire(cause)
	h.concludeIfAllAnswered()
}

func (h *hub) inquire(cause string) {
	if h.deadline == nil {
		h.cause, h.deadline = cause, time.After(patience)
		h.broadcast(frame{Kind: halt})
	}
}

func (h *hub) concludeIfAllAnswered() {
	if !slices.ContainsFunc(h.seats, func(s seat) bool { return !s.answered && (s.link != nil || h.Launched) }) {
		h.conclude()
	}
}

func (h *hub) conclude() {
	var waits []Wait
	for i, s := range h.seats {
		waits = append(waits, s.waits...)
		if !s.answered && s.link != nil {
			waits = append(waits, Wait{Rank: i, Peer: -1})
		}
	}
	h.end(explain(h.cause, h.dead, waits), false)
}
