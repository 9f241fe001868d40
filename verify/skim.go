package verify

import (
	"context"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/stream/probe"
)

// A skim answers the questions for which a program's operations are listed and not run.
// For a large program it works ahead, on another core.
type skim struct {
	plan
	pulse *pulse
	stop  func()

	// If it works ahead: the pulse that is watched, and the answers, which are there once done is closed.
	watched *pulse
	done    chan struct{}
	marks   map[int]fingerprint // of the later calls that end
	flaws   findings
}

// aheadOps is the number of operations from which a skim works ahead.
const aheadOps = 1e6

func newSkim(p plan, later []int, watched *pulse) *skim {
	s := &skim{plan: p, pulse: watched, stop: func() {}}
	if p.size.Ops < aheadOps || p.program.Stored() != nil {
		return s
	}
	ctx, cancel := context.WithCancel(p.ctx)
	s.ctx = ctx
	s.stop = func() {
		cancel()
		watched.coarse = false
	}
	s.pulse, s.watched = &pulse{coarse: true}, watched
	watched.coarse = true
	s.done, s.marks = make(chan struct{}), map[int]fingerprint{}
	go func() {
		defer close(s.done)
		for _, number := range later {
			if mark, ends := s.list(number, func(int) int { return estimate.RankOps }); ends {
				s.marks[number] = mark
			}
		}
		s.flaws = s.checkSymmetry()
	}()
	return s
}

// await waits for the answers, and meanwhile shows the watchdog the skim's pulse.
func (s *skim) await() {
	defer s.watched.at.Store(idle)
	ticker := time.NewTicker(time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-s.done:
			return
		case <-ticker.C:
			s.watched.at.Store(s.pulse.at.Load())
			s.watched.beats.Store(s.pulse.beats.Load())
		}
	}
}

// fingerprint returns that of a later call. It gives up if that fails or
// is much longer than the first was on some ranks, and a run then tells why.
func (s *skim) fingerprint(number int, first []*rankState) (mark fingerprint, ends bool) {
	if s.done == nil {
		return s.list(number, func(rank int) int { return int(first[rank].listed) })
	}
	s.await()
	mark, ends = s.marks[number]
	return mark, ends
}

// symmetry returns how the program departs from its algorithm's claim.
func (s *skim) symmetry() findings {
	if s.done == nil {
		return s.checkSymmetry()
	}
	s.await()
	return s.flaws
}

// list returns the fingerprint of a call, unless a rank has more operations than its limit.
func (s *skim) list(number int, limitOf func(rank int) int) (all fingerprint, ends bool) {
	defer s.pulse.at.Store(idle)
	var one fingerprint
	var rank, ops, limit int
	recorder := coll.Recorder{Repeat: number, Probe: s.log, Visit: func(op *coll.Op) {
		ops++
		if ops > limit {
			panic(probe.ErrCostly)
		}
		one.addOp(op)
		s.pulse.step(rank, ops)
	}}
	for ; rank < s.program.Ranks(); rank++ {
		one, ops = 0, 0
		limit = limitOf(rank)
		s.pulse.beat(rank, 0)
		if recorder.Record(s.program, rank) != nil || s.ctx.Err() != nil {
			return 0, false
		}
		one.addEnd(&recorder)
		all.add(int(one), 0)
	}
	return all, true
}
