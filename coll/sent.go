package coll

// Sent returns the elements that one rank of an alltoallv sends to another,
// which an algorithm needs if it passes on the blocks of other ranks. They are
// known only where one count holds for all blocks and none is displaced.
func (a Args) Sent(from, to int) (elements int, known bool) {
	return a.Count, a.srcBlocks == nil
}
