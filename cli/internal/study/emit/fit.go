package emit

import (
	"errors"
	"slices"

	"github.com/collsim/collsim/internal/base/mix"
	"github.com/collsim/collsim/internal/format/mpi"
)

// This file finds offsets as functions of the count. Cutting a vector into parts, and those again, gives offsets
// that grow by a fixed amount whenever the count grows by some period. So a fit is a period, that amount for each
// offset, and what is left over for each remainder of the count.

const (
	mostPeriod = 1 << 16
	// mostExtras is the most entries in the columns of a fit.
	mostExtras = 1 << 21
)

var errWide = errors.New("its offsets depend on the count in too many ways for a table: " +
	"give fewer ranks, or round its pieces to fewer elements")

// A fit predicts the sample of a count.
type fit struct {
	period int
	// at has the class of each remainder, and its row there.
	at      []classRow
	classes []*class
}

type classRow struct {
	*class
	row int
}

// A class is the remainders that have one shape, and whose values grow alike.
type class struct {
	*sample
	remainders []int
	// Value i of the count q·period + r is perQ[i]·q plus the entry for r in the column of[i].
	perQ, of []int
	columns  [][]int
}

func (f *fit) predicts(count int, s *sample) bool {
	at, q := f.at[count%f.period], count/f.period
	if at.shape != s.shape {
		return false
	}
	for i, value := range s.values {
		if value != at.perQ[i]*q+at.columns[at.of[i]][at.row] {
			return false
		}
	}
	return true
}

// add gives the class a row for a count. Values share a column for as long as their entries agree.
func (c *class) add(count, period int, s *sample) classRow {
	row, q := len(c.remainders), count/period
	c.remainders = append(c.remainders, count%period)
	forks := map[[2]int]int{}
	for i, value := range s.values {
		extra, column := value-c.perQ[i]*q, c.of[i]
		if len(c.columns[column]) == row {
			c.columns[column] = append(c.columns[column], extra)
		}
		if c.columns[column][row] == extra {
			continue
		}
		key := [2]int{column, extra}
		if forks[key] == 0 {
			forks[key] = len(c.columns)
			c.columns = append(c.columns, append(slices.Clone(c.columns[column][:row]), extra))
		}
		c.of[i] = forks[key]
	}
	return classRow{c, row}
}

// growth returns by how much each value grows in a period, from the samples of counts that are some periods apart.
// It is nil if they have other shapes, or if that is no whole number.
func growth(high, low *sample, periods int) []int {
	if high.shape != low.shape {
		return nil
	}
	perQ := make([]int, len(high.values))
	for i := range perQ {
		difference := high.values[i] - low.values[i]
		if difference%periods != 0 {
			return nil
		}
		perQ[i] = difference / periods
	}
	return perQ
}

// A search looks for a fit of the counts from top down to about three quarters of it.
type search struct {
	*sampler
	top int
	// witnesses are counts that have refuted a period, the latest first. They refute most others quickly.
	witnesses []witness
}

type witness struct {
	count int
	*sample
}

// far returns a number of periods below a count, which differs from count to count, and stays within the search.
func (s *search) far(count, period int) int {
	most := (count - s.top/4*3) / period
	return max(2, most-int(mix.Bits(uint64(count))%uint64(most/2+1)))
}

// fitBelow returns a fit of the counts just below top, with a period of at most most, or nil if there is none.
func (s *sampler) fitBelow(top, most int) (*fit, error) {
	f := &search{sampler: s, top: top}
	if err := f.remember(top); err != nil {
		return nil, err
	}
	for period := 1; period <= min(most, top/8); period++ {
		if period%max(1, s.Multiple) != 0 || !isLikely(period/max(1, s.Multiple), s.call.Ranks) {
			continue
		}
		if holds, err := f.holds(period); err != nil {
			return nil, err
		} else if !holds {
			continue
		}
		found, refuted, err := f.try(period)
		if found != nil || err != nil {
			return found, err
		}
		if err := f.remember(refuted); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// isLikely leaves out the long periods that have a large prime factor, which no cut of a team's vector gives.
func isLikely(period, ranks int) bool {
	if period <= 256 {
		return true
	}
	for factor := 2; factor <= max(7, ranks+1); factor++ {
		for period%factor == 0 {
			period /= factor
		}
	}
	return period == 1
}

func (s *search) remember(count int) error {
	const kept = 4
	taken, err := s.take(count, false)
	s.witnesses = slices.Insert(s.witnesses[:min(kept-1, len(s.witnesses))], 0, witness{count, taken})
	return err
}

// holds reports whether the values of each witness grow over many periods as they do over one.
func (s *search) holds(period int) (bool, error) {
	for _, w := range s.witnesses {
		near, err := s.take(w.count-period, false)
		if err != nil || near.shape != w.shape {
			return false, err
		}
		periods := s.far(w.count, period)
		far, err := s.take(w.count-periods*period, false)
		if err != nil || far.shape != w.shape {
			return false, err
		}
		for i, value := range w.values {
			if value-far.values[i] != periods*(value-near.values[i]) {
				return false, nil
			}
		}
	}
	return true, nil
}

// try returns the fit with a period, or else a count that refutes it.
func (s *search) try(period int) (_ *fit, refuted int, err error) {
	f := &fit{period: period, at: make([]classRow, period)}
	for r := range period {
		count := s.top - (s.top-r)%period
		if fits, err := s.addCount(f, count); err != nil || !fits {
			return nil, count, err
		}
	}
	for _, count := range s.trials() {
		if same, err := s.agrees(f, count); err != nil || !same {
			return nil, count, err
		}
	}
	return f, 0, nil
}

// addCount gives a fit the remainder of a count, and reports whether that could be done.
func (s *search) addCount(f *fit, count int) (bool, error) {
	periods := s.far(count, f.period)
	high, err := s.take(count, false)
	if err != nil {
		return false, err
	}
	low, err := s.take(count-periods*f.period, false)
	if err != nil {
		return false, err
	}
	perQ := growth(high, low, periods)
	if perQ == nil {
		return false, nil
	}
	i := slices.IndexFunc(f.classes, func(c *class) bool { return c.shape == high.shape && slices.Equal(c.perQ, perQ) })
	if i < 0 {
		if high, err = s.take(count, true); err != nil {
			return false, err
		}
		i = len(f.classes)
		f.classes = append(f.classes, &class{sample: high, perQ: perQ, of: make([]int, len(perQ)), columns: [][]int{nil}})
	}
	f.at[count%f.period] = f.classes[i].add(count, f.period, high)
	extras, ops := 0, 0
	for _, c := range f.classes {
		extras += len(c.columns) * len(c.remainders)
		ops += c.ops
	}
	if extras > mostExtras || ops > mostInSample {
		return false, errWide
	}
	return true, nil
}

// trials returns counts within the search: round ones, which algorithms like to treat apart, and others.
func (s *search) trials() (counts []int) {
	least, p := s.top/4*3, s.call.Ranks
	for _, unit := range []int{p, p * p, 1000 * p, 720720 * p, p << 10, p << 20, 1 << 8, 1 << 16, 1 << 24} {
		if count := s.top / unit * unit; count > least {
			counts = append(counts, count)
		}
	}
	for i := range 12 {
		counts = append(counts, s.top-i/2-i%2*int(mix.Bits(uint64(i))%uint64(s.top-least)))
	}
	return counts
}

// agrees reports whether the algorithm does for a count what a fit predicts.
func (s *sampler) agrees(f *fit, count int) (bool, error) {
	taken, err := s.take(count, false)
	return err == nil && f.predicts(count, taken), err
}

// ladder returns counts from top down to bottom: the powers of two, and one other between each two.
func ladder(top, bottom int) (counts []int) {
	for power := 1 << 62; power > 0; power /= 2 {
		for _, count := range []int{power + int(mix.Bits(uint64(power))%uint64(power)), power} {
			if count <= top && count >= bottom {
				counts = append(counts, count)
			}
		}
	}
	return slices.Compact(counts)
}

// lowest returns the count from which a fit holds up to top. It holds there for each remainder.
func (s *sampler) lowest(f *fit, top int) (int, error) {
	from, stride := 1, f.period
	if stride%s.call.Ranks != 0 && stride*s.call.Ranks <= 64 { // the shape below may be for counts that the team divides
		stride *= s.call.Ranks
	}
	// raise moves from past the last count that fails, among those with the remainder of one that does.
	raise := func(bad int) error {
		for periods := (top-bad)/stride + 1; periods > 1; {
			half := periods / 2
			if same, err := s.agrees(f, bad+half*stride); err != nil {
				return err
			} else if same {
				periods = half
			} else {
				bad += half * stride
				periods -= half
			}
		}
		from = bad + 1
		return nil
	}
	for _, count := range ladder(top, 1) {
		if same, err := s.agrees(f, count); err != nil {
			return 0, err
		} else if !same {
			if err := raise(count); err != nil {
				return 0, err
			}
			break
		}
	}
	for count := from; count < from+stride && count <= top; count = max(count+1, from) {
		same, err := s.agrees(f, count)
		if err == nil && !same {
			same, err = s.agrees(f, min(count+stride, top)) // mostly the very next holds
			from = count + 1
		}
		if err == nil && !same {
			err = raise(count)
		}
		if err != nil {
			return 0, err
		}
	}
	return from, nil
}

// tables returns one for each class that the algorithm supports.
func (s *sampler) tables(f stretch) (tables []*mpi.Table, err error) {
	for _, c := range f.classes {
		if c.calls == 0 {
			continue
		}
		family := &mpi.Family{
			Collective: s.call.Collective, Ranks: s.call.Ranks, Period: f.period, Remainders: c.remainders,
			From: f.from, To: f.to, Extras: c.columns, Rooms: c.rooms, Listings: c.listings,
		}
		for i, perQ := range c.perQ {
			family.Amounts = append(family.Amounts, mpi.Amount{PerQ: perQ, Column: c.of[i]})
		}
		t, err := mpi.Lower(family)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}
