package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var kindNames = map[jsontext.Kind]string{
	'"': "string", '0': "number", 't': "true", 'f': "false", '{': "an object", '[': "a list",
}

var wanted = map[reflect.Kind]string{
	reflect.Int: "a whole number", reflect.Int64: "a whole number", reflect.Float64: "a number",
	reflect.Bool: "true or false", reflect.String: "text in quotes", reflect.Uint8: "text in quotes",
	reflect.Slice: "a list in [ ]", reflect.Struct: "an object in { }",
}

// reword returns an error of package json for someone who edits the file, with its offset if that is known.
func reword(err error) (int64, error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return 0, errors.New("the file ends too early: it is empty or cut off; write it again")
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return e.ByteOffset, within(e.JSONPointer, fmt.Errorf("this is not valid JSON: %w", e.Err))
	}
	e, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return 0, err
	}
	cause := e.Err
	switch {
	case errors.Is(cause, json.ErrUnknownName):
		cause = fmt.Errorf("the field %q is unknown: check its spelling against docs/formats.md",
			e.JSONPointer.LastToken())
	case cause == nil, errors.Is(cause, strconv.ErrSyntax), errors.Is(cause, strconv.ErrRange),
		e.GoType.Kind() == reflect.Uint8 && e.JSONKind != '"': // a name
		found := kindNames[e.JSONKind]
		if e.JSONValue != nil {
			found += fmt.Sprintf(" %.40s", e.JSONValue)
		}
		cause = fmt.Errorf("found %s for %s: give %s", found, fieldOf(e.JSONPointer), wanted[e.GoType.Kind()])
	}
	return e.ByteOffset, within(e.JSONPointer, cause)
}

// fieldOf names the field, or the entry of a list, that a pointer leads to.
func fieldOf(p jsontext.Pointer) string {
	if _, err := strconv.Atoi(p.LastToken()); err == nil {
		return "an entry of " + fieldOf(p.Parent())
	}
	return strconv.Quote(cmp.Or(p.LastToken(), "the schedule"))
}

// within puts before an error the rank and the operation that a pointer leads into.
func within(p jsontext.Pointer, err error) error {
	path := slices.Collect(p.Tokens())
	switch ops := slices.Index(path, "ops"); {
	case len(path) < 2 || path[0] != "programs":
		return err
	case ops < 0 || ops == len(path)-1:
		return fmt.Errorf("rank %s: %w", path[1], err)
	default:
		return fmt.Errorf("rank %s, op %s: %w", path[1], path[ops+1], err)
	}
}
