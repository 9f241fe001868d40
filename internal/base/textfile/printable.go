package textfile

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable returns a user's text as one line that cannot steer a terminal.
// Each character that does not print is written as in Go, such as \n or \x1b.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
