// Package mix scrambles numbers, for digests and for data that looks random.
package mix

// Golden is 2^64 divided by the golden ratio. Its multiples are spread evenly.
const Golden = 0x9e3779b97f4a7c15

// Bits is the output function of SplitMix64. No two numbers give the same result.
func Bits(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Add returns the digest of a sequence that has one more number.
func Add(digest, n uint64) uint64 { return Bits(digest + n + Golden) }
