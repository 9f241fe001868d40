package units

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var rateUnit = regexp.MustCompile(`^([kKMGT]?)(i?)(B/s|Bps|b/s|bps|bit/s)$`)

// HasUnit reports whether a number is followed by a unit, or is 0 and needs none.
func HasUnit(s string) bool {
	r, unit, ok := split(s)
	return ok && (unit != "" || r.Sign() == 0)
}

// ParsePerByte reads a rate such as 200Gb/s or 25GB/s, or a time for each byte,
// and returns picoseconds a byte. Prefixes are powers of ten, unless as in GiB/s.
func ParsePerByte(s string) (float64, error) {
	r, unit, ok := split(s)
	if _, isTime := picosIn[strings.TrimSuffix(unit, "/B")]; ok && isTime {
		return ParseTime(s)
	}
	m := rateUnit.FindStringSubmatch(unit)
	switch {
	case !ok || m == nil:
		return 0, fmt.Errorf(
			"%q is not a rate: write 200Gb/s for bits, 25GB/s for bytes, or the time of one byte, such as 0.04ns", s)
	case r.Sign() <= 0:
		return 0, fmt.Errorf("at %q nothing would ever move: give a rate above 0", s)
	}
	step := big.NewRat(1000, 1)
	if m[2] == "i" {
		step = big.NewRat(1024, 1)
	}
	for i := 0; m[1] != "" && i <= strings.Index("KMGT", strings.ToUpper(m[1])); i++ {
		r.Mul(r, step)
	}
	if m[3][0] == 'b' {
		r.Quo(r, big.NewRat(8, 1))
	}
	ps, _ := r.Quo(big.NewRat(1e12, 1), r).Float64()
	return ps, nil
}

// ExactPerByte prints picoseconds a byte so that ParsePerByte reads them back,
// as a rate where a short one will do.
func ExactPerByte(ps float64) string {
	if ps > 0 {
		rate := strconv.FormatFloat(1e3/ps, 'g', 7, 64) + "GB/s"
		if back, err := ParsePerByte(rate); err == nil && back == ps {
			return rate
		}
	}
	return ExactTime(ps)
}
