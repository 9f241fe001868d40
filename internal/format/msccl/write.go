package msccl

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// A LimitError says that a program does not fit MSCCL's loader.
type LimitError struct{ text string }

func (e *LimitError) Error() string { return e.text }

func overLimit(format string, args ...any) error {
	return &LimitError{fmt.Sprintf(format, args...) + ": give fewer ranks or segments, or a size that its cuts divide"}
}

// Written is a program as XML.
type Written struct {
	Text   string
	Chunks int
	// Recut is set if its messages are not quite the program's: empty ones are left out, and long ones cut.
	Recut bool
}

// CheckSize refuses a program that has far more operations than the loader takes steps.
func CheckSize(ops float64, ranks int) error {
	if ops > 4*mostElements*float64(ranks) {
		return overLimit("it has about %s operations, and MSCCL's loader takes %d steps on a GPU",
			units.Count(ops), mostElements)
	}
	return nil
}

var collectiveNames = map[coll.Collective]string{
	coll.Allreduce: "allreduce", coll.Allgather: "allgather", coll.Alltoall: "alltoall",
	coll.ReduceScatter: "reduce_scatter", coll.Bcast: "broadcast", coll.Reduce: "reduce",
}

// Write returns the XML of a program of one call, which must be right. The error is a [*LimitError] if it does not fit.
func Write(name string, p *coll.Program) (*Written, error) {
	o, err := newOutline(p)
	if err != nil {
		return nil, err
	}
	var first error
	for _, share := range []bool{false, true} {
		for _, most := range []int{mostSteps, mostSteps / 2, mostSteps / 4, mostSteps / 8} {
			m := o.arrange(most, share)
			flaw := cmp.Or(m.firstRefusal(), m.firstMisrun())
			if flaw == nil {
				return &Written{Text: m.text(name), Chunks: m.chunks, Recut: o.recut}, nil
			}
			reason, _, _ := strings.Cut(strings.TrimPrefix(flaw.Message, ":0 "), "\n")
			reason, _, _ = strings.Cut(reason, ": ")
			if strings.HasPrefix(reason, "has ") {
				reason = "it " + reason
			}
			first = cmp.Or(first, overLimit("%s", reason))
		}
	}
	return nil, first
}

// attribute returns a name as an attribute's text, short enough for the loader, which decodes nothing.
func attribute(name string) string {
	const most = 63
	var out strings.Builder
	for _, r := range name {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(string(r))) // a builder never fails
		if out.Len()+escaped.Len() > most {
			break
		}
		out.WriteString(escaped.String())
	}
	return out.String()
}

func (m *File) text(name string) string {
	var out strings.Builder
	inPlace, root := 0, ""
	if m.inPlace {
		inPlace = 1
	}
	if m.call.Collective.Rooted() {
		root = fmt.Sprintf(` root="%d"`, m.call.Root)
	}
	fmt.Fprintf(&out, `<algo name="%s" proto="%s" nchannels="%d" nchunksperloop="%d" ngpus="%d" coll="%s"%s `+
		`inplace="%d" outofplace="%d" minBytes="0" maxBytes="%d">`+"\n", attribute(name), m.proto, m.channels, m.chunks,
		len(m.gpus), collectiveNames[m.call.Collective], root, inPlace, 1-inPlace, 128<<20)
	for _, g := range m.gpus {
		fmt.Fprintf(&out, `  <gpu id="%d" i_chunks="%d" o_chunks="%d" s_chunks="%d">`+"\n",
			g.id, g.declared['i'], g.declared['o'], g.declared['s'])
		for _, b := range g.blocks {
			fmt.Fprintf(&out, `    <tb id="%d" send="%d" recv="%d" chan="%d">`+"\n", b.id, b.send, b.recv, b.channel)
			for _, s := range b.steps {
				out.WriteString(s.text())
			}
			out.WriteString("    </tb>\n")
		}
		out.WriteString("  </gpu>\n")
	}
	out.WriteString("</algo>\n")
	return out.String()
}

func (s *step) text() string {
	unused, signals := chunkRef{'i', -1}, 0
	src, dst := cmp.Or(s.src, s.dst, unused), cmp.Or(s.dst, s.src, unused)
	if s.signals {
		signals = 1
	}
	return fmt.Sprintf(`      <step s="%d" type="%s" srcbuf="%c" srcoff="%d" dstbuf="%c" dstoff="%d" cnt="%d" `+
		`depid="%d" deps="%d" hasdep="%d"/>`+"\n",
		s.index, s.name, src.buffer, src.off, dst.buffer, dst.off, s.count, s.depBlock, s.depsOn, signals)
}
