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

// mostKeys is more fields than any object of the format has.
const mostKeys = 32

// jsonText passes JSON on to package json with its comments blanked out. It
// holds the text to its limits, and remembers where lines end. It also finds the
// fields that are given twice, which that package can only refuse or pass over in silence.
type jsonText struct {
	reader io.Reader
	offset int64
	ends   []int64 // of lines
	// pending counts the bytes since its user last set it to 0.
	pending int
	state   textState
	err     error

	key    key   // the latest string
	length int   // of that
	keys   []key // the fields of each open object
	opens  []int // where in keys those of each open bracket begin
	// inPrograms is set within the field "programs".
	inPrograms bool
	twice      twice
}

// A key is the start of a string in lower case, with room for every field of the format.
type key [16]byte

// twice counts the fields that an object has again, and knows the first.
type twice struct {
	count, line int
	key         string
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
	case before == inString && t.length < len(t.key):
		t.key[t.length] = lower(c)
		t.length++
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
		t.key, t.length = key{}, 0
	case '/':
		t.state = afterSlash
	case ':':
		t.takeKey()
	case '{', '[':
		t.opens = append(t.opens, len(t.keys))
		if len(t.opens) > maxNesting {
			t.err = fmt.Errorf("brackets nest more than %d deep: a schedule needs 8", maxNesting)
		}
	case '}', ']':
		if last := len(t.opens) - 1; last >= 0 {
			t.keys, t.opens = t.keys[:t.opens[last]], t.opens[:last]
		}
	}
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// takeKey notes the latest string as a field. One that is there twice is an error at the top and
// in a program. Deeper down, version 1 files may have such fields, and the last counts.
func (t *jsonText) takeKey() {
	depth := len(t.opens)
	if depth == 0 || t.length == len(t.key) {
		return
	}
	name := t.key[:t.length]
	if depth == 1 {
		t.inPrograms = string(name) == "programs"
	}
	switch seen := t.keys[t.opens[depth-1]:]; {
	case len(seen) == mostKeys:
	case !slices.Contains(seen, t.key):
		t.keys = append(t.keys, t.key)
	case depth == 1 || depth == 3 && t.inPrograms:
		t.err = fmt.Errorf("the field %q is there twice: keep one", name)
	case t.twice.count == 0:
		t.twice = twice{count: 1, line: t.lineAt(t.offset), key: string(name)}
	default:
		t.twice.count++
	}
}

func (t *jsonText) lineAt(offset int64) int {
	line, _ := slices.BinarySearch(t.ends, offset)
	return line + 1
}
