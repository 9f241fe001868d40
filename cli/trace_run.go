package cli

import (
	"errors"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/traces"
)

// checkRunTrace refuses before a real run the trace that could not be written after it.
func checkRunTrace(path string, programs []*coll.Program) error {
	switch {
	case path == "":
		return nil
	case len(programs) > 1:
		return errors.New("a trace holds one run: give one --size")
	}
	return textfile.CheckWritable(path)
}

// trace writes the timeline of a run that has passed its checks, if a path is given.
func (r *realRun) trace(path string) error {
	if path == "" || len(r.results) == 0 {
		return nil
	}
	return writeTrace(path, r.title, func(trace *traces.Chrome) error {
		return trace.AddRun(r.programs[0], func(rank, op int) (start, end int64) {
			at := r.results[0].Timeline[rank][op]
			return 1000 * at.Start.Nanoseconds(), 1000 * at.End.Nanoseconds()
		})
	})
}
