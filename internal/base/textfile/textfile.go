// Package textfile reads text as editors and shells save it, and writes files
// that appear whole or not at all.
package textfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte order mark, and turns UTF-16 that has one into UTF-8.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// CheckWritable reports at once what would keep Write from creating path.
func CheckWritable(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("cannot write %s: it is a folder; name a file", path)
	} else if err == nil && !info.Mode().IsRegular() {
		return nil
	} else if err == nil && isReadOnly(info) {
		return fmt.Errorf("cannot write %s: it is read-only; remove it, or give another name", path)
	}
	f, err := temporary(path)
	if err != nil {
		return err
	}
	defer unfinished.Delete(f.Name())
	return f.Cleanup()
}

func isReadOnly(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Mode()&0o222 == 0 }

// unfinished has the names of the temporary files as its keys.
var unfinished sync.Map

// Abandon removes what calls of Write have written so far, for a process that is about to exit.
func Abandon() {
	for name := range unfinished.Range {
		_ = os.Remove(name.(string)) // its Write may have just ended
	}
}

// Write creates path with what fill writes. If anything fails, an existing file stays as it was.
func Write(path string, fill func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && (info.IsDir() || isReadOnly(info)) {
		return CheckWritable(path)
	} else if err == nil && !info.Mode().IsRegular() { // a device or a pipe cannot be replaced
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return ExplainCreate(path, err)
		}
		return Explain(path, errors.Join(pour(f, fill), f.Close()))
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	f, err := temporary(path)
	if err != nil {
		return err
	}
	defer unfinished.Delete(f.Name())
	err = pour(f, fill)
	if err == nil {
		err = f.CloseAtomicallyReplace()
	}
	return errors.Join(Explain(path, err), f.Cleanup())
}

func pour(f io.Writer, fill func(io.Writer) error) error {
	w := bufio.NewWriterSize(f, 1<<16)
	if err := fill(w); err != nil {
		return err
	}
	return w.Flush()
}

func temporary(path string) (*pendingFile, error) {
	f, err := newPendingFile(path)
	if err != nil {
		return nil, ExplainCreate(path, err)
	}
	unfinished.Store(f.Name(), nil)
	return f, nil
}
