// Package benchlog reads the saved output of communication benchmarks: OSU,
// Intel MPI Benchmarks, oneCCL's benchmark, nccl-tests, rccl-tests, ucc_perftest and
// ucx_perftest, measurement tables, and sheets of size and time. It recognises each by content.
package benchlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
)

// A Kind is what the times of a table mean.
type Kind uint8

// The kinds.
const (
	Unstated   Kind = iota
	Latency         // one message from end to end
	Stream          // the time for each of many messages sent back to back
	Collective      // one call
	Other           // something that collsim has no counterpart of
)

// A Table is one benchmark's results. What the log does not state is zero.
type Table struct {
	File string
	// Line is that of the first row.
	Line int
	// Benchmark is in the tool's own words, in lower case. Title is a caption that the user gave.
	Tool, Benchmark, Title string
	Kind                   Kind
	Ranks                  int
	// Nodes is the node of each rank, numbered in order of appearance.
	Nodes []int
	// Device says that a buffer was in GPU memory, and InPlace that the times are of calls in place.
	Device, InPlace bool
	// Whole says that a size is that of all ranks' blocks together.
	Whole bool
	// CountsNodes says that the rows' Ranks are numbers of nodes, since nothing gives the ranks on each.
	CountsNodes bool
	// Window is how many messages of a Stream are sent before an acknowledgement is awaited.
	Window int
	// Measurements says that the rows are those of one collective in a measurement table,
	// so that each states its own team and sizes are collsim's.
	Measurements bool
	Rows         []Row
	// Notes say what was assumed or left out.
	Notes []remark.Remark
	// column is the title of the times that were taken.
	column string
}

// NoSize is the size of a row that a tool printed without one, such as a barrier's.
const NoSize = -1

// A Row holds numbers as printed, with times in microseconds.
type Row struct {
	// Line is that in the file, from 1.
	Line  int
	Bytes int
	// Time is the average, or the column that was chosen. For a bandwidth it is Bytes over MBPerSecond.
	Time, MaxTime, InPlaceTime float64
	MBPerSecond                float64
	// Count is the elements, where ucc_perftest prints them.
	Count int
	// Ranks, PerNode and Algorithm are set where a spreadsheet has columns for them.
	Ranks, PerNode int
	Algorithm      string
	// Nodes, Mapping, Elem and Distance are set where a measurement table has columns for them.
	Nodes int
	// Mapping is "core", "node" or a level's name, in lower case.
	Mapping string
	// Elem is the bytes of an element.
	Elem int
	// Statistic is Average, Maximum or HalfRoundTrip, or empty if it is not known.
	Statistic string
	// Loop is Barrier, alone or with ":ALGORITHM", BackToBack or PingPong, or empty if it is not known.
	Loop string
	// Distance is that of a ping-pong's ranks: "same-LEVEL", "other-socket" or "other-node".
	Distance string
}

// maxFile is far above any log with debug output, and keeps a wrong path from filling the memory.
const maxFile = 256 << 20

func tooLarge(name string) error {
	return fmt.Errorf("%s is larger than %s: cut out the benchmark's tables", name, units.Size(maxFile))
}

// ReadFile returns the tables in a file: one at least, and none without rows.
func ReadFile(path string, o Options) ([]Table, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxFile {
		return nil, tooLarge(path)
	}
	var tables []Table
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		tables, err = Read(f, path, o)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w; name a file with a benchmark's output", path, cause.Err)
	}
	return tables, err
}

var plainBlanks = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\u00a0", " ")

// Read is like ReadFile. name is for messages.
func Read(r io.Reader, name string, o Options) ([]Table, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(textfile.Decode(r), maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFile {
		return nil, tooLarge(name)
	}
	tables, err := readText(plainBlanks.Replace(width.Fold.String(strings.ToValidUTF8(string(data), "\ufffd"))), o)
	if err != nil {
		return nil, remark.New("%s: %v", name, err)
	}
	if len(tables) == 0 {
		return nil, fmt.Errorf("%s has no table of sizes and times: give the output of OSU, IMB, oneCCL, nccl-tests, "+
			"ucc_perftest or ucx_perftest, or CSV with the header bytes,time_us", name)
	}
	for i := range tables {
		tables[i].File = name
		tables[i].stateMethod()
	}
	return tables, nil
}

// readText finds out which form a text has, and reads it.
func readText(text string, o Options) ([]Table, error) {
	if jsonStart.MatchString(text) {
		return readJSON(text, o)
	}
	bare, throughout := stripPrefixes(text)
	if jsonStart.MatchString(bare) {
		return readJSON(bare, o)
	}
	tables, header := readLog(bare, o)
	if len(tables) > 0 {
		return tables, nil
	}
	if throughout {
		text = bare
	}
	tables, err := readSheet(text, o)
	if header != "" && (len(tables) == 0 || tables[0].Tool != "csv") {
		return nil, fmt.Errorf("it has a header of %s but no row of results that can be read: "+
			"the run may have failed; run it again", header)
	}
	return tables, err
}

// String describes the table in a few words.
func (t *Table) String() string {
	text := t.Tool + " " + cmp.Or(t.Benchmark, "table")
	if t.Ranks > 0 {
		text += " on " + units.Plural(t.Ranks, "rank")
	}
	if t.Device {
		text += " in device memory"
	}
	if t.InPlace {
		text += ", in place"
	}
	if t.Title != "" {
		text += fmt.Sprintf(" (%s)", t.Title)
	}
	return text
}

// note adds a note. Copies of the table do not get it.
func (t *Table) note(format string, args ...any) {
	t.Notes = append(slices.Clip(t.Notes), remark.New(format, args...))
}

// omissions collects the lines that look like rows and are left out.
type omissions struct {
	named       []remark.Remark
	more, final int
}

// mostNamed is how many such lines of a table get a note of their own.
const mostNamed = 5

func (o *omissions) add(line int, reason string) {
	if len(o.named) < mostNamed {
		o.named = append(o.named, remark.New("line %d %s, and is left out", line, reason))
		return
	}
	o.more++
	o.final = line
}

// moveTo turns the lines so far into notes of a table.
func (o *omissions) moveTo(t *Table) {
	t.Notes = append(slices.Clip(t.Notes), o.named...)
	if o.more > 0 {
		t.note("also left out: %s, up to line %d", units.Plural(o.more, "more line"), o.final)
	}
	*o = omissions{}
}
