// Package algos is the catalogue of collective algorithms: those of UCC and
// Open MPI, message for message, and some from the literature.
//
// Each source has a package under internal, and internal/pattern holds the
// trees, rings and exchanges that they share. This package lists them all, and
// wraps them in hierarchies and in host staging.
package algos
