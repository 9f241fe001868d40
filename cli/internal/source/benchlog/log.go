package benchlog

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
)

// A scanner walks through a log, which may hold the output of several tools
// amid any other lines. A tool's header installs the reader of its rows.
type scanner struct {
	tables []Table
	line   int
	// next collects what is stated before a table's first row, and open is set from that row on.
	next Table
	open bool
	// hosts is the host of each rank, as start-up lines list them.
	hosts map[int]string
	tool  string
	row   func(fields []string)
	// cut is set on a last line that has no end.
	cut bool
	ucx ucxRun
}

var colour = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)

// decoration is what launchers, CI systems and mail put before a line.
var decoration = regexp.MustCompile(`^(?:\s*(?:\[[^\]]*\]\s?<std(?:out|err)>:|\d+: |\[\d+\] |>+|\d{4}-\d\d-\d\dT[\d:.]+Z ))+`)

// readLog returns the tables of the tools, and the last tool whose header it saw.
func readLog(text string) (tables []Table, header string) {
	s := &scanner{}
	headers := []func(*scanner, string) bool{(*scanner).launch, (*scanner).osu, (*scanner).imb, (*scanner).nccl, (*scanner).ucc, (*scanner).ucxHeader}
	for line := range strings.Lines(text) {
		s.line, s.cut = s.line+1, !strings.HasSuffix(line, "\n")
		if len(line) > 4096 { // no tool's, and slow to search
			continue
		}
		line = strings.TrimSpace(decoration.ReplaceAllString(colour.ReplaceAllString(line, ""), ""))
		if !slices.ContainsFunc(headers, func(read func(*scanner, string) bool) bool { return read(s, line) }) && s.row != nil && line != "" {
			s.row(strings.Fields(line))
		}
	}
	return s.tables, s.tool
}

// begin makes the next row start a table.
func (s *scanner) begin(tool string, row func(fields []string)) {
	s.tool, s.row, s.open = tool, row, false
}

// add appends a row to the open table, or opens one with what has been stated.
func (s *scanner) add(row Row) {
	if !s.open {
		t := s.next
		t.Tool, t.Line = s.tool, s.line
		if nodes := s.nodes(); nodes != nil && cmp.Or(t.Ranks, len(nodes)) <= len(nodes) {
			t.Ranks = cmp.Or(t.Ranks, len(nodes))
			t.Nodes = nodes[:t.Ranks]
		}
		s.tables, s.next, s.open = append(s.tables, t), Table{}, true
	}
	s.last().Rows = append(s.last().Rows, row)
}

// addAscending is add for a tool whose sizes only rise, so that a fall starts
// another run of the same benchmark.
func (s *scanner) addAscending(row Row) {
	if s.open && row.Bytes < s.lastRow().Bytes {
		s.next, s.open = *s.last(), false
		s.next.Rows, s.next.Notes = nil, slices.Clone(s.next.Notes)
	}
	s.add(row)
}

func (s *scanner) last() *Table { return &s.tables[len(s.tables)-1] }

func (s *scanner) lastRow() *Row { return &s.last().Rows[len(s.last().Rows)-1] }

// cutShort reports whether the log ends within a number that is printed with two decimals or more.
func (s *scanner) cutShort(fields []string, column int) bool {
	_, decimals, _ := strings.Cut(fields[column], ".")
	if !s.cut || column < len(fields)-1 || len(decimals) >= 2 {
		return false
	}
	if s.open {
		s.last().Notes = append(s.last().Notes, fmt.Sprintf("line %d is cut off, and left out", s.line))
	}
	return true
}

// host records where a rank runs. A rank that is listed again starts another job.
func (s *scanner) host(rank, name string) {
	r, ok := whole(rank)
	if _, again := s.hosts[r]; again || s.hosts == nil {
		s.hosts = map[int]string{}
	}
	if ok {
		s.hosts[r] = name
	}
}

// nodes numbers the hosts, if every rank was listed.
func (s *scanner) nodes() (nodes []int) {
	numbers := map[string]int{}
	for rank := range len(s.hosts) {
		host, ok := s.hosts[rank]
		if !ok {
			return nil
		}
		if _, seen := numbers[host]; !seen {
			numbers[host] = len(numbers)
		}
		nodes = append(nodes, numbers[host])
	}
	return nodes
}

var (
	intelRank  = regexp.MustCompile(`^MPI startup\(\): (\d+)\s+\d+\s+(\S+)`)
	launchLine = regexp.MustCompile(`\b(?:mpirun|mpiexec|srun)\b.*?\s(?:-np?|--np|--ntasks)[ =]?(\d+)\s.*(?:osu_|ucc_perftest)`)
)

// launch reads the ranks from Intel MPI's start-up lines and from an echoed command.
func (s *scanner) launch(line string) bool {
	if m := intelRank.FindStringSubmatch(line); m != nil {
		s.host(m[1], m[2])
		return true
	}
	if m := launchLine.FindStringSubmatch(line); m != nil {
		s.next.Ranks, _ = whole(m[1])
		s.hosts = nil
		return true
	}
	return false
}

func whole(field string) (int, bool) {
	n, err := strconv.ParseUint(field, 10, 56)
	if err != nil {
		return 0, false
	}
	return int(n), true
}

// number reads a measurement: finite, and not negative.
func number(field string) (float64, bool) {
	v, err := strconv.ParseFloat(field, 64)
	if err != nil || math.IsNaN(v) || v < 0 || v > 1e18 {
		return 0, false
	}
	return v, true
}

// numberAt is 0 for a column that is missing.
func numberAt(fields []string, column int) float64 {
	if column < 0 || column >= len(fields) {
		return 0
	}
	v, _ := number(fields[column])
	return v
}

// allNumbers tells a row from a line of noise that starts like one.
func allNumbers(fields []string) bool {
	return !slices.ContainsFunc(fields, func(f string) bool {
		_, err := strconv.ParseFloat(f, 64)
		return err != nil && !slices.Contains([]string{"N/A", "-nan", "Pass", "Fail"}, f)
	})
}

// rateRow returns the row of a bandwidth in 10^6 bytes a second.
func rateRow(bytes int, mbPerSecond float64) Row {
	row := Row{Bytes: bytes, MBPerSecond: mbPerSecond}
	if mbPerSecond > 1e-9 {
		row.Time = float64(bytes) / mbPerSecond
	}
	return row
}

// CollectiveOf returns the collective that a benchmark's name stands for.
func CollectiveOf(benchmark string) (coll.Collective, bool) {
	name := strings.NewReplacer("_block", "", "_", "", "broadcast", "bcast").Replace(benchmark)
	c, err := coll.ParseCollective(strings.Replace(name, "reducescatter", "reduce_scatter", 1))
	return c, err == nil
}

// collectiveOrOther returns the kind of a benchmark that is not point-to-point.
func collectiveOrOther(benchmark string) Kind {
	if _, ok := CollectiveOf(benchmark); ok {
		return Collective
	}
	return Other
}
