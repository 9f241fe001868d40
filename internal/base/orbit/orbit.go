// Package orbit has the groups of shifts by which some ranks of a team can stand for all.
package orbit

// A Group shifts the ranks of a team by the multiples of a period, so that each rank below
// that stands for all that are a multiple away.
type Group struct {
	Size, Period int32
	// Radix, if not 0, has each digit of a rank in that base go round by itself, and
	// the highest among the values that it has. Otherwise a rank is one digit.
	Radix int32
}

// New returns a group, and whether it is valid.
func New(size, period, radix int) (Group, bool) {
	if radix >= size && radix > 1 {
		radix = 0
	}
	g := Group{int32(size), int32(period), int32(radix)}
	return g, period > 0 && period <= size && radix >= 0 && g.Valid()
}

// Valid reports whether the team has all values of its digits, and the shifts form a group.
func (g Group) Valid() bool {
	if g.Period < 1 || g.Size < 1 || g.Radix < 0 || g.Radix == 1 || g.Size%g.Period != 0 {
		return false
	}
	weight := int32(1)
	for ; g.base(weight) < g.Size/weight; weight *= g.Radix {
		next := weight * g.Radix
		if g.Size%next != 0 || g.Period%next != 0 && next%g.Period != 0 {
			return false
		}
	}
	return true
}

// With returns the group of another period.
func (g Group) With(period int32) Group { return Group{g.Size, period, g.Radix} }

// base returns how many values the digit of a weight has.
func (g Group) base(weight int32) int32 {
	if g.Radix == 0 {
		return g.Size / weight
	}
	return min(g.Radix, g.Size/weight)
}

// Keeps reports whether every shift takes each run of so many ranks to another such run.
func (g Group) Keeps(run int32) bool {
	weight := int32(1)
	for weight < run && weight < g.Size {
		weight *= g.base(weight)
	}
	return g.Period%run == 0 || weight == run
}

// Sub returns the shift that takes b to a, or a shifted back by b.
func (g Group) Sub(a, b int32) int32 {
	switch {
	case g.Radix == 2:
		return a ^ b
	case g.Radix != 0:
		return g.subDigits(a, b)
	case a < b:
		return a - b + g.Size
	}
	return a - b
}

func (g Group) subDigits(a, b int32) int32 {
	difference := a - b
	for weight := int32(1); b > 0; weight *= g.Radix {
		if a%g.Radix < b%g.Radix {
			difference += weight * g.base(weight)
		}
		a /= g.Radix
		b /= g.Radix
	}
	return difference
}

// Add returns a shifted by b.
func (g Group) Add(a, b int32) int32 { return g.Sub(a, g.Sub(0, b)) }

// Home returns the rank that stands for another.
func (g Group) Home(rank int32) int32 { return int32(uint32(rank) % uint32(g.Period)) }

// Deliver shifts a message so that its receiver is at home.
func (g Group) Deliver(from, to int32) (source, home int32) {
	home = g.Home(to)
	return g.Sub(from, to-home), home
}

// Gaps returns the least and the most by which the numbers of two ranks differ under any
// shift, counted in units that divide the period. The first rank is at home.
func (g Group) Gaps(home, other, unit int32) (least, most int32) {
	shift := other - g.Home(other)
	// A digit that differs does so upward, or downward if it has gone round.
	up := g.Home(other)/unit - home/unit
	down := up
	least = max(up, -up)
	for weight := int32(1); weight <= shift; weight *= g.base(weight) {
		if digit := shift / weight % g.base(weight); digit > 0 {
			ahead, back := digit*weight/unit, (digit-g.base(weight))*weight/unit
			least = min(ahead+down, -back-up)
			up += ahead
			down += back
		}
	}
	return least, max(up, -down, least)
}
