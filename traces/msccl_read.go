package traces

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

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
)

// The limits of an MSCCL file; docs/formats.md lists them for users.
const (
	maxElements = 5_000_000
	maxToken    = 1 << 20 // bytes of one tag, comment or text
	maxChunks   = 1 << 24
	maxGPUs     = 1 << 20
	maxMoved    = 50_000_000
)

// ReadMSCCL reads MSCCL's XML; name is for error messages. It ignores attributes
// that it does not know, since MSCCL's forks add their own.
func ReadMSCCL(r io.Reader, name string) (*MSCCL, error) {
	x := &xmlReader{file: &MSCCL{name: name}, input: tokenLimiter{Reader: bufio.NewReader(textfile.Decode(r))}}
	x.decoder = xml.NewDecoder(&x.input)
	x.decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // all that counts is ASCII
	x.children("algo", x.algo)
	if x.file.line == 0 {
		x.failf("there is no <algo> element: give the XML that MSCCL's compiler prints")
	}
	if x.err != nil {
		return nil, x.err
	}
	return x.file, nil
}

// tokenLimiter keeps package xml from gathering a token of any length.
type tokenLimiter struct {
	*bufio.Reader
	taken int
}

func (l *tokenLimiter) ReadByte() (byte, error) {
	if l.taken++; l.taken > maxToken {
		return 0, errors.New("a tag, a comment or the space between them is longer than 1 MiB: shorten it")
	}
	return l.Reader.ReadByte()
}

// xmlReader keeps its first error, after which its methods do nothing of consequence.
type xmlReader struct {
	file     *MSCCL
	input    tokenLimiter
	decoder  *xml.Decoder
	element  xml.StartElement
	line     int // where the element begins
	elements int
	moved    int // chunks, by all steps
	err      error
}

func (x *xmlReader) failf(format string, args ...any) { x.failAt(x.line, format, args...) }

func (x *xmlReader) failAt(line int, format string, args ...any) {
	if x.err == nil {
		x.err = fmt.Errorf("%s:%d: %s", x.file.name, max(line, 1), fmt.Sprintf(format, args...))
	}
}

// children calls read for each element up to the end of the enclosing one. All must have the given name.
func (x *xmlReader) children(name string, read func()) {
	for x.err == nil {
		x.line, _ = x.decoder.InputPos()
		x.input.taken = 0
		token, err := x.decoder.Token()
		if wrong, ok := errors.AsType[*xml.SyntaxError](err); ok {
			x.failAt(wrong.Line, "this is not valid XML (%s): repair it, or write the file again if it is cut off", wrong.Msg)
		} else if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			x.failf("%v", err)
		}
		switch t := token.(type) {
		case xml.EndElement:
			return
		case xml.CharData:
			if text := strings.TrimSpace(string(t)); text != "" {
				x.line += strings.Count(string(t[:strings.Index(string(t), text)]), "\n")
				x.failf("the text %.40q stands outside any tag: remove it, or make it a comment", text)
			}
		case xml.StartElement:
			if x.elements++; x.elements > maxElements {
				x.failf("the file has more than %d elements: compile it for fewer GPUs or instances", maxElements)
			}
			if x.element = t; t.Name.Local != name {
				x.failf("<%.40s> is out of place: the elements nest as <algo>, <gpu>, <tb>, <step>", t.Name.Local)
				return
			}
			read()
		}
	}
}

// text returns an attribute of the current element, or preset; without a preset it is required.
func (x *xmlReader) text(name, preset string) string {
	for i, a := range x.element.Attr {
		if a.Name.Local == name {
			if slices.ContainsFunc(x.element.Attr[i+1:], func(b xml.Attr) bool { return b.Name == a.Name }) {
				x.failf("<%s> has the attribute %s twice: keep one", x.element.Name.Local, name)
			}
			return strings.TrimSpace(a.Value)
		}
	}
	if preset == "" {
		x.failf("<%s> lacks the attribute %s: add it", x.element.Name.Local, name)
	}
	return preset
}

func (x *xmlReader) number(name, preset string, least, most int) int {
	text := x.text(name, preset)
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		x.failf("%s is %.40q: give a whole number from %d to %d", name, text, least, most)
		return least
	}
	return n
}

// choice returns the key of a table that an attribute names, in any case.
func choice[V any](x *xmlReader, name, preset string, table map[string]V) string {
	text := x.text(name, preset)
	if _, ok := table[text]; ok {
		return text
	}
	keys := slices.Sorted(maps.Keys(table))
	if i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, text) }); i >= 0 {
		return keys[i]
	}
	x.failf("%v", suggest.Unknown(name, text[:min(len(text), 40)], keys))
	return keys[0]
}

var mscclCollectives = map[string]coll.Collective{
	"allreduce": coll.Allreduce, "allgather": coll.Allgather, "alltoall": coll.Alltoall,
	"reduce_scatter": coll.ReduceScatter, "reducescatter": coll.ReduceScatter,
	"broadcast": coll.Bcast, "reduce": coll.Reduce, "gather": coll.Gather, "scatter": coll.Scatter,
	"custom": coll.Allreduce,
}

func (x *xmlReader) algo() {
	m := x.file
	if m.line != 0 {
		x.failf("this is a second <algo>: keep one in each file")
		return
	}
	kind := choice(x, "coll", "", mscclCollectives)
	m.line, m.custom, m.proto = x.line, kind == "custom", choice(x, "proto", "Simple", protocolSlots)
	m.chunks, m.bothPlaces = x.number("nchunksperloop", "", 1, maxChunks), x.number("outofplace", "0", 0, 1) == 1
	call := &m.call
	*call = coll.Call{Collective: mscclCollectives[kind], Ranks: x.number("ngpus", "", 1, maxGPUs), Count: m.chunks}
	call.InPlace = x.number("inplace", "0", 0, 1) == 1 && call.Collective.HasInPlace()
	if call.Root = x.number("root", "0", -1, call.Ranks-1); call.Root < 0 || !call.Collective.Rooted() {
		call.Root = 0
	}
	m.separate = call.Collective == coll.Bcast && x.number("inplace", "0", 0, 1) == 0
	if call.Collective.HasBlocks() {
		if call.Count /= call.Ranks; m.chunks%call.Ranks != 0 {
			x.failf("%d chunks do not make %d equal blocks: nchunksperloop must be a multiple of ngpus", m.chunks, call.Ranks)
		}
	}
	x.children("gpu", x.gpu)
	slices.SortStableFunc(m.gpus, func(a, b gpu) int { return cmp.Compare(a.id, b.id) })
	for i := 0; i < max(call.Ranks, len(m.gpus)) && x.err == nil; i++ {
		if i < len(m.gpus) && m.gpus[i].id < i {
			x.failAt(m.gpus[i].line, "gpu %d is there twice: give each id once", m.gpus[i].id)
		} else if i >= len(m.gpus) || m.gpus[i].id > i {
			x.failAt(m.line, "ngpus is %d, but there is no gpu %d: add it", call.Ranks, i)
		}
	}
}

func (x *xmlReader) gpu() {
	last := x.file.call.Ranks - 1
	g := gpu{line: x.line, id: x.number("id", "", 0, last), scratch: x.number("s_chunks", "0", 0, maxChunks)}
	x.children("tb", func() {
		b := &threadBlock{
			line: x.line, gpu: g.id, id: x.number("id", "", 0, maxElements),
			send: x.number("send", "-1", -1, last), recv: x.number("recv", "-1", -1, last), channel: x.number("chan", "0", 0, creditTag-1),
		}
		x.children("step", func() { b.steps = append(b.steps, x.step()) })
		slices.SortStableFunc(b.steps, func(a, b mscclStep) int { return cmp.Compare(a.index, b.index) })
		for i, s := range b.steps {
			if s.index != i {
				x.failAt(s.line, "step %d stands where step %d belongs: number a thread block's steps from 0, each once", s.index, i)
			}
		}
		g.blocks = append(g.blocks, b)
	})
	slices.SortStableFunc(g.blocks, func(a, b *threadBlock) int { return cmp.Compare(a.id, b.id) })
	for i := 1; i < len(g.blocks); i++ {
		if b := g.blocks[i]; b.id == g.blocks[i-1].id {
			x.failAt(b.line, "gpu %d has tb %d twice: give each id once", g.id, b.id)
		}
	}
	x.file.gpus = append(x.file.gpus, g)
}

var mscclBuffers = map[string]byte{"i": 'i', "o": 'o', "s": 's'}

// step reads only the attributes that the type uses: the others hold the peer's coordinates, or -1.
func (x *xmlReader) step() mscclStep {
	if x.text("type", "") == "ra" {
		x.failf("MSCCL loads the type ra, but its kernel does not execute it: use re or rrc")
	}
	s := mscclStep{line: x.line, index: x.number("s", "", 0, maxElements), name: choice(x, "type", "", stepTypes)}
	s.stepType = stepTypes[s.name]
	s.depBlock, s.depsOn = x.number("depid", "-1", -1, maxElements), x.number("deps", "-1", -1, maxElements)
	s.signals = x.number("hasdep", "0", 0, 1) == 1
	ref := func(buffer, off string) chunkRef {
		return chunkRef{mscclBuffers[choice(x, buffer, "", mscclBuffers)], x.number(off, "", -maxChunks, maxChunks)}
	}
	if s.readsSrc {
		s.src = ref("srcbuf", "srcoff")
	}
	if s.writesDst {
		s.dst = ref("dstbuf", "dstoff")
	}
	if s.readsSrc || s.writesDst {
		s.count = x.number("cnt", "", 0, maxChunks)
	}
	x.file.steps++
	if x.moved += s.count; x.moved > maxMoved {
		x.failf("the steps move more than %d chunks in all: compile it with fewer chunks", maxMoved)
	}
	x.children("", nil)
	return s
}
