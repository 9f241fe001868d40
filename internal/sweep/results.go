package sweep

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/textfile"
)

const (
	formatName = "collsim-results"
	version    = 1
	// longestLine bounds what is read of a file that is something else.
	longestLine = 4 << 20
)

// A Header says what a results file belongs to.
type Header struct {
	// Command is the arguments that decide the result.
	Command []string `json:"command"`
	// Output is those that choose its form.
	Output []string `json:"output,omitempty"`
	// Machine is a digest of the model, Inputs of the files among the arguments,
	// and Build of the program.
	Machine string `json:"machine"`
	Inputs  string `json:"inputs,omitempty"`
	Build   string `json:"build,omitempty"`
	Shard   Shard  `json:"shard,omitzero"`
}

// Differs says how the sweep of h is not that of other, or returns "".
func (h *Header) Differs(other *Header) string {
	switch {
	case !slices.Equal(h.Command, other.Command):
		return fmt.Sprintf("other arguments (%s)", shell.Join(h.Command...))
	case h.Machine != other.Machine:
		return "another machine, or an earlier state of its file"
	case h.Inputs != other.Inputs:
		return "other contents of the files that it names"
	}
	return ""
}

type firstLine struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Header
}

// Every further line is a unit, or the mark that the command came to its end.
type line struct {
	Key   string          `json:"key,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	Done  bool            `json:"done,omitempty"`
}

// Results holds the finished units of a sweep.
type Results struct {
	Header
	mutex sync.Mutex
	units map[string]unit
	done  bool
	file  *os.File // nil if new units are not written
	lock  *flock.Flock
}

// A unit is a saved result, with the place that it was read from.
type unit struct {
	value json.RawMessage
	path  string
	line  int
}

func (u unit) damaged() error {
	return fmt.Errorf("line %d of %s is damaged: delete that line, and its work is done again", u.line, u.path)
}

// Open continues the results file at path, or starts it. It refuses, and leaves
// as it is, a file that belongs to another sweep or is something else.
func Open(path string, h Header) (_ *Results, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot keep results in %s: it is no plain file; name one", path)
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, textfile.ExplainCreate(path, err)
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDWR))
	defer func() {
		if err != nil {
			f.Close()
			_ = lock.Unlock() // the first error says more
		}
	}()
	// Some cluster file systems have no locks, which is no reason to stop. Those of Windows would bar f too.
	if runtime.GOOS != "windows" {
		if locked, err := lock.TryLock(); err == nil && !locked {
			return nil, fmt.Errorf("another process is writing %s: wait for it, or give each its own file", path)
		}
	}
	parts, whole, err := read(f, path)
	if err != nil {
		return nil, err
	}
	r := &Results{units: map[string]unit{}}
	if len(parts) > 0 {
		r = parts[0]
	}
	switch {
	case len(parts) > 1:
		return nil, fmt.Errorf("%s is %d results files joined: merge it, or resume each from its own file",
			path, len(parts))
	case whole == 0:
		r.Header = h
	case r.Differs(&h) != "":
		return nil, fmt.Errorf("%s belongs to %s: name another results file, or delete it", path, r.Differs(&h))
	case r.Shard != h.Shard:
		return nil, fmt.Errorf("%s holds %s, not %s: name another results file", path, r.Shard.describe(), h.Shard.describe())
	}
	r.file, r.lock = f, lock
	if err = f.Truncate(whole); err == nil && whole == 0 {
		err = r.write(firstLine{formatName, version, h})
	}
	return r, err
}

func (s Shard) describe() string {
	if s == (Shard{}) {
		return "a whole sweep"
	}
	return "shard " + s.String()
}

// headerStart is how a results file begins. No other line has it, since JSON escapes the quotes in a string.
const headerStart = `{"format":"` + formatName + `"`

// read returns the parts of a file, which has several if files were joined, and
// its length without a last line that was cut off.
func read(f io.Reader, path string) (parts []*Results, whole int64, err error) {
	lines := bufio.NewReaderSize(f, longestLine)
	for n := 1; ; n++ {
		text, err := lines.ReadSlice('\n')
		start := string(text[:min(len(text), len(headerStart))])
		switch {
		case n == 1 && err != nil && !strings.HasPrefix(headerStart, start):
			return nil, 0, foreign(path)
		case errors.Is(err, io.EOF):
			return parts, whole, nil
		case err != nil:
			return nil, 0, fmt.Errorf("cannot read line %d of %s: %w", n, path, err)
		}
		whole += int64(len(text))
		// A header may follow what is left of the last line of the part before.
		if at := bytes.Index(text, []byte(headerStart)); at >= 0 && n > 1 {
			text = text[at:]
		} else if n > 1 {
			if err := parts[len(parts)-1].readLine(text, path, n); err != nil {
				return nil, 0, err
			}
			continue
		}
		h, err := readHeader(text, path, n)
		if err != nil {
			return nil, 0, err
		}
		parts = append(parts, &Results{Header: h, units: map[string]unit{}})
	}
}

func foreign(path string) error {
	return fmt.Errorf("%s is no results file of collsim: name one that a sweep saved, or a new one", path)
}

func readHeader(text []byte, path string, n int) (Header, error) {
	var first firstLine
	err := json.Unmarshal(text, &first)
	switch {
	case n == 1 && (err != nil && first.Version <= version || first.Format != formatName):
		return Header{}, foreign(path)
	case first.Format == formatName && first.Version != version:
		return Header{}, fmt.Errorf("%s has version %d, and this collsim reads version %d: "+
			"use the collsim that wrote it",
			path, first.Version, version)
	case err != nil || len(first.Command) == 0 || first.Shard != Shard{} && !first.Shard.valid():
		return Header{}, fmt.Errorf("line %d of %s is damaged: delete the file, and run its sweep again", n, path)
	}
	return first.Header, nil
}

// readLine adds a line that follows the header.
func (r *Results) readLine(text []byte, path string, n int) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	var next line
	err := json.Unmarshal(text, &next)
	found := unit{next.Value, path, n}
	switch {
	case err == nil && next.Done:
		r.done = true
	case err != nil || next.Key == "" || next.Value == nil || string(next.Value) == "null" || next.Value[0] == '-':
		return found.damaged()
	default:
		r.units[next.Key] = found
	}
	return nil
}

// Len returns the number of finished units.
func (r *Results) Len() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return len(r.units)
}

func (r *Results) get(key string) (unit, bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	value, ok := r.units[key]
	return value, ok
}

func (r *Results) put(key string, value json.RawMessage) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.units[key] = unit{value: value}
	return r.write(line{Key: key, Value: value})
}

// write appends a line in one call, so that an interruption loses at most that line.
func (r *Results) write(v any) error {
	if r.file == nil {
		return nil
	}
	if err := json.NewEncoder(r.file).Encode(v); err != nil {
		return fmt.Errorf("cannot save a result: %w; make room, and run the command again to resume", err)
	}
	return nil
}

// Close closes the file, after marking it as complete if done is set. One that
// holds nothing is removed, or it would stand in the way of a corrected command.
func (r *Results) Close(done bool) (err error) {
	if r.file == nil {
		return nil
	}
	defer func() { err = errors.Join(err, r.lock.Unlock()) }()
	if !done && !r.done && r.Len() == 0 {
		return errors.Join(r.file.Close(), os.Remove(r.file.Name()))
	}
	if done && !r.done {
		err = r.write(line{Done: true})
	}
	return errors.Join(err, r.file.Close())
}
