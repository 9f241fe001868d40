// Package benchlog reads the saved output of communication benchmarks: OSU,
// Intel MPI Benchmarks, nccl-tests, ucc_perftest and ucx_perftest, and tables of
// size and time from spreadsheets. It recognises each by content.
package benchlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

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
	Collective      // one call, averaged over the ranks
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
	// Device says that a buffer was in GPU memory.
	Device bool
	// Window is how many messages of a Stream are sent before an acknowledgement is awaited.
	Window int
	Rows   []Row
	// Notes say what was assumed or left out.
	Notes []string
}

// NoSize is the size of a row that has none, such as a barrier's.
const NoSize = -1

// A Row holds numbers as printed, with times in microseconds.
type Row struct {
	Bytes int
	// Time is the average. For a bandwidth it is Bytes over MBPerSecond.
	Time, MaxTime, InPlaceTime float64
	MBPerSecond                float64
	// Ranks and Algorithm are set where a spreadsheet has columns for them.
	Ranks     int
	Algorithm string
}

// Options settle what a table without a tool's header leaves open.
type Options struct {
	// Unit is that of the measured column, if its header has none: one of Units.
	Unit string
	// Decimal is "point" or "comma".
	Decimal string
	// Column is the header of the measured column.
	Column string
}

// maxFile is far above any log with debug output, and keeps a wrong path from filling the memory.
const maxFile = 256 << 20

// ReadFile returns the tables in a file: one at least, and none without rows.
func ReadFile(path string, o Options) ([]Table, error) {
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
		return nil, fmt.Errorf("%s is larger than %s: cut out the benchmark's tables", name, units.Size(maxFile))
	}
	text := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(data))
	tables, header := readLog(text)
	if len(tables) == 0 && header != "" {
		return nil, fmt.Errorf("%s has a header of %s but no row of results: the run may have failed; run it again", name, header)
	}
	if len(tables) == 0 {
		if tables, err = readSheet(text, o); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(tables) == 0 {
		return nil, fmt.Errorf("%s has no table of sizes and times: give the text output of OSU, IMB, nccl-tests, ucc_perftest or ucx_perftest, or CSV with the header bytes,time_us", name)
	}
	for i := range tables {
		tables[i].File = name
	}
	return tables, nil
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
	if t.Title != "" {
		text += fmt.Sprintf(" (%s)", t.Title)
	}
	return text
}
