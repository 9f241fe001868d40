package benchlog

import (
	"cmp"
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
	options Options
	tables  []Table
	line    int
	// next collects what is stated before a table's first row, and open is set from that row on.
	next  Table
	open  bool
	hosts hostList
	tool  string
	// row reads a line, and reports whether it has dealt with it.
	row     func(line string) bool
	omitted omissions
	// cut is set on a last line that has no end.
	cut bool
	// Commas and fewer than two decimals show that the open table is not as its tool printed it.
	commas, shortened bool
	// spreadsheet says that the last header with the titles of nccl-tests was a sheet's.
	spreadsheet bool
	// unfinished is the line of a row of nccl-tests that still lacks its time.
	unfinished int
	ucx        ucxRun
	oneCCL     oneCCLOptions
}

var headerReaders = []func(*scanner, string) bool{
	(*scanner).launch, (*scanner).osu, (*scanner).imb, (*scanner).nccl, (*scanner).ucc, (*scanner).ucxHeader,
}

var (
	// rowLike matches a line that starts with a number, or ends like a row that other output ran into.
	rowLike = regexp.MustCompile(`^(?:"?\d[\d.,]*(?:[\s,;"\[a-zA-Z]|$)|Final:)|\d\s{3,}\d+\.\d+$`)
	// bareNumbers matches a row wherever it stands.
	bareNumbers = regexp.MustCompile(`^\d+[\s,;]+\d[\d\s.,;]*$`)
)

// readLog returns the tables of the tools, and the last tool whose header it saw.
func readLog(text string, o Options) (tables []Table, header string) {
	s := &scanner{options: o}
	for line := range strings.Lines(text) {
		s.line++
		s.cut = !strings.HasSuffix(line, "\n")
		s.read(strings.TrimSpace(line[:min(len(line), longestLine)]))
	}
	s.abandonRow()
	if len(s.tables) > 0 {
		s.omitted.moveTo(s.last())
	}
	for i := range s.tables {
		o.noteFixedForm(&s.tables[i])
		if s.tables[i].Tool == ncclTool {
			choosePlace(&s.tables[i], o)
		}
	}
	return s.tables, s.tool
}

func (s *scanner) read(line string) {
	switch {
	case line == "":
	case line[0] > '9' && strings.Contains(line, " NCCL INFO "): // most lines of a log with debug output
	case slices.ContainsFunc(headerReaders, func(read func(*scanner, string) bool) bool { return read(s, line) }):
	case s.row == nil:
		if bareNumbers.MatchString(line) {
			s.omitted.add(s.line, "stands under no known header")
		}
	case !s.row(line) && rowLike.MatchString(line) && line[0] != '#':
		s.omitted.add(s.line, "is no whole row of its table")
	}
}

// begin makes the next row start a table.
func (s *scanner) begin(tool string, row func(line string) bool) {
	s.abandonRow()
	s.closeTable()
	s.tool = tool
	s.row = row
	s.shortened = false
}

func (s *scanner) closeTable() {
	if s.open {
		s.omitted.moveTo(s.last())
	}
	s.open = false
}

// add appends a row to the open table, or opens one with what has been stated.
func (s *scanner) add(row Row) {
	row.Line = cmp.Or(row.Line, s.line)
	if !s.open {
		t := s.next
		t.Tool, t.Line = s.tool, s.line
		s.hosts.place(&t)
		s.tables = append(s.tables, t)
		s.next, s.open = Table{}, true
	}
	s.last().Rows = append(s.last().Rows, row)
}

// addAscending is add for a tool whose sizes only rise, so that a fall starts
// another run of the same benchmark.
func (s *scanner) addAscending(row Row) {
	if s.open && row.Bytes < s.lastRow().Bytes {
		s.next = *s.last()
		s.next.Rows = nil
		s.closeTable()
	}
	s.add(row)
}

func (s *scanner) last() *Table { return &s.tables[len(s.tables)-1] }

func (s *scanner) lastRow() *Row { return &s.last().Rows[len(s.last().Rows)-1] }

var (
	intelRank  = regexp.MustCompile(`^MPI startup\(\): (\d+)\s+\d+\s+(\S+)`)
	launchLine = regexp.MustCompile(
		`\b(?:mpirun|mpiexec|srun)\b.*?\s(?:-np?|--np|--ntasks)[ =]?(\d+)\s.*(?:osu_|ucc_perftest)`)
)

// launch reads the ranks from Intel MPI's start-up lines and from an echoed command.
func (s *scanner) launch(line string) bool {
	if m := intelRank.FindStringSubmatch(line); m != nil {
		rank, _ := whole(m[1])
		s.hosts.add(seat{rank: rank}, m[2])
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
	name := strings.NewReplacer("block", "", "broadcast", "bcast").Replace(squeezed(benchmark))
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
