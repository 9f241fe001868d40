// Package coll is the vocabulary in which collective algorithms are written.
//
// An [Algorithm] is a plain function that issues sends, receives and
// reductions on symbolic buffer ranges through a [Comm]. It never sees data,
// so what it issues depends on the [Call] alone. [Bind] joins an algorithm and
// a call into a [Program], which packages sim and verify consume as one stream
// of [Op] values per rank. A [Schedule] is such a program written out.
package coll

import "math"

// Counts and offsets are ints, and need all 64 bits.
const _ int = math.MaxInt64
