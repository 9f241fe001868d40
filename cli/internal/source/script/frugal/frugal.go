// Package frugal keeps Starlark from reserving 4 GiB of address space where ulimit -v makes that scarce.
//
// Starlark makes the reservation as its package is initialised, and does without if that fails.
// So this package lowers the limit just before, and [Restore] raises it again. Go initialises packages
// in the order of their paths as far as imports allow, so this one must import only what Starlark does.
package frugal

// Restore undoes what this package's initialisation did. Call it once Starlark is initialised.
var Restore = func() {}
