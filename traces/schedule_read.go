package traces

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
)

// maxFileOps keeps a file that is held whole within the limit on memory.
const maxFileOps = 20e6

// ReadSchedule reads a schedule file; name is for error messages. It refuses a
// field that it does not know, since a misspelt one would silently change the schedule.
func ReadSchedule(r io.Reader, name string) (*coll.Schedule, error) {
	lines := &jsonText{reader: textfile.Decode(r)}
	d := &scheduleReader{Decoder: json.NewDecoder(lines), text: lines, source: lineSource{name: name}, header: map[string]json.RawMessage{}}
	d.DisallowUnknownFields()
	err := d.object(d.topField)
	if _, more := d.Token(); err == nil && !errors.Is(more, io.EOF) {
		err = cmp.Or(lines.err, errors.New("there is more text after the schedule: remove it"))
	}
	// A file of another format or version explains any other error.
	if foreign := d.checkVersion(err == nil); foreign != nil {
		return nil, fmt.Errorf("%s: %w", name, foreign)
	}
	if errors.Is(err, lines.err) && err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, lines.lineAt(lines.offset), err)
	} else if err != nil {
		return nil, fmt.Errorf("%s:%d: %s%w", name, lines.lineAt(cmp.Or(d.errorAt, d.InputOffset())), d.where, plainJSON(err))
	}
	if err = d.finish(); err == nil {
		_, err = d.schedule.Program()
	}
	if err != nil {
		// Package coll names the operation at fault; the file adds its line.
		var rank, op int
		if n, _ := fmt.Sscanf(err.Error(), "rank %d, op %d:", &rank, &op); n == 2 {
			name = d.source.Where(rank, op)
		}
		return nil, fmt.Errorf("%s: %w", name, plainJSON(err))
	}
	d.schedule.Source = new(d.source)
	return new(d.schedule), nil
}

// lineSource has the line of each operation, by rank.
type lineSource struct {
	name  string
	lines [][]int32
}

func (s *lineSource) Where(rank, op int) string {
	return fmt.Sprintf("%s:%d", s.name, s.lines[rank][op])
}

type scheduleReader struct {
	*json.Decoder
	header   map[string]json.RawMessage
	schedule coll.Schedule
	ops      int
	text     *jsonText
	source   lineSource
	where    string // the rank and operation being read, for errors
	errorAt  int64
}

// object calls field for each key of an object; it must consume the value.
func (d *scheduleReader) object(field func(key string) error) error {
	var seen []string
	return d.nested('{', "an object in { }", func(int) error {
		token, err := d.Token()
		key, _ := token.(string)
		if err != nil {
			return err
		}
		if slices.Contains(seen, key) {
			return fmt.Errorf("the field %q is there twice: keep one", key)
		}
		if seen = append(seen, key); len(seen) > 64 {
			return errors.New("an object has more fields than the format knows: remove the others")
		}
		return field(key)
	})
}

func (d *scheduleReader) nested(open json.Delim, what string, item func(i int) error) error {
	token, err := d.Token()
	if err == nil && token != open {
		err = fmt.Errorf("found %v where %s belongs", token, what)
	}
	for i := 0; err == nil && d.More(); i++ {
		err = item(i)
	}
	if err == nil {
		_, err = d.Token()
	}
	if err != nil && d.errorAt == 0 {
		d.errorAt = d.InputOffset()
	}
	return err
}

func (d *scheduleReader) topField(key string) error {
	if key == "programs" {
		return d.nested('[', "the list of programs", d.program)
	}
	var value json.RawMessage
	if err := d.Decode(&value); err != nil {
		return err
	}
	if string(value) != "null" {
		d.header[key] = value
	}
	var field fileHeader
	if err := strictly(map[string]json.RawMessage{key: value}, &field); err != nil || field.Collective == noCollective {
		return err
	}
	return field.decodeNames(&coll.Call{})
}

func (d *scheduleReader) program(rank int) error {
	program := coll.RankProgram{Scratch: make([]coll.Scratch, 1)}
	d.where, d.source.lines = fmt.Sprintf("rank %d: ", rank), append(d.source.lines, nil)
	err := d.object(func(key string) error {
		switch key {
		case "scratch":
			return d.Decode(&program.Scratch[0].Len)
		case "more_scratch":
			var more []fileScratch
			err := d.Decode(&more)
			for _, f := range more {
				s := coll.Scratch{Len: f.Length}
				err = errors.Join(err, optional(f.Memory, coll.ParseMemory, &s.Memory))
				program.Scratch = append(program.Scratch, s)
			}
			return err
		case "ops":
			return d.nested('[', "the list of ops", func(i int) error { return d.op(&program, rank, i) })
		case "comment":
			return d.Decode(new(any))
		}
		return fmt.Errorf("a program has no field %q: use scratch and ops", key)
	})
	if d.schedule.Programs = append(d.schedule.Programs, program); err == nil {
		d.where, err = "", d.count()
	}
	return err
}

func (d *scheduleReader) op(program *coll.RankProgram, rank, i int) error {
	var f fileOp
	var op coll.Op
	after := d.InputOffset()
	err := d.Decode(&f)
	if err == nil {
		op, err = f.decode()
	}
	if err != nil {
		d.where = fmt.Sprintf("rank %d, op %d: ", rank, i)
		return err
	}
	program.Ops, d.source.lines[rank] = append(program.Ops, op), append(d.source.lines[rank], d.text.lineOfObject(after))
	return d.count()
}

func (d *scheduleReader) count() error {
	d.text.pending = 0
	if d.ops++; d.ops > maxFileOps {
		return fmt.Errorf("the file has more than %d operations: write the algorithm in Go, which is streamed", int(maxFileOps))
	}
	return nil
}

// checkVersion looks at the format and the version; unless the file was read whole, only at those seen.
func (d *scheduleReader) checkVersion(whole bool) error {
	format, version := string(d.header["format"]), string(d.header["version"])
	switch number, err := strconv.Atoi(version); {
	case format != `"`+scheduleFormat+`"` && (whole || format != ""):
		return fmt.Errorf(`this is not a schedule file: it must have "format": %q`, scheduleFormat)
	case err == nil && number != scheduleVersion:
		return fmt.Errorf("the file has version %d, and this collsim reads version %d: if it is newer, update collsim", number, scheduleVersion)
	case version == "" && whole:
		return fmt.Errorf(`the version is missing: add "version": %d`, scheduleVersion)
	}
	return nil
}

// finish gives the schedule its calls.
func (d *scheduleReader) finish() error {
	var h fileHeader
	if err := strictly(d.header, &h); err != nil {
		return err
	}
	for _, key := range []string{"collective", "ranks"} {
		if d.header[key] == nil {
			return fmt.Errorf("%q is missing: add it", key)
		}
	}
	if n := len(d.schedule.Programs); n != h.Ranks {
		return fmt.Errorf(`"ranks" is %d, but "programs" has %d entries: give one for each rank`, h.Ranks, n)
	}
	if h.Collective == noCollective {
		if h.With != nil {
			return errors.New(`a schedule without a collective has no calls "with" it: move the first of them to the top`)
		}
		return nil
	}
	for _, f := range append([]fileCall{h.fileCall}, h.With...) {
		call, err := f.decode()
		if err != nil {
			return err
		}
		d.schedule.Calls = append(d.schedule.Calls, call)
	}
	for rank, program := range d.schedule.Programs {
		program.Scratch[0].Memory = d.schedule.Calls[0].MemoryOf(rank)
	}
	return nil
}

func strictly(fields map[string]json.RawMessage, into *fileHeader) error {
	text, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	return d.Decode(into)
}

// plainJSON rewords the errors of package json for someone who edits the file.
func plainJSON(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := map[string]string{"int": "a whole number", "int64": "a whole number", "float64": "a number", "bool": "true or false", "string": "text in quotes", "slice": "a list in [ ]"}[wrong.Type.Kind().String()]
		if want == "" {
			want = "an object in { }"
		}
		field := strings.TrimPrefix(wrong.Field, "fileCall.")
		if field != "" {
			field = fmt.Sprintf(" for %q", field)
		}
		return fmt.Errorf("found %s%s: give %s", wrong.Value, field, want)
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("this is not valid JSON, here or just below: %w", err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file ends too early: it is empty or cut off; write it again")
	}
	if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return fmt.Errorf("the field %s is unknown: check its spelling against docs/formats.md", field)
	}
	return err
}
