package textfile

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// escapes has the characters that move a terminal's cursor, change its state or
// turn the text's direction. Each becomes its escape in JSON, so that JSON keeps its meaning.
var escapes = func() *strings.Replacer {
	var pairs []string
	for r := range '\u2070' {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) && r != '\n' && r != '\t' {
			pairs = append(pairs, string(r), fmt.Sprintf(`\u%04x`, r))
		}
	}
	return strings.NewReplacer(pairs...)
}()

// A Visible writer spells out control characters other than newline and tab,
// so that no text from a file or an argument can steer the terminal.
type Visible struct{ Raw io.Writer }

func (v Visible) Write(p []byte) (int, error) {
	if _, err := io.WriteString(v.Raw, escapes.Replace(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}
