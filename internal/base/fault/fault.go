// Package fault names the kinds of finding that arise outside the verifier: in
// the rules for spans, and in the readers of files. Package verify explains them.
package fault

// A Kind has the text of a verify.Kind.
type Kind string

// The kinds.
const (
	OutOfBounds    Kind = "out-of-bounds"
	InputModified  Kind = "input-modified"
	Unmatched      Kind = "unmatched"
	SizeMismatch   Kind = "size-mismatch"
	Deadlock       Kind = "deadlock"
	Race           Kind = "race"
	Uninitialized  Kind = "uninitialized"
	WrongResult    Kind = "wrong-result"
	MessageOrder   Kind = "message-order"
	OrderUnchecked Kind = "order-unchecked"
	OneNIC         Kind = "one-nic"
	LinkSlots      Kind = "link-slots"
	InputReused    Kind = "input-reused"
	LoaderLimit    Kind = "loader-limit"
)
