// Package suggest words the error for a name that is not known.
package suggest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Unknown returns an error that says name is no known kind of thing, proposes
// the nearest known name if one is near, and lists them all.
func Unknown(kind, name string, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("unknown %s %q: there are none", kind, name)
	}
	list := strings.Join(known, ", ")
	if near := Nearest(name, known); near != "" {
		return fmt.Errorf("unknown %s %q: did you mean %q? (known: %s)", kind, name, near, list)
	}
	return fmt.Errorf("unknown %s %q: use one of %s", kind, name, list)
}

// Nearest returns the known name that name most likely misspells, or "".
func Nearest(name string, known []string) string {
	name = strings.ToLower(name)
	length := utf8.RuneCountInString(name)
	best, least := "", 2+length/4
	for _, k := range known {
		if d := levenshtein.ComputeDistance(name, strings.ToLower(k)); d < least && d < length {
			best, least = k, d
		}
	}
	if best != "" || length < 3 {
		return best
	}
	for _, k := range known {
		if strings.Contains(k, name) {
			return k
		}
	}
	for _, k := range known {
		if strings.EqualFold(sorted(k), sorted(name)) {
			return k
		}
	}
	return ""
}

// sorted returns the letters of s in order, to recognise swapped ones.
func sorted(s string) string {
	letters := []byte(s)
	slices.Sort(letters)
	return string(letters)
}
