package benchlog

import (
	"regexp"
	"strings"
)

// UCCTool is the Tool of ucc_perftest's tables.
const UCCTool = "ucc_perftest"

var (
	uccSetting = regexp.MustCompile(`^(Collective|Memory type|Inplace):\s+(\S.*)$`)
	uccColumns = regexp.MustCompile(`^Count\s+Size\s+Time, us`)
)

func (s *scanner) ucc(line string) bool {
	if m := uccSetting.FindStringSubmatch(line); m != nil {
		value := strings.ReplaceAll(strings.ToLower(m[2]), " ", "_")
		switch m[1] {
		case "Collective":
			s.next.Benchmark = value
		case "Inplace":
			s.next.InPlace = value == "1"
		default:
			s.next.Device = value != "host"
		}
		return true
	}
	if !uccColumns.MatchString(line) {
		return false
	}
	s.next.Kind = Collective
	if s.next.Benchmark != "" {
		s.next.Kind = collectiveOrOther(s.next.Benchmark)
	}
	g := grid{columns: 5, count: 0, size: 1, most: 4, rate: -1}
	if strings.Contains(line, "Bandwidth") {
		g.columns = 8
	}
	s.next.Notes = nil
	g.value = s.options.choose(&s.next, []string{"", "", "avg", "min", "max"}, 2)
	s.begin(UCCTool, s.gridRows(g))
	return true
}
