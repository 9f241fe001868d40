package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/collsim/collsim/cli/internal/study/emit"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/verify"
)

// emitted is the verdict on code that has been written.
type emitted struct {
	*emit.Output
	format, subject, path string
}

// scope says how far the code is proved.
func (e emitted) scope() []string {
	if e.format == mscclFormat {
		return []string{"read back and proved, within the limits of MSCCL's loader"}
	}
	return []string{
		"other datatypes are served likewise; all other calls go to the library, as do operators that do not commute",
		fmt.Sprintf("offsets are inferred from sample counts, and checked against the algorithm on %s",
			units.Plural(e.Sampled, "count")),
		fmt.Sprintf("%s of the algorithm proved, and %d of the C file, compiled and read back",
			units.Plural(e.Proved, "call"), e.ReadBack),
		"not covered: a proof for the counts between those, and buffers in device memory",
	}
}

func (e emitted) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "ok: %s is written to %s\n", textfile.Printable(e.subject),
		textfile.Printable(cmp.Or(e.path, "standard output")))
	for _, lines := range [][]string{e.Serves, e.scope(), e.Notes} {
		for _, line := range lines {
			fmt.Fprintf(&out, "  %s\n", textfile.Printable(line))
		}
	}
	if e.format == mpiFormat && e.path != "" {
		library := "lib" + strings.TrimSuffix(filepath.Base(e.path), filepath.Ext(e.path)) + ".so"
		fmt.Fprintf(&out, "To use it in an unchanged program:\n  mpicc -O2 -shared -fPIC -DCOLLSIM_PMPI %s -o %s\n"+
			"  mpiexec -n N env LD_PRELOAD=\"$PWD\"/%[2]s ./program\n", shell.Path(e.path), shell.Word(library))
	}
	return out.String()
}

// emitJSON is the verdict on code, whether or not it was written.
type emitJSON struct {
	OK       bool             `json:"ok"`
	Format   string           `json:"format,omitempty"`
	File     string           `json:"file,omitempty"`
	Serves   []string         `json:"serves,omitempty"`
	Covered  []string         `json:"covered,omitempty"`
	Notes    []string         `json:"notes,omitempty"`
	Sampled  int              `json:"sampled_counts"`
	Proved   int              `json:"proved_calls"`
	ReadBack int              `json:"read_back_calls"`
	Faults   []verify.Finding `json:"faults"`
}

func (e emitted) json() any {
	return emitJSON{true, e.format, e.path, e.Serves, e.scope(), e.Notes, e.Sampled, e.Proved, e.ReadBack,
		[]verify.Finding{}}
}

func (emitted) csv() *table.Table { return nil } // the flag is refused

// refused is the verdict on a faulty algorithm.
type refused struct{ *emit.FaultError }

func (r refused) text() string { return r.Error() + "\n\nFAILED: nothing is written\n" }

func (r refused) json() any { return emitJSON{Faults: []verify.Finding{r.Finding}} }

func (refused) csv() *table.Table { return nil }
