package units

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxValues is the most numbers that a list with ranges may stand for.
const MaxValues = 1 << 16

// ParseList reads numbers and ranges joined by commas, and returns them in
// ascending order without repeats. A range is FROM:TO, FROM:TO:STEP or
// FROM:TO:xFACTOR; without a third part it doubles if doubling is set, and
// otherwise counts by one.
func ParseList(s string, doubling bool) ([]int, error) {
	var all []int
	for item := range strings.SplitSeq(s, ",") {
		values, err := parseRange(item, doubling)
		if err != nil {
			return nil, err
		}
		if all = append(all, values...); len(all) > MaxValues {
			return nil, fmt.Errorf("%q stands for more than %d values: narrow it, or let it double with FROM:TO:x2", s,
				MaxValues)
		}
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

func parseRange(s string, multiply bool) ([]int, error) {
	parts := strings.Split(s, ":")
	if len(parts) > 3 {
		return nil, fmt.Errorf("%q is not a range: write FROM:TO or FROM:TO:x2", s)
	}
	step := 1
	if len(parts) == 3 {
		parts[2], multiply = strings.CutPrefix(parts[2], "x")
	} else if multiply {
		step = 2
	}
	n := make([]int, len(parts))
	for i, part := range parts {
		var err error
		if n[i], err = ParseSize(part); err != nil {
			return nil, err
		}
	}
	if len(n) == 1 {
		return n, nil
	}
	if len(n) == 3 {
		step = n[2]
	}
	from, to := n[0], n[1]
	if from > to {
		return nil, fmt.Errorf("the range %q runs backwards: write %s:%s", s, parts[1], parts[0])
	}
	if step < 1 || multiply && step < 2 {
		return nil, fmt.Errorf("the range %q never advances: use a step of 1 or more, or x2", s)
	}
	values := []int{from}
	for v := from; len(values) <= MaxValues; values = append(values, v) {
		switch {
		case multiply && v == 0 && to > 0:
			v = 1
		case multiply && v > 0 && v <= to/step:
			v *= step
		case !multiply && v <= to-step:
			v += step
		default:
			return values, nil
		}
	}
	return values, nil
}

// ParseInts reads numbers joined by commas, keeping their order and repeats.
func ParseInts(s string) ([]int, error) {
	var values []int
	for item := range strings.SplitSeq(s, ",") {
		v, err := ParseSize(item)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

// Ints prints numbers joined by commas.
func Ints(values []int) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = strconv.Itoa(v)
	}
	return strings.Join(parts, ",")
}

// Runs prints ascending numbers as "1-4, 7, 9", cut after most items.
func Runs(values []int, most int) string {
	var parts []string
	for i := 0; i < len(values); {
		if len(parts) == most {
			parts = append(parts, fmt.Sprintf("and %d more", len(values)-i))
			break
		}
		j := i + 1
		for j < len(values) && values[j] == values[j-1]+1 {
			j++
		}
		if j-i < 3 {
			j = i + 1
			parts = append(parts, strconv.Itoa(values[i]))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", values[i], values[j-1]))
		}
		i = j
	}
	return strings.Join(parts, ", ")
}

// Plural prints a count with its noun: "1 rank", "2 ranks".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
