// Package matrix reads whole numbers in rows, as a spreadsheet or NumPy saves them.
package matrix

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
)

// The limits of a file; docs/limits.md lists them for users.
const (
	maxBytes   = 256 << 20
	maxNumbers = 2 << 22 // two matrices of 2,048 by 2,048
)

// Read returns the rows of a file, which may differ in length. It passes over
// comments, headings, and the labels of rows and columns. name is for messages.
func Read(r io.Reader, name string) ([][]int, error) {
	limited := &io.LimitedReader{R: textfile.Decode(r), N: maxBytes + 1}
	lines := bufio.NewReader(limited)
	var m reader
	for n, last := 0, false; !last; {
		text, err := lines.ReadString('\n')
		if last = err != nil; last && !errors.Is(err, io.EOF) {
			return nil, textfile.Explain(name, err)
		}
		if limited.N == 0 {
			return nil, fmt.Errorf("%s has more than %s, the limit: save its numbers without decimals",
				name, units.Volume(maxBytes))
		}
		for line := range strings.SplitSeq(strings.TrimRight(text, "\r\n"), "\r") {
			n++
			if err := m.addLine(line); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", name, n, err)
			}
		}
	}
	rows, err := m.finish()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return rows, nil
}

// A reader collects the rows of one file.
type reader struct {
	rows    [][]int
	numbers int
	// headed is set once a heading has been passed over, and labelled while all rows start with a label.
	headed, labelled bool
	firstCell        string
	// doubtful is a cell such as 1.000, and bare is set once a cell has had no decimals.
	doubtful string
	bare     bool
}

func (m *reader) addLine(line string) error {
	if strings.ContainsRune(line, 0) {
		return errors.New("this is no text: save it as CSV, or with NumPy's savetxt")
	}
	if failed := failedFormula.FindString(line); failed != "" {
		return fmt.Errorf("a cell holds the spreadsheet's error %s: correct it there", failed)
	}
	cells, separator, err := split(line)
	if err != nil || len(cells) == 0 {
		return err
	}
	labelled := isLabel(cells[0])
	if len(m.rows) == 0 && labelled && isHeading(cells[1:]) {
		m.headed = true
		return nil
	}
	if m.labelled && !labelled && len(m.rows) == 1 && len(m.rows[0]) == 1 { // that was a title such as "Run 3"
		m.rows = nil
	}
	if len(m.rows) == 0 {
		m.labelled, m.firstCell = labelled, cells[0]
	}
	if m.labelled {
		if !labelled || len(cells) == 1 {
			return fmt.Errorf("the first row starts with %.40q, which is no number, and this one has no such label: "+
				"correct that cell, or label all rows", m.firstCell)
		}
		cells = cells[1:]
	}
	m.numbers += len(cells)
	if m.numbers > maxNumbers {
		return fmt.Errorf("there are more than %d numbers, the limit: use fewer ranks", maxNumbers)
	}
	row := make([]int, len(cells))
	for i, cell := range cells {
		if row[i], err = m.number(cell, separator); err != nil {
			return err
		}
	}
	m.rows = append(m.rows, row)
	return nil
}

// split returns the cells of a line without the empty ones at its end, and what separates them.
func split(line string) (cells []string, separator rune, err error) {
	line, _, _ = strings.Cut(line, "#")
	line = strings.Trim(line, " []\u00a0")
	if strings.HasPrefix(line, "```") {
		return nil, 0, nil
	}
	for _, separator := range "\t;|," {
		if !strings.ContainsRune(line, separator) {
			continue
		}
		parser := csv.NewReader(strings.NewReader(line))
		parser.Comma, parser.LazyQuotes = separator, true
		if cells, err = parser.Read(); err != nil {
			return nil, 0, err
		}
		for i, cell := range cells {
			cells[i] = strings.Trim(cell, " \t[]\"\u00a0")
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		return cells, separator, nil
	}
	return strings.Fields(strings.ReplaceAll(line, `"`, "")), ' ', nil
}

// isLabel reports whether a cell is empty or a word. A mistyped number is neither.
func isLabel(cell string) bool {
	_, err := strconv.ParseFloat(cell, 64)
	return cell == "" || err != nil && !strings.ContainsAny(cell[:1], "0123456789+-.")
}

// isHeading reports whether the cells after a label are further words, or number the columns.
func isHeading(cells []string) bool {
	numbered := len(cells) != 1
	for i, cell := range cells {
		if cell != "" && isLabel(cell) {
			return true
		}
		numbered = numbered && cell == strconv.Itoa(i)
	}
	return numbered
}

var (
	failedFormula   = regexp.MustCompile(`#(N/A|[A-Z]+(/0)?[!?])`)
	groupedByCommas = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.0*)?$`)
	maybeThousands  = regexp.MustCompile(`^[1-9]\d{0,2}[.,]000$`)
)

func (m *reader) number(cell string, separator rune) (int, error) {
	switch {
	case cell == "":
		return 0, errors.New("a cell is empty: write 0 in it")
	case len(cell) > 2 && cell[0] == '0' && cell[1] >= '0' && cell[1] <= '9':
		return 0, fmt.Errorf("%q looks like a part of a number: save it without separators of thousands", cell)
	case separator == ',' && strings.Contains(cell, ",") && groupedByCommas.MatchString(cell):
		cell = strings.ReplaceAll(cell, ",", "")
	case len(cell) <= len("100.000") && strings.HasSuffix(cell, "000") && maybeThousands.MatchString(cell):
		m.doubtful = cell
	}
	m.bare = m.bare || !strings.ContainsAny(cell, ".,")
	v, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	if err == nil && v >= 0 && v < 1<<53 && v == math.Trunc(v) {
		return int(v), nil
	}
	if strings.Contains(cell, ",") {
		return 0, fmt.Errorf("%.40q is not a whole number: round it, and leave out separators of thousands", cell)
	}
	return units.ParseSize(cell[:min(len(cell), 100)])
}

// finish returns the rows without a column that numbers them.
func (m *reader) finish() ([][]int, error) {
	switch {
	case len(m.rows) == 0:
		return nil, errors.New("there are no numbers: write them in rows, with commas or spaces between them")
	case m.doubtful != "" && m.bare:
		return nil, fmt.Errorf("%q may have decimals or a separator of thousands: write it with neither", m.doubtful)
	}
	width := len(m.rows[0])
	numbered := m.headed && !m.labelled && (width == len(m.rows)+1 || width == 2 && len(m.rows) > 2)
	for i, row := range m.rows {
		numbered = numbered && row[0] == i && len(row) == width
	}
	if numbered {
		for i, row := range m.rows {
			m.rows[i] = slices.Delete(row, 0, 1)
		}
	}
	return m.rows, nil
}
