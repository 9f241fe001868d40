package coll

// The tracks of an [Activity] that are no lanes: a rank's way out to the network, and its way in.
// Where a machine gives a rank further ports, the way out of its k-th further one is InTrack - k.
const (
	OutTrack = -1
	InTrack  = -2
)

// An Activity is a stretch of time that a rank spends on an operation.
type Activity struct {
	Kind OpKind
	// Control marks the request or the reply of a rendezvous.
	Control bool
	Rank    int
	// Track is OutTrack, InTrack, or a lane: 0 for the main one, and for another
	// the lowest number that was free when it started. Activities on one track do not overlap.
	Track int
	// Peer and Bytes are those of a message. Message numbers it from 1, the same at both ends.
	// Data that a receiver pulls has no number, and comes in a few receives that each have a part of it.
	Peer           int
	Bytes, Message int64
	// Start and End are in picoseconds.
	Start, End int64
}
