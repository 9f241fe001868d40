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
	return errors.Join(f.Close(), os.Remove(f.Name()))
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

// Explain adds the remedy to an error of the system in writing the named output, and returns others as they are.
func Explain(name string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok && cause.Op == "write" {
		return fmt.Errorf("cannot write %s: %w; make room, or write somewhere else", name, cause.Err)
	}
	return err
}

// Write creates path with what fill writes. If anything fails, an existing file stays as it was.
func Write(path string, fill func(io.Writer) error) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil && (info.IsDir() || isReadOnly(info)) {
		return CheckWritable(path)
	} else if err == nil && !info.Mode().IsRegular() { // a device or a pipe cannot be replaced
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return Explain(path, pour(f, fill))
	} else if err == nil {
		mode = info.Mode().Perm()
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	f, err := temporary(path)
	if err != nil {
		return err
	}
	defer unfinished.Delete(f.Name())
	if err = errors.Join(f.Chmod(mode), Explain(path, pour(f, fill))); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return nil
}

func pour(f *os.File, fill func(io.Writer) error) error {
	w := bufio.NewWriterSize(f, 1<<16)
	err := fill(w)
	if err == nil {
		err = w.Flush()
	}
	return errors.Join(err, f.Close())
}

func temporary(path string) (*os.File, error) {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot write %s: %w; choose a folder that exists and is writable", path, cause.Err)
	}
	if err == nil {
		unfinished.Store(f.Name(), nil)
	}
	return f, err
}
