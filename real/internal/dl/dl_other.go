//go:build !linux || !(amd64 || arm64) || nopurego

package dl

// Available is whether this build can load libraries.
const Available = false

func open(string) (uintptr, error) { return 0, ErrUnavailable }

func lookup(uintptr, string) (uintptr, error) { return 0, ErrUnavailable }

func (*Caller) call(int) uintptr { return 0 }
