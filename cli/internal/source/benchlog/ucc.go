package benchlog

import (
	"regexp"
	"strings"
)

var (
	uccSetting = regexp.MustCompile(`^(Collective|Memory type):\s+(\S.*)$`)
	uccColumns = regexp.MustCompile(`^Count\s+Size\s+Time, us`)
)

func (s *scanner) ucc(line string) bool {
	if m := uccSetting.FindStringSubmatch(line); m != nil {
		value := strings.ReplaceAll(strings.ToLower(m[2]), " ", "_")
		if m[1] == "Collective" {
			s.next.Benchmark = value
		} else {
			s.next.Device = value != "host"
		}
		return true
	}
	if !uccColumns.MatchString(line) {
		return false
	}
	if s.next.Kind = Collective; s.next.Benchmark != "" {
		s.next.Kind = collectiveOrOther(s.next.Benchmark)
	}
	const size, average, most = 1, 2, 4
	s.begin("ucc_perftest", func(fields []string) {
		if len(fields) <= average || !allNumbers(fields[:min(len(fields), most+1)]) || s.cutShort(fields, average) {
			return
		}
		bytes, ok := whole(fields[size])
		if fields[size] == "N/A" {
			bytes, ok = NoSize, true
		}
		if time, isTime := number(fields[average]); ok && isTime {
			s.addAscending(Row{Bytes: bytes, Time: time, MaxTime: numberAt(fields, most)})
		}
	})
	return true
}
