package verify

import (
	"iter"
	"math/bits"
	"math/rand"
	"reflect"
	"slices"

	"github.com/collsim/collsim/coll"
)

// This file makes the cases that every team size takes.

// Counts that depend on a parameter in bytes are drafted as these.
const (
	belowFragment = -1 - iota
	atFragment
	aboveFragment
	fragmentEach
	fragmentsEach
)

// counts returns those at which algorithms tend to break on p ranks, the plainest first.
func (s *sweeper) counts(p int) []int {
	kind, power := s.alg.Collective, 1<<(bits.Len(uint(p))-1)
	counts := []int{0, 1, 2, 3, 8}
	switch {
	case s.Counts != nil:
		return s.Counts
	case !s.countIsOpen():
		return []int{0}
	case !kind.HasBlocks():
		counts = append(counts, 5, power-1, power+1, p-1, p, p+1, p+p/2, 2*p-1, 2*p, 2*p+1, 11*p+7)
	}
	slices.Sort(counts)
	if s.hasSizeParam() {
		counts = append(counts, belowFragment, atFragment, aboveFragment, fragmentEach, fragmentsEach)
	}
	return unique(append(counts, 1031, hugeCount))
}

func (s *sweeper) hasSizeParam() bool {
	return slices.ContainsFunc(s.alg.Params, func(p coll.Param) bool { return p.Bytes })
}

// typicalCount is small, and leaves a remainder.
func (s *sweeper) typicalCount(p int) int {
	if s.Counts != nil {
		return s.Counts[len(s.Counts)-1]
	}
	return 2*p + 1
}

// fragment returns the elements in the largest of a case's parameters in bytes, or 0.
func (s *sweeper) fragment(c *testCase) (n int) {
	for _, p := range s.alg.Params {
		v, ok := c.settings[p.Name]
		if !ok {
			v = p.Default
		}
		if p.Bytes && v < 1<<36 {
			n = max(n, v/c.call.DType.Size())
		}
	}
	return n
}

// fitted builds a draft whose count may stand for a fragment border, and
// shrinks one that would make thousands of fragments. The search takes the large ones.
func (s *sweeper) fitted(d draft) (testCase, bool) {
	count := d.count
	d.count = max(count, 0)
	c, ok := s.build(d)
	if !ok || !s.countIsOpen() {
		return c, ok
	}
	switch members, fragment := c.call.Members().Size, s.fragment(&c); {
	case count < 0 && fragment == 0:
		d.count = 4*members - count
	case count == fragmentEach:
		d.count = members*fragment + 1
	case count == fragmentsEach:
		d.count = members*fragment*8/5 + members
	case count < 0:
		d.count = fragment + atFragment - count
	case fragment > 0 && count/fragment > 3*members+8:
		d.count = 5*fragment + count%7
	default:
		return c, true
	}
	return s.build(d)
}

// choices returns how many values an axis has: n if it applies and is open, and otherwise 1.
func choices(n int, open bool) int {
	if open {
		return n
	}
	return 1
}

// followsPlacement reports whether the declaration shows that the placement matters.
func (s *sweeper) followsPlacement() bool {
	return s.Nodes == nil && (s.alg.UsesPlacement || slices.ContainsFunc(s.alg.Params, func(p coll.Param) bool {
		return p.Derive != nil
	}))
}

// supports reports whether the algorithm takes a draft. If asking fails, checking it will say why.
func (s *sweeper) supports(d draft) bool {
	c, ok := s.fitted(d)
	if !ok || s.alg.Supports == nil {
		return ok
	}
	_, err := coll.Bind(s.alg, c.call, c.settings)
	_, refused := err.(*coll.UnsupportedError) //nolint:errorlint // Bind does not wrap it
	return !refused
}

// cases yields the cases on a team of p.
func (s *sweeper) cases(p int) iter.Seq[testCase] {
	return func(yield func(testCase) bool) {
		seen := map[fingerprint]bool{}
		plain, paired := s.plainDrafts(p), s.pairedDrafts(p)
		// If a budget ends a team's cases early, the next team has begun with others.
		rand.New(rand.NewSource(int64(p))).Shuffle(len(paired), reflect.Swapper(paired))
		for salt, d := range slices.Concat(plain, paired) {
			d.salt = salt
			if s.alg.Collective.HasCounts() && s.Counts == nil {
				d.spread = salt % spreads
			}
			c, ok := s.fitted(d)
			if !ok || seen[c.key()] {
				continue
			}
			seen[c.key()] = true
			c.plain = salt < len(plain)
			if !yield(c) {
				return
			}
		}
	}
}

// usual returns the draft from which the plain cases differ in one way or two.
// An algorithm is not put to the test without what it says that it follows.
func (s *sweeper) usual(p int) draft {
	return draft{ranks: p, count: s.typicalCount(p), placement: number(s.alg.UsesPlacement),
		memory: number(s.alg.UsesMemory)}
}

// plainDrafts have the default parameters.
func (s *sweeper) plainDrafts(p int) (all []draft) {
	kind := s.alg.Collective
	add := func(change func(d *draft)) {
		d := s.usual(p)
		change(&d)
		all = append(all, d)
	}
	for _, count := range s.counts(p) {
		for inPlace := range choices(2, kind.HasInPlace() && s.InPlace == nil) {
			add(func(d *draft) { d.count, d.inPlace = count, inPlace })
		}
	}
	for rest := 2; rest < p-1 && p <= DefaultRanks && s.countIsOpen() && !kind.HasBlocks(); rest++ {
		add(func(d *draft) { d.count, d.inPlace = p+rest, rest%2 })
	}
	for root := range choices(p, kind.Rooted() && s.Root == nil) {
		add(func(d *draft) { d.root = root })
	}
	for set := 1; set < choices(activeSets-1, s.VCounts == nil && s.Displs == nil); set++ {
		add(func(d *draft) { d.set = set })
		add(func(d *draft) {
			d.set = set
			d.root = max(0, d.activeSet().Size-1)
		})
	}
	return all
}

// pairedDrafts have every pair of values of the count, in place, avg, the
// placement and the parameters. The root goes round, and the other axes are drawn.
func (s *sweeper) pairedDrafts(p int) (all []draft) {
	kind, counts := s.alg.Collective, s.counts(p)
	sizes := []int{
		len(counts), choices(2, kind.HasInPlace() && s.InPlace == nil), choices(2, kind.Reduces() && s.Op == nil),
		choices(8, s.followsPlacement()),
	}
	for _, param := range s.open {
		sizes = append(sizes, len(param.values))
	}
	rows, random := pairwise(sizes), rand.New(rand.NewSource(int64(p)))
	for i := range max(len(rows), choices(p, kind.Rooted() && s.Root == nil), placements) {
		row := rows[i%len(rows)]
		d := s.usual(p)
		d.count, d.inPlace = counts[row[0]], row[1]
		d.op, d.placement = row[2]*int(coll.Avg), row[3]
		d.root = i
		for j, param := range s.open {
			if at := row[4+j]; at > 0 {
				d.settings = with(d.settings, param.Param, param.values[at])
			}
		}
		varied := d
		varied.memory = 0
		if !s.followsPlacement() {
			varied.placement = (i + p) % placements
		}
		s.scatter(&varied, random, 0.6, &varied.root, &varied.inPlace, &varied.placement, &varied.set)
		if s.supports(varied) {
			d = varied
		}
		all = append(all, d)
		if i%8 == 7 && s.VCounts == nil && s.Displs == nil {
			d.set = 1 + (i/8+p)%(activeSets-1)
			all = append(all, d)
		}
	}
	return all
}
