// Package verify proves a program right, or says what is wrong with it.
//
// [Check] runs one program symbolically. That settles it for all data and all
// interleavings, at a cost that follows the operations and not the count.
// [Sweep] checks algorithms over team sizes, roots, counts and parameters, and
// package verifytest does so from a Go test. docs/verification.md states what is
// proved, and why one run is enough.
package verify
