package testkit

import (
	"os"
	"path/filepath"
	"testing"
)

// Shared returns a path in the folder shared beside the repository, which holds
// files that the project may not carry. It skips the test if the path is missing.
// In CI it fails it instead.
func Shared(tb testing.TB, elements ...string) string {
	tb.Helper()
	path := filepath.Join(Root(), "..", "shared", filepath.Join(elements...))
	if _, err := os.Stat(path); err != nil && os.Getenv("CI") != "" {
		tb.Fatalf("public data is missing: %v", err)
	} else if err != nil {
		tb.Skipf("public data is missing: %v", err)
	}
	return path
}
