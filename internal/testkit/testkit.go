// Package testkit holds what the tests of several packages share.
package testkit

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the top folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Recordings reads a gzipped file of JSON lines from the top testdata folder.
func Recordings[T any](tb testing.TB, name string) []T {
	tb.Helper()
	return Lines[T](tb, filepath.Join(Root(), "testdata", name))
}

// Lines reads a file of JSON lines, which may be gzipped.
func Lines[T any](tb testing.TB, path string) []T {
	tb.Helper()
	data := Must(os.ReadFile(path))(tb)
	var text io.Reader = bytes.NewReader(data)
	if unpacked, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		text = unpacked
	}
	var all []T
	for d := json.NewDecoder(text); d.More(); {
		var one T
		if err := d.Decode(&one); err != nil {
			tb.Fatal(err)
		}
		all = append(all, one)
	}
	return all
}

// Must returns a function that gives v, or fails the test with err.
func Must[T any](v T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return v
	}
}

// NeedProgram skips the test if a program is not installed. In CI it fails it instead.
func NeedProgram(tb testing.TB, name, install string) {
	tb.Helper()
	if _, err := exec.LookPath(name); err == nil {
		return
	}
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s is missing: %s", name, install)
	}
	tb.Skipf("%s is missing: %s", name, install)
}
