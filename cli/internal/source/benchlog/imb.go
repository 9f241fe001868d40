package benchlog

import (
	"regexp"
	"slices"
	"strings"
)

// This file reads the Intel MPI Benchmarks, and oneCCL's benchmark, which has
// the same tables under a header with colons.

var (
	imbName       = regexp.MustCompile(`^#\s*Benchmarking(?: (\S+)|:\s*(\S.*))$`)
	imbProcesses  = regexp.MustCompile(`^#\s*(?:#processes\s*[=:]\s*(\d+)|\( \d+ groups? of\s+(\d+) processes)`)
	oneCCLSetting = regexp.MustCompile(`^(backend|inplace):\s+(\w+)$`)
)

// imbWindowSize is that of Uniband.
const imbWindowSize = 64

// oneCCLOptions are printed once, and hold for all tables of a run.
type oneCCLOptions struct{ device, inPlace bool }

func (s *scanner) imb(line string) bool {
	if m := oneCCLSetting.FindStringSubmatch(line); m != nil {
		if m[1] == "backend" {
			s.oneCCL = oneCCLOptions{device: m[2] == "sycl" || m[2] == "gpu"}
		} else {
			s.oneCCL.inPlace = m[2] == "1"
		}
		return true
	}
	if m := imbName.FindStringSubmatch(line); m != nil {
		s.next = Table{Benchmark: strings.ToLower(m[1] + m[2])}
		if m[1] != "" {
			s.begin("imb", nil)
			return true
		}
		s.next.Device, s.next.InPlace = s.oneCCL.device, s.oneCCL.inPlace
		s.begin("oneccl", nil)
		return true
	}
	if m := imbProcesses.FindStringSubmatch(line); m != nil {
		s.next.Ranks, _ = whole(m[1] + m[2])
		return true
	}
	return strings.Contains(line, "#repetitions") && s.imbColumns(strings.Fields(strings.TrimPrefix(line, "# ")))
}

func (s *scanner) imbColumns(titles []string) bool {
	find := func(names ...string) int {
		return slices.IndexFunc(titles, func(title string) bool { return slices.Contains(names, title) })
	}
	g := grid{
		columns: len(titles), size: find("#bytes"), count: -1, most: find("t_max[usec]"),
		value: find("t[usec]", "t_avg[usec]", "t_ovrl[usec]", "#usec(latency)"),
		rate:  find("Mbytes/sec", "#Mbytes/sec"),
	}
	if g.value < 0 {
		g.value = g.rate
	}
	if g.value < 0 || g.value < g.size {
		return false
	}
	tool := "imb"
	if s.tool == "oneccl" {
		tool = s.tool
	}
	t := &s.next
	if s.tool == tool && s.open && t.Benchmark == "" { // another mode of the same benchmark
		t.Benchmark, t.Ranks = s.last().Benchmark, s.last().Ranks
	}
	switch {
	case slices.Contains([]string{"pingpong", "pingpongspecificsource", "pingponganysource", "latency"}, t.Benchmark):
		t.Kind = Latency
	case t.Benchmark == "uniband" && t.Ranks == 2:
		t.Kind, t.Window = Stream, imbWindowSize
	case t.Benchmark != "":
		t.Kind = collectiveOrOther(t.Benchmark)
	case g.most >= 0: // a ping-pong has one time only
		t.Kind = Collective
	}
	t.Notes = nil
	isMeasured := func(title string) bool { return strings.Contains(title, "usec") || title == titles[g.value] }
	g.value = s.options.choose(t, only(titles, isMeasured), g.value)
	s.begin(tool, s.gridRows(g))
	return true
}
