package verify

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/collsim/collsim/coll"
)

// counts returns those at which algorithms tend to break on p ranks, the plainest first.
func (s *sweeper) counts(p int) []int {
	kind, power := s.alg.Collective, 1<<(bits.Len(uint(p))-1)
	counts := []int{0, 1, 2, 3, 8}
	switch {
	case s.Counts != nil:
		return s.Counts
	case !kind.HasData() || s.VCounts != nil:
		return []int{0}
	case !kind.HasBlocks():
		counts = append(counts, 5, power-1, power+1, p-1, p, p+1, p+p/2, 2*p-1, 2*p, 2*p+1, 11*p+7)
	}
	slices.Sort(counts)
	if slices.ContainsFunc(s.alg.Params, func(p coll.Param) bool { return p.Bytes }) {
		counts = append(counts, belowFragment, atFragment, aboveFragment, fragmentEach, fragmentsEach)
	}
	return unique(append(counts, 1031, hugeCount))
}

// choices returns how many values an axis has: n if it applies and is open, and otherwise 1.
func choices(n int, open bool) int {
	if open {
		return n
	}
	return 1
}

// variesPlacement reports whether the placement can change what the algorithm sends.
func (s *sweeper) variesPlacement() bool {
	return s.Nodes == nil && (s.alg.UsesPlacement || slices.ContainsFunc(s.alg.Params, func(p coll.Param) bool {
		return p.Derive != nil || p.Name == "reorder"
	}))
}

// activeSets returns the whole team, and subsets of it with a positive, a negative and no stride.
func (s *sweeper) activeSets(p int) []coll.ActiveSet {
	sets := []coll.ActiveSet{{}}
	if s.Set == nil && s.VCounts == nil && p > 1 {
		sets = append(sets, coll.ActiveSet{Start: 1, Stride: 1, Size: p - 1}, coll.ActiveSet{Start: 1, Stride: 2, Size: p / 2},
			coll.ActiveSet{Start: p - 1, Stride: -1, Size: p}, coll.ActiveSet{Start: p - 1, Stride: -3, Size: (p + 2) / 3},
			coll.ActiveSet{Start: p / 2, Stride: 1, Size: 1})
	}
	return sets
}

// cases yields the cases on a team of p, as docs/verification.md describes them.
func (s *sweeper) cases(p int) iter.Seq[testCase] {
	return func(yield func(testCase) bool) {
		seen, salt := map[string]bool{}, 0
		for d := range s.drafts(p) {
			d.ranks, d.salt, salt = p, salt, salt+1
			c, ok := s.build(d)
			if !ok {
				continue
			}
			key := (&coll.Part{Algorithm: s.alg, Call: c.call, Settings: c.settings}).String()
			if !seen[key] && !yield(c) {
				return
			}
			seen[key] = true
		}
	}
}

func (s *sweeper) drafts(p int) iter.Seq[draft] {
	kind, counts, sets := s.alg.Collective, s.counts(p), s.activeSets(p)
	roots := choices(p, kind.Rooted() && s.Root == nil)
	inPlaces := choices(2, kind.HasInPlace() && s.InPlace == nil)
	places := choices(placements, s.variesPlacement())
	// An algorithm that follows the placement is not put to the test without one.
	usual := 0
	if s.alg.UsesPlacement {
		usual = 1
	}
	typical := counts[len(counts)-1]
	if s.Counts == nil {
		typical = 2*p + 1
	}
	return func(yield func(draft) bool) {
		more := true
		emit := func(d draft) { more = more && yield(d) }
		// Default parameters: every count, in place or not.
		for _, count := range counts {
			for inPlace := range inPlaces {
				emit(draft{count: count, inPlace: inPlace == 1, placement: usual})
			}
		}
		// Every remainder, on small teams.
		for rest := 2; rest < p-1 && p <= DefaultRanks && s.Counts == nil && kind.HasData() && !kind.HasBlocks(); rest++ {
			emit(draft{count: p + rest, inPlace: rest%2 == 1, placement: usual})
		}
		// Every root, and each subset with its first and last member as the root.
		for root := 0; root < roots && more; root++ {
			emit(draft{count: typical, root: root, placement: usual})
		}
		for _, set := range sets[1:] {
			emit(draft{count: typical, set: set, placement: usual})
			emit(draft{count: typical, set: set, root: set.Size - 1, placement: usual})
		}
		// Every pair of values of any two of these axes; the root goes round.
		axes := []int{len(counts), inPlaces, choices(2, kind.Reduces() && s.Op == nil), places}
		for _, param := range s.open {
			axes = append(axes, len(param.values))
		}
		rows := s.pairs.rows(axes)
		for i := 0; i < max(len(rows), roots) && more; i++ {
			row := rows[i%len(rows)]
			d := draft{count: counts[row[0]], inPlace: row[1] == 1, avg: row[2] == 1, placement: row[3], root: i, settings: coll.Settings{}}
			for j, param := range s.open {
				if at := row[4+j]; at > 0 {
					d.settings[param.Name] = param.values[at]
				}
			}
			if emit(d); i%8 == 7 {
				d.set = sets[i/8%len(sets)]
				emit(d)
			}
		}
	}
}
