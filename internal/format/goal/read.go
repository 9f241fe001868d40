package goal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
)

const (
	maxLine = 1 << 20
	// maxStatements keeps a file that is read whole within the limit on memory.
	maxStatements = 60e6
)

// Read parses a GOAL file; name is for error messages. Beyond what LogGOPSim's
// converter takes, it allows indentation and comments after a statement.
func Read(r io.Reader, name string) (*File, error) {
	p := parser{file: &File{Name: name}, ranks: -1}
	lines := bufio.NewScanner(textfile.Decode(r))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	for p.err == nil && lines.Scan() {
		p.line++
		for p.rest = lines.Bytes(); p.err == nil && p.more(); {
			p.item()
		}
	}
	if p.err != nil && p.state != outside && !lines.Scan() && lines.Err() == nil {
		return nil, fmt.Errorf("%w; the file ends here, so if it is cut off, write it again", p.err)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		p.line++
		p.failf("the line is longer than %d bytes: put one statement on each line", maxLine)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case p.inComment:
		p.failf("the file ends within a comment: close it with */")
	case p.ranks < 0:
		p.failf("there is no num_ranks line: a GOAL file starts with one")
	case p.state != outside || len(p.file.Blocks) < p.ranks:
		p.failf("the file ends before the block of rank %d is complete: it is cut off, or num_ranks is too high", p.closed)
	}
	return p.file, p.err
}

type state uint8

const (
	outside state = iota
	beforeBrace
	inside
)

// parser keeps its first error, after which all of its methods do nothing of consequence.
type parser struct {
	file          *File
	rest          []byte // of the line
	line          int32
	ranks, closed int
	statements    int
	state         state
	inComment     bool
	labels        labels
	block         Block // being read; its room is reused
	err           error
}

func (p *parser) failf(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("%s:%d: %s", p.file.Name, max(p.line, 1), fmt.Sprintf(format, args...))
	}
}

func (p *parser) expected(what string) {
	if p.more() {
		p.failf("expected %s, but found %.40q", what, p.rest)
	}
	p.failf("expected %s, but the line ends", what)
}

// more skips blanks and comments, and reports whether the line goes on.
func (p *parser) more() bool {
	return len(p.rest) > 0 && (p.rest[0] > '/' && !p.inComment || p.skip())
}

func (p *parser) skip() bool {
	for len(p.rest) > 0 {
		switch c := p.rest[0]; {
		case p.inComment:
			var closed bool
			_, p.rest, closed = bytes.Cut(p.rest, []byte("*/"))
			p.inComment = !closed
		case c == ' ' || c == '\t' || c == '\r':
			p.rest = p.rest[1:]
		case c != '/':
			return true
		case bytes.HasPrefix(p.rest, []byte("//")):
			p.rest = nil
		case bytes.HasPrefix(p.rest, []byte("/*")):
			p.rest, p.inComment = p.rest[2:], true
		default:
			return true
		}
	}
	return false
}

// accept consumes word if it comes next.
func (p *parser) accept(word string) bool {
	if !p.more() || p.rest[0] != word[0] || len(p.rest) < len(word) || string(p.rest[:len(word)]) != word {
		return false
	}
	p.rest = p.rest[len(word):]
	return true
}

func (p *parser) require(word string) {
	if !p.accept(word) {
		p.expected(fmt.Sprintf("%q", word))
	}
}

func (p *parser) number(what string, most int64) int64 {
	p.more()
	n, digits := int64(0), 0
	for ; digits < len(p.rest) && p.rest[digits]-'0' <= 9; digits++ {
		if n = n*10 + int64(p.rest[digits]-'0'); n > most {
			p.failf("%s is too large: give at most %d", what, most)
			return 0
		}
	}
	p.rest = p.rest[digits:]
	if digits == 0 {
		p.expected(what)
	}
	return n
}

func (p *parser) numberOrAny(what string, most int64) int64 {
	if p.accept("-1") {
		return Any
	}
	return p.number(what, most)
}

func (p *parser) label() []byte {
	p.more()
	n := 0
	for n < len(p.rest) && (p.rest[n]|0x20-'a' < 26 || n > 0 && (p.rest[n]-'0' <= 9 || p.rest[n] == '_')) {
		n++
	}
	label := p.rest[:n]
	p.rest = p.rest[n:]
	return label
}

// item parses the next header, brace or statement.
func (p *parser) item() {
	switch {
	case p.ranks < 0:
		p.require("num_ranks")
		if p.ranks = int(p.number("the number of ranks", coll.MaxRanks)); p.ranks == 0 {
			p.failf("num_ranks is 0: give at least 1")
		}
	case p.state == outside:
		p.require("rank")
		if rank := p.number("the rank", coll.MaxRanks); int(rank) != p.closed || p.closed == p.ranks {
			p.failf("a block for rank %d is out of place: give one for each rank from 0 to %d, in order", rank, p.ranks-1)
		}
		p.state = beforeBrace
	case p.state == beforeBrace:
		p.require("{")
		p.state = inside
	case p.accept("}"):
		p.file.Blocks = append(p.file.Blocks,
			Block{Ops: append([]Op(nil), p.block.Ops...), Deps: append([]Dep(nil), p.block.Deps...)})
		p.closed++
		p.state = outside
		p.block = Block{p.block.Ops[:0], p.block.Deps[:0]}
		p.labels.reset()
	default:
		p.statement(&p.block)
		if p.more() && p.rest[0] != '}' {
			p.expected("the end of the line")
		}
		p.statements++
		if p.statements > maxStatements {
			p.failf("the file has more than %d statements: simulate a smaller one", int(maxStatements))
		}
	}
}

func (p *parser) statement(b *Block) {
	whole := p.rest
	label := p.label()
	switch {
	case len(label) > 0 && p.accept(":"):
		p.labels.declare(label, int32(len(b.Ops)))
	case len(label) > 0 && p.accept("requires"):
		b.Deps = append(b.Deps, Dep{Op: p.find(label), On: p.find(p.label())})
		return
	case len(label) > 0 && p.accept("irequires"):
		b.Deps = append(b.Deps, Dep{Op: p.find(label), On: p.find(p.label()), Start: true})
		return
	default:
		p.rest = whole
	}
	b.Ops = append(b.Ops, p.op())
}

func (p *parser) find(label []byte) int32 {
	i, ok := p.labels.find(label)
	if len(label) == 0 {
		p.expected("a label")
	} else if !ok {
		p.failf("the label %.40q is not declared above in this block: declare it first", label)
	}
	return i
}

func (p *parser) op() Op {
	op := Op{Line: p.line}
	switch {
	case p.accept("send"):
		op.Size = p.number("the size", coll.MaxBytes)
		p.require("b")
		p.require("to")
		op.Peer = int32(p.number("the destination", int64(p.ranks-1)))
	case p.accept("recv"):
		op.Kind, op.Size = Recv, p.number("the size", coll.MaxBytes)
		p.require("b")
		p.require("from")
		op.Peer = int32(p.numberOrAny("the source", int64(p.ranks-1)))
	case p.accept("calc"):
		op.Kind, op.Size = Calc, p.number("the duration", 1<<50)
	default:
		p.expected("send, recv, calc, a dependency or }")
	}
	if op.Kind != Calc && p.accept("tag") {
		op.Tag = p.numberOrAny("the tag", 1<<56)
	}
	if p.accept("cpu") {
		op.CPU = uint8(p.number("the cpu", 254))
	}
	if op.Kind != Calc && p.accept("nic") {
		op.NIC = uint8(p.number("the nic", 254))
	}
	return op
}
