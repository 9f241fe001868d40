package benchlog

import (
	"cmp"
	"math"
	"regexp"
	"strings"
)

var (
	ucxOption  = regexp.MustCompile(`\s-([tsm])\s*(\S+)`)
	ucxSetting = regexp.MustCompile(`^\|\s*(Test|Send memory|Recv memory|Message size):\s*(.*?)\s*\|$`)
	ucxGroups  = regexp.MustCompile(`^\|.*\b(latency|overhead) \(usec\)`)
	ucxColumns = regexp.MustCompile(`^\|.*# iterations\s*\||iterations,\S*overall_lat,`)
	ucxNames   = strings.NewReplacer("tag match", "tag", "active message", "am", " / message rate", "", "latency", "lat", "bandwidth", "bw", " ", "_")
)

// A ucxRun is one test at one size. Its lines report progress, and the last is the result.
type ucxRun struct {
	stated     int  // the size that the log gives, or 0
	streams    bool // the header says overhead, not latency
	csv        bool
	running    bool
	iterations float64
}

func (s *scanner) ucxHeader(line string) bool {
	if _, arguments, ok := strings.Cut(line, "ucx_perftest "); ok {
		for _, m := range ucxOption.FindAllStringSubmatch(" "+arguments, -1) {
			s.ucxSet(m[1], m[2])
		}
		return true
	}
	if m := ucxSetting.FindStringSubmatch(line); m != nil {
		s.ucxSet(m[1], m[2])
		return true
	}
	if m := ucxGroups.FindStringSubmatch(line); m != nil {
		s.ucx.streams = m[1] == "overhead"
		return true
	}
	if ucxColumns.MatchString(line) {
		s.ucx.running, s.ucx.csv = false, line[0] != '|'
		s.begin("ucx_perftest", s.ucxRow)
		return true
	}
	if strings.HasPrefix(line, "+-") { // also parts the tests of a batch
		s.ucx.running = false
	}
	return false
}

func (s *scanner) ucxSet(key, value string) {
	switch key {
	case "t":
		s.next.Benchmark = value
	case "Test":
		s.next.Benchmark = cmp.Or(s.next.Benchmark, ucxNames.Replace(value))
	case "s", "Message size":
		s.ucx.stated, _ = whole(value)
	default:
		s.next.Device = s.next.Device || strings.Trim(strings.ReplaceAll(value, "host", ""), ",") != ""
	}
}

func (s *scanner) ucxRow(fields []string) {
	line := strings.Join(fields, " ")
	separator := "" // of thousands
	if s.ucx.csv {
		separator = " "
	}
	fields = strings.Fields(strings.ReplaceAll(line, ",", separator))
	// Iterations, three times, two bandwidths and two rates; the sum over threads has one of each.
	final, width := strings.Contains(line, "Final:"), 8
	at := [3]int{3, 5, 7}
	if final && (len(fields) < width || !allNumbers(fields[len(fields)-width:])) {
		width, at = 4, [3]int{1, 2, 3}
	}
	if len(fields) < width || !allNumbers(fields[len(fields)-width:]) {
		return
	}
	labelled, values := strings.Contains(line, "[thread"), fields[len(fields)-width:]
	iterations, time, bandwidth, rate := numberAt(values, 0), numberAt(values, at[0]), numberAt(values, at[1]), numberAt(values, at[2])
	// The rate is one message, or half a round trip, for each such time. A line that is cut off fails this.
	_, counted := whole(values[0])
	if !counted || s.cut && (rate+1)*(time+0.001) < 0.4e6 || rate == 0 && s.ucx.stated == 0 {
		return
	}
	row := Row{Bytes: ucxSize(s.ucx.stated, bandwidth, rate), Time: time, MBPerSecond: bandwidth}
	if s.open && s.next.Benchmark != "" && s.next.Benchmark != s.last().Benchmark {
		s.open = false
	}
	if !s.open {
		s.next.Kind = ucxKind(s.next.Benchmark, s.ucx)
	}
	if s.open && s.ucx.running && (labelled || final || iterations >= s.ucx.iterations && near(row.Bytes, s.lastRow().Bytes)) {
		*s.lastRow() = row
	} else {
		s.add(row)
	}
	s.ucx.running, s.ucx.iterations = !final, iterations
}

func near(a, b int) bool { return math.Abs(float64(a-b)) <= 0.02*float64(a) }

// ucxSize returns the size that bandwidth over rate gives, as far as their printed digits tell.
func ucxSize(stated int, bandwidth, rate float64) int {
	const mb = 1 << 20
	low, high := (bandwidth-0.005)*mb/(rate+0.5), (bandwidth+0.005)*mb/max(rate-0.5, 1e-9)
	size := min(max(1, bandwidth*mb/max(rate, 1)), 1<<50)
	decade := math.Pow10(int(math.Log10(size)))
	for _, likely := range []float64{float64(stated), math.Exp2(math.Round(math.Log2(size))), decade * math.Round(size/decade)} {
		if likely > 0 && likely >= low && likely <= high {
			return int(likely)
		}
	}
	if near(stated, int(size)) || rate == 0 {
		return stated
	}
	return int(math.Round(size))
}

func ucxKind(test string, run ucxRun) Kind {
	switch {
	case test == "" && run.csv:
		return Unstated
	case strings.HasSuffix(test, "_bw"), test == "" && run.streams:
		return Stream
	case strings.HasSuffix(test, "_lat"), test == "":
		return Latency
	}
	return Other
}
