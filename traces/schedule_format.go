package traces

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
)

const (
	scheduleFormat  = "collsim-schedule"
	scheduleVersion = 1
	// noCollective marks a schedule that only moves bytes.
	noCollective = "none"
)

// fileHeader is the top of a schedule file, less its programs.
type fileHeader struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	fileCall
	// With holds further calls that run at once. Call i owns the buffers srcI and dstI.
	With []fileCall `json:"with,omitempty"`

	// For people and their tools; not read.
	Schema  any `json:"$schema,omitempty"`
	Name    any `json:"name,omitempty"`
	Comment any `json:"comment,omitempty"`
}

type fileCall struct {
	Collective  string      `json:"collective"`
	Ranks       int         `json:"ranks"`
	Count       *int        `json:"count"`
	Counts      []int       `json:"counts,omitempty"`
	DType       string      `json:"dtype"`
	Op          string      `json:"op"`
	Root        int         `json:"root"`
	InPlace     bool        `json:"inplace"`
	Memory      string      `json:"mem,omitempty"`
	MemoryRanks []int       `json:"mem_ranks,omitempty"`
	Vector      *fileVector `json:"vector,omitempty"`
	ActiveSet   *fileSet    `json:"active_set,omitempty"`
	Nodes       []int       `json:"nodes,omitempty"`
}

type fileVector struct {
	Block  int `json:"block"`
	Stride int `json:"stride"`
}

type fileSet struct {
	Start  int `json:"start"`
	Stride int `json:"stride"`
	Size   int `json:"size"`
}

// fileScratch is a scratch buffer beyond the first.
type fileScratch struct {
	Length int    `json:"length"`
	Memory string `json:"mem"`
}

type fileOp struct {
	Op         string    `json:"op"`
	Peer       *int      `json:"peer,omitempty"`
	Tag        *int64    `json:"tag,omitempty"`
	Dst        *fileSpan `json:"dst,omitempty"`
	Src        *fileSpan `json:"src,omitempty"`
	A          *fileSpan `json:"a,omitempty"`
	B          *fileSpan `json:"b,omitempty"`
	By         *int64    `json:"by,omitempty"`
	NS         *float64  `json:"ns,omitempty"`
	Buffered   bool      `json:"buffered,omitempty"`
	Gaps       bool      `json:"gaps,omitempty"`
	After      indices   `json:"after,omitempty"`
	AfterStart indices   `json:"after_start,omitempty"`
	Comment    any       `json:"comment,omitempty"`
}

// indices lists the operations that one waits for. Package json would read null
// as operation 0, and let a second list replace the first.
type indices []int

func (list *indices) UnmarshalJSON(data []byte) error {
	if *list != nil {
		return errors.New(`"after" or "after_start" is there twice: put all indices in one list`)
	}
	if err := json.Unmarshal(data, (*[]int)(list)); err != nil || *list != nil && bytes.Contains(data, []byte("null")) {
		return fmt.Errorf("%.60s is not a list of operations: write their indices, such as [0, 2]", data)
	}
	return nil
}

// fileSpan is written [buffer, offset, length].
type fileSpan coll.Span

func (s *fileSpan) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, "[%q,%d,%d]", s.Buf, s.Off, s.Len), nil
}

func (s *fileSpan) UnmarshalJSON(data []byte) error {
	var name string
	fields := []any{&name, &s.Off, &s.Len}
	if err := json.Unmarshal(data, &fields); err != nil || len(fields) != 3 || slices.Contains(fields, nil) {
		return fmt.Errorf(`%.60s is not a span: write [buffer, offset, length] with whole numbers, such as ["dst", 0, 4]`, data)
	}
	for _, kind := range []coll.BufferKind{coll.NoBuffer, coll.SrcBuffer, coll.DstBuffer, coll.ScratchBuffer} {
		if number, ok := strings.CutPrefix(name, kind.At(0).String()); ok {
			if i, err := strconv.ParseUint("0"+number, 10, 28); err == nil {
				s.Buf = kind.At(int(i))
				return nil
			}
		}
	}
	return fmt.Errorf("there is no buffer %q: use src, dst or scratch", name)
}

func encodeCall(c *coll.Call) fileCall {
	f := fileCall{
		Collective: c.Collective.String(), Ranks: c.Ranks, Count: &c.Count, Counts: c.Counts,
		DType: c.DType.String(), Op: c.Op.String(), Root: c.Root, InPlace: c.InPlace, Nodes: c.Nodes,
	}
	if c.Memory != coll.Host {
		f.Memory, f.MemoryRanks = c.Memory.String(), c.MemoryRanks
	}
	if c.Vector != (coll.Vector{}) {
		f.Vector = (*fileVector)(&c.Vector)
	}
	if c.Set != (coll.ActiveSet{}) {
		f.ActiveSet = (*fileSet)(&c.Set)
	}
	return f
}

// optional parses a name that may be left out for its default.
func optional[T any](name string, parse func(string) (T, error), into *T) (err error) {
	if name != "" {
		*into, err = parse(name)
	}
	return err
}

func (f *fileCall) decode() (coll.Call, error) {
	c := coll.Call{Ranks: f.Ranks, Counts: f.Counts, Root: f.Root, InPlace: f.InPlace, Nodes: f.Nodes, MemoryRanks: f.MemoryRanks, Vector: coll.Vector(valueOf(f.Vector))}
	if f.Collective == "" {
		return c, errors.New(`"collective" is missing: add it`)
	}
	if err := f.decodeNames(&c); err != nil {
		return c, err
	}
	if f.Count != nil {
		c.Count = *f.Count
	} else if c.Collective.HasData() && f.Counts == nil {
		return c, errors.New(`"count" is missing: give the number of elements`)
	}
	if f.ActiveSet != nil {
		c.Set = coll.ActiveSet(*f.ActiveSet)
	}
	return c, nil
}

// decodeNames sets the fields of c that the file gives by name.
func (f *fileCall) decodeNames(c *coll.Call) error {
	return errors.Join(
		optional(f.Collective, coll.ParseCollective, &c.Collective),
		optional(f.DType, coll.ParseDType, &c.DType),
		optional(f.Op, coll.ParseOperator, &c.Op),
		optional(f.Memory, coll.ParseMemory, &c.Memory),
	)
}

// encodeOp returns an operation as it is written. place moves a span to its buffer in the file.
func encodeOp(op *coll.Op, place func(coll.Span) *fileSpan) fileOp {
	f := fileOp{Op: op.Kind.String(), Buffered: op.Buffered, Gaps: op.Gaps, After: op.After, AfterStart: op.AfterStart}
	switch op.Kind {
	case coll.OpSend:
		f.Peer, f.Tag, f.Src = &op.Peer, &op.Tag, place(op.A)
	case coll.OpRecv:
		f.Peer, f.Tag, f.Dst = &op.Peer, &op.Tag, place(op.Dst)
	case coll.OpReduce:
		f.Dst, f.A, f.B = place(op.Dst), place(op.A), place(op.B)
	case coll.OpCopy:
		f.Dst, f.Src = place(op.Dst), place(op.A)
	case coll.OpDivide:
		f.Dst, f.By = place(op.Dst), &op.N
	case coll.OpCalc:
		f.NS = new(float64(op.N) / 1e3)
	case coll.OpNop:
	}
	return f
}

// opFields lists the fields that each kind of operation needs; a ? marks one that it may have.
var opFields = map[coll.OpKind][]string{
	coll.OpSend: {"peer", "src", "tag?", "buffered?"}, coll.OpRecv: {"peer", "dst", "tag?"}, coll.OpReduce: {"dst", "a", "b"},
	coll.OpCopy: {"dst", "src", "gaps?"}, coll.OpDivide: {"dst", "by"}, coll.OpCalc: {"ns"},
}

func (f *fileOp) decode() (coll.Op, error) {
	if f.Op == "" {
		return coll.Op{}, errors.New(`"op" is missing: add it, such as "op": "send"`)
	}
	kind, err := coll.ParseOpKind(f.Op)
	if err != nil {
		return coll.Op{}, err
	}
	for _, field := range []struct {
		name  string
		given bool
	}{
		{"peer", f.Peer != nil}, {"tag", f.Tag != nil}, {"dst", f.Dst != nil}, {"src", f.Src != nil}, {"a", f.A != nil},
		{"b", f.B != nil}, {"by", f.By != nil}, {"ns", f.NS != nil}, {"buffered", f.Buffered}, {"gaps", f.Gaps},
	} {
		switch needed := slices.Contains(opFields[kind], field.name); {
		case needed && !field.given:
			return coll.Op{}, fmt.Errorf("a %v needs the field %q: add it", kind, field.name)
		case field.given && !needed && !slices.Contains(opFields[kind], field.name+"?"):
			return coll.Op{}, fmt.Errorf("a %v takes no field %q: remove it", kind, field.name)
		}
	}
	op := coll.Op{
		Kind: kind, Buffered: f.Buffered, Gaps: f.Gaps, Peer: valueOf(f.Peer), Tag: valueOf(f.Tag), N: valueOf(f.By),
		Dst: coll.Span(valueOf(f.Dst)), A: coll.Span(valueOf(f.A)), B: coll.Span(valueOf(f.B)), After: f.After, AfterStart: f.AfterStart,
	}
	if f.Src != nil {
		op.A = coll.Span(*f.Src)
	}
	if f.NS != nil {
		if *f.NS < 0 || *f.NS > 1e15 {
			return op, fmt.Errorf("a calc cannot take %g ns: give 0 to 1e15", *f.NS)
		}
		op.N = int64(math.Round(*f.NS * 1e3))
	}
	return op, nil
}

func valueOf[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
