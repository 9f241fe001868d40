package textfile

import (
	"os"
	"path/filepath"
)

// A pendingFile stands in for that of renameio, which does not support Windows.
type pendingFile struct {
	*os.File
	path string
}

func newPendingFile(path string) (*pendingFile, error) {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	return &pendingFile{f, path}, err
}

func (f *pendingFile) CloseAtomicallyReplace() error {
	if err := f.Close(); err != nil {
		return err
	}
	return os.Rename(f.Name(), f.path)
}

func (f *pendingFile) Cleanup() error {
	f.Close()
	return os.RemoveAll(f.Name())
}
