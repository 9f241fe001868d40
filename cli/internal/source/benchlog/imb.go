package benchlog

import (
	"regexp"
	"slices"
	"strings"
)

var (
	imbName      = regexp.MustCompile(`^#\s*Benchmarking (\S+)$`)
	imbProcesses = regexp.MustCompile(`^#\s*(?:#processes = (\d+)|\( \d+ groups? of\s+(\d+) processes)`)
)

// imbWindowSize is that of Uniband.
const imbWindowSize = 64

func (s *scanner) imb(line string) bool {
	if m := imbName.FindStringSubmatch(line); m != nil {
		s.next = Table{Benchmark: strings.ToLower(m[1])}
		s.begin("imb", nil)
		return true
	}
	if m := imbProcesses.FindStringSubmatch(line); m != nil {
		s.next.Ranks, _ = whole(m[1] + m[2])
		return true
	}
	if !strings.Contains(line, "#repetitions") {
		return false
	}
	titles := strings.Fields(strings.TrimPrefix(line, "# "))
	size, rate, most := slices.Index(titles, "#bytes"), slices.Index(titles, "Mbytes/sec"), slices.Index(titles, "t_max[usec]")
	time := slices.IndexFunc(titles, func(t string) bool { return t == "t[usec]" || t == "t_avg[usec]" || t == "t_ovrl[usec]" })
	value := time
	if time < 0 {
		value = rate
	}
	if value < 0 || value < size {
		return false
	}
	if s.tool == "imb" && s.open && s.next.Benchmark == "" { // another mode of the same benchmark
		s.next.Benchmark, s.next.Ranks = s.last().Benchmark, s.last().Ranks
	}
	switch t := &s.next; {
	case t.Benchmark == "pingpong", t.Benchmark == "pingpongspecificsource", t.Benchmark == "pingponganysource":
		t.Kind = Latency
	case t.Benchmark == "uniband" && t.Ranks == 2:
		t.Kind, t.Window = Stream, imbWindowSize
	case t.Benchmark != "":
		t.Kind = collectiveOrOther(t.Benchmark)
	}
	s.begin("imb", func(fields []string) {
		if len(fields) <= value || !allNumbers(fields[:value+1]) || s.cutShort(fields, value) {
			return
		}
		bytes, ok := whole(fields[max(size, 0)])
		if size < 0 {
			bytes = NoSize
		}
		switch v, isTime := number(fields[value]); {
		case !ok || !isTime:
		case time < 0:
			s.addAscending(rateRow(bytes, v))
		default:
			s.addAscending(Row{Bytes: bytes, Time: v, MaxTime: numberAt(fields, most), MBPerSecond: numberAt(fields, rate)})
		}
	})
	return true
}
