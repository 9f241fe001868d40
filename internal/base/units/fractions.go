package units

import (
	"math"
	"strconv"
	"strings"
)

// ParseFraction reads 0.05 or 5%. It reports false for anything negative or not finite.
func ParseFraction(s string) (float64, bool) {
	number, percent := strings.CutSuffix(s, "%")
	v, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		v /= 100
	}
	return v, err == nil && v >= 0 && !math.IsInf(v, 0)
}
