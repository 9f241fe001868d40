package schedule

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/collsim/collsim/coll"
)

type fileOp struct {
	Op         string    `json:"op"`
	Peer       *int      `json:"peer,omitzero"`
	Tag        *int64    `json:"tag,omitzero"`
	Dst        *fileSpan `json:"dst,omitzero"`
	Src        *fileSpan `json:"src,omitzero"`
	A          *fileSpan `json:"a,omitzero"`
	B          *fileSpan `json:"b,omitzero"`
	By         *int64    `json:"by,omitzero"`
	NS         *float64  `json:"ns,omitzero"`
	Buffered   bool      `json:"buffered,omitzero"`
	Gaps       bool      `json:"gaps,omitzero"`
	After      indices   `json:"after,omitempty"`
	AfterStart indices   `json:"after_start,omitempty"`
	Comment    ignored   `json:"comment,omitzero"`
}

// indices lists the operations that one waits for. Package json would read a null among them as operation 0.
type indices []int

func (list *indices) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*[]int)(list))
	if err != nil || *list != nil && bytes.Contains(data, []byte("null")) {
		return fmt.Errorf("%.60s is not a list of operations: write their indices, such as [0, 2]", data)
	}
	return nil
}

// fileSpan is written [buffer, offset, length].
type fileSpan coll.Span

func (s *fileSpan) MarshalJSON() ([]byte, error) {
	return []byte(`["` + s.Buf.String() + `",` + strconv.Itoa(s.Off) + "," + strconv.Itoa(s.Len) + "]"), nil
}

// UnmarshalJSON gets valid JSON, which it cuts at the commas: spans are most of a file, and this is the fastest way.
func (s *fileSpan) UnmarshalJSON(data []byte) error {
	first, rest, _ := strings.Cut(strings.TrimPrefix(string(data), "["), ",")
	second, third, _ := strings.Cut(strings.TrimSuffix(rest, "]"), ",")
	name, nameErr := strconv.Unquote(strings.TrimSpace(first))
	off, offErr := strconv.Atoi(strings.TrimSpace(second))
	n, lenErr := strconv.Atoi(strings.TrimSpace(third))
	if cmp.Or(nameErr, offErr, lenErr) != nil {
		return fmt.Errorf(`%.60s is not a span: write [buffer, offset, length] with whole numbers, `+
			`such as ["dst", 0, 4]`, data)
	}
	s.Off, s.Len = off, n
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

// encodeOp returns an operation as it is written. place moves a span to its buffer in the file.
func encodeOp(op *coll.Op, place func(coll.Span) *fileSpan) fileOp {
	f := fileOp{Op: op.Kind.String(), Buffered: op.Buffered, Gaps: op.Gaps, After: op.After, AfterStart: op.AfterStart}
	if op.IsMessage() {
		f.Peer, f.Tag = &op.Peer, &op.Tag
	}
	switch op.Kind {
	case coll.OpSend:
		f.Src = place(op.A)
	case coll.OpRecv:
		f.Dst = place(op.Dst)
	case coll.OpReduce:
		f.Dst = place(op.Dst)
		f.A, f.B = place(op.A), place(op.B)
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
	coll.OpSend: {"peer", "src", "tag?", "buffered?"}, coll.OpRecv: {"peer", "dst", "tag?"},
	coll.OpReduce: {"dst", "a", "b"},
	coll.OpCopy:   {"dst", "src", "gaps?"}, coll.OpDivide: {"dst", "by"}, coll.OpCalc: {"ns"},
}

func (f *fileOp) decode(op *coll.Op) error {
	if f.Op == "" {
		return errors.New(`"op" is missing: add it, such as "op": "send"`)
	}
	kind, err := coll.ParseOpKind(f.Op)
	if err != nil {
		return err
	}
	for _, field := range []struct {
		name  string
		given bool
	}{
		{"peer", f.Peer != nil}, {"tag", f.Tag != nil}, {"dst", f.Dst != nil}, {"src", f.Src != nil},
		{"a", f.A != nil}, {"b", f.B != nil}, {"by", f.By != nil}, {"ns", f.NS != nil},
		{"buffered", f.Buffered}, {"gaps", f.Gaps},
	} {
		switch needed := slices.Contains(opFields[kind], field.name); {
		case needed && !field.given:
			return fmt.Errorf("a %v needs the field %q: add it", kind, field.name)
		case field.given && !needed && !slices.Contains(opFields[kind], field.name+"?"):
			return fmt.Errorf("a %v takes no field %q: remove it", kind, field.name)
		}
	}
	*op = coll.Op{
		Kind: kind, Buffered: f.Buffered, Gaps: f.Gaps, Peer: valueOf(f.Peer), Tag: valueOf(f.Tag), N: valueOf(f.By),
		Dst: coll.Span(valueOf(f.Dst)), A: coll.Span(valueOf(f.A)), B: coll.Span(valueOf(f.B)),
		After: f.After, AfterStart: f.AfterStart,
	}
	if f.Src != nil {
		op.A = coll.Span(*f.Src)
	}
	if f.NS != nil {
		if *f.NS < 0 || *f.NS > 1e15 {
			return fmt.Errorf("a calc cannot take %g ns: give 0 to 1e15", *f.NS)
		}
		op.N = int64(math.Round(*f.NS * 1e3))
	}
	return nil
}
