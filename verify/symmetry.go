package verify

import (
	"errors"
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/orbit"
	"github.com/collsim/collsim/internal/stream/packed"
)

// checkSymmetry holds a program that is otherwise right to the symmetry that its algorithm claims.
func (s *skim) checkSymmetry() (found findings) {
	claim, err := s.program.Symmetry()
	if crash, ok := errors.AsType[*coll.PanicError](err); ok {
		return findings{crashFinding(crash)}
	}
	if claim.Period == 0 {
		return nil
	}
	if flaw := s.breach(claim); flaw != "" {
		found.add(Symmetry, func(*teller) string {
			radix := ""
			if claim.Radix != 0 {
				radix = fmt.Sprint(" in radix ", claim.Radix)
			}
			return fmt.Sprintf("the algorithm claims a symmetry with a period of %d%s, but %s\n"+
				"a simulation that relies on it would be wrong: correct the claim, or drop it", claim.Period, radix, flaw)
		})
	}
	return found
}

// breach says how a program departs from a claim, or returns "".
func (s *skim) breach(claim coll.Symmetry) (flaw string) {
	n := s.program.Ranks()
	if claim.Period < 0 || n%claim.Period != 0 {
		return fmt.Sprintf("that does not divide the team of %d", n)
	}
	team, valid := orbit.New(n, claim.Period, claim.Radix)
	if !valid {
		return fmt.Sprintf("those do not fit the digits of a team of %d", n)
	}
	source := packed.Source{Channels: &packed.Channels{}}
	defer source.Close()
	defer s.pulse.at.Store(idle)
	defer func() {
		if r := recover(); r != nil {
			flaw = fmt.Sprint("with padded blocks it fails: ", r)
		}
	}()
	regular, when := s.program, ""
	if claim.Uneven {
		regular, when = s.program.Fold(coll.Fold{Padded: true}), "with padded blocks "
	}
	period := make([]packed.Outline, claim.Period)
	sent := int64(0)
	for rank := 0; rank < n; rank++ {
		if s.ctx.Err() != nil {
			return ""
		}
		s.pulse.beat(rank, 0)
		outline := source.Outline(regular.Pack, rank, team, nil)
		if rank < claim.Period {
			period[rank] = outline
			if claim.Steady && !isSteady(&source, s.program, team, claim.Uneven, rank, outline) {
				return fmt.Sprintf("%sthe steps that rank %d takes by NextStep are not all alike", when, rank)
			}
		} else if outline != period[rank%claim.Period] {
			return fmt.Sprintf("%srank %d does not do what rank %d does, shifted", when, rank, rank%claim.Period)
		}
		if !claim.Uneven {
			continue
		}
		own := source.Outline(s.program.Pack, rank, team, nil)
		if own.Messages != outline.Messages || own.Sent > outline.Sent {
			return fmt.Sprintf("padding does more than lengthen the messages of rank %d", rank)
		}
		sent += own.Sent
	}
	if elements := sent / int64(s.program.DType().Size()); claim.Uneven && elements != int64(claim.Sent) {
		return fmt.Sprintf("its ranks send %d elements in all, and not %d", elements, claim.Sent)
	}
	return ""
}

// isSteady reports whether each step that a rank may skip adds the same work.
func isSteady(source *packed.Source, p *coll.Program, team orbit.Group, padded bool, rank int,
	whole packed.Outline,
) bool {
	const few = 2
	n := p.Ranks()
	with := func(steps int) packed.Outline {
		return source.Outline(p.Fold(coll.Fold{Steps: steps, Padded: padded}).Pack, rank, team, nil)
	}
	return n-1 <= few+1 || whole.Continues(with(few), with(few+1), n-1-few)
}
