package msccl

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
)

// tokenLimiter keeps package xml from gathering a token of any length.
type tokenLimiter struct {
	*bufio.Reader
	taken int
}

func (l *tokenLimiter) ReadByte() (byte, error) {
	l.taken++
	if l.taken > maxToken {
		return 0, errors.New("a tag, a comment or the space between them is longer than 1 MiB: shorten it")
	}
	return l.Reader.ReadByte()
}

// A reader keeps its first error, after which its methods do nothing of consequence.
type reader struct {
	file     *File
	input    tokenLimiter
	decoder  *xml.Decoder
	element  xml.StartElement
	line     int // where the element begins
	elements int
	moved    int // chunks, by all steps
	err      error
}

func (x *reader) failf(format string, args ...any) { x.failAt(x.line, format, args...) }

func (x *reader) failAt(line int, format string, args ...any) {
	if x.err == nil {
		x.err = &textfile.PositionError{File: x.file.name, Line: max(line, 1), Err: fmt.Errorf(format, args...)}
	}
}

// refusef notes what collsim can read in the current element, and MSCCL's loader cannot.
func (x *reader) refusef(format string, args ...any) {
	if x.file.refusal == nil {
		x.file.refusal = x.file.lineFlaw(x.line, format, args...)
	}
}

// check fails if package xml has.
func (x *reader) check(err error) {
	if wrong, ok := errors.AsType[*xml.SyntaxError](err); ok {
		x.failAt(wrong.Line, "this is not valid XML (%s): repair it, or write the file again if it is cut off",
			wrong.Msg)
	} else if err != nil {
		x.failf("%v", err)
	}
}

// children calls read for each element of the given name, up to the end of the enclosing one.
func (x *reader) children(name string, read func()) {
	for x.err == nil {
		x.line, _ = x.decoder.InputPos()
		x.input.taken = 0
		token, err := x.decoder.Token()
		if errors.Is(err, io.EOF) {
			return
		}
		x.check(err)
		switch t := token.(type) {
		case xml.EndElement:
			return
		case xml.CharData:
			if text := strings.TrimSpace(string(t)); text != "" {
				before, _, _ := strings.Cut(string(t), text)
				x.line += strings.Count(before, "\n")
				x.failf("the text %.40q stands outside any tag: remove it, or make it a comment", text)
			}
		case xml.StartElement:
			x.element = t
			x.child(name, read)
		}
	}
}

// child reads the current element if it has the given name. Like MSCCL, it skips one that the format does not have.
func (x *reader) child(name string, read func()) {
	const mostNotes = 4
	x.elements++
	switch found := x.element.Name.Local; {
	case x.elements > maxElements:
		x.failf("the file has more than %d elements: compile it for fewer GPUs or instances", maxElements)
	case found == name:
		read()
	case name == "algo" || slices.Contains([]string{"algo", "gpu", "tb", "step"}, strings.ToLower(found)):
		x.failf("<%.40s> is out of place: the elements nest as <algo>, <gpu>, <tb>, <step>", found)
	default:
		x.check(x.decoder.Skip())
		text := fmt.Sprintf("MSCCL skips the element <%.40s>, and so does collsim", found)
		repeats := func(note string) bool { return strings.HasSuffix(note, text) }
		if len(x.file.notes) < mostNotes && !slices.ContainsFunc(x.file.notes, repeats) {
			x.file.notes = append(x.file.notes, fmt.Sprintf("%s:%d: %s", x.file.name, x.line, text))
		}
	}
}

// attribute returns an attribute of the current element as it is written.
func (x *reader) attribute(name string) (value string, found bool) {
	for _, a := range x.element.Attr {
		if a.Name.Local != name {
			continue
		}
		if found {
			x.failf("<%s> has the attribute %s twice: keep one", x.element.Name.Local, name)
		}
		value, found = a.Value, true
	}
	return value, found
}

// loaderNeeds notes the first of some attributes that the current element lacks.
func (x *reader) loaderNeeds(names ...string) {
	for _, name := range names {
		if !slices.ContainsFunc(x.element.Attr, func(a xml.Attr) bool { return a.Name.Local == name }) {
			x.refusef("lacks the attribute %s, without which MSCCL's loader refuses the file: add it", name)
		}
	}
}

// text returns an attribute of the current element, or preset; without a preset it is required.
func (x *reader) text(name, preset string) string {
	value, found := x.attribute(name)
	if found {
		return strings.TrimSpace(value)
	}
	if preset == "" {
		x.failf("<%s> lacks the attribute %s: add it", x.element.Name.Local, name)
	}
	return preset
}

func (x *reader) number(name, preset string, least, most int) int {
	text := x.text(name, preset)
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		x.failf("%s is %.40q: give a whole number from %d to %d", name, text, least, most)
		return least
	}
	// The loader does not go by a step's s, and knows no root.
	if n > 7 && text[0] == '0' && name != "s" && name != "root" {
		x.file.misreading = cmp.Or(x.file.misreading,
			x.file.lineFlaw(x.line, "has %s=%.40q, which MSCCL reads as an octal number: write %d", name, text, n))
	}
	return n
}

// loaderNumber returns an attribute that only MSCCL needs, or preset if it is missing or no number.
func (x *reader) loaderNumber(name string, preset int) int {
	text, _ := x.attribute(name)
	n, err := strconv.ParseInt(strings.TrimSpace(text), 0, 64)
	if err != nil {
		return preset
	}
	return int(n)
}

// choice returns the key of a table that an attribute names, in any case.
func choice[V any](x *reader, name, preset string, table map[string]V) string {
	written, found := x.attribute(name)
	if _, ok := table[written]; ok {
		return written
	}
	text := x.text(name, preset)
	keys := slices.Sorted(maps.Keys(table))
	i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, text) })
	if i < 0 {
		x.failf("%v", suggest.Unknown(name, text[:min(len(text), 40)], keys))
		return keys[0]
	}
	if found {
		x.refusef("has %s=%.40q, which MSCCL's loader refuses: write %q", name, written, keys[i])
	}
	return keys[i]
}
