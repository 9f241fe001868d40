// Package remark words errors and notes that name a library's options. The
// library calls an option by its own words, and a caller that offers the option
// under another name, such as a flag, can put that name in their place.
package remark

import (
	"fmt"
	"slices"
)

// An Option is a library's own words for one of its options.
type Option string

// A Remark is an error or a note.
type Remark struct {
	format string
	args   []any
}

// New returns the remark that fmt.Sprintf would print. Its arguments may be options and other remarks.
func New(format string, args ...any) Remark { return Remark{format, args} }

// Error returns the text in the library's own words.
func (r Remark) Error() string { return Names(nil).Text(r) }

// remark lets a type that embeds a Remark count as one.
func (r Remark) remark() Remark { return r }

// Unwrap returns the errors among the arguments.
func (r Remark) Unwrap() (causes []error) {
	for _, arg := range r.args {
		if cause, ok := arg.(error); ok {
			causes = append(causes, cause)
		}
	}
	return causes
}

// Names are a caller's names for options. One that is missing keeps its own words.
type Names map[Option]string

// Text returns a remark's text with these names.
func (n Names) Text(r Remark) string {
	args := slices.Clone(r.args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Option:
			if name, ok := n[arg]; ok {
				args[i] = name
			}
		case interface{ remark() Remark }:
			args[i] = n.Text(arg.remark())
		}
	}
	return fmt.Sprintf(r.format, args...)
}

// Texts returns the Text of each remark.
func (n Names) Texts(remarks []Remark) (texts []string) {
	for _, r := range remarks {
		texts = append(texts, n.Text(r))
	}
	return texts
}
