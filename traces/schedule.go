package traces

import (
	"io"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/format/schedule"
)

// ReadSchedule reads a schedule file; name is for error messages. It refuses a
// field that it does not know, since a misspelt one would silently change the schedule.
func ReadSchedule(r io.Reader, name string) (*coll.Schedule, error) { return schedule.Read(r, name) }

// WriteSchedule writes a program as a schedule file, one operation on each line.
// Where a rank's second start differs from its first, the file holds both.
func WriteSchedule(w io.Writer, p *coll.Program) error { return schedule.Write(w, p, 0) }
