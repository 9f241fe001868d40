//go:build linux && (amd64 || arm64) && !nopurego

package dl

import "github.com/ebitengine/purego"

// Available is whether this build can load libraries.
const Available = true

func open(file string) (uintptr, error) {
	return purego.Dlopen(file, purego.RTLD_NOW|purego.RTLD_GLOBAL)
}

func lookup(library uintptr, name string) (uintptr, error) { return purego.Dlsym(library, name) }

func (c *Caller) callPortably(n int) uintptr {
	result, _, _ := purego.SyscallN(c.function, c.args[:n]...)
	return result
}
