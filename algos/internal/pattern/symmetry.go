package pattern

import "github.com/collsim/collsim/coll"

// ShiftSymmetry is that of an algorithm in which every rank has its peers at the same distances round the team.
func ShiftSymmetry(int, coll.Args) coll.Symmetry { return coll.Symmetry{Period: 1} }

// PairSymmetry is the same where even and odd ranks differ.
func PairSymmetry(int, coll.Args) coll.Symmetry { return coll.Symmetry{Period: 2} }

// DoublingSymmetry is that of recursive doubling or halving on equally long blocks.
func DoublingSymmetry(ranks int, _ coll.Args) coll.Symmetry { return NewKnomial(ranks, 2).Symmetry() }

// Symmetry is that of the exchange, if the members of each group swap equally long blocks.
func (x Knomial) Symmetry() coll.Symmetry {
	if x.Extras > 0 {
		return coll.Symmetry{}
	}
	return coll.Symmetry{Period: 1, Radix: x.Radix}
}
