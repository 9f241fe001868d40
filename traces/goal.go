package traces

import (
	"io"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/format/goal"
)

// ReadGOAL reads a GOAL file as a schedule that computes no collective; name is
// for error messages. It refuses wildcards, which only sim.RunGOAL can take.
func ReadGOAL(r io.Reader, name string) (*coll.Schedule, error) {
	file, err := goal.Read(r, name)
	if err != nil {
		return nil, err
	}
	return file.Schedule()
}

// WriteGOAL writes a program's messages and their dependencies for LogGOPSim.
// GOAL has no data, so reductions and copies are left out.
func WriteGOAL(w io.Writer, p *coll.Program) error { return goal.Write(w, p) }
