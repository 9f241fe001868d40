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
	ucxNames   = strings.NewReplacer("tag match", "tag", "active message", "am", " / message rate", "",
		"latency", "lat", "bandwidth", "bw", " ", "_")
)

// A ucxRun is one test at one size. Its lines report progress, and the last is the result.
type ucxRun struct {
	stated     int  // the size that the log gives, or 0
	streams    bool // the header says overhead, not latency
	column     int  // of the time that is taken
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

// ucxTimes are the titles of a row's times. The first is the median, which later versions call 50.0%ile.
var ucxTimes = []string{"typical or 50.0%ile", "average", "overall"}

func (s *scanner) ucxRow(line string) bool {
	separator := "" // of thousands
	if s.ucx.csv {
		separator = " "
	}
	fields := strings.Fields(strings.ReplaceAll(line, ",", separator))
	endsInNumbers := func(n int) bool { return len(fields) >= n && allNumbers(fields[len(fields)-n:]) }
	final := strings.Contains(line, "Final:")
	var values []string // iterations, three times, two bandwidths and two rates
	switch {
	case endsInNumbers(8):
		values = fields[len(fields)-8:]
	case final && endsInNumbers(4): // the sum over threads has one of each
		v := fields[len(fields)-4:]
		values = []string{v[0], v[1], v[1], v[1], v[2], v[2], v[3], v[3]}
	default:
		return false
	}
	iterations, time := numberAt(values, 0), numberAt(values, 3)
	bandwidth, rate := numberAt(values, 5), numberAt(values, 7)
	// The rate is one message, or half a round trip, for each such time. A line that is cut off fails this.
	_, counted := whole(values[0])
	if !counted || s.cut && (rate+1)*(time+0.001) < 0.4e6 || time == 0 {
		return false
	}
	if s.open && s.next.Benchmark != "" && s.next.Benchmark != s.last().Benchmark {
		s.closeTable()
	}
	if !s.open {
		s.next.Kind = ucxKind(s.next.Benchmark, s.ucx)
		s.ucx.column = 1 + s.options.choose(&s.next, ucxTimes, 2)
	}
	row := Row{Line: s.line, Time: numberAt(values, s.ucx.column), MBPerSecond: bandwidth}
	row.Bytes = ucxSize(s.ucx.stated, bandwidth, time, rate)
	labelled := strings.Contains(line, "[thread")
	running := s.open && s.ucx.running
	if running && (labelled || final || iterations >= s.ucx.iterations && near(row.Bytes, s.lastRow().Bytes)) {
		*s.lastRow() = row
	} else {
		s.add(row)
	}
	s.ucx.running, s.ucx.iterations = !final, iterations
	return true
}

func near(a, b int) bool { return math.Abs(float64(a-b)) <= 0.02*float64(a) }

// ucxSize returns the roundest size that a row's printed digits allow. Bandwidth over rate
// is exact for small messages, and bandwidth times time for large ones.
func ucxSize(stated int, bandwidth, time, rate float64) int {
	const mb, largest = 1 << 20, 1 << 50
	least, most := max(bandwidth-0.005, 0)*mb, (bandwidth+0.005)*mb // bytes a second
	low, high := least/(rate+0.5), most/max(rate-0.5, 1e-9)
	size := bandwidth * mb / max(rate, 1)
	for _, trips := range []float64{1, 2} { // some versions count a round trip as one message
		shortest, longest := trips*(time-0.0005)/1e6, trips*(time+0.0005)/1e6
		if least*shortest <= high && most*longest >= low {
			low, high = max(low, least*shortest), min(high, most*longest)
			size = (low + high) / 2
			break
		}
	}
	size = min(max(size, 1), largest)
	allowed := func(bytes float64) bool { return bytes >= max(low, 1) && bytes <= min(high, largest) }
	if allowed(float64(stated)) {
		return stated
	}
	if power := math.Exp2(math.Round(math.Log2(size))); allowed(power) {
		return int(power)
	}
	if near(stated, int(size)) {
		return stated
	}
	best, bestStep := math.Round(size), 1.0
	for _, base := range []float64{2, 10} {
		for step := base; step <= largest; step *= base {
			if multiple := step * math.Round(size/step); allowed(multiple) && step > bestStep {
				best, bestStep = multiple, step
			}
		}
	}
	return int(best)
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
