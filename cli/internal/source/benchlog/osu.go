package benchlog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	osuTitle = regexp.MustCompile(
		`^#*\s*OSU[ -](MPI|NCCL|RCCL|XCCL|OpenSHMEM|UPC\+*)?(\S*)\s*(.*?)\s*(?:Test|Benchmark)\b`)
	osuBuffers = regexp.MustCompile(`^#\s*(?:Send Buffer on|Rank 0 Memory on)`)
	osuWindow  = regexp.MustCompile(`^#\s*\[ pairs: (\d+) \] \[ window size: (\d+) \]`)
	// osuColumn matches one title, which may have spaces in it.
	osuColumn = regexp.MustCompile(`(?i)^\s*(Size(?:\s?\(B\w*\))?|Iterations|Validation|Messages/s|MB/s|` +
		`[a-z][\w.\-]*(?: [\w.\-]+)*?\s?\((?:us|MB/s|%)\))`)
	osuDevice = regexp.MustCompile(`(?i)cuda|rocm|openacc|sycl|ccl`)
)

// osuWindowSize is the default of osu_bw, which does not print it.
const osuWindowSize = 64

var osuNames = map[string]string{
	"latency": "latency", "bandwidth": "bw", "bi-directional bandwidth": "bibw", "bidirectional bandwidth": "bibw",
	"multiple bandwidth / message rate": "mbw_mr", "multi latency": "multi_lat",
	"multi-threaded latency": "latency_mt", "multi-process latency": "latency_mp",
}

var osuWords = strings.NewReplacer("non-blocking ", "i", "all-to-all", "alltoall", " personalized exchange", "",
	" latency", "", "broadcast", "bcast", " ", "_")

func (s *scanner) osu(line string) bool {
	if m := osuTitle.FindStringSubmatch(line); m != nil {
		// One-sided tests have the call in the place of the variant: MPI_Put, MPI_Get-CUDA.
		call, _, _ := strings.Cut(m[2], "-")
		words := strings.ToLower(strings.TrimSpace(strings.TrimPrefix(call, "_") + " " + m[3]))
		s.next.Benchmark = cmp.Or(osuNames[words], osuWords.Replace(words))
		s.next.Device = osuDevice.MatchString(m[1] + m[2])
		s.next.Kind = collectiveOrOther(s.next.Benchmark)
		switch s.next.Benchmark {
		case "latency":
			s.next.Kind = Latency
		case "bw":
			s.next.Kind, s.next.Window = Stream, osuWindowSize
		}
		s.begin("osu", nil)
		return true
	}
	if osuBuffers.MatchString(line) {
		s.next.Device = strings.Contains(line, "DEVICE") || strings.Contains(line, "MANAGED")
		return true
	}
	if m := osuWindow.FindStringSubmatch(line); m != nil {
		if window, _ := whole(m[2]); m[1] == "1" && window <= 4096 {
			s.next.Kind, s.next.Window = Stream, window
		}
		return true
	}
	return s.osuColumns(line)
}

func (s *scanner) osuColumns(line string) bool {
	rest, marked := strings.CutPrefix(line, "#")
	titled := s.tool == "osu" && s.row == nil
	if !marked && !titled { // Markdown swallows the mark, but then a title came before
		return false
	}
	parted := titled && strings.ContainsAny(rest, ",;")
	if parted {
		rest = strings.NewReplacer(",", " ", ";", " ").Replace(rest)
	}
	var titles []string
	for m := osuColumn.FindStringSubmatch(rest); m != nil; m = osuColumn.FindStringSubmatch(rest) {
		titles, rest = append(titles, strings.ToLower(m[1])), rest[len(m[0]):]
	}
	find := func(parts ...string) int {
		for _, part := range parts {
			if i := slices.IndexFunc(titles, func(t string) bool { return strings.Contains(t, part) }); i >= 0 {
				return i
			}
		}
		return -1
	}
	g := grid{columns: len(titles), size: find("size"), count: -1, rate: find("mb/s"), most: find("max lat")}
	g.value = max(g.rate, find("overall", "avg lat", "latency"))
	// Titles that OSU does not have are a sheet's, unless OSU has named itself.
	foreign := strings.Trim(rest, " \t,;") != "" && (parted || s.tool != "osu")
	if g.value < 0 || g.size < 0 && find("avg lat", "overall") != 0 || foreign {
		return false
	}
	if s.tool == "osu" && s.open && s.next.Benchmark == "" { // the next datatype of the same run
		s.next = *s.last()
		s.next.Rows = nil
	}
	if s.next.Benchmark == "" && g.rate >= 0 && len(titles) == 2 {
		s.next.Kind, s.next.Window = Stream, osuWindowSize
	}
	s.next.Notes = nil
	isMeasured := func(title string) bool { return strings.Contains(title, "(us)") || title == titles[g.value] }
	g.value = s.options.choose(&s.next, only(titles, isMeasured), g.value)
	s.begin("osu", s.gridRows(g))
	return true
}
