package coll

// Sent returns the elements that one rank of an alltoallv sends to another,
// which an algorithm needs if it passes on the blocks of other ranks. They are
// not known in arguments that [Args.WithBlocks] has made.
func (a Args) Sent(from, to int) (elements int, known bool) {
	if a.layout == nil || a.layout.call.Counts == nil {
		return a.Count, a.layout != nil || a.srcBlocks == nil
	}
	return a.layout.call.Counts[from*a.layout.members.Size+to], true
}
