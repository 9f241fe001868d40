package textfile

import "fmt"

// A PositionError is an error at a place in a file.
type PositionError struct {
	File string
	// Line counts from 1. It is 0 if the error concerns the file as a whole.
	Line int
	Err  error
}

func (e *PositionError) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *PositionError) Unwrap() error { return e.Err }
