package sweep

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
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
		return fmt.Sprintf("other arguments (%s)", strings.Join(h.Command, " "))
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
	units map[string]json.RawMessage
	done  bool
	file  *os.File // nil if new units are not written
}

// Open continues the results file at path, or starts it. It refuses, and leaves
// as it is, a file that belongs to another sweep or is something else.
func Open(path string, h Header) (_ *Results, err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("cannot keep results in %s: it is no plain file; name one", path)
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot write %s: %w; choose a folder that exists and is writable", path, cause.Err)
	}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	if inUse(f) {
		return nil, fmt.Errorf("another process is writing %s: wait for it, or give each its own file, as --shard auto does", path)
	}
	r, whole, err := read(f, path)
	switch {
	case err != nil:
		return nil, err
	case whole == 0:
		r.Header = h
	case r.Differs(&h) != "":
		return nil, fmt.Errorf("%s belongs to %s: name another results file, or delete it", path, r.Differs(&h))
	case r.Shard != h.Shard:
		return nil, fmt.Errorf("%s holds %s, not %s: name another results file", path, r.Shard.describe(), h.Shard.describe())
	}
	r.file = f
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

// read returns a file's units, and its length without a last line that was cut off.
func read(f io.Reader, path string) (r *Results, whole int64, err error) {
	r = &Results{units: map[string]json.RawMessage{}}
	foreign := fmt.Errorf("%s is no results file of collsim: name one that --results wrote, or a new one", path)
	lines := bufio.NewReaderSize(f, longestLine)
	for n := 1; ; n++ {
		text, err := lines.ReadSlice('\n')
		if start := `{"format":"` + formatName + `"`; n == 1 && err != nil && !strings.HasPrefix(start, string(text[:min(len(text), len(start))])) {
			return nil, 0, foreign
		}
		if errors.Is(err, io.EOF) {
			return r, whole, nil
		} else if err != nil {
			return nil, 0, fmt.Errorf("cannot read line %d of %s: %w", n, path, err)
		}
		var first firstLine
		var next line
		switch {
		case n > 1 && (json.Unmarshal(text, &next) != nil || !next.Done && (next.Key == "" || next.Value == nil)):
			return nil, 0, fmt.Errorf("line %d of %s is damaged: delete that line, and its work is done again", n, path)
		case next.Done:
			r.done = true
		case n > 1:
			r.units[next.Key] = next.Value
		case json.Unmarshal(text, &first) != nil && first.Version <= version || first.Format != formatName:
			return nil, 0, foreign
		case first.Version != version:
			return nil, 0, fmt.Errorf("%s has version %d, and this collsim reads version %d: use the collsim that wrote it", path, first.Version, version)
		case len(first.Command) == 0 || first.Shard != Shard{} && !first.Shard.valid():
			return nil, 0, fmt.Errorf("line 1 of %s is damaged: delete the file, and run its sweep again", path)
		default:
			r.Header = first.Header
		}
		whole += int64(len(text))
	}
}

// Len returns the number of finished units.
func (r *Results) Len() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return len(r.units)
}

func (r *Results) get(key string) (json.RawMessage, bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	value, ok := r.units[key]
	return value, ok
}

func (r *Results) put(key string, value json.RawMessage) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.units[key] = value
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
	if !done && !r.done && r.Len() == 0 {
		return errors.Join(r.file.Close(), os.Remove(r.file.Name()))
	}
	if done && !r.done {
		err = r.write(line{Done: true})
	}
	return errors.Join(err, r.file.Close())
}
