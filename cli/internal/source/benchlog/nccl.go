package benchlog

import (
	"regexp"
	"slices"
	"strings"
)

var (
	ncclProgram = regexp.MustCompile(`\b(all_reduce|all_gather|reduce_scatter|alltoallv?|sendrecv|broadcast|reduce|gather|scatter|hypercube)_(?:perf|test)(?:_mpi)?(?:\s|$)`)
	ncclRank    = regexp.MustCompile(`^#?\s*Rank\s+(\d+)\s.*?\bon\s+(\S+)\s+device`)
	ncclColumns = regexp.MustCompile(`^#?\s*(?:size\s+count|bytes\s+N)\s+type\s`)
	ncclRow     = regexp.MustCompile(`^\d+\s+\d+\s+(?:u?int\d*|char|half|b?float\d*|double|f(?:p|loat)?8\w*)(?:\s|$)`)
	// ncclDebug is a line of NCCL_DEBUG, which may start right after a row's last number so far.
	ncclDebug = regexp.MustCompile(`^(-?\d+)?\S*:\d+:\d+$`)
)

func (s *scanner) nccl(line string) bool {
	if m := ncclRank.FindStringSubmatch(line); m != nil {
		s.host(m[1], m[2])
		return true
	}
	if strings.HasPrefix(line, "# nThread") {
		s.hosts = nil
		s.begin("nccl-tests", nil)
		return true
	}
	if m := ncclProgram.FindStringSubmatch(line); m != nil {
		if !strings.Contains(line, "concluded") {
			s.next.Benchmark = m[1]
		}
		return true
	}
	if ncclColumns.MatchString(line) {
		s.beginNCCL(strings.Fields(strings.TrimPrefix(line, "#")))
		return true
	}
	if (s.tool != "nccl-tests" || s.row == nil) && ncclRow.MatchString(line) { // rows whose header was not saved
		switch n := len(strings.Fields(line)); n {
		case 13:
			s.beginNCCL(strings.Fields("size count type redop root time algbw busbw #wrong time"))
		case 11, 12:
			s.beginNCCL(strings.Fields("size count type redop time algbw busbw error time"))
		}
	}
	return false
}

func (s *scanner) beginNCCL(titles []string) {
	s.next.Device = true
	switch s.next.Benchmark {
	case "":
		s.next.Kind = Collective
	case "sendrecv":
		s.next.Kind = Latency
		s.next.Notes = []string{"in sendrecv every rank sends and receives at once; it is taken for one message's time"}
	default:
		s.next.Kind = collectiveOrOther(s.next.Benchmark)
	}
	r := ncclReader{scanner: s, root: slices.Contains(titles, "root"), scale: 1, inPlace: 4}
	if titles[0] == "bytes" { // the first versions printed milliseconds
		r.scale = 1000
	}
	isTime := func(t string) bool { return strings.HasSuffix(t, "time") }
	if first := slices.IndexFunc(titles, isTime); first >= 0 {
		r.inPlace = 1 + slices.IndexFunc(titles[first+1:], isTime)
	}
	s.begin("nccl-tests", r.read)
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

func (r *ncclReader) read(fields []string) {
	if i := slices.IndexFunc(fields, ncclDebug.MatchString); i >= 0 {
		glued := ncclDebug.FindStringSubmatch(fields[i])[1]
		if fields = fields[:i]; glued != "" && i > 0 {
			fields = append(fields, glued)
		}
	}
	switch {
	case ncclRow.MatchString(strings.Join(fields, " ")):
		r.fields, r.added = fields, false
	case r.fields != nil && len(fields) > 0 && allNumbers(fields):
		r.fields = append(r.fields, fields...)
	default:
		return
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
		return
	}
	if time, ok := number(values[0]); ok && !r.added {
		r.add(Row{Bytes: bytes, Time: time * r.scale})
		r.added = true
	}
	if r.added && r.inPlace > 0 && len(values) > r.inPlace+1 {
		r.lastRow().InPlaceTime, r.fields = numberAt(values, r.inPlace)*r.scale, nil
	}
}
