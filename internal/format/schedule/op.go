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
	Op         string       `json:"op"`
	Peer       *int         `json:"peer,omitzero"`
	Tag        *int64       `json:"tag,omitzero"`
	Dst        *fileSpans   `json:"dst,omitzero"`
	Src        *fileSpans   `json:"src,omitzero"`
	A          *fileSpan    `json:"a,omitzero"`
	B          *fileSpan    `json:"b,omitzero"`
	By         *int64       `json:"by,omitzero"`
	NS         *float64     `json:"ns,omitzero"`
	Buffered   bool         `json:"buffered,omitzero"`
	Gaps       bool         `json:"gaps,omitzero"`
	Protocol   protocolName `json:"protocol,omitzero"`
	Port       *int         `json:"port,omitzero"`
	Block      *int         `json:"block,omitzero"`
	Slots      int          `json:"slots,omitzero"`
	Group      int          `json:"group,omitzero"`
	Kernel     int          `json:"kernel,omitzero"`
	CPU        int          `json:"cpu,omitzero"`
	NIC        int          `json:"nic,omitzero"`
	After      indices      `json:"after,omitempty"`
	AfterStart indices      `json:"after_start,omitempty"`
	Comment    ignored      `json:"comment,omitzero"`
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

// fileSpans is one span or, in a message, a list of them.
type fileSpans struct {
	one  fileSpan
	list []fileSpan
}

func (s *fileSpans) MarshalJSON() ([]byte, error) {
	if s.list != nil {
		return json.Marshal(s.list)
	}
	return s.one.MarshalJSON()
}

func (s *fileSpans) UnmarshalJSON(data []byte) error {
	*s = fileSpans{}
	if inner := bytes.TrimSpace(data[1:]); data[0] != '[' || inner[0] != '[' && inner[0] != ']' {
		return s.one.UnmarshalJSON(data)
	}
	err := json.Unmarshal(data, &s.list)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return wrong.Err
	}
	return err
}

// decode puts a single span into its place. Of a list it returns those that are not empty, if they are several.
func (s *fileSpans) decode(op *coll.Op, into *coll.Span) (several []coll.Span, err error) {
	if s.list != nil && !op.IsMessage() {
		return nil, fmt.Errorf("a %v takes no list of spans: give one span, or write an operation for each", op.Kind)
	}
	*into = coll.Span(s.one)
	total := 0
	for _, span := range s.list {
		if span.Len < 0 || span.Len > coll.MaxBytes-total {
			return nil, fmt.Errorf("%v has a negative or impossibly large length: give 0 to 2^56 in all",
				coll.Span(span))
		}
		total += span.Len
		if span.Len > 0 {
			several = append(several, coll.Span(span))
		}
	}
	if len(several) == 1 {
		*into = several[0]
		return nil, nil
	}
	return several, nil
}

// needsVersion2 reports whether an operation has anything that version 1 cannot say.
func needsVersion2(op *coll.Op) bool {
	return op.InMessage || op.Class != coll.Class{} || op.CPU != 0 || op.NIC != 0
}

// encodeOp returns an operation as it is written, with its spans if it is a message of several.
// home moves a span to its buffer in the file.
func encodeOp(op *coll.Op, several []coll.Span, home func(coll.Span) fileSpan) fileOp {
	f := fileOp{
		Op: op.Kind.String(), Buffered: op.Buffered, Gaps: op.Gaps, After: op.After, AfterStart: op.AfterStart,
		Protocol: protocolName(op.Class.Protocol), CPU: int(op.CPU), NIC: int(op.NIC),
	}
	f.Kernel = int(op.Class.Kernel)
	f.Slots, f.Group = int(op.Class.Slots), int(op.Class.Group)
	if op.Class.Port != coll.AnyPort {
		f.Port = new(op.Class.Port.Index())
	}
	if op.Class.Worker != coll.OnCPU {
		f.Block = new(op.Class.Worker.Index())
	}
	place := func(s coll.Span) *fileSpans {
		spans := &fileSpans{one: home(s)}
		for _, s := range several {
			spans.list = append(spans.list, home(s))
		}
		return spans
	}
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
		f.A, f.B = new(home(op.A)), new(home(op.B))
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

// decode fills in op, and returns its spans if it is a message of several.
func (f *fileOp) decode(op *coll.Op) (several []coll.Span, err error) {
	if f.Op == "" {
		return nil, errors.New(`"op" is missing: add it, such as "op": "send"`)
	}
	kind, err := coll.ParseOpKind(f.Op)
	if err != nil {
		return nil, err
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
			return nil, fmt.Errorf("a %v needs the field %q: add it", kind, field.name)
		case field.given && !needed && !slices.Contains(opFields[kind], field.name+"?"):
			return nil, fmt.Errorf("a %v takes no field %q: remove it", kind, field.name)
		}
	}
	*op = coll.Op{
		Kind: kind, Buffered: f.Buffered, Gaps: f.Gaps, Peer: valueOf(f.Peer), Tag: valueOf(f.Tag), N: valueOf(f.By),
		A: coll.Span(valueOf(f.A)), B: coll.Span(valueOf(f.B)),
		After: f.After, AfterStart: f.AfterStart,
	}
	if f.Src != nil {
		several, err = f.Src.decode(op, &op.A)
	}
	if f.Dst != nil && err == nil {
		several, err = f.Dst.decode(op, &op.Dst)
	}
	if f.NS != nil {
		if *f.NS < 0 || *f.NS > 1e15 {
			return nil, fmt.Errorf("a calc cannot take %g ns: give 0 to 1e15", *f.NS)
		}
		op.N = int64(math.Round(*f.NS * 1e3))
	}
	return several, cmp.Or(err, f.decodeClass(op))
}

// decodeClass reads the fields that say what carries an operation out.
func (f *fileOp) decodeClass(op *coll.Op) error {
	for i, n := range [...]int{valueOf(f.Port), valueOf(f.Block), f.CPU, f.NIC} {
		if n < 0 || n > coll.MaxClassIndex {
			name := [...]string{"port", "block", "cpu", "nic"}[i]
			return fmt.Errorf("there is no %s %d: give 0 to %d", name, n, coll.MaxClassIndex)
		}
	}
	op.CPU, op.NIC = uint8(f.CPU), uint8(f.NIC)
	if min(f.Slots, f.Group) < 0 || max(f.Slots, f.Group) > math.MaxUint8 {
		return fmt.Errorf("slots is %d and group %d: give each from 0 to %d", f.Slots, f.Group, math.MaxUint8)
	}
	if f.Kernel < 0 || f.Kernel > math.MaxUint16 {
		return fmt.Errorf("there is no kernel %d: give 0 to %d", f.Kernel, math.MaxUint16)
	}
	op.Class.Kernel = uint16(f.Kernel)
	op.Class.Slots, op.Class.Group = uint8(f.Slots), uint8(f.Group)
	op.Class.Protocol = coll.Protocol(f.Protocol)
	if f.Port != nil {
		op.Class.Port = coll.PortAt(*f.Port)
	}
	if f.Block != nil {
		op.Class.Worker = coll.OnBlock(*f.Block)
	}
	return nil
}
