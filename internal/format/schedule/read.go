package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
)

// maxOps keeps a file that is held whole within the limit on memory.
const maxOps = 20_000_000

// A file is all of a schedule file.
type file struct {
	fileHeader
	Programs []fileProgram `json:"programs"`

	twice twice
}

type fileProgram struct {
	fileStart
	// Later is what the rank does in every start but the first, if that differs.
	Later *fileStart `json:"later"`
}

// A fileStart is what a rank does in one start of the call.
type fileStart struct {
	Scratch     int           `json:"scratch"`
	MoreScratch []fileScratch `json:"more_scratch"`
	Ops         opList        `json:"ops"`
	Comment     ignored       `json:"comment"`
}

// An opList is operations with the line of each.
type opList struct {
	ops   []coll.Op
	lines []int32
	// several has the spans of each message of several, by its index.
	several map[int][]coll.Span
}

func (list *opList) eachSpan(visit func(*coll.Span)) {
	for i := range list.ops {
		op := &list.ops[i]
		for _, s := range [...]*coll.Span{&op.Dst, &op.A, &op.B} {
			visit(s)
		}
		for k := range list.several[i] {
			visit(&list.several[i][k])
		}
	}
}

// A reader converts each operation as it arrives, so that the text is never held whole.
type reader struct {
	text  jsonText
	into  *opList // the list that is being read
	items int     // operations and programs
}

// Read reads a schedule file; name is for messages. The error is a [*textfile.PositionError].
func Read(r io.Reader, name string) (*coll.Schedule, error) {
	var f file
	line, err := f.read(r)
	// A file of another format or version explains any other error.
	if foreign := f.checkVersion(err == nil); foreign != nil {
		line, err = 0, foreign
	}
	if err != nil {
		return nil, &textfile.PositionError{File: name, Line: line, Err: err}
	}
	s, err := f.schedule(name)
	var p *coll.Program
	if err == nil {
		p, err = s.Program()
	}
	if wrong, ok := errors.AsType[*coll.OpError](err); ok {
		line = int(f.Programs[wrong.Rank].start(wrong.Repeat).Ops.lines[wrong.Op])
	}
	if err != nil {
		return nil, &textfile.PositionError{File: name, Line: line, Err: err}
	}
	f.unfold(s, p)
	if f.twice.count > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("%s:%d: the field %q is there twice, and the last one counts (%s in all)",
			name, f.twice.line, f.twice.key, units.Plural(f.twice.count, "such field")))
	}
	return s, nil
}

// read fills in the file as far as it gets, and returns the line of its error.
func (f *file) read(in io.Reader) (line int, err error) {
	r := &reader{text: jsonText{reader: textfile.Decode(in)}}
	decoder := jsontext.NewDecoder(&r.text, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	err = json.UnmarshalDecode(decoder, f,
		json.RejectUnknownMembers(true),
		json.MatchCaseInsensitiveNames(true),
		jsonv1.MatchCaseSensitiveDelimiter(true),
		json.WithUnmarshalers(json.JoinUnmarshalers(
			json.UnmarshalFromFunc(r.program), json.UnmarshalFromFunc(r.list), json.UnmarshalFromFunc(r.op))))
	if err == nil {
		if _, more := decoder.ReadToken(); errors.Is(more, io.EOF) {
			f.twice = r.text.twice
			return 0, nil
		}
		err = cmp.Or(r.text.err, errors.New("there is more text after the schedule: remove it"))
	}
	if r.text.err != nil && errors.Is(err, r.text.err) {
		return r.text.lineAt(r.text.offset), r.text.err
	}
	offset, err := reword(err)
	return r.text.lineAt(cmp.Or(offset, decoder.InputOffset())), err
}

// program only counts, and leaves the reading to package json.
func (r *reader) program(*jsontext.Decoder, *fileProgram) error {
	return cmp.Or(r.count(), json.SkipFunc)
}

func (r *reader) list(d *jsontext.Decoder, list *opList) error {
	*list = opList{}
	r.into = list
	return json.UnmarshalDecode(d, &list.ops)
}

func (r *reader) op(d *jsontext.Decoder, op *coll.Op) error {
	line := r.text.lineAt(nextOffset(d))
	list := r.into
	list.lines = append(list.lines, int32(line))
	var f fileOp
	if err := json.UnmarshalDecode(d, &f); err != nil {
		return err
	}
	several, err := f.decode(op)
	if several != nil {
		if list.several == nil {
			list.several = map[int][]coll.Span{}
		}
		list.several[len(list.lines)-1] = several
		r.items += len(several)
	}
	return cmp.Or(err, r.count())
}

// nextOffset returns where the next value begins.
func nextOffset(d *jsontext.Decoder) int64 {
	kind := d.PeekKind()
	return d.InputOffset() + int64(max(0, slices.Index(d.UnreadBuffer(), byte(kind))))
}

func (r *reader) count() error {
	r.text.pending = 0
	r.items++
	if r.items > maxOps {
		return fmt.Errorf("the file has more than %d operations: write the algorithm in Go, which is streamed", maxOps)
	}
	return nil
}

// checkVersion looks at the format and the version; unless the file was read whole, only at those seen.
func (f *file) checkVersion(whole bool) error {
	switch {
	case f.Format != formatName && (whole || f.Format != ""):
		return fmt.Errorf(`this is not a schedule file: it must have "format": %q`, formatName)
	case f.Version == 0 && whole:
		return fmt.Errorf(`the version is missing: add "version": %d`, newestVersion)
	case f.Version < 0 || f.Version > newestVersion:
		return fmt.Errorf(
			"the file has version %d, and this collsim reads versions 1 to %d: if it is newer, update collsim",
			f.Version, newestVersion)
	}
	return nil
}

// start returns what the rank does after so many other starts.
func (p *fileProgram) start(repeat int) *fileStart {
	if repeat > 0 && p.Later != nil {
		return p.Later
	}
	return &p.fileStart
}

func (f *file) schedule(name string) (*coll.Schedule, error) {
	switch n := len(f.Programs); {
	case f.Ranks == nil:
		return nil, errors.New(`"ranks" is missing: add it`)
	case *f.Ranks != n:
		return nil, fmt.Errorf(`"ranks" is %d, but "programs" has %d entries: give one for each rank`, *f.Ranks, n)
	case f.RanksPerNode < 0 || f.RanksPerNode > coll.MaxRanks:
		return nil, fmt.Errorf(`"ppn" is %d: give 1 to %d`, f.RanksPerNode, coll.MaxRanks)
	case f.Collective == noCollective:
		return f.withoutCollective(name)
	}
	s := &coll.Schedule{LongerReceives: f.LongerReceives, RanksPerNode: f.RanksPerNode}
	for _, given := range append([]fileCall{f.fileCall}, f.With...) {
		call, err := given.decode()
		if err != nil {
			return nil, err
		}
		s.Calls = append(s.Calls, call)
	}
	s.Programs, s.Source = f.programs(name, 0, &s.Calls[0])
	if f.hasLater() {
		s.Later, s.LaterSource = f.programs(name, 1, &s.Calls[0])
	}
	return s, nil
}

func (f *file) hasLater() bool {
	return slices.ContainsFunc(f.Programs, func(p fileProgram) bool { return p.Later != nil })
}

// programs returns what the ranks do in one start. The call says where their first scratch buffer lies.
func (f *file) programs(name string, repeat int, call *coll.Call) ([]coll.RankProgram, coll.Source) {
	programs := make([]coll.RankProgram, len(f.Programs))
	source := &lineSource{name, make([][]int32, len(programs))}
	for rank := range programs {
		start := f.Programs[rank].start(repeat)
		scratch := []coll.Scratch{{Len: start.Scratch, Memory: call.MemoryOf(rank)}}
		for _, s := range start.MoreScratch {
			scratch = append(scratch, coll.Scratch{Len: s.Length, Memory: coll.Memory(s.Memory)})
		}
		programs[rank] = coll.RankProgram{Scratch: scratch, Ops: start.Ops.ops}
		source.lines[rank] = start.Ops.lines
	}
	return programs, source
}

// withoutCollective returns a schedule that only moves bytes, so its scratch is converted from the file's dtype.
func (f *file) withoutCollective(name string) (*coll.Schedule, error) {
	if f.With != nil {
		return nil, errors.New(
			`a schedule without a collective has no calls "with" it: move the first of them to the top`)
	}
	if f.hasLater() {
		return nil, errors.New(`a schedule without a collective is started only once: remove "later"`)
	}
	memory := f.datalessMemory()
	s := &coll.Schedule{LongerReceives: f.LongerReceives, RanksPerNode: f.RanksPerNode}
	s.Programs, s.Source = f.programs(name, 0, memory)
	if f.DType != nil {
		for rank, program := range s.Programs {
			scaleScratch(program.Scratch, &f.Programs[rank].Ops, coll.DType(*f.DType).Size())
		}
	}
	s.PlaceData(memory.MemoryOf)
	for _, field := range f.needingCollective() {
		s.Notes = append(s.Notes, fmt.Sprintf("%s has no collective, so its %q is ignored", name, field))
	}
	return s, nil
}

// datalessMemory returns a call that only says where the data of a schedule without a collective lies.
func (f *file) datalessMemory() *coll.Call {
	return &coll.Call{Memory: coll.Memory(f.Memory), MemoryRanks: slices.Sorted(slices.Values(f.MemoryRanks))}
}

// scaleScratch turns elements of scratch into bytes. A number that is too large stays so.
func scaleScratch(scratch []coll.Scratch, list *opList, size int) {
	scale := func(n int) int { return min(max(n, -coll.MaxBytes-1), coll.MaxBytes+1) * size }
	for i := range scratch {
		scratch[i].Len = scale(scratch[i].Len)
	}
	list.eachSpan(func(s *coll.Span) {
		if s.Buf.Kind() == coll.ScratchBuffer {
			s.Off, s.Len = scale(s.Off), scale(s.Len)
		}
	})
}

// lineSource has the line of each operation, by rank.
type lineSource struct {
	name  string
	lines [][]int32
}

func (s *lineSource) Where(rank, op int) string {
	if op >= len(s.lines[rank]) {
		return s.name
	}
	return fmt.Sprintf("%s:%d", s.name, s.lines[rank][op])
}
