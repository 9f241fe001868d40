// Package algos is the catalogue of collective algorithms: those of UCC and
// Open MPI, message for message, and some from the literature.
//
// Files named pattern_*.go hold the tree and ring arithmetic that algorithms
// share. In the costs, p is the number of ranks, n the bytes of the whole
// vector and k the radix; they are those of a team that needs no folding.
package algos
