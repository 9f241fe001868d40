// Package flaw names the kinds of finding that arise outside the verifier: in
// the rules for spans, and in the readers of files. Package verify explains them.
package flaw

// A Kind has the text of the verify.Kind of the same name.
type Kind string

// The kinds.
const (
	OutOfBounds   Kind = "out-of-bounds"
	InputModified Kind = "input-modified"
	Unmatched     Kind = "unmatched"
	SizeMismatch  Kind = "size-mismatch"
	Deadlock      Kind = "deadlock"
	Race          Kind = "race"
	Uninitialized Kind = "uninitialized"
	WrongResult   Kind = "wrong-result"
	MessageOrder  Kind = "message-order"
	LinkSlots     Kind = "link-slots"
	InputReused   Kind = "input-reused"
	LoaderLimit   Kind = "loader-limit"
)
