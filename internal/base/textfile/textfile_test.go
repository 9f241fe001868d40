package textfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/testkit"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"": "", "a": "a", "µs\r\n": "µs\r\n", "\xef\xbb\xbfµs": "µs", "\xff\xfe\xb5\x00s\x00": "µs",
		"\xfe\xff\x00\xb5\x00s": "µs",
	} {
		if got := testkit.Must(io.ReadAll(textfile.Decode(strings.NewReader(saved))))(t); string(got) != want {
			t.Errorf("%q decodes as %q, want %q", saved, got, want)
		}
	}
}

// fill writes a text and then returns err.
func fill(text string, err error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, failure := io.WriteString(w, text)
		return errors.Join(failure, err)
	}
}

func wantFolder(t *testing.T, dir string, files int, path, text string) {
	t.Helper()
	entries, got := testkit.Must(os.ReadDir(dir))(t), testkit.Must(os.ReadFile(path))(t)
	if len(entries) != files || string(got) != text {
		t.Errorf("the folder has %v and the file %.20q, want %d files and %q", entries, got, files, text)
	}
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	dir, failure := t.TempDir(), errors.New("failure")
	path := filepath.Join(dir, "out")
	if err := errors.Join(textfile.CheckWritable(path), textfile.Write(path, fill("old", nil))); err != nil {
		t.Fatal(err)
	}
	if err := textfile.Write(path, fill(strings.Repeat("new", 1<<16), failure)); !errors.Is(err, failure) {
		t.Errorf("got %v, want the writer's error", err)
	}
	wantFolder(t, dir, 1, path, "old")
}

func TestWriteKeepsModeAndLink(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "out"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Symlink(path, link),
		textfile.Write(link, fill("new", nil))); err != nil {
		t.Fatal(err)
	}
	wantFolder(t, dir, 2, path, "new")
	if mode := testkit.Must(os.Stat(path))(t).Mode(); mode != 0o600 {
		t.Errorf("the mode is now %v", mode)
	}
}

func TestUnwritablePaths(t *testing.T) {
	dir := t.TempDir()
	kept := filepath.Join(dir, "kept")
	if err := os.WriteFile(kept, nil, 0o444); err != nil {
		t.Fatal(err)
	}
	for path, part := range map[string]string{dir: "it is a folder", kept: "read-only",
		filepath.Join(dir, "no", "out"): "choose a folder that exists"} {
		for _, err := range []error{textfile.CheckWritable(path), textfile.Write(path, fill("new", nil))} {
			if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), part) {
				t.Errorf("got %v, want the path and %q", err, part)
			}
		}
	}
}

func TestFullDiskNamesTheOutput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	err := textfile.Write(path, fill("new", &os.PathError{Op: "write", Path: ".out.123", Err: syscall.ENOSPC}))
	if want := "cannot write " + path + ": no space left on device; make room"; err == nil ||
		!strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestAbandonLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	err := textfile.Write(filepath.Join(dir, "out"), func(io.Writer) error {
		textfile.Abandon()
		return nil
	})
	if left := testkit.Must(os.ReadDir(dir))(t); err == nil || len(left) > 0 {
		t.Errorf("got %v, and %v is left", err, left)
	}
}
