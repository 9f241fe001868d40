package sweep

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"sync"
)

// Digest returns a short fingerprint for a [Header].
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:8])
}

// DigestFiles is Digest for the contents of files, or "" for none. It passes
// over one that cannot be read, which the command itself reports.
func DigestFiles(paths ...string) string {
	if len(paths) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue // reading a pipe would use it up
		}
		if f, err := os.Open(path); err == nil {
			n, _ := io.Copy(hash, f)
			fmt.Fprintln(hash, n)
			f.Close()
		}
	}
	return Digest(hash.Sum(nil))
}

// Build returns the digest of this program, which holds the algorithms.
var Build = sync.OnceValue(func() string {
	path, _ := os.Executable()
	return DigestFiles(path)
})
