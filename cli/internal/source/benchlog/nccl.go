package benchlog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/units"
)

const ncclTool = "nccl-tests"

var (
	ncclOnlyInPlace = regexp.MustCompile(`^#\s+in-place$`)
	ncclProgram     = regexp.MustCompile(`\b(all_reduce|all_gather|reduce_scatter|alltoallv?|sendrecv|broadcast|` +
		`reduce|gather|scatter|hypercube)_(?:perf|test)(?:_mpi)?(?:\s|$)`)
	ncclRank    = regexp.MustCompile(`^#?\s*Rank\s+(\d+)\s+(?:Group\s+(\d+)\s)?.*?\bon\s+(\S+)\s+device`)
	ncclColumns = regexp.MustCompile(`^#?\s*(?:size\s+count|bytes\s+N)\s+type\s`)
	ncclRow     = regexp.MustCompile(`^\d+\s+\d+\s+(?:u?int\d*|char|half|b?float\d*|double|f(?:p|loat)?8\w*)(?:\s|$)`)
	// ncclDebug is a line of NCCL_DEBUG, which may start right after a row's last number so far.
	ncclDebug = regexp.MustCompile(`^(-?\d+)?\S*:\d+:\d+$`)
)

func (s *scanner) nccl(line string) bool {
	if m := ncclRank.FindStringSubmatch(line); m != nil {
		rank, _ := whole(m[1])
		group, _ := whole(m[2])
		s.hosts.add(seat{group, rank}, m[3])
		return true
	}
	if ncclOnlyInPlace.MatchString(line) {
		s.next.InPlace = true
		return true
	}
	if strings.HasPrefix(line, "# nThread") {
		s.hosts = nil
		s.begin(ncclTool, nil)
		return true
	}
	if m := ncclProgram.FindStringSubmatch(line); m != nil {
		if !strings.Contains(line, "concluded") {
			s.next.Benchmark = m[1]
		}
		return true
	}
	if ncclColumns.MatchString(line) {
		s.spreadsheet = line[0] != '#' && strings.Contains(line, "\t")
		if s.spreadsheet {
			return true
		}
		s.beginNCCL(strings.Fields(strings.TrimPrefix(line, "#")))
		return true
	}
	headless := (s.tool != ncclTool || s.row == nil) && !s.spreadsheet
	if headless && ncclRow.MatchString(line) { // rows whose header was not saved
		switch len(strings.Fields(line)) {
		case 13:
			s.beginNCCL(strings.Fields("size count type redop root time algbw busbw #wrong time"))
		case 11, 12:
			s.beginNCCL(strings.Fields("size count type redop time algbw busbw error time"))
		}
	}
	return false
}

// describeNCCL fills in what holds for every table of nccl-tests and rccl-tests, once its benchmark is known.
func describeNCCL(t *Table) {
	t.Device, t.Whole = true, true
	switch t.Benchmark {
	case "":
		t.Kind = Collective
	case "sendrecv":
		t.Kind = Latency
		t.note("in sendrecv every rank sends and receives at once; it is taken for one message's time")
	default:
		t.Kind = collectiveOrOther(t.Benchmark)
	}
}

// choosePlace makes a table's times those in place, if the options ask for them.
func choosePlace(t *Table, o Options) {
	lacksInPlace := func(r Row) bool { return r.InPlaceTime == 0 }
	timed := slices.DeleteFunc(slices.Clone(t.Rows), lacksInPlace)
	switch {
	case t.InPlace:
		o.choose(t, []string{inPlace}, 0)
	case len(timed) == 0:
		o.choose(t, []string{outOfPlace}, 0)
	case o.choose(t, []string{outOfPlace, inPlace}, 0) == 1:
		if len(timed) < len(t.Rows) {
			t.note("left out: %s without a time in place", units.Plural(len(t.Rows)-len(timed), "row"))
		}
		t.Rows, t.InPlace = timed, true
		for i := range timed {
			timed[i].Time = timed[i].InPlaceTime
		}
	}
}

// abandonRow gives up waiting for the rest of a row.
func (s *scanner) abandonRow() {
	if s.unfinished > 0 {
		s.omitted.add(s.unfinished, "has no time that can be read")
	}
	s.unfinished = 0
}

func (s *scanner) beginNCCL(titles []string) {
	s.next.Notes = nil
	describeNCCL(&s.next)
	r := ncclReader{scanner: s, root: slices.Contains(titles, "root"), scale: 1, inPlace: 4}
	if titles[0] == "bytes" { // the first versions printed milliseconds
		r.scale = 1000
	}
	isTime := func(t string) bool { return strings.HasSuffix(t, "time") }
	if first := slices.IndexFunc(titles, isTime); first >= 0 {
		r.inPlace = 1 + slices.IndexFunc(titles[first+1:], isTime)
	}
	s.begin(ncclTool, r.read)
}

// An ncclReader puts rows together. The tool prints each in three parts, and
// debug lines land between them.
type ncclReader struct {
	*scanner
	root    bool
	scale   float64
	inPlace int // columns from the first time to the second
	fields  []string
	added   bool
}

func (r *ncclReader) read(line string) bool {
	fields := r.cells(line, longestLine)
	if i := slices.IndexFunc(fields, ncclDebug.MatchString); i >= 0 {
		glued := ncclDebug.FindStringSubmatch(fields[i])[1]
		fields = fields[:i]
		if glued != "" && i > 0 {
			fields = append(fields, glued)
		}
	}
	switch {
	case ncclRow.MatchString(strings.Join(fields, " ")):
		r.abandonRow()
		r.fields, r.added = fields, false
		r.unfinished = r.line
	case r.fields != nil && len(fields) > 0 && allNumbers(fields):
		r.fields = append(r.fields, fields...)
	default:
		return false
	}
	// The operator is blank for some collectives, so the time is found by what comes before it.
	values := r.fields[3:]
	if len(values) > 0 && !allNumbers(values[:1]) {
		values = values[1:]
	}
	if r.root && len(values) > 0 && !strings.Contains(values[0], ".") {
		values = values[1:]
	}
	bytes, isSize := whole(r.fields[0])
	if len(values) < 2 || !isSize { // a time is whole only if something follows it
		return true
	}
	if time, ok := number(values[0]); ok && !r.added {
		r.add(Row{Line: r.unfinished, Bytes: bytes, Time: time * r.scale})
		r.added, r.unfinished = true, 0
	}
	if r.added && r.inPlace > 0 && len(values) > r.inPlace+1 {
		r.lastRow().InPlaceTime, r.fields = numberAt(values, r.inPlace)*r.scale, nil
	}
	return true
}
