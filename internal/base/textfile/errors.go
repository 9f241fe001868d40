package textfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Open opens a file for reading. Its error names the file, the cause and the remedy.
func Open(path string) (*os.File, error) {
	f, err := os.Open(path)
	return f, Explain(path, err)
}

// Explain words an error of the system in opening, reading or writing the named file, with its remedy.
// It returns other errors as they are.
func Explain(name string, err error) error {
	cause, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return err
	}
	switch cause.Op {
	case "open", "read":
		return fmt.Errorf("cannot read %s: %w; check the path", name, cause.Err)
	case "create":
		return fmt.Errorf("cannot write %s: %w; choose a folder that exists and is writable", name, cause.Err)
	case "write", "sync", "close":
		return fmt.Errorf("cannot write %s: %w; make room, or write somewhere else", name, cause.Err)
	}
	return err
}

// ExplainCreate is Explain for an error in opening a file for writing.
func ExplainCreate(name string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		cause.Op = "create"
	}
	return Explain(name, err)
}
