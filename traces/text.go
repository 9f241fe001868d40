package traces

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
)

// WriteText lists what each rank does, with the step numbers that the verifier uses.
func WriteText(w io.Writer, p *coll.Program) error {
	out := bufio.NewWriter(w)
	for rank := range p.Ranks() {
		program, err := p.Rank(rank)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "rank %d", rank)
		for i, s := range program.Scratch {
			if s.Len > 0 {
				fmt.Fprintf(out, ", %v[%d]", coll.ScratchBuffer.At(i), s.Len)
			}
		}
		if len(program.Ops) == 0 {
			fmt.Fprint(out, ": nothing")
		}
		for i := range program.Ops {
			op, waits := &program.Ops[i], ""
			if len(op.After) > 0 {
				waits = " after " + units.Runs(op.After, 8)
			}
			if len(op.AfterStart) > 0 {
				waits += " with " + units.Runs(op.AfterStart, 8)
			}
			fmt.Fprint(out, strings.TrimRight(fmt.Sprintf("\n%5d  %-52v%s", i, op, waits), " "))
		}
		if err := out.WriteByte('\n'); err != nil {
			return err
		}
	}
	return out.Flush()
}
