package schedule

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// The limits of a schedule file's text; docs/limits.md lists them for users.
const (
	maxNesting = 32
	maxPending = 256 << 20 // bytes before the first operation, or between two
)

// jsonText passes JSON on to package json with its comments blanked out. It
// holds the text to its limits, and remembers where lines end.
type jsonText struct {
	reader io.Reader
	offset int64
	ends   []int64 // of lines
	// pending counts the bytes since its user last set it to 0.
	pending int
	depth   int
	state   textState
	err     error
}

type textState uint8

const (
	inCode textState = iota
	inString
	afterBackslash
	afterSlash
	inLineComment
	inBlockComment
	afterStar
)

func (t *jsonText) Read(p []byte) (int, error) {
	if t.err != nil {
		return 0, t.err
	}
	n, err := t.reader.Read(p)
	for i, c := range p[:n] {
		if !t.take(c) && c != '\n' {
			p[i] = ' '
		}
		if t.err != nil {
			return i, t.err
		}
		if c == '\n' {
			t.ends = append(t.ends, t.offset)
		}
		t.offset++
	}
	t.pending += n
	if t.pending > maxPending {
		t.err = errors.New("there are more than 256 MiB of text without an operation: shorten the lists and comments")
	} else if errors.Is(err, io.EOF) && t.state >= inBlockComment {
		t.err = errors.New("the file ends within a comment: close it with */")
	}
	if t.err != nil {
		err = t.err
	}
	return n, err
}

// take moves on by a byte, and reports whether that is JSON and no comment.
func (t *jsonText) take(c byte) bool {
	before := t.state
	switch {
	case before == inCode:
		t.takeCode(c)
	case before == inString && c == '\\':
		t.state = afterBackslash
	case before == afterBackslash:
		t.state = inString
	case before == inString && c == '"', before == inLineComment && c == '\n', before == afterStar && c == '/':
		t.state = inCode
	case before == afterSlash && c == '/':
		t.state = inLineComment
	case before == afterSlash && c != '*':
		t.err = errors.New("a / stands outside a string: begin a comment with // or /*")
	case before >= inBlockComment && c == '*':
		t.state = afterStar
	case before == afterSlash, before == afterStar:
		t.state = inBlockComment
	}
	return max(before, t.state) < afterSlash
}

func (t *jsonText) takeCode(c byte) {
	switch c {
	case '"':
		t.state = inString
	case '/':
		t.state = afterSlash
	case '{', '[':
		t.depth++
		if t.depth > maxNesting {
			t.err = fmt.Errorf("brackets nest more than %d deep: a schedule needs 7", maxNesting)
		}
	case '}', ']':
		t.depth--
	}
}

func (t *jsonText) lineAt(offset int64) int {
	line, _ := slices.BinarySearch(t.ends, offset)
	return line + 1
}
