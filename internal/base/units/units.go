// Package units reads and prints sizes, times, rates and ranges of numbers.
package units

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var quantity = regexp.MustCompile(`^\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*(.*?)\s*$`)

// split parts "1.5us" into its exact number and its unit.
func split(s string) (*big.Rat, string, bool) {
	m := quantity.FindStringSubmatch(s)
	if m == nil {
		return nil, "", false
	}
	r, ok := new(big.Rat).SetString(m[1])
	return r, m[2], ok
}

// ParseSize reads a whole number with an optional binary prefix: 8, 64K, 1MiB, 1.5G, 5e9.
func ParseSize(s string) (int, error) {
	r, unit, ok := split(s)
	if !ok {
		return 0, fmt.Errorf("%q is not a number: write 4096, 64K or 1MiB", s)
	}
	prefix := strings.TrimSuffix(strings.ToLower(unit), "b")
	if len(prefix) == 2 {
		prefix = strings.TrimSuffix(prefix, "i")
	}
	if prefix != "" {
		i := strings.Index("kmgtp", prefix)
		if i < 0 || len(prefix) > 1 {
			return 0, fmt.Errorf("%q has the unknown unit %q: use K, M, G or T (powers of two)", s, unit)
		}
		r.Mul(r, new(big.Rat).SetInt64(1<<(10*(i+1))))
	}
	switch {
	case r.Sign() < 0:
		return 0, fmt.Errorf("%q is negative: give 0 or more", s)
	case !r.IsInt():
		return 0, fmt.Errorf("%q is not a whole number: round it", s)
	case !r.Num().IsInt64():
		return 0, fmt.Errorf("%q is too large: stay below 2^63", s)
	}
	return int(r.Num().Int64()), nil
}

// Size prints bytes exactly, in the largest binary unit that divides them.
func Size(bytes int) string {
	unit := "B"
	for _, u := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, u
	}
	return fmt.Sprintf("%d %s", bytes, unit)
}

// Volume prints bytes to three digits.
func Volume(bytes float64) string {
	return scaled(bytes, 1024, " B", " KiB", " MiB", " GiB", " TiB", " PiB")
}

// Count prints a number of things to three digits: 812, 33.5 million.
func Count(n float64) string {
	if n < 1e6 {
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	return scaled(n/1e6, 1000, " million", " billion", " trillion")
}

var picosIn = map[string]int64{"": 1e3, "ps": 1, "ns": 1e3, "us": 1e6, "µs": 1e6, "μs": 1e6, "ms": 1e9, "s": 1e12}

// ParseTime reads a duration such as 1.2us, and returns picoseconds. A bare
// number is nanoseconds.
func ParseTime(s string) (float64, error) {
	r, unit, ok := split(s)
	if !ok {
		return 0, fmt.Errorf("%q is not a time: write 1500, 0.5ns or 1.2us", s)
	}
	scale, ok := picosIn[strings.TrimSuffix(unit, "/B")]
	if !ok {
		return 0, fmt.Errorf("%q has the unknown unit %q: use ps, ns, us, ms or s", s, unit)
	}
	ps, _ := r.Mul(r, big.NewRat(scale, 1)).Float64()
	if ps < 0 {
		return 0, fmt.Errorf("%q is negative: give 0 or more", s)
	}
	return ps, nil
}

// Time prints picoseconds to four digits.
func Time(ps float64) string {
	if ps == 0 {
		return "0 ns"
	}
	v, unit := scale(ps/1e3, 1000, " ns", " µs", " ms", " s")
	return digits(v, 4) + unit
}

// ExactTime prints picoseconds so that ParseTime reads them back.
func ExactTime(ps float64) string {
	for _, u := range []struct {
		name string
		exp  string
		ps   float64
	}{{"us", "e-6", 1e6}, {"ns", "e-3", 10}} {
		if ps >= u.ps {
			// Shifting the decimal text avoids the rounding of a division.
			v, _ := strconv.ParseFloat(strconv.FormatFloat(ps, 'f', -1, 64)+u.exp, 64)
			return strconv.FormatFloat(v, 'f', -1, 64) + u.name
		}
	}
	if ps == 0 {
		return "0"
	}
	return strconv.FormatFloat(ps, 'f', -1, 64) + "ps"
}

// Rate prints bytes a second to three digits, in powers of ten as OSU and nccl-tests do.
func Rate(perSecond float64) string {
	return scaled(perSecond, 1000, " B/s", " kB/s", " MB/s", " GB/s", " TB/s")
}

func scale(v, step float64, names ...string) (float64, string) {
	for len(names) > 1 && v >= step {
		v, names = v/step, names[1:]
	}
	return v, names[0]
}

func scaled(v, step float64, names ...string) string {
	v, unit := scale(v, step, names...)
	if v == math.Trunc(v) {
		return digits(v, 1) + unit
	}
	return digits(v, 3) + unit
}

// digits prints v with n significant digits and no exponent.
func digits(v float64, n int) string {
	decimals := n - 1
	for x := v; x >= 10 && decimals > 0; x /= 10 {
		decimals--
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}
