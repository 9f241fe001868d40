package cli

import (
	"fmt"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/spans"
)

// checkBounds returns the first span of a stored schedule that leaves its
// buffer. The simulator sees only lengths, and would time such a schedule.
func checkBounds(p *coll.Program, path string) error {
	for repeat := range p.Stored().Starts() {
		programs, source := p.Stored().Start(repeat)
		for rank, program := range programs {
			if op, f := spans.FirstOutside(p, rank, program); f != nil {
				return &coll.Flaw{
					Kind: string(f.Kind), File: path, Rank: new(rank), Step: new(op),
					Message: fmt.Sprintf("%s: rank %d, op %d %s; keep each span within its buffer",
						source.Where(rank, op), rank, op, f.Deed),
				}
			}
		}
	}
	return nil
}
