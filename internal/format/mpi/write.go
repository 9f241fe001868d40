package mpi

import (
	"cmp"
	"embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

//go:embed runtime
var runtime embed.FS

// A Rule says which calls a table serves.
type Rule struct {
	Table *Table
	// Name is that of the algorithm, for a comment.
	Name string
	// Width is the bytes of an element, or 0 for any.
	Width int
	// From and To bound the count. Least and Most bound its bytes, where Most is 0 for no bound.
	From, To, Least, Most int
	// Nodes, if not nil, is the placement that it needs. All rules for a team size that have one have the same.
	Nodes []int
}

// A File is what a C file holds.
type File struct {
	// Heading is the lines of its first comment.
	Heading []string
	// Collectives get a function each, even if no rule serves them.
	Collectives []coll.Collective
	// Word is the bytes of an element in a collective without an operator, unless they do not divide its data.
	Word int
	// Rules apply in their order.
	Rules []Rule
}

// An entry is how a collective appears in C.
type entry struct {
	function, constant string
	parameters         string
	// src and dst describe the buffers, and rest gives the operator and the root.
	src, dst, rest string
}

const (
	reduces = "const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, "
	moves   = "const void *sendbuf, int sendcount, MPI_Datatype sendtype,\n" +
		"    void *recvbuf, int recvcount, MPI_Datatype recvtype, "
	operand, sum   = "sendbuf, count, type", "recvbuf, count, type"
	sent, received = "sendbuf, sendcount, sendtype", "recvbuf, recvcount, recvtype"
)

var entries = map[coll.Collective]entry{
	coll.Allgather:     {"MPI_Allgather", "CS_ALLGATHER", moves, sent, received, "MPI_OP_NULL, 0"},
	coll.Allreduce:     {"MPI_Allreduce", "CS_ALLREDUCE", reduces, operand, sum, "op, 0"},
	coll.Alltoall:      {"MPI_Alltoall", "CS_ALLTOALL", moves, sent, received, "MPI_OP_NULL, 0"},
	coll.Reduce:        {"MPI_Reduce", "CS_REDUCE_TO_ROOT", reduces + "int root, ", operand, sum, "op, root"},
	coll.ReduceScatter: {"MPI_Reduce_scatter_block", "CS_REDUCE_SCATTER", reduces, operand, sum, "op, 0"},
	coll.Bcast: {
		"MPI_Bcast", "CS_BCAST", "void *buffer, int count, MPI_Datatype type, int root, ",
		"buffer, count, type", "buffer, count, type", "MPI_OP_NULL, root",
	},
}

// Function returns MPI's name for a collective, or "" if a file cannot hold it.
func Function(kind coll.Collective) string { return entries[kind].function }

// comment returns text that cannot end a comment, start one, or join lines.
func comment(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte(`*?\`, b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

type writer struct{ strings.Builder }

func (w *writer) printf(format string, args ...any) { fmt.Fprintf(w, format, args...) }

func (w *writer) include(name string) {
	text, _ := runtime.ReadFile("runtime/" + name) // it is embedded
	w.printf("\n%s", text)
}

// String returns the C text.
func (f *File) String() string {
	w := &writer{}
	w.printf("/*\n")
	for _, line := range f.Heading {
		w.printf("%s\n", strings.TrimRight(" * "+comment(line), " "))
	}
	w.printf(" */\n")
	w.include("types.h")
	w.printf("\n")
	for _, kind := range f.Collectives {
		w.printf("int collsim_%v(%sMPI_Comm comm);\n", kind, entries[kind].parameters)
	}
	w.rules(f)
	w.include("team.c")
	w.include("run.c")
	w.include("choose.c")
	for _, kind := range f.Collectives {
		w.function(kind)
	}
	return w.String()
}

// rules writes the tables, each once, and the rules that point to them.
func (w *writer) rules(f *File) {
	rules := slices.Clone(f.Rules)
	slices.SortStableFunc(rules, func(a, b Rule) int { return cmp.Compare(a.Table.ranks, b.Table.ranks) })
	var lines writer
	names, placed := map[string]string{}, map[int]bool{}
	requests := 1
	for _, r := range rules {
		t := r.Table
		requests = max(requests, t.requests)
		text := t.text()
		if names[text] == "" {
			names[text] = fmt.Sprint("cs_table", len(names))
			w.printf("\n/*\n * %v by %s, on %s\n */\n", t.kind, comment(r.Name), units.Plural(t.ranks, "rank"))
			w.printf("%s", strings.ReplaceAll(text, "@", names[text]))
		}
		nodes := "NULL"
		if r.Nodes != nil {
			nodes = fmt.Sprint("cs_nodes", t.ranks)
			if !placed[t.ranks] {
				w.ints(nodes, r.Nodes, 32)
			}
			placed[t.ranks] = true
		}
		lines.printf("    {%s, %d, %d, %d, %s, %d, %s, %s, &%s},\n", entries[t.kind].constant, t.ranks, r.Width, r.From,
			bound(r.To), r.Least, bound(cmp.Or(r.Most, math.MaxInt)), nodes, names[text])
	}
	w.printf("\nstatic const cs_rule cs_rules[] = {\n" +
		"    /* collective, ranks, width, counts from and to, bytes from and to, nodes, table */\n")
	w.printf("%s    {0, 0, 0, 0, 0, 0, 0, NULL, NULL}\n};\n", lines.String())
	w.printf("\nenum { CS_WORD = %d, CS_MOST_REQUESTS = %d, CS_OWN_TAG = %d };\n", f.Word, requests, ownTag)
}

func bound(n int) string {
	if n == math.MaxInt {
		return "LLONG_MAX"
	}
	return strconv.Itoa(n)
}

// ints writes an array, in rows of a width that wrap.
func (w *writer) ints(name string, values []int, width int) {
	const most = 16
	w.printf("\nstatic const int %s[] = {\n", name)
	for row := range slices.Chunk(values, width) {
		indent := "    "
		for line := range slices.Chunk(row, most) {
			w.printf("%s%s,\n", indent, strings.ReplaceAll(units.Ints(line), ",", ", "))
			indent = "      "
		}
	}
	w.printf("};\n")
}

// text returns the definition of a table, with @ for its name.
func (t *Table) text() string {
	w := &writer{}
	rows := slices.Repeat([]int{-1}, t.period)
	var extras []int
	for row, r := range t.remainders {
		rows[r] = row
		for _, column := range t.extras {
			extras = append(extras, column[row])
		}
	}
	w.printf("\n/* The comments give the spans for the count %s. */\n", linear(t.period, t.remainders[0]))
	w.printf("static const cs_step @_steps[] = {\n")
	starts, next := make([]int, len(t.programs)), 0
	for i, program := range t.programs {
		starts[i] = next
		next += len(program) + 1
		w.printf("    /* %d: %s */\n", starts[i], t.user(i))
		for _, s := range program {
			w.printf("    %s\n", t.line(s))
		}
		w.printf("    END,\n")
	}
	w.printf("};\n")
	index := slices.Clone(t.index)
	for i, program := range index {
		if program >= 0 {
			index[i] = starts[program]
		}
	}
	w.ints("@_starts", index, t.ranks)
	w.ints("@_rows", rows, 16)
	w.ints("@_extras", extras, len(t.extras))
	w.printf("\nstatic const cs_table @ = {\n    %d, %d, @_rows, @_extras, @_starts, @_steps, %d, %d\n};\n",
		t.period, len(t.extras), t.roomPerQ, t.room)
	return w.String()
}

// user names the first rank that runs a program.
func (t *Table) user(program int) string {
	i := slices.Index(t.index, program)
	text := fmt.Sprint("rank ", i%t.ranks)
	if t.kind.Rooted() {
		text += fmt.Sprint(" with root ", i/t.ranks/2)
	}
	if i/t.ranks%2 == 1 {
		text += ", in place"
	}
	if slices.Contains(t.index[i+1:], program) {
		text += ", and others"
	}
	return text
}

var (
	stepNames   = []string{"ISEND", "IRECV", "SEND", "RECV", "WAIT", "COPY", "REDUCE"}
	bufferNames = []string{"", "SRC", "DST", "TMP"}
)

func (t *Table) line(s step) string {
	amount := func(a Amount) string { return fmt.Sprintf("Q(%d, %d)", a.PerQ, a.Column) }
	at := func(p place) string { return fmt.Sprintf("%s(%s)", bufferNames[p.buffer], amount(p.at)) }
	span := func(p place) string {
		from := t.extras[p.at.Column][0]
		return fmt.Sprintf("%s[%s:%s]", strings.ToLower(bufferNames[p.buffer]), linear(p.at.PerQ, from),
			linear(p.at.PerQ+s.length.PerQ, from+t.extras[s.length.Column][0]))
	}
	var arguments, words string
	switch s.kind {
	case wait:
		return fmt.Sprintf("WAIT(%d),", s.request)
	case copyStep, reduceStep:
		arguments = fmt.Sprintf("%s, %s, %s", at(s.to), at(s.from), amount(s.length))
		words = span(s.to) + map[stepKind]string{copyStep: " = ", reduceStep: " += "}[s.kind] + span(s.from)
	case isend, send:
		arguments = fmt.Sprintf("%s, %s, %+d, %d", at(s.from), amount(s.length), s.peer, s.tag)
		words = fmt.Sprintf("%s to rank%+d", span(s.from), s.peer)
	case irecv, recv:
		arguments = fmt.Sprintf("%s, %s, %+d, %d", at(s.to), amount(s.length), s.peer, s.tag)
		words = fmt.Sprintf("%s from rank%+d", span(s.to), s.peer)
	}
	if s.kind <= irecv {
		arguments += fmt.Sprint(", ", s.request)
	}
	return fmt.Sprintf("%-48s /* %s */", stepNames[s.kind]+"("+arguments+"),", words)
}

// linear writes perQ·q + rest as in "2q+1".
func linear(perQ, rest int) string {
	text := fmt.Sprint(perQ, "q")
	switch perQ {
	case 0:
		return strconv.Itoa(rest)
	case 1:
		text = "q"
	}
	if rest != 0 {
		text += fmt.Sprintf("%+d", rest)
	}
	return text
}

const functionText = `
int collsim_%[1]v(%[2]s)
{
    cs_call c;
    cs_describe(&c.src, %[5]s);
    cs_describe(&c.dst, %[6]s);
    cs_begin(&c, %[7]s, %[8]s, comm);
    if (cs_trace("%[3]s", comm, cs_choose(&c, %[9]d)))
        return cs_run(&c);
    return CS_LIBRARY(%[3]s)(%[4]s);
}

#ifdef COLLSIM_PMPI
int %[3]s(%[2]s)
{
    return collsim_%[1]v(%[4]s);
}
#endif
`

func (w *writer) function(kind coll.Collective) {
	e := entries[kind]
	parameters := e.parameters + "MPI_Comm comm"
	var names []string
	for p := range strings.SplitSeq(parameters, ",") {
		names = append(names, p[strings.LastIndexAny(p, " *")+1:])
	}
	hasOperator := 0
	if kind.Reduces() {
		hasOperator = 1
	}
	w.printf(functionText, kind, parameters, e.function, strings.Join(names, ", "), e.src, e.dst, e.constant, e.rest,
		hasOperator)
}
